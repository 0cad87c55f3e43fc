"""What belongs to the user and not to one notebook: their settings, and the list of their notebooks."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import Field, JsonValue

from carnet.base import disk, home
from carnet.base.errors import BadInput
from carnet.base.model import Model
from carnet.base.settings import Settings, load_settings, update_settings
from carnet.core.notebook import Notebook
from carnet.core.operations import operation
from carnet.store.layout import NOTEBOOK_FOLDER, Layout


class KnownNotebook(Model):
    project: str
    studies: int
    is_open: bool = Field(description="Whether it is the one that was asked.")


@operation("GET", "/settings")
def read_settings(notebook: Notebook) -> Settings:
    """The user's settings, with the defaults filled in."""
    return load_settings()


@operation("PATCH", "/settings", people_only=True)
def change_settings(
    notebook: Notebook, values: Annotated[dict[str, JsonValue], Field(description="Null restores a default.")]
) -> Settings:
    """Change some settings, and leave the others as they are."""
    if unknown := sorted(values.keys() - Settings.model_fields.keys()):
        raise BadInput(f"There is no setting {unknown[0]!r}.", f"There are: {', '.join(Settings.model_fields)}.")
    defaults = Settings()
    changes = {name: getattr(defaults, name) if value is None else value for name, value in values.items()}
    return update_settings(lambda _: changes)


@operation("GET", "/notebooks")
def list_notebooks(notebook: Notebook) -> list[KnownNotebook]:
    """The notebooks that this user has started a study in or opened, the latest first."""
    notes = sorted(_register().glob("*.path"), key=lambda note: note.stat().st_mtime, reverse=True)
    projects = [Path(os.fsdecode(note.read_bytes())) for note in notes]
    return [
        KnownNotebook(
            project=str(project),
            studies=len(Layout(project / NOTEBOOK_FOLDER, project).studies()),
            is_open=project == notebook.folder.parent,
        )
        for project in projects
        if os.access(project / NOTEBOOK_FOLDER, os.R_OK)
    ]


def remember_notebook(notebook: Notebook) -> None:
    project = os.fsencode(notebook.folder.parent)
    note = _register() / f"{hashlib.sha256(project).hexdigest()[:16]}.path"
    with suppress(OSError):  # The list is a convenience, and no reason to fail a write.
        if note.exists():
            note.touch()
        else:
            disk.write_whole(note, project)


def _register() -> Path:
    return home.data_folder() / "notebooks"
