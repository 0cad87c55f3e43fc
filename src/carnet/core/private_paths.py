"""Which paths are private: what git ignores, what lies in a data root, and credential files."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from carnet.base.credentials import is_credential_name
from carnet.base.errors import CarnetError
from carnet.base.own_work import own_work
from carnet.core.files.paths import ROOT_MARK, Places
from carnet.core.ignored import Ignored, files_below
from carnet.core.notebook import Notebook
from carnet.store.layout import NOTEBOOK_FOLDER

Reason = Literal[
    "ignored",
    "data-root",
    "was-private",
    "untracked",
    "credential",
    "secret",
    "made-from",
    "saved-object",
    "old-keys",
    "quotes",
    "digest",
    "private-study",
]


class Held(NamedTuple):
    """Why something is held back."""

    reason: Reason
    source: str
    """The path that a person would include to let it go."""
    detail: str = ""
    """What a secret in it looks like, and where."""


class PrivatePaths:
    """As of now, less those that a person included."""

    def __init__(self, notebook: Notebook, include: Collection[str] = (), ignored: type[Ignored] = Ignored) -> None:
        self._notebook, self._include = notebook, include
        self.places, self.ignored = Places(notebook), ignored(notebook.project)
        self.judged: dict[tuple[str, bool], Held | None] = {}
        """By path, and by whether it is a folder."""
        self._links: dict[str, bool] = {}

    def of_size(self, size: int) -> list[str]:
        return self._present[0].get(size, [])

    def judge(self, paths: set[tuple[str, bool]]) -> None:
        for_git: dict[tuple[str, bool], set[str]] = {}
        for path, is_folder in paths - self.judged.keys():
            names = self.names_of(path)
            reason: Reason | None = None
            if not is_folder and any(map(is_credential, (path, *names))):
                reason = "credential"
            elif is_under(names[-1], self._include):
                pass
            elif path.startswith("../"):  # Of what comes from outside, only what is ignored there has a path on record.
                reason = "ignored"
            elif any(name.startswith((ROOT_MARK, "../", "/")) for name in names):
                reason = "data-root"
            elif any(part in (".git", NOTEBOOK_FOLDER) for name in names for part in name.split("/")):
                reason = "ignored"
            elif path != ".":
                for_git[path, is_folder] = set(map(os.path.normpath, names))
                for_git[path, is_folder] |= {f"{os.path.normpath(names[-1])}/"} if is_folder else set()
            self.judged[path, is_folder] = Held(reason, path) if reason else None
        ignored = self.ignored.among(set[str]().union(*for_git.values()))
        self.judged |= {key: Held("ignored", key[0]) for key, names in for_git.items() if names & ignored}

    def names_of(self, path: str) -> list[str]:
        """Git sees a path up to its first link. The last name is that of the place where the bytes are."""
        if path.startswith(ROOT_MARK) or "\0" in path:
            return [ROOT_MARK]
        place = os.path.normpath(f"{self._notebook.project}/{path}")
        links = (name for name in (*folders_of(path), path) if self._is_link(name))
        if not (link := next(links, None)) and ".." not in path.split("/"):
            return [path]
        real = os.path.relpath(os.path.realpath(place), self._notebook.project)
        return [link, real] if link else [real]

    def _is_link(self, name: str) -> bool:
        if name not in self._links:
            self._links[name] = os.path.islink(f"{self._notebook.project}/{name}")  # noqa: PTH114
        return self._links[name]

    def named_like(self, name: str) -> Held | None:
        """For a file of which only its last name is on record."""
        return next(filter(None, map(self.at, self._present[1].get(name, ()))), None)

    @cached_property
    @own_work()
    def any_present(self) -> Held | None:
        """For work whose reading nobody saw: some private data that it could have read."""
        paths = (path for path, _ in self._private_files() if not is_credential(path))
        return next(filter(None, map(self.at, paths)), None)

    def present_files(self) -> Iterator[tuple[str, Path | None]]:
        """Each by name, smallest first, with its place unless that is out of reach."""
        for name in (name for _, names in sorted(self._present[0].items()) for name in names):
            place = None
            if not is_credential(name):
                with suppress(CarnetError):
                    place = self.places.where(name)
                yield name, place

    def at(self, path: str) -> Held | None:
        reason: Reason = "data-root" if path.startswith(ROOT_MARK) else "ignored"
        return None if is_under(path, self._include) else Held(reason, path)

    @cached_property
    @own_work()
    def _present(self) -> tuple[dict[int, list[str]], dict[str, list[str]]]:
        """The private files that are there now, by size and by last name."""
        by_size, by_name = defaultdict(list), defaultdict(list)
        for name, size in self._private_files():
            by_size[size].append(name)
            by_name[name.rpartition("/")[2]].append(name)
        return by_size, by_name

    def _private_files(self) -> Iterator[tuple[str, int]]:
        starts = [(name.rstrip("/"), f"{self._notebook.project}/{name}".rstrip("/")) for name in self.ignored.listed()]
        starts += [(ROOT_MARK + name, folder) for name, folder in self.places.roots.items()]
        return files_below(starts, [str(self._notebook.project), *self.places.roots.values()])


def is_under(path: str, chosen: Collection[str]) -> bool:
    return bool(chosen) and any(name in chosen for name in (path, *folders_of(path), "."))


def is_credential(path: str) -> bool:
    return bool(is_credential_name(path.rpartition("/")[2]))


def folders_of(path: str) -> Iterator[str]:
    """Outermost first."""
    return (path[:place] for place, character in enumerate(path) if character == "/")
