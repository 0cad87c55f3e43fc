"""The words in a document, for the search, and by way of `unpacking.py` for the scan for keys and for redaction."""

import codecs
import logging
import mmap
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO, TYPE_CHECKING

from carnet.base import disk, limits
from carnet.base.errors import CarnetError
from carnet.base.spreadsheets import SPREADSHEETS, sheet_cells, sheet_names

if TYPE_CHECKING:
    from polars import Series
    from pypdf import PdfReader

_PARQUET_ROWS = 100_000
_BATCH_ROWS = 10_000
_ZLIB_HEADER, _ZLIB_STEP = re.compile(rb"\x78[\x01\x5e\x9c\xda]"), 4096
_BREAK = re.compile(r"</(?:\w+:)?(?:p|h|si|c|comment)>|<(?:\w+:)?(?:br|cr|tab|s|line-break)(?: [^<>]*)?/>")


class Unsearchable(Exception):
    """Not all of a file can be read. Its text is the cause, as in "it is encrypted"."""


def text_of(path: Path, name: str) -> str:
    """Its start, if it is long. Of a damaged file, what can be read, and of any other kind, nothing."""
    suffix = PurePosixPath(name).suffix.lower()
    read = _sheets if suffix in SPREADSHEETS else {".pdf": _pages, ".parquet": _parquet}.get(suffix, _plain)
    pieces, length = [], 0
    with suppress(CarnetError, OSError, Unsearchable):
        for piece in read(path, name) if suffix != ".svg" else ():
            pieces.append(piece)
            if (length := length + len(piece)) >= limits.TEXT_CHARACTERS:
                break
    return "\n".join(pieces)[: limits.TEXT_CHARACTERS].encode(errors="replace").decode()


def lines(pieces: Iterable[str | bytes]) -> Iterator[bytes]:
    return ((piece.encode(errors="replace") if isinstance(piece, str) else piece) + b"\n" for piece in pieces)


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
    with path.open("rb") as file:
        yield from (piece for piece in table_text(file, shown_rows=_PARQUET_ROWS) if isinstance(piece, str))


def _pages(path: Path, name: str) -> Iterator[str]:
    with path.open("rb") as file:
        yield from pdf_pages(file)


def table_text(file: IO[bytes], form: str = "parquet", shown_rows: int | None = None) -> Iterator[str | bytes]:
    """Of Parquet or Arrow: its rows, and then what nested columns and columns of bytes hold.

    Fractions are most of a large table and hold no key, so only `shown_rows`, the first so many, come with them.
    """
    from carnet.base import extras

    if not extras.is_installed("parquet"):
        raise Unsearchable("reading it needs Carnet's parquet extra")
    import polars

    try:
        table = (polars.scan_parquet if form == "parquet" else polars.scan_ipc)(file, n_rows=shown_rows)
        schema = table.collect_schema()
        yield "\t".join(schema)
        kinds = {str(place): kind for place, kind in enumerate(schema.dtypes())}  # A name may read as a pattern.
        deep = [name for name, kind in kinds.items() if re.search(r"^Binary|\(.*(String|Binary|Cat|Enum)", str(kind))]
        flat = [
            name
            for name, kind in kinds.items()
            if not (kind.is_nested() or kind in (polars.Binary, polars.Duration))
            and (shown_rows or not kind.is_float())
        ]
        wanted = [polars.nth(int(name)).alias(name) for name in {*flat, *deep}]
        for batch in table.select(wanted).collect_batches(chunk_size=_BATCH_ROWS) if wanted else ():
            if flat:
                row = polars.concat_str(polars.col(flat).cast(polars.String), separator="\t", ignore_nulls=True)
                yield batch.select(row.str.join("\n")).item()
            yield from (piece for name in deep for piece in _leaves(batch[name]))
    except (polars.exceptions.PolarsError, polars.exceptions.PanicException) as error:
        raise Unsearchable("it is damaged or encrypted") from error


def _leaves(column: "Series") -> Iterator[str | bytes]:
    import polars

    if column.dtype == polars.Struct:
        yield from (piece for field in column.struct.unnest() for piece in _leaves(field.alias("field")))
    elif column.dtype in (polars.List, polars.Array):
        yield from _leaves(column.explode())
    elif column.dtype == polars.Binary:
        yield b"\n".join(column.drop_nulls())
    elif not column.dtype.is_numeric():
        yield "\n".join(map(str, column.drop_nulls()))


