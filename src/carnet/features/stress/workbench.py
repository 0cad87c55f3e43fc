"""Runs a script in a fresh folder of its inputs, once for each specification.

This file is sent to Dask's workers and to Modal, where Carnet is not installed, so it imports nothing of Carnet's.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal, TypedDict

SPEC, RESULT = "spec.json", "result.json"
PYTHON = "python"
"""As an interpreter, it stands for the Python that runs this file."""
_COPIED_BYTES = 64 * 2**20

# It hears which process groups live. When its input closes, even by `kill -9`, it ends them and removes the folder.
_GUARDIAN = """
import contextlib, os, shutil, sys
groups = set()
for line in sys.stdin:
    groups ^= {int(line)}
for group in groups:
    with contextlib.suppress(Exception):
        import psutil
        for child in psutil.Process(group).children(recursive=True):
            child.kill()
    with contextlib.suppress(OSError):
        os.killpg(group, 9)
shutil.rmtree(sys.argv[1], ignore_errors=True)
"""


class Order(TypedDict):
    """What is the same for every specification."""

    interpreter: str
    script: str
    seconds: float
    withheld: list[str]
    """Environment variables that the script must not see."""
    log_bytes: int
    result_bytes: int


class ScriptExit(TypedDict, total=False):
    status: int
    result: str
    """The file's bytes, as Latin-1."""
    log: str
    seconds: float
    worker: str
    state: Literal["failed", "timed-out", "cancelled", "lost"]
    """With a reason, where it did not run to its end."""
    reason: str


class Workbench:
    """Fill `inputs`, then call `run` from any number of threads."""

    def __init__(self, inputs: Path | None = None) -> None:
        self._root = Path(tempfile.mkdtemp(prefix="carnet-stress-"))
        self.inputs = inputs or self._root / "inputs"
        self._running: set[int] = set()
        self._is_stopped = False
        self._lock = threading.Lock()
        guardian = [sys.executable, "-I", "-c", _GUARDIAN, str(self._root)]
        self._guardian = subprocess.Popen(guardian, stdin=subprocess.PIPE, bufsize=0, start_new_session=True)

    def receive(self, pieces: list[tuple[str, bytes]]) -> None:
        """Append each piece to the input of that name."""
        for name, piece in pieces:
            (self.inputs / name).parent.mkdir(parents=True, exist_ok=True)
            with (self.inputs / name).open("ab") as file:
                file.write(piece)

    def variables(self) -> list[str]:
        return list(os.environ)

    def run(self, order: Order, spec: str) -> ScriptExit:
        began = time.monotonic()
        with tempfile.TemporaryDirectory(dir=self._root, ignore_cleanup_errors=True) as made:
            folder = Path(made)
            linked = self._furnish(folder)
            (folder / SPEC).write_text(spec)
            ending = self._execute(order, folder)
            if (folder / RESULT).is_file():
                with (folder / RESULT).open("rb") as result:
                    ending["result"] = result.read(order["result_bytes"] + 1).decode("latin-1")
        if changed := [name for name in linked if _stamp(self.inputs / name) != self._stamps[name]]:
            ending.update({"state": "failed", "reason": f"A script wrote to {changed[0]}, which all of them share."})
        ending.update({"seconds": round(time.monotonic() - began, 3), "worker": socket.gethostname()})
        return ending

    def stop(self) -> None:
        with self._lock:
            self._is_stopped = True
            for leader in self._running:
                _kill_tree(leader)

    def close(self) -> None:
        self.stop()
        with self._lock:
            self._guardian.communicate()

    @cached_property
    def _stamps(self) -> dict[str, tuple[int, int]]:
        """Each input's size and time, smallest first."""
        files = (path for path in self.inputs.rglob("*") if path.is_file())
        stamps = {str(path.relative_to(self.inputs)): _stamp(path) for path in files}
        return dict(sorted(stamps.items(), key=lambda entry: entry[1]))

    def _furnish(self, folder: Path) -> list[str]:
        """Each attempt has its own copies while they are cheap. Returns the inputs that are links instead."""
        room, linked = _COPIED_BYTES, []
        for name, (size, _) in self._stamps.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if (room := room - size) >= 0:
                shutil.copyfile(self.inputs / name, folder / name)
            else:
                (folder / name).symlink_to(self.inputs / name)
                linked.append(name)
        return linked

    def _execute(self, order: Order, folder: Path) -> ScriptExit:
        program = sys.executable if order["interpreter"] == PYTHON else order["interpreter"]
        environment = {name: value for name, value in os.environ.items() if name not in order["withheld"]}
        if Path(program).is_absolute():
            environment["PATH"] = f"{Path(program).parent}{os.pathsep}{environment.get('PATH', os.defpath)}"
        with self._lock:
            if self._is_stopped:
                return {"state": "cancelled", "reason": "It had not started."}
            process = subprocess.Popen(
                [program, f"./{order['script']}", "--spec", SPEC, "--output", RESULT],
                cwd=folder,
                env=environment | {"PWD": str(folder), "PYTHONUNBUFFERED": "1"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
            self._toggle(process.pid)
        tail = _Tail(process, order["log_bytes"])
        # Waiting with a timeout would poll, and cost a quick script more than it takes.
        deadline = time.monotonic() + order["seconds"]
        timer = threading.Timer(order["seconds"], _kill_tree, [process.pid])
        timer.start()
        status = process.wait()
        timer.cancel()
        with self._lock, suppress(OSError):
            self._toggle(process.pid)
            os.killpg(process.pid, signal.SIGKILL)  # Whatever it left running.
        ending: ScriptExit = {"status": status}
        if status == -signal.SIGKILL and self._is_stopped:
            ending.update({"state": "cancelled", "reason": "It was stopped while it ran."})
        elif status == -signal.SIGKILL and time.monotonic() >= deadline:
            ending.update({"state": "timed-out", "reason": f"It was stopped after {order['seconds']:g} s."})
        ending["log"] = tail.text()
        return ending

    def _toggle(self, leader: int) -> None:
        self._running ^= {leader}
        if (to_guardian := self._guardian.stdin) and not to_guardian.closed:
            to_guardian.write(b"%d\n" % leader)


class _Tail(threading.Thread):
    """The end of what a process prints, in constant memory."""

    def __init__(self, process: "subprocess.Popen[bytes]", size: int) -> None:
        super().__init__(daemon=True)
        self._pipe, self._size, self._kept = process.stdout, size, b""
        self.start()

    def run(self) -> None:
        assert self._pipe
        with self._pipe:
            while more := os.read(self._pipe.fileno(), 2**16):
                self._kept = (self._kept + more)[-self._size - 1 :]

    def text(self) -> str:
        self.join(1)  # A daemon that the script started may hold the pipe for ever.
        text = self._kept.decode(errors="replace")
        # Half a key could not be recognised, so the word at the cut goes too.
        return "[…] " + "".join(text.split(maxsplit=1)[1:]) if len(self._kept) > self._size else text


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _kill_tree(leader: int) -> None:
    """Its group, and the descendants that left it. Carnet and Dask bring psutil, and a sandbox is ended whole."""
    members = []
    with suppress(Exception):
        import psutil

        members = [child.pid for child in psutil.Process(leader).children(recursive=True)]
    for target in (-leader, *members):
        with suppress(OSError):
            os.kill(target, signal.SIGKILL)


if __name__ == "__main__":
    _inputs, _order, _spec = sys.argv[1:]
    print(json.dumps(Workbench(Path(_inputs)).run(json.loads(_order), _spec)))
