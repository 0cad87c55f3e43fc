"""Exporting a comparison: rows, figures and tables."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Annotated, Any, Literal, get_args

from pydantic import Field
from pydantic_core import to_json

from carnet.base.errors import BadInput, Conflict
from carnet.base.model import Input, validated
from carnet.base.progress import Progress, Watcher, unwatched
from carnet.base.wording import counted
from carnet.core.notebook import Notebook
from carnet.features.comparisons import tables
from carnet.features.comparisons.batches import Attempt, in_pieces, read_runs
from carnet.features.comparisons.card.figures import SWEEP_FIGURES
from carnet.features.comparisons.cases import listed
from carnet.features.comparisons.matrix import RunMatrix
from carnet.features.comparisons.paper_table import latex
from carnet.features.comparisons.reading import Reading
from carnet.features.comparisons.rules import UNCLEAR
from carnet.features.comparisons.tags import tags_of
from carnet.features.comparisons.view import View
from carnet.features.runs.run import Run
from carnet.features.steps.exports import Printout
from carnet.views import vega
from carnet.views.blocks import is_number

Format = Literal["csv", "jsonl", "svg", "pdf", "png", "tex", "md"]
FIGURES = "rates|differences|flips|slices|contrasts|doses|soundness"
FigureName = Annotated[str, Field(pattern=f"^({FIGURES})(-[0-9]+)?$")]
"""Those of several sweeps are numbered, as in `doses-2`."""


class ExportOptions(Input):
    view: View = Field(default_factory=View)
    figure: FigureName | None = None
    table: bool = False
    also: Sequence[str] = Field((), description="Further scorers.")
    sweep: int | None = None


def exported(reading: Reading, format: Format, figure: FigureName | None = None, **options: Any) -> Iterable[bytes]:
    """For a download. What cannot be exported is refused here, before the first byte is asked for."""
    return _content(reading, format, validated(ExportOptions, options | {"figure": figure}), [])[1](unwatched)


def printout_of(notebook: Notebook, id: str, format: Any, options: dict[str, Any]) -> Printout:
    """For a file, and to tell whether one is still what its options give."""
    if format not in get_args(Format):
        raise BadInput(f"A comparison is not exported as .{format}.")
    chosen, matrix = validated(ExportOptions, options), RunMatrix(notebook, id)
    reading, warnings = Reading(matrix, chosen.view), list[str]()
    used = [reading.scorer, *(Reading(matrix, View(scorer=name)).scorer for name in chosen.also)]
    later = [cited for one in used for cited in matrix.cited_by(notebook.record(one.id) if one else None)]
    sources = list({cited.path: cited for cited in (*matrix.owner.citations, *later)}.values())
    content, chunks = _content(reading, format, chosen, warnings)
    source, given = matrix.owner.model_copy(update={"citations": sources}), chosen.model_dump(exclude_defaults=True)
    return Printout(source, _in_words(reading, format, chosen), given, content, chunks, tuple(warnings))


def _content(
    reading: Reading, format: Format, options: ExportOptions, warnings: list[str]
) -> tuple[bytes, Callable[[Watcher], Iterable[bytes]]]:
    figure, table, also, sweep = options.figure, options.table, options.also, options.sweep
    if sweep is not None and not (reading.scorer and 1 <= sweep <= len(reading.sweeps)):
        raise BadInput(
            f"There is no scored sweep {sweep}.", f"The comparison has {counted(len(reading.sweeps), 'sweep')}."
        )
    if format == "svg" or format == "pdf" or format == "png":
        if table or also:
            raise BadInput("A figure shows one scorer, and no table.", "A table ends in .tex, .md or .csv.")
        spec, drawn_as = _figure(reading, _figure_name(reading, figure, sweep), warnings), format
        return to_json(spec), lambda _: [vega.to_bytes(spec, drawn_as)]
    if format in ("csv", "jsonl") and not (table or also or sweep or reading.by or reading.contrast):
        return _basis_of_rows(reading), lambda watch: _written(rows(reading, watch), format)
    shared = {name: getattr(reading, name) for name in ("turn", "by", "cluster", "contrast")}
    shared["baseline"] = reading.baseline if reading.baseline_is_chosen else None
    views = [reading.view, *(View(scorer=scorer, **shared) for scorer in also)]
    names = _conditions_of_table(reading, sweep, warnings)
    every = (Reading(reading.matrix, view, only=names).card() for view in views)
    cards = list({card.scorer: card for card in every}.values())
    if format in ("csv", "jsonl"):
        text = b"".join(_written((tables.dose_numbers if cards[0].dose_responses else tables.numbers)(cards), format))
    else:
        warnings += [str(reading.missing_flips)] if reading.missing_flips and not also else []
        text = (
            latex(cards, f"the comparison {reading.matrix.owner.id}") if format == "tex" else tables.markdown(cards)
        ).encode()
    return text, lambda _: [text]


def _basis_of_rows(reading: Reading) -> bytes:
    """All that can change in them, without reading each run."""
    matrix = reading.matrix
    attempts = [[one and (one.run, one.state) for one in slots] for slots in matrix.slots]
    labels = {one.reference: sorted(reading.given(one).items()) for one in reading.scorers}
    used = sorted((run, label, reading.passed(label)) for run, label in reading.labels(reading.scorer).items())
    tags = {name: sorted(having) for name, having in tags_of(matrix.notebook, matrix.owner.id).items()}
    scorer = reading.scorer.reference if reading.scorer else None
    return to_json([matrix.design.names, matrix.cases.rows, attempts, labels, scorer, used, tags])


def _conditions_of_table(reading: Reading, sweep: int | None, warnings: list[str]) -> list[str]:
    """Those of that sweep. By default the others, or the last sweep's if nothing else is compared."""
    names, count = reading.matrix.design.names, len(reading.sweeps)
    if not (count and reading.scorer):
        return names
    others = [name for name in names if name not in reading.swept]
    if sweep is None and others[1:]:
        warnings.append(f"Each sweep has a table of its own. For the last, give --sweep {count}.")
        return others
    if sweep is None and count > 1:
        warnings.append(f"This is the last of {count} sweeps. For the first, give --sweep 1.")
    chosen = reading.sweeps[(sweep or count) - 1]
    return [chosen.untouched, *chosen.changed]


