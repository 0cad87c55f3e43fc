"""The one place where a path that was typed, or read from a record, becomes a file that Carnet may open.

That is a regular file or a folder, in the project or in one of the data roots that the user's settings name.
"""

# Strings, not Paths: this runs for every cited file of every read.
# ruff: noqa: PTH111, PTH112, PTH116, PTH118, PTH208

import os
import stat
import sys
import unicodedata
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from carnet.base.errors import BadInput, DiskError, NotAllowed, NotFound, Unavailable
from carnet.core.settings import Settings
from carnet.store.journal import Stamp

if TYPE_CHECKING:
    from carnet.core.notebook import Notebook

ROOT_MARK = "@"


class ProjectFile(NamedTuple):
    name: str
    """As records store it: relative to the project, or `@name/…` in a data root."""
    path: Path
    """Where its bytes are, with every link followed."""
    is_folder: bool = False


class FoundPath(NamedTuple):
    path: str
    stamp: Stamp
    is_folder: bool


class Places:
    """The project and the data roots. It remembers where folders lead, so make one for each piece of work."""

    def __init__(self, notebook: "Notebook") -> None:
        self._project = str(notebook.project)
        self._opened_from = str(notebook.opened_from)
        self._real_folders: dict[str, str] = {}
        self._leaves: dict[str, set[str]] = {}

    @cached_property
    def roots(self) -> dict[str, str]:
        return {name: os.path.realpath(os.path.expanduser(path)) for name, path in Settings.load().data_roots.items()}

    def typed(self, typed: str | Path, *, folders: bool = False) -> ProjectFile:
        """What the caller names, relative to the folder that the notebook was opened from."""
        return self.recorded(self.name_of(typed), folders=folders)

    def recorded(self, name: str, *, folders: bool = False) -> ProjectFile:
        found = self.find(name)
        if found.is_folder and not folders:
            raise BadInput(f"{name} is a folder.", "Name one of the files in it.")
        return ProjectFile(name, Path(found.path), found.is_folder)

    def name_of(self, typed: str | Path) -> str:
        """The name that a record would give a path, whether or not anything is there."""
        text = os.fspath(typed)
        if "\0" in text or not text.strip():
            raise BadInput(f"{text!r} is not a file name that can be recorded.")
        if not is_utf8(text):
            raise BadInput(f"The name {text!r} is not UTF-8, so it cannot be recorded.", "Rename the file.")
        if text.startswith(ROOT_MARK) and text[1:].partition("/")[0] in self.roots:
            text = self._place_of(text)
        path = os.path.join(self._opened_from, os.path.expanduser(text))
        folder, leaf = os.path.split(path)
        # A link keeps its own name where it can, so that "latest.csv" is later checked as "latest.csv".
        spellings = [path] if ".." not in path.split("/") else []
        spellings += [os.path.join(self._real(folder), leaf), os.path.realpath(path)]
        for spelling in map(os.path.normpath, spellings):
            if name := self._name_inside(spelling):
                return self._as_spelt_on_disk(name) if sys.platform == "darwin" else name
        raise self._out_of_reach(text, spellings[-1])

    def outside_name(self, typed: str | Path) -> str:
        """For a path that `name_of` refuses. It starts with `../`, and is never opened."""
        real = os.path.realpath(os.path.join(self._opened_from, os.path.expanduser(typed)))
        return os.path.relpath(real, self._project).encode(errors="backslashreplace").decode()

    def find(self, name: str) -> FoundPath:
        """What a record's name stands for now. The record may be a stranger's, so it is checked like any other."""
        folder, leaf = os.path.split(self._place_of(name))
        try:
            path = os.path.normpath(os.path.join(self._real(folder), leaf))
            status = _lstat(path)
            if status and stat.S_ISLNK(status.st_mode):
                path, status = os.path.realpath(path), None
            if not self._name_inside(path):
                raise self._out_of_reach(name, path)
            status = status or os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            self._check_root_is_there(path)
            raise NotFound(f"There is no file {name}.", f"The project is {self._project}.") from None
        except (OSError, ValueError) as error:
            raise DiskError(f"{name} cannot be read: {getattr(error, 'strerror', error)}.") from None
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
            raise BadInput(f"{name} is neither a regular file nor a folder.")
        return FoundPath(path, Stamp.of(status), stat.S_ISDIR(status.st_mode))

    def where(self, name: str) -> Path:
        """Where a record's name leads, whether or not anything is there."""
        path = os.path.realpath(self._place_of(name))
        if not self._name_inside(path):
            raise self._out_of_reach(name, path)
        return Path(path)

    def _place_of(self, name: str) -> str:
        if not name.startswith(ROOT_MARK):
            return os.path.join(self._project, name)
        root, _, rest = name[1:].partition("/")
        if root not in self.roots:
            raise Unavailable(
                f"{name} is in the data root {root!r}, which is not named on this machine.",
                f"Name it with `carnet roots add FOLDER --name {root}`.",
            )
        return os.path.join(self.roots[root], rest)

    def _real(self, folder: str) -> str:
        if folder not in self._real_folders:
            self._real_folders[folder] = os.path.realpath(folder)
        return self._real_folders[folder]

    def _as_spelt_on_disk(self, name: str) -> str:
        """A Mac opens a file in any case and with accents in either form. It gets the one name that git gives it."""
        parts = _composed(name).split("/")
        for place in range(name.startswith(ROOT_MARK), len(parts)):
            with suppress(OSError):
                folder, leaf = self._place_of("/".join(parts[:place])), parts[place]
                if leaf not in self._leaves.get(folder, ()) and os.path.lexists(os.path.join(folder, leaf)):
                    leaves = self._leaves[folder] = set(map(_composed, os.listdir(folder)))
                    alike = (one for one in leaves if one.casefold() == leaf.casefold())
                    parts[place] = leaf if leaf in leaves else next(alike, leaf)
        return "/".join(parts)

    def _name_inside(self, path: str) -> str | None:
        if (rest := _below(path, self._project)) is not None:
            return f"./{rest}" if rest.startswith(ROOT_MARK) else rest or "."
        for root, folder in self.roots.items():
            if (rest := _below(path, folder)) is not None:
                return f"{ROOT_MARK}{root}/{rest}".rstrip("/")
        return None

    def _check_root_is_there(self, path: str) -> None:
        for root, folder in self.roots.items():
            if _below(path, folder) is not None and not os.path.isdir(folder):
                raise Unavailable(f"The data root {root!r} is not at {folder}.", "Is its disk mounted?")

    def _out_of_reach(self, shown: str, real: str) -> NotAllowed:
        leads = "" if shown == real else f" It leads to {real}."
        return NotAllowed(
            f"{shown} lies outside the project and its data roots.{leads}",
            "If it is your data, name its folder with `carnet roots add FOLDER`.",
        )


def is_utf8(name: str) -> bool:
    return name == name.encode(errors="replace").decode()


def _lstat(path: str) -> os.stat_result | None:
    """It raises nothing, so that a path out of reach is refused in one way, whatever is there."""
    try:
        return os.lstat(path)
    except (OSError, ValueError):
        return None


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _below(path: str, folder: str) -> str | None:
    prefix = folder.rstrip("/") + "/"
    return (path + "/")[len(prefix) :].rstrip("/") if (path + "/").startswith(prefix) else None


def typed_file(notebook: "Notebook", typed: str | Path, *, folders: bool = False) -> ProjectFile:
    return Places(notebook).typed(typed, folders=folders)
