"""`%load_ext carnet_cells` records each later cell as a step in Carnet's notebook.

`carnet jupyter` writes this file, for a kernel whose environment lacks Carnet. It needs only Python 3.8's standard
library. It reports what each cell does to the installed `carnet`, which keeps the record.
"""

from __future__ import annotations

import base64
import importlib.util
import json
import logging
import os
import shutil
import subprocess
import sys
import threading
import traceback
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

PROTOCOL = 1
FIGURES = {"image/png": "png", "image/jpeg": "jpg", "image/svg+xml": "svg"}

log = logging.getLogger("carnet")


def load_ipython_extension(shell: Any) -> None:
    Kernel(shell, _InstalledCarnet())


def unload_ipython_extension(shell: Any) -> None:
    shell.carnet_kernel.stop()


class Channel(Protocol):
    """The way to Carnet's recorder. An event is the name of one of its methods."""

    def tell(self, event: str, **facts: Any) -> None: ...

    def ask(self, event: str, **facts: Any) -> dict[str, Any]:
        """Wait until it is dealt with. The reply may be an `error`."""

    def close(self) -> None: ...


class Kernel:
    """One kernel's session. A fault in the record is logged, and never stops a cell."""

    def __init__(self, shell: Any, channel: Channel) -> None:
        greeting = channel.ask("greet", protocol=PROTOCOL)
        if "error" in greeting:
            channel.close()
            raise RuntimeError(greeting["error"])
        if earlier := getattr(shell, "carnet_kernel", None):
            earlier.stop()
        shell.carnet_kernel = self
        self._shell, self._channel, self._hook = shell, channel, _module_at(greeting["hook"])
        self._watching: ExitStack | None = None
        self._depth = self._count = 0
        self._busy = threading.RLock()
        self._pid = os.getpid()
        sys.addaudithook(self._hook.audit_hook(self._report))  # It cannot be removed, and is idle between cells.
        shell.events.register("pre_run_cell", self._begin)
        shell.events.register("post_run_cell", self._end)
        print(f"Carnet records each cell in the study “{greeting['study']}”.")

    def stop(self) -> None:
        self._end(None)
        self._shell.events.unregister("pre_run_cell", self._begin)
        self._shell.events.unregister("post_run_cell", self._end)
        self._shell.carnet_kernel = None
        self._channel.close()

    def _begin(self, info: Any) -> None:
        self._depth += 1  # `%%capture` runs a cell within a cell.
        if self._depth > 1 or not info.raw_cell.strip():
            return
        shell, python = self._shell, info.raw_cell
        with suppress(SyntaxError):
            python = shell.transform_cell(python)
        place = {"folder": str(Path.cwd()), "environment": dict(os.environ)}
        reply = self._channel.ask("begin", source=info.raw_cell, python=python, number=self._count + 1, **place)
        if "error" in reply:
            log.warning("Carnet is not recording this cell. %s", reply["error"])
            return
        with ExitStack() as watching:
            for name, value in reply["environment"].items():
                _set_variable(watching, name, value)
            for stream in (sys.stdout, sys.stderr):
                _listen(watching, stream, "write", lambda text: self._tell("printed", text=str(text)))
            _listen(watching, shell.display_pub, "publish", self._shown)
            _listen(watching, shell.displayhook, "write_format_data", self._shown)
            self._watching = watching.pop_all()

    def _end(self, result: Any) -> None:
        self._depth = max(0, self._depth - 1)
        # Versions of IPython differ on whether the shell's own count has moved on when a cell begins.
        if not self._depth and result and result.info.store_history and result.execution_count:
            self._count = result.execution_count
        if self._depth or self._watching is None:
            return
        with self._busy:
            self._watching.close()
            self._watching = None
        error = result and (result.error_before_exec or result.error_in_exec)
        reply = self._channel.ask(
            "end",
            state="cancelled" if isinstance(error, KeyboardInterrupt) else "failed" if error else "completed",
            error=f"{type(error).__name__}: {error}" if error else "",
            interpreter=[sys.executable, *self._hook.libraries()],
            not_data=[str(name) for name, value in list(self._shell.user_ns.items()) if not _holds_data(value)],
        )
        if "error" in reply:
            log.warning("Carnet could not record how this cell ended. %s", reply["error"])

    def _report(self, *words: str) -> None:
        if self._watching and os.getpid() == self._pid and not _is_carnets_own_doing():
            with self._busy:
                if self._watching:
                    self._channel.ask("used", words=words)

    def _tell(self, event: str, **facts: Any) -> None:
        if os.getpid() == self._pid:
            self._channel.tell(event, **facts)

    def _shown(self, data: dict[str, Any], *_: Any, **__: Any) -> None:
        form = next((form for form in FIGURES if form in data), None)
        if form is None:
            self._tell("printed", text=f"{data.get('text/plain', '')}\n")
            return
        image = data[form]
        if isinstance(image, str) and "svg" in form:
            image = image.encode(errors="replace")
        self._tell("drew", form=form, image=base64.b64encode(image).decode() if isinstance(image, bytes) else image)


