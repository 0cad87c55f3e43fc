"""Proposed ties for an existing paper: the recorded numbers that match each typed one."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import cache, partial
from itertools import chain, islice
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from pydantic import Field

from carnet.base import limits
from carnet.base.errors import CarnetError
from carnet.base.model import Model
from carnet.base.typed_numbers import TELLING_DIGITS, Typed, is_within
from carnet.core import kinds
from carnet.core.notebook import Notebook
from carnet.core.operations import operation
from carnet.core.privacy import Privacy
from carnet.features.paper.check import MainFile, opened
from carnet.features.paper.checking import Manuscript
from carnet.features.paper.manuscripts import Untied
from carnet.features.paper.matching import NumberIndex, digest, likeness, numbers_in, paired
from carnet.features.paper.picks import Document, Place, spelt
from carnet.features.paper.printing import TableValue
from carnet.features.paper.report import Located
from carnet.features.paper.value_history import VALUE, Definition
from carnet.store.selection import Selection

_OFFERED, _LOOKED_AT = 9, 200
_NEWEST_CARDS = 1_000
_MOST_NUMBERS = 5_000
"""A file with more is data, in which any number is found by chance."""
_RESULT_FILES = (".json", ".csv", ".tsv")
_WORD = re.compile(r"[^\W\d_]{2,}")
_LETTERS = re.compile(r"[^\W\d_]+")
_P_VALUE = frozenset({"p", "pr", "pval", "pvalue", "pvalues", "padj"})
_USUAL_LEVEL = Decimal("0.05")
"""As a bound, it is as often the level that a study set as a result."""


class NumberMatch(Model):
    name: str | None = Field(description="Null if it has none yet. Tying names it.")
    source: str
    is_file: bool
    pick: str = Field(description="In its source, or for a named interval or table, in the value.")
    number: float
    scale: Literal[1, 100] = Field(description="100 for a fraction that is typed as a percentage.")
    is_bound: bool = Field(False, description="Whether the typed number is a bound on it, as in `p < 0.001`.")

    def __str__(self) -> str:
        where = self.name or (self.source if self.is_file else self.source[:8])
        return f"{f'{where} {self.pick}'.strip()} = {self.number:.10g}"


class Proposal(Located):
    text: str
    matches: list[NumberMatch] = Field(description="The likeliest first.")
    is_clear: bool = Field(description="Whether the first is tied unless you choose otherwise.")


class _Recorded(NamedTuple):
    name: str | None
    source: str
    is_file: bool
    pick: str
    number: float
    place: Place = ()
    """Of a named value, in its source."""
    is_chosen: bool = False
    """Whether someone picked this very number, and not a table that has it."""


class _Rank(NamedTuple):
    """The least is the likeliest."""

    is_unnamed: bool
    minus_shared_words: int
    is_unlikely: bool
    """It is on another scale, or outside the bound."""


@operation("GET", "/manuscripts/proposals")
def propose_ties(notebook: Notebook, manuscript: MainFile) -> list[Proposal]:
    """Each typed number that is not tied, with the recorded numbers that round to it."""
    with opened(notebook, manuscript) as paper:
        return list(proposals(paper).values())


def proposals(paper: Manuscript) -> dict[int, Proposal]:
    untied = {position: typed for position, typed in paper.typed.items() if not paper.findings[position].nodes}
    recorded = [list(_named(paper)), list(_unnamed(paper) if untied else ())]
    indexes = [NumberIndex((one.number, one) for one in some) for some in recorded]
    subjects = {typed.subject: typed for typed in untied.values() if typed.subject}
    has_private_rows = cache(partial(_has_private_rows, paper, Privacy(paper.standing.notebook, "git")))

    def is_result(one: _Recorded) -> bool:
        return one.is_chosen or not has_private_rows(one.source, one.is_file)

    bounded = {name: list(filter(is_result, _called(typed, chain(*recorded)))) for name, typed in subjects.items()}
    origin = cache(partial(_origin, paper))
    found, declined = {}, left_untied(paper)
    for position, typed in untied.items():
        where = paper.located(position)
        scales = (1, 100) if typed.is_percent or (typed.last_place < 0 and _is_telling(typed)) else (1,)
        equal: list[tuple[_Recorded, int]] = []
        for index in indexes:
            equal += islice((match for match in index.matches(typed, scales) if is_result(match[0])), _LOOKED_AT)
        candidates = [] if typed.bounds_p else [(one, scale, False) for one, scale in equal]
        for one in [] if candidates else bounded.get(typed.subject, [])[:_LOOKED_AT]:
            candidates.append((one, 100 if typed.is_percent and abs(one.number) <= 1 else 1, True))
        words = set(_WORD.findall(str(where["sentence"]).lower()))
        ranked = sorted(((_rank(*one, typed, words), *one) for one in candidates), key=lambda one: one[0])
        kept: list[tuple[_Rank, _Recorded, NumberMatch]] = []
        for rank, one, scale, is_bound in ranked:
            if len(kept) < _OFFERED and not any(_is_same(one, other, origin) for _, other, _ in kept):
                fields = {name: getattr(one, name) for name in one._fields if name in NumberMatch.model_fields}
                kept.append((rank, one, NumberMatch.model_validate(fields | {"scale": scale, "is_bound": is_bound})))
        if kept or not typed.may_be_year:
            matches = [match for *_, match in kept]
            is_clear = bool(kept) and _is_clear(typed, [rank for rank, *_ in kept], matches[0].is_bound)
            # A choice is a place in this list, so the key names the list too.
            key = f"{where['key']}-{digest([(one.source, str(one)) for one in matches], length=4)}"
            told = {
                "key": key,
                "text": typed.text,
                "matches": matches,
                "is_clear": is_clear and position not in declined,
            }
            found[position] = Proposal.model_validate(where | told)
    return found


def untied_at(paper: Manuscript, position: int) -> Untied:
    number = digest(float(paper.typed[position].amount), length=3)
    return Untied(words=" ".join(sorted(paper.words(position))), number=number)


def left_untied(paper: Manuscript) -> dict[int, Untied]:
    """By position: the numbers that a person untied or left out, wherever they have moved since."""
    kept = paper.kept.untied
    places = {position: untied_at(paper, position) for position in (paper.typed if kept else ())}
    pairs = paired(
        (likeness(here.word_set, one.word_set), position, anchor)
        for position, here in places.items()
        for anchor, one in enumerate(kept)
        if here.number == one.number and position not in paper.ties
    )
    return {position: kept[anchor] for position, anchor in pairs.items()}


def _has_private_rows(paper: Manuscript, privacy: Privacy, source: str, is_file: bool) -> bool:
    """One person's cell is no result, and equals a typed number only by chance."""
    if not is_file:
        with suppress(CarnetError):
            return privacy.has_private_rows(paper.values.sources.current_card(source))
        return False
    latest = paper.standing.index.records([use.record for use in paper.standing.index.citing(path=source)[-1:]])
    return any(privacy.has_private_rows(record, source) for record in latest.values())


