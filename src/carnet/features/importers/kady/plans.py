"""Kady's frozen plans and deviations. Each history comes in as far as its hash chain holds."""

from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import Field, ValidationError

from carnet.base.model import describe
from carnet.core.kinds import COMMENT
from carnet.features.importers.documents import Damaged, Foreign, Milliseconds, derived_id, moment, origin, shaped
from carnet.features.importers.intake import Intake
from carnet.features.importers.kady.chats import Chats
from carnet.features.importers.kady.entries import withdrawal
from carnet.features.importers.kady.files import Files
from carnet.features.importers.kady.shapes import KADY, YOU, Name, Row, Snapshot, digest
from carnet.features.importers.source import Source
from carnet.features.plans.deviations import PlanField
from carnet.features.plans.plan import (
    AFTER,
    CONCERNS,
    DEPARTS_FROM,
    DEVIATION,
    FIELD_NAMES,
    FROZEN,
    Plan,
    Timing,
    field_name,
)
from carnet.store.record import PART_OF, SUPERSEDES, Author, Link, Record
from carnet.views.labels import label

_CHAIN_KEYS = {"version", "kind", "sequence", "previousDigest", "source", "actor", "previewId"}
_IMPORTER = Author(name="Carnet's import", role="agent")


class Event(Foreign):
    id: Name
    digest: str
    recorded_at: Milliseconds


class Freeze(Event):
    revision: int = Field(ge=1, lt=2**31)
    plan: dict[str, Any]
    datasets: list[Snapshot] = Field(default_factory=list)
    source_digest: str = ""
    revision_reason: str = ""
    acknowledged_unverified: bool = False


class Departure(Event):
    plan_id: Name
    field: PlanField
    planned: str
    actual: str
    reason: str
    timing: Timing
    corrects: Name | None = None


def bring_plans(intake: Intake, chats: Chats, files: Files, folder: Source | None, exported: list[Row]) -> None:
    for row in exported:
        History(intake, chats, files, row.session, row.fields["id"]).bring(_exported(row), f"{row.where}, plan history")
    if folder is None or not (names := set(folder.names())):
        return
    for session, entry in chats.hypotheses:
        if (name := digest({"sessionId": session, "entryId": entry})) in names:
            names.remove(name)
            events = ((folder / name / file).json() for file in (folder / name).names(".json"))
            History(intake, chats, files, session, entry).bring(events, str(folder / name))
    if strays := [name for name in names if name != "previews" and (folder / name).names(".json")]:
        intake.note(f"Plan histories that were left out, as their hypotheses are not here: {len(strays):,}.")


def _exported(row: Row) -> Iterator[Any]:
    history = row.fields.get("planHistory")
    if not isinstance(history, dict) or not isinstance(events := history.get("events"), list):
        raise Damaged(f"Kady could not read it: {row.fields.get('planHistoryError', 'it gave no reason')}")
    yield from events
    if history.get("head") != (events[-1]["digest"] if events else history.get("head")):
        raise Damaged("It is missing.")


