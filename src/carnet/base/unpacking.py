"""All that a file holds, for the scan for keys and for redaction: through compression, archives and documents."""

import io
import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from itertools import chain
from pathlib import Path
from pkgutil import resolve_name
from typing import IO, TYPE_CHECKING, Any, cast

from carnet.base import disk, extraction, limits
from carnet.base.encoded import LINE_BREAK, WIDE_CODECS
from carnet.base.extraction import Unsearchable

if TYPE_CHECKING:
    from zipfile import ZipFile, ZipInfo

__all__ = ["Source", "Unsearchable", "contents", "first_match", "zip_member"]

Source = Path | Iterable[bytes]
"""Give the path where there is one: a ZIP is read from its end, so as a stream it needs a temporary copy."""

_DEEPEST = 5
_HEAD_BYTES = 512
_SIGNATURE = re.compile(
    rb"(?s)(?P<gzip>\x1f\x8b\x08)|(?P<bz2>BZh\d1AY&SY)|(?P<lzma>\xfd7zXZ\0)"
    rb"|(?P<zstandard>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)|(?P<zip>PK\x03\x04)|(?P<tar>.{257}ustar[\0 ][0 ])"
    rb"|(?P<pdf>\s*%PDF-\d)|(?P<parquet>PAR[1E].{,3}[\0\x15])|(?P<arrow>ARROW1\0\0)|(?P<png>\x89PNG\r\n\x1a\n)"
    rb"|(?P<arrays>\x89HDF\r\n\x1a\n|MATLAB \d\.\d MAT-file)"
    rb"|(?P<ole>\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1)|(?P<other>7z\xbc\xaf\x27\x1c|Rar!\x1a\x07|\x04\x22\x4d\x18|\x1f\x9d\x90)"
)
_DOCUMENTS = ("pdf", "parquet", "arrow", "png", "arrays", "ole", "other")
_ZSTANDARD = 93
_PASSWORD_PROTECTED = "EncryptedPackage".encode("utf-16-le")  # The stream that Office keeps such a file in.

Members = Iterator[tuple[str, Iterator[bytes]]]


def contents(source: Source, *, documents: bool = True) -> Members:
    """Each stream of plain bytes, with its name in the archive. Read each before asking for the next.

    A document gives its own bytes and then its text. Without `documents`, which is far quicker, it gives no text.
    """
    if isinstance(source, Path):
        with source.open("rb") as file:
            yield from _Unpacker(source.stat().st_size, documents).contents("", disk.chunks_of(file), 0, file)
    else:
        unpacker = _Unpacker(0, documents)
        yield from unpacker.contents("", unpacker.weighed(source), 0)


def first_match(
    source: Source, texts: Collection[str], *, context: int = 0, documents: bool = True, wrapped: bool = False
) -> tuple[str, str, str] | None:
    """What comes before one of the texts, the text, and what follows it, at most `context` characters of each side.

    With `wrapped`, line breaks are passed over.
    """
    narrow = [(text, "utf-8", os.fsencode(text)) for text in texts]
    wide = [(text, codec, text.encode(codec, "replace")) for text in texts for codec in WIDE_CODECS]
    narrow += [(text, "cp1252", one) for text in texts if (one := _as_on_windows(text))]
    reach = 4 * context
    overlap = max((len(needle) for *_, needle in wide), default=0) + reach
    for _, chunks in contents(source, documents=documents) if texts else ():
        window, needles = b"", narrow
        for chunk in chunks:
            if chunk.startswith((b"\xff\xfe", b"\xfe\xff")) or (documents and b"\0" in chunk):
                needles = narrow + wide
            window = window[-overlap:] + chunk
            window = re.sub(LINE_BREAK.encode(), b"", window) if wrapped else window
            for text, codec, needle in needles:
                if (at := window.find(needle)) >= 0:
                    before = window[max(at % 4 if codec in WIDE_CODECS else 0, at - reach) : at]
                    after = window[at + len(needle) :][:reach]
                    return before.decode(codec, "replace")[-context:], text, after.decode(codec, "replace")[:context]
    return None


def _as_on_windows(text: str) -> bytes:
    """As Excel saves a CSV, where that differs from UTF-8."""
    spelt = text.encode("cp1252", "ignore")
    return spelt if len(spelt) == len(text) and not text.isascii() else b""


