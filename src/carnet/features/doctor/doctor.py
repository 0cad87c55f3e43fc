"""The checks. None downloads anything, and none writes a record into the user's notebook."""

import os
import platform
import shutil
import sqlite3
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from carnet.base import disk, extras, limits, processes
from carnet.base.errors import CarnetError
from carnet.base.home import settings_path
from carnet.base.model import Model
from carnet.base.progress import Progress, Watcher, unwatched
from carnet.core.integrity import verify
from carnet.core.notebook import Notebook
from carnet.core.settings import all_settings
from carnet.core.shared.checking import exposures
from carnet.features.models.embedded import present_llama_server
from carnet.features.models.endpoints import list_endpoints
from carnet.features.models.models import list_models
from carnet.features.runs.run import Run
from carnet.features.runs.submit import run
from carnet.features.steps.strace import can_trace
from carnet.store.layout import NOTEBOOK_FOLDER

State = Literal["ok", "absent", "failed"]
_IMPORT_SECONDS = 180


class Diagnosis(Model):
    name: str
    state: State = Field(description="`absent` is an optional part that is not there, and fails nothing.")
    detail: str
    next_step: str = ""


class Absent(CarnetError):
    """An optional part is not there."""


def finding(name: str, check: Callable[[], str]) -> Diagnosis:
    """A check says what it saw, or raises."""
    try:
        return Diagnosis(name=name, state="ok", detail=check())
    except CarnetError as error:
        state: State = "absent" if isinstance(error, Absent) else "failed"
        return Diagnosis(name=name, state=state, detail=error.cause, next_step=error.next_step)


class ScratchNotebook:
    def __init__(self, folder: Path, **where: str | None) -> None:
        self.runs: list[Run] = []
        self._folder = folder
        self._where = where

    def prompt(self) -> str:
        (self._folder / NOTEBOOK_FOLDER).mkdir()  # Or a notebook further up would be found.
        return self._ask("What is 2 + 2? Answer in one word.", temperature=0, **self._where)

    def follow_up(self) -> str:
        return self._ask("Now add 1 to that.", follow_up=self.runs[0].id, **self._where)

    def reopen(self) -> str:
        notebook = Notebook.open(self._folder)
        read_again = [notebook.get(made.id) for made in self.runs]
        is_same = [getattr(item, "answer", None) for item in read_again] == [made.answer for made in self.runs]
        if not (is_same and notebook.verify().ok and notebook.search("Answer in one word")):
            raise CarnetError("The scratch notebook did not give back what was written to it.")
        return f"The scratch notebook verifies, and gives back its runs: {len(self.runs)}"

    def _ask(self, prompt: str, **options: Any) -> str:
        notebook = Notebook.open(self._folder)
        study = notebook.study(self.runs[0].study) if self.runs else notebook.new_study("Doctor")
        made = run(study, prompt, **options)
        if made.state != "completed":
            raise CarnetError(f"The run ended as {made.state}. {made.error or ''}".strip())
        self.runs.append(made)
        return f"{made.model} answered in {made.elapsed_seconds:.1f} s: {' '.join(made.answer.split())[:80]}"


class DoctorReport(Model):
    ok: bool
    findings: list[Diagnosis]


def doctor(
    notebook: Notebook,
    *,
    url: Annotated[str | None, Field(description="An endpoint on which to run a prompt and a follow-up.")] = None,
    model: Annotated[str | None, Field(description="By default, its only one.")] = None,
    key_env: Annotated[str | None, Field(description="The environment variable that holds its key.")] = None,
    watch: Watcher = unwatched,
) -> DoctorReport:
    """Check the runtime, the extras and the store. With an endpoint or a model, try it in a scratch notebook."""
    findings = []
    with tempfile.TemporaryDirectory(prefix="carnet-doctor-") as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        trial = ScratchNotebook(Path(scratch), url=url, model=model, key_env=key_env)
        for name, check in _checks(notebook, trial if url or model else None, pool):
            watch(Progress(f"Checking {name}", 0, 1))
            findings.append(finding(name, check))
    return DoctorReport(ok=all(found.state != "failed" for found in findings), findings=findings)


