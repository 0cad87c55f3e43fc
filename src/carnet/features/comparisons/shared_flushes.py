"""Group commit, so that runs which end together do not queue for the disk one by one."""

import threading
from collections import deque
from concurrent.futures import Future

from carnet.core.notebook import Study
from carnet.store.record import Record


class SharedFlushes(Study):
    """A study for many threads. What they append while one flush is under way shares the next."""

    def __init__(self, study: Study) -> None:
        super().__init__(study.notebook, study.id)
        self._waiting: deque[tuple[tuple[Record, ...], Future[list[Record]]]] = deque()
        self._writing = threading.Lock()

    def append(self, *records: Record) -> list[Record]:
        mine: Future[list[Record]] = Future()
        self._waiting.append((records, mine))
        with self._writing:
            if not mine.done():
                group = [self._waiting.popleft() for _ in range(len(self._waiting))]
                try:
                    written = iter(super().append(*(record for some, _ in group for record in some)))
                    for some, future in group:
                        future.set_result([next(written) for _ in some])
                except BaseException as error:
                    for _, future in group:
                        future.set_exception(error)
        return mine.result()
