"""Progress and live text from long work."""

from collections.abc import Callable
from typing import Literal, NamedTuple


class Progress(NamedTuple):
    label: str
    done: int = 0
    total: int | None = None
    unit: Literal["bytes", "items"] = "items"


class Text(NamedTuple):
    """A piece of live output. With `replaces`, it stands for all of its channel so far."""

    channel: Literal["thinking", "answer"]
    text: str
    replaces: bool = False


Watcher = Callable[[Progress | Text], None]


def unwatched(update: Progress | Text) -> None:
    """The watcher of work that nobody watches."""
