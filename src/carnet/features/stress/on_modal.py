"""Running on Modal: a Sandbox for each specification, with no network, and always terminated."""

import json
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from carnet.base import extras
from carnet.base.errors import BadInput, Unavailable
from carnet.base.progress import Progress
from carnet.core.jobs import Job
from carnet.core.notebook import Notebook
from carnet.features.costs.accounting import begin_call, check_budget, dollars, end_call
from carnet.features.stress import workbench
from carnet.features.stress.backend import Backend, Terms
from carnet.features.stress.workbench import PYTHON, ScriptExit, Workbench

if TYPE_CHECKING:
    import modal

PYTHON_VERSION = "3.12"
CORES, MEMORY_MIB = 1.0, 4096
# Modal's list prices for Sandboxes in 2026. It bills the greater of request and use, so the request is also the limit.
USD_A_SECOND = CORES * 0.00003942 + MEMORY_MIB / 1024 * 0.00000672
_GRACE_SECONDS = 60
_POLL_SECONDS = 0.25
_BILLED_AS = "Modal sandboxes"
_INPUTS, _WORKBENCH = "/carnet/inputs", "/carnet/workbench.py"


class Modal(Backend):
    @property
    def _lifetime(self) -> int:
        """Modal ends a sandbox after this many seconds, even if Carnet is gone."""
        return math.ceil(self.design.timeout_seconds) + _GRACE_SECONDS

    @property
    def _most_usd(self) -> float:
        return self.specifications * self._lifetime * USD_A_SECOND

    def terms(self, notebook: Notebook) -> Terms:
        extras.require("modal", "Running on Modal")
        if self.design.interpreter != PYTHON:
            raise BadInput("Only Python scripts run on Modal.", "Run this one on `local` or `dask`.")
        check_budget(notebook, _BILLED_AS, self._most_usd)
        packages = ", ".join(self.design.packages) or "no packages"
        return Terms(
            where=f"Modal, {self.at_once} sandboxes at a time, each with {CORES:g} core, {MEMORY_MIB // 1024} GiB, "
            f"no network, Python {PYTHON_VERSION} and {packages}",
            leaves="The script, the inputs and the specifications go to Modal, which may keep the files in its cache.",
            cost=f"{dollars(self._most_usd)} at list prices, if every sandbox lasts its {self._lifetime:,} s. "
            "Building the image is extra.",
            caution="Carnet's use of Modal was tested against a stand-in only, and never live.",
        )

    @contextmanager
    def opened(self, job: Job[Any], bench: Workbench) -> Iterator[None]:
        held = begin_call(job.study, job.id, "stress-test", _BILLED_AS, self._most_usd)
        self._stopping = threading.Event()
        self._changed = threading.Condition()
        self._alive, self._seconds = 0, 0.0
        try:
            job.tell(Progress("Building the image"))
            self._fresh = [partial(self._run, *self._prepared(bench))] * self.at_once
            yield
        finally:
            with self._changed:
                self._stopping.set()
                self._changed.wait_for(lambda: not self._alive, _GRACE_SECONDS)
                seconds = self._seconds + self._alive * self._lifetime
            # Only Modal knows the bill, so the budget goes on holding the most that it can be.
            end_call(job.study, held, "completed", most_usd=seconds * USD_A_SECOND)

    def _prepared(self, bench: Workbench) -> "tuple[modal.App, modal.Image]":
        import modal

        try:
            app = modal.App.lookup("carnet", create_if_missing=True)
            image = modal.Image.debian_slim(python_version=PYTHON_VERSION)
            image = (image.uv_pip_install(*self.design.packages) if self.design.packages else image).build(app)
        except modal.exception.Error as error:
            raise Unavailable(
                f"Modal refused: {error}", "Check the packages, and sign in with `modal setup`."
            ) from error
        return app, image.add_local_file(workbench.__file__, _WORKBENCH).add_local_dir(bench.inputs, _INPUTS)

    def _run(self, app: "modal.App", image: "modal.Image", spec: str) -> ScriptExit:
        import modal

        with self._changed:
            if self._stopping.is_set():
                return {"state": "cancelled", "reason": "It had not started."}
            self._alive += 1
        began, seconds = time.monotonic(), float(self._lifetime)
        try:
            sandbox = modal.Sandbox.create(
                app=app,
                image=image,
                timeout=self._lifetime,
                cpu=(CORES, CORES),
                memory=(MEMORY_MIB, MEMORY_MIB),
                block_network=True,
            )
            try:
                return self._attempt(sandbox, spec) | {"worker": sandbox.object_id}
            finally:
                with suppress(modal.exception.Error):  # Its lifetime ends it then, and is what the budget holds.
                    sandbox.terminate()
                    seconds = min(seconds, time.monotonic() - began)
        finally:
            with self._changed:
                self._alive -= 1
                self._seconds += seconds
                self._changed.notify_all()

    def _attempt(self, sandbox: "modal.Sandbox", spec: str) -> ScriptExit:
        process = sandbox.exec("python", _WORKBENCH, _INPUTS, json.dumps(self.order() | {"withheld": []}), spec)
        while (status := process.poll()) is None:
            if self._stopping.wait(_POLL_SECONDS):
                return {"state": "cancelled", "reason": "It was stopped while it ran."}
        if status:
            return {"reason": f"The sandbox ended with status {status}.", "log": process.stderr.read()}
        ending: ScriptExit = json.loads(process.stdout.read())
        return ending
