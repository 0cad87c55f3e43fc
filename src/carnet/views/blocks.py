"""The few blocks that every result is shown as. A page, a print and Markdown know these, and no type of card."""

import math
import re
from collections.abc import Iterable, Sized
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from carnet.base.model import Input
from carnet.views.labels import Tone


def _plain(value: Any) -> Any:
    value = value.item() if getattr(value, "shape", None) == () else value  # A NumPy or PyTorch scalar.
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{value} is not a finite number; write null for a missing value")
    if not isinstance(value, str | int | float | None):
        raise ValueError("must be text, a number, true, false or null")
    return value


Scalar = Annotated[str | bool | int | float | None, BeforeValidator(_plain)]
WebAddress = Annotated[str, Field(pattern=r"^https?://[^\s<>]+$", max_length=2_000)]
_PRINTED_CHARACTERS = (90, 120)
"""Across a page, in the usual type and in the smaller one of a table with nine columns or more."""
is_number = re.compile(r"[-+−]?\d[\d,.]*(e[-+]?\d+)?%?", re.IGNORECASE).fullmatch


class Cell(Input):
    """A value that is more than its text: a verdict, a link, or one of the record's files."""

    text: str
    tone: Tone | None = None
    url: WebAddress | None = None
    file: str | None = None

    def __str__(self) -> str:
        return self.text


class Note(Input):
    block: Literal["note"] = "note"
    text: str
    warns: bool = False


class Code(Input):
    block: Literal["code"] = "code"
    text: str
    language: Annotated[str, Field(pattern=r"^\w*$")] = ""


class Facts(Input):
    block: Literal["facts"] = "facts"
    facts: list[tuple[str, str | Cell]]

    @classmethod
    def of(cls, facts: Iterable[tuple[str, Scalar | Cell]]) -> "Facts":
        """Those that are known."""
        return cls(facts=[(name, shown(value)) for name, value in facts if value not in (None, "")])


class Table(Input):
    block: Literal["table"] = "table"
    columns: list[str]
    rows: list[list[str | Cell]]

    @model_validator(mode="after")
    def _rows_fit(self) -> Self:
        check_widths(self.rows, len(self.columns))
        return self

    @classmethod
    def of(cls, rows: Iterable[dict[str, Scalar | Cell]]) -> "Table":
        """From rows with the same keys, without the columns that are empty in all."""
        cells = [{name: shown(value) for name, value in row.items()} for row in rows]
        columns = [name for name in (cells[0] if cells else ()) if any(row[name] for row in cells)]
        return cls(columns=columns, rows=[[row[name] for name in columns] for row in cells])

    def numeric_columns(self) -> set[int]:
        filled = ([str(cell) for cell in column if cell] for column in zip(*self.rows[:100], strict=False))
        return {place for place, column in enumerate(filled) if column and all(map(is_number, column))}

    def columns_to_break(self) -> set[int]:
        """Those whose words must break for it to fit on paper. Words go before numbers, and the longest first."""
        columns, numeric = zip(self.columns, *self.rows[:1_000], strict=False), self.numeric_columns()
        widths = [max((len(word) for cell in one for word in str(cell).split()), default=0) for one in columns]
        excess, broken = sum(widths) + 2 * len(widths) - _PRINTED_CHARACTERS[len(widths) >= 9], set()
        for place in sorted(range(len(widths)), key=lambda place: (place in numeric, -widths[place])):
            if excess > 0:
                broken.add(place)
                excess -= max(0, widths[place] - 8)
        return broken


class Media(Input):
    """One of the record's files, shown in place."""

    block: Literal["media"] = "media"
    medium: Literal["image", "pdf", "audio"]
    file: str
    alt: str
    caption: str = ""


class Token(Input):
    text: str
    shade: Annotated[float, Field(ge=0, le=1)] = 0
    hover: str = Field("", description="It may have several lines.")


class Tokens(Input):
    """A text whose tokens are shaded by some value."""

    block: Literal["tokens"] = "tokens"
    caption: str = Field("", description="What the shade stands for.")
    tokens: list[Token]


def check_widths(rows: Iterable[Sized], columns: int) -> None:
    for number, row in enumerate(rows, 1):
        if len(row) != columns:
            raise ValueError(f"row {number} has {len(row)} values for {columns} columns")


def shown(value: Scalar | Cell) -> str | Cell:
    return value if isinstance(value, Cell) else as_text(value)


def as_text(value: Scalar) -> str:
    """A fraction keeps six significant digits, and a large number all of its whole part."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"
    return "" if value is None else str(value)
