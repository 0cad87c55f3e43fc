"""A case's choices, and which of them is right."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import count, takewhile
from string import ascii_uppercase

from carnet.base.errors import BadInput
from carnet.base.tables import Table
from carnet.base.wording import abridged
from carnet.features.comparisons.cases import Placeholder, Template, listed

Row = Sequence[str]
MOST_CHOICES = 200

_is_an_index = re.compile(r"[0-9]{1,3}").fullmatch
# Where a cell has its nth choice: [{"text": …}], […], {"text": […]} or {"A": …}.
_SHAPES: list[Callable[[int], tuple[str, ...]]] = [
    lambda place: (str(place), "text"),
    lambda place: (str(place),),
    lambda place: ("text", str(place)),
    lambda place: (chr(ord("A") + place),),
]


def choices_in(cell: Placeholder, row: Row) -> list[str]:
    for shape in _SHAPES:
        found = (Placeholder(cell.column, (*cell.path, *shape(place))).find(row) for place in count())
        if choices := [choice or "" for choice in takewhile(lambda choice: choice is not None, found)]:
            return choices
    return []


class Choices:
    """From one column that holds lists, or from a template for each."""

    def __init__(self, given: Sequence[str], cases: Table, index_from: int | None = None) -> None:
        self.cases, self.index_from = cases, index_from
        texts = [f"{{{given[0].strip('{}')}}}"] if len(given) == 1 else given
        self.templates = [Template(text, cases, "The list of choices", check=False) for text in texts]
        self._cell = next(iter(self.templates[0].placeholders), None) if len(given) == 1 else None

    def of(self, row: Row) -> list[str]:
        if self._cell:
            return choices_in(self._cell, row)
        texts = [template.fill(row) for template in self.templates]
        while texts and not texts[-1].strip():
            texts.pop()
        return texts

    def offered(self, row: Row, as_letters: bool) -> list[str]:
        """What the model is to go on with."""
        return list(ascii_uppercase[: len(self.of(row))]) if as_letters else self.of(row)

    def marks(self, row: Row) -> list[str]:
        """The letters, unless the cell has labels of its own, as ARC's do."""
        letters, cell = self.offered(row, as_letters=True), self._cell
        own = choices_in(Placeholder(cell.column, (*cell.path, "label")), row) if cell else []
        return own if len(own) == len(letters) else letters

    def check(self, as_letters: bool) -> None:
        for template in self.templates:
            template.check()
        most = len(ascii_uppercase) if as_letters else MOST_CHOICES
        for number, row in enumerate(self.cases.rows, 1):
            choices = self.of(row)
            if not (2 <= len(choices) <= most and (as_letters or all(map(str.strip, choices)))):
                cells = " ".join(template.fill(row) for template in self.templates)
                raise BadInput(
                    f"Row {number} of {self.cases.name} must have 2 to {most} choices, none of them empty, "
                    f"and has: {abridged(cells, 200).strip() or 'nothing'}",
                    'Name a column of lists, as in ["yes", "no"], or give a template for each: '
                    "--choices {A} --choices {B}.",
                )


class AnswerKey:
    """`expected` is a choice's text or its letter. A number is an index only where that is declared."""

    def __init__(self, choices: Choices, expected: Template) -> None:
        self._choices, self._expected = choices, expected

    def right(self, row: Row) -> list[int]:
        """The places of the choices that pass. Empty where nothing is expected."""
        if not (text := self._expected.fill(row).strip()):
            return []
        if (index := self._declared_index(text, row)) is not None:
            return [index] if 0 <= index < len(self._choices.of(row)) else []
        if self._choices.index_from is not None:
            return []
        return self._by_letter(text, row) if self._is_in_letters else self.named_by(text, row)

    def named_by(self, text: str, row: Row) -> list[int]:
        return self._by_text(text, row) or self._by_letter(text, row)

    def check(self) -> None:
        cases = self._choices.cases
        for number, row in enumerate(cases.rows, 1):
            if (text := self._expected.fill(row).strip()) and not self.right(row):
                is_undeclared = _is_an_index(text) and self._choices.index_from is None
                raise BadInput(
                    f"The expected answer {abridged(text, 80)!r} in row {number} of {cases.name} is none of its "
                    f"choices{', and looks like an index' if is_undeclared else ''}.",
                    "Say where it counts from: --index-from 0, or 1."
                    if is_undeclared
                    else f"They are: {abridged(listed(self._choices.of(row)), 300)}.",
                )

    def _declared_index(self, text: str, row: Row) -> int | None:
        if (first := self._choices.index_from) is not None:
            return int(text) - first if _is_an_index(text) else None
        match self._expected.pieces:  # As in {choices[answer]}, which tells two choices of one text apart.
            case [Placeholder(_, _, place)] if place >= 0 and _is_an_index(row[place]):
                return int(row[place]) if int(row[place]) in self._by_text(text, row) else None
        return None

    @cached_property
    def _is_in_letters(self) -> bool:
        """The whole table tells, as one case's "A" may also be the text of its third choice."""
        cells = [(text, row) for row in self._choices.cases.rows if (text := self._expected.fill(row).strip())]
        return all(self._by_letter(*cell) for cell in cells) and not all(self._by_text(*cell) for cell in cells)

    def _by_text(self, text: str, row: Row) -> list[int]:
        choices = [choice.strip() for choice in self._choices.of(row)]
        same = [place for place, choice in enumerate(choices) if choice == text]
        return same or [place for place, choice in enumerate(choices) if choice.casefold() == text.casefold()]

    def _by_letter(self, text: str, row: Row) -> list[int]:
        return [place for place, mark in enumerate(self._choices.marks(row)) if mark == text.strip("().").upper()]
