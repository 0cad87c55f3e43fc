"""A scratch copy of a project that holds a step's inputs as it read them, and nothing else."""

import os
import shutil
from pathlib import Path
from typing import Literal, NamedTuple

from carnet.base import disk, limits
from carnet.base.errors import CarnetError, NotAllowed
from carnet.base.progress import Watcher
from carnet.base.settings import load_settings
from carnet.core.files.freshness import Checker
from carnet.core.files.manifests import members
from carnet.core.files.paths import ROOT_MARK, Places
from carnet.core.notebook import Notebook
from carnet.features.steps.ancestry import Work
from carnet.features.steps.step import INPUT, Step
from carnet.store.record import Citation


class Source(NamedTuple):
    """Where one input's bytes can be had."""

    cited: Citation
    kind: Literal["retained", "in place", "missing"]
    path: Path | None = None
    why_missing: str = ""


def sources_of(notebook: Notebook, work: Work, watch: Watcher) -> list[Source]:
    """Every digest is checked, of the copies and of the files that are used in place."""
    places = Places(notebook)
    with Checker(notebook, to_the_end=True, watch=watch) as checker:
        return [_source(notebook, work.intent.study, cited, places, checker) for cited in work.cited(INPUT)]


def _source(notebook: Notebook, study: str, cited: Citation, places: Places, checker: Checker) -> Source:
    if cited.sha256 is None:
        return Source(cited, "missing", why_missing="its version was not recorded")
    # What lies in a data root is reached by a path that no scratch copy can redirect.
    if cited.retained and not cited.folder and not cited.path.startswith(ROOT_MARK):
        try:
            return Source(cited, "retained", notebook.store.checked_file(study, cited))
        except CarnetError:
            pass  # Pruned, or kept on another machine. The file itself may still do.
    check = checker.check(cited)
    if check.freshness == "unchanged":
        return Source(cited, "in place", Path(places.find(cited.path).path))
    why = "and a data root is read in place" if cited.path.startswith(ROOT_MARK) else "with no copy to use"
    return Source(cited, "missing", why_missing=check.reason.rstrip(".") or f"{check.freshness}, {why}")


class Scratch:
    """It mirrors absolute paths below its root, so that `../data` leads to a data root as it does from the project."""

    def __init__(self, notebook: Notebook, root: Path) -> None:
        self.root = root
        self.project = self._mirror(notebook.project)
        self._real_project = notebook.project
        self._places = Places(notebook)
        self._room_for_copies = load_settings().retain_mib * limits.MIB

    def place(self, name: str) -> Path:
        """Where a record's name leads here. The record may be a stranger's."""
        root, _, rest = name[1:].partition("/")
        in_root = name.startswith(ROOT_MARK) and root in self._places.roots
        base = self._mirror(Path(self._places.roots[root])) if in_root else self.project
        path = Path(os.path.normpath(base / (rest if in_root else name)))
        if "\0" in name or not path.is_relative_to(base) or not path.parent.resolve().is_relative_to(self.root):
            raise NotAllowed(f"The step names {name!r}, which lies outside the project.")
        return path

    def fill(self, step: Step, sources: list[Source]) -> None:
        written = {output.path for output in step.outputs}
        with disk.explained("make the scratch copy"):
            self.place(step.folder).mkdir(parents=True, exist_ok=True)
            for source in sorted(sources, key=lambda source: source.cited.folder):
                self._bring(source, written)
            made = [self.place(folder) for folder in step.made_folders]
            for output in step.outputs:
                # The folders that were there before it ran, and not those that it means to make itself.
                folders = self.place(output.path).parents
                there = next(folder for folder in folders if not any(map(folder.is_relative_to, made)))
                there.mkdir(parents=True, exist_ok=True)
            self._link_environments(step)

    def command(self, step: Step) -> list[str]:
        """A word that names a place in the project by its whole path is made to name it here."""
        words = [word.replace(f"{self._real_project}/", f"{self.project}/") for word in step.command]
        if "/" in words[0] and not (self.place(step.folder) / words[0]).exists():
            words[0] = os.path.normpath(self._real_project / step.folder / step.command[0])
        return words

    def _bring(self, source: Source, written: set[str]) -> None:
        cited = source.cited
        if not cited.folder:
            files = {cited.path: source.path}
        else:
            self.place(cited.path).mkdir(parents=True, exist_ok=True)
            files = {os.path.normpath(m.name): Path(m.found.path) for m in members(self._places, cited.path)}
        for name, origin in files.items():
            if origin is None or os.path.lexists(place := self.place(name)):
                continue
            place.parent.mkdir(parents=True, exist_ok=True)
            # Some tools treat a link unlike a file, so only what is large, and was only read, is linked.
            if source.kind == "in place" and written.isdisjoint([name, *map(str, Path(name).parents)]):
                if origin.stat().st_size > self._room_for_copies:
                    place.symlink_to(origin)
                    continue
                self._room_for_copies -= origin.stat().st_size
            shutil.copyfile(origin, place)
            place.chmod(0o700 if getattr(cited, "executable", False) or os.access(origin, os.X_OK) else 0o600)

    def _link_environments(self, step: Step) -> None:
        # A tool that read a lock file builds its own, and would point a linked one at the scratch copy.
        if {edge.path for edge in step.lock_files}.isdisjoint(edge.path for edge in step.inputs):
            for name in step.environment_folders:
                if not os.path.lexists(place := self.place(name)):
                    place.parent.mkdir(parents=True, exist_ok=True)
                    place.symlink_to("/" / place.relative_to(self.root))

    def _mirror(self, path: Path) -> Path:
        return self.root / path.relative_to("/")
