"""The git hook that decides again what may go at the moment that it would: a file may be ignored later."""

import os
import shlex
import sys
from functools import lru_cache
from pathlib import Path

from carnet.base import disk
from carnet.core.shared.watching import stamps
from carnet.store.repository import Repository, git

STOP = 3
"""The exit status of `carnet share --check` that stops a commit. No other does, so a missing Carnet stops none."""
COMMAND = "carnet share --check"
_NAMES = ("pre-commit", "commit-msg")
_OURS = "#!/bin/sh\n# Written by Carnet, to keep held-back files and records out of a commit.\n"
_SCRIPT = rf"""{_OURS}[ -z "$GIT_DIR" ] || export GIT_WORK_TREE="$PWD"
git diff --cached --name-only -z | tr '\0' '\n' | sed -n 's|\.carnet/studies/.*|.|p' | sort -u |
while IFS= read -r project; do
    [ -d "$project/.carnet/local/sharing" ] || continue
    (cd "./$project" && exec {shlex.quote(sys.executable)} -P -m {COMMAND} >/dev/null)
    [ $? -ne {STOP} ] || exit 1
done
"""


class CommitHook:
    """It is `pre-commit`, or `commit-msg` where a person has that one already."""

    def __init__(self, folder: Path) -> None:
        repository = Repository.around(folder)
        hooks = repository and _hooks_folder(repository, *stamps([f"{repository.common}/config"]).values())
        paths = [hooks / name for name in _NAMES] if hooks else []
        husky = [hooks.parent / _NAMES[0]] if hooks and hooks.name == "_" else []  # Its stubs run the folder above.
        self.installed = next((path for path in (*husky, *paths) if _checks(path, is_sourced=path in husky)), None)
        """Carnet's own, or a person's that calls it."""
        # A `core.hooksPath` serves other repositories or other people, so nothing is written there.
        is_local = repository and hooks == repository.common.resolve() / "hooks"
        self._free = next(filter(_can_take, paths), None) if is_local and not self.installed else None

    @property
    def is_possible(self) -> bool:
        return bool(self.installed or self._free)

    @property
    def is_late(self) -> bool:
        """Git has chosen what to commit by the time that it runs, so it can only stop the commit."""
        return bool(self.installed and self.installed.name != _NAMES[0])

    def install(self) -> Path | None:
        """Where it wrote the hook, if it had to."""
        if not (path := self._free):
            return None
        with disk.explained("install the git hook"):
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(os.fsencode(_SCRIPT))
            path.chmod(0o755)
        return path


@lru_cache(maxsize=16)
def _hooks_folder(repository: Repository, config_stamp: str) -> Path | None:
    named = git(repository.root, "rev-parse", "--git-path", "hooks")
    return (repository.root / named.removesuffix("\n")).resolve() if named else None


def _checks(path: Path, *, is_sourced: bool) -> bool:
    text = _text_of(path)
    calls = any(COMMAND in line.partition("#")[0] for line in text.splitlines())
    return (text == _SCRIPT if text.startswith(_OURS) else calls) and (is_sourced or os.access(path, os.X_OK))


def _can_take(path: Path) -> bool:
    if os.path.lexists(path):
        return _text_of(path).startswith(_OURS) and os.access(path, os.W_OK)
    return os.access(path.parent if path.parent.exists() else path.parents[1], os.W_OK)


def _text_of(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
