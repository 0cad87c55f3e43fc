"""Running on a Dask cluster, whose workers need neither Carnet nor a shared disk.

Dask would rerun a lost worker's task elsewhere. So each task is bound to one worker, and to a workbench that only that
very process holds: it cannot run twice, and its loss is recorded as an attempt.
"""

import inspect
import pickle
import sys
import threading
import time
import types
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from carnet.base import disk, extras, limits, processes
from carnet.base.errors import Unavailable
from carnet.base.progress import Progress
from carnet.base.secrets import is_secret_variable
from carnet.core.jobs import Job
from carnet.core.notebook import Notebook
from carnet.features.stress import workbench
from carnet.features.stress.backend import Backend, Slot, Terms
from carnet.features.stress.workbench import Order, ScriptExit, Workbench
from carnet.store.record import new_id

_CONNECT_SECONDS = 20
_FETCH_SECONDS = 60
_LOOK_SECONDS = 0.25
_PARCEL_BYTES = 16 * limits.MIB


@dataclass
class _Worker:
    address: str
    module: str = field(default_factory=lambda: f"carnet_workbench_{new_id()}")
    gone: threading.Event = field(default_factory=threading.Event)
    slots: int = 0


def _remote() -> Callable[..., Any]:
    # A nested function is pickled whole, and not as a name for the worker to import.
    def stress(module: str, method: str, *arguments: Any) -> Any:
        if method == "open":
            loaded = sys.modules[module] = types.ModuleType(module)
            return exec(f"{arguments[0]}\nbench = Workbench()", vars(loaded))
        loaded = sys.modules.pop(module) if method == "close" else sys.modules[module]
        return getattr(loaded.bench, method)(*arguments)

    return stress