def pdf_pages(file: IO[bytes]) -> Iterator[str]:
    with _pdf(file) as pdf:
        for number, page in enumerate(pdf.pages):
            if number == limits.SEARCHED_PAGES:
                raise Unsearchable(f"it has more than {limits.SEARCHED_PAGES} pages")
            yield page.extract_text()


def pdf_parts(file: IO[bytes]) -> Iterator[tuple[str, bytes]]:
    """What a PDF holds off its pages: each attached file, and the texts of its metadata, links, notes and forms."""
    from pypdf.generic import IndirectObject, StreamObject, TextStringObject

    with _pdf(file) as pdf:
        texts, seen = [], set[int]()
        waiting: list[object] = [pdf.trailer]
        while waiting:
            if isinstance(one := waiting.pop(), IndirectObject) and one.idnum not in seen:
                seen.add(one.idnum)
                waiting.append(one.get_object())
            elif isinstance(one, TextStringObject):
                texts.append(str(one))
            elif isinstance(one, list):
                waiting += one
            elif isinstance(one, dict):
                waiting += dict.values(one)
                streams = [*(one["/EF"].values() if "/EF" in one else ()), one.get("/Metadata"), one.get("/JS")]
                for stream in (stream.get_object() for stream in streams if stream is not None):
                    if isinstance(stream, StreamObject):
                        yield "an attachment" if "/EF" in one else "its metadata", stream.get_data()
        yield "its metadata", "\n".join(texts).encode(errors="replace")


@contextmanager
def _pdf(file: IO[bytes]) -> Iterator["PdfReader"]:
    from pypdf import PdfReader
    from pypdf.errors import DependencyError, FileNotDecryptedError

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # It remarks on every flaw that it works around.
    try:
        yield PdfReader(file)
    except Unsearchable:
        raise
    except (FileNotDecryptedError, DependencyError) as error:
        raise Unsearchable("it is encrypted") from error
    except Exception as error:  # A damaged PDF makes it raise errors of any type.
        raise Unsearchable("it is damaged") from error


def png_texts(file: IO[bytes]) -> Iterator[bytes]:
    """Those that it keeps compressed, or in Latin-1."""
    file.seek(8)
    while len(head := file.read(8)) == 8:
        size, kind = int.from_bytes(head[:4]), head[4:]
        end = file.tell() + size + 4
        if kind in (b"tEXt", b"zTXt", b"iTXt"):
            name, _, text = file.read(min(size, limits.RECORD_BYTES)).partition(b"\0")
            is_compressed = kind == b"zTXt" or (kind == b"iTXt" and text[:1] == b"\1")
            text = text[2:].split(b"\0", 2)[-1] if kind == b"iTXt" else text[is_compressed:]
            if is_compressed:
                text = zlib.decompressobj().decompress(text, limits.RECORD_BYTES)
            if max(size, len(text)) >= limits.RECORD_BYTES:
                raise Unsearchable("a text in it is too long")
            yield name + b": " + (text if kind == b"iTXt" else text.decode("latin-1").encode())
        file.seek(end)


def zlib_streams(file: IO[bytes]) -> Iterator[bytes]:
    """What HDF5 and MATLAB keep compressed. Each stream is found by its header, so no other structure is read."""
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        after = 0
        while (start := _next_zlib_header(data, after)) is not None:
            stream, at, after = zlib.decompressobj(), start, start + 1
            with suppress(zlib.error):  # Two bytes that only look like a header.
                while at < len(data) and not stream.eof:
                    piece = data[at : at + _ZLIB_STEP]
                    yield stream.decompress(piece)
                    at += len(piece)
            after = max(after, at - len(stream.unused_data)) if stream.eof else after


def _next_zlib_header(data: mmap.mmap, after: int) -> int | None:
    return found.start() if (found := _ZLIB_HEADER.search(data, after)) else None


def office_text(xml: IO[bytes]) -> Iterator[bytes]:
    """A part of an Office or OpenDocument file without its tags, which cut a word where its style changes."""
    from html import unescape

    rest = b""
    with xml:
        for chunk in disk.chunks_of(xml):
            whole, end, rest = (rest + chunk).rpartition(b">")
            if len(rest) > limits.RECORD_BYTES:
                raise Unsearchable("a text in it is too long")
            text = _BREAK.sub(_space_for, (whole + end).decode(errors="replace"))
            yield unescape(re.sub(r"<[^<>]*>", "", text)).encode()


def _space_for(tag: re.Match[str]) -> str:
    return "\n" if tag[0].startswith("</") else " "
