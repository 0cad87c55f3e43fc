"""A first pass over a project: which entries there are, and the id and the study that each has in Carnet."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from carnet.base.progress import Progress
from carnet.features.importers.documents import (
    IMPORTED,
    Damaged,
    Foreign,
    Milliseconds,
    derived_id,
    moment,
    origin,
    shaped,
)
from carnet.features.importers.intake import ImportTarget, Intake
from carnet.features.importers.kady.shapes import KADY, YOU, Annotation, Name, Project, Row
from carnet.store.record import Record

DERIVED_KEYS = frozenset({"sessionId", "artifactHealth", "artifactHealthTruncated", "planHistory", "planHistoryError"})
"""What an export adds to an entry."""
_is_unique = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE).search
_LOOKED_UP = 20


class Identity(Foreign):
    id: Name
    timestamp: Milliseconds


class Head(NamedTuple):
    """All that is held of every entry at once. Heads sort as Kady orders entries."""

    timestamp: float
    place: int
    version: str
    is_planning: bool


def is_planning(fields: dict[str, Any]) -> bool:
    return any(fields.get(key) for key in ("proposalOnly", "nextExperiments", "nextExperimentDecision"))


def version_of(fields: dict[str, Any]) -> str:
    """Equal for a row in its file and in an export."""
    return derived_id({name: value for name, value in fields.items() if name not in DERIVED_KEYS})


def origin_of(record: Record) -> dict[str, Any]:
    found = record.data.get(IMPORTED)
    return found if isinstance(found, dict) and found.get("from") == KADY else {}


class Chats:
    """Kady lets a chat use an id twice, and shows the later row. Here the later one corrects the earlier."""

    def __init__(self, intake: Intake, project: Project) -> None:
        self._index = intake.notebook.store.index
        self._heads: defaultdict[str, dict[str, Head]] = defaultdict(dict)
        self._replaced: defaultdict[tuple[str, str], list[Head]] = defaultdict(list)
        self._first_versions: dict[str, str | None] = {}
        self._began: dict[str, float] = {}
        self.hypotheses: dict[tuple[str, str], None] = {}
        self.rows = 0
        self.latest = 0.0
        """The source is at least as new as this."""
        for self.rows, row in enumerate(project.rows(), 1):
            intake.watch(Progress("Reading entries", self.rows))
            with intake.item(row.where):
                self._see(row)
        for session, sidecar in project.sidecars.items():
            if times := list(_times_of(sidecar.annotations)):
                self.latest = max(self.latest, *times)
                self._began.setdefault(session, min(times))
        self.sessions = sorted(self._began, key=lambda session: (self._began[session], session))
        # A session's id is as a rule a UUID. Two projects may share any other, and then their times tell them apart.
        self._keys = {name: name if _is_unique(name) else f"{name} {self._began[name]:.0f}" for name in self.sessions}
        self._studies = self._find_studies(intake, project) if self.sessions else {}

    def study(self, session: str) -> ImportTarget:
        return self._studies[session]

    def began(self, session: str) -> float:
        return self._began[session]

    def head(self, session: str, entry: str) -> Head | None:
        return self._heads.get(session, {}).get(entry)

    def replaced(self, session: str, entry: str) -> list[Head]:
        return self._replaced.get((session, entry), [])

    def first_id(self, session: str, *names: str) -> str:
        """Known without the thing itself, so a link to what a later import brings then leads to it."""
        return derived_id(KADY, self._keys.get(session, session), *names)

    def id_of(self, session: str, entry: str, version: str | None = None) -> str:
        """By default, of the row that Kady shows."""
        first, shown = self.first_id(session, entry), self.head(session, entry)
        if shown is None or not self.replaced(session, entry):
            return first
        return self.id_of_version(first, version or shown.version, shown.version)

    def id_of_version(self, first: str, version: str, shown: str) -> str:
        """Whichever version came in first has the plain id. If that was redacted, it stands for all."""
        if first not in self._first_versions:
            known = self._index.records([first]).get(first)
            self._first_versions[first] = origin_of(known).get("version") if known else shown
        return first if self._first_versions[first] in (None, version) else derived_id(first, version)

    def _see(self, row: Row) -> None:
        if isinstance(row.fields, Damaged):
            raise row.fields
        entry, heads = shaped(Identity, row.fields), self._heads[row.session]
        head = Head(entry.timestamp, self.rows, version_of(row.fields), is_planning(row.fields))
        if (other := heads.setdefault(entry.id, head)).version != head.version:
            heads[entry.id] = max(head, other)
            self._replaced[row.session, entry.id].append(min(head, other))
        if row.fields.get("type") == "hypothesis":
            self.hypotheses[row.session, entry.id] = None
        self._began[row.session] = min(self._began.get(row.session, entry.timestamp), entry.timestamp)
        self.latest = max(self.latest, entry.timestamp)
        with suppress(TypeError, KeyError):
            self.latest = max([self.latest, *(check["checkedAt"] for check in row.fields.get("artifactHealth", ()))])

    def _find_studies(self, intake: Intake, project: Project) -> dict[str, ImportTarget]:
        """A folder has no id of its own, so a project is known by its chats. A known chat stays in its study."""
        known = {}
        for session in self.sessions:
            ids = [self.first_id(session, entry) for entry in islice(self._heads[session], _LOOKED_UP)]
            sidecar = project.sidecars[session].annotations if session in project.sidecars else []
            ids += [self.first_id(session, f"note-{note.get('id')}") for note in sidecar if isinstance(note, dict)]
            if found := self._index.records(ids):
                known[session] = min(record.study for record in found.values())
        first = self.sessions[0]
        main = next(iter(known.values()), self.first_id(first))
        data = origin(KADY, str(project.about.get("projectId", project.title)), project.about)
        intake.into(main, project.title).begin(at=moment(self._began[first]), by=YOU, data=data)
        return {session: intake.into(known.get(session, main), project.title) for session in self.sessions}


def _times_of(annotations: list[Any]) -> Iterator[float]:
    for fields in annotations:
        with suppress(Damaged):
            yield shaped(Annotation, fields).created_at
