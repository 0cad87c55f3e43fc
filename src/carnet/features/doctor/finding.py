"""What one check found."""

from collections.abc import Callable
from typing import Literal

from pydantic import Field

from carnet.base.errors import CarnetError
from carnet.base.model import Model

State = Literal["ok", "absent", "failed"]


class Finding(Model):
    name: str
    state: State = Field(description="`absent` is an optional part that is not there, and fails nothing.")
    detail: str
    next_step: str = ""


class Absent(CarnetError):
    """An optional part is not there."""


def finding(name: str, check: Callable[[], str]) -> Finding:
    """A check says what it saw, or raises."""
    try:
        return Finding(name=name, state="ok", detail=check())
    except CarnetError as error:
        state: State = "absent" if isinstance(error, Absent) else "failed"
        return Finding(name=name, state=state, detail=error.cause, next_step=error.next_step)
