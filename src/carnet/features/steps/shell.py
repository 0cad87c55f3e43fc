"""Running a command as the shell would, while a copy of its output is kept.

The command stays in Carnet's process group and keeps its standard input, so prompts, Ctrl-C and Ctrl-Z work as ever.
Where its output is bound for a terminal, it writes to a pseudo-terminal of the same size.
"""

import errno
import os
import select
import shutil
import signal
import termios
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from carnet.base import disk, processes
from carnet.core.jobs import POLL_SECONDS
from carnet.features.steps.footprint import Observer

_PASSED_ON = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
_TYPED = (signal.SIGINT, signal.SIGQUIT)
_LAST_OUTPUT_SECONDS = 0.2


class Streams(NamedTuple):
    """The descriptors that a command reads and that its output goes on to. None is for nothing and nowhere."""

    stdin: int | None = 0
    stdout: int | None = 1
    stderr: int | None = 2
    others: bool = True
    """Whether it inherits further ones, as it must those of `<(…)` and of make's job server."""


class ProcessExit(NamedTuple):
    exit_code: int
    """As the shell gives it: 128 more than the number of a signal that ended it."""
    signal: str | None = None
    cancelled: bool = False
    interrupted: bool = False
    """Carnet was signalled to stop, and passed that on."""


class Shell:
    def __init__(self, streams: Streams, keep: Callable[[bytes], None], is_cancelled: Callable[[], bool]) -> None:
        self.was_interrupted = False
        self._streams, self._keep, self._is_cancelled = streams, keep, is_cancelled
        self._onward: dict[int, int | None] = {}

    def run(self, command: Sequence[str], folder: Path, env: Mapping[str, str], observer: Observer) -> ProcessExit:
        if refusal := self._refusal(command[0], folder, env):
            return refusal
        stdin, stdout, stderr, others = self._streams
        with ExitStack() as channels:
            channels.callback(self._hand_over)
            with ExitStack() as theirs:
                out = self._channel(stdout, theirs)
                err = out if _is_same(stdout, stderr) else self._channel(stderr, theirs)
                given = {"stdin": processes.DEVNULL if stdin is None else stdin, "stdout": out, "stderr": err}
                process = observer.start(command, cwd=folder, env=env, close_fds=not others, **given)
            with self._passing_signals(process):
                cancelled = self._pump(process)
        if (status := process.wait()) >= 0:
            return ProcessExit(status, None, cancelled, self.was_interrupted)
        return ProcessExit(128 - status, processes.signal_name(-status), cancelled, self.was_interrupted)

    def _refusal(self, program: str, folder: Path, env: Mapping[str, str]) -> ProcessExit | None:
        if "/" not in program:
            search = os.pathsep.join(str(folder / entry) for entry in os.get_exec_path(env))
            code, why = (0, "") if shutil.which(program, path=search) else (127, "command not found")
        elif shutil.which(folder / program):
            code, why = 0, ""
        else:
            code, why = (126, "cannot be executed") if os.path.lexists(folder / program) else (127, "no such file")
        if not code:
            return None
        self._put_out(os.fsencode(f"carnet: {program}: {why}\n"), self._streams.stderr)
        return ProcessExit(code)

    def _channel(self, onward: int | None, theirs: ExitStack) -> int:
        if onward is not None and os.isatty(onward):
            ours, written = os.openpty()
            modes = termios.tcgetattr(written)
            modes[1] &= ~termios.OPOST  # The real terminal turns "\n" into "\r\n", and once is enough.
            termios.tcsetattr(written, termios.TCSANOW, modes)
        else:
            ours, written = os.pipe()
        theirs.callback(os.close, written)
        self._onward[ours] = onward
        self._resize()
        return written

    def _resize(self, *_: object) -> None:
        for ours, onward in self._onward.items():
            if onward is not None and os.isatty(ours):
                with suppress(termios.error):
                    termios.tcsetwinsize(ours, termios.tcgetwinsize(onward))

    @contextmanager
    def _passing_signals(self, process: processes.Process) -> Iterator[None]:
        def pass_on(number: int, _: object) -> None:
            self.was_interrupted |= number not in (signal.SIGUSR1, signal.SIGUSR2)
            if number not in _TYPED or not _has_the_terminal():  # Or else the command has had it already.
                process.send_signal(number)

        with ExitStack() as handlers:
            if threading.current_thread() is threading.main_thread():
                for number in (*_PASSED_ON, signal.SIGWINCH):
                    if (before := signal.getsignal(number)) not in (signal.SIG_IGN, None):
                        signal.signal(number, pass_on if number in _PASSED_ON else self._resize)
                        handlers.callback(signal.signal, number, before)
            yield

    def _pump(self, process: processes.Process) -> bool:
        """Pass output on until the command has ended. True if it was cancelled."""
        cancelled, next_look, deadline = False, 0.0, float("inf")
        while True:
            if process.poll() is not None:
                deadline = min(deadline, time.monotonic() + _LAST_OUTPUT_SECONDS)
            elif not cancelled and time.monotonic() > next_look:
                next_look = time.monotonic() + POLL_SECONDS
                if cancelled := self._is_cancelled():
                    processes.end_tree(process.pid, patience_seconds=3)
            if self._onward:
                self._pass_on_what_came()
            else:
                processes.wait_for(process, POLL_SECONDS)
            if process.returncode is not None and (not self._onward or time.monotonic() > deadline):
                return cancelled

    def _pass_on_what_came(self) -> None:
        ready, _, _ = select.select(list(self._onward), [], [], POLL_SECONDS)
        for ours in ready:
            if not self._pass_on(ours):
                del self._onward[ours]
                os.close(ours)

    def _pass_on(self, ours: int) -> bool:
        """False at the end, and once nobody reads on: the command then meets a broken pipe, as after `| head`."""
        try:
            output = os.read(ours, disk.CHUNK_BYTES)
        except OSError as error:
            if error.errno != errno.EIO:  # How a pseudo-terminal ends.
                raise
            return False
        return bool(output) and self._put_out(output, self._onward[ours])

    def _put_out(self, output: bytes, onward: int | None) -> bool:
        self._keep(output)
        try:
            while output and onward is not None:
                select.select([], [onward], [])  # Whoever made the pipe may have made it non-blocking.
                with suppress(BlockingIOError):
                    output = output[os.write(onward, output) :]
        except OSError:
            return False
        return True

    def _hand_over(self) -> None:
        """A process that the command left running may go on writing after Carnet has gone."""
        for ours, onward in self._onward.items():
            sink = processes.DEVNULL if onward is None else onward
            relay = processes.start(["cat"], stdin=ours, stdout=sink, stderr=processes.DEVNULL)
            threading.Thread(target=relay.wait, daemon=True).start()
            os.close(ours)
        self._onward.clear()


def _is_same(one: int | None, other: int | None) -> bool:
    """Output bound for one place takes one channel, which keeps its order."""
    return one == other or (one is not None and other is not None and os.path.sameopenfile(one, other))


def _has_the_terminal() -> bool:
    try:
        with disk.opened("/dev/tty") as terminal:
            return os.tcgetpgrp(terminal) == os.getpgrp()
    except OSError:
        return False
