"""Bytes that a record keeps in its own line, under `data.packed`: by name, the base64 of their gzip.

A file takes a block of the disk and a flush of its own, however little it holds.
"""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator

from carnet.base import limits
from carnet.store.record import Record

PACKED = "packed"
_GZIP = 31


def gzipped(chunks: Iterable[bytes]) -> Iterator[bytes]:
    compressor = zlib.compressobj(wbits=_GZIP)
    yield from map(compressor.compress, chunks)
    yield compressor.flush()


def pack(content: bytes) -> str:
    return b64encode(zlib.compress(content, wbits=_GZIP)).decode()


def unpack(record: Record, name: str) -> bytes | None:
    """None if it has none of that name that can be read."""
    try:
        decompressor = zlib.decompressobj(_GZIP)
        content = decompressor.decompress(b64decode(record.data[PACKED][name]), limits.RECORD_BYTES)
    except (KeyError, TypeError, ValueError, zlib.error):
        return None
    return content if decompressor.eof and not decompressor.unused_data else None


def legible(record: Record) -> Record:
    """For a search: with what is packed as text."""
    if not isinstance(packed := record.data.get(PACKED), dict):
        return record
    texts = {name: text.decode(errors="replace") for name in packed if (text := unpack(record, name)) is not None}
    return record.model_copy(update={"data": record.data | {PACKED: packed | texts}})


def without_packed(record: Record) -> Record:
    """For a record that leaves with a text masked or held back, as no mask reaches into what is packed."""
    return record.model_copy(update={"data": {name: one for name, one in record.data.items() if name != PACKED}})
