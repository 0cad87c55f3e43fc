"""Each method of Analyze as a call, as in `patch(study, model=…)` or `sae(study, model=…)`."""

from collections.abc import Callable
from typing import Annotated

from carnet.base.progress import Watcher, unwatched
from carnet.core.notebook import Study
from carnet.features.analyze.ablating import ablate
from carnet.features.analyze.directions import export_direction
from carnet.features.analyze.method import Method
from carnet.features.analyze.methods import METHODS
from carnet.features.analyze.results import Result, find_result
from carnet.features.analyze.running import analyze
from carnet.features.analyze.service import stop_worker


def _call(method: Method) -> Callable[..., Result]:
    def call(study: Study, *, watch: Watcher = unwatched, **fields: object) -> Result:
        return analyze(study, method.name, watch=watch, **fields)

    call.__name__, call.__doc__ = method.name, method.summary
    call.__annotations__["fields"] = Annotated[object, method.request]
    return call


_CALLS = {name.replace("-", "_"): _call(method) for name, method in METHODS.items()}
globals().update(_CALLS)
__all__ = ["ablate", "export_direction", "find_result", "stop_worker"]
__all__ += _CALLS
