"""A manuscript laid out for reading, with each place marked by its standing and the trail from it to the raw data."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import groupby
from typing import NamedTuple

from carnet.base.errors import CarnetError
from carnet.core.files.freshness import Version as FileVersion
from carnet.core.kinds import kind_named
from carnet.core.standing import Node
from carnet.features.paper.checking import Manuscript
from carnet.features.paper.printing import FigureValue, TableValue
from carnet.features.paper.report import CheckedPlace, Problem
from carnet.features.paper.value_history import VALUE, Definition
from carnet.features.steps.ancestry import Ancestry
from carnet.features.steps.scripts import language_of
from carnet.features.steps.step import OUTPUT, STEP
from carnet.store.record import Citation, Record
from carnet.views.labels import Tone, label

_STAGES, _FILES = 8, 8
_STANDINGS: dict[str, tuple[str, Tone]] = {
    "current": ("Current", "good"),
    "changed": ("Changed", "bad"),
    "earlier-version": ("An earlier version", "bad"),
    "undefined": ("Not defined", "bad"),
    "in-maths": ("Inside maths", "warn"),
    "out-of-date": ("Out of date", "warn"),
    "needs-review": ("Needs review", "warn"),
    "claim": ("Its claim has moved", "warn"),
    "not-checked": ("Not checked here", "plain"),
    "dismissed": ("Dismissed", "accent"),
    "untied": ("Not tied", "plain"),
}


class Used(NamedTuple):
    role: str
    path: str
    sha256: str | None
    cited_by: str | None


class Stage(NamedTuple):
    """One record on the way down, with the files that it read."""

    kind: str
    record: str
    title: str
    files: list[Used]


class Hyperlink(NamedTuple):
    text: str
    address: str | None


class Mark(NamedTuple):
    place: CheckedPlace
    problem: Problem | None
    dismissal: str | None
    """The id of its record."""
    trail: list[Stage]
    picture: str | None
    table: str | None
    """As Markdown."""

    @property
    def says(self) -> str:
        return _STANDINGS[self.place.standing][0]

    @property
    def tone(self) -> Tone:
        return _STANDINGS[self.place.standing][1]


Pieces = list[str | Mark]


class Block(NamedTuple):
    heading: int
    pieces: Pieces
    rows: list[list[Pieces]]
    """In place of `pieces`, if it is a table."""


class MarkedManuscript:
    def __init__(self, paper: Manuscript) -> None:
        self.paper, self.check = paper, paper.check()
        self._standing, self._ancestry = paper.standing, Ancestry(paper.standing.index)
        self._trail, self._stage = cache(self._trail_from), cache(self._stage_of)
        positions = {key: position for position, key in enumerate(paper.keys)}
        problems = {one.key: one for one in (*self.check.problems, *self.check.dismissed)}
        self.marks = [
            self._mark(place, positions[place.key], problems.get(place.key))
            for place in self.check.places
            if place.kind != "include" or place.standing != "untied"
        ]

    @property
    def title(self) -> str:
        return next((one.text for one in self.check.paragraphs if one.heading == 1), self.check.manuscript)

    @property
    def problems(self) -> list[Mark]:
        return [mark for mark in self.marks if mark.problem and not mark.dismissal]

    @property
    def tally(self) -> list[tuple[Mark, int]]:
        """One mark of each standing that occurs, and how many have it."""
        groups = ([mark for mark in self.marks if mark.place.standing == standing] for standing in _STANDINGS)
        return [(group[0], len(group)) for group in groups if group]

    def blocks(self) -> Iterator[Block]:
        within = defaultdict(list)
        for mark in self.marks:
            within[mark.place.paragraph].append(mark)
        paragraphs = enumerate(self.check.paragraphs)
        laid_out = [Block(one.heading, _pieces(one.text, within[number]), []) for number, one in paragraphs]
        for are_rows, group in groupby(laid_out, _may_be_row):
            blocks = list(group)
            if are_rows and len(blocks) > 1:
                yield Block(0, [], [_cells(row.pieces) for row in blocks])
            else:
                yield from blocks

    def _mark(self, place: CheckedPlace, position: int, problem: Problem | None) -> Mark:
        paper, nodes = self.paper, tuple(self.paper.findings[position].nodes)
        value = paper.values.named.get(place.name) if place.kind in ("value", "number") else None
        version = paper.values.now(value).version if value and place.kind == "value" else None
        content = version.value if version else None
        picture = content.path if isinstance(content, FigureValue) else place.name if place.kind == "figure" else None
        table = paper.prose.printed.get(place.name) if isinstance(content, TableValue) else None
        dismissal = paper.dismissals.get(position)
        trail = self._trail((Node(value.id),) if value else nodes)
        return Mark(place, problem, dismissal.id if dismissal else None, trail, picture, table)

    def _trail_from(self, nodes: tuple[Node, ...]) -> list[Stage]:
        """Of a step, the part that is met first says which of its inputs matter."""
        first: dict[str, Node] = {}
        for node in self._standing.beneath(nodes):
            first.setdefault(node.id, node)
        return [stage for stage in map(self._stage, list(first.values())[:_STAGES]) if stage]

    def _stage_of(self, node: Node) -> Stage | None:
        if not (record := self._standing.index.records([node.id]).get(node.id)) or record.redacted:
            return None
        files = self._source_of(record) if record.kind == VALUE else self._read_by(record, node.part)
        return Stage(label(record.kind), record.id, record.title, list(files))

    def _source_of(self, value: Record) -> Iterator[Used]:
        with suppress(CarnetError):
            if (definition := Definition.of(value)).is_file:
                file = self.paper.values.sources.version(definition.source)
                citing = self._standing.index.citing(path=file.path, sha256=file.sha256)
                yield Used("Result", file.path, file.sha256, citing[0].shown_in if citing else None)

    def _read_by(self, record: Record, part: str) -> list[Used]:
        read = list(record.citations)
        if record.kind == STEP and (work := self._ancestry.work_of_step(record.id)):
            read = work.sources(next((one for one in work.cited(OUTPUT) if one.path == part), None))
        read = sorted(read, key=lambda cited: not language_of(cited.path))[:_FILES]
        return [Used(self._role(record, cited), cited.path, cited.sha256, record.id) for cited in read]

    def _role(self, record: Record, cited: Citation) -> str:
        if language_of(cited.path):
            return "Script"
        if not kind_named(record.kind).is_job:
            return "Cites"
        return "Data" if self._standing.makers(FileVersion.of(cited)) else "Raw data"


def _pieces(text: str, marks: list[Mark]) -> Pieces:
    pieces: Pieces = []
    done = 0
    for mark in marks:
        start, end = mark.place.at
        pieces += [text[done:start], mark]
        done = max(done, end)
    return [piece for piece in (*pieces, text[done:]) if piece]


def _may_be_row(block: Block) -> bool:
    return not block.heading and any(isinstance(piece, str) and " | " in piece for piece in block.pieces)


def _cells(row: Pieces) -> list[Pieces]:
    """Markdown may have a bar at each end of a row too."""
    cells: list[Pieces] = [[]]
    for piece in row:
        first, *others = piece.split("|") if isinstance(piece, str) else [piece]
        cells[-1].append(first)
        cells += [[other] for other in others]
    return cells[1:-1] if cells[0] == cells[-1] == [""] else cells
