"""What a score is measured on, and how a case's repeats become one value."""

import re
from collections.abc import Sequence
from math import fsum, prod
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from carnet.base.errors import BadInput
from carnet.base.model import Input
from carnet.core.operations import Tag

MEAN, MAJORITY = "mean", "majority"
_NUMBER = r"\s*(-?\d+(?:\.\d+)?)\s*"


class Scale(Input):
    """That of a score which is a number. Without ends, it can be any."""

    low: float | None = None
    high: float | None = None
    unit: Tag | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_its_ends(cls, given: Any) -> Any:
        if isinstance(given, str):
            if not (ends := re.fullmatch(rf"{_NUMBER}(?:\.\.|-|\N{{EN DASH}}|to|,){_NUMBER}", given)):
                raise ValueError("must be its two ends, as in 1-5")
            given = ends.groups()
        if isinstance(given, list | tuple) and len(given) == 2:
            return {"low": given[0], "high": given[1]}
        return given

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if (self.low is None) != (self.high is None) or (self.ends and self.ends[0] >= self.ends[1]):
            raise ValueError("must have a lower end and then a higher one, as in 1-5")
        return self

    @property
    def ends(self) -> tuple[float, float] | None:
        return None if self.low is None or self.high is None else (self.low, self.high)

    @property
    def text(self) -> str:
        return " ".join(filter(None, [self.ends and "{:g} to {:g}".format(*self.ends), self.unit]))

    @property
    def points(self) -> list[str]:
        """Those of a rating scale, such as 1 to 5. A longer one, or 0 to 1, takes any number between its ends."""
        low, high = self.ends or (0.0, 0.0)
        is_rating = low.is_integer() and high.is_integer() and 2 <= high - low <= 10
        return list(map(str, range(int(low), int(high) + 1))) if is_rating else []

    def holds(self, number: float) -> bool:
        return not self.ends or self.ends[0] <= number <= self.ends[1]


def number_label(number: float) -> str:
    """`float` gives the same number back."""
    return repr(number + 0.0).removesuffix(".0")


def _is_a_reduction(name: str) -> str:
    if not re.fullmatch(rf"{MEAN}|{MAJORITY}|pass@[1-9][0-9]{{0,5}}", name):
        raise ValueError("must be mean, majority, or pass@ and a number, as in pass@5")
    return name


Reduction = Annotated[
    str,
    AfterValidator(_is_a_reduction),
    Field(description="How a case's repeats become one value: `mean`, `majority`, or `pass@K` for a number K."),
]
Outcome = Annotated[Tag, Field(description="Your word for what is counted or measured, such as `held`.")]


def repeats_needed(reduction: str) -> int:
    return int(reduction.partition("@")[2] or 1)


def check_reduction(reduction: str | None, repeats: int, scale: Scale | None) -> None:
    if scale and reduction not in (None, MEAN):
        raise BadInput(f"{reduction} counts passes, and this score is a number.", "Its repeats are averaged.")
    if (needed := repeats_needed(reduction or MEAN)) > repeats:
        raise BadInput(
            f"{reduction} needs {needed:,} repeats of each case, and each has {repeats:,}.",
            "Give --repeats, to `carnet compare` or to `carnet comparisons add`.",
        )


def reduced(values: Sequence[float], reduction: str) -> float | None:
    """One case's value, or None if it has too few scored repeats.

    pass@k is the chance that k of the repeats, drawn without replacement, hold a pass. That is unbiased for the chance
    that k new ones would.
    """
    count, needed = len(values), repeats_needed(reduction)
    if count < needed:
        return None
    total = fsum(values)
    if reduction == MEAN:
        return total / count
    if reduction == MAJORITY:
        return float(2 * total > count)
    return 1 - prod(max(0, count - total - drawn) / (count - drawn) for drawn in range(needed))


def reduction_text(reduction: str) -> str:
    if reduction == MEAN:
        return "its repeats are averaged first"
    if reduction == MAJORITY:
        return "it counts if more than half of its repeats do"
    return f"its repeats give the unbiased chance that at least one of {repeats_needed(reduction)} counts ({reduction})"
