"""`%load_ext carnet`: each cell becomes a step, with its source, its order, its files and its figures."""

import ast
import base64
import logging
import os
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from carnet.base.command_keys import keys_in_command, scrubbed_line
from carnet.base.errors import CarnetError
from carnet.base.progress import unwatched
from carnet.base.secrets import Keys, scrubbed
from carnet.core.files.citations import has_copy
from carnet.core.jobs import Job, Result, State
from carnet.core.notebook import Notebook, Study
from carnet.core.written_in import STEP_VARIABLE
from carnet.features.steps.audit import BLIND_SPOTS, relay
from carnet.features.steps.edges import Edges
from carnet.features.steps.excerpt import Excerpt
from carnet.features.steps.hook.sitecustomize import audit_hook, libraries
from carnet.features.steps.kernel_memory import KernelMemory
from carnet.features.steps.lineage import Lineage
from carnet.features.steps.observe import circumstances
from carnet.features.steps.outline import outline
from carnet.features.steps.printed import outside_data, printed
from carnet.features.steps.step import AFTER, INPUT, OUTPUT, STEP, Step, headline
from carnet.features.steps.writings import WRITINGS, writings_of
from carnet.store.record import Citation, File, Link

_FIGURES = {"image/png": "png", "image/jpeg": "jpg", "image/svg+xml": "svg"}
_MOST_FIGURES = 100

log = logging.getLogger("carnet")


def load_ipython_extension(shell: Any) -> None:
    """Record each later cell in the current study."""
    recorder = shell.carnet_recorder = _Recorder(shell, Notebook.open())
    shell.events.register("pre_run_cell", recorder.begin)
    shell.events.register("post_run_cell", recorder.end)
    shell.display_formatter.formatters["text/plain"].for_type(Lineage, _print_lineage)
    print(f"Carnet records each cell in the study “{recorder.notebook.study().title}”.")


def _print_lineage(found: Lineage, printer: Any, cycle: bool) -> None:
    printer.text("\n".join("".join(text for text, _ in line) for line in outline(found)))


def unload_ipython_extension(shell: Any) -> None:
    recorder = shell.carnet_recorder
    recorder.end(None)
    shell.events.unregister("pre_run_cell", recorder.begin)
    shell.events.unregister("post_run_cell", recorder.end)


class _Recorder:
    """One kernel's session. A fault in the record is logged, and never stops a cell."""

    def __init__(self, shell: Any, notebook: Notebook) -> None:
        self.notebook = notebook
        self._shell = shell
        self._cell: _Cell | None = None
        self._depth = self._count = 0
        self._last_id: str | None = None
        self._memory = KernelMemory(shell.user_ns)
        self._keys: Keys = ()
        """What one cell read from a credential file, any later one can print."""
        self._busy = threading.RLock()
        self._pid = os.getpid()
        sys.addaudithook(audit_hook(self._report))  # It cannot be removed, and is idle between cells.

    def begin(self, info: Any) -> None:
        self._depth += 1  # `%%capture` runs a cell within a cell.
        if self._depth == 1 and info.raw_cell.strip():
            try:
                study = self.notebook.study()
                self._cell = _Cell(self._shell, study, info.raw_cell, self._count + 1, self._last_id, self._keys)
                self._last_id = self._cell.job.id
            except CarnetError as error:
                log.warning("Carnet is not recording this cell. %s", error)

    def end(self, result: Any) -> None:
        self._depth = max(0, self._depth - 1)
        # Versions of IPython differ on whether the shell's own count has moved on when a cell begins.
        if not self._depth and result and result.info.store_history and result.execution_count:
            self._count = result.execution_count
        if self._depth or self._cell is None:
            return
        with self._busy:
            cell, self._cell = self._cell, None
        self._keys = cell.edges.keys
        try:
            cell.end(result, self._memory)
        except CarnetError as error:
            log.warning("Carnet could not record how this cell ended. %s", error)

    def _report(self, *words: str) -> None:
        if self._cell and os.getpid() == self._pid and not _is_carnets_own_doing():
            with self._busy:
                if self._cell:
                    relay(self._cell.edges, *words)


