"""Drafts that a model writes for review: Methods, and what to do next."""

from carnet.core.features import Feature, Kind

FEATURE = Feature(
    kinds={
        "methods-draft": Kind(".methods.draft:MethodsDraft", template="methods_draft", is_job=True),
        "proposal": Kind(".proposals.proposal:Proposal", template="proposal", is_job=True),
        "preference": Kind(),
    },
    operations=[".methods.writing", ".proposals.proposing"],
    reviews={"methods": ".methods.writing:MethodsAction", "what-next": ".proposals.proposing:WhatNextAction"},
    commands={"Agents": {"methods": ".commands:methods", "next": ".commands:next_", "prefer": ".commands:prefer"}},
    api={
        "draft_methods": ".methods.writing:draft_methods",
        "what_next": ".proposals.proposing:what_next",
        "prefer": ".proposals.proposing:prefer",
    },
)
