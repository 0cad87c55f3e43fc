"""`carnet.analyses`: each method as a call, as in `patch(study, model=…)` or `sae_train(study, …)`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from carnet.features.analyze.methods import METHODS
from carnet.features.analyze.results import Result
from carnet.features.analyze.results import find_result as find_result
from carnet.features.analyze.running import analyze
from carnet.features.analyze.service import stop_worker as stop_worker

if TYPE_CHECKING:
    from carnet.core.notebook import Study

_BY_CALL = {name.replace("-", "_"): method for name, method in METHODS.items()}


def __getattr__(name: str) -> Callable[..., Result]:
    if name not in _BY_CALL:
        raise AttributeError(f"There is no analysis {name!r}. There are: {', '.join(_BY_CALL)}.")

    def call(study: "Study", **fields: Any) -> Result:
        return analyze(study, _BY_CALL[name].name, **fields)

    call.__name__, call.__doc__ = name, _BY_CALL[name].summary
    return call


def __dir__() -> list[str]:
    return sorted([*_BY_CALL, "find_result", "stop_worker"])
