"""Dyno's sharing package, read as the study that Dyno itself would make of it."""

from typing import Any

from pydantic import Field

from carnet.base.model import given
from carnet.features.importers.dyno.shapes import Entry, Iteration, StudyFile
from carnet.features.importers.fields import Foreign, derived_id, shaped
from carnet.features.importers.intake import Intake
from carnet.store.record import now


class Package(Foreign):
    title: str
    question: str = ""
    hypothesis: str = ""
    method: str = ""
    finding: str = ""
    limitations: str = ""
    entries: list[Any]


class Shared(Foreign):
    id: str
    parent: str | None = None
    kind: str
    title: str = ""
    prompt: str | None = None
    answer: str | None = None
    thinking: str | None = None
    note: str | None = None
    model: str | None = None
    system: str | None = None
    context: list[Any] | None = None
    settings: dict[str, Any] | None = Field(None, description="Temperature, seed, limit and thinking mode.")
    finish_reason: str | None = None


def is_package(document: dict[str, Any]) -> bool:
    return document.keys() >= {"schemaVersion", "title", "entries"}


def unpack(intake: Intake, document: dict[str, Any]) -> tuple[StudyFile, dict[str, Entry]]:
    """The study, and its entries by their place. A package has no id, so what it says is its identity."""
    package, began = shaped(Package, document), now().timestamp() * 1000
    about = {"title": package.title, "question": package.question, "hypothesis": package.hypothesis}
    model = package.unknown.get("model")
    model_name = model.get("name") if isinstance(model, dict) else None
    shared: dict[str, Shared] = {}
    for number, entry in enumerate(package.entries, 1):
        with intake.item(where := f"entry {number}"):
            shared[where] = shaped(Shared, entry)
    summary = {"Method": package.method, "Conclusion": package.finding, "Limitations": package.limitations}
    shared |= {title: Shared(id=title, kind="note", title=title, note=text) for title, text in given(summary).items()}
    # Two packages of one study may give one id to different entries.
    ids = {entry.id: f"{entry.id} {derived_id(entry.model_dump())}" for entry in shared.values()}
    entries = {}
    for place, (where, entry) in enumerate(shared.items(), 1):
        with intake.item(where):
            head = {"id": ids[entry.id], "parent": ids.get(entry.parent or ""), "created": began + place}
            entries[where] = shaped(Entry, entry.unknown | _stored(entry, model_name) | head)
    return shaped(StudyFile, package.unknown | about | {"id": derived_id(about), "created": began}), entries


def _stored(entry: Shared, model: object) -> dict[str, Any]:
    fields = entry.model_dump(include={"kind", "title", "answer", "thinking"})
    asked = entry.model_dump(include={"prompt", "model", "system", "context"}, exclude_none=True)
    if asked or entry.settings:
        named = {"model": model} if isinstance(model, str) else {}
        fields["iteration"] = shaped(Iteration, named | (entry.settings or {}) | asked)
    if entry.kind == "result":
        return fields | {"body": entry.finish_reason or ""} | given({"note": entry.note})
    return fields | {"body": entry.note or ""} | given({"finishReason": entry.finish_reason})
