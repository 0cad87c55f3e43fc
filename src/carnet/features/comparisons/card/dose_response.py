"""Dose and response in a card: each strength's values, their summary, and their curve."""

from collections.abc import Collection, Sequence
from operator import not_

from pydantic import Field

from carnet.base.model import Input
from carnet.base.wording import clipped, counted
from carnet.core.cards.card import Count, Words
from carnet.features.comparisons.card.parts import Mean
from carnet.views.charts import Line, Lines

LOSS = "Loss, nats a token"


def how_many(counts: Sequence[int], noun: str) -> str:
    """As in "7 cases", or "6 to 7 cases"."""
    return f"{min(counts):,} to " * (min(counts) < max(counts)) + counted(max(counts), noun)


def unfinished(waiting: int) -> str:
    return f"is unfinished, with {counted(waiting, 'answer')} still waiting, so nothing is concluded"


def _has_interval(mean: Mean | None) -> bool:
    return bool(mean and mean.low is not None)


class Dose(Input):
    """One strength of an intervention, or of the random directions in its place."""

    strength: float | None = Field(None, description="Null for the untouched model, where no strength is neutral.")
    conditions: list[Words]
    estimate: Mean | None = None
    difference: Mean | None = Field(None, description="From the untouched model.")
    adjusted: Mean | None = Field(None, description="The same, adjusted for the number of strengths.")
    beyond: Mean | None = Field(None, description="From the random directions, adjusted likewise.")
    waiting: Count = Field(0, exclude_if=not_, description="How many of its conversations have not ended.")
    finished: float | None = Field(None, description="The share whose replies all completed, once none is waiting.")
    soundness: Mean | None = None


class DoseResponse(Input):
    change: Words
    meaning: Words = Field(description="Of a strength.")
    cases: Count
    fitted: Count = Field(0, description="How many more cases are left out, as the direction was fitted on them.")
    soundness: Words = Field(description="What each dose's `soundness` is.")
    untouched: Dose
    doses: list[Dose]
    controls: list[Dose] = Field(default_factory=list)

    @property
    def lines(self) -> list[tuple[str, Dose]]:
        kinds = {"untouched": [self.untouched], "changed": self.doses, "random": self.controls}
        return [(kind, one) for kind, doses in kinds.items() for one in doses]

    @property
    def conditions(self) -> list[str]:
        return [name for _, one in self.lines for name in one.conditions]

    def doses_in(self, conditions: Collection[str]) -> bool:
        return any(name in conditions for one in self.doses for name in one.conditions)

    @property
    def noun(self) -> str:
        """Not "held-out": besides those that a direction held out, they are the cases that it never read."""
        return "unfitted case" if self.fitted else "case"

    @property
    def waiting(self) -> int:
        return sum(one.waiting for _, one in self.lines)

    @property
    def legend(self) -> str:
        """What a reader of its table needs."""
        loss = " The loss is the untouched model's, on each conversation's latest reply." * (self.soundness == LOSS)
        cases = f" Each row is of the {counted(self.cases, 'case')} that the direction was not fitted on."
        cases *= bool(self.fitted)
        return (
            f"“{self.change}”, against {self.untouched.conditions[0]}. Strength: {self.meaning.lower()}.{cases} "
            f"A difference is over its pairs, the cases that are scored on both sides.{loss}"
        )

    @property
    def sentence(self) -> str:
        """Of a strength that was not measured, it says only that."""
        if self.waiting:
            return f"The sweep “{self.change}” {unfinished(self.waiting)}."

        def at(doses: list[Dose]) -> str:
            return ", ".join(f"{one.strength:g}" for one in doses)

        measured = [one for one in self.doses if _has_interval(one.adjusted)]
        clear = [one for one in measured if one.adjusted and one.adjusted.excludes_zero]
        beside = [one for one in clear if _has_interval(one.beyond)]
        beyond = [one for one in beside if one.beyond and one.beyond.excludes_zero]
        counts = [one.adjusted.cases for one in measured if one.adjusted]
        on = f"On {how_many(counts or [self.cases], self.noun)}, “{self.change}”"
        if not measured:
            state = "has too few scored answers" if any(one.estimate for one in self.doses) else "is not scored"
            said = f"“{self.change}” {state}, so nothing is known of its effect."
        elif not clear:
            said = f"{on} has no clear effect at {'any strength' if measured == self.doses else at(measured)}."
        elif not beside:
            lack = "no random direction" + " scored" * bool(self.controls)
            said = f"{on} has a clear effect at {at(clear)}, with {lack} beside it."
        else:
            own = at(beyond) or "none"
            said = f"{on} has a clear effect at {at(clear)}, and one beyond a random direction's at {own}."
            if alone := [one for one in clear if one not in beside]:
                said += f" No random direction is scored at {at(alone)}."
        if measured and (unknown := [one for one in self.doses if one not in measured]):
            said += f" Too few answers are scored to tell at {at(unknown)}."
        return said + f" The text is less sound at {self.unsound}." * bool(self.unsound)

    @property
    def unsound(self) -> str:
        """Where a tenth more of the conversations are unfinished, or the measure's interval is wholly worse."""
        usual = self.untouched

        def is_worse(one: Dose) -> bool:
            if one.finished is not None and one.finished < (usual.finished or 0) - 0.1:
                return True
            if not (one.soundness and usual.soundness):
                return False
            own, its = one.soundness, usual.soundness
            low, high = (own.low, its.high) if self.soundness == LOSS else (its.low, own.high)
            return low is not None and high is not None and low > high

        return ", ".join(f"{one.strength:g}" for one in self.doses if is_worse(one))

    def figure(self, field: str, axis: str, times: float = 1) -> Lines | None:
        def line(name: str, doses: list[Dose], *, control: bool = False) -> Line | None:
            every = ((one.strength, getattr(one, field)) for one in [self.untouched, *doses])
            known = sorted(((x, mean) for x, mean in every if x is not None and mean), key=lambda point: point[0])
            if not (doses and known):
                return None
            band = [(times * m.low, times * m.high) if m.low is not None else (times * m.value,) * 2 for _, m in known]
            return Line(name=name, points=[(x, times * m.value) for x, m in known], band=band, control=control)

        lines = list(filter(None, [line(self.change, self.doses), line("random", self.controls, control=True)]))
        alt = f"{axis} at each strength, with 95% intervals. The table gives the values."
        title = f"{clipped(self.change, 40)}, on {counted(self.cases, self.noun)}"
        title += ", unfinished" * bool(self.waiting)
        return Lines(title=title, axes=("Strength", axis), lines=lines, alt=alt) if lines else None
