"""The card of a comparison: rates, paired differences and flips, each with its interval."""

import re
from collections.abc import Iterable, Iterator, Sequence
from math import floor, log10
from operator import not_
from textwrap import wrap
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from carnet.base import limits
from carnet.base.model import Input
from carnet.base.wording import clipped, counted
from carnet.core.cards.card import Card, Count, Words
from carnet.features.comparisons.scales import MEAN, Reduction, Scale, reduction_text
from carnet.views.blocks import Cell, Facts, Note, Scalar, Table
from carnet.views.charts import Line, Lines
from carnet.views.plots import ESTIMATES, Block, Estimate, Figure, Intervals
from carnet.views.vega import FAINT, Spec

ContrastKind = Literal["effect", "interaction", "asked"]
LOSS = "Loss, nats a token"
UNFINISHED = ("truncated", "incomplete", "failed", "waiting")
_AXIS_CHARACTERS = 45  # Long names of conditions leave the axis little room.
_ENOUGH_FOR_KAPPA = 20
_A_PERSON = re.compile(r"(^|settled by )[^;]+?(?=, (?:blind to the condition|seeing the prompts))")
WARNINGS = {
    "prompt_cut": "the server cut the prompt",
    "thinking_not_off": "the model thought though thinking was off",
    "thinking_not_on": "the model did not think though thinking was on",
    "limit_ignored": "the server ignored the output limit",
    "own_temperature": "no temperature was sent, so the model sampled at its own",
    "first_token": "choices were ranked by their first token, after the server's chat template",
    "scored_though_truncated": "the reply was cut short, and counts as its log scored it",
    "scored_though_failed": "there was an error, and the run counts as its log scored it",
    "tool_call": "the reply called a tool, which no rule reads",
}


class Mean(Input):
    """A mean over cases, with its 95% interval."""

    value: float
    low: float | None = Field(None, description="Null for a single case of a number whose scale has no ends.")
    high: float | None = None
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

    @property
    def excludes_zero(self) -> bool:
        return self.low is not None and self.high is not None and (self.low > 0 or self.high < 0)


class Estimated(Input):
    """What is estimated for one condition."""

    name: Words
    rate: Mean | None = None
    mean: Mean | None = Field(None, description="In place of the rate, where the scores are numbers.")
    difference: Mean | None = Field(None, description="From the baseline, over the cases that both have a score for.")
    adjusted: Mean | None = Field(None, description="The difference, with its interval adjusted for several contrasts.")

    @property
    def estimate(self) -> Mean | None:
        return self.rate or self.mean


class Slice(Input):
    """The cases that share a value of one column."""

    value: str
    cases: Count
    conditions: list[Estimated]

    @property
    def name(self) -> str:
        return clipped(self.value, 120) or "(empty)"


class Contrast(Input):
    name: str
    kind: ContrastKind
    weights: dict[Words, float] = Field(description="By condition.")
    difference: Mean | None = None
    adjusted: Mean | None = None


class Corrected(Estimated):
    labels: Count


class Correction(Input):
    """The scorer's result, corrected by a person's labels of a random sample."""

    labelled_by: Words
    conditions: list[Corrected]
    left_out: dict[Words, str] = Field(default_factory=dict, description="Why each other condition is not corrected.")


class Tally(Estimated):
    """One condition. It has one answer to count for each case and repeat."""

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
    flips_from: Literal["first turn", "baseline"] | None = None
    right_to_wrong: Mean | None = Field(None, description="Over the cases that started in the card's category.")
    wrong_to_right: Mean | None = Field(None, description="Over the cases that started outside it.")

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


