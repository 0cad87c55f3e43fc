"""One writer's journal file: locked, flushed appends, and reading it line by line."""

import fcntl
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import BinaryIO, NamedTuple

from carnet.base import disk, limits
from carnet.store.line import (
    DamagedLine,
    LaterFormat,
    Unchained,
    claimed_digest,
    claimed_format,
    claimed_order,
    claimed_time,
    decode,
    is_format_notice,
)
from carnet.store.record import FORMAT, Record, now

TORN_MARK = b" <- torn write, never acknowledged\n"
_SECOND = 10**9
_CLOCK_STEP = timedelta(days=1)  # If a journal is further ahead than this, it was that line's clock that was wrong.
_LONGEST_LINE = limits.RECORD_BYTES + 1024


class Line(NamedTuple):
    number: int
    offset: int
    raw: bytes
    record: Record | None
    damage: str = ""
    is_of_later_format: bool = False

    @property
    def torn(self) -> bool:
        """Whether this is what a writer that died left of a line."""
        unfinished = not self.raw.endswith(b"\n") and len(self.raw) < _LONGEST_LINE
        return bool(self.damage) and not self.is_of_later_format and (unfinished or self.closed_off)

    @property
    def closed_off(self) -> bool:
        return _is_closed_off(self.raw)


def _is_closed_off(raw: bytes) -> bool:
    return raw.rstrip().endswith(TORN_MARK.rstrip())


class Stamp(NamedTuple):
    """What the file system says of a file; any change to the file changes it."""

    inode: int
    size: int
    modified_ns: int
    changed_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        # Some file systems use all 64 bits of an inode number, and SQLite's integers are signed.
        return cls(status.st_ino % 2**63, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def only_appended_since(self, earlier: "Stamp") -> bool:
        """Carnet's appends keep the nanoseconds of the modification time, and any other write resets them.

        So a reader can tell the two apart without reading the whole journal again. `cp -a` keeps them too, so the
        reader must also find its last line where it was.
        """
        kept = self.modified_ns % _SECOND == earlier.modified_ns % _SECOND != 0
        return kept and self.inode == earlier.inode and self.size > earlier.size


@contextmanager
def held(path: Path, flags: int) -> Iterator[tuple[int, os.stat_result]]:
    """Lock the journal itself. A redaction or a merge may replace it while we wait, so check the name afterwards."""
    while True:
        with disk.opened(path, flags | os.O_NOFOLLOW) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            status = os.fstat(descriptor)
            if _names(path, status):
                yield descriptor, status
                return


def _names(path: Path, status: os.stat_result) -> bool:
    try:
        return os.path.samestat(path.stat(), status)
    except FileNotFoundError:
        return False


def append(path: Path, records: Sequence[Record], after: int = 0) -> list[Record]:
    """Add records with one flush, or leave the journal as it was. Returns them as they were written.

    Their order is above `after` and that of the last line, but one whose time was stated keeps its place in history.
    """
    prepared = [Unchained(record) for record in records]
    stated = ["at" in record.model_fields_set for record in records]
    with held(path, os.O_RDWR | os.O_APPEND | os.O_CREAT) as (descriptor, before):
        closing, last = _ending(descriptor, before.st_size)
        if (latest := claimed_time(last)) and timedelta(0) < latest - now() < _CLOCK_STEP:
            records = _dated_after(latest, records)
            prepared = [Unchained(record) for record in records]
        lines, written, digest = [closing], [], claimed_digest(last) or ""
        after = max(after, claimed_order(last))
        for record, unchained, is_stated in zip(records, prepared, stated, strict=True):
            placed = record if is_stated else record.after(after)
            line, digest = unchained.after(digest, placed.sequence)
            lines.append(line)
            written.append(placed.model_copy(update={"digest": digest, "format": FORMAT}))
            after = max(after, placed.order)
        _extend(path, descriptor, before, b"".join(lines))
    return written


def append_lines(path: Path, lines: Sequence[bytes]) -> None:
    """Add whole lines that were written elsewhere, as they are."""
    with held(path, os.O_RDWR | os.O_APPEND | os.O_CREAT) as (descriptor, before):
        closing, _ = _ending(descriptor, before.st_size)
        _extend(path, descriptor, before, b"".join([closing, *lines]))


def _extend(path: Path, descriptor: int, before: os.stat_result, data: bytes) -> None:
    try:
        disk.write_all(descriptor, data)
        disk.flush(descriptor)
        if not before.st_size:
            disk.flush_folder(path.parent)
    except OSError:
        with suppress(OSError):
            os.ftruncate(descriptor, before.st_size)
        raise
    with suppress(OSError):  # See Stamp.only_appended_since. Without it, readers are only slower.
        modified = time.time_ns() // _SECOND * _SECOND + before.st_mtime_ns % _SECOND
        os.utime(descriptor, ns=(before.st_atime_ns, modified))


def _dated_after(latest: datetime, records: Sequence[Record]) -> list[Record]:
    """The clock has stepped back a little, and no job should end before it began. A time that was stated stays."""
    return [
        record
        if "at" in record.model_fields_set
        else record.model_copy(update={"at": latest + timedelta(microseconds=number)})
        for number, record in enumerate(records, 1)
    ]


def _ending(descriptor: int, size: int) -> tuple[bytes, bytes]:
    """What closes off the last line if it is open, and the line that the next one follows."""
    closing = b""
    for raw in _lines_backwards(descriptor, size):
        if not raw.endswith(b"\n"):
            closing = TORN_MARK if raw.strip() and _parse(0, 0, raw).torn else b"\n"
            raw += closing
        if not _is_closed_off(raw) and claimed_digest(raw):
            return closing, raw
    return closing, b""


def _lines_backwards(descriptor: int, end: int) -> Iterator[bytes]:
    window = 4096
    while end:
        start = max(0, end - window)
        block = os.pread(descriptor, end - start, start)
        cut = block.rfind(b"\n", 0, -1) + 1
        if cut or not start:
            yield block[cut:]
            end = start + cut
        else:
            window *= 4


@contextmanager
def reading(path: Path) -> Iterator[tuple[BinaryIO, Stamp]]:
    """The journal, and its stamp at a moment between writes: all up to that size is settled."""
    with path.open("rb", buffering=2**16) as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        stamp = Stamp.of(os.fstat(file.fileno()))
        fcntl.flock(file, fcntl.LOCK_UN)
        yield file, stamp


def lines(file: BinaryIO, end: int, *, offset: int = 0, number: int = 1, holding: bytes = b"") -> Iterator[Line]:
    """The lines from `offset` to `end` that hold those bytes. A blank or a notice has no record or damage."""
    file.seek(offset)
    while offset < end and (raw := file.readline(min(end - offset, _LONGEST_LINE))):
        if holding in raw:
            yield _parse(number, offset, raw)
        offset += len(raw)
        number += raw.endswith(b"\n")


def holds_a_later_format(file: BinaryIO) -> bool:
    suspects = (raw for raw in iter(lambda: file.readline(_LONGEST_LINE), b"") if claimed_format(raw) > FORMAT)
    return any(_parse(0, 0, raw).is_of_later_format for raw in suspects)


def _parse(number: int, offset: int, raw: bytes) -> Line:
    try:
        record = decode(raw)
    except DamagedLine as damage:
        return Line(number, offset, raw, None, str(damage) if raw.strip() else "", isinstance(damage, LaterFormat))
    return Line(number, offset, raw, None if is_format_notice(raw, record) else record)
