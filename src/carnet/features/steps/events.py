"""What an observer tells, and whom it tells."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from carnet.base import processes

Language = Literal["Python", "R"]


class Place(NamedTuple):
    """A path as a process gave it, and the folder that it is relative to."""

    folder: str
    given: str

    @property
    def path(self) -> str:
        return os.path.join(self.folder, self.given)  # noqa: PTH118 - called for every file that a command opens

    @property
    def is_absolute(self) -> bool:
        return self.given.startswith("/")


class Witness(Protocol):
    """The process waits while one of these runs, so a file that it is about to use is still as it found it."""

    def reading(self, place: Place) -> None: ...

    def updating(self, place: Place) -> None:
        """It is opened for writing, and keeps what it holds."""

    def writing(self, place: Place) -> None:
        """It is about to be replaced, unless that fails."""

    def wrote(self, place: Place) -> None: ...

    def moved(self, old: Place, new: Place) -> None: ...

    def made_folder(self, place: Place) -> None: ...

    def ran(self, language: Language, program: str, library: str | None = None) -> None:
        """An interpreter started, or looked into a folder of packages."""


class Observer:
    """Starts one command, and tells a witness what it does with files."""

    def __init__(self, witness: Witness) -> None:
        self.witness = witness
        self.gaps: list[str] = []
        self._telling = threading.Lock()
        self._is_over = False

    def start(self, command: Sequence[str], *, env: Mapping[str, str], **options: Any) -> processes.Process:
        raise NotImplementedError

    def finish(self) -> None:
        """Call once the command has ended. From then on the witness is told nothing."""
        with self._telling:
            self._is_over = True

    def _tell(self, report: Callable[[bytes], None], message: bytes) -> None:
        with self._telling:
            try:
                if not self._is_over:
                    report(message)
            except Exception as error:  # The command is waiting, and must go on whatever befalls its record.
                self._is_over = True
                self.gaps.append(f"Observation stopped early: {error}")
