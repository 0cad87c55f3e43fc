"""The numbers in a table's cells, with a decimal point or a decimal comma. One that could be either is refused."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from functools import cached_property

from carnet.base.errors import BadInput

_NUMBER = re.compile(r"([-+−]?)[$€£¥]?((?:\d[\d.,'’ \xa0\u202f]{0,400})?[.,]?\d\.?)([eE][-+]?\d{1,3})?\s?([%€]?)")
_SPACES = re.compile(r"['’ \xa0\u202f](?=\d{3}(?!\d))")
_WITH = {
    ".": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d*)?").fullmatch,
    ",": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d+)?").fullmatch,
}


def looks_numeric(cell: object) -> bool:
    return isinstance(cell, str) and bool(_marks(cell))


def _marks(cell: str) -> set[str]:
    """The decimal marks with which it is a number."""
    found = _NUMBER.fullmatch(cell)
    return {mark for mark, fits in _WITH.items() if fits(_SPACES.sub("", found[2]))} if found else set()


class Numbers:
    """Reads cells as their table writes numbers. Its other cells tell whether 1,234 has a decimal comma."""

    def __init__(self, rows: Iterable[Iterable[str]] = ()) -> None:
        self._rows = rows

    @cached_property
    def _in_use(self) -> set[str]:
        shown = (_marks(cell) for row in self._rows for cell in row if "," in cell or "." in cell)
        return {mark for marks in shown if len(marks) == 1 for mark in marks}

    def read(self, cell: object) -> int | float | None:
        """None for what is no finite number. 45% is 0.45."""
        if not isinstance(cell, str):
            is_number = isinstance(cell, int | float) and not isinstance(cell, bool)
            return cell if isinstance(cell, int | float) and is_number and abs(cell) < 1e308 else None
        if not ((found := _NUMBER.fullmatch(cell)) and (marks := _marks(cell))):
            return None
        sign, digits, exponent, unit = found.groups("")
        if len(marks) > 1 and not (digits := _SPACES.sub("", digits)).isdigit():
            marks = self._in_use or ({"."} if "." in digits else marks)
            if len(marks) > 1:
                raise BadInput(f"{cell!r} may have a decimal mark or a thousands separator.", "Save plain numbers.")
        digits = re.sub(rf"[^\d{max(marks)}]", "", digits).replace(",", ".")
        number = Decimal(f"{sign.replace('−', '-')}{digits}{exponent}").scaleb(-2 * (unit == "%"))
        if not math.isfinite(number):
            return None
        return (
            int(f"{sign.replace('−', '-')}{digits}")
            if digits.isdigit() and not exponent and unit != "%"
            else float(number)
        )

    def typed(self, cell: str) -> int | float | str | None:
        """For a table that is shown again: a code such as 007, and a number with a unit, stay as they are written."""
        number = None if re.match(r"0\d", cell) or re.search("[%$€£¥]", cell) else self.read(cell)
        return (cell or None) if number is None else number