class _Unpacker:
    def __init__(self, size: int, documents: bool) -> None:
        self._size, self._unpacked, self._documents = size, 0, documents

    def weighed(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._size += len(chunk)
            yield chunk

    def contents(self, name: str, chunks: Iterator[bytes], depth: int, file: IO[bytes] | None = None) -> Members:
        head = b""
        while len(head) < _HEAD_BYTES and (more := next(chunks, None)) is not None:
            head += more
        chunks, signature = chain([head], chunks), _SIGNATURE.match(head)
        if not signature or ((form := str(signature.lastgroup)) in _DOCUMENTS and not self._documents):
            yield name, chunks
            return
        if depth == _DEEPEST:
            raise Unsearchable(f"it is nested more than {_DEEPEST} deep")
        with _unpacking(), _whole(chunks, file, is_needed=form in (*_DOCUMENTS, "zip")) as whole:
            if form in _DOCUMENTS:
                yield name, disk.chunks_of(whole)
                whole.seek(0)
            for member, inner in _parts(form, whole) if form in _DOCUMENTS else self._members(form, whole):
                yield from self.contents("/".join(filter(None, [name, member])), self._metered(inner), depth + 1)

    def _metered(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        with _unpacking():
            for chunk in chunks:
                self._unpacked += len(chunk)
                if self._unpacked > max(limits.UNPACKED_BYTES, limits.UNPACKED_RATIO * self._size):
                    raise Unsearchable("it unpacks to more than the limit")
                yield chunk

    def _members(self, form: str, file: IO[bytes]) -> Members:
        import tarfile
        import zipfile

        if form == "zip":
            with zipfile.ZipFile(file) as archive:
                is_office = self._documents and not {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist())
                for entry in archive.infolist():
                    if entry.flag_bits & 1:
                        raise Unsearchable("it is encrypted")
                    with zip_member(archive, entry) as member:
                        yield entry.filename, disk.chunks_of(member)
                    if is_office and entry.filename.endswith(".xml"):
                        yield entry.filename, extraction.office_text(archive.open(entry))
        elif form == "tar":
            with tarfile.open(fileobj=file, mode="r|") as tar:
                opened = ((one.name, tar.extractfile(one)) for one in tar if one.isfile())
                yield from ((name, disk.chunks_of(one)) for name, one in opened if one)
        else:
            with _from_zstandard(file) if form == "zstandard" else resolve_name(f"{form}:open")(file) as plain:
                yield "", disk.chunks_of(plain)


def _parts(form: str, file: IO[bytes]) -> Members:
    """What a document's own bytes do not show."""
    if form == "pdf":
        yield "its text", extraction.lines(extraction.pdf_pages(file))
        yield from ((name, iter([part])) for name, part in extraction.pdf_parts(file))
    elif form == "png":
        yield "its metadata", extraction.lines(extraction.png_texts(file))
    elif form in ("parquet", "arrow"):
        yield "its rows", extraction.lines(extraction.table_text(file, form))
    elif form == "arrays":
        yield "its arrays", extraction.zlib_streams(file)
    elif form == "other":
        raise Unsearchable("Carnet does not read 7z, RAR, LZ4 or compress")
    elif any(_PASSWORD_PROTECTED in chunk for chunk in disk.chunks_of(file)):
        raise Unsearchable("it is encrypted")


@contextmanager
def _whole(chunks: Iterator[bytes], file: IO[bytes] | None, *, is_needed: bool) -> Iterator[IO[bytes]]:
    """The chunks as a file. If it `is_needed` whole, one that can be read at any place."""
    import tempfile

    if not is_needed:
        yield io.BufferedReader(_Stream(chunks))
    elif file:
        file.seek(0)
        yield file
    else:
        with tempfile.TemporaryFile() as kept:
            kept.writelines(chunks)
            kept.seek(0)
            yield kept


@contextmanager
def zip_member(archive: "ZipFile", info: "ZipInfo") -> Iterator[IO[bytes]]:
    """One in Zstandard too: zipfile gives its bytes as if stored, and holds the unpacked ones to their size and CRC."""
    import zipfile

    if info.compress_type != _ZSTANDARD:
        with archive.open(info) as member:
            yield member
        return
    import zstandard

    packed, unpacked = copy(info), copy(info)
    packed.compress_type = unpacked.compress_type = zipfile.ZIP_STORED
    packed.file_size, unpacked.compress_size = info.compress_size, info.file_size
    del packed.CRC
    try:
        with archive.open(packed) as raw:
            yield cast("IO[bytes]", zipfile.ZipExtFile(_from_zstandard(raw), "r", unpacked))
    except zstandard.ZstdError as error:
        raise zipfile.BadZipFile(error) from None


def _from_zstandard(file: IO[bytes]) -> IO[bytes]:
    import zstandard

    return zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)


@contextmanager
def _unpacking() -> Iterator[None]:
    import lzma
    import tarfile
    import zipfile
    import zlib

    import zstandard

    damage = (zstandard.ZstdError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
    try:
        yield
    except (OSError, EOFError, ValueError, RuntimeError, *damage) as error:
        raise Unsearchable("it is damaged") from error


class _Stream(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        count = min(len(buffer), len(rest))
        buffer[:count], self._rest = rest[:count], rest[count:]
        return count