def _checks(
    notebook: Notebook, trial: ScratchNotebook | None, pool: Executor
) -> Iterator[tuple[str, Callable[[], str]]]:
    imports = {extra: pool.submit(_extra, extra) for extra in extras.MODULES}  # The slowest, so they start first.
    yield "Carnet", lambda: f"{metadata.version('carnet')} on Python {platform.python_version()}, {platform.platform()}"
    yield "settings", _settings
    yield "SQLite", _sqlite
    yield "disk", partial(_disk, notebook)
    yield "notebook", partial(_notebook, notebook)
    if notebook.store.layout.tracking.shared():
        yield "sharing", partial(_sharing, notebook)
    yield "llama.cpp", _llama_server
    yield "models", partial(_models, notebook)
    yield "endpoints", partial(_endpoints, notebook)
    yield "strace", _strace
    for extra, imported in imports.items():
        yield f"{extra} extra", imported.result
    if trial:
        yield "prompt", trial.prompt
        if trial.runs:
            yield "follow-up", trial.follow_up
            yield "reopening", trial.reopen


def _settings() -> str:
    all_settings().load()
    return str(settings_path()) if settings_path().exists() else "The defaults"


def _sqlite() -> str:
    with closing(sqlite3.connect(":memory:")) as database:
        if ("ENABLE_FTS5",) not in database.execute("PRAGMA compile_options"):
            raise CarnetError("This Python's SQLite has no FTS5, which search needs.", "Use uv's or python.org's.")
    return f"{sqlite3.sqlite_version}, with FTS5"


def _disk(notebook: Notebook) -> str:
    """What a write needs of the file system that the notebook is on, or would be on."""
    folder = notebook.folder if notebook.folder.is_dir() else notebook.folder.parent
    with disk.explained(f"write in {folder}"), tempfile.TemporaryDirectory(prefix=".doctor-", dir=folder) as probe:
        with disk.locked(Path(probe)):
            disk.write_whole(Path(probe, "probe"), b"probe")
            if not disk.is_held(Path(probe)):
                raise CarnetError(f"The file system of {folder} ignores locks.", "Keep the notebook on another.")
        return f"Writes, flushes and locks. {shutil.disk_usage(folder).free / limits.GIB:,.1f} GiB free"


def _notebook(notebook: Notebook) -> str:
    if not notebook.folder.is_dir():
        raise Absent("There is none here yet.", "Start one with `carnet new TITLE`.")
    verdict = verify(notebook)
    if not verdict.ok:
        raise CarnetError(f"Problems found: {len(verdict.problems):,}.", "`carnet verify` lists them.")
    notebook.index_for()
    return f"{notebook.folder} is intact. Records: {verdict.records:,}. Retained files: {verdict.files:,}"


def _sharing(notebook: Notebook) -> str:
    if exposed := exposures(notebook):
        raise CarnetError(exposed[0], "`carnet status` lists the rest." if exposed[1:] else "")
    return "Git tracks nothing that should be held back"


def _llama_server() -> str:
    runtime = present_llama_server()
    if runtime is None:
        raise Absent("Not installed.", "`carnet models start` installs it.")
    program = runtime.command[-1]
    if processes.output_of([*runtime.command, "--version"]) is None:
        raise CarnetError(f"{program} does not start.", "Run it with --version to see why.")
    return program


def _models(notebook: Notebook) -> str:
    models = list_models(notebook)
    if missing := [model.name for model in models if model.missing]:
        raise CarnetError(
            f"The files of {', '.join(missing)} are missing.", "Add them again, or `carnet models remove`."
        )
    if not models:
        raise Absent("The library is empty.", "`carnet models suggest` names some.")
    return ", ".join(model.name for model in models)


def _endpoints(notebook: Notebook) -> str:
    endpoints = list_endpoints(notebook)
    states = "; ".join(f"{one.name}: {'ready' if one.ready else one.reason}" for one in endpoints)
    if not any(one.ready for one in endpoints):
        raise Absent(states or "None is running or named.", "Use `carnet models start`, or `carnet endpoints add`.")
    return states


def _strace() -> str:
    if not can_trace():
        seen = "what Python and R read" + ", and what any program reads in the project" * (sys.platform == "linux")
        if shutil.which("strace"):
            raise Absent(
                f"Tracing is forbidden here, as in an agent's sandbox. `carnet exec` still runs, and sees {seen}.",
                "Declare other inputs with `carnet exec --input`.",
            )
        raise Absent(f"Without it, a step sees only {seen}.", "Install it, on Linux.")
    return "A step sees every file that its command opens"


def _extra(extra: str) -> str:
    """Imported in another process, since a broken library can end the one that loads it."""
    add = f"Add it with: {extras.install_command(extra)}"
    if not extras.is_installed(extra):
        raise Absent("Not installed.", add)
    statement = f"import {', '.join(extras.MODULES[extra])}"
    quiet = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    if processes.output_of([sys.executable, "-P", "-c", statement], seconds=_IMPORT_SECONDS, env=quiet) is None:
        raise CarnetError("It is installed, and does not import.", f"See why with: {sys.executable} -c '{statement}'")
    return "Installed, and imports"
