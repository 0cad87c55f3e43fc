"""A result as one LaTeX table that can go into a paper as it is. Its ids and notices are comments."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from carnet.base.wording import counted
from carnet.features.comparisons.card import ComparisonCard
from carnet.features.comparisons.card.dose_response import Dose, DoseResponse, unfinished
from carnet.features.comparisons.card.parts import Contrast, Estimated, Mean
from carnet.features.comparisons.card.sentences import said_once, unnamed, warnings_on, with_unit
from carnet.features.comparisons.scales import reduction_text
from carnet.features.comparisons.tables import Cards, scorer_heading
from carnet.views.latex import Rows, paper_table

_SCORERS_ABREAST = 3
_DIRECTION_ID = re.compile(r"^(\w+) [0-9a-z]{8}(?=( feature \d+)? at )")
_NOT_OF_THE_NAME = re.compile(r"^(hf:)?([/.~].*/)?|@[0-9a-f]{40}$|@(?=\d*[a-f])[0-9a-f]{7,}$")


class _Line(NamedTuple):
    name: str
    estimate: Mean | None = None
    difference: Mean | None = None
    marks: str = ""
    reference: str | None = None
    """What the difference is from. None for a contrast, whose name says it."""
    soundness: Mean | None = None


_Panels = dict[str, list[_Line]]
"""By title. The first may have none."""


def latex(cards: Cards, source: str) -> str:
    [card, *_] = cards
    scorers = ((one.scorer or "").partition("@")[0] for one in cards)
    names = [card.title, *(one.change for one in card.dose_responses), *scorers, card.by or ""]
    comments = [f"Exported by Carnet from {source}.", *[f"Models: {card.models}."] * bool(card.models)]
    comments += (f"Sweep: {sweep.legend}" for sweep in card.dose_responses)
    for one in cards:
        comments += [f"Scorer: {one.scorer}. {one.method}"] * bool(one.scorer) + one.notices
    rows = _rows([_without_flips(one) for one in cards] if cards[1:] else cards)
    return paper_table(rows, _caption(cards), names, _note(cards, rows), dict.fromkeys(comments))


def _without_flips(card: ComparisonCard) -> ComparisonCard:
    return card.model_copy(update={"conditions": [t.model_copy(update={"flips_from": None}) for t in card.conditions]})


def _rows(cards: Cards) -> Rows:
    [card, *others] = cards
    if not any(tally.estimate for one in cards for tally in one.conditions):
        counts = card.counts()
        return [counts.columns, *(list(map(str, row)) for row in counts.rows)]
    first = "Strength" if card.dose_responses else "Condition"
    if 1 < len(cards) <= _SCORERS_ABREAST:
        return _abreast(cards, first)
    measure = "Estimate" if others else _measure(card)
    difference = with_unit("Difference", card.unit * _have_one_unit(cards))
    is_beside = len({line.reference for lines in _panels(card).values() for line in lines} - {None}) <= 1
    columns = [first, measure, "Cases", difference, "Pairs", *(one.soundness for one in card.dose_responses)]
    rows: Rows = []
    for one in cards:
        for title, lines in (_panels(one) if is_beside else _in_one_column(one)).items():
            title = ". ".join(filter(None, [f"{scorer_heading(one)}: {_measure(one)}" * bool(others), title]))
            rows += [[title]] * bool(title)
            rows += (_cells(one, line, is_beside=is_beside)[: len(columns)] for line in lines)
    used = [at for at in range(len(columns)) if not at or any(row[at] for row in rows if row[1:])]
    return [[row[at] for at in used] if row[1:] else row for row in (columns, *rows)]


def _cells(card: ComparisonCard, line: _Line, *, is_beside: bool) -> list[str]:
    values = [_estimate(card, line), _difference(card, line)]
    estimate, difference = values if is_beside else ["".join(values), ""]
    cases, *pairs = dict.fromkeys(f"{one.cases:,}" for one in (line.estimate, line.difference) if one) or [""]
    soundness = line.soundness.spelled(numeric=True) if line.soundness else ""
    return [line.name, estimate, cases, difference, "".join(pairs), soundness]


def _abreast(cards: Cards, first: str) -> Rows:
    """A column for each scorer."""
    found: dict[str, dict[str, list[str]]] = {}
    for place, card in enumerate(cards):
        for title, lines in _in_one_column(card, has_unit=_have_one_unit(cards)).items():
            for line in lines:
                cells = found.setdefault(title, {}).setdefault(line.name, [""] * len(cards))
                cells[place] = _estimate(card, line) + _difference(card, line)
    rows = [[first, *(f"{scorer_heading(one)}: {_measure(one)}" for one in cards)]]
    for title, named in found.items():
        rows += [[title]] * bool(title) + [[name, *cells] for name, cells in named.items()]
    return rows


def _have_one_unit(cards: Cards) -> bool:
    return len({one.unit for one in cards}) == 1


def _measure(card: ComparisonCard) -> str:
    return with_unit(card.rate_name, card.unit if card.scale else "")


def _estimate(card: ComparisonCard, line: _Line) -> str:
    if line.estimate:
        return card.spelled(line.estimate)
    return "" if line.difference else "none scored"


def _difference(card: ComparisonCard, line: _Line) -> str:
    return card.spelled(line.difference, signed=True) + line.marks if line.difference else ""


def _in_one_column(card: ComparisonCard, *, has_unit: bool = True) -> _Panels:
    """Each difference in a row of its own, which names both its sides."""
    found: _Panels = {}
    unit = card.unit * has_unit
    for title, lines in _panels(card).items():
        if all(line.difference and not line.estimate for line in lines):
            found[with_unit(title, unit)] = lines
            continue
        found[title] = [line._replace(difference=None) for line in lines]
        if differences := [
            _Line(f"{line.name} − {line.reference}", None, line.difference, line.marks)
            for line in lines
            if line.difference
        ]:
            found[with_unit(f"{title}: differences" if title else "Differences", unit)] = differences
    return found


def _panels(card: ComparisonCard) -> _Panels:
    def lines(every: Sequence[Estimated]) -> list[_Line]:
        return [
            _Line(one.name, one.estimate, one.difference, _star(one), to if one.difference else None)
            for one in every
            for to in [card.references[one.name]]
        ]

    def contrasts(every: Sequence[Contrast], *kinds: str) -> list[_Line]:
        said = [{name: 1, to: -1} for name, to in card.references.items()]
        new = (one for one in every if one.kind in kinds and (one.kind == "asked" or one.weights not in said))
        return [_Line(one.name, None, one.difference, _star(one)) for one in new if one.difference]

    found = _doses(card.dose_responses[0]) if card.dose_responses else {"": lines(card.conditions)}
    for start, conditions, slices, planned in (
        ("", (), card.slices, card.contrasts),
        ("Corrected by labels", card.corrected, card.corrected_slices, card.corrected_contrasts),
    ):
        own = {"": lines(conditions)} if conditions else {}
        own |= {"Contrasts": contrasts(planned, "effect", "asked"), "Interactions": contrasts(planned, "interaction")}
        own |= {f"{card.by}: {part.name}": lines(part.conditions) for part in slices}
        found |= {". ".join(filter(None, [start, title])): some for title, some in own.items()}
    turning = [one for one in card.with_flips if one.flips_from == "first turn" and not card.dose_responses]
    for name, field in zip(card.flip_names, ("right_to_wrong", "wrong_to_right"), strict=True):
        flips = [_Line(one.name, mean) for one in turning if (mean := getattr(one, field))]
        found[f"{name}, from the first turn"] = flips
    return {title: some for title, some in found.items() if some}


def _doses(sweep: DoseResponse) -> _Panels:
    def line(dose: Dose) -> _Line:
        marks = "".join(mark for mark, one in (("*", dose.adjusted), ("†", dose.beyond)) if one and one.excludes_zero)
        name = "Untouched" if dose is sweep.untouched else f"{dose.strength:g}"
        return _Line(name, dose.estimate, dose.difference, marks, "the untouched model", dose.soundness)

    return {"": [*map(line, [sweep.untouched, *sweep.doses])], "Random direction": [*map(line, sweep.controls)]}


def _star(one: Estimated | Contrast) -> str:
    return "*" if (mean := one.adjusted or one.difference) and mean.excludes_zero else ""


def _caption(cards: Cards) -> str:
    [card, *others] = cards
    models = ", ".join(dict.fromkeys(_NOT_OF_THE_NAME.sub("", one.model) for one in card.conditions if one.model))
    what = "Answers" if others or not card.scorer else card.rate_name
    what += f" of {models}" * bool(models)
    extent = card.extent
    for sweep in card.dose_responses:
        change = _DIRECTION_ID.sub(r"\1", sweep.change)
        what += f" under the intervention “{change}”,"
        cases = counted(sweep.cases, "case") + " that the direction was not fitted on" * bool(sweep.fitted)
        extent = extent.replace(counted(card.cases, "case"), cases, 1)
    credits = [_unversioned(one, unnamed(one.scored_by)) for one in cards if one.scored_by]
    said = [card.title + "." * (card.title[-1] not in ".?!")] * _has_own_title(card) + [f"{what} on {extent}."]
    said += [f"Scored{' in turn' * bool(others)} by {'; by '.join(credits)}."] * bool(credits)
    return " ".join(said + [f"This result {unfinished(card.waiting)}."] * bool(card.waiting))


def _has_own_title(card: ComparisonCard) -> bool:
    """By default it lists the conditions, as the rows do."""
    names = [one.name for one in card.conditions]
    return card.title != card.baseline and not " vs ".join(names).startswith(card.title.rstrip("…"))


def _note(cards: Cards, rows: Rows) -> str:
    [card, *others] = cards
    values = "".join(cell for row in rows[1:] for cell in row[1:])
    scored = [one for one in cards if one.scorer]
    said = [*_intervals(scored), *(sentence for one in scored for sentence in _method(one))]
    panels = [line for one in cards for lines in _panels(one).values() for line in lines]
    references = {line.reference for line in panels if line.difference}
    if references:
        [*named], unless = filter(None, references), " unless a row says otherwise" * (None in references)
        said.append(f"Differences are {f'from {named[0]}{unless}, and ' if len(named) == 1 else ''}paired by case.")
    is_adjusted = any(one.family > 1 or one.slices or one.dose_responses for one in cards)
    adjusted = ", also after Bonferroni adjustment" * is_adjusted
    untested = " (random directions are not tested)" * any(one.controls for one in card.dose_responses)
    said += [f"* The interval excludes zero{adjusted}{untested}."] * ("*" in values)
    said += ["† So does that of the difference from a random direction."] * ("†" in values)
    for one in cards:
        said += (f"{scorer_heading(one)}: " * bool(others) + caveat for caveat in _caveats(one))
    return " ".join(dict.fromkeys([*said, *warnings_on(card.conditions)]))


def _intervals(cards: Sequence[ComparisonCard]) -> Iterator[str]:
    def described(card: ComparisonCard) -> str:
        clusters = f", in {card.clusters:,} clusters by {card.cluster}" if card.cluster else ""
        return f"{clusters}: {card.interval_methods}."

    opening = "In parentheses are 95% intervals over cases"
    found = said_once((scorer_heading(one), described(one)) for one in cards)
    if found[1:]:
        yield f"{opening}."
    yield from ((f"For {scorers}" if found[1:] else opening) + text for scorers, text in found)


def _method(card: ComparisonCard) -> Iterator[str]:
    if card.repeats > 1:
        yield f"The case is the unit: {reduction_text(card.reduce)}."
    yield from (f"Strength: {sweep.meaning.lower()}." for sweep in card.dose_responses)
    if card.fitted and not card.dose_responses:
        yield "A condition that uses a direction leaves out the cases that it was fitted on."


def _caveats(card: ComparisonCard) -> Iterator[str]:
    if card.corrected:
        yield f"{card.method_sentences[-1]} The other values are uncorrected."
    if left_out := [f"{one.name}, {' and '.join(one.left_out)}" for one in card.conditions if one.left_out]:
        yield f"Left out: {'; '.join(left_out)}."
    yield from card.of_the_unclear(card.conditions)
    yield from (_unversioned(card, one.in_print) for one in card.agreements)


def _unversioned(card: ComparisonCard, text: str) -> str:
    scorer = card.scorer or ""
    return text.replace(f" ({scorer})", "").replace(scorer, scorer.rpartition("@")[0])
