"""The figures of a comparison's card."""

from collections.abc import Sequence
from textwrap import wrap

from pydantic import Field

from carnet.features.comparisons.card.dose_response import DoseResponse, how_many, unfinished
from carnet.features.comparisons.card.parts import Estimated, Mean
from carnet.features.comparisons.card.sentences import CardSentences, said_once, unnamed, warnings_on, with_unit
from carnet.features.comparisons.scales import Scale
from carnet.views.charts import Lines
from carnet.views.plots import ESTIMATES, Estimate, Figure, Intervals
from carnet.views.vega import FAINT, Spec

SWEEP_FIGURES = ("doses", "soundness")
_AXIS_CHARACTERS = 45  # Long names of conditions leave the axis little room.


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


class CardFigures(CardSentences):
    def lead(self) -> Figure | None:
        """The figure to see first."""
        figures = self.figures()
        curve = figures.get(self.of_last_sweep("doses")) if self.is_all_sweeps else None
        return figures.get("slices") or curve or figures.get("rates")

    def figures(self) -> dict[str, Figure]:
        """Those that have something to show, by name."""
        made = (self if self.is_all_sweeps else self.unswept)._plots()
        for number, sweep in enumerate(self.dose_responses, 1):
            names = (self.of_sweep(name, number) for name in SWEEP_FIGURES)
            made |= dict(zip(names, self._curves(sweep), strict=True))
        return {name: figure for name, figure in made.items() if figure}

    def _plots(self) -> dict[str, Figure | None]:
        flips = [
            (f"{tally.name}: {name.lower()}", mean)
            for tally in self.conditions
            for name, mean in zip(self.flip_names, (tally.right_to_wrong, tally.wrong_to_right), strict=True)
        ]
        # A figure that has no room for both shows the corrected values, if it has them all.
        is_corrected = len(self.corrected) == len(self.conditions)
        conditions: Sequence[Estimated] = self.corrected if is_corrected else self.conditions
        slices = (is_corrected and self.corrected_slices) or self.slices
        planned = (is_corrected and self.corrected_contrasts) or self.contrasts

        def marked(name: str, drawn: object, uncorrected: object) -> str:
            return self.uncorrected(name) if drawn is uncorrected else f"{name}, corrected"

        against = f" from {self.baseline}" * self.has_one_reference
        differences = [(one.name, one.difference) for one in conditions]
        corrected = {one.name: one.estimate for one in self.corrected}
        estimates = [
            row
            for tally in self.conditions
            for name in [self.with_cases(tally.name)]
            for row in [(name, tally.estimate), (f"{name}, corrected", corrected.get(tally.name))]
        ]
        sliced = [
            (f"{part.name}: {self.with_cases(one.name)}", one.estimate) for part in slices for one in part.conditions
        ]
        whole = self.conditions if slices is self.slices else conditions
        overall = [(f"All cases: {one.name}", one.estimate) for one in whole if sliced]
        contrasts = [(one.name, one.difference) for one in planned]
        unit = self.unit if self.scale else "%"
        axis = with_unit(marked(self.rate_name, slices, self.slices), unit)
        difference = "Difference" if self.rate_name == "Pass rate" else f"{self.rate_name}: difference"
        drawn = {
            "rates": _plot(with_unit(self.rate_name, unit), estimates, self.scale),
            "slices": _plot(axis, overall + sliced, self.scale) or _plot(axis, sliced, self.scale),
            "differences": _plot(
                with_unit(marked(difference + against, conditions, self.conditions), self.unit),
                differences,
                self.scale,
                signed=True,
            ),
            "contrasts": _plot(
                with_unit(marked(difference, planned, self.contrasts), self.unit), contrasts, self.scale, signed=True
            ),
            "flips": _plot(with_unit(self.uncorrected("Flips"), "% of cases that started that way"), flips),
        }
        notes = [self.extent + (f", in {self.clusters:,} clusters by {self.cluster}." if self.cluster else ".")]
        notes += [f"Scored by {unnamed(self.scored_by)}."] if self.scored_by else []
        for tally in self.conditions:
            unclear = [f"{tally.unclear:,} unclear"] * bool(tally.unclear)
            if said := [*(f"{count} and left out" for count in tally.left_out), *unclear]:
                notes.append(f"{tally.name}: {', '.join(said)}.")
        if apart := [one.estimate.cases for one in self.fitted if one.estimate]:
            notes.append(f"Where a direction is used, what it was fitted on is left out: {how_many(apart, 'case')}.")
        notes += warnings_on(self.conditions)
        notes += [f"Partial: {self.scorer} has left some answers out."] * self.partial
        notes += [f"Corrected values rest on {self._labels}."] * bool(self.corrected)
        notes += [f"The comparison {unfinished(self.waiting)}."] * bool(self.waiting)
        paired = [one.name for one in self.conditions if one.difference and not against]
        flipped = [one.name for one in self.with_flips if one.flips_from == "baseline"]
        more = {"differences": self._against(paired), "flips": self._against(flipped)}
        return {
            name: figure and figure.model_copy(update={"footnotes": notes + more.get(name, [])})
            for name, figure in drawn.items()
        }

    def _against(self, names: Sequence[str]) -> list[str]:
        return [f"{some}: against {to}." for some, to in said_once((name, self.references[name]) for name in names)]

    def of_last_sweep(self, figure: str) -> str:
        return self.of_sweep(figure, len(self.dose_responses))

    def of_sweep(self, figure: str, number: int) -> str:
        return f"{figure}-{number}" if len(self.dose_responses) > 1 else figure

    def _curves(self, sweep: DoseResponse) -> tuple[Lines | None, Lines | None]:
        axis = with_unit(self.uncorrected(self.rate_name), self.unit if self.scale else "%")
        return sweep.figure("estimate", axis, 1 if self.scale else 100), sweep.figure("soundness", sweep.soundness)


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