def _figure_name(reading: Reading, figure: FigureName | None, sweep: int | None) -> FigureName:
    if sweep and figure in (None, *SWEEP_FIGURES):
        return f"{figure or 'doses'}-{sweep}"
    return figure or ("slices" if reading.by else "contrasts" if reading.contrast else "rates")


def _figure(reading: Reading, figure: FigureName, warnings: list[str]) -> vega.Spec:
    card = reading.card()
    drawn, count = card.figures(), len(card.dose_responses)
    if figure in SWEEP_FIGURES and count > 1:
        said = f"This is the last of {count} sweeps, “{card.dose_responses[-1].change}”."
        warnings.append(f"{said} For the first, ask for the figure {figure}-1.")
        figure = card.of_last_sweep(figure)
    elif count == 1 and figure in (f"{name}-1" for name in SWEEP_FIGURES):
        figure = figure.removesuffix("-1")
    why = reading.missing_flips if figure == "flips" else None
    if figure not in drawn:
        raise why or Conflict(f"This result has no figure of {figure}.", f"It has: {listed(drawn)}.")
    if why:
        warnings.append(str(why))
    return drawn[figure].spec()


def _written(table: Iterator[dict[str, Any]], format: Format) -> Iterator[bytes]:
    return _csv(table) if format == "csv" else (to_json(row) + b"\n" for row in table)


def _in_words(reading: Reading, format: Format, options: ExportOptions) -> str:
    """What an export holds, and under which view."""
    figure, table, also, sweep = options.figure, options.table, options.also, options.sweep
    is_table = format in ("tex", "md") or table or also or sweep or reading.by or reading.contrast
    is_figure = format in get_args(vega.FigureFormat)
    what = f"figure of {_figure_name(reading, figure, sweep)}" if is_figure else "table" if is_table else "rows"
    what += f" of sweep {sweep}" if sweep and not is_figure else ""
    what += f" at turn {reading.turn}" if reading.turn else ""
    what += f" by {reading.by[:40]}" if reading.by else ""
    return what + (f", scored by {', '.join([reading.scorer.reference, *also])[:100]}" if reading.scorer else "")


