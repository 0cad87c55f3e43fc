"""Models that another feature serves, such as `hf:NAME`. It lists a ModelPrefix in `provides["model_prefixes"]`."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from carnet.base.progress import Watcher
from carnet.core.features import provided
from carnet.features.models.services import Service


class ModelPrefix(NamedTuple):
    prefix: str
    start: Callable[[str, Path, Watcher, bool], Service]
    """Takes the name, the folder that a path in it is relative to, and whether it may download. Gives it running."""


def prefix_of(model: str | None) -> ModelPrefix | None:
    if not model or ":" not in model:
        return None
    return next((each for each in provided("model_prefixes") if model.startswith(each.prefix)), None)
