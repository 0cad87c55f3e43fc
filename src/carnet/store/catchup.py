"""Bringing the index up to date with the journals."""

import json
import logging
import os
import re
import sqlite3
import zlib
from collections.abc import Collection
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from carnet.base import disk, limits
from carnet.store import journal
from carnet.store.database import roomy_cache, trim_log
from carnet.store.filed_texts import searched_prose
from carnet.store.journal import Line, Stamp
from carnet.store.layout import JournalName, Layout
from carnet.store.line import DamagedLine, claimed_digest, decode, same_record, tombstone
from carnet.store.problems import Problem, conflict, problem_of
from carnet.store.reading import redactions_in
from carnet.store.record import COMMENT, ID_PATTERN, OUTCOME, REDACTION, SUPERSEDES, Record, microseconds
from carnet.store.words import fold, indexable

DIGEST_PREFIX = 16  # Enough to tell two lines apart; the line itself holds the whole digest.
CLAIM = "hypothesis"  # Their titles are also indexed alone, as each new one is looked up among them.
_NOTICEABLE_BYTES = 20 * limits.MIB  # About a second's work.

log = logging.getLogger("carnet")


class Outdated(Exception):
    """The journals changed by more than appends, so the index has to be made again."""


class Bookmark(NamedTuple):
    """How far a journal has been read."""

    read_to: int = 0
    next_line: int = 1
    checksum: int = 0
    last_digest: str = ""
    last_offset: int = 0
    latest: int = 0
    """The highest order so far."""
    is_straight: bool = True
    """Whether each record so far follows the one just above it."""


_NOTE_A_FORK = f"""INSERT OR IGNORE INTO forks
    SELECT target FROM links WHERE target = ? AND rel = '{SUPERSEDES}' AND source != ? LIMIT 1"""
_COUNT_A_VERSION = "INSERT INTO versions VALUES (?, ?, ?, ?, ?, 1) ON CONFLICT DO UPDATE SET citations = citations + 1"
_PROGRESS = ", ".join(["inode", "size", "modified_ns", "changed_ns", *Bookmark._fields])


