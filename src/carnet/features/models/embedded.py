"""Finding llama.cpp's server: the user's own, or else conda-forge's build, installed on first use."""

import asyncio
import os
import platform
import shutil
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from carnet.base import disk, home
from carnet.base.disk import cancellable_lock
from carnet.base.errors import Unavailable
from carnet.base.progress import Progress, Watcher
from carnet.base.settings import load_settings, settings_path

if TYPE_CHECKING:
    from rattler import RepoDataRecord

BUILD = 9222
_PROGRAM = "bin/llama-server"
_WHOLE = "installed"  # Written last.
T = TypeVar("T")


def users_program(setting: str, name: str) -> Path | None:
    """The program that a setting names, or else the one on PATH or beside this Python."""
    if not (chosen := getattr(load_settings(), setting)):
        found = shutil.which(name) or shutil.which(name, path=Path(sys.executable).parent)
    elif not (found := shutil.which(os.path.expanduser(chosen))):  # noqa: PTH111
        raise Unavailable(f"{chosen}, the setting {setting}, is not executable.", f"Edit {settings_path()}.")
    return Path(found).absolute() if found else None


def present_llama_server() -> Path | None:
    embedded = _prefix() / _PROGRAM if (_prefix() / _WHOLE).exists() else None
    return users_program("llama_server", "llama-server") or embedded


def llama_server(watch: Watcher) -> Path:
    if present := present_llama_server():
        return present
    prefix = _prefix()
    with disk.explained("install llama.cpp"), cancellable_lock(prefix.parent, watch):
        if not (prefix / _WHOLE).exists():
            _install(prefix, watch)
            disk.write_whole(prefix / _WHOLE, b"")
    return prefix / _PROGRAM


def known_build(program: Path) -> str | None:
    """conda-forge's builds all call themselves build 1."""
    return f"llama.cpp b{BUILD} (conda-forge)" if program.is_relative_to(_prefix()) else None


def _prefix() -> Path:
    return home.data_folder() / "runtimes" / f"llama.cpp-{BUILD}-{platform.machine()}"


def _install(prefix: Path, watch: Watcher) -> None:
    shutil.rmtree(prefix, ignore_errors=True)  # What an interrupted install left.
    try:
        asyncio.run(_fetch_and_link(prefix, watch))
    except Exception as error:  # Rattler's errors have no base of their own.
        shutil.rmtree(prefix, ignore_errors=True)
        is_full = "No space left" in str(error)
        raise Unavailable(
            f"llama.cpp could not be installed from conda-forge: {'the disk is full' if is_full else error}.",
            "Free some space." if is_full else "Check the network, or put a llama-server of your own on PATH.",
        ) from error


async def _fetch_and_link(prefix: Path, watch: Watcher) -> None:
    import rattler

    packages = await _watched(_solve(), watch, lambda: Progress("Finding llama.cpp on conda-forge"))
    total = sum(package.size or 0 for package in packages)

    class Reporter(rattler.InstallerReporter):
        def on_populate_cache_start(self, operation: int, package_name: str) -> int:
            return operation

        def on_download_start(self, cache_entry: int) -> int:
            return cache_entry

        def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
            received[download_idx] = progress

    received: dict[int, int] = {}
    installing = rattler.install(packages, prefix, reporter=Reporter())  # type: ignore[abstract]
    await _watched(
        installing, watch, lambda: Progress("Installing llama.cpp", sum(received.copy().values()), total, "bytes")
    )


async def _solve() -> "list[RepoDataRecord]":
    import rattler
    from rattler.exceptions import SolverError

    machine = [package.into_generic() for package in rattler.VirtualPackage.detect()]

    async def solve(variant: str) -> "list[RepoDataRecord]":
        return await rattler.solve(["conda-forge"], [f"llama.cpp =={BUILD} {variant}*"], virtual_packages=machine)

    if any(package.name.normalized == "__cuda" for package in machine):
        with suppress(SolverError):  # The driver may be older than any build needs.
            return await solve("cuda")
    # Every build for Apple silicon has Metal, whatever it is called.
    return await solve("" if sys.platform == "darwin" else "cpu")


async def _watched(work: Awaitable[T], watch: Watcher, progress: Callable[[], Progress]) -> T:
    """Rattler calls back on threads of its own, where a watcher could not cancel it."""
    task = asyncio.ensure_future(work)
    while not task.done():
        watch(progress())
        await asyncio.wait([task], timeout=0.1)
    return task.result()
