"""What a file that was made from private data holds: something to look at, rows of that data, or an aggregate."""

import codecs
import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from carnet.base.errors import CarnetError
from carnet.base.spreadsheets import SPREADSHEETS
from carnet.base.tables import JSON_LINES, TABLES, read_table
from carnet.core import repeats
from carnet.core.repeats import Table
from carnet.core.searched_data import Data
from carnet.views.media import medium_of

_TEXTS = (
    *(".csv", ".tsv", ".tab", ".json", *JSON_LINES, ".yaml", ".yml", ".toml", ".txt", ".log", ".out", ".rout"),
    *(".md", ".qmd", ".rmd", ".rst", ".tex", ".typ", ".html", ".htm", ".rtf", ".ipynb"),
)
_DOCUMENTS = (*SPREADSHEETS, ".docx", ".odt", ".pptx", ".odp", ".eps", ".ps", ".tif", ".tiff")
_SMALL_BYTES, _PARSED_BYTES = 64 << 10, 16 << 20
_FEW_ROWS, _FEW_COLUMNS = 20, 50
_SEARCH_BUDGET = 128 << 20
"""In bytes of private data, which is searched again for each file that goes."""
_LEAST_COST, _MOST_COST = 16 << 10, 8 << 20
"""Of one private file: it has to be opened, and only its start is searched."""


def is_viewable(name: str, place: Path | None) -> bool:
    """Whether it is known to be a text, a table, a figure or a report. Anything else may be a saved object."""
    if name.lower().endswith(_TEXTS):
        return place is None or _start_of(place) is not None
    return name.lower().endswith(_DOCUMENTS) or medium_of(name) in ("image", "pdf")


def repeated_in(name: str, place: Path, data: Data) -> str | None:
    """The private file of which the start of this one has rows."""
    text, tables = _content(name, place)
    firsts = [Table(table.columns, table.rows[: repeats.AGGREGATE_ROWS]) for table in tables]
    return repeats.judge(text, firsts, data).source if text or tables else None


class RowSearch:
    """`repeated_in` for all the files of one preview, until their shared budget is spent."""

    def __init__(self) -> None:
        self._budget = _SEARCH_BUDGET

    @property
    def is_spent(self) -> bool:
        return self._budget <= 0

    def repeated_in(self, name: str, place: Path, data: Data) -> str | None:
        return None if self.is_spent else repeated_in(name, place, self._charged(data))

    def _charged(self, data: Data) -> Data:
        for name, place in data:
            with suppress(OSError):
                self._budget -= min(max(place.stat().st_size, _LEAST_COST), _MOST_COST) if place else 0
            yield name, place


def is_aggregate(name: str, place: Path, data: Data) -> bool:
    """Whether it is a small table of groups or of statistics, which repeats no private rows."""
    if place.stat().st_size > _SMALL_BYTES or name.lower().endswith(SPREADSHEETS):  # Those may have further sheets.
        return False
    text, tables = _content(name, place)
    return bool(tables) and all(map(_is_summary, tables)) and not any(repeats.judge(text, tables, data))


def _is_summary(table: Table) -> bool:
    is_small = len(table.rows) <= _FEW_ROWS and sum(map(bool, table.columns)) <= _FEW_COLUMNS
    return repeats.looks_aggregated(table) or (is_small and (len(table.rows) == 1 or repeats.names_its_rows(table)))


def _start_of(place: Path) -> str | None:
    """None if it is no text."""
    with suppress(OSError), place.open("rb") as file:
        start = file.read(_SMALL_BYTES)
        if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return start.decode("utf-16", "replace")
        return None if b"\0" in start else start.decode("utf-8-sig", "replace")
    return None


def _content(name: str, place: Path) -> tuple[str, list[Table]]:
    """Its tables, and its text unless they are all of it. A figure or an Office document gives neither."""
    name = name.lower()
    text = (name.endswith(_TEXTS) and _start_of(place)) or ""
    with suppress(CarnetError, OSError, ValueError, RecursionError):
        if name.endswith(".json") and place.stat().st_size <= _PARSED_BYTES:
            return "", _json_tables(json.loads(place.read_bytes()))
        if name.endswith((*TABLES, ".tab", ".txt")):
            table = read_table(place, name=name, limit=repeats.AGGREGATE_ROWS + 1)
            return "" if name.endswith(TABLES) else text, [Table(table.columns, table.rows)]
    return text, []


def _json_tables(document: object) -> list[Table]:
    """What is in lists has a row for each position, whether it was saved by rows or by columns. The rest is one row."""
    rows = defaultdict[int | None, dict[tuple[str, ...], str]](dict)
    for position, keys, value in _leaves(document):
        rows[position][keys] = value
    tables = []
    if single := rows.pop(None, None):
        # Its keys may be people's names, so they are cells too.
        labels = list(dict.fromkeys(key for keys in single for key in keys))
        unnamed = [""] * len(labels)
        tables += [Table(["name", *unnamed, *map(_column, single)], [["", *labels, *single.values()]])]
    if columns := dict.fromkeys(keys for row in rows.values() for keys in row):
        first = list(rows.values())[: repeats.AGGREGATE_ROWS + 1]
        cells = [["", *(row.get(keys, "") for keys in columns)] for row in first]
        tables += [Table(["", *map(_column, columns)], cells)]
    return tables


def _column(keys: tuple[str, ...]) -> str:
    return keys[-1] if keys else "value"


def _leaves(
    value: object, position: int | None = None, keys: tuple[str, ...] = ()
) -> Iterator[tuple[int | None, tuple[str, ...], str]]:
    """Each with its position in the outermost list, and its other keys. pandas saves a list as `{"0": …}`."""
    if not isinstance(value, dict | list):
        yield position, keys, "" if value is None else str(value)
        return
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        is_row = position is None and (isinstance(key, int) or (key.isdecimal() and len(key) < 5))
        yield from _leaves(inner, int(key), keys) if is_row else _leaves(inner, position, (*keys, str(key)))
