"""Asking before a command or an edit. The question is in the transcript, so it can be answered from any process."""

from pathlib import Path
from typing import Literal

from carnet.base import disk
from carnet.base.errors import Conflict
from carnet.core.jobs import is_running, job_file
from carnet.core.notebook import Notebook
from carnet.core.operations import Ref, operation
from carnet.features.chat.transcript import Event, events_of
from carnet.store.record import is_id

Action = Literal["commands", "edits"]
Verdict = Literal["yes", "no", "all"]
"""`all` allows it, and every other action of its sort until the turn ends."""


def verdict_file(notebook: Notebook, turn: str, question: str) -> Path:
    return job_file(notebook, turn, f"{question}.verdict")


def open_question(notebook: Notebook, turn: str, events: list[Event]) -> Event | None:
    last = events[-1] if events else None
    if last and last.type == "question" and is_id(last.id or "") and is_running(notebook, turn):
        return None if verdict_file(notebook, turn, last.id or "").exists() else last
    return None


@operation("POST", "/turns/{id}/questions/{question}/{verdict}", people_only=True)
def answer_question(notebook: Notebook, id: Ref, question: Ref, verdict: Verdict) -> Event:
    """Allow or refuse the command or edit that a running turn asks about."""
    turn = notebook.record(id)
    with disk.explained("give the answer"), disk.locked(verdict_file(notebook, turn.id, "any").parent):
        asked = open_question(notebook, turn.id, list(events_of(notebook, turn)))
        if not asked or asked.id != question:
            raise Conflict("That question is no longer open.")
        disk.write_whole(verdict_file(notebook, turn.id, question), verdict.encode())
    return asked
