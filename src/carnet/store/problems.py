"""What can be wrong with a notebook's files, and where."""

import hashlib
from pathlib import Path
from typing import Literal

from pydantic import Field

from carnet.base.model import Model
from carnet.store.journal import Line
from carnet.store.layout import JournalName

ProblemKind = Literal["damaged", "torn", "closed-off", "conflict", "chain", "file", "redaction", "excerpt", "format"]


class Problem(Model):
    study: str
    file: str = Field(description="Relative to the notebook's folder.")
    line: int | None
    kind: ProblemKind
    message: str

    @classmethod
    def at(cls, journal: JournalName, line: Line, kind: ProblemKind, message: str) -> "Problem":
        return cls(study=journal.study, file=str(journal), line=line.number, kind=kind, message=message)

    @property
    def harmless(self) -> bool:
        """A torn line was never acknowledged and an excerpt never whole, so nothing that was promised is lost."""
        return self.kind in ("torn", "closed-off", "excerpt")

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}" if self.line else f"{self.file}: {self.message}"


def problem_of(journal: JournalName, line: Line) -> Problem | None:
    """What is wrong with a line taken by itself. A line with a problem counts as no record."""
    if line.record and line.record.study != journal.study:
        return Problem.at(journal, line, "damaged", f"This line belongs to another study, {line.record.study}.")
    if not line.damage:
        return None
    if line.is_of_later_format:
        return Problem.at(journal, line, "format", f"This line {line.damage}. Upgrade Carnet to open its study.")
    if line.torn:
        kind: ProblemKind = "closed-off" if line.closed_off else "torn"
        return Problem.at(journal, line, kind, "This line is a fragment, left by a write that was torn off.")
    return Problem.at(journal, line, "damaged", f"This line {line.damage}, so it is left out.")


def file_fault(path: Path) -> str | None:
    """What is wrong with a retained file, whose name is the digest of its bytes."""
    if path.is_symlink() or not path.is_file():
        return "This retained file is missing."
    with path.open("rb") as file:
        is_intact = hashlib.file_digest(file, "sha256").hexdigest() == path.stem
    return None if is_intact else "This retained file was changed after it was written."


def conflict(journal: JournalName, line: Line, record_id: str) -> Problem:
    message = f"Another line holds a different record with the id {record_id}. That one is shown, and this is not."
    return Problem.at(journal, line, "conflict", message)
