"""The direction that an earlier probe or autoencoder found, read from its result."""

from typing import Any, TypedDict

from safetensors import safe_open

from carnet.base.errors import BadInput
from carnet.base.progress import Watcher
from carnet.core.notebook import Study
from carnet.features.analyze.requests import Intervention, Output
from carnet.features.analyze.results import find_result


class SavedDirection(TypedDict):
    vector: list[float]
    stream: Output
    layer: int
    name: str
    model: str | None


def saved_direction(study: Study, request: Intervention, watch: Watcher) -> dict[str, Any]:
    if request.direction is None:
        return {}
    result = find_result(study.notebook, request.direction)
    values: dict[str, Any] = result.card.values
    short = result.id[:8]
    if result.card.method == "probe" and request.feature is None:
        layer = row = values["layer"] if request.layer is None else request.layer
        array, stream, name = "weights", "residual", f"the direction of “{values['positive']}” in probe {short}"
    elif result.card.method == "sae" and request.feature is not None:
        layer, row = values["layer"], request.feature
        array, stream, name = "W_dec", values["stream"], f"feature {row} of autoencoder {short}"
    else:
        raise BadInput(
            f"{short} is a result of {result.card.method}, and {'a' if request.feature is not None else 'no'} "
            "feature is named.",
            "Give a probe alone, or an SAE analysis with a feature.",
        )
    with safe_open(result.arrays_path, "numpy") as arrays:
        rows = arrays.get_slice(array)
        if row >= (count := rows.get_shape()[0]):
            what = "layer" if array == "weights" else "feature"
            raise BadInput(f"{short} has no {what} {row}: they are numbered 0 to {count - 1}.")
        vector = rows[row].tolist()
    return {"saved": {"vector": vector, "stream": stream, "layer": layer, "name": name, "model": result.card.model}}
