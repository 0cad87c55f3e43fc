"""Watching the project's files from the hook before a command to the hook after it, which is another process.

In between, `dd` holds the inotify descriptor. It waits to open a FIFO, and once the second hook opens the other end,
copies the kernel's queue into it and ends.
"""

import os
import select
import threading
from contextlib import suppress
from pathlib import Path

from carnet.base import disk, limits, processes
from carnet.base.errors import Unavailable
from carnet.features.steps.inotify import watching

_HELD_SECONDS = 60 * 60
"""No hook follows a command that was refused."""
_PATIENCE_SECONDS = 1


def start(project: Path, fifo: Path) -> list[str]:
    """The folders that are watched."""
    collect(fifo)
    with suppress(OSError, Unavailable), watching(project) as watch:
        if watch:
            os.mkfifo(fifo)
            holder = processes.start(
                ["timeout", str(_HELD_SECONDS), "dd", "bs=65536", f"of={fifo}"],
                stdin=watch.descriptor,
                stdout=processes.DEVNULL,
                stderr=processes.DEVNULL,
                cwd="/",
                start_new_session=True,
            )
            threading.Thread(target=holder.wait, daemon=True).start()
            return watch.folders
    return []


def collect(fifo: Path) -> bytes:
    """The events since `start`."""
    events = b""
    with suppress(FileNotFoundError), disk.opened(fifo, os.O_RDONLY | os.O_NONBLOCK) as source:
        while select.select([source], [], [], _PATIENCE_SECONDS)[0] and (more := os.read(source, limits.MIB)):
            events += more
        fifo.unlink()
    return events