class Dose(Input):
    """One strength of an intervention, or of the random directions in its place."""

    strength: float | None = Field(None, description="Null for the untouched model, where no strength is neutral.")
    conditions: list[Words]
    estimate: Mean | None = None
    difference: Mean | None = Field(None, description="From the untouched model.")
    adjusted: Mean | None = Field(None, description="The same, adjusted for the number of strengths.")
    beyond: Mean | None = Field(None, description="From the random directions, adjusted likewise.")
    finished: float | None = Field(None, description="The share of its conversations whose replies all completed.")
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
    def sentence(self) -> str:
        def clear(*fields: str) -> str:
            found = (one for one in self.doses if all((m := getattr(one, name)) and m.excludes_zero for name in fields))
            return ", ".join(f"{one.strength:g}" for one in found)

        on = f"On {counted(self.cases, 'held-out case' if self.fitted else 'case')}, “{self.change}”"
        if not clear("adjusted"):
            said = f"{on} has no clear effect at any strength."
        elif not self.controls:
            said = f"{on} has a clear effect at {clear('adjusted')}, with no random direction beside it."
        else:
            beyond = clear("adjusted", "beyond") or "none"
            said = f"{on} has a clear effect at {clear('adjusted')}, and one beyond a random direction's at {beyond}."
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
        return Lines(axes=("Strength", axis), lines=lines, alt=alt) if lines else None


