"""The index's SQLite file. It is derived from the journals, so any fault in it is fixed by rebuilding it."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from carnet.base import disk, home, limits
from carnet.base.errors import DiskError
from carnet.store.layout import Layout
from carnet.store.selection import WRITTEN_TO_BE_READ
from carnet.store.words import TOKENIZER

SCHEMA_VERSION = 15
SCHEMA = f"""
CREATE TABLE journals (
    n INTEGER PRIMARY KEY, study, file, inode, size, modified_ns, changed_ns, read_to, next_line, checksum,
    last_digest, last_offset, latest, is_straight, UNIQUE (study, file));
CREATE INDEX by_latest ON journals (latest);
CREATE TABLE records (
    n INTEGER PRIMARY KEY, id TEXT UNIQUE, study TEXT, kind TEXT, at INTEGER, seq INTEGER, chat TEXT, parent TEXT,
    outcome TEXT, author TEXT COLLATE NOCASE, digest TEXT, journal INTEGER, offset INTEGER, length INTEGER);
CREATE INDEX by_order ON records (seq) WHERE parent IS NULL;
CREATE INDEX by_study ON records (study, seq) WHERE parent IS NULL;
CREATE INDEX by_kind ON records (kind, seq, parent);
CREATE INDEX by_study_kind ON records (study, kind, seq, parent);
CREATE INDEX by_chat ON records (chat, seq) WHERE chat IS NOT NULL;
CREATE INDEX by_author ON records (author, study, seq) WHERE {WRITTEN_TO_BE_READ};
CREATE INDEX by_outcome ON records (outcome) WHERE outcome IS NOT NULL;
CREATE TABLE links (
    target TEXT, rel TEXT, source INTEGER, PRIMARY KEY (target, rel, source)) WITHOUT ROWID;
