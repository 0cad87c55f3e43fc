"""For a paper that is already written: the recorded numbers that each typed one can be, named or not."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from pydantic import Field

from carnet.base import limits
from carnet.base.errors import CarnetError
from carnet.base.model import Model
from carnet.core import kinds
from carnet.core.notebook import Notebook
from carnet.core.operations import operation
from carnet.features.paper.check import MainFile, opened
from carnet.features.paper.checking import Located, Manuscript
from carnet.features.paper.following import VALUE, Definition
from carnet.features.paper.matching import TELLING_DIGITS, NumberIndex, numbers_in
from carnet.features.paper.picks import Document, Place, spelt
from carnet.features.paper.reading.numbers import Typed
from carnet.store.selection import Selection

_OFFERED, _LOOKED_AT = 9, 200
_NEWEST_CARDS = 1_000
_MOST_NUMBERS = 5_000
"""A file with more is data, in which any number is found by chance."""
_RESULT_FILES = (".json", ".csv", ".tsv")
_WORD = re.compile(r"[^\W\d_]{2,}")


class Match(Model):
    name: str | None = Field(description="Null if it has none yet. Tying names it.")
    source: str
    is_file: bool
    pick: str = Field(description="In its source, or for a named interval or table, in the value.")
    number: float
    scale: Literal[1, 100] = Field(description="100 for a fraction that is typed as a percentage.")

    def __str__(self) -> str:
        where = self.name or (self.source if self.is_file else self.source[:8])
        return f"{f'{where} {self.pick}'.strip()} = {self.number:.10g}"


class Proposal(Located):
    text: str
    matches: list[Match] = Field(description="The likeliest first.")
    is_clear: bool = Field(description="Whether the first is tied unless you choose otherwise.")


class _Recorded(NamedTuple):
    name: str | None
    source: str
    is_file: bool
    pick: str
    number: float


@operation("GET", "/manuscripts/proposals")
def propose_ties(notebook: Notebook, manuscript: MainFile) -> list[Proposal]:
    """Each typed number that is not tied, with the recorded numbers that round to it."""
    with opened(notebook, manuscript) as paper:
        return list(proposals(paper).values())


def proposals(paper: Manuscript) -> dict[int, Proposal]:
    untied = {position: typed for position, typed in paper.typed.items() if not paper.findings[position].nodes}
    named = NumberIndex((one.number, one) for one in _named(paper))
    unnamed = NumberIndex((one.number, one) for one in (_unnamed(paper) if untied else ()))
    found = {}
    for position, typed in untied.items():
        where = paper.located(position)
        scales = (1, 100) if typed.is_percent or (typed.last_place < 0 and _is_telling(typed)) else (1,)
        candidates = [one for index in (named, unnamed) for one in islice(index.matches(typed, scales), _LOOKED_AT)]
        words = set(_WORD.findall(str(where["sentence"]).lower()))
        ranked = sorted(((_rank(*one, typed, words), *one) for one in candidates), key=lambda one: one[0])
        if ranked or not typed.may_be_year:
            matches = [Match.model_validate(one._asdict() | {"scale": scale}) for _, one, scale in ranked[:_OFFERED]]
            is_clear = _is_clear(typed, [(rank, one.number) for rank, one, _ in ranked])
            told = {"text": typed.text, "matches": matches, "is_clear": is_clear}
            found[position] = Proposal.model_validate(where | told)
    return found


def _is_telling(typed: Typed) -> bool:
    return typed.significant_digits >= TELLING_DIGITS


def _rank(recorded: _Recorded, scale: int, typed: Typed, words: set[str]) -> tuple[bool, int, bool]:
    shared = words.intersection(_WORD.findall(f"{recorded.name or ''} {recorded.pick}".lower()))
    return not recorded.name, -len(shared), (scale == 100) != typed.is_percent


def _is_clear(typed: Typed, ranked: list[tuple[tuple[bool, int, bool], float]]) -> bool:
    """One match is better than all others. A short number must also share a word with it, or be a decimal."""
    if not ranked or typed.may_be_year or (len(ranked) > 1 and ranked[0][0] == ranked[1][0]):
        return False
    shares_a_word, is_only = bool(ranked[0][0][1]), len(ranked) == 1
    has_two_digits = typed.significant_digits > 1 and (typed.last_place < 0 or typed.is_percent)
    return _is_telling(typed) or (has_two_digits and is_only) or (shares_a_word and abs(typed.amount) not in range(10))


def _named(paper: Manuscript) -> Iterator[_Recorded]:
    for name, value in paper.values.named.items():
        version, _, error = paper.values.now(value)
        if version and not error:
            definition = Definition.of(value)
            for part, number in numbers_in(version.value).items():
                yield _Recorded(name, definition.source, definition.is_file, part, number)


def _unnamed(paper: Manuscript) -> Iterator[_Recorded]:
    named: defaultdict[tuple[str, float], list[Place]] = defaultdict(list)
    for one in _named(paper):
        named[one.source, one.number].append(Definition.of(paper.values.named[one.name or ""]).place)
    for source, is_file in _results(paper):
        numbers: list[tuple[Place, float]] = []
        with suppress(CarnetError):
            is_small = not is_file or paper.places.find(source).stamp.size <= limits.MIB
            if is_small and isinstance(document := paper.values.sources.now(source, is_file).holds, Document):
                numbers = list(islice(document.every_number(), _MOST_NUMBERS + 1))
        for place, number in numbers if len(numbers) <= _MOST_NUMBERS else ():
            if not any(place[: len(within)] == within for within in named.get((source, number), ())):
                yield _Recorded(None, source, is_file, spelt(place), number)


def _results(paper: Manuscript) -> dict[tuple[str, bool], None]:
    """The files that a claim cites or a step wrote, the cards, and the jobs that have one."""
    index = paper.standing.index
    cards = index.heads(index.ids(Selection(kinds=[kinds.CARD], current=True, parts=True), _NEWEST_CARDS))
    cited = [*index.citing(kinds=[*kinds.ENTRY_KINDS, VALUE]), *index.citing(role="output")]
    files = ((one.path, True) for one in cited if PurePosixPath(one.path).suffix.lower() in _RESULT_FILES)
    return dict.fromkeys([*files, *((card.parent or card.id, False) for card in cards.values())])