class Agreement(Input):
    """How two scorers labelled the same runs."""

    scorers: tuple[Words, Words]
    categories: list[Words]
    counts: list[list[Count]] = Field(description="A row for each label of the first scorer.")
    kappa: float | None = Field(None, description="Cohen's. Null when both only ever gave one and the same label.")

    @property
    def gist(self) -> str:
        return "{} and {} agree on {} (Cohen's κ {}).".format(*self.scorers, self._alike(), self._kappa())

    @property
    def in_print(self) -> str:
        """Without the person's name, or a κ of a handful."""
        kappa = f" (Cohen's κ {self._kappa()})" * (sum(map(sum, self.counts)) >= _ENOUGH_FOR_KAPPA)
        return f"A person and {self.scorers[1]} agree on {self._alike()}{kappa}."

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
            layer["encoding"]["x"]["title"] = wrap(self.axis, _AXIS_CHARACTERS)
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
    cluster: Words | None = Field(None, description="The column whose cases are not independent.")
    clusters: Count | None = None
    contrast: list[str] = Field(default_factory=list, description="Those that were asked for, as they were written.")
    contrasts: list[Contrast] = Field(default_factory=list, description="Those, and the ones of a crossed design.")
    family: Count = Field(1, description="How many differences and contrasts the adjusted intervals allow for.")
    by: Words | None = Field(None, description="The column of the slices.")
    slices: list[Slice] = Field(default_factory=list)
    dose_responses: list[DoseResponse] = Field(default_factory=list, exclude_if=not_)
    fitted: list[Estimated] = Field(
        default_factory=list, exclude_if=not_, description="On the cases that a condition's direction was fitted on."
    )
    correction: Correction | None = None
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
        return " ".join(self.method_sentences)

    @property
    def method_sentences(self) -> list[str]:
        kind = "Clopper–Pearson, extended to averages and paired differences"
        kind = "Student's t, with differences paired by case" if self.scale and not self.scale.ends else kind
        what = f"mean {self.word}" if self.scale else "rates"
        flips = " Flips are of single repeats." * (self.reduce != MEAN and bool(self.flips()))
        said = [f"The case is the unit: {reduction_text(self.reduce)}.{flips}", f"Intervals of {what} are 95% {kind}."]
        if self.cluster:
            said.append(f"They treat the cases of each {self.cluster} as one cluster, of {self.clusters:,}.")
        if self.family > 1:
            said.append(f"Adjusted intervals hold together for {self.family:,} contrasts (Bonferroni).")
        if any(one.adjusted for part in self.slices for one in part.conditions):
            said.append("The slices' adjusted intervals hold together for all their differences (Bonferroni).")
        if self.correction and self.corrected:
            said.append(
                "Corrected values add the scorer's mean error, weighted by each answer's chance of being drawn "
                f"(prediction-powered inference), against {self._labels}."
            )
        return said

    @property
    def _labels(self) -> str:
        by = unnamed(self.correction.labelled_by) if self.correction else ""
        return f"{counted(sum(one.labels for one in self.corrected), 'label')} by {by}"

    @property
    def corrected(self) -> list[Corrected]:
        return self.correction.conditions if self.correction else []

    @property
    def sentence(self) -> str:
        """What the result comes to. It calls a difference clear only after adjusting for the others."""
        if self.dose_responses:
            return " ".join(one.sentence for one in self.dose_responses)
        if len(self.corrected) < len(self.conditions):
            return self._sentence(self.rate_name, self.conditions)
        corrected = self._sentence(f"{self.rate_name}, corrected by a sample of labels,", self.corrected)
        return f"{corrected} {self._sentence('Uncorrected, it', self.conditions)}"

    def _sentence(self, opening: str, every: Sequence[Estimated]) -> str:
        values = [(one.estimate, one.name) for one in every if one.estimate]
        if not values:
            return f"{counted(sum(one.completed for one in self.conditions), 'answer')} completed, with no score."
        if len(values) > 3:
            ends = (pick(values, key=lambda one: one[0].value) for pick in (min, max))
            opening += " runs from " + " to ".join(f"{self.spelled(mean)} in {name}" for mean, name in ends)
        else:
            opening += " is " + _and([f"{self.spelled(mean)} in {name}" for mean, name in values])
        differences = {one.name: mean for one in every if (mean := one.adjusted or one.difference)}
        clear = [name for name, mean in differences.items() if mean.excludes_zero]
        if len(differences) == 1:
            [mean] = differences.values()
            size = f"{self.spelled(mean, signed=True)} {self.unit}".strip()
            return f"{opening}: a difference of {size}{', which may be chance' * (not clear)}."
        if not clear:
            return opening + f"; every difference from {self.baseline} may be chance" * bool(differences) + "."
        who = _and(clear) if len(clear) <= 3 else counted(len(clear), "condition")
        return f"{opening}; {who} clearly differ{'s' * (len(clear) == 1)} from {self.baseline}."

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
        rates += [f"{one.name} corrected to {self.spelled(one.estimate)}" for one in self.corrected if one.estimate]
        rates += [f"labels by {self.correction.labelled_by}"] if self.correction and self.corrected else []
        rates += [agreement.gist.removesuffix(".") for agreement in self.agreements]
        return f"{scored}, {self.extent}: {'; '.join(rates)}"

    @property
    def finding(self) -> str:
        """Another version of a scorer that gives the same rates changes nothing."""
        asked = [self.by_slice(), self.contrast_table() if self.contrast else None]
        more = (f"; {' '.join(map(str, row))}" for table in asked if table for row in table.rows)
        return self.model_copy(
            update={"scorer": self.scorer and self.scorer.rpartition("@")[0], "agreements": []}
        ).gist + "".join(more)

    def figures(self) -> dict[str, Figure]:
        """Those that have something to show, by name."""
        flips = [
            (f"{tally.name}: {name.lower()}", mean)
            for tally in self.conditions
            for name, mean in zip(self.flip_names, (tally.right_to_wrong, tally.wrong_to_right), strict=True)
        ]
        differences = [(tally.name, tally.difference) for tally in self.conditions]
        corrected = {one.name: one.estimate for one in self.corrected}
        estimates = [
            row
            for tally in self.conditions
            for row in [(tally.name, tally.estimate), (f"{tally.name}, corrected", corrected.get(tally.name))]
        ]
        sliced = [(f"{part.name}: {one.name}", one.estimate) for part in self.slices for one in part.conditions]
        overall = [(f"All cases: {one.name}", one.estimate) for one in self.conditions if sliced]
        contrasts = [(one.name, one.difference) for one in self.contrasts]
        axis = _in(self.rate_name, self.unit if self.scale else "%")
        difference = "Difference" if self.rate_name == "Pass rate" else f"{self.rate_name}: difference"
        drawn = {
            "rates": _plot(axis, estimates, self.scale),
            "slices": _plot(axis, overall + sliced, self.scale) or _plot(axis, sliced, self.scale),
            "differences": _plot(
                _in(f"{difference} from {self.baseline}", self.unit), differences, self.scale, signed=True
            ),
            "contrasts": _plot(_in(difference, self.unit), contrasts, self.scale, signed=True),
            "flips": _plot("Flips, % of cases that started that way", flips),
        }
        notes = [self.extent + (f", in {self.clusters:,} clusters by {self.cluster}." if self.cluster else ".")]
        notes += [f"Scored by {unnamed(self.scored_by)}."] if self.scored_by else []
        for tally in self.conditions:
            unclear = [f"{tally.unclear:,} unclear"] * bool(tally.unclear)
            if said := [*(f"{count} and left out" for count in tally.left_out), *unclear]:
                notes.append(f"{tally.name}: {', '.join(said)}.")
        notes += warnings_on(self.conditions)
        own = {"rates": [f"Corrected against {self._labels}."] * bool(self.corrected)}
        notes += [f"Partial: {self.scorer} has left some answers out."] * self.partial
        made: dict[str, Figure | None] = {
            name: figure and figure.model_copy(update={"footnotes": notes + own.get(name, [])})
            for name, figure in drawn.items()
        }
        for last in self.dose_responses[-1:]:
            made |= dict(zip(("doses", "soundness"), self._curves(last), strict=True))
        return {name: figure for name, figure in made.items() if figure}

    def _curves(self, sweep: DoseResponse) -> tuple[Lines | None, Lines | None]:
        axis = _in(self.rate_name, self.unit if self.scale else "%")
        return sweep.figure("estimate", axis, 1 if self.scale else 100), sweep.figure("soundness", sweep.soundness)

    def _doses(self) -> Iterator[Block]:
        for sweep in self.dose_responses:
            response, soundness = self._curves(sweep)
            loss = " The loss is the untouched model's, on each conversation's latest reply." * (
                sweep.soundness == LOSS
            )
            yield Note(text=f"“{sweep.change}”. Strength: {sweep.meaning.lower()}.{loss}")
            yield from filter(None, [None if sweep is self.dose_responses[-1] else response, soundness])
            kinds = {"Untouched": [sweep.untouched], "Changed": sweep.doses, "Random": sweep.controls}
            yield Table.of(
                {
                    "Model": kind,
                    "Strength": one.strength,
                    self.rate_name: self.spelled(one.estimate) if one.estimate else "none scored",
                    _in("Difference", self.unit): self.spelled(one.difference, signed=True) if one.difference else None,
                    "Beyond random, adjusted": self.spelled(one.beyond, signed=True) if one.beyond else None,
                    "Finished": None if one.finished is None else f"{one.finished:.0%}",
                    sweep.soundness: one.soundness.spelled(numeric=True) if one.soundness else None,
                }
                for kind, doses in kinds.items()
                for one in doses
            )

    def on_fitted_cases(self) -> Table | None:
        rows = [self._estimates(one, "On the fitted cases") | {"Pairs": None} for one in self.fitted]
        return Table.of(rows) if rows else None

    def brief(self) -> Iterator[Block]:
        """For a timeline."""
        yield from filter(None, [self.figures().get("rates"), self.estimates()])
        if not self.scorer or any(tally.unscored or tally.unclear or tally.unfinished for tally in self.conditions):
            yield self.counts()
        yield from (Note(text=notice, warns=True) for notice in self.notices)

    def contents(self) -> Iterator[Block]:
        yield Note(text=self.sentence)
        yield from filter(None, [self.lead()])
        yield from self.details()

    def lead(self) -> Figure | None:
        """The figure to see first."""
        figures = self.figures()
        return figures.get("slices") or figures.get("doses") or figures.get("rates")

    def details(self) -> Iterator[Block]:
        asked = [("Model", self.models or None), ("Design", self.extent), ("Baseline", self.baseline)]
        yield Facts.of([*asked, ("Scored by", self.scored_by)])
        yield from (Note(text=notice, warns=True) for notice in self.notices)
        yield from (Note(text=step) for step in self.next_steps)
        figures = self.figures()
        yield from self._doses()
        yield from filter(None, [self.estimates(), self.on_fitted_cases()])
        yield from filter(None, [figures.get("differences"), self.corrections(), self.by_slice()])
        yield from filter(None, [figures.get("contrasts"), self.contrast_table()])
        yield from filter(None, [figures.get("flips"), self.flips(), self.counts()])
        for agreement in self.agreements:
            yield from agreement.contents()
        if figures:
            yield Note(text=self.method)

    def estimates(self) -> Table | None:
        is_scored = any(tally.estimate for tally in self.conditions)
        rows = list(map(self._estimates, self.conditions))
        is_all_paired = all(row["Pairs"] in (None, row["Cases"]) for row in rows)
        return Table.of(row | {"Pairs": None} if is_all_paired else row for row in rows) if is_scored else None

    def corrections(self) -> Table | None:
        rows = [self._estimates(one, "Corrected") | {"Pairs": None, "Labels": one.labels} for one in self.corrected]
        return Table.of(rows) if rows else None

    def by_slice(self) -> Table | None:
        column = f"Slice: {self.by}"
        rows = [
            {column: part.name} | self._estimates(one) | {"Pairs": None}
            for part in self.slices
            for one in part.conditions
        ]
        return Table.of(rows) if rows else None

    def contrast_table(self) -> Table | None:
        rows = [
            {"Contrast": "Interaction: " * (one.kind == "interaction") + one.name} | self._differences(one)
            for one in self.contrasts
        ]
        return Table.of(rows) if rows else None

    def flips(self) -> Table | None:
        rows = [self._flips(tally) for tally in self.conditions if tally.flips_from and tally.rate]
        return Table.of(rows) if rows else None

    def counts(self) -> Table:
        passed = self.word[:1].upper() + self.word[1:] + " (single runs)" * (self.reduce != MEAN)
        return Table.of(
            {
                "Condition": tally.name,
                "Model": tally.model if len({each.model for each in self.conditions}) > 1 else None,
                "Completed": tally.completed,
                passed: tally.passed,
                "Unclear": tally.unclear if any(each.unclear for each in self.conditions) else None,
                "Unscored": tally.unscored,
                **{state.capitalize(): getattr(tally, state) for state in UNFINISHED},
            }
            for tally in self.conditions
        )

    def _estimates(self, tally: Estimated, name: str = "") -> dict[str, Scalar | Cell]:
        return {
            "Condition": tally.name,
            _in(name or self.rate_name, self.unit if self.scale else ""): (
                self.spelled(tally.estimate) if tally.estimate else "none scored"
            ),
            "Cases": tally.estimate.cases if tally.estimate else None,
            **self._differences(tally),
        }

    def _differences(self, one: Estimated | Contrast) -> dict[str, Scalar | Cell]:
        return {
            _in("Difference", self.unit): self.spelled(one.difference, signed=True) if one.difference else None,
            "Adjusted": self.spelled(one.adjusted, signed=True).partition(" ")[2] if one.adjusted else None,
            "Pairs": one.difference.cases if one.difference else None,
        }

    def _flips(self, tally: Tally) -> dict[str, Scalar | Cell]:
        means = zip(self.flip_names, (tally.right_to_wrong, tally.wrong_to_right), strict=True)
        flips = {name: f"{mean.spelled()} of {mean.cases:,}" if mean else "no such case" for name, mean in means}
        return {"Condition": tally.name, "From": tally.flips_from, **flips}


def unnamed(credit: str) -> str:
    """A scorer's credit for print, where a login name has no place."""
    return _A_PERSON.sub(r"\1a person", credit)


def said_once(said: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """Of pairs of a name and a text, each text with all its names."""
    names: dict[str, list[str]] = {}
    for name, text in said:
        names.setdefault(text, []).append(name)
    return [(_and(some), text) for text, some in names.items()]


def warnings_on(tallies: Sequence[Tally]) -> Iterator[str]:
    """Each once, with the conditions that have it."""
    for code in dict.fromkeys(code for tally in tallies for code in tally.warnings):
        counts = {tally.name: tally.warnings[code] for tally in tallies if code in tally.warnings}
        if len(set(counts.values())) > 1:
            runs = _and([f"{count:,}" for count in counts.values()]) + " runs"
        else:
            runs = counted(max(counts.values()), "run") + " each" * (len(counts) > 1)
        yield f"{_and(list(counts))}: in {runs} {WARNINGS.get(code, code)}."


def _and(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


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
    if not 0 < len(estimates) <= ESTIMATES:
        return None
    alt = f"{axis}, with 95% intervals. The table gives the values."
    return Percentages(axis=f"{axis} (95% interval)", estimates=estimates, alt=alt, signed=signed, ends=ends)
