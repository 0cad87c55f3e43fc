"""Where a notebook is, and what lies where inside it."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from carnet.base import disk
from carnet.base.errors import NotAllowed
from carnet.store.journal import Stamp
from carnet.store.record import Record, is_id
from carnet.store.repository import Repository
from carnet.store.tracking import Tracking

NOTEBOOK_FOLDER = ".carnet"
EXCERPT = ".excerpt.jsonl"


class JournalName(NamedTuple):
    study: str
    file: str

    @property
    def is_excerpt(self) -> bool:
        """Whether it holds lines of a journal that came by an import without those before them."""
        return self.file.endswith(EXCERPT)

    def __str__(self) -> str:
        return f"studies/{self.study}/journal/{self.file}"


class Layout:
    def __init__(self, folder: Path, project: Path) -> None:
        self.folder = folder
        self.project = project
        self.tracking = Tracking(self)

    @classmethod
    def find(cls, start: Path) -> "Layout":
        """The nearest notebook from `start` upward, or where a first write would put one."""
        if NOTEBOOK_FOLDER in start.parts:
            start = Path(*start.parts[: start.parts.index(NOTEBOOK_FOLDER)])
        upward = [start, *start.parents]
        repository = Repository.around(start)
        if repository is None:
            root = main = start
            places = [(folder, folder) for folder in upward]
        else:
            root, main = repository.root, repository.home
            inside = upward[: upward.index(root) + 1]
            places = [(home, folder) for folder in inside for home in (main / folder.relative_to(root), folder)]
        for home, project in places:
            if (home / NOTEBOOK_FOLDER).is_dir():
                return cls((home / NOTEBOOK_FOLDER).resolve(), project)
        return cls(main / NOTEBOOK_FOLDER, root)

    def prepare(self) -> bool:
        """Create what is missing, which includes what `git clean` took. True when the notebook is new."""
        is_new = not self.folder.exists()
        disk.make_folder(self.folder)
        self.tracking.repair()
        return is_new

    def make_journal_folder(self, study: str) -> Path:
        folder = self.inside("studies", study, "journal")
        if not folder.is_dir():
            self.tracking.begin(study)
        return disk.make_folder(folder)

    def remove(self, path: Path) -> None:
        """Delete a file of the notebook for good."""
        self.tracking.spares.drop(path)
        path.unlink(missing_ok=True)

    def inside(self, *parts: str) -> Path:
        """A path in the notebook. One from a stranger could hold links that lead anywhere, so none is followed."""
        path = self.folder
        for part in parts:
            path = _unlinked(path / part)
        return path

    def local(self, *parts: str) -> Path:
        """A path among what is never shared: working copies, spools and locks."""
        return self.inside("local", *parts)

    def files_folder(self, study: str, *, local: bool = False) -> Path:
        return self.local("files", study) if local else self.inside("studies", study, "files")

    def stored_file(self, study: str, name: str, local: bool = False) -> Path:
        return _unlinked(self.files_folder(study, local=local) / name)

    def files_of(self, record: Record) -> set[Path]:
        """Every retained file that a record names, shared or local."""
        local = {cited.stored_as for cited in record.citations if cited.retained and cited.local}
        # A local copy that a person included in a sharing is in the study's folder too.
        shared = {self.stored_file(record.study, name) for name in record.stored_files | local}
        return shared | {self.stored_file(record.study, name, local=True) for name in local}

    def journal(self, name: JournalName) -> Path:
        return self.folder / str(name)

    def studies(self) -> list[str]:
        return [entry.name for entry in _listing(f"{self.folder}/studies") if is_id(entry.name)]

    def journals(self, studies: Iterable[str]) -> Iterator[tuple[JournalName, Stamp]]:
        # Strings, not Paths: this runs over every study of the notebook.
        for study in studies:
            for entry in _listing(f"{self.folder}/studies/{study}/journal"):
                # macOS leaves a "._" twin of each file on foreign disks and in archives.
                if entry.name.endswith(".jsonl") and entry.name[0] != "." and entry.is_file(follow_symlinks=False):
                    yield JournalName(study, entry.name), Stamp.of(entry.stat())


def _unlinked(path: Path) -> Path:
    if path.is_symlink():
        raise NotAllowed(f"{path} is a symbolic link, and Carnet follows none inside a notebook.")
    return path


def _listing(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []
