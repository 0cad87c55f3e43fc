"""Carnet: a local-first research notebook for people and their agents. docs/python.md describes these names."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from carnet.base.errors import CarnetError as CarnetError
    from carnet.core.entries import Entry as Entry
    from carnet.core.entries import Hypothesis as Hypothesis
    from carnet.core.notebook import Notebook as Notebook
    from carnet.core.notebook import Study as Study
    from carnet.features.runs.run import Run as Run
    from carnet.features.runs.submit import run as run

    open = Notebook.open


def _public() -> dict[str, str]:
    """Each name is imported on first use, so that a command loads only what it needs."""
    from carnet.core.features import merged

    return merged(lambda feature: feature.api)


def __getattr__(name: str) -> Any:
    from pkgutil import resolve_name

    if name.startswith("_") or name not in (public := _public()):
        raise AttributeError(f"module 'carnet' has no attribute {name!r}")
    return resolve_name(public[name])


def __dir__() -> list[str]:
    return sorted(_public())
