"""What a script is given and what it must give back: `SCRIPT --spec spec.json --output result.json`."""

import json
import re
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from carnet.base import limits
from carnet.base.model import Model, describe
from carnet.base.processes import how_it_ended
from carnet.base.secrets import Keys, scrubbed
from carnet.features.steps.excerpt import readable
from carnet.features.stress.design import Design, Specification
from carnet.features.stress.workbench import Ending
from carnet.views.curve import Qc

_REASON_CHARACTERS = 300
_AFTER_AN_R_ERROR = re.compile(r"^(Calls:|In addition:|Backtrace:|Execution halted)", re.MULTILINE)


class _Strict(Model):
    model_config = ConfigDict(strict=True, allow_inf_nan=False, alias_generator=to_camel)


class _Interval(_Strict):
    low: float
    high: float
    level: float = Field(gt=0, lt=1)

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if self.low > self.high:
            raise ValueError("low is above high")
        return self


class _Result(_Strict):
    schema_version: Literal[1]
    metric: str
    unit: str | None = None
    estimate: float
    interval: _Interval | None = None
    # R and NumPy often write a count as 235.0.
    sample_size: Annotated[float, Field(ge=0, le=2**53, multiple_of=1)] | None = None
    qc: Qc
    notes: str | None = None


def spec_json(design: Design, specification: Specification) -> str:
    return json.dumps(
        {
            "schemaVersion": 1,
            "key": specification.key,
            "seed": specification.seed,
            "metric": design.metric,
            "unit": design.unit,
            "nullValue": design.null_value,
            "parameters": specification.parameters,
        }
    )


def judged(design: Design, ending: Ending, keys: Keys, *, quotes_log: bool) -> tuple[str, dict[str, Any]]:
    """An attempt's state, and the data of its record. With `quotes_log`, a failure's reason has its last words."""
    log = readable(ending.get("log", "").encode(), keys)
    kept = {"seconds": ending.get("seconds"), "worker": ending.get("worker"), "log": log}
    try:
        result = _result_of(design, ending, _last_words(log.strip()) if quotes_log else "See its log.")
    except ValueError as error:
        reason = describe(error.errors()) if isinstance(error, ValidationError) else str(error)
        opening = "result.json is malformed. " * isinstance(error, ValidationError)
        return ending.get("state", "failed"), kept | {"reason": scrubbed(opening + reason, keys)[:_REASON_CHARACTERS]}
    size = None if result.sample_size is None else int(result.sample_size)
    measured = result.model_dump(include={"estimate", "interval", "qc"})
    return "completed", kept | measured | {"sample_size": size, "notes": result.notes and scrubbed(result.notes, keys)}


def _last_words(log: str) -> str:
    """The last line, except that R gives its error first and always ends with the same words."""
    errors = list(re.finditer(r"^Error\b", log, re.MULTILINE))
    if errors and log.endswith("Execution halted"):
        return " ".join(_AFTER_AN_R_ERROR.split(log[errors[-1].start() :])[0].split())
    return log.rpartition("\n")[2]


def _result_of(design: Design, ending: Ending, last_words: str) -> _Result:
    if "reason" in ending:
        raise ValueError(ending["reason"])
    if status := ending["status"]:
        raise ValueError(f"The script {how_it_ended(status)}. {last_words}".strip())
    if "result" not in ending:
        raise ValueError("The script wrote no result.json.")
    if len(raw := ending["result"].encode("latin-1")) > limits.STRESS_RESULT_BYTES:
        raise ValueError(f"result.json is over {limits.STRESS_RESULT_BYTES // 1024} KiB.")
    result = _Result.model_validate_json(raw.decode("utf-8-sig"))
    if result.metric != design.metric:
        raise ValueError(f"It reports the metric {result.metric!r}, and not {design.metric!r}.")
    if (result.unit or None) != design.unit:
        raise ValueError(f"It reports the unit {result.unit!r}, and the test has {design.unit or 'none'}.")
    return result
