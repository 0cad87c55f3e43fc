"""From what a caller has in hand (a file, a citation or a digest) to a version, and the step that made it."""

import time
from pathlib import Path
from typing import NamedTuple

from carnet.base import limits
from carnet.base.errors import NotFound, TooLarge
from carnet.base.progress import Progress, Text, Watcher
from carnet.core.files.digests import Digests, manifest_of, members, sha256_of
from carnet.core.files.paths import Places
from carnet.core.notebook import Notebook
from carnet.features.steps.ancestry import Ancestry, Making
from carnet.features.steps.step import FIGURE, OUTPUT, STEP
from carnet.store.index import Cited
from carnet.store.record import OUTCOME, Citation, File
from carnet.store.selection import Selection


class Origin(NamedTuple):
    version: Citation
    making: Making | None
    record: str | None = None
    """One that cites this version under this name."""


def of_citation(notebook: Notebook, ancestry: Ancestry, ref: str, path: str, sha256: str | None) -> Origin:
    """A file as a record had it. Of a step that changed one in place, that is what it wrote, unless a digest says."""
    record = notebook.record(ref)
    work = ancestry.work_of_step(record.id) if record.kind == STEP else None
    holder = work.outcome if work else record
    versions = [*holder.citations, *map(as_figure, holder.files)]
    named = [version for version in versions if version.path == path and sha256 in (None, version.sha256)]
    if not named:
        raise NotFound(f"{record.id} cites no file {path!r}.", f"See what it cites with `carnet show {record.id[:8]}`.")
    version = named[-1]
    if work and version.role in (OUTPUT, FIGURE):
        return Origin(version, Making(work, version), record.id)
    return Origin(
        version, ancestry.maker(version, before=holder.order) or _maker(notebook, ancestry, version), record.id
    )


def of_path(notebook: Notebook, ancestry: Ancestry, typed: str, watch: Watcher) -> Origin:
    """A file as it is now or, if it is gone, as it was last recorded."""
    places, digests = Places(notebook), Digests.of(notebook)
    name = places.name_of(typed)
    try:
        found = places.find(name)
    except NotFound:
        if not (recorded := [cited for cited in ancestry.index.citing(path=name) if cited.sha256]):
            raise
        return of_version(notebook, ancestry, _as_citation(recorded[-1]))
    if found.is_folder:
        sha256, size = sha256_of(manifest_of(name, members(places, name), digests, watch)), None
    else:
        sha256, size = digests.current(name, found, watch), found.stamp.size
    digests.save()
    return of_version(notebook, ancestry, Citation(path=name, size=size, sha256=sha256, folder=found.is_folder))


def of_digest(notebook: Notebook, ancestry: Ancestry, sha256: str, label: str) -> Origin:
    """Bytes that may be anywhere, under the name that they were last recorded by."""
    recorded = [cited for cited in ancestry.index.citing(sha256=sha256) if cited.size]
    named = [cited for cited in recorded if cited.role == OUTPUT] or recorded
    version = _as_citation(named[-1]) if named else Citation(path=label or sha256[:12], sha256=sha256, role=FIGURE)
    return of_version(notebook, ancestry, version)


def of_version(notebook: Notebook, ancestry: Ancestry, version: Citation) -> Origin:
    citing = [cited.shown_in for cited in ancestry.citing(version) if cited.path == version.path]
    return Origin(version, _maker(notebook, ancestry, version), citing[-1] if citing else None)


def as_figure(file: File) -> Citation:
    """A cell's figure is its record's own file, and has no place in the project."""
    return Citation.model_validate(
        {**file.model_dump(exclude={"name"}), "path": file.name, "role": FIGURE, "how": "observed"}
    )


def impatiently(watch: Watcher) -> Watcher:
    """For a page, which no hashing may hold up."""
    deadline = time.monotonic() + limits.READ_CHECK_SECONDS

    def watch_the_time(update: Progress | Text) -> None:
        if time.monotonic() > deadline:
            raise TooLarge("This file takes too long to hash for a page.", "Run `carnet why` on it once.")
        watch(update)

    return watch_the_time


def _maker(notebook: Notebook, ancestry: Ancestry, version: Citation) -> Making | None:
    return ancestry.maker(version) or _cell_that_showed(notebook, ancestry, version)


def _cell_that_showed(notebook: Notebook, ancestry: Ancestry, version: Citation) -> Making | None:
    """For a figure that was saved from the browser. Only a study that holds those bytes is looked through."""
    layout = notebook.store.layout
    for study in layout.studies():
        shown = (layout.stored_file(study, f"{version.sha256}{suffix}") for suffix in (".png", ".svg", ".jpg"))
        if any(map(Path.is_file, shown)):
            for outcome in ancestry.index.select(Selection(study=study, kinds=[OUTCOME], parts=True)):
                for file in outcome.files:
                    if file.sha256 == version.sha256 and (work := ancestry.work(outcome.id)):
                        return Making(work, as_figure(file))
    return None


def _as_citation(cited: Cited) -> Citation:
    return Citation(path=cited.path, size=cited.size, sha256=cited.sha256, folder=cited.folder)
