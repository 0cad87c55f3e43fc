"""The claims that an upstream change puts in doubt, less those for which a person has accepted it."""

from collections import defaultdict
from collections.abc import Collection
from typing import TYPE_CHECKING

from carnet.core.files.freshness import Checker
from carnet.core.files.staleness import accepted_paths, resting_on, with_what_they_rest_on
from carnet.core.items import Item
from carnet.core.kinds import CARD, ENTRY_KINDS
from carnet.core.notebook import Notebook
from carnet.store.selection import Selection

if TYPE_CHECKING:
    from carnet.features.steps.doubts import Doubt


def doubts_about(notebook: Notebook, item: Item) -> "list[Doubt]":
    if item.kind not in (*ENTRY_KINDS, CARD) or not (item.citations or item.links or item.backlinks):
        return []
    with Checker(notebook) as checker:
        return open_doubts(notebook, checker, claims=[item.id])


def warnings_about(notebook: Notebook, item: Item) -> list[str]:
    doubts = doubts_about(notebook, item)
    return [f"In doubt: {doubt.path}, which step {doubt.step[:8]} read, is {doubt.freshness}." for doubt in doubts]


def open_doubts(
    notebook: Notebook, checker: Checker, *, study: str | None = None, claims: Collection[str] | None = None
) -> "list[Doubt]":
    """About every claim, those of a study, or these."""
    index = notebook.store.index
    if not index.ids(Selection(kinds=["step"], parts=True), 1):
        return []  # Without loading the feature.
    from carnet.features.steps.doubts import claims_in_doubt

    doubts = claims_in_doubt(notebook, checker, study=study, claims=claims)
    accepted = accepted_paths(index, checker, with_what_they_rest_on(index, {doubt.id for doubt in doubts}))
    paths: defaultdict[str, set[str]] = defaultdict(set)
    for record, path in accepted:
        paths[record].add(path)
    cleared = {(claim, path) for claim, through in resting_on(index, paths) for path in paths[through]}
    return [doubt for doubt in doubts if (doubt.id, doubt.path) not in cleared]
