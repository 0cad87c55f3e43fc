"""Which program runs a script, and what is installed beside it."""

import shutil
import sys
from pathlib import Path, PurePosixPath

from carnet.base.errors import BadInput, NotFound
from carnet.features.steps.environment import describe, untraced_r
from carnet.features.stress.design import Design
from carnet.features.stress.workbench import PYTHON

_BY_EXTENSION = {".py": PYTHON, ".r": "Rscript", ".jl": "julia", ".sh": "bash"}
_ENVIRONMENTS = (".venv", "venv", ".pixi/envs/default")


def is_here(design: Design) -> bool:
    return design.on != "modal" and not design.scheduler


def interpreter_for(design: Design, project: Path) -> str:
    """On this machine a whole path, so that the review means the same to whichever process approves it."""
    name = design.interpreter or _BY_EXTENSION.get(PurePosixPath(design.script).suffix.lower())
    if not name:
        raise BadInput(f"It is not clear what runs {design.script}.", "Name its interpreter, such as Rscript.")
    if not is_here(design):
        return name
    own = [project / name] if "/" in name else [project / folder / "bin" / name for folder in _ENVIRONMENTS]
    for candidate in (*map(str, own), sys.executable if name == PYTHON else name):
        if found := shutil.which(candidate):
            return str(Path(found).absolute())
    raise NotFound(f"There is no program {name} in the project's environment or on PATH.")


def versions_of(design: Design, project: Path) -> dict[str, str]:
    program = Path(design.interpreter or "")
    if not is_here(design):
        return {}
    if not program.name.startswith(PYTHON):
        return describe(r).versions if (r := untraced_r(str(program), project)) else {}
    folders = [str(folder) for folder in program.parent.parent.glob("lib/python*/site-packages")]
    return describe({("Python", str(program)): folders}).versions
