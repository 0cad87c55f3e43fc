"""Taking turns at work that may hold a lock for an hour."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from carnet.base import disk
from carnet.base.progress import Progress, Watcher


@contextmanager
def turn_at(folder: Path, watch: Watcher) -> Iterator[None]:
    """Like disk.locked, but the wait shows, and can be cancelled."""
    with disk.opened(disk.make_folder(folder)) as descriptor:
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                watch(Progress("Waiting for another command that is fetching the same"))
                time.sleep(0.1)
        yield
