"""Observing a command through its system calls, in step with it.

A script may read a file and overwrite it a microsecond later, so a log that is read afterwards comes too late. Here
strace writes to a pipe that holds a single packet, and each packet is looked at with tee(2) before it is taken out.
Until then strace cannot write the next, and so cannot let the command return from the call that it is in.
"""

import ctypes
import errno
import fcntl
import os
import re
import shutil
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from carnet.base import processes
from carnet.features.steps.environment import Language
from carnet.features.steps.footprint import Footprint, Observer, Place

_OPENS = ("open", "openat", "openat2", "creat")
_MOVES = ("rename", "renameat", "renameat2", "link", "linkat")
_CALLS = (*_OPENS, *_MOVES, "truncate", "mkdir", "mkdirat", "execve")
# A "?" spares a call that this architecture lacks. With -I4 no signal ends the tracer, without which the filter
# would fail every traced call.
_OPTIONS = ("-f", "--seccomp-bpf", "-qq", "-I4", "-s0", "-esignal=none", "-etrace=?" + ",?".join(_CALLS))
_PACKET_BYTES = 4096
_PATIENCE_SECONDS = 0.5

_LINE = re.compile(rb"(?:\[pid +(\d+)\] )?(?:(\w+)\(|<\.\.\. \w+ resumed>)")
_PATH = re.compile(rb'(?:(\d+), )?"((?:[^"\\]|\\.)*)"')
_SUCCEEDED = re.compile(rb"\) += \d+\n")
_PYTHON = re.compile(r"(?:python|pypy)[\d.]*t?")
_LIBRARY = re.compile(r"(.*/(?:site|dist)-packages)/?$|(.*)/[^/]+/Meta/package\.rds$")


def can_trace() -> bool:
    """Containers, debuggers and hardened kernels can each rule it out, so it is tried."""
    if sys.platform != "linux" or not shutil.which("bash"):
        return False
    return processes.output_of(["strace", *_OPTIONS, "true"], seconds=5) is not None


class Strace(Observer):
    def __init__(self, footprint: Footprint) -> None:
        super().__init__(footprint)
        self._reader: threading.Thread | None = None
        self._first_pid = self._pid = 0
        self._on_success: dict[int, Callable[[], None]] = {}
        self._interpreters: dict[int, tuple[Language, str]] = {}

    def start(self, command: Sequence[str], *, env: Mapping[str, str], **options: Any) -> processes.Process:
        packets, log = os.pipe2(os.O_DIRECT | os.O_CLOEXEC)
        with ExitStack() as ours:
            ours.callback(os.close, log)
            fcntl.fcntl(log, fcntl.F_SETPIPE_SZ, _PACKET_BYTES)
            # Only an inherited pipe keeps its packets apart, so the log is strace's stderr, and bash gives the
            # command its own back. With -DDD the command is Carnet's child, and the tracer stands aside.
            stderr = os.dup(options.pop("stderr"))
            ours.callback(os.close, stderr)
            os.set_inheritable(stderr, True)
            shell = [shutil.which("bash") or "bash", "-pc", f'exec -- "$@" 2>&{stderr} {stderr}>&-', "carnet"]
            traced = [shutil.which("strace") or "strace", "-DDD", *_OPTIONS, *shell, *command]
            kept = [stderr] if options["close_fds"] else []
            process = processes.start(traced, env=env, stderr=log, pass_fds=kept, **options)
        self._first_pid = process.pid
        self._reader = threading.Thread(target=self._follow, args=[packets], name="strace", daemon=True)
        self._reader.start()
        return process

    def finish(self) -> None:
        if self._reader:
            self._reader.join(_PATIENCE_SECONDS)
            if self._reader.is_alive():
                self.gaps.append("It left a process running, and what that did afterwards is not recorded.")
        super().finish()

    def _follow(self, packets: int) -> None:
        tee = ctypes.CDLL(None, use_errno=True).tee
        copies, copy = os.pipe()
        with open(packets, "rb", 0) as taken, open(copies, "rb", 0) as seen, open(copy, "wb", 0):  # noqa: PTH123
            while size := tee(packets, copy, _PACKET_BYTES, 0):
                if size > 0:
                    self._tell(self._report, seen.read(size))
                    taken.read(size)
                elif ctypes.get_errno() != errno.EINTR:
                    self.gaps.append(f"Observation stopped early: {os.strerror(ctypes.get_errno())}.")
                    return

    def _report(self, packet: bytes) -> None:
        """A packet is a call's start, or its end. Another process's calls may come between the two."""
        if line := _LINE.match(packet):
            # strace leaves out the id of a process that is alone.
            self._pid = int(line[1] or self._first_pid)
            if line[2]:
                self._on_success.pop(self._pid, None)
                self._entering(line[2].decode(), packet[line.end() :])
        if _SUCCEEDED.search(packet) and (report := self._on_success.pop(self._pid, None)):
            report()

    def _entering(self, call: str, arguments: bytes) -> None:
        found = list(_PATH.finditer(arguments))
        try:
            place, *others = (self._place(path[1], path[2]) for path in found[: 1 + (call in _MOVES)])
        except (OSError, ValueError):
            return  # The process was killed, or named no path.
        flags = arguments[found[0].end() :]
        if call in _MOVES and others:
            self._on_success[self._pid] = partial(self.footprint.moved, place, others[0])
        elif call.startswith("mkdir"):
            self._on_success[self._pid] = partial(self.footprint.made_folder, place)
        elif call == "execve":
            self.footprint.reading(place)
            self._on_success[self._pid] = self._started
        elif call in ("creat", "truncate") or b"O_TRUNC" in flags or b"O_EXCL" in flags:
            self._on_success[self._pid] = partial(self.footprint.wrote, place)
        elif b"O_RDONLY" not in flags:
            self.footprint.updating(place)
        elif b"O_PATH" not in flags:
            self._opened(place)

    def _place(self, descriptor: bytes | None, quoted: bytes) -> Place:
        given = os.fsdecode(quoted.decode("unicode_escape").encode("latin-1") if b"\\" in quoted else quoted)
        if given.startswith("/"):
            return Place("/", given)
        link = f"fd/{descriptor.decode()}" if descriptor else "cwd"
        return Place(os.readlink(f"/proc/{self._pid}/{link}"), given)  # noqa: PTH115

    def _opened(self, place: Place) -> None:
        if (interpreter := self._interpreters.get(self._pid)) and (library := _LIBRARY.match(place.path)):
            self.footprint.ran(*interpreter, library[1] or library[2])
        else:
            self.footprint.reading(place)

    def _started(self) -> None:
        """The kernel knows the interpreter, whether a shebang, a shim or a link led to it."""
        self._interpreters.pop(self._pid, None)
        with suppress(OSError):
            program = os.readlink(f"/proc/{self._pid}/exe")  # noqa: PTH115
            if _PYTHON.fullmatch(program.rpartition("/")[2]):
                self._interpreters[self._pid] = "Python", program
            elif program.endswith("/exec/R"):
                self._interpreters[self._pid] = "R", program
        if self._pid in self._interpreters:
            self.footprint.ran(*self._interpreters[self._pid])
