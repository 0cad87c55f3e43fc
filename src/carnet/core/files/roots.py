"""Data roots: the folders outside a project whose files may be cited. Only a person names one."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import Field

from carnet.base.errors import BadInput, Conflict, NotFound
from carnet.base.settings import load_settings, update_settings
from carnet.core.notebook import Notebook
from carnet.core.operations import Filled, Prose, operation


@operation("GET", "/roots")
def list_roots(notebook: Notebook) -> dict[str, str]:
    """The folders outside projects whose files may be cited, by name."""
    return load_settings().data_roots


@operation("POST", "/roots", people_only=True)
def add_root(
    notebook: Notebook,
    folder: Annotated[Filled | Path, Field(description="Files below it are cited as `@name/…`.")],
    *,
    name: Annotated[str | None, Field(pattern=r"^[\w.-]{1,50}$", description="By default, the folder's own.")] = None,
) -> dict[str, str]:
    """Name a data root. Give it the same name on another machine, and citations resolve there too."""
    try:
        real = (notebook.opened_from / Path(folder).expanduser()).resolve(strict=True)
    except (OSError, ValueError, RuntimeError):
        raise NotFound(f"There is no folder {folder}.") from None
    if not real.is_dir():
        raise BadInput(f"{folder} is not a folder.", "Name the folder that holds it.")
    if Path.home().resolve().is_relative_to(real):
        raise BadInput(f"{real} holds your whole home folder, with its keys.", "Name the folder that has the data.")
    chosen = name or re.sub(r"[^\w.-]+", "-", real.name)[:50]
    if name is None and list_roots(notebook).get(chosen, str(real)) != str(real):
        raise Conflict(f"Another data root is named {chosen!r}.", "Give this one a name of its own.")
    return update_settings(lambda current: {"data_roots": current.data_roots | {chosen: str(real)}}).data_roots


@operation("DELETE", "/roots/{name}", people_only=True)
def remove_root(notebook: Notebook, name: Prose) -> dict[str, str]:
    """Forget a data root. Its files are untouched, and citations of them become Unverified."""
    name = name.removeprefix("@")
    if name not in list_roots(notebook):
        raise NotFound(f"There is no data root {name!r}.", "List them with `carnet roots`.")
    return update_settings(
        lambda old: {"data_roots": {n: f for n, f in old.data_roots.items() if n != name}}
    ).data_roots
