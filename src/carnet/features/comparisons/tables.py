"""A result in full, by one scorer or several: as tables in Markdown, or as rows of numbers."""

from collections.abc import Iterator, Sequence
from typing import Any

from carnet.features.comparisons.card import ComparisonCard
from carnet.features.comparisons.card.dose_response import unfinished
from carnet.features.comparisons.card.parts import Contrast, Estimated, Mean
from carnet.features.comparisons.card.sentences import unnamed
from carnet.views.blocks import Note, Table
from carnet.views.markdown import to_markdown

Cards = Sequence[ComparisonCard]
"""Of one comparison without its sweeps, or of one sweep, each by another scorer."""


def markdown(cards: Cards) -> str:
    return to_markdown([*tables(cards), Note(text=caption(cards))]) + "\n"


def caption(cards: Cards) -> str:
    [card, *others] = cards
    said = [
        "A sweep in " * bool(card.dose_responses) + card.title + "." * (card.title[-1] not in ".?!"),
        f"Answers of {card.models}." if card.models else "",
        card.extent + f"; the baseline is {card.baseline}" * card.has_one_reference + ".",
        *(f"The sweep is “{sweep.change}”." if others else f"Sweep: {sweep.legend}" for sweep in card.dose_responses),
        f"This result {unfinished(card.waiting)}." if card.waiting else "",
        *(
            f"{f'{scorer_heading(one)}: s' if others else 'S'}cored by {unnamed(one.scored_by)}."
            for one in cards
            if one.scored_by
        ),
        *(sentence for one in cards if one.scored_by for sentence in one.method_sentences),
    ]
    for one in cards:
        left_out = [f"{tally.name}, {' and '.join(tally.left_out)}" for tally in one.conditions if tally.left_out]
        notes = [f"Left out: {'; '.join(left_out)}."] * bool(left_out)
        notes += [*(agreement.in_print for agreement in one.agreements), *one.notices]
        said += (
            note if all(note in each.notices for each in cards) or not others else f"{one.scorer}: {note}"
            for note in notes
        )
    return " ".join(filter(None, dict.fromkeys(said)))


def tables(cards: Cards) -> list[Table]:
    [card, *others] = cards
    if card.dose_responses and not others:
        return [*card.sweep_tables(card.dose_responses[0]), *card.contrast_tables()]
    if others:
        return list(filter(None, map(_side_by_side, [cards] * 3, ("estimate", "difference", "adjusted"))))
    own = [card.estimates(), card.corrections(), *card.slice_tables(), *card.contrast_tables(), card.flips()]
    return list(filter(None, [*own, card.on_fitted_cases()])) or [card.counts()]


def scorer_heading(card: ComparisonCard) -> str:
    return (card.scorer or "").removesuffix("@1")


def _lines(card: ComparisonCard) -> Iterator[tuple[str | None, str, Estimated | Contrast]]:
    """All that a card estimates, each with its slice's value and its kind."""
    yield from ((None, "condition", one) for one in card.conditions)
    yield from ((None, "corrected", one) for one in card.corrected)
    yield from ((None, "interaction" if one.kind == "interaction" else "contrast", one) for one in card.contrasts)
    yield from ((None, "corrected", one) for one in card.corrected_contrasts)
    for kind, slices in (("condition", card.slices), ("corrected", card.corrected_slices)):
        yield from ((part.value, kind, one) for part in slices for one in part.conditions)


def _side_by_side(cards: Cards, measure: str) -> Table | None:
    """A column for each scorer."""
    columns, rows = [], dict[tuple[str | None, str], dict[int, str]]()
    marking = next((card for card in cards if card.corrected), cards[0])
    for place, card in enumerate(cards):
        what = {"estimate": card.rate_name, "difference": "Difference", "adjusted": "Adjusted difference"}[measure]
        unit = card.unit if card.scale or measure != "estimate" else ""
        columns.append(f"{scorer_heading(card)}: {what[0].lower()}{what[1:]}" + f", {unit}" * bool(unit))
        for value, kind, one in _lines(card):
            if mean := getattr(one, measure, None):
                is_named = measure != "estimate" and isinstance(one, Estimated) and not card.has_one_reference
                name = f"{one.name} − {card.references[one.name]}" if is_named else one.name
                name = f"{name}, corrected" if kind == "corrected" else marking.uncorrected(name)
                row = rows.setdefault((value, name), {})
                row[place] = card.spelled(mean, signed=measure != "estimate")
    by = cards[0].by
    lines: list[Any] = [
        [
            *["All" if value is None else value or "(empty)"] * bool(by),
            name,
            *(row.get(at, "") for at in range(len(cards))),
        ]
        for (value, name), row in sorted(rows.items(), key=lambda row: row[0][0] is not None)
    ]
    return Table(columns=[*[f"Slice: {by}"] * bool(by), "Condition", *columns], rows=lines) if lines else None


def numbers(cards: Cards) -> Iterator[dict[str, Any]]:
    """A row for each scorer, slice and condition or contrast. Rates are shares, and nothing is rounded."""
    for card in cards:
        for value, kind, one in _lines(card):
            row = {"scorer": card.scorer, "outcome": card.word, "by": None if value is None else card.by}
            row |= {"slice": value, "kind": kind, "name": one.name}
            own, paired = getattr(one, "estimate", None), one.difference
            yield row | {
                **_parts(own, "value", "low", "high", "cases"),
                "unclear": getattr(one, "unclear", None),
                "baseline": card.references[one.name] if paired and isinstance(one, Estimated) else None,
                **_parts(paired, "difference", "difference_low", "difference_high", "pairs"),
                **_parts(one.adjusted, "", "adjusted_low", "adjusted_high", ""),
                **({"corrected": kind == "corrected"} if any(each.corrected for each in cards) else {}),
            }


def dose_numbers(cards: Cards) -> Iterator[dict[str, Any]]:
    """A row for each scorer and each line of a sweep's table."""
    for card in cards:
        [sweep] = card.dose_responses
        for kind, one in sweep.lines:
            yield {
                "scorer": card.scorer,
                "outcome": card.word,
                "change": sweep.change,
                "kind": kind,
                "strength": one.strength,
                "conditions": one.conditions,
                **_parts(one.estimate, "value", "low", "high", "cases"),
                **_parts(one.difference, "difference", "difference_low", "difference_high", "pairs"),
                **_parts(one.adjusted, "", "adjusted_low", "adjusted_high", ""),
                **_parts(one.beyond, "beyond", "beyond_low", "beyond_high", "beyond_pairs"),
                "finished": one.finished,
                "waiting": one.waiting,
                **_parts(one.soundness, "soundness", "soundness_low", "soundness_high", ""),
            }


def _parts(mean: Mean | None, *columns: str) -> dict[str, Any]:
    fields = zip(columns, ("value", "low", "high", "cases"), strict=True)
    return {column: getattr(mean, field, None) for column, field in fields if column}
