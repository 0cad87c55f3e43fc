"""Index queries."""

import json
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Literal, NamedTuple, TypeVar

from carnet.base import disk
from carnet.base.errors import DiskError
from carnet.store.catchup import Outdated, WriteLog, catch_up, load
from carnet.store.database import Database
from carnet.store.layout import Layout
from carnet.store.problems import Problem
from carnet.store.record import OUTCOME, PART_OF, STUDY, Record
from carnet.store.selection import NOT_A_PART, WRITTEN_TO_BE_READ, Selection, ids_sql, is_superseded

T = TypeVar("T")

# Looking at every journal is the only way to see what git or a synced folder brought. With few studies that is done
# for every read. With many it is done once a second, and in between the write log says where Carnet itself wrote.
_FEW_STUDIES = 16
_SWEEP_SECONDS = 1.0
_ATTEMPTS = 30  # Each step of another process's redactions or merges can outdate the index again.
_FAULTS_BEFORE_MEMORY = 3


class Incoming(NamedTuple):
    """A link, seen from its target."""

    target: str
    rel: str
    source: str
    kind: str
    outcome: str | None
    superseded: bool
    leads_further: bool
    """Its source cites a file or links to another record too."""


_LEADS_FURTHER = """EXISTS (SELECT 1 FROM citations WHERE record = links.source) OR EXISTS (
                    SELECT 1 FROM links other WHERE other.source = links.source AND other.target != links.target)"""
_SINCE_MARKS = f"""FROM (SELECT key, value FROM json_each(?)) mark CROSS JOIN records r INDEXED BY by_author
                   WHERE study = json_extract(value, '$[0]') AND author = json_extract(value, '$[1]')
                     AND seq > json_extract(value, '$[2]') AND {WRITTEN_TO_BE_READ} AND kind != '{STUDY}'"""
_OF_ANY_DATE = "LEFT JOIN undated a ON a.sha256 = given.value LEFT JOIN undated b ON b.undated = a.undated"
_CITED = "r.id, r.parent, r.kind, r.study, c.path, size, c.sha256, folder, role, local, private"


class Cited(NamedTuple):
    """A citation, and the record that makes it."""

    record: str
    parent: str | None
    kind: str
    study: str
    path: str
    size: int | None
    sha256: str | None
    folder: bool
    role: str | None
    local: bool = False
    private: str | None = None

    @property
    def shown_in(self) -> str:
        """The id of the item that lists it: for an outcome, that of its job."""
        return self.parent if self.kind == OUTCOME and self.parent else self.record


class Head(NamedTuple):
    """What the index knows of a record without reading it."""

    id: str
    kind: str = ""
    study: str = ""
    parent: str | None = None
    order: int = 0
    superseded: bool = False


class AuthorActivity(NamedTuple):
    """What one author has written in one study since some record of theirs."""

    study: str
    author: str
    records: int
    latest: int
    """The order of the last."""


