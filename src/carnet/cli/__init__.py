"""The command line. A command parses, calls one operation and presents; each is imported only when it is used."""

import errno
import gc
import io
import os
import sys

_UNWRITABLE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EBADF)


def main() -> None:
    if os.name != "posix":
        sys.exit("Carnet runs on Linux and macOS. On Windows, install it inside WSL: `wsl --install` sets that up.")
    _prepare_streams()
    # A command is over in a tenth of a second, and a fifth of that would go to collecting what imports allocate
    # and to looking for Pydantic plugins in every installed package.
    gc.set_threshold(200_000)
    gc.callbacks.append(_collect_sooner)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    from carnet.cli.app import app

    try:
        try:
            app(prog_name="carnet")
        finally:
            gc.freeze()
            sys.stdout.flush()
    except OSError as error:  # The notebook's own files are explained where they are written.
        if error.errno not in (*_UNWRITABLE, errno.EPIPE) or error.filename:
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Or the interpreter would try again as it ends.
        if error.errno != errno.EPIPE:
            print(f"The output could not be written: {error.strerror}. What was recorded is kept.", file=sys.stderr)
        sys.exit(1)


def _prepare_streams() -> None:
    """A closed one's number would go to the next file that is opened, and that may be a journal."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, nothing := open(os.devnull, mode))  # noqa: PTH123, SIM115
            os.set_inheritable(nothing.fileno(), True)
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # For a terminal whose encoding lacks a character.


def _collect_sooner(phase: str, _: object) -> None:
    """A command that comes to its first collection is a long one, such as the server, and must not hoard garbage.

    What outlives that collection is mostly modules, which the later ones need not look through again.
    """
    if phase == "stop":
        gc.callbacks.remove(_collect_sooner)
        gc.freeze()
        gc.set_threshold(10_000)
