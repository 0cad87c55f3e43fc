"""Unsent prompts and notes, one for each window. They are never evidence, and never leave this machine."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, JsonValue, ValidationError, computed_field
from pydantic_core import PydanticSerializationError

from carnet.base import disk
from carnet.base.errors import BadInput
from carnet.base.model import Model
from carnet.core.notebook import Study
from carnet.core.operations import operation
from carnet.store.record import Id, new_id, now

Form = Literal["prompt", "note"]
_CHOICES = {"kind", "endpoint", "api", "thinking", "temperature", "seed", "max_tokens"}
_LINKS = {"on", "supersedes", "revise", "follow_up"}


class WorkingCopy(Model):
    id: Id
    form: Form
    revision: int
    saved_at: datetime
    fields: dict[str, JsonValue]

    @property
    def writing(self) -> dict[str, JsonValue]:
        """The fields that someone typed, as opposed to chose."""
        return {name: value for name, value in self.fields.items() if value and name not in _CHOICES}

    @computed_field(description="The start of its text, to list it by. Empty if it has none.")  # type: ignore[prop-decorator]
    @property
    def start(self) -> str:
        writing = self.writing
        for name in ("title", "prompt", "body", *(name for name in writing if name not in _LINKS)):
            rows = value if isinstance(value := writing.get(name), list) else [{"content": value}]
            for text in (row.get("content") or row.get("rationale") for row in rows if isinstance(row, dict)):
                if isinstance(text, str) and text.strip():
                    return text.strip()[:60]
        return ""

    def holds_all_of(self, other: "WorkingCopy") -> bool:
        return all(
            theirs == mine or (isinstance(theirs, str) and isinstance(mine, str) and theirs in mine)
            for name, theirs in other.writing.items()
            for mine in [self.fields.get(name)]
        )


@operation("GET", "/studies/{study}/working-copies")
def list_working_copies(study: Study) -> list[WorkingCopy]:
    """A study's unsent prompts and notes, latest first."""
    with disk.explained("read the working copies"):
        copies = [copy for path in _folder(study).glob("*.json") if (copy := _read(path))]
    return sorted(copies, key=lambda copy: copy.saved_at, reverse=True)


@operation("POST", "/studies/{study}/working-copies")
def save_working_copy(
    study: Study,
    form: Form,
    fields: dict[str, JsonValue],
    *,
    id: Annotated[Id | None, Field(description="The window's own copy, which need not exist yet.")] = None,
    revision: Annotated[int, Field(description="The revision of it that the window last saw.")] = 0,
    origin: Annotated[Id | None, Field(description="The copy that the window began from.")] = None,
) -> WorkingCopy:
    """Save a window's unsent text. If its copy has moved on meanwhile, both are kept."""
    study.notebook.store.prepare()
    with disk.explained("save the working copy"), disk.locked(_folder(study)):
        existing = {copy.id: copy for copy in list_working_copies(study)}
        own = existing.get(id or "")
        is_repeat = own is not None and own.fields == fields
        has_moved_on = own is not None and (own.form != form or (own.revision != revision and not is_repeat))
        saved = WorkingCopy(
            id=id if id and not has_moved_on else new_id(),
            form=form,
            revision=own.revision + (not is_repeat) if own and not has_moved_on else 1,
            saved_at=now(),
            fields=fields,
        )
        try:
            disk.write_whole(_path(study, saved.id), saved.model_dump_json(exclude={"start"}).encode())
        except PydanticSerializationError as error:
            raise BadInput(f"This cannot be stored as JSON in UTF-8 ({error}).") from None
        for other in existing.values():
            is_spent = not other.writing or (other.id in (id, origin) and saved.holds_all_of(other))
            if is_spent and other.form == form and other.id != saved.id:
                _path(study, other.id).unlink()
    return saved


@operation("DELETE", "/studies/{study}/working-copies/{id}")
def discard_working_copy(study: Study, id: Id) -> list[WorkingCopy]:
    """Throw an unsent text away, and list those that are left."""
    with disk.explained("discard the working copy"):
        _path(study, id).unlink(missing_ok=True)
    return list_working_copies(study)


def _folder(study: Study) -> Path:
    return study.notebook.store.layout.local("working-copies", study.id)


def _path(study: Study, copy_id: str) -> Path:
    return _folder(study) / f"{copy_id}.json"


def _read(path: Path) -> WorkingCopy | None:
    try:
        copy = None if path.is_symlink() or not path.is_file() else WorkingCopy.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None
    return copy if copy and copy.id == path.stem else None
