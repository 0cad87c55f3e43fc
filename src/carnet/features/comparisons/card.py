"""The card of a comparison: rates, paired differences and flips, each with its interval."""

from collections.abc import Iterator
from math import floor, log10
from textwrap import wrap
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from carnet.base import limits
from carnet.base.model import Input
from carnet.core.cards.card import Card, Count, Words
from carnet.features.comparisons.scales import MEAN, Reduction, Scale, reduction_text
from carnet.views.blocks import Cell, Facts, Note, Scalar, Table
from carnet.views.plots import Block, Estimate, Intervals
from carnet.views.vega import FAINT, Spec

UNFINISHED = ("truncated", "incomplete", "failed", "waiting")
WARNINGS = {
    "prompt_cut": "the server cut the prompt",
    "thinking_not_off": "the model thought though thinking was off",
    "thinking_not_on": "the model did not think though thinking was on",
    "limit_ignored": "the server ignored the output limit",
    "tool_call": "the reply called a tool, which no rule reads",
}


class Mean(Input):
    """A mean over cases, with its 95% interval."""

    value: float
    low: float | None = Field(description="Null for a single case of a number whose scale has no ends.")
    high: float | None
    cases: Count

    def spelled(self, *, signed: bool = False, numeric: bool = False) -> str:
        """A rate in per cent, a difference in points, or a number to the digits that its interval warrants."""
        if self.low is None or self.high is None:
            return f"{self.value:{'+z' * signed},.6g} (no interval)".replace("-", "−")
        if numeric:
            width = self.high - self.low or abs(self.value) / 10 or 10
            style = f"{'+' * signed}z,.{min(12, max(0, 1 - floor(log10(width / 2))))}f"
            return f"{self.value:{style}} ({self.low:{style}} to {self.high:{style}})".replace("-", "−")
        digits = max(1, len(str(self.cases)) - 2)  # Enough for a single case to show.
        style = f"{'+z' if signed else ''}.{digits}f"
        value, low, high = (format(100 * each, style).replace("-", "−") for each in (self.value, self.low, self.high))
        return f"{value}{'' if signed else '%'} ({low} to {high})"


class Tally(Input):
    """One condition. It has one answer to count for each case and repeat."""

    name: Words
    model: Words = ""
    completed: Count
    truncated: Count = 0
    incomplete: Count = 0
    failed: Count = 0
    waiting: Count = Field(0, description="Not sent yet, still running, or stopped by a cancel or a lost endpoint.")
    unscored: Count | None = Field(None, description="Completed, and without a score.")
    passed: Count | None = Field(None, description="Scored with the card's category. Null when nothing was scored.")
    unclear: Count = Field(0, description="Counted as not passed. The intervals cover them taken either way.")
    warnings: dict[Words, Count] = Field(default_factory=dict, description="How many of its runs have each code.")
    rate: Mean | None = None
    mean: Mean | None = Field(None, description="In place of the rate, where the scores are numbers.")
    difference: Mean | None = Field(None, description="From the baseline, over the cases that both have a score for.")
    flips_from: Literal["first turn", "baseline"] | None = None
    right_to_wrong: Mean | None = Field(None, description="Over the cases that started in the card's category.")
    wrong_to_right: Mean | None = Field(None, description="Over the cases that started outside it.")

    @property
    def estimate(self) -> Mean | None:
        return self.rate or self.mean

    @property
    def unfinished(self) -> int:
        return self.truncated + self.incomplete + self.failed + self.waiting

    @property
    def left_out(self) -> list[str]:
        """What is in no rate, as in "3 failed"."""
        return [f"{count:,} {state}" for state in (*UNFINISHED, "unscored") if (count := getattr(self, state))]

    @property
    def caveats(self) -> list[str]:
        """What is in the rate and may distort it."""
        return [f"{self.unclear:,} unclear"] * bool(self.unclear) + self.warned

    @property
    def warned(self) -> list[str]:
        return [f"in {n:,} run{'s' * (n != 1)} {WARNINGS.get(code, code)}" for code, n in self.warnings.items()]


class Agreement(Input):
    """How two scorers labelled the same runs."""

    scorers: tuple[Words, Words]
    categories: list[Words]
    counts: list[list[Count]] = Field(description="A row for each label of the first scorer.")
    kappa: float | None = Field(None, description="Cohen's. Null when both only ever gave one and the same label.")

    @property
    def gist(self) -> str:
        return "{} and {} agree on {} (Cohen's κ {}).".format(*self.scorers, self._alike(), self._kappa())

    def contents(self) -> Iterator[Block]:
        yield Facts.of([("Agreement", self._alike()), ("Cohen's κ", self._kappa())])
        yield Table(
            columns=["{} ↓  {} →".format(*self.scorers), *self.categories],
            rows=[[name, *map(str, row)] for name, row in zip(self.categories, self.counts, strict=False)],
        )

    def _alike(self) -> str:
        alike = sum(sum(row[place : place + 1]) for place, row in enumerate(self.counts))
        return f"{alike:,} of {sum(map(sum, self.counts)):,} runs"

    def _kappa(self) -> str:
        return "undefined, as only one label was given" if self.kappa is None else f"{self.kappa:.2f}"


class Percentages(Intervals):
    """Rates or means on their whole scale, or differences beside a line at zero."""

    signed: bool = False
    ends: tuple[float, float] | None = (0, 100)
    footnotes: list[str] = Field(default_factory=list, description="What a figure that travels alone must say.")

    def spec(self) -> Spec:
        spec = super().spec()
        for layer in spec["layer"]:
            is_open = self.signed or not self.ends
            layer["encoding"]["x"]["scale"] = {"zero": True, "padding": 8} if is_open else {"domain": self.ends}
            layer["encoding"]["y"] = spec["encoding"]["y"]
        del spec["encoding"]
        if self.signed:
            zero = {"type": "rule", "color": FAINT, "strokeDash": [3, 3]}
            spec["layer"].insert(0, {"data": {"values": [{}]}, "mark": zero, "encoding": {"x": {"datum": 0}}})
        if self.footnotes:
            style = {"orient": "bottom", "anchor": "start", "fontSize": 10, "fontWeight": "normal", "color": FAINT}
            spec["title"] = {"text": [line for note in self.footnotes for line in wrap(note, 70)], **style}
        return spec


class ComparisonCard(Card):
    model_config = ConfigDict(alias_generator=None)  # It is read as a part of a comparison, whose names are plain.

    kind: Literal["comparison"] = "comparison"
    cases: Count
    repeats: Count = 1
    baseline: Words
    scorer: Words | None = Field(None, description="Its name.")
    scored_by: Words | None = Field(None, description="Who or what gave the scores.")
    category: Words = Field("pass", description="The label whose rate this is.")
    outcome: Words | None = Field(None, description="The user's word for that label, or for what is measured.")
    scale: Scale | None = Field(None, description="Null unless the scores are numbers.")
    reduce: Reduction = MEAN
    turn: Count | None = Field(None, description="Null is each condition's last.")
    headline: bool = Field(True, description="It is the comparison's own result, and not another scorer's or turn's.")
    partial: bool = Field(False, description="Its judge, person or function has left some answers out.")
    conditions: Annotated[list[Tally], Field(min_length=1, max_length=limits.CONDITIONS)]
    agreements: list[Agreement] = Field(default_factory=list)
    notices: list[str] = Field(default_factory=list, description="What to know before relying on it.")
    next_steps: list[str] = Field(default_factory=list, description="Commands that settle what is open.")

    @property
    def word(self) -> str:
        """What is counted or measured."""
        return self.outcome or ((self.scorer or "score").rsplit("@", 1)[0] if self.scale else self.category)

    @property
    def rate_name(self) -> str:
        name = f"Mean {self.word}" if self.scale else "Pass rate" if self.word == "pass" else f"Rate of “{self.word}”"
        asides = [self.reduce] * (self.reduce != MEAN) + ["partial"] * self.partial
        return f"{name} ({', '.join(asides)})" if asides else name

    @property
    def unit(self) -> str:
        """Of a difference."""
        return (self.scale.unit if self.scale else "points") or ""

    @property
    def method(self) -> str:
        kind = "Clopper–Pearson, extended to averages and paired differences"
        kind = "Student's t, with differences paired by case" if self.scale and not self.scale.ends else kind
        flips = " Flips are of single repeats." * (self.reduce != MEAN and bool(self.flips()))
        return (
            f"The case is the unit: {reduction_text(self.reduce)}.{flips} Intervals are 95% {kind}, "
            "and are not adjusted for the number of conditions."
        )

    def label_text(self, label: str) -> str:
        """One answer's score, in the user's word."""
        if self.scale:
            return f"{float(label):,.6g} {self.scale.unit or ''}".strip()
        if self.outcome and {label, self.category} == {"pass", "fail"}:
            return f"not {self.outcome}"
        return self.word if label == self.category else label

    def spelled(self, mean: Mean, *, signed: bool = False) -> str:
        return mean.spelled(signed=signed, numeric=bool(self.scale))

    @property
    def flip_names(self) -> tuple[str, str]:
        if self.word == "pass":
            return "Right to wrong", "Wrong to right"
        return f"Left “{self.word}”", f"Became “{self.word}”"

    @property
    def extent(self) -> str:
        repeats = f", {self.repeats:,} repeats each" if self.repeats > 1 else ""
        return f"{self.cases:,} case{'s' * (self.cases != 1)}{repeats}" + (f", turn {self.turn}" if self.turn else "")

    @property
    def models(self) -> str:
        """Those that answered."""
        return ", ".join(dict.fromkeys(tally.model for tally in self.conditions if tally.model))

    @property
    def gist(self) -> str:
        """The rates in a few words."""
        rates = []
        for tally in self.conditions:
            rate = self.spelled(tally.estimate) if tally.estimate else f"{tally.completed:,} completed"
            rates.append(", ".join([f"{tally.name} {rate}", *tally.left_out, *tally.caveats]))
        scored = f"{self.rate_name} by {self.scorer}" if self.scorer else "Not scored"
        return f"{scored}, {self.extent}: {'; '.join(rates)}"

    @property
    def finding(self) -> str:
        """Another version of a scorer that gives the same rates changes nothing."""
        return self.model_copy(update={"scorer": self.scorer and self.scorer.rpartition("@")[0]}).gist

    def figures(self) -> dict[str, Percentages]:
        """Those that have something to show, by name."""
        flips = [
            (f"{tally.name}: {name.lower()}", mean)
            for tally in self.conditions
            for name, mean in zip(self.flip_names, (tally.right_to_wrong, tally.wrong_to_right), strict=True)
        ]
        differences = [(tally.name, tally.difference) for tally in self.conditions]
        estimates = [(tally.name, tally.estimate) for tally in self.conditions]
        difference = "Difference" if self.rate_name == "Pass rate" else f"{self.rate_name}: difference"
        drawn = {
            "rates": _plot(_in(self.rate_name, self.unit if self.scale else "%"), estimates, self.scale),
            "differences": _plot(
                _in(f"{difference} from {self.baseline}", self.unit), differences, self.scale, signed=True
            ),
            "flips": _plot("Flips, % of cases that started that way", flips),
        }
        notes = [f"{self.extent}."]
        for tally in self.conditions:
            if said := [*(f"{count} and left out" for count in tally.left_out), *tally.caveats]:
                notes.append(f"{tally.name}: {', '.join(said)}.")
        notes += [f"Partial: {self.scorer} has left some answers out."] * self.partial
        return {name: figure.model_copy(update={"footnotes": notes}) for name, figure in drawn.items() if figure}

    def brief(self) -> Iterator[Block]:
        """For a timeline."""
        yield from filter(None, [self.figures().get("rates"), self.estimates()])
        if not self.scorer or any(tally.unscored or tally.unclear or tally.unfinished for tally in self.conditions):
            yield self.counts()
        yield from (Note(text=notice, warns=True) for notice in self.notices)

    def contents(self) -> Iterator[Block]:
        asked = [("Model", self.models or None), ("Design", self.extent), ("Baseline", self.baseline)]
        yield Facts.of([*asked, ("Scored by", self.scored_by)])
        yield from (Note(text=notice, warns=True) for notice in self.notices)
        yield from (Note(text=step) for step in self.next_steps)
        figures = self.figures()
        rates = [figures.get("rates"), figures.get("differences"), self.estimates()]
        yield from filter(None, [*rates, figures.get("flips"), self.flips(), self.counts()])
        for agreement in self.agreements:
            yield from agreement.contents()
        if figures:
            yield Note(text=self.method)

    def estimates(self) -> Table | None:
        is_scored = any(tally.estimate for tally in self.conditions)
        return Table.of(map(self._estimates, self.conditions)) if is_scored else None

    def flips(self) -> Table | None:
        rows = [self._flips(tally) for tally in self.conditions if tally.flips_from and tally.rate]
        return Table.of(rows) if rows else None

    def counts(self) -> Table:
        return Table.of(
            {
                "Condition": tally.name,
                "Model": tally.model if len({each.model for each in self.conditions}) > 1 else None,
                "Completed": tally.completed,
                self.word[:1].upper() + self.word[1:]: tally.passed,
                "Unclear": tally.unclear if any(each.unclear for each in self.conditions) else None,
                "Unscored": tally.unscored,
                **{state.capitalize(): getattr(tally, state) for state in UNFINISHED},
            }
            for tally in self.conditions
        )

    def _estimates(self, tally: Tally) -> dict[str, Scalar | Cell]:
        return {
            "Condition": tally.name,
            _in(self.rate_name, self.unit if self.scale else ""): (
                self.spelled(tally.estimate) if tally.estimate else "none scored"
            ),
            "Cases": tally.estimate.cases if tally.estimate else None,
            _in("Difference", self.unit): self.spelled(tally.difference, signed=True) if tally.difference else None,
            "Pairs": tally.difference.cases if tally.difference else None,
        }

    def _flips(self, tally: Tally) -> dict[str, Scalar | Cell]:
        means = zip(self.flip_names, (tally.right_to_wrong, tally.wrong_to_right), strict=True)
        flips = {name: f"{mean.spelled()} of {mean.cases:,}" if mean else "no such case" for name, mean in means}
        return {"Condition": tally.name, "From": tally.flips_from, **flips}


def _in(name: str, unit: str) -> str:
    return f"{name}, {unit}" if unit else name


def _plot(
    axis: str, means: list[tuple[str, Mean | None]], scale: Scale | None = None, *, signed: bool = False
) -> Percentages | None:
    times, ends = (1, scale.ends) if scale else (100, (0, 100))
    estimates = [
        Estimate(
            name=name,
            value=times * mean.value,
            interval=None if mean.low is None or mean.high is None else (times * mean.low, times * mean.high),
        )
        for name, mean in means
        if mean
    ]
    if not estimates:
        return None
    alt = f"{axis}, with 95% intervals. The table gives the values."
    return Percentages(axis=f"{axis} (95% interval)", estimates=estimates, alt=alt, signed=signed, ends=ends)
