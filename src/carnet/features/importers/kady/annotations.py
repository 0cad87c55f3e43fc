"""Kady's pins, comments and notes. It rewrites their file whole, so a change shows only against an earlier import."""

from collections import defaultdict
from typing import Any

from carnet.core import kinds
from carnet.features.importers.documents import Damaged
from carnet.features.importers.fields import as_title, derived_id, moment, origin, shaped
from carnet.features.importers.intake import ImportTarget, Intake
from carnet.features.importers.kady.chats import Chats, origin_of, version_of
from carnet.features.importers.kady.shapes import KADY, YOU, Annotation, Sidecar
from carnet.store.record import PART_OF, SUPERSEDES, Link, Record, now
from carnet.store.selection import Selection

TAG = "annotation"


def bring_annotations(intake: Intake, chats: Chats, session: str, sidecar: Sidecar) -> None:
    if session not in chats.sessions:
        for number in range(1, len(sidecar.annotations) + 1):
            intake.damaged(f"{sidecar.where}, annotation {number}", "It is not a pin, a comment or a note.")
        return
    study = chats.study(session)
    standing = _standing(intake, study, session)
    # A source that is older than an annotation does not show that it was changed or deleted.
    as_of = max(chats.latest, sidecar.written)
    for number, fields in enumerate(sidecar.annotations, 1):
        earlier = standing.pop(str(fields.get("id")), []) if isinstance(fields, dict) else []
        with intake.item(f"{sidecar.where}, annotation {number}"):
            record = _record(chats, session, fields, earlier)
            if study.has(record.id) or all(origin_of(known)["as_of"] <= as_of for known in earlier):
                study.add(record)
    for records in standing.values():
        for record in records:
            if record.at.timestamp() * 1000 <= as_of:
                study.add(withdrawal(record))


def withdrawal(record: Record) -> Record:
    """A mark is undone, and a note is archived."""
    links = [Link(rel=PART_OF, to=record.parent or record.id)]
    links += [Link(rel=SUPERSEDES, to=record.id)] if record.parent else []
    kind = kinds.UNDO if record.parent else kinds.ARCHIVE
    id = derived_id(record.id, "withdrawn")
    return Record(id=id, study=record.study, kind=kind, at=now(), by=record.by, chat=record.chat, links=links)


def _standing(intake: Intake, study: ImportTarget, session: str) -> dict[str, list[Record]]:
    """What earlier imports brought and is still in force, by the annotation's id."""
    index = intake.notebook.store.index
    marks = Selection(study=study.id, chat=session, kinds=[kinds.PIN, kinds.COMMENT], parts=True, current=True)
    notes = Selection(study=study.id, chat=session, tag=TAG, current=True, unmarked=kinds.ARCHIVE)
    standing = defaultdict(list)
    for record in index.select(marks) + index.select(notes):
        if isinstance(origin_of(record).get("as_of"), int | float):
            standing[str(origin_of(record).get("id"))].append(record)
    return standing


def _record(chats: Chats, session: str, fields: Any, earlier: list[Record]) -> Record:
    annotation, version = shaped(Annotation, fields), version_of(fields)
    body, unknown = annotation.body or "", dict(annotation.unknown)
    unknown.pop("sessionId", None)
    if annotation.kind != "pin" and not body.strip():
        raise Damaged("It has no text.")
    content: dict[str, Any] = {"title": as_title(annotation.title or "")}
    if annotation.kind == "note":
        first, links = chats.first_id(session, f"note-{annotation.id}"), []
        content = {"title": content["title"] or "Note", "tags": [TAG]}
    elif annotation.entry_id:
        first = chats.first_id(session, TAG, annotation.id)
        links = [Link(rel=PART_OF, to=chats.id_of(session, annotation.entry_id))]
    else:
        raise Damaged("It names no entry.")
    id = chats.id_of_version(first, version, version)
    return Record(
        id=id,
        study=chats.study(session).id,
        kind=annotation.kind,
        at=moment(annotation.created_at),
        by=YOU,
        chat=session,
        links=links + [Link(rel=SUPERSEDES, to=record.id) for record in earlier if record.id != id],
        body=body,
        data=origin(KADY, annotation.id, unknown, version=version, as_of=chats.latest),
        **content,
    )
