"""Reading a manuscript as it prints, with the place in its source of each number, value, figure and mark."""

from collections.abc import Mapping
from pathlib import PurePosixPath
from pkgutil import resolve_name
from typing import Literal

from carnet.base.errors import BadInput
from carnet.core.files.paths import Places
from carnet.features.paper.reading.prose import Prose

Form = Literal["latex", "quarto", "markdown", "word"]
_FORMS: dict[str, Form] = {
    ".tex": "latex",
    ".ltx": "latex",
    ".qmd": "quarto",
    ".md": "markdown",
    ".markdown": "markdown",
    ".rmd": "markdown",
    ".docx": "word",
}


def form_of(name: str) -> Form:
    if form := _FORMS.get(PurePosixPath(name).suffix.lower()):
        return form
    raise BadInput(f"{name} is not a manuscript that Carnet reads.", "Name its main .tex, .qmd, .md or .docx file.")


def read_manuscript(places: Places, name: str, printed: Mapping[str, str]) -> Prose:
    """`printed` is the text that each name of a value stands for."""
    form, prose = form_of(name), Prose(places, name, printed)
    resolve_name(f"{__name__}.{'markdown' if form == 'quarto' else form}:read")(prose)
    prose.end_paragraph()
    return prose
