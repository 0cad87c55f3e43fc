"""The pre-commit hook, which decides again what may go at the moment that it would: a file may be ignored later."""

import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from carnet.store.repository import Repository, git

STOP = 3
"""The exit status of `carnet share --check` that stops a commit. No other does, so a missing Carnet stops none."""
COMMAND = "carnet share --check"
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
    def __init__(self, folder: Path) -> None:
        repository = Repository.around(folder)
        named = git(folder, "rev-parse", "--git-path", "hooks/pre-commit") if repository else None
        self.path = (folder / named.removesuffix("\n")).resolve() if named else None
        # A `core.hooksPath` serves other repositories or other people, so nothing is written there.
        self._is_local = bool(repository and self.path == repository.common.resolve() / "hooks" / "pre-commit")

    @property
    def is_installed(self) -> bool:
        """Carnet's own, or a person's that calls it."""
        text = self._text()
        is_ours = text.startswith(_OURS)
        return (text == _SCRIPT if is_ours else COMMAND in text) and os.access(self.path or "", os.X_OK)

    @property
    def can_install(self) -> bool:
        return bool(self.path and self._is_local and (not self.path.exists() or self._text().startswith(_OURS)))

    def install(self) -> bool:
        """Whether it is there now."""
        if self.path and self.can_install and not self.is_installed:
            with suppress(OSError):
                self.path.parent.mkdir(exist_ok=True)
                self.path.write_bytes(os.fsencode(_SCRIPT))
                self.path.chmod(0o755)
        return self.is_installed

    def _text(self) -> str:
        try:
            return os.fsdecode(self.path.read_bytes()) if self.path else ""
        except OSError:
            return ""