class Index:
    """The first query after `expire` catches up. Safe to share between threads.

    What a write asks does not: `latest`, `problems`, `studies_of_later_format`, `known_ids_starting`, and `records`
    that are already known.
    """

    def __init__(self, layout: Layout, write_log: WriteLog) -> None:
        self.layout = layout
        self._write_log = write_log
        self._lock = threading.RLock()
        self._database: Database | None = None
        self._generation = 0
        self._next_sweep = self._recent_until = 0.0
        self._stale: set[str | None] = {None}

    def expire(self, study: str | None = None) -> None:
        """Have the next query look at that study's journals first, or at the whole notebook. This costs nothing."""
        self._stale.add(study)

    def catch_up(self) -> None:
        with self._lock:  # Another thread may be at it.
            if self._stale:
                self._catch_up()

    def _catch_up(self) -> None:
        with ExitStack() as if_it_fails:
            stale = {self._stale.pop() for _ in range(len(self._stale))}  # Writers add to it without the lock.
            if_it_fails.callback(self._stale.update, stale)
            written = self._write_log.new_studies() if None in stale else set()
            if written is None or (None in stale and time.monotonic() >= self._next_sweep):
                self.refresh_only(None)
                [(studies,)] = self._known("SELECT count(DISTINCT study) FROM journals")
                self._next_sweep = time.monotonic() + _SWEEP_SECONDS if studies > _FEW_STUDIES else 0.0
            elif stale:
                self.refresh_only(written.union(filter(None, stale)))
            self._recent_until = time.monotonic() + _SWEEP_SECONDS
            if_it_fails.pop_all()

    def refresh_only(self, studies: Collection[str] | None) -> "Index":
        """Look at these studies' journals now, or at all."""
        self._query(lambda db: catch_up(db, self.layout, studies))
        return self

    def version(self) -> str:
        """Changes whenever an answer may have."""
        [row] = self.rows("SELECT (SELECT max(n) FROM records), (SELECT count(*) || '.' || max(kind) FROM problems)")
        return f"{self._generation}.{row[0]}.{row[1]}"

    @property
    def generation(self) -> int:
        """It changes when the index is made again, as after a redaction. Until then, records are only added."""
        self.catch_up()
        return self._generation

    def ids_starting(self, prefix: str, limit: int) -> list[str]:
        self.catch_up()
        return self.known_ids_starting(prefix, limit)

    def known_ids_starting(self, prefix: str, limit: int) -> list[str]:
        sql = "SELECT id FROM records WHERE id >= ?1 AND id < ?1 || '~' ORDER BY id LIMIT ?2"
        return [row[0] for row in self._known(sql, prefix, limit)]

    def records(self, ids: Collection[str]) -> dict[str, Record]:
        """Of a study that holds a later format, only its own record: any other might be read wrongly."""
        found = self._query(lambda db: load(db, self.layout, ids)) if ids else {}
        if missing := set(ids).difference(found):
            self.catch_up()
            found |= self._query(lambda db: load(db, self.layout, missing))
        if found and (later := self.studies_of_later_format()):
            return {id: record for id, record in found.items() if id == record.study or record.study not in later}
        return found

    def studies_of_later_format(self) -> set[str]:
        return {study for (study,) in self._known("SELECT DISTINCT study FROM problems WHERE kind = 'format'")}

    def latest(self) -> int:
        """The highest order of any record."""
        return int(self._known("SELECT coalesce(max(latest), 0) FROM journals")[0][0])

    def pins_as_shown(self, pins: dict[str, Any]) -> dict[str, Any]:
        """Digests by id, with that of a record's twin replaced by that of the line which is shown."""
        sql = "SELECT twins.id, shown FROM json_each(?) pin JOIN twins ON twins.id = pin.key AND digest = pin.value"
        return pins | dict(self.rows(sql, json.dumps(pins)))

    def select(self, selection: Selection, limit: int | None = None, *, oldest_first: bool = False) -> list[Record]:
        return self._in_order(self.ids(selection, limit, oldest_first=oldest_first))

    def _in_order(self, ids: list[str]) -> list[Record]:
        records = self.records(ids)
        return [records[record_id] for record_id in ids if record_id in records]

    def ids(self, selection: Selection, limit: int | None = None, *, oldest_first: bool = False) -> list[str]:
        # The index has each kind in order, so the first few of several kinds are among the first few of each.
        # Asked for several at once, SQLite would also walk a whole study for those that are rare.
        kinds = dict.fromkeys(selection.kinds if (limit or selection.study) and not selection.is_narrow else ())
        rows = []
        for part in [replace(selection, kinds=[kind]) for kind in kinds] or [selection]:
            sql, parameters = ids_sql(part, oldest_first=oldest_first)
            rows += self.rows(sql, *parameters, -1 if limit is None else limit)
        return [record_id for _, record_id in sorted(rows, reverse=not oldest_first)[:limit]]

    def studies_of(self, ids: Collection[str]) -> set[str]:
        sql = "SELECT DISTINCT study FROM records WHERE id IN (SELECT value FROM json_each(?))"
        return {study for (study,) in self.rows(sql, json.dumps(list(ids)))}

    def heads(self, ids: Collection[str], *, recent_will_do: bool = False) -> dict[str, Head]:
        """With `recent_will_do`, the index may be a second old, so that a run of writes is not indexed one by one."""
        if not (recent_will_do and time.monotonic() < self._recent_until):
            self.catch_up()
        sql = f"""SELECT id, kind, study, parent, seq, {is_superseded("r")} FROM records r
                  WHERE id IN (SELECT value FROM json_each(?))"""
        return {row[0]: Head._make(row) for row in self._known(sql, json.dumps(list(ids)))}

    def without_outcome(self, selection: Selection, newest: int) -> list[str]:
        """Of the newest jobs that are selected, those with no outcome that stands."""
        sql, parameters = ids_sql(selection, oldest_first=False)
        sql = f"""SELECT id FROM ({sql}) job WHERE NOT EXISTS (
                    SELECT 1 FROM links CROSS JOIN records o ON o.n = source WHERE target = job.id AND rel = '{PART_OF}'
                      AND o.kind = '{OUTCOME}' AND NOT {is_superseded("o")})"""
        return [row[0] for row in self.rows(sql, *parameters, newest)]

    def forks(self) -> list[str]:
        """The records that more than one other supersedes."""
        return [row[0] for row in self.rows("SELECT target FROM forks")]

    def resting_in(self, study: str, rels: Collection[str], evidence: Collection[str]) -> list[str]:
        """A study's records that cite a file, make a link of `rels`, or have `evidence` that leads further."""
        sql = f"""SELECT id FROM records r WHERE study = ? AND parent IS NULL AND (
                    EXISTS (SELECT 1 FROM citations WHERE record = r.n)
                    OR EXISTS (SELECT 1 FROM links WHERE source = r.n AND +rel IN ({", ".join("?" * len(rels))}))
                    OR EXISTS (SELECT 1 FROM links WHERE target = r.id AND +rel IN ({", ".join("?" * len(evidence))})
                               AND ({_LEADS_FURTHER})))"""
        return [row[0] for row in self.rows(sql, study, *rels, *evidence)]

    def resting_on_work(self, rels: Collection[str], kinds: Collection[str]) -> list[str]:
        """The sources of such links to a record that is of one of these kinds, is a part, superseded or absent."""
        sql = f"""SELECT (SELECT id FROM records WHERE n = source)
                  FROM links INDEXED BY by_relation LEFT JOIN records t ON t.id = target
                  WHERE rel IN (SELECT value FROM json_each(?)) AND {NOT_A_PART}
                    AND (t.id IS NULL OR t.parent IS NOT NULL OR t.kind IN (SELECT value FROM json_each(?))
                         OR {is_superseded("t")})"""
        return [row[0] for row in self.rows(sql, json.dumps(list(rels)), json.dumps(list(kinds)))]

    def cited_versions(self, kinds: Collection[str]) -> list[tuple[str, int | None, str | None, bool, int]]:
        """Each version that records of these kinds cite: its path, size, digest, whether a folder, and how often."""
        sql = """SELECT path, nullif(size, -1), nullif(sha256, ''), folder, sum(citations) FROM versions
                 WHERE kind IN (SELECT value FROM json_each(?)) GROUP BY path, size, sha256, folder"""
        return self.rows(sql, json.dumps(list(kinds)))

    def count(self, selection: Selection) -> int:
        where, parameters = selection.where()
        [(count,)] = self.rows(f"SELECT count(*) FROM records r WHERE {where}", *parameters)
        return int(count)

    def incoming(self, ids: Collection[str], *rels: str) -> list[Incoming]:
        """The links to these records, oldest first: those of these relations, or else all."""
        return self._links("links CROSS JOIN records r ON r.n = source WHERE target", ids, rels)

    def links_from(self, ids: Collection[str], *rels: str) -> list[Incoming]:
        """Likewise, the links that these records make."""
        return self._links("records r CROSS JOIN links INDEXED BY by_source ON source = r.n WHERE r.id", ids, rels)

    def outgoing(self, ids: Collection[str], rel: str) -> list[tuple[str, str]]:
        """The source and target of each link of that relation from these records, oldest first."""
        return [(link.source, link.target) for link in self.links_from(ids, rel)]

    def links_onward(self, id: str, rel: str) -> list[tuple[str, str]]:
        """As `outgoing`, from that record and from all that the relation leads on to."""
        sql = """WITH RECURSIVE reached (id) AS (
                   SELECT ?1 UNION SELECT target FROM reached CROSS JOIN records r USING (id)
                   CROSS JOIN links INDEXED BY by_source ON source = r.n WHERE rel = ?2)
                 SELECT r.id, target FROM reached CROSS JOIN records r USING (id)
                 CROSS JOIN links INDEXED BY by_source ON source = r.n WHERE rel = ?2 ORDER BY r.seq, r.id, target"""
        return self.rows(sql, id, rel)

    def links_back(self, id: str, rel: str) -> list[tuple[str, str]]:
        """Likewise, those to that record and to all that the relation leads back to."""
        sql = """WITH RECURSIVE reached (id) AS (
                   SELECT ?1 UNION SELECT r.id FROM reached CROSS JOIN links ON target = reached.id AND rel = ?2
                   CROSS JOIN records r ON r.n = source)
                 SELECT r.id, target FROM reached CROSS JOIN links ON target = reached.id AND rel = ?2
                 CROSS JOIN records r ON r.n = source ORDER BY r.seq, r.id"""
        return self.rows(sql, id, rel)

    def chain(self, id: str, rel: str, *, parts: Collection[str]) -> list[tuple[str, ...]]:
        """That record and those that the relation leads on to. Each is its id, and then its parts of those kinds.

        The id of whatever was redacted is there twice.
        """
        sql = """WITH RECURSIVE chain (id) AS (
                   SELECT ?1 UNION SELECT target FROM chain CROSS JOIN records r USING (id)
                   CROSS JOIN links INDEXED BY by_source ON source = r.n WHERE rel = ?2)
                 SELECT id || iif(id IN redacted, ' ' || id, '') || coalesce((
                   SELECT group_concat(' ' || r.id || iif(r.id IN redacted, ' ' || r.id, ''), '')
                   FROM links CROSS JOIN records r ON r.n = source
                   WHERE target = chain.id AND rel = 'of' AND r.kind IN (SELECT value FROM json_each(?3))), '')
                 FROM chain"""
        return [tuple(ids.split()) for (ids,) in self.rows(sql, id, rel, json.dumps(list(parts)))]

    def _links(self, by_one_end: str, ids: Collection[str], rels: Collection[str]) -> list[Incoming]:
        of_rels = f"AND rel IN ({', '.join('?' * len(rels))})" if rels else ""
        sql = f"""SELECT target, rel, r.id, r.kind, r.outcome, {is_superseded("r")}, {_LEADS_FURTHER}
                  FROM {by_one_end} IN (SELECT value FROM json_each(?)) {of_rels} ORDER BY r.seq, r.id, target"""
        return list(map(Incoming._make, self.rows(sql, json.dumps(list(ids)), *rels))) if ids else []

    def citations(self, ids: Collection[str]) -> list[Cited]:
        """What these records cite, oldest first. A redacted record cites nothing."""
        theirs = "SELECT n FROM records WHERE id IN (SELECT value FROM json_each(?))"
        return self._cited({f"c.record IN ({theirs})": json.dumps(list(ids))})

    def citing(
        self,
        *,
        sha256: str | None = None,
        path: str | None = None,
        under: str | None = None,
        kinds: Collection[str] = (),
        role: str | None = None,
        part_of: str | None = None,
        of_any_date: bool = False,
    ) -> list[Cited]:
        """The citations that have all that is given, oldest first.

        `under` is a folder, or "." for the project without the data roots. `kinds` are those of the citing record,
        and `part_of` is the kind of the record that it is a part of.
        `of_any_date` lets `sha256` stand for every version that is the same but for its date.
        """
        below = {"c.path NOT GLOB ?": "@*"} if under == "." else {}
        if under and under != ".":
            below = {"c.path > ?": f"{under}/", "c.path < ?": f"{under}0"}  # "0" is the character after "/".
        # A "+" keeps SQLite from choosing a kind's many citations over a file's few.
        of_kinds = f"{'+' if sha256 or path else ''}c.kind IN (SELECT value FROM json_each(?))"
        listed = json.dumps(list(kinds)) if kinds else None
        of_others = {"(SELECT kind FROM records WHERE id = r.parent) = ?": part_of}
        alike = f"SELECT coalesce(b.sha256, value) FROM (SELECT ? AS value) given {_OF_ANY_DATE}"
        of_bytes = f"c.sha256 IN ({alike})" if of_any_date else "c.sha256 = ?"
        exact = {of_bytes: sha256, "c.path = ?": path, "c.role = ?": role}
        return self._cited({**exact, **below, of_kinds: listed, **of_others})

    def citing_each(self, digests: Collection[str], *, role: str, kind: str, part_of: str) -> dict[str, list[Cited]]:
        """For each of these, what `citing` gives with `of_any_date`."""
        sql = f"""SELECT value, {_CITED} FROM json_each(?) given {_OF_ANY_DATE}
                  CROSS JOIN citations c ON c.sha256 = coalesce(b.sha256, value)
                  CROSS JOIN records r ON r.n = c.record WHERE role = ? AND +c.kind = ?
                    AND (SELECT kind FROM records WHERE id = r.parent) = ? ORDER BY r.seq, r.id, position"""
        found: dict[str, list[Cited]] = {sha256: [] for sha256 in digests}
        for sha256, *row in self.rows(sql, json.dumps(list(found)), role, kind, part_of):
            found[sha256].append(_as_cited(row))
        return found

    def paths_once_private(self) -> list[str]:
        """Of the files that lay in a private place when they were cited."""
        return [
            path for (path,) in self.rows("SELECT DISTINCT path FROM citations WHERE private = path AND NOT folder")
        ]

    def undated(self, sha256: str) -> str | None:
        """The digest of these cited bytes without their date, if they hold one."""
        return next((one for (one,) in self.rows("SELECT undated FROM undated WHERE sha256 = ?", sha256)), None)

    def cited_as(self, role: str, digests: Iterable[str | None]) -> set[str]:
        """Those that may be cited in that role: as they are, or with another date."""
        sql = """SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM citations WHERE sha256 = value AND role = ?)
                 OR EXISTS (SELECT 1 FROM undated WHERE sha256 = value)"""
        return {sha256 for (sha256,) in self.rows(sql, json.dumps(list(digests)), role)}

    def paths_cited_as(self, role: str, paths: Iterable[str]) -> set[str]:
        sql = "SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM citations WHERE path = value AND role = ?)"
        return {path for (path,) in self.rows(sql, json.dumps(list(paths)), role)}

    def cited_among(self, digests: Iterable[str]) -> set[str]:
        """Those that some record cites a file by."""
        sql = (
            "SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM citations WHERE sha256 = value AND NOT folder)"
        )
        return {sha256 for (sha256,) in self.rows(sql, json.dumps(list(digests)))}

    def _cited(self, conditions: dict[str, str | None]) -> list[Cited]:
        chosen = {condition: value for condition, value in conditions.items() if value is not None}
        sql = f"""SELECT {_CITED} FROM citations c CROSS JOIN records r ON r.n = c.record
                  WHERE {" AND ".join(chosen) or "true"} ORDER BY r.seq, r.id, position"""
        once = dict[Any, Any]().setdefault  # The rows repeat their ids and digests, and there may be many.

        def read(db: sqlite3.Connection) -> list[Cited]:
            return [_as_cited(map(once, row, row)) for row in db.execute(sql, [*chosen.values()])]

        self.catch_up()
        return self._query(read)

    def labels(
        self, facet: Literal["kind", "tag", "chat", "author"], study: str | None = None, limit: int = -1
    ) -> list[str]:
        """The values that a filter can take."""
        where = "facet = ?1 AND study = ?2" if study else "facet = ?1"
        sql = f"SELECT DISTINCT value FROM labels WHERE {where} ORDER BY value LIMIT ?3"
        return [row[0] for row in self.rows(sql, facet, study, limit)]

    def authors(self, study: str | None = None) -> list[tuple[str, str]]:
        """Each study, with each who wrote in it."""
        where = "facet = ?1 AND study = ?2" if study else "facet = ?1 AND ?2 IS NULL"
        return self.rows(f"SELECT study, value FROM labels WHERE {where}", "author", study)

    def written_since(self, marks: Collection[tuple[str, str, int]]) -> list[AuthorActivity]:
        """A mark is a study, an author and an order."""
        sql = f"SELECT study, author, count(*), max(seq) {_SINCE_MARKS} GROUP BY mark.key"
        return list(map(AuthorActivity._make, self.rows(sql, json.dumps(list(marks)))))

    def items_since(self, marks: Collection[tuple[str, str, int]]) -> set[str]:
        """The ids of those records. A comment stands for what it is on."""
        return {id for (id,) in self.rows(f"SELECT coalesce(parent, r.id) {_SINCE_MARKS}", json.dumps(list(marks)))}

    def problems(self, study: str | None = None, limit: int = -1) -> list[Problem]:
        """By file and line, with those of a later format first and the torn ones that are already closed off last."""
        sql = """SELECT * FROM problems WHERE ?1 IS NULL OR study = ?1
                 ORDER BY kind != 'format', kind = 'closed-off', file, line LIMIT ?2"""
        return [Problem(**dict(zip(Problem.model_fields, row, strict=True))) for row in self._known(sql, study, limit)]

    def is_straight(self, study: str) -> bool:
        """Whether each record in its journals follows the one just above it: none was removed, and none merged in."""
        return not self.rows("SELECT 1 FROM journals WHERE study = ? AND NOT is_straight", study)

    def jobs_saying(self, study: str, phrases: Iterable[str], places: Iterable[str]) -> set[str]:
        """Those whose outcome has each of these FTS5 phrases in one of the places: its `answer` or its `thinking`."""
        sql = """SELECT group_concat(parent, ' ') FROM search CROSS JOIN records r ON r.n = search.rowid
                 WHERE search MATCH ? AND +r.study = ?"""
        [(ids,)] = self.rows(sql, f"{{{' '.join(places)}}}: ({' AND '.join(phrases)})", study)
        return set((ids or "").split())

    def write(self, change: Callable[[sqlite3.Connection], object]) -> None:
        """Add what a search derives from the records, in one transaction."""

        def transaction(db: sqlite3.Connection) -> None:
            with db:
                db.execute("BEGIN IMMEDIATE")
                change(db)

        self._query(transaction)

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        self.catch_up()
        return self._known(sql, *parameters)

    def _known(self, sql: str, *parameters: object) -> list[Any]:
        return self._query(lambda db: db.execute(sql, parameters).fetchall())

    def _query(self, query: Callable[[sqlite3.Connection], T]) -> T:
        """Run a query, rebuilding the index first if it is gone, corrupt or outdated."""
        with self._lock, disk.explained("read the notebook"):
            faults = 0
            for _ in range(_ATTEMPTS):
                try:
                    return query(self._connection(in_memory=faults >= _FAULTS_BEFORE_MEMORY))
                except (Outdated, FileNotFoundError, sqlite3.DatabaseError) as error:
                    if isinstance(error, sqlite3.ProgrammingError) or faults > _FAULTS_BEFORE_MEMORY:
                        raise
                    faults += isinstance(error, sqlite3.DatabaseError)
                    try:
                        if self._database:
                            self._database.discard()
                    except OSError:  # As in a read-only notebook, where it would only be opened again.
                        faults = _FAULTS_BEFORE_MEMORY
                    self._database = None
            raise DiskError("The journals keep changing while they are read.", "Try again, or run `carnet verify`.")

    def _connection(self, *, in_memory: bool) -> sqlite3.Connection:
        if self._database is None or not self._database.is_current():
            self._database = Database(self.layout, in_memory=in_memory)
            self._generation += 1
            if self._generation > 1 or self._database.is_new:
                catch_up(self._database.connection, self.layout, None)
        return self._database.connection


def _as_cited(row: Iterable[Any]) -> Cited:
    *head, folder, role, local, private = row
    return Cited._make((*head, bool(folder), role, bool(local), private))
