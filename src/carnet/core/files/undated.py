"""A figure's digest without the date of its making, which plotting libraries write into every file."""

import hashlib
import re
from collections.abc import Callable, Iterable
from pathlib import PurePosixPath

from carnet.base import limits

_XML_DATES = rb"<(?:dc:date|xmp:(?:Create|Modify|Metadata)Date)>[-+:.\dTZ ]{4,40}<"
# The trailer's /ID is made from the time, and the offsets of objects move with the length of a date.
_PDF = re.compile(
    rb"/(?:CreationDate|ModDate) ?\(D:[-+'\dZ]{4,24}\)|/ID ?\[\s?<[\dA-Fa-f]{32}>\s?<[\dA-Fa-f]{32}>\s?\]"
    rb"|\d{10} \d{5} n(?= ?[\r\n])|startxref\s{1,2}\d{1,12}|" + _XML_DATES
)
_POSTSCRIPT = re.compile(rb"^%%CreationDate:[^\r\n]*", re.MULTILINE)
# Matplotlib salts the ids of clip paths, markers, hatches and images anew at every saving.
_SALTED_ID = re.compile(rb'(?:(?<= id=")|(?<=href="#)|(?<=url\(#))(?:[mph]|image|im_|C[\da-f]+_[\da-f]+_)[\da-f]{10}\b')
_PNG_DATES = (b"Creation Time\0", b"date:create\0", b"date:modify\0", b"date:timestamp\0")


def may_be_dated(name: str, size: int) -> bool:
    return size <= limits.UNDATED_BYTES and PurePosixPath(name).suffix.lower() in _FORMATS


def undated_digest(name: str, chunks: Iterable[bytes]) -> str:
    return hashlib.sha256(_FORMATS[PurePosixPath(name).suffix.lower()](b"".join(chunks))).hexdigest()


def _pdf(content: bytes) -> bytes:
    return _PDF.sub(b"", content)


def _postscript(content: bytes) -> bytes:
    return _POSTSCRIPT.sub(b"", content)


def _svg(content: bytes) -> bytes:
    """Ids are numbered as they appear, so that which part refers to which still counts."""
    numbers: dict[bytes, int] = {}
    content = _SALTED_ID.sub(lambda id: b"\0%d" % numbers.setdefault(id[0], len(numbers)), content)
    return re.sub(_XML_DATES, b"", content)


def _png(content: bytes) -> bytes:
    kept, start = [content[:8]], 8
    while start < len(content):
        chunk = content[start : start + 12 + int.from_bytes(content[start : start + 4])]
        is_text = chunk[4:8] in (b"tEXt", b"zTXt", b"iTXt")
        if not (chunk[4:8] == b"tIME" or (is_text and chunk.startswith(_PNG_DATES, 8))):
            kept.append(chunk)
        start += len(chunk)
    return b"".join(kept)


_FORMATS: dict[str, Callable[[bytes], bytes]] = {
    ".pdf": _pdf,
    ".svg": _svg,
    ".png": _png,
    ".eps": _postscript,
    ".ps": _postscript,
}