class History:
    def __init__(self, intake: Intake, chats: Chats, files: Files, session: str, entry: str) -> None:
        self._intake, self._files, self._session = intake, files, session
        self._source = {"sessionId": session, "entryId": entry}
        self._study = chats.study(session)
        self._claim = chats.id_of(session, entry)
        self._records: dict[str, Record] = {}
        self._digest: str | None = None

    def bring(self, events: Iterable[Any], where: str) -> None:
        """What follows a break is left out, and a comment on the hypothesis says so until the source is whole."""
        try:
            for fields in events:
                record = self._record(self._checked(fields))
                self._study.add(record)
                self._records[fields["id"]], self._digest = record, fields["digest"]
                warning = self._warning("")
                if self._study.has(warning.id):
                    self._study.add(withdrawal(warning))
        except Damaged as error:
            cause = f"Event {len(self._records) + 1} and any later ones did not come in. {error.cause}"
            self._intake.damaged(where, cause)
            self._study.add(self._warning(f"Its plan history in Kady is damaged. {cause}", missing=1))

    def _warning(self, text: str, missing: int = 0) -> Record:
        id = derived_id(self._claim, "break at", len(self._records) + missing)
        links = [Link(rel=PART_OF, to=self._claim)]
        return Record(
            id=id, study=self._study.id, kind=COMMENT, by=_IMPORTER, chat=self._session, links=links, body=text
        )

    def _checked(self, fields: Any) -> Freeze | Departure:
        if shaped(Event, fields).digest != digest({name: value for name, value in fields.items() if name != "digest"}):
            raise Damaged("It was changed after it was written: its digest does not hold.")
        if (fields.get("sequence"), fields.get("previousDigest")) != (len(self._records) + 1, self._digest):
            raise Damaged("It is missing, or does not follow the one before it.")
        if fields.get("source") != self._source:
            raise Damaged("It belongs to another hypothesis.")
        if fields.get("kind") not in ("freeze", "deviation") or fields["id"] in self._records:
            raise Damaged("It is neither a new freeze nor a new deviation.")
        return shaped(Freeze, fields) if fields["kind"] == "freeze" else shaped(Departure, fields)

    def _record(self, event: Freeze | Departure) -> Record:
        id = derived_id(self._claim, event.id)
        unknown = {name: value for name, value in event.unknown.items() if name not in _CHAIN_KEYS}
        content = self._frozen(id, event, unknown) if isinstance(event, Freeze) else self._deviation(event)
        content["data"] |= origin(KADY, event.id, unknown, digest=event.digest)
        after = [Link(rel=AFTER, to=last.id) for last in list(self._records.values())[-1:]]
        content["links"] = [Link(rel=CONCERNS, to=self._claim), *after, *content["links"]]
        return Record(id=id, study=self._study.id, at=moment(event.recorded_at), by=YOU, chat=self._session, **content)

    def _frozen(self, id: str, event: Freeze, unknown: dict[str, Any]) -> dict[str, Any]:
        try:
            plan = Plan.model_validate(event.plan, extra="ignore")
        except ValidationError as error:
            raise Damaged(describe(error.errors())) from None
        if more := {name: value for name, value in event.plan.items() if field_name(name) not in FIELD_NAMES}:
            unknown["plan"] = more
        revisions = [record for record in self._records.values() if record.kind == FROZEN]
        acknowledged = ["Datasets without a digest were acknowledged."] * event.acknowledged_unverified
        return {
            "kind": FROZEN,
            "title": f"Analysis plan, revision {event.revision}",
            "body": event.revision_reason,
            "texts": {name: plan.text_of(name) for name in FIELD_NAMES if name != "datasets"},
            "citations": [] if self._study.has(id) else self._files.cite(self._study, plan.datasets, event.datasets),
            "links": [Link(rel=SUPERSEDES, to=record.id) for record in revisions[-1:]],
            "data": {
                "revision": event.revision,
                "hypothesis_digest": event.source_digest,
                "approval": {"via": "imported", "acknowledged": acknowledged},
            },
        }

    def _deviation(self, event: Departure) -> dict[str, Any]:
        frozen, corrected = self._records.get(event.plan_id), self._records.get(event.corrects or "")
        if frozen is None or frozen.kind != FROZEN:
            raise Damaged("It departs from a revision that the history lacks.")
        corrects = [Link(rel=SUPERSEDES, to=corrected.id)] if corrected and corrected.kind == DEVIATION else []
        return {
            "kind": DEVIATION,
            "title": f"Deviation from revision {frozen.data['revision']}: {label(event.field)}",
            "body": event.reason,
            "texts": {"planned": event.planned, "actual": event.actual},
            "links": [Link(rel=DEPARTS_FROM, to=frozen.id), *corrects],
            "data": {"revision": frozen.data["revision"], "field": event.field, "timing": event.timing},
        }