CREATE INDEX by_source ON links (source);
CREATE INDEX by_relation ON links (rel, target) WHERE rel != 'of';
CREATE TABLE forks (target TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE versions (
    kind TEXT, path TEXT, sha256 TEXT, size INTEGER, folder INTEGER, citations INTEGER,
    PRIMARY KEY (kind, path, sha256, size, folder)) WITHOUT ROWID;
CREATE TABLE citations (
    record INTEGER, position INTEGER, kind TEXT, path TEXT, size INTEGER, sha256 TEXT, folder INTEGER, role TEXT,
    local INTEGER, private TEXT, PRIMARY KEY (record, position)) WITHOUT ROWID;
CREATE INDEX by_citing_kind ON citations (kind);
CREATE INDEX by_path ON citations (path);
CREATE INDEX by_sha256 ON citations (sha256, role);
CREATE TABLE undated (sha256 TEXT PRIMARY KEY, undated TEXT) WITHOUT ROWID;
CREATE INDEX by_undated ON undated (undated);
CREATE TABLE tags (tag TEXT, seq INTEGER, record INTEGER, PRIMARY KEY (tag, seq, record)) WITHOUT ROWID;
CREATE TABLE labels (
    facet TEXT, study TEXT, value TEXT, PRIMARY KEY (facet, study, value)) WITHOUT ROWID;
CREATE INDEX by_label ON labels (facet, value);
CREATE TABLE redacted (id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE twins (id TEXT, digest TEXT, shown TEXT, PRIMARY KEY (id, digest)) WITHOUT ROWID;
CREATE TABLE problems (study TEXT, file TEXT, line INTEGER, kind TEXT, message TEXT);
CREATE INDEX by_problem ON problems (kind, study);
CREATE VIRTUAL TABLE search USING fts5 (title, prose, answer, thinking, content='', tokenize="{TOKENIZER}");
CREATE VIRTUAL TABLE claims USING fts5 (title, content='', tokenize="{TOKENIZER}");
CREATE VIRTUAL TABLE search_words USING fts5vocab (search, row);
CREATE VIRTUAL TABLE claims_words USING fts5vocab (claims, row);
CREATE TABLE attached (id TEXT PRIMARY KEY, kind TEXT, text TEXT);
CREATE INDEX by_unread ON attached (kind) WHERE text IS NULL;
CREATE TABLE vectors (n INTEGER PRIMARY KEY, model TEXT, record INTEGER, vectors BLOB, UNIQUE (model, record));
PRAGMA user_version = {SCHEMA_VERSION};
"""
# A rebuild makes the write-ahead log as large as the index, and without a limit it would stay so.
_TUNING = """
PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY;
PRAGMA journal_size_limit = 16000000;
"""
_PATIENCE_SECONDS = 600  # Another process may be rebuilding the index of a very large notebook.

log = logging.getLogger("carnet")


class Database:
    def __init__(self, layout: Layout, *, in_memory: bool = False) -> None:
        self._layout = layout
        self._file: tuple[Path, int] | None = None
        self._notebook_exists = layout.folder.is_dir()
        if in_memory:
            self.connection = _in_memory("it keeps failing there")
        else:
            self.connection = self._open() if self._notebook_exists else _connect(":memory:", "memory")

    @property
    def is_new(self) -> bool:
        return self.connection.execute("SELECT 1 FROM journals").fetchone() is None

    def is_current(self) -> bool:
        """False once the file was deleted or replaced, or the notebook has come into being."""
        if self._file is None:
            return self._notebook_exists or not self._layout.folder.is_dir()
        path, inode = self._file
        try:
            return path.stat().st_ino == inode
        except OSError:
            return False

    def discard(self) -> None:
        """Delete the file, unless another process has already replaced it."""
        if self._file:
            with disk.locked(self._file[0].parent):
                if self.is_current():
                    _delete(self._file[0].parent, f"{self._file[0].name}*")
        self.connection.close()

    def _open(self) -> sqlite3.Connection:
        try:
            self._layout.prepare()
            cache = self._layout.inside("cache")
            with disk.locked(cache):
                return self._open_in(cache)
        except (OSError, DiskError, sqlite3.Error) as error:
            return _in_memory(error)

    def _open_in(self, cache: Path) -> sqlite3.Connection:
        # The name ties an index to this user, host and folder, so one that was built elsewhere is never opened.
        owner = home.local_name("index")
        origin = home.local_name(f"index/{self._layout.folder.stat().st_ino}")
        path = cache / f"{owner}-{origin}-v{SCHEMA_VERSION}.sqlite"
        if not path.exists():
            _delete(cache, f"{owner}-*")
        try:
            connection = _connect(path, "wal")
        except sqlite3.DatabaseError as error:
            _delete(cache, f"{path.name}*")
            if "locking protocol" not in str(error):
                connection = _connect(path, "wal")
            else:
                log.warning("This file system cannot share SQLite's write-ahead log, so the index goes without it.")
                connection = _connect(path, "delete")
        self._file = path, path.stat().st_ino
        return connection


@contextmanager
def roomy_cache(db: sqlite3.Connection) -> Iterator[None]:
    """Writing is far quicker with one. Reading is not, and a server would hold it for good."""
    db.execute("PRAGMA cache_size = -16000")
    try:
        yield
    finally:
        db.execute("PRAGMA cache_size = -2000")


def trim_log(db: sqlite3.Connection) -> None:
    """Empty a long write-ahead log. A command exits without closing the index, and the next would replay all of it."""
    log_file = Path(f"{db.execute('PRAGMA database_list').fetchone()[2]}-wal")
    if log_file.is_absolute() and log_file.is_file() and log_file.stat().st_size > limits.MIB // 4:
        db.execute("PRAGMA busy_timeout = 0")  # If another process is reading, a later write does it.
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        db.execute(f"PRAGMA busy_timeout = {_PATIENCE_SECONDS * 1000}")


def purge_indexes(layout: Layout) -> None:
    """Delete every host's index: FTS5 keeps the text of deleted rows."""
    cache = layout.inside("cache")
    with disk.locked(cache):
        _delete(cache, "*.sqlite*")


def _in_memory(reason: object) -> sqlite3.Connection:
    log.warning("The index cannot be kept on disk (%s), so it is built in memory for now.", reason)
    return _connect(":memory:", "memory")


def _delete(folder: Path, pattern: str) -> None:
    for path in folder.glob(pattern):
        path.unlink(missing_ok=True)


def _connect(path: Path | str, journal_mode: str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=_PATIENCE_SECONDS, isolation_level=None, check_same_thread=False)
    connection.executescript(_TUNING)
    if connection.execute("PRAGMA user_version").fetchone() != (SCHEMA_VERSION,):
        connection.executescript(f"PRAGMA journal_mode = {journal_mode}; BEGIN IMMEDIATE; {SCHEMA} COMMIT;")
    return connection
