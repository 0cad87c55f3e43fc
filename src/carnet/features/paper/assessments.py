"""How the evidence behind one place in a manuscript stands: a figure, an included file or a marked sentence."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from carnet.base.errors import CarnetError
from carnet.base.progress import unwatched
from carnet.core import kinds
from carnet.core.files.digests import Digests
from carnet.core.files.freshness import Version as FileVersion
from carnet.core.hypotheses import counts_as
from carnet.core.standing import Node, Standing, versions_from
from carnet.features.paper.manuscripts import MANUSCRIPT
from carnet.features.paper.matching import (
    digest,
)
from carnet.features.paper.report import ProblemKind
from carnet.features.paper.value_history import Values
from carnet.store.record import SUPERSEDES


class Fault(NamedTuple):
    kind: ProblemKind
    text: str
    remedy: str
    old: str | None = None
    new: str | None = None
    causes: Sequence[object] = ()
    """With `old` and `new`, what a dismissal is about."""
    path: str | None = None
    """The file beneath it that is not as it was."""
    state: str = "needs review"
    """Of a marked claim, in words that name nothing."""


class Assessment(NamedTuple):
    name: str = ""
    nodes: Sequence[Node] = ()
    """What it rests on."""
    fault: Fault | None = None
    not_checked: str = ""
    """Why this clone cannot tell."""

    @property
    def about(self) -> str:
        assert self.fault
        return digest(self.name, self.fault.kind, self.fault.old, self.fault.new, self.fault.causes)


class Assessor:
    """Of one reading. It needs nothing of the manuscript's text."""

    def __init__(self, standing: Standing) -> None:
        self.standing, self.values = standing, standing.shared(Values)
        self.places = self.values.sources.places
        self._files: dict[tuple[str, str | None], Assessment] = {}

    def marked(self, nodes: Sequence[Node], kind: ProblemKind, says: str, claim: str = "") -> Fault | None:
        if not (marks := [reason for node in nodes for reason in self.standing.reasons(node) if reason.is_mark]):
            return None
        command = self.standing.as_told(marks[0]).remedy
        remedy = f"Run `{command}`." if command else f"See `carnet show {claim[:8] or nodes[0].id[:8]}`."
        causes = sorted({(mark.subject, (mark.path and self._sha256(mark.path)) or "") for mark in marks})
        return Fault(kind, f"{says}: {marks[0].text}", remedy, causes=causes, path=marks[0].path)

    def _sha256(self, name: str) -> str | None:
        with suppress(CarnetError):
            if not (found := self.places.find(name)).is_folder:
                return Digests.of(self.standing.notebook).current(name, found, unwatched)
        return None

    def file(self, name: str, embedded: str | None) -> Assessment:
        if (name, embedded) not in self._files:
            nodes, fault = next(self._origins(name, embedded), ([], None))
            fault = fault or self.marked(nodes, "out-of-date", f"{name} is out of date")
            self._files[name, embedded] = Assessment(name, nodes, fault)
        return self._files[name, embedded]

    def _origins(self, name: str, embedded: str | None) -> Iterator[tuple[list[Node], Fault | None]]:
        """The work that wrote it there, or else the work that wrote the file that it is a copy of."""
        index, sha256 = self.standing.index, embedded or self._sha256(name)
        if not embedded:
            size = self.places.find(name).stamp.size if sha256 else None
            if makers := self.values.made(FileVersion(name, size, sha256, False))[0]:
                missing = Fault("out-of-date", f"{name} is missing", "Run `carnet update`.", path=name)
                yield makers, None if sha256 else missing
        for cited in reversed(index.citing(sha256=sha256, role="output", of_any_date=True) if sha256 else []):
            if cited.size and self.standing.checker.check(cited).freshness == "changed":
                text, causes = f"{name} is a copy of an earlier {cited.path}", [self._sha256(cited.path)]
                fault = Fault("out-of-date", text, "Copy it again.", causes=causes)
                yield self.standing.makers(FileVersion.of(cited)), fault
            elif cited.size:
                yield self.standing.makers(FileVersion.of(cited)), None

    def claim(self, typed: str) -> Assessment:
        index = self.standing.index
        ids = index.ids_starting(typed, 2) if typed.isalnum() and len(typed) >= 4 else []
        head = self.standing.head(ids[0]) if len(ids) == 1 else None
        if not head or head.kind == MANUSCRIPT or not kinds.can_need_review(head.kind):
            remedy = "Give the id of an entry or a card, as `carnet log` lists it."
            return Assessment(typed, fault=Fault("undefined", f"{typed} is not the id of one claim", remedy))
        nodes, says = [Node(head.id)], f"It rests on the {head.kind} {head.id[:8]}, which"
        links = index.incoming([head.id], SUPERSEDES, "challenges")
        against = [
            link.source
            for link in links
            if counts_as(link.rel, link.kind, link.outcome) == "challenges" and not link.superseded
        ]
        if newer := [link.source for link in links if link.rel == SUPERSEDES]:
            now = versions_from(index, head.id)[-1]
            remedy = f"Read `carnet show {now[:8]}`, and correct the sentence and its mark."
            causes = [*dict.fromkeys([*newer, now])]
            fault = Fault("claim", f"{says} was corrected by {now[:8]}", remedy, causes=causes, state="was corrected")
        elif against:
            text, remedy = f"{says} is challenged by {against[-1][:8]}", f"Read `carnet show {against[-1][:8]}`."
            fault = Fault("claim", text, remedy, causes=against, state="is challenged")
        else:
            return Assessment(typed, nodes, self.marked(nodes, "claim", f"{says} needs review"))
        return Assessment(typed, nodes, fault)
