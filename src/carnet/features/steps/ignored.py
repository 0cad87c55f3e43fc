"""Asking git, one file at a time, whether it ignores it."""

import os
from pathlib import Path

from carnet.base import processes
from carnet.base.errors import Unavailable
from carnet.core.ignored import is_in_git


class GitIgnore:
    """One `git check-ignore` answers for a whole step."""

    def __init__(self, project: Path) -> None:
        self._project = project
        self._is_in_git = is_in_git(project)
        self._git: processes.Process | None = None

    def __contains__(self, name: str) -> bool:
        """Where git cannot say, as of a path beyond a link, the answer is the one that shares less."""
        if not self._is_in_git:
            return False
        try:
            _, _, pattern, _ = self._ask(f"./{name}")
        except (Unavailable, OSError, ValueError):
            self.close()
            return True
        return bool(pattern) and not pattern.startswith(b"!")

    def close(self) -> None:
        if self._git:
            self._git.communicate()
        self._git = None

    def _ask(self, name: str) -> list[bytes]:
        if self._git is None:
            command = ["git", "check-ignore", "--stdin", "-z", "--verbose", "--non-matching"]
            pipes = {"stdin": processes.PIPE, "stdout": processes.PIPE, "stderr": processes.DEVNULL, "bufsize": 0}
            env = os.environ | {"GIT_FLUSH": "1"}
            self._git = processes.start(command, cwd=self._project, env=env, start_new_session=True, **pipes)
        assert self._git.stdin
        assert self._git.stdout
        self._git.stdin.write(os.fsencode(name) + b"\0")
        answer = b""
        while answer.count(b"\0") < 4 and (more := self._git.stdout.read(65_536)):
            answer += more
        return answer.split(b"\0")[:-1]
