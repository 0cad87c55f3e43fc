"""What git ignores in a project."""

import os
import stat
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from carnet.base import disk, processes
from carnet.base.errors import Unavailable
from carnet.base.own_work import own_environment
from carnet.core.files.digests import LEFT_OUT
from carnet.core.files.paths import ROOT_MARK


def is_in_git(folder: Path) -> bool:
    return any((parent / ".git").exists() for parent in (folder, *folder.parents))


class Ignored:
    """Git's answers as of now, so make one for each piece of work. Where git fails, all counts as ignored."""

    _LISTED: tuple[str, ...] = ("--others", "--directory", "--ignored", "--exclude-standard")

    def __init__(self, project: Path) -> None:
        self.is_certain = True
        self._project = project
        self._is_in_git = is_in_git(project)
        self._checker: processes.Process | None = None

    def __contains__(self, name: str) -> bool:
        """For names that come one at a time. One git process answers them all, until `close`."""
        if not self._is_in_git:
            return False
        try:
            self._checker = git = self._checker or self._start("check-ignore", "--stdin", "-zvn", flush=True)
            assert git.stdin
            assert git.stdout
            disk.write_all(git.stdin.fileno(), os.fsencode(f"./{name}\0"))
            answer = b""
            while answer.count(b"\0") < 4 and (more := os.read(git.stdout.fileno(), 65_536)):
                answer += more
            _, _, pattern, _, _ = answer.split(b"\0")
        except (Unavailable, OSError, ValueError):
            self.close()
            return True
        return bool(pattern) and not pattern.startswith(b"!")

    def close(self) -> None:
        if self._checker:
            self._checker.communicate()
        self._checker = None

    def among(self, names: Collection[str]) -> set[str]:
        """No name may lead through a link. A folder's ends in a slash."""
        if not (names and self._is_in_git):
            return set()
        # With its index, git takes time for each name in proportion to all the files that it tracks.
        matched = self._git("check-ignore", "--no-index", "--stdin", "-z", given=(f"./{name}" for name in names))
        if matched is None:
            self.is_certain = False
            return set(names)
        return {name for path in matched if (name := path[2:]) not in self.tracked}

    @cached_property
    def tracked(self) -> set[str]:
        return set(self._git("ls-files", "-z") or ()) if self._is_in_git else set()

    def listed(self) -> list[str]:
        """The ignored files that are there, with a folder in place of all that it holds."""
        names = self._git("ls-files", "-z", *self._LISTED) if self._is_in_git else []
        if names is None:
            self.is_certain, names = False, [path.name for path in self._project.iterdir()]
        return [name for name in names if LEFT_OUT.isdisjoint(name.split("/"))]

    def _start(self, *words: str, flush: bool = False) -> processes.Process:
        pipes = {"stdin": processes.PIPE, "stdout": processes.PIPE, "stderr": processes.DEVNULL}
        env = own_environment() | {"GIT_FLUSH": str(int(flush))}
        return processes.start(["git", *words], cwd=self._project, env=env, start_new_session=True, **pipes)

    def _git(self, *words: str, given: Iterable[str] = ()) -> list[str] | None:
        try:
            git = self._start(*words)
        except Unavailable:
            return None
        printed, _ = git.communicate(b"".join(name.encode(errors="replace") + b"\0" for name in given))
        return os.fsdecode(printed).split("\0")[:-1] if git.returncode in (0, 1) else None  # 1: none is ignored.


class Untracked(Ignored):
    """What git could come to ignore: all that it does not track."""

    _LISTED = ("--others", "--directory")

    def __init__(self, project: Path) -> None:
        super().__init__(project)
        self.is_certain = False

    def among(self, names: Collection[str]) -> set[str]:
        """A folder is judged by its files."""
        return {name for name in names if name not in self.tracked and not (name.endswith("/") or f"{name}/" in names)}


def is_ignored_where_it_lies(file: Path) -> bool:
    """By whichever repository holds it, if any does."""
    return bool(Ignored(file.parent).among({file.name}))


def files_below(starts: Iterable[tuple[str, str]], homes: Iterable[str]) -> Iterator[tuple[str, int]]:
    """The name and size of each file at or below these names and paths, nearest first, but for tools' folders.

    A link is followed once, unless it leads into or above one of the `homes`, whose files count where they lie.
    """
    waiting, reached = deque(starts), [Path(home).resolve() for home in homes]
    while waiting:
        name, path = waiting.popleft()
        with suppress(OSError):
            status = os.lstat(path)
            if stat.S_ISLNK(status.st_mode):
                real, status = Path(os.path.realpath(path)), os.stat(path)  # noqa: PTH116
                if any(real.is_relative_to(one) or one.is_relative_to(real) for one in reached):
                    continue
                reached += [real] * stat.S_ISDIR(status.st_mode)
            if stat.S_ISREG(status.st_mode):
                yield name, status.st_size
            elif stat.S_ISDIR(status.st_mode) and Path(path).name not in {*LEFT_OUT, "node_modules"}:
                leaves = os.listdir(path)  # noqa: PTH208
                if name.startswith(ROOT_MARK) or not {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}.intersection(leaves):
                    waiting.extend((f"{name}/{leaf}", f"{path}/{leaf}") for leaf in leaves)
