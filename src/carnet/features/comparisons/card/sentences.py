"""A comparison's card in words: its names for things, its sentence, its method and its warnings."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from carnet.base.wording import counted
from carnet.features.comparisons.card.dose_response import how_many, unfinished
from carnet.features.comparisons.card.fields import CardFields
from carnet.features.comparisons.card.parts import (
    WARNINGS,
    Contrast,
    Estimated,
    Mean,
    Tally,
)
from carnet.features.comparisons.scales import MEAN, reduction_text

_STUDENT = "Student's t"
_A_PERSON = re.compile(r"(^|settled by |overruled by )[^;]+?(?=, (?:blind to the condition|seeing the prompts))")


class _Difference(NamedTuple):
    """With the interval that decides whether it is clear: the adjusted one, if it has one."""

    name: str
    mean: Mean
    is_adjusted: bool

    @property
    def value(self) -> float:
        return self.mean.value

    @property
    def is_clear(self) -> bool:
        return self.mean.excludes_zero


class CardSentences(CardFields):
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

    def uncorrected(self, name: str) -> str:
        """The name of values that are the scorer's own, which says so where labels correct others."""
        return f"{name}, uncorrected" if self.corrected else name

    def with_cases(self, condition: str) -> str:
        """Its name, which says so if it has the cases that others leave out as fitted."""
        has_more = self.fitted and all(one.name != condition for one in self.fitted)
        return f"{condition}, all cases" if has_more else condition

    @property
    def method(self) -> str:
        return " ".join(self.method_sentences)

    @property
    def interval_methods(self) -> str:
        """Of each kind of interval that it has. The bootstrap is Clopper–Pearson where a case is one pass or fail."""
        bootstrap = f"a Bayesian bootstrap with {'extreme cases' if self.cluster else 'an extreme case'} added"
        usual = _STUDENT if self.scale and not self.scale.ends else bootstrap
        own = usual if self.scale or self.cluster or self.repeats > 1 else "Clopper–Pearson"
        contrasts = {one.kind for one in self.contrasts if one.difference}
        doses = [one for sweep in self.dose_responses for _, one in sweep.lines]
        kinds = [
            ("means" if self.scale else "rates", own, True),
            ("averages of random directions", usual, any(one.conditions[1:] for one in doses)),
            ("differences", usual, contrasts - {"interaction"} or any(one.difference for one in self.conditions)),
            ("interactions", usual, "interaction" in contrasts),
            ("corrected values", usual, self.corrected),
            *(
                (f"“{sweep.soundness}”", _STUDENT, sweep.untouched.soundness)
                for sweep in self.dose_responses[:1]  # All have the same measure.
            ),
        ]
        found = said_once((kind, method) for kind, method, is_there in kinds if is_there)
        return "; ".join(f"{method} for {some}" for some, method in found)

    @property
    def method_sentences(self) -> list[str]:
        flips = " Flips are of single repeats." * (self.reduce != MEAN and bool(self.with_flips))
        said = [f"The case is the unit: {reduction_text(self.reduce)}.{flips}"]
        said += [f"Intervals are 95%: {self.interval_methods}."]
        said += ["Differences are paired by case."] * any(one.difference for one in self.conditions)
        if self.cluster:
            said.append(f"They treat the cases of each {self.cluster} as one cluster, of {self.clusters:,}.")
        if self.family > 1 and (self.contrasts or not (self.swept and self.is_all_sweeps)):
            outside = " outside the sweeps" * bool(self.swept)
            said.append(f"Adjusted intervals{outside} hold together for {self.family:,} contrasts (Bonferroni).")
        if any(one.doses[1:] for one in self.dose_responses):
            said.append("A sweep's adjusted intervals hold together for its strengths (Bonferroni).")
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
    def sentence(self) -> str:
        """What the result comes to. It calls a difference clear only after adjusting for the others."""
        if self.dose_responses:
            sweeps = "Uncorrected: " * bool(self.corrected) + " ".join(one.sentence for one in self.dose_responses)
            return sweeps if self.is_all_sweeps else f"{self.unswept.sentence} {sweeps}"
        if self.waiting:
            return f"The comparison {unfinished(self.waiting)}."
        if len(self.corrected) < len(self.conditions):
            opening = self.rate_name + ", uncorrected," * bool(self.corrected)
            return self._sentence(opening, self.conditions, self.contrasts)
        opening = f"{self.rate_name}, corrected by a sample of labels,"
        corrected = self._sentence(opening, self.corrected, self.corrected_contrasts)
        return f"{corrected} {self._sentence('Uncorrected, it', self.conditions)}"

    def _sentence(self, opening: str, every: Sequence[Estimated], contrasts: Sequence[Contrast] = ()) -> str:
        """An interaction comes first, as no one difference then speaks for the rest."""
        varying = list(self._varying_effects(contrasts))
        said = [*varying[:2], *[f"In all, {len(varying):,} effects vary."] * bool(varying[2:])]
        said += [self._figures(opening, every), *(() if varying else self._of_chance_interactions(contrasts))]
        return " ".join([*said, *_extent_of(every), *self.of_the_unclear(every)])

    def _varying_effects(self, contrasts: Sequence[Contrast]) -> Iterator[str]:
        """Each with its two ends."""
        effect = "The uncorrected effect" if self.corrected and contrasts is self.contrasts else "The effect"
        for effects, interactions in _effects_by_change(contrasts):
            sizes = sorted(_differences(effects), key=lambda one: one.value)
            clear = [one for one in sizes if one.is_clear]
            is_reversed = len({one.value > 0 for one in clear}) > 1
            if is_reversed or any(one.is_clear for one in _differences(interactions)):
                ends = [(clear if is_reversed else sizes)[end] for end in (0, -1)]
                change = ends[0].name.rpartition(", in ")[0]
                each = [f"{self._amount(one)}{one.name.removeprefix(change + ',')}" for one in ends]
                yield f"{effect} {'reverses' if is_reversed else 'clearly varies'}: {change} is {_and(each)}."

    def _of_chance_interactions(self, contrasts: Sequence[Contrast]) -> Iterator[str]:
        sizes = _differences(one for one in contrasts if one.kind == "interaction")
        if sizes and not any(one.is_clear for one in sizes):
            which = "Every interaction" if sizes[1:] else f"The interaction, {self._amount(sizes[0])},"
            yield f"{which} may be chance."

    def _amount(self, difference: _Difference) -> str:
        value, _, interval = self.spelled(difference.mean, signed=True).partition(" (")
        adjusted = "adjusted interval " * (difference.is_adjusted and difference.mean.low is not None)
        return " ".join(filter(None, [value, self.unit, f"({adjusted}{interval}"]))

    def of_the_unclear(self, every: Sequence[Estimated]) -> Iterator[str]:
        if unclear := sum(one.unclear for one in every if isinstance(one, Tally)):
            taken_as = "passed" if self.word == "pass" else f"“{self.word}”"
            yield f"This counts {counted(unclear, 'unclear answer')} as not {taken_as}."

    def _figures(self, opening: str, every: Sequence[Estimated]) -> str:
        values = [(one.estimate, one.name) for one in every if one.estimate]
        if not values:
            return f"{counted(sum(one.completed for one in self.conditions), 'answer')} completed, with no score."
        if len(values) > 3:
            ends = (pick(values, key=lambda one: one[0].value) for pick in (min, max))
            opening += " runs from " + " to ".join(f"{self.spelled(mean)} in {name}" for mean, name in ends)
        else:
            opening += " is " + _and([f"{self.spelled(mean)} in {name}" for mean, name in values])
        differences = _differences(every)
        clear = [one for one in differences if one.is_clear]
        if len(differences) == 1:
            [one] = differences
            size = self._amount(one)
            size += f" between {one.name} and {self.references[one.name]}" * (not self.has_one_reference)
            return f"{opening}: a difference of {size}{', which may be chance' * (not clear)}."
        if not clear:
            reference = self.baseline if self.has_one_reference else "a condition's reference"
            return opening + f"; every difference from {reference} may be chance" * bool(differences) + "."
        return "; ".join([opening, *self._clear_differences(clear)]) + "."

    def _clear_differences(self, clear: Sequence[_Difference]) -> Iterator[str]:
        if len(clear) > 3:
            ends = (pick(clear, key=lambda one: one.value) for pick in (min, max))
            span = " to ".join(f"{self._amount(one)} in {one.name}" for one in ends)
            reference = self.baseline if self.has_one_reference else "their references"
            yield f"{counted(len(clear), 'condition')} clearly differ from {reference}, ranging from {span}"
            return
        for one in clear:
            side = "above" if one.value > 0 else "below"
            yield f"{one.name} is clearly {side} {self.references[one.name]}, at {self._amount(one)}"

    def label_text(self, label: str) -> str:
        """One answer's score, in the user's word."""
        if self.scale:
            return f"{float(label):,.6g} {self.scale.unit or ''}".strip()
        if self.outcome and {label, self.category} == {"pass", "fail"}:
            return f"not {self.outcome}"
        return self.word if label == self.category else label

    def spelled(self, mean: Mean, *, signed: bool = False) -> str:
        return mean.spelled(signed=signed, numeric=bool(self.scale))

    def flips_start(self, tally: Tally) -> str | None:
        return self.references[tally.name] if tally.flips_from == "baseline" else tally.flips_from

    @property
    def flip_names(self) -> tuple[str, str]:
        if self.word == "pass":
            return "Right to wrong", "Wrong to right"
        return f"Left “{self.word}”", f"Became “{self.word}”"

    def flip_name(self, way: str, *, is_unclear: bool) -> str:
        """Of one answer's flip."""
        names = self.flip_names
        if is_unclear:
            start = "Right" if self.word == "pass" else f"“{self.word}”"
            names = f"{start} to unclear", f"Unclear to {'right' if self.word == 'pass' else start}"
        return names[way == "wrong-to-right"]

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
            rates.append(", ".join([f"{self.with_cases(tally.name)} {rate}", *tally.left_out, *tally.caveats]))
        scored = f"{self.rate_name} by {self.scorer}" if self.scorer else "Not scored"
        rates += [f"{one.name} corrected to {self.spelled(one.estimate)}" for one in self.corrected if one.estimate]
        rates += [f"labels by {self.correction.labelled_by}"] if self.correction and self.corrected else []
        rates += [agreement.gist.removesuffix(".") for agreement in self.agreements]
        return f"{scored}, {self.extent}: {'; '.join(rates)}"


