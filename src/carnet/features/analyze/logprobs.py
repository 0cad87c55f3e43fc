"""The `logprobs` of a chat completion, read as servers really write them."""

from codecs import getincrementaldecoder
from collections.abc import Iterable
from contextlib import suppress
from math import exp, fsum, isnan, log2, nan
from typing import Any, NamedTuple

from carnet.features.models.reply import whole_characters
from carnet.views.charts import visible

_ROUNDING = 1e-4


class Choice(NamedTuple):
    """A token that was chosen, or could have been."""

    text: str
    """A character that takes several tokens belongs to the last of them."""
    label: str
    logprob: float
    """NaN where the server gave nothing that could be one."""
    alternatives: tuple["Choice", ...] = ()

    @property
    def probability(self) -> float | None:
        return None if isnan(self.logprob) else exp(self.logprob)

    @property
    def percent(self) -> str:
        return "unknown" if self.probability is None else percent(self.probability)

    @property
    def entropy(self) -> float | None:
        """In bits, over the alternatives alone, which are scaled to sum to 1."""
        masses = [other.probability for other in self.alternatives if other.probability]
        total = fsum(masses)
        return fsum(mass / total * (log2(total) - log2(mass)) for mass in masses) if masses else None

    def hover(self) -> str:
        lines = [f"{self.label}: {self.percent}"]
        if self.entropy is not None:
            lines += ["", *(f"{other.percent}  {other.label}" for other in self.alternatives)]
            lines += ["", f"Entropy over these {len(self.alternatives)} only: {self.entropy:.2f} bits"]
        return "\n".join(lines)

    def __str__(self) -> str:
        return f"{self.label} ({self.percent})"


def percent(share: float) -> str:
    """Three digits, and never rounded to certainty."""
    if 0.9995 <= share < 1:
        return ">99.9%"
    return "<0.0001%" if 0 < share < 1e-6 else f"{100 * share:.3g}%"


def read_choices(entries: Iterable[Any]) -> list[Choice]:
    decoder = getincrementaldecoder("utf-8")("replace")
    choices = []
    for entry in _objects(entries):
        others = [other for other in map(_choice, _objects(entry.get("top_logprobs"))) if other.probability is not None]
        ranked = tuple(sorted(others, key=lambda other: -other.logprob))
        choices.append(_choice(entry)._replace(text=decoder.decode(_spelling(entry)), alternatives=ranked))
    return choices


def _objects(entries: Any) -> list[dict[str, Any]]:
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []


def _choice(entry: dict[str, Any]) -> Choice:
    text, logprob = _spelling(entry).decode(errors="backslashreplace"), nan
    if isinstance(given := entry.get("logprob"), int | float) and not isinstance(given, bool) and given <= _ROUNDING:
        with suppress(OverflowError):
            logprob = min(0.0, float(given))
    return Choice(text, f"“{visible(text)}”" if text else "(no text)", logprob)


def _spelling(entry: dict[str, Any]) -> bytes:
    if isinstance(given := entry.get("bytes"), list) and given:
        with suppress(TypeError, ValueError):
            return bytes(given)
    return whole_characters(str(entry.get("token") or "")).encode()