def rows(reading: Reading, watch: Watcher = unwatched) -> Iterator[dict[str, Any]]:
    """One for each case, repeat, condition and turn. A run that conditions share has a row in each."""
    matrix = reading.matrix
    places = [
        (name, question.number, question.turn, question is path[: reading.turn][-1])
        for name, path in matrix.script.paths.items()
        for question in path
    ]
    has_tools = any(question.settings.tools for question in matrix.script.questions)
    tags = tags_of(matrix.notebook, matrix.owner.id)
    for trials in in_pieces(range(matrix.size), max(1, 250 // len(places))):
        watch(Progress("Exporting", trials[0], matrix.size))
        runs = read_runs(
            matrix.notebook, [one.run for trial in trials for slots in matrix.slots if (one := slots[trial])]
        )
        for trial in trials:
            case, repeat = divmod(trial, matrix.repeats)
            for condition, number, turn, is_last in places:
                attempt = matrix.slots[number][trial]
                run = runs.get(attempt.run) if attempt else None
                usage = (run.usage if run else None) or {}
                row = {"case": case + 1, "repeat": repeat + 1, "condition": condition, "turn": turn, "is_last": is_last}
                row |= {"run": attempt.run if attempt else None, "state": run.state if run else "waiting"}
                row |= {name: getattr(run, name, None) for name in ("model", "prompt", "answer", "finish_reason")}
                row |= {name: getattr(run.settings, name) if run else None for name in ("seed", "temperature")}
                row |= {name: usage.get(name) for name in ("prompt_tokens", "completion_tokens")}
                row |= {"tool_calls": run.tool_calls if run else [], "warnings": list(run.warnings) if run else []}
                if has_tools:
                    row["tool_results"] = [one.content for one in run.tool_turns if one.role == "tool"] if run else []
                if matrix.script.choices:
                    row |= {"choices": list(run.settings.choices) if run else None}
                    row |= {"choice_logprobs": run.choice_logprobs if run else None}
                row["kept_apart"] = case in reading.kept_apart.get(condition, ())
                row |= _scores(reading, attempt, run)
                row |= {f"tag.{name}": row["run"] in having for name, having in tags.items()}
                yield row | {f"case.{name}": cell for name, cell in matrix.case(case).items()}


def _scores(reading: Reading, attempt: Attempt | None, run: Run | None) -> dict[str, Any]:
    run_id = attempt.run if attempt else ""
    label = reading.labels(reading.scorer).get(run_id)
    return {
        "passed": reading.passed(label),
        **({"value": reading.value(label)} if reading.scale else {}),
        "unclear": label == UNCLEAR and reading.has_unclear,
        "extracted": reading.extracted(attempt, run) if attempt and run and not run.redacted else None,
        "scorer": reading.scorer.reference if reading.scorer else None,
        **{
            f"score.{scorer.reference}": float(given) if given and scorer.scale else given
            for scorer in reading.scorers
            for given in [reading.given(scorer).get(run_id)]
        },
    }


def _csv(table: Iterator[dict[str, Any]]) -> Iterator[bytes]:
    first, text = next(table), io.StringIO()
    writer = csv.writer(text)
    text.write("\ufeff")  # Without it, Excel reads UTF-8 as something else.
    for cells in chain([first, first.values()], (row.values() for row in table)):
        writer.writerow(map(_as_text, cells))
        if text.tell() > 2**16:
            yield text.getvalue().encode()
            text.seek(0)
            text.truncate()
    yield text.getvalue().encode()


def _as_text(cell: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if isinstance(cell, list):
        return to_json(cell).decode() if cell else ""
    is_formula = isinstance(cell, str) and re.match(r"\s*[-=+@＝＋－＠]|[\t\r]", cell) and not is_number(cell)  # noqa: RUF001
    return f"'{cell}" if is_formula else cell
