"""The code of a step, as it ran."""

from contextlib import suppress
from pathlib import PurePosixPath

from carnet.base.errors import CarnetError
from carnet.base.model import Model
from carnet.core.notebook import Notebook
from carnet.features.steps.ancestry import Work
from carnet.features.steps.step import INPUT

_LANGUAGES = {
    ".py": "python",
    ".r": "r",
    ".jl": "julia",
    ".sh": "bash",
    ".sql": "sql",
    ".do": "stata",
    ".m": "matlab",
    ".rmd": "markdown",
    ".qmd": "markdown",
    ".js": "javascript",
    ".pl": "perl",
    ".awk": "awk",
    "makefile": "make",
    "snakefile": "python",
}
_MOST_SCRIPTS = 3
_MOST_BYTES = 100_000


class Script(Model):
    path: str
    language: str
    text: str


def language_of(name: str) -> str | None:
    """Of a script, by its name."""
    path = PurePosixPath(name.lower())
    return _LANGUAGES.get(path.suffix or path.name)


def scripts_of(notebook: Notebook, work: Work) -> list[Script]:
    """A cell's source, or else the first few scripts that it read and of which a copy is kept."""
    if code := work.intent.texts.get("code"):
        return [Script(path="The cell", language="python", text=code)]
    scripts = []
    for cited in work.cited(INPUT):
        if (language := language_of(cited.path)) and cited.retained and not cited.folder:
            with (
                suppress(CarnetError, OSError),
                notebook.store.checked_file(work.intent.study, cited).open("rb") as kept,
            ):
                text = kept.read(_MOST_BYTES).decode(errors="replace") + ("\n…" if kept.read(1) else "")
                scripts.append(Script(path=cited.path, language=language, text=text))
        if len(scripts) == _MOST_SCRIPTS:
            break
    return scripts
