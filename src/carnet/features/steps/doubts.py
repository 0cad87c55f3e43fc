"""Forward from a changed file to the claims whose own files were made from it."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

from pydantic import Field

from carnet.base.model import Model
from carnet.core import kinds
from carnet.core.entries import EXECUTED
from carnet.core.files.freshness import Checker, Freshness
from carnet.core.files.staleness import bearing_on_study, resting_on, with_what_they_rest_on
from carnet.core.items import title_of
from carnet.core.notebook import Notebook
from carnet.features.steps.ancestry import Ancestry
from carnet.features.steps.step import INPUT, OUTPUT, STEP
from carnet.store.index import Cited
from carnet.store.selection import Selection


class Doubt(Model):
    """A claim rests on the work of a step, and a file that the step read is no longer as it was."""

    id: str
    study: str
    kind: str
    title: str
    path: str = Field(description="The upstream file.")
    freshness: Freshness
    step: str = Field(description="The step that read it.")
    step_title: str
    cites: str | None = Field(description="The file through which the claim rests on it. Null if it names a step.")


class _Node(NamedTuple):
    """A step, as it is reached through one of its outputs."""

    outcome: str
    changed_in_place: str | None
    """That output, if the step also read it."""


class _Cause(NamedTuple):
    path: str
    freshness: Freshness
    step: str


def claims_in_doubt(
    notebook: Notebook,
    checker: Checker | None = None,
    *,
    study: str | None = None,
    claims: Collection[str] | None = None,
) -> list[Doubt]:
    """Of every claim, those of a study, or these. Hypotheses come first.

    A doubt ends once the same bytes have been made again from the files as they are now.
    """
    index = notebook.store.index
    if not index.ids(Selection(kinds=[STEP], parts=True), 1):
        return []
    if claims is None:
        citations = index.citing(
            kinds=[kind for kind in index.labels("kind") if kinds.can_need_review(kind)], also_as=OUTPUT
        )
        entries: Collection[str] = index.ids(Selection(linking=EXECUTED))
    else:
        entries = with_what_they_rest_on(index, claims)
        citations = [cited for cited in index.citations(entries) if kinds.can_need_review(cited.kind)]
    reports = index.outgoing(entries, EXECUTED)
    relevant = bearing_on_study(index, study, {cited.record for cited in citations} | {entry for entry, _ in reports})
    with checker or Checker(notebook, to_the_end=True) as checks:
        doubts = _doubts(
            Ancestry(index),
            checks,
            [cited for cited in citations if cited.record in relevant],
            [(entry, step) for entry, step in reports if entry in relevant],
        )
    wanted = {doubt.id for doubt in doubts} if claims is None else set(claims)
    return [doubt for doubt in doubts if doubt.id in wanted and study in (None, doubt.study)]


def claims_after(ancestry: Ancestry, path: str) -> set[str]:
    """Every claim that a change to this file could put in doubt, and perhaps others."""
    index, reached = ancestry.index, {cited.record: cited for cited in ancestry.index.citing(path=path, role=INPUT)}
    waiting, seen = list(reached), set[str]()
    while waiting:
        made = {cited.sha256 for cited in index.citations(waiting) if cited.role == OUTPUT and cited.sha256} - seen
        seen |= made
        uses = {cited.record: cited for sha256 in made for cited in index.citing(sha256=sha256) if cited.role != OUTPUT}
        waiting = list(uses.keys() - reached.keys())
        reached |= uses
    reporting = index.incoming({cited.parent for cited in reached.values() if cited.parent}, EXECUTED)
    citing = {record for record, cited in reached.items() if kinds.can_need_review(cited.kind)}
    return {claim for claim, _ in resting_on(index, citing | {link.source for link in reporting})}


def _doubts(
    ancestry: Ancestry, checker: Checker, citations: list[Cited], reports: list[tuple[str, str]]
) -> list[Doubt]:
    upstream = _Upstream(ancestry, checker)
    rests: list[tuple[str, str | None, _Node]] = []
    for cited in citations:
        if written := ancestry.writing(cited):
            rests.append((cited.record, cited.path, upstream.add(written.record, written.path)))
    steps = set(ancestry.index.ids(Selection(among={step for _, step in reports}, kinds=[STEP], parts=True)))
    for entry, step in reports:
        rests += [(entry, None, upstream.add(end, None)) for end in ancestry.ends(step)[:1] if step in steps]
    reached = upstream.spread()
    causes: defaultdict[str, list[tuple[str | None, _Cause]]] = defaultdict(list)
    for record_id, cites, node in rests:
        for cause in reached.get(node, {}).values():
            causes[record_id].append((cites, cause))
    readers = ancestry.index.records({cause.step for found in causes.values() for _, cause in found})
    doubts = {
        (claim.id, cause.path): Doubt(
            id=claim.id,
            study=claim.study,
            kind=claim.kind,
            title=title_of(claim),
            cites=cites,
            step_title=title_of(readers[cause.step]),
            **cause._asdict(),
        )
        for claim, through in ancestry.claims_through(causes)
        for cites, cause in causes[through]
    }
    return sorted(doubts.values(), key=lambda doubt: doubt.kind != "hypothesis")


class _Upstream:
    """Walks up from the claims once, in the index alone, and then down from only the files that have moved."""

    def __init__(self, ancestry: Ancestry, checker: Checker) -> None:
        self._ancestry, self._checker = ancestry, checker
        self._files_of = lru_cache(64)(lambda outcome: ancestry.index.citations([outcome]))
        self._feeds: dict[_Node, list[_Node]] = {}
        self._moved: deque[tuple[_Node, _Cause]] = deque()

    def add(self, outcome: str, made: str | None) -> _Node:
        start = self._node(outcome, made)
        waiting = [] if start in self._feeds else [start]
        self._feeds.setdefault(start, [])
        while waiting:
            for written in self._look_at(node := waiting.pop()):
                if (above := self._node(written.record, written.path)) not in self._feeds:
                    waiting.append(above)
                self._feeds.setdefault(above, []).append(node)
        return start

    def spread(self) -> dict[_Node, dict[str, _Cause]]:
        """For each step, the moved files upstream of it, each with the nearest step that read it."""
        reached: defaultdict[_Node, dict[str, _Cause]] = defaultdict(dict)
        while self._moved:
            node, cause = self._moved.popleft()
            if cause.path not in reached[node]:
                reached[node][cause.path] = cause
                self._moved += ((below, cause) for below in self._feeds[node])
        return reached

    def _look_at(self, node: _Node) -> Iterator[Cited]:
        """Note which of its inputs have moved, and give their makers' citations of them."""
        left = {output.path: output for output in self._cited(node.outcome, OUTPUT)}
        passed_on = {output.sha256 for output in left.values()}
        for read in self._cited(node.outcome, INPUT):
            # A copy may be copied back, so behind one it is the step that first made the bytes that counts.
            if written := self._ancestry.writing(read, not_by_copying=read.sha256 in passed_on):
                yield written
            if read.path == node.changed_in_place:  # What came of that is judged further down.
                continue
            check = self._checker.check(left.get(read.path, read))
            # A file that was only renamed, or an intermediate one that was tidied away, changes no result.
            if check.is_stale and not (check.freshness == "missing" and (written or read.sha256 in passed_on)):
                self._moved.append((node, _Cause(read.path, check.freshness, read.parent or "")))

    def _node(self, outcome: str, made: str | None) -> _Node:
        return _Node(outcome, made if any(read.path == made for read in self._cited(outcome, INPUT)) else None)

    def _cited(self, outcome: str, role: str) -> list[Cited]:
        return [cited for cited in self._files_of(outcome) if cited.role == role]
