"""Entries for tests."""

import carnet as library
from support.cards import CARDS


def with_every_link(study):
    """A finding with each thing that a correction could lose."""
    (study.notebook.project / "flips.csv").write_text("17\n")
    run = library.run(study, "Baseline", draft=True)
    return study.add(
        "observation",
        "It fliped",
        supports=study.hypothesis.id,
        rationale="Paired",
        on=run.id,
        results=library.save_card(study, CARDS["table"]).id,
        outcome="signal",
        execution="attempted",
        executed_by=run.id,
        execution_evidence="exit 0",
        cite="flips.csv",
        files=[study.retain("take.wav", [b"RIFF"])],
    )


def grounds(entry):
    links = {(link.rel, link.id, link.rationale) for link in entry.links if link.rel != "supersedes"}
    return links, entry.results, entry.execution, entry.outcome, entry.files, entry.citations
