"""Carnet: a local-first research notebook for people and their agents.

docs/python.md describes these names, and `__init__.pyi` gives their types.
"""

from typing import Any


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