class _InstalledCarnet:
    """Lines of JSON, to and from `carnet jupyter --serve`. Replies are numbered: an interrupt leaves one unread."""

    def __init__(self) -> None:
        usual = os.pathsep.join([*os.get_exec_path(), str(Path("~/.local/bin").expanduser())])
        program = os.environ.get("CARNET_COMMAND") or shutil.which("carnet", path=usual)
        if not program:
            raise RuntimeError("There is no `carnet` on this kernel's PATH. Set CARNET_COMMAND to its path.")
        own = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")}
        self._process: Any = subprocess.Popen(
            [program, "jupyter", "--serve"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=own,
            start_new_session=True,  # Interrupting the kernel must not stop it.
        )
        self._asked = 0

    def tell(self, event: str, **facts: Any) -> None:
        self._send(event, facts, None)

    def ask(self, event: str, **facts: Any) -> dict[str, Any]:
        self._asked += 1
        self._send(event, facts, self._asked)
        for line in self._process.stdout:
            with suppress(ValueError):
                number, reply = json.loads(line)
                if number == self._asked:
                    return dict(reply)
        return {"error": "`carnet` has stopped. Start it again with `%reload_ext carnet_cells`."}

    def close(self) -> None:
        with suppress(OSError):
            self._process.stdin.close()
        self._process.stdout.close()

    def _send(self, event: str, facts: dict[str, Any], number: int | None) -> None:
        with suppress(OSError, RuntimeError):  # The first line break ends a line that an interrupt cut short.
            self._process.stdin.write(f"\n{json.dumps([number, event, facts], default=str)}\n".encode())
            self._process.stdin.flush()


def _module_at(path: str) -> Any:
    spec: Any = importlib.util.spec_from_file_location("carnet_hook", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _set_variable(watching: ExitStack, name: str, value: str) -> None:
    if outer := os.environ.get(name):
        watching.callback(os.environ.update, {name: outer})
    watching.callback(os.environ.pop, name, None)
    os.environ[name] = value


def _listen(watching: ExitStack, owner: Any, method: str, listener: Any) -> None:
    """IPython has no event for output, and itself records it by wrapping these methods."""
    original, is_listening = getattr(owner, method), True

    def wrapped(*positional: Any, **named: Any) -> Any:
        if is_listening:
            listener(*positional, **named)
        return original(*positional, **named)

    def stop() -> None:
        nonlocal is_listening
        is_listening = False  # Something else may have wrapped it since, and then it stays in place.
        if getattr(owner, method) is wrapped:
            setattr(owner, method, original)

    setattr(owner, method, wrapped)
    watching.callback(stop)


def _holds_data(value: object) -> bool:
    return not issubclass(type(value), ModuleType) and not str(type(value).__module__).startswith("carnet.")


def _is_carnets_own_doing() -> bool:
    """Carnet opens files to cite them and to check their freshness, and none of that is the cell's work."""
    callers = islice(traceback.walk_stack(sys._getframe(1)), 2, None)  # From beyond the hook and its report.
    return any(str(frame.f_globals.get("__name__")).startswith("carnet.") for frame, _ in callers)