class _Cell:
    def __init__(self, shell: Any, study: Study, source: str, number: int, after: str | None, keys: Keys) -> None:
        self._study, self._shell = study, shell
        self._output = Excerpt()
        self._figures: list[tuple[str, bytes]] = []
        self._watching = ExitStack()
        shell_lines = list(_shell_lines(source))
        self.edges = Edges(study, unwatched, keys_in_command(["-c", "\n".join(shell_lines)]).union(keys))
        folder, code = Path.cwd(), source
        for line in shell_lines:
            code = code.replace(line, scrubbed_line(line, ()))
        code = scrubbed(code, self.edges.keys)
        intent = study.compose(
            STEP,
            title=headline(f"Cell {number}: {code.strip().splitlines()[0]}"),
            texts={"code": code},
            links=[Link(rel=AFTER, to=after)] if after else [],
            data={"cell": number, **circumstances(self.edges.places, folder)},
        )
        self.job = Job(study, intent, Step, lambda job: self._result)
        self._lock_files = self.edges.lock_files(folder)
        self._python = shell.transform_cell(source)
        self.edges.infer(folder, _strings(self._python))
        self._name_in_environment()
        for stream in (sys.stdout, sys.stderr):
            self._listen(stream, "write", lambda text: self._output.add(str(text).encode(errors="replace")))
        self._listen(shell.display_pub, "publish", lambda data, *_, **__: self._shown(data))
        self._listen(shell.displayhook, "write_format_data", lambda data, *_, **__: self._shown(data))

    def end(self, result: Any, memory: KernelMemory) -> None:
        self._watching.close()
        error = result and (result.error_before_exec or result.error_in_exec)
        with self.edges as edges:
            relay(edges, "python", sys.executable, *libraries())
            edges.gaps.append(BLIND_SPOTS)
            citations, data = edges.content()
        new = {name: at for name, at in edges.first_read.items() if not memory.has_read(name)}
        data |= writings_of(self._study.notebook, self.job.id, new)
        held = memory.ran(self._python, (cited for cited in citations if cited.role == INPUT), failed=bool(error))
        if self._figures or WRITINGS in data or any(cited.role == OUTPUT for cited in citations):
            # What it made may come from anything that the kernel has read, and still holds in memory.
            citations += filter(self._may_cite, held)
        texts = {"output": self._output.text(edges.keys)}
        texts |= {"error": scrubbed(f"{type(error).__name__}: {error}", edges.keys)} if error else {}
        state: State = "cancelled" if isinstance(error, KeyboardInterrupt) else "failed" if error else "completed"
        content = printed(
            self._study, texts, after_data=True, inputs_unseen=True, outside=outside_data(self._study, data)
        )
        content["files"] += self._retained_figures()
        content |= {"citations": citations + self._lock_files, "data": data | {"observer": "audit-hook"}}
        self._result = Result(state, content)
        self.job.carry_out()

    def _name_in_environment(self) -> None:
        """So that what is written from this cell, or from a command that it starts, links to it."""
        if outer := os.environ.get(STEP_VARIABLE):
            self._watching.callback(os.environ.update, {STEP_VARIABLE: outer})
        self._watching.callback(os.environ.pop, STEP_VARIABLE, None)
        os.environ[STEP_VARIABLE] = self.job.id

    def _may_cite(self, cited: Citation) -> bool:
        return not cited.retained or has_copy(self._study.notebook, self._study.id, cited)

    def _listen(self, owner: Any, method: str, listener: Any) -> None:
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
        self._watching.callback(stop)

    def _shown(self, data: dict[str, Any]) -> None:
        form = next((form for form in _FIGURES if form in data), None)
        if form is None:
            self._output.add(f"{data.get('text/plain', '')}\n".encode(errors="replace"))
        elif len(self._figures) < _MOST_FIGURES:
            image = data[form]
            with suppress(ValueError):
                if isinstance(image, str):
                    image = image.encode() if "svg" in form else base64.b64decode(image)
                self._figures.append((_FIGURES[form], image))

    def _retained_figures(self) -> Iterator[File]:
        for number, (suffix, image) in enumerate(self._figures, 1):
            yield self._study.retain(f"figure-{number}.{suffix}", [image])


def _is_carnets_own_doing() -> bool:
    """Carnet opens files to cite them and to check their freshness, and none of that is the cell's work."""
    callers = islice(traceback.walk_stack(sys._getframe(1)), 2, None)  # From beyond the hook and its report.
    return any(str(frame.f_globals.get("__name__")).startswith("carnet.") for frame, _ in callers)


def _shell_lines(source: str) -> Iterator[str]:
    """What may be a command: after `!` or `%`, in a cell magic such as `%%bash`, or as a string for `os.system`."""
    for line in source.splitlines():
        if source.startswith("%%") or line.lstrip().startswith(("!", "%")):
            yield line.lstrip(" \t!%")
    yield from (text for text in _strings(source) if " -" in text)


def _strings(source: str) -> list[str]:
    """A cell's string literals, which stand to it as its words do to a command."""
    try:
        literals = (node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant))
        return [text for text in literals if isinstance(text, str) and 0 < len(text) < 1000]
    except (SyntaxError, ValueError, RecursionError):
        return []
