"""The words in a file, for searching: plain text, a spreadsheet, a Parquet table or a PDF."""

import codecs
import logging
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath

from carnet.base import limits
from carnet.base.errors import CarnetError
from carnet.base.spreadsheets import SPREADSHEETS, sheet_cells, sheet_names

_PARQUET_ROWS = 100_000


def text_of(path: Path, name: str) -> str:
    """Its start, if it is long. Of a damaged file, what can be read, and of any other kind, nothing."""
    suffix = PurePosixPath(name).suffix.lower()
    read = _sheets if suffix in SPREADSHEETS else {".pdf": _pages, ".parquet": _parquet}.get(suffix, _plain)
    pieces, length = [], 0
    with suppress(CarnetError, OSError):
        for piece in read(path, name) if suffix != ".svg" else ():
            pieces.append(piece)
            if (length := length + len(piece)) >= limits.TEXT_CHARACTERS:
                break
    return "\n".join(pieces)[: limits.TEXT_CHARACTERS].encode(errors="replace").decode()


def _plain(path: Path, name: str) -> Iterator[str]:
    with path.open("rb") as file:
        data = file.read(4 * limits.TEXT_CHARACTERS)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        yield data.decode("utf-16", "replace")
    elif b"\0" not in data:
        try:
            yield codecs.getincrementaldecoder("utf-8-sig")().decode(data)
        except UnicodeDecodeError:
            yield data.decode("cp1252", "replace")  # As Excel saves a CSV.


def _sheets(path: Path, name: str) -> Iterator[str]:
    for sheet in sheet_names(path, name):
        yield sheet
        yield from map(" ".join, sheet_cells(path, name, sheet, [], as_shown=False, calculated=False)[1])


def _parquet(path: Path, name: str) -> Iterator[str]:
    from carnet.base.tables import read_table

    table = read_table(path, name=name, limit=_PARQUET_ROWS)
    yield " ".join(table.columns)
    yield from map(" ".join, table.rows)


def _pages(path: Path, name: str) -> Iterator[str]:
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # It remarks on every flaw that it works around.
    with suppress(Exception), path.open("rb") as file:  # A damaged PDF makes it raise errors of any type.
        for page in islice(PdfReader(file).pages, limits.SEARCHED_PAGES):
            yield page.extract_text()
