"""What every drawn block shares. A record holds its numbers and never a spec, as a stranger's spec is a program."""

from abc import abstractmethod
from collections import Counter

from pydantic import Field

from carnet.base.model import Input
from carnet.base.wording import clipped
from carnet.views.vega import MIDDLE, Spec

HOVER = {"description": {"field": "hover"}}
"""An encoding: a page shows a mark's `hover` field under the pointer."""


class Figure(Input):
    alt: str = Field(description="What the figure shows, for a reader who cannot see it.")

    @abstractmethod
    def spec(self) -> Spec: ...

    def height(self) -> int:
        """In pixels, with an axis. A timeline keeps this much room, so that nothing moves when the drawing arrives."""
        return self._plot_height() + 50

    @abstractmethod
    def _plot_height(self) -> int: ...


def shortened(label: str, most: int = 36) -> str:
    return clipped(label, most)


def told_apart(labels: list[str], most: int = 60) -> list[str]:
    """Shortened in the middle, as names tend to differ at one end, and numbered where two would still read alike."""
    half = most // 2
    short = {label: label if len(label) <= most else f"{label[: half - 1]}…{label[-half:]}" for label in labels}
    alike = Counter(short.values())
    return [short[label] + f" ({place})" * (alike[short[label]] > 1) for place, label in enumerate(labels, 1)]


def diverging(reach: float) -> Spec:
    return {"domain": [-reach, 0, reach], "range": ["#2166ac", MIDDLE, "#b2182b"], "interpolate": "lab"}