def _is_telling(typed: Typed) -> bool:
    return typed.significant_digits >= TELLING_DIGITS


def _called(bound: Typed, recorded: Iterable[_Recorded]) -> Iterator[_Recorded]:
    """Half of all numbers lie within any bound, so only those count that are named as it names them."""
    names = _P_VALUE if bound.bounds_p else {bound.subject}
    for one in recorded:
        if not names.isdisjoint(_LETTERS.findall(f"{one.name or ''} {one.pick} {one.place[-1:]}".lower())):
            yield one


def _origin(paper: Manuscript, source: str, is_file: bool) -> str:
    """The file that a card was saved from, or else the source itself."""
    with suppress(CarnetError):
        if not is_file and len(cited := paper.values.sources.current_card(source).citations) == 1:
            return cited[0].path
    return source


def _is_same(one: _Recorded, other: _Recorded, origin: Callable[[str, bool], str]) -> bool:
    """One cell may be a value, the estimate of an interval, and a part of a card."""
    if one.number != other.number:
        return False
    if one.source != other.source:
        return origin(one.source, one.is_file) == origin(other.source, other.is_file)
    is_nested = all(ours == theirs for ours, theirs in zip(one.place, other.place, strict=False))
    return bool(one.name and other.name) and is_nested and not (one.pick or other.pick)


def _rank(recorded: _Recorded, scale: int, is_bound: bool, typed: Typed, words: set[str]) -> _Rank:
    shared = words.intersection(_WORD.findall(f"{recorded.name or ''} {recorded.pick}".lower()))
    is_unlikely = not is_within(recorded.number, typed, scale) if is_bound else (scale == 100) != typed.is_percent
    return _Rank(not recorded.name, -len(shared), is_unlikely)


def _is_clear(typed: Typed, ranks: list[_Rank], is_bound: bool) -> bool:
    """One match is better than all others, and is no chance."""
    best, *others = ranks
    if typed.may_be_year or best in others:
        return False
    if is_bound:  # Any other than a p-value's may be a rule for who was included.
        return typed.bounds_p and not best.is_unlikely and typed.amount != _USUAL_LEVEL
    is_only = all(one.is_unnamed > best.is_unnamed for one in others)
    shares_a_word = bool(best.minus_shared_words) and abs(typed.amount) not in range(10)
    return typed.is_no_chance(is_only=is_only, shares_a_word=shares_a_word)


def _named(paper: Manuscript) -> Iterator[_Recorded]:
    for name, value in paper.values.named.items():
        version, _, error = paper.values.now(value)
        if version and not error:
            definition, is_chosen = Definition.of(value), not isinstance(version.value, TableValue)
            for part, number in numbers_in(version.value).items():
                yield _Recorded(name, definition.source, definition.is_file, part, number, definition.place, is_chosen)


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
    cards = index.heads(index.ids(Selection(kinds=kinds.card_kinds(), current=True, parts=True), _NEWEST_CARDS))
    cited = [*index.citing(kinds=[*kinds.ENTRY_KINDS, VALUE]), *index.citing(role="output")]
    files = ((one.path, True) for one in cited if PurePosixPath(one.path).suffix.lower() in _RESULT_FILES)
    return dict.fromkeys([*files, *((card.parent or card.id, False) for card in cards.values())])
