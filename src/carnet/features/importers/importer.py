"""Importing: from a path that a person types, from one that a caller over HTTP names, or from an upload."""

import os
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from pydantic import Field

from carnet.base import disk
from carnet.base.errors import BadInput, Conflict, NotAllowed, NotFound
from carnet.base.progress import Progress, Watcher, unwatched
from carnet.core.files.paths import Places
from carnet.core.files.uploads import Upload
from carnet.core.jobs import Cancelled, LocalJob, local_jobs
from carnet.core.notebook import Notebook
from carnet.core.operations import operation
from carnet.features.export.archive import open_zip, safe_name
from carnet.features.importers.documents import Damaged
from carnet.features.importers.intake import Imported, Intake
from carnet.features.importers.readers import recognise
from carnet.features.importers.source import OnDisk, Source, Zipped

DryRun = Annotated[bool, Field(description="Only show what is there, and what would be added.")]


def import_from(
    notebook: Notebook, path: str | Path, *, dry_run: DryRun = False, watch: Watcher = unwatched
) -> Imported:
    """Bring in what a file or a folder holds and the notebook lacks. An agent may name only the project's own."""
    if notebook.author.role != "person":
        return import_in_project(notebook, os.fspath(path), dry_run=dry_run, watch=watch)
    named = notebook.opened_from / os.path.expanduser(path)  # noqa: PTH111
    if not os.path.exists(named):  # noqa: PTH110 - Path.exists raises on a name that is too long
        raise NotFound(f"There is no file or folder {named}.")
    return _import(notebook, named.resolve(), lambda _: True, dry_run, watch)


@operation("POST", "/imports")
def import_in_project(
    notebook: Notebook,
    path: Annotated[str, Field(max_length=4_096, description="In the project or in a data root.")],
    *,
    dry_run: DryRun = False,
    watch: Watcher = unwatched,
) -> Imported:
    """Bring in what a file or a folder holds and the notebook lacks."""
    places = Places(notebook)

    def is_in_reach(folder: Path) -> bool:
        try:
            return bool(places.name_of(folder))
        except NotAllowed:
            return False

    return _import(notebook, places.typed(path, folders=True).path, is_in_reach, dry_run, watch)


def import_upload(notebook: Notebook, upload: Upload, *, dry_run: bool = False, watch: Watcher = unwatched) -> Imported:
    """A ZIP is read from its end, so the upload is first put down whole."""
    with TemporaryDirectory(prefix="carnet-import-") as folder:
        path = Path(folder).resolve() / safe_name(upload.name)
        with disk.explained(f"take in {upload.name}"), path.open("xb") as file:
            file.writelines(upload)
        return _import(notebook, path, lambda _: False, dry_run, watch)


@operation("GET", "/imports/progress")
def import_progress(notebook: Notebook) -> Progress | None:
    """How far an import has come, if one is under way."""
    return next((job.progress for job in local_jobs(notebook) if job.kind == "import"), None)


def _import(
    notebook: Notebook, path: Path, may_read: Callable[[Path], bool], dry_run: bool, watch: Watcher
) -> Imported:
    name = path.name.encode(errors="replace").decode()
    job = LocalJob(notebook, "import", f"{'Looking at' if dry_run else 'Importing'} {name}", watch)
    source: Source = OnDisk(path, may_read)
    try:
        with closing(job), ExitStack() as held:
            if source.opening.startswith(b"PK"):
                source = Zipped.of(held.enter_context(open_zip(path)))
            reading = recognise(source)
            if not dry_run:  # Two imports of one source would each find its records new.
                with disk.explained("lock the notebook"):
                    held.enter_context(disk.locked(notebook.folder.parent))
            notebook.store.index.refresh_only(None)
            intake = Intake(notebook, job.tell, dry_run=dry_run)
            held.callback(intake.files.discard)
            reading.read(intake)
            if reading.passed_over:
                intake.note(f"Left out, for you to import one at a time: {reading.passed_over}.")
            imported = intake.report(name, reading.format)
            if not dry_run and notebook.store.layout.tracking.shared():
                from carnet.core.shared.checking import decide_again

                with disk.explained("tell git what may go"):
                    decide_again(notebook)
            return imported
    except Damaged as error:
        raise BadInput(f"{path.name} cannot be imported. {error.cause}", error.next_step) from None
    except Cancelled:
        raise Conflict("The import was cancelled. What came in is kept.", "Import it again for the rest.") from None
