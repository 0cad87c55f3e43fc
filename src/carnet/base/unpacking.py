"""Reading through compression, for a search: gzip, bzip2, xz, ZIP (so .xlsx, .docx and .npz too) and tar."""

import io
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from pkgutil import resolve_name
from typing import IO, Any

from carnet.base import disk, limits

Source = Path | Iterable[bytes]
"""Give the path where there is one: a ZIP is read from its end, so as a stream it needs a temporary copy."""

_DEEPEST = 5
_HEAD_BYTES = 512
_SIGNATURE = re.compile(
    rb"(?s)(?P<gzip>\x1f\x8b\x08)|(?P<bz2>BZh\d1AY&SY)|(?P<lzma>\xfd7zXZ\0)"
    rb"|(?P<zip>PK\x03\x04)|(?P<tar>.{257}ustar[\0 ][0 ])"
)


class Unsearchable(Exception):
    """Compressed data is damaged, encrypted, nested too deep, or unpacks to more than the limit."""


def contents(source: Source) -> Iterator[tuple[str, Iterator[bytes]]]:
    """Each stream of plain bytes, with its name in the archive. Read each before asking for the next."""
    if isinstance(source, Path):
        with source.open("rb") as file:
            yield from _Unpacker(source.stat().st_size).contents("", disk.chunks_of(file), 0, file)
    else:
        unpacker = _Unpacker(0)
        yield from unpacker.contents("", unpacker.weighed(source), 0)


def first_match(source: Source, needles: Collection[bytes], *, context: int = 0) -> tuple[bytes, bytes, bytes] | None:
    """What comes before one of the needles, the needle, and what follows it, at most `context` bytes of each side."""
    overlap = max(map(len, needles), default=0) + context
    for _, chunks in contents(source) if needles else ():
        window = b""
        for chunk in chunks:
            window = window[-overlap:] + chunk
            for needle in needles:
                if (at := window.find(needle)) >= 0:
                    return window[max(0, at - context) : at], needle, window[at + len(needle) :][:context]
    return None


class _Unpacker:
    def __init__(self, size: int) -> None:
        self._size, self._unpacked = size, 0

    def weighed(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._size += len(chunk)
            yield chunk

    def contents(
        self, name: str, chunks: Iterator[bytes], depth: int, file: IO[bytes] | None = None
    ) -> Iterator[tuple[str, Iterator[bytes]]]:
        head = b""
        while len(head) < _HEAD_BYTES and (more := next(chunks, None)) is not None:
            head += more
        chunks, signature = chain([head], chunks), _SIGNATURE.match(head)
        if not signature:
            # Without its zero bytes, a key in UTF-16, as PowerShell and Excel write it, reads as in UTF-8.
            is_wide = head.startswith((b"\xff\xfe", b"\xfe\xff"))
            yield name, filter(None, (chunk.replace(b"\0", b"") for chunk in chunks)) if is_wide else chunks
            return
        if depth == _DEEPEST:
            raise Unsearchable
        with _unpacking():
            for member, opened in _members(str(signature.lastgroup), chunks, file):
                yield from self.contents("/".join(filter(None, [name, member])), self._metered(opened), depth + 1)

    def _metered(self, file: IO[bytes]) -> Iterator[bytes]:
        with _unpacking(), file:
            while chunk := file.read(disk.CHUNK_BYTES):
                self._unpacked += len(chunk)
                if self._unpacked > max(limits.UNPACKED_BYTES, limits.UNPACKED_RATIO * self._size):
                    raise Unsearchable
                yield chunk


def _members(form: str, chunks: Iterator[bytes], file: IO[bytes] | None) -> Iterator[tuple[str, IO[bytes]]]:
    import tarfile
    import tempfile
    import zipfile

    stream = io.BufferedReader(_Stream(chunks))
    if form == "zip":
        with tempfile.SpooledTemporaryFile(16 * limits.MIB) as copy:
            for chunk in () if file else chunks:
                copy.write(chunk)
            with zipfile.ZipFile(file or copy) as archive:
                yield from ((entry.filename, archive.open(entry)) for entry in archive.infolist())
    elif form == "tar":
        with tarfile.open(fileobj=stream, mode="r|") as tar:
            yield from ((one.name, opened) for one in tar if one.isfile() and (opened := tar.extractfile(one)))
    else:
        yield "", resolve_name(f"{form}:open")(stream)


@contextmanager
def _unpacking() -> Iterator[None]:
    import lzma
    import tarfile
    import zipfile
    import zlib

    damage = (zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
    try:
        yield
    except (OSError, EOFError, ValueError, RuntimeError, *damage) as error:
        raise Unsearchable from error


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
