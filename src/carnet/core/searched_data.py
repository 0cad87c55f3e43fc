"""The private files as text in lower case, for the search for repeats, as far as its budget goes."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from carnet.base import extraction
from carnet.base.errors import CarnetError
from carnet.base.spreadsheets import SPREADSHEETS, all_rows
from carnet.base.unpacking import Unsearchable, contents
from carnet.views.media import medium_of

Data = Iterable[tuple[str, Path | None]]
"""Private files by name, each with its place if it can be reached."""

_SEARCHED_BYTES, _SEARCHED_FILES = 16 << 20, 2_000
_NO_DATA = (".py", ".r", ".rmd", ".qmd", ".ipynb", ".sh", ".jl", ".do", ".rhistory")
"""A script holds the sentences that it writes."""
_COLUMNAR = {".parquet": "parquet", ".arrow": "arrow", ".feather": "arrow"}
_TABLES = (
    *(".csv", ".tsv", ".tab", ".dat", ".json", ".jsonl", ".ndjson", *SPREADSHEETS, *_COLUMNAR),
    *(".dta", ".sav", ".zsav", ".sas7bdat", ".xpt", ".rds", ".rda", ".rdata", ".fst", ".qs", ".pkl", ".pickle"),
    *(".sqlite", ".sqlite3", ".db", ".duckdb", ".accdb", ".mdb", ".dbf", ".h5", ".hdf5", ".h5ad", ".mat"),
)


class Searched(NamedTuple):
    name: str
    data: bytes
    is_cut: bool
    """Whether there is more of it."""
    is_text: bool

    @property
    def is_whole(self) -> bool:
        return self.is_text and not self.is_cut

    @property
    def is_named_as_a_table(self) -> bool:
        return _is_table(self.name)


def searched(files: Data) -> Iterator[Searched]:
    """If there are too many, the last stands for all that are left, and is a table if any of them is."""
    left = _SEARCHED_BYTES
    files = (one for one in files if not one[0].lower().endswith(_NO_DATA) and medium_of(one[0]) != "image")
    for number, (name, path) in enumerate(files):
        if number == _SEARCHED_FILES:
            table = name if _is_table(name) else next((other for other, _ in files if _is_table(other)), name)
            yield Searched(table, b"", is_cut=True, is_text=False)
            return
        share = max(left // 2, 4096)  # So that one large file hides no other.
        data, is_cut = _start_of(name, path, share) if path else (b"", True)
        left -= len(data)
        is_text = b"\0" not in data and not re.match(rb"%PDF|<\?xml", data)
        yield Searched(name, data.replace(b"\0", b"").lower(), is_cut, is_text)


def _is_table(name: str) -> bool:
    return re.sub(r"\.(gz|bz2|xz|zst|zip)$", "", name.lower()).endswith(_TABLES)


def _start_of(name: str, path: Path, size: int) -> tuple[bytes, bool]:
    """Its first bytes, and whether there are more."""
    data = bytearray()
    try:
        for chunk in _chunks(name, path, size):
            data += chunk
            if len(data) >= size:
                return bytes(data[:size]), True
    except (OSError, Unsearchable, CarnetError):
        return bytes(data), True
    return bytes(data), False


def _chunks(name: str, path: Path, size: int) -> Iterator[bytes]:
    suffix = PurePosixPath(name).suffix.lower()
    if suffix in SPREADSHEETS:
        if path.stat().st_size > size:  # A sheet is read whole.
            raise Unsearchable("it is too large")
        yield from extraction.lines(map("\t".join, all_rows(path, name)))
    elif suffix in _COLUMNAR:
        with path.open("rb") as file:
            yield from extraction.lines(extraction.table_text(file, _COLUMNAR[suffix], shown_rows=size))
    else:
        yield from (chunk for _, chunks in contents(path, documents=False) for chunk in chunks)