def _differences(every: Iterable[Estimated | Contrast]) -> list[_Difference]:
    return [
        _Difference(one.name, mean, bool(one.adjusted)) for one in every if (mean := one.adjusted or one.difference)
    ]


def _effects_by_change(contrasts: Sequence[Contrast]) -> Iterable[tuple[list[Contrast], list[Contrast]]]:
    """The effects of one change at each level of another factor, with the interactions that compare them."""
    effects = [one for one in contrasts if one.kind == "effect"]
    found: dict[str, tuple[list[Contrast], list[Contrast]]] = {}
    for interaction in (one for one in contrasts if one.kind == "interaction"):
        # Of two factors that both have effects, the first will do.
        pair = [one for one in effects if one.weights.keys() <= interaction.weights.keys()][:2]
        if pair[1:]:
            *_, at_baseline = interaction.weights
            usual, other = pair if at_baseline in pair[0].weights else pair[::-1]
            compared, interactions = found.setdefault(usual.name, ([usual], []))
            compared.append(other)
            interactions.append(interaction)
    return found.values()


def _extent_of(every: Sequence[Estimated]) -> Iterator[str]:
    """Where a sentence's figures are not all of the same cases, or leave a condition out."""
    own = {one.name: one.estimate.cases for one in every if one.estimate}
    paired = [one.difference.cases for one in every if one.difference]
    if len({*own.values(), *paired}) > 1:
        each = [f"{count:,} in {name}" for name, count in own.items()]
        each = each if len(each) <= 3 else [f"{how_many(list(own.values()), 'case')} in a condition"]
        each += [f"{how_many(paired, 'pair')} in {'a' if paired[1:] else 'the'} difference"] if paired else []
        yield f"These are not of the same cases: {_and(each)}."
    if own and (unscored := [one.name for one in every if not one.estimate]):
        yield f"Nothing is scored in {_and(unscored) if len(unscored) <= 3 else counted(len(unscored), 'condition')}."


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


def with_unit(name: str, unit: str) -> str:
    return f"{name}, {unit}" if unit else name