class Dask(Backend):
    def terms(self, notebook: Notebook) -> Terms:
        extras.require("cluster", "Running on Dask")
        if not (scheduler := self.design.scheduler):
            return Terms(f"A Dask cluster of {self.at_once} workers, started on this machine")
        return Terms(
            where=f"The Dask cluster at {scheduler}, at most {self.at_once:,} at a time",
            leaves=f"The script, the inputs and the specifications go to {scheduler} and its workers"
            + ("." if scheduler.startswith("tls://") else ", unencrypted."),
            cost="Whatever the cluster charges, which Carnet cannot know.",
            caution="This is no sandbox. The script has the workers' permissions, and Dask trusts its scheduler "
            "to run code on this machine.",
        )

    @contextmanager
    def opened(self, job: Job[Any], bench: Workbench) -> Iterator[None]:
        from distributed import Client

        self._job, self._inputs = job, bench.inputs
        self._workers: dict[str, _Worker] = {}
        self._next_look = 0.0
        job.tell(Progress("Reaching the cluster"))
        with ExitStack() as held:
            scheduler = self.design.scheduler
            address, security = (scheduler, None) if scheduler else held.enter_context(_own_cluster(self.at_once))
            connect: Any = partial(Client, security=security, timeout=_CONNECT_SECONDS, set_as_default=False)
            with self._explained():
                self._client = held.enter_context(connect(address))
            held.callback(self._wind_down)
            yield

    def new_slots(self) -> list[Slot]:
        if time.monotonic() < self._next_look:
            return []
        self._next_look = time.monotonic() + _LOOK_SECONDS
        with self._explained():
            threads: dict[str, int] = self._client.nthreads()
        for worker in list(self._workers.values()):
            if worker.address not in threads or worker.gone.is_set():
                self._workers.pop(worker.address).gone.set()
                self._close(worker)
        room = self.at_once - sum(worker.slots for worker in self._workers.values())
        if not room or not (address := next((one for one in threads if one not in self._workers), None)):
            return []
        worker = self._workers[address] = _Worker(address, slots=min(room, threads[address]))
        try:
            order = self._equip(worker)
        except Exception:
            worker.gone.set()
            with self._explained():
                time.sleep(_LOOK_SECONDS)
                if address in self._client.nthreads():  # It is there and refuses, so it would again.
                    raise
            return []
        self._next_look = 0  # Others may be waiting.
        return [partial(self._run, worker, order)] * worker.slots

    def _equip(self, worker: _Worker) -> Order:
        self._call(worker, "open", inspect.getsource(workbench))
        for parcel in _parcels(self._inputs):
            self._job.tell(Progress("Sending the inputs to a worker"))
            self._call(worker, "receive", parcel)
        order = self.order()
        if self.design.scheduler:  # Its workers have variables of their own.
            order["withheld"] = list(filter(is_secret_variable, self._call(worker, "variables")))
        return order

    def _run(self, worker: _Worker, order: Order, spec: str) -> ScriptExit:
        bound = {"workers": [worker.address], "allow_other_workers": False, "retries": 0, "pure": False}
        # As a partial, so that Dask does not look into the arguments for tasks of its own.
        task = self._client.submit(partial(_remote(), worker.module, "run", order, spec), **bound)
        # Not `result` with a short timeout, which can raise if the task ends at that very moment.
        done = threading.Event()
        task.add_done_callback(lambda _: done.set())
        try:
            while not worker.gone.is_set():
                if done.wait(_LOOK_SECONDS):
                    ending: ScriptExit = task.result(timeout=_FETCH_SECONDS)
                    return ending | {"worker": worker.address}
        except BaseException as error:  # Dask tells of a lost worker in many ways, among them CancelledError.
            if task.status == "error" and isinstance(error, OSError):
                raise  # The script could not be started.
            worker.gone.set()
        finally:
            task.release()
        if self._job.is_cancelled():
            return {"state": "cancelled", "reason": "It was stopped while it ran.", "worker": worker.address}
        return {"state": "lost", "reason": "Its worker went away. It was not run again.", "worker": worker.address}

    def _wind_down(self) -> None:
        if self._client.status == "running":  # Or else each call would wait in vain.
            for worker in self._workers.values():
                with suppress(Exception):
                    self._call(worker, "stop")
            deadline = time.monotonic() + 2  # For the stopped attempts to bring their logs.
            while self._client.futures and time.monotonic() < deadline:
                time.sleep(0.02)
        for worker in self._workers.values():
            worker.gone.set()
            self._close(worker)

    def _close(self, worker: _Worker) -> None:
        with suppress(Exception):  # A worker that has died cleans up by itself.
            if self._client.status == "running" and worker.address in self._client.nthreads():
                self._call(worker, "close")

    def _call(self, worker: _Worker, method: str, *arguments: Any) -> Any:
        return self._client.run(_remote(), worker.module, method, *arguments, workers=[worker.address])[worker.address]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            cause = f"The Dask cluster at {self.design.scheduler or 'this machine'} failed: {error}"
            raise Unavailable(cause, "Check that it runs, with this machine's versions of Python and Dask.") from error


@contextmanager
def _own_cluster(workers: int) -> Iterator[tuple[str, Any]]:
    command = [sys.executable, "-P", "-m", "carnet.features.stress.cluster", str(workers)]
    with processes.start(command, stdin=processes.PIPE, stdout=processes.PIPE, start_new_session=True) as process:
        assert process.stdout
        try:
            if not process.stdout.peek(1):  # type: ignore[attr-defined]
                raise Unavailable("The local Dask cluster did not start.", "Run on `local` instead.")
            yield pickle.load(process.stdout)
        finally:
            assert process.stdin
            process.stdin.close()
            processes.wait_for(process, 3)
            processes.end_tree(process.pid, patience_seconds=0)


def _parcels(folder: Path) -> Iterator[list[tuple[str, bytes]]]:
    """Every file in pieces, so that neither a large one nor many small ones cost much."""
    parcel: list[tuple[str, bytes]] = []
    size = 0
    for path in filter(Path.is_file, folder.rglob("*")):
        name = str(path.relative_to(folder))
        parcel.append((name, b""))  # An empty file has no chunk.
        with path.open("rb") as file:
            for chunk in disk.chunks_of(file):
                parcel.append((name, chunk))
                if (size := size + len(chunk)) >= _PARCEL_BYTES:
                    yield parcel
                    parcel, size = [], 0
    yield parcel