def catch_up(db: sqlite3.Connection, layout: Layout, studies: Collection[str] | None) -> None:
    """Index what is new in these studies, or in all."""
    if _changed(db, layout, studies):
        with roomy_cache(db), db:
            db.execute("BEGIN IMMEDIATE")
            from_scratch = db.execute("SELECT 1 FROM journals").fetchone() is None
            # Look again: another reader may have done the work while we waited.
            changed = _changed(db, layout, None if from_scratch else studies)
            if (unread := sum(changed.values())) > _NOTICEABLE_BYTES:
                log.info("Indexing %d MiB of records…", unread // limits.MIB)
            Indexer(db, layout, from_scratch).read(sorted(changed))
        trim_log(db)


def _changed(db: sqlite3.Connection, layout: Layout, studies: Collection[str] | None) -> dict[JournalName, int]:
    """The journals that changed, and the bytes that each has grown by."""
    sql = "SELECT study, file, inode, size, modified_ns, changed_ns FROM journals"
    if studies is None:
        rows = db.execute(sql)
    else:
        rows = db.execute(f"{sql} WHERE study IN (SELECT value FROM json_each(?))", [json.dumps(list(studies))])
    known = {row[:2]: row[2:] for row in rows}
    present = dict(layout.journals(layout.studies() if studies is None else studies))
    if known.keys() - present.keys():
        raise Outdated
    changed = {name: stamp for name, stamp in present.items() if known.get(name) != stamp}
    return {name: stamp.size - (Stamp(*known[name]).size if name in known else 0) for name, stamp in changed.items()}


def load(db: sqlite3.Connection, layout: Layout, ids: Collection[str]) -> dict[str, Record]:
    """Records by id, read from the journals and checked, so that what is shown is never the index's word alone."""
    rows = db.execute(
        """SELECT j.study, j.file, r.id, r.digest, r.seq, r.offset, r.length, r.id IN redacted
           FROM records r JOIN journals j ON j.n = r.journal WHERE r.id IN (SELECT value FROM json_each(?))""",
        [json.dumps(list(ids))],
    )
    by_journal: dict[JournalName, list[tuple[str, str, int, int, int, bool]]] = {}
    for row in rows:
        by_journal.setdefault(JournalName(*row[:2]), []).append(row[2:])
    records = {}
    try:
        for name, places in by_journal.items():
            with disk.opened(f"{layout.folder}/{name}") as descriptor:
                for record_id, digest, order, offset, length, redacted in places:
                    raw = os.pread(descriptor, length, offset)
                    record = decode(tombstone(raw) if redacted else raw)
                    records[record_id] = record.after(order - 1)
                    if not record.digest.startswith(digest):
                        raise Outdated
    except (DamagedLine, FileNotFoundError):
        raise Outdated from None
    return records


class Indexer:
    """One transaction's reading. An index that was caught up equals one that was built from scratch."""

    def __init__(self, db: sqlite3.Connection, layout: Layout, from_scratch: bool) -> None:
        self._db = db
        self._layout = layout
        self._from_scratch = from_scratch
        self._redacted: set[str] = set()
        self._labels: set[tuple[str, str, str]] = set()

    def read(self, names: list[JournalName]) -> None:
        if self._from_scratch:
            # Known first, so that a copy which a merge brought back never reaches the index.
            redacted = redactions_in(self._layout, names)
            self._db.executemany("INSERT INTO redacted VALUES (?)", [(target,) for target in redacted])
        self._redacted = {row[0] for row in self._db.execute("SELECT id FROM redacted")}
        for name in names:
            with journal.reading(self._layout.journal(name)) as (file, stamp):
                self._read_journal(name, file, stamp)
        self._db.executemany("INSERT OR IGNORE INTO labels VALUES (?, ?, ?)", self._labels)

    def _read_journal(self, name: JournalName, file: BinaryIO, stamp: Stamp) -> None:
        number, bookmark = self._resume(name, file, stamp)
        read_to, next_line, checksum, last_digest, last_offset, latest, is_straight = bookmark
        self._db.execute("DELETE FROM problems WHERE file = ? AND line >= ?", [str(name), next_line])
        for line in journal.lines(file, stamp.size, offset=read_to, number=next_line):
            if problem := problem_of(name, line):
                self._report(problem)
                if problem.kind == "torn":
                    break  # The next write closes it off, and then it is read again.
            elif record := line.record:
                is_straight = is_straight and record.prev == last_digest
                # Format 1 states no sequence. Until a merge forks the chain, each line is later than all above it.
                if record.format == 1 and is_straight and "imported" not in record.data:
                    record = record.after(latest)
                self._add(name, number, line, record)
                last_digest, last_offset, latest = record.digest, line.offset, max(latest, record.order)
            read_to, checksum = line.offset + len(line.raw), zlib.crc32(line.raw, checksum)
            next_line = line.number + line.raw.endswith(b"\n")
        self._db.execute(
            f"UPDATE journals SET ({_PROGRESS}) = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) WHERE n = ?",
            [*stamp, read_to, next_line, checksum, last_digest, last_offset, latest, is_straight, number],
        )

    def _resume(self, name: JournalName, file: BinaryIO, stamp: Stamp) -> tuple[int, Bookmark]:
        row = self._db.execute(f"SELECT n, {_PROGRESS} FROM journals WHERE study = ? AND file = ?", name).fetchone()
        if row is None:
            return self._db.execute("INSERT INTO journals (study, file) VALUES (?, ?)", name).lastrowid or 0, Bookmark()
        bookmark = Bookmark(*row[5:])
        is_appended = stamp.only_appended_since(Stamp(*row[1:5])) and _still_ends_at(file, bookmark)
        if not is_appended and _checksum(file, bookmark.read_to) != bookmark.checksum:
            raise Outdated
        return row[0], bookmark

    def _add(self, name: JournalName, journal_number: int, line: Line, record: Record) -> None:
        parent, digest = record.parent, record.digest[:DIGEST_PREFIX]
        if record.kind == REDACTION and parent and parent not in self._redacted:
            raise Outdated
        at, order = microseconds(record.at), record.order
        head = (record.id, record.study, record.kind, at, order, record.chat, parent, record.outcome, record.by.name)
        inserted = self._db.execute(
            "INSERT OR IGNORE INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (*head, digest, journal_number, line.offset, len(line.raw)),
        )
        if not inserted.rowcount:
            self._check_repeat(name, line, record)
            return
        number = inserted.lastrowid
        for link in record.links:
            self._db.execute("INSERT OR IGNORE INTO links VALUES (?, ?, ?)", (link.to, link.rel, number))
            if link.rel == SUPERSEDES and not parent:
                self._db.execute(_NOTE_A_FORK, (link.to, number))
        if not parent:
            self._labels.add(("kind", record.study, record.kind))
        if not parent or record.kind == COMMENT:
            self._labels.add(("author", record.study, record.by.name))
        if record.chat:
            self._labels.add(("chat", record.study, record.chat))
        if record.id not in self._redacted:
            for tag in record.tags:
                self._db.execute("INSERT OR IGNORE INTO tags VALUES (?, ?, ?)", (fold(tag), order, number))
                self._labels.add(("tag", record.study, tag))
            self._add_citations(number, record)
            self._add_text(number, record)

    def _add_citations(self, number: int | None, record: Record) -> None:
        for position, cited in enumerate(record.citations):
            if cited.undated and cited.sha256:
                self._db.execute("INSERT OR IGNORE INTO undated VALUES (?, ?)", (cited.sha256, cited.undated))
            row = (number, position, record.kind, cited.path, cited.size, cited.sha256, cited.folder, cited.role)
            marks = cited.local, cited.private
            self._db.execute("INSERT INTO citations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", (*row, *marks))
            if record.kind != OUTCOME:
                size = -1 if cited.size is None else cited.size
                self._db.execute(_COUNT_A_VERSION, (record.kind, cited.path, cited.sha256 or "", size, cited.folder))

    def _add_text(self, number: int | None, record: Record) -> None:
        title, answer, thinking, rest = record.title, "", "", record
        if record.kind == OUTCOME:  # These two have columns of their own, for `Index.jobs_saying`.
            others = dict(record.texts)
            answer, thinking = record.body, others.pop("thinking", "")
            rest = record.model_copy(update={"body": "", "texts": others})
        prose = searched_prose(self._layout, rest)
        if record.kind == OUTCOME and record.parent:
            # A run reads as one item, so the words of a search may be spread over its prompt and its answer.
            for intent in load(self._db, self._layout, [record.parent]).values():
                title, prose = intent.title, f"{intent.prose}\n{prose}"
        self._db.execute(
            "INSERT INTO search (rowid, title, prose, answer, thinking) VALUES (?, ?, ?, ?, ?)",
            (number, *map(indexable, (title, prose, answer, thinking))),
        )
        if record.files and not record.parent:
            self._db.execute("INSERT INTO attached VALUES (?, ?, NULL)", (record.id, record.kind))
        if record.kind == CLAIM:
            self._db.execute("INSERT INTO claims (rowid, title) VALUES (?, ?)", (number, indexable(title)))

    def _check_repeat(self, name: JournalName, line: Line, record: Record) -> None:
        [digest] = self._db.execute("SELECT digest FROM records WHERE id = ?", [record.id]).fetchone()
        if record.digest.startswith(digest):
            return
        if not self._from_scratch:
            raise Outdated  # Which of the two is shown must not depend on which arrived first.
        shown = load(self._db, self._layout, [record.id])[record.id]
        if not same_record(shown, record):
            self._report(conflict(name, line, record.id))
        elif not (shown.redacted or record.redacted):  # A head alone does not show that a pin holds.
            self._db.execute("INSERT OR IGNORE INTO twins VALUES (?, ?, ?)", (record.id, record.digest, shown.digest))

    def _report(self, problem: Problem) -> None:
        self._db.execute("INSERT INTO problems VALUES (:study, :file, :line, :kind, :message)", dict(problem))


def _still_ends_at(file: BinaryIO, bookmark: Bookmark) -> bool:
    """A digest covers the chain before it, so another copy of the journal that went its own way has another there."""
    file.seek(bookmark.last_offset)
    return claimed_digest(file.read(bookmark.read_to - bookmark.last_offset)) == bookmark.last_digest


def _checksum(file: BinaryIO, length: int) -> int | None:
    file.seek(0)
    checksum = 0
    while length and (chunk := file.read(min(length, disk.CHUNK_BYTES))):
        checksum, length = zlib.crc32(chunk, checksum), length - len(chunk)
    return None if length else checksum


class WriteLog:
    """Which studies were written to. It only adds speed: readers also check every journal, at most a second apart."""

    def __init__(self, layout: Layout) -> None:
        self._path = layout.local("written")
        self._read_to = 0

    def add(self, study: str) -> None:
        with suppress(OSError), disk.opened(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT) as descriptor:
            if os.fstat(descriptor).st_size > limits.MIB:
                os.ftruncate(descriptor, 0)
            os.write(descriptor, f"{study}\n".encode())

    def new_studies(self) -> set[str] | None:
        """The studies added since the last call, or None when some may have been missed."""
        try:
            with disk.opened(self._path) as descriptor:
                start, self._read_to = self._read_to, os.fstat(descriptor).st_size
                if self._read_to < start or (not start and self._read_to):
                    return None
                added = os.pread(descriptor, self._read_to - start, start)
        except OSError:
            self._read_to = 0
            return set()
        return set(re.findall(ID_PATTERN, added.decode("latin-1")))
