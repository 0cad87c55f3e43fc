"""Exporting a comparison: rows, figures and a LaTeX table."""

import csv
import io
import logging
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, Literal

from pydantic_core import to_json

from carnet.base.errors import Conflict
from carnet.base.latex import escaped
from carnet.base.progress import Progress, Watcher, unwatched
from carnet.features.comparisons.batches import Attempt, in_pieces, read_runs
from carnet.features.comparisons.card import ComparisonCard
from carnet.features.comparisons.cases import listed
from carnet.features.comparisons.results import Reading
from carnet.features.comparisons.rules import UNCLEAR
from carnet.features.runs.run import Run
from carnet.views import vega
from carnet.views.blocks import Table, is_number

log = logging.getLogger("carnet")
Format = Literal["csv", "jsonl", "svg", "pdf", "tex"]
FigureName = Literal["rates", "differences", "flips", "slices", "contrasts"]

_WIDEST_NAME = 30


def exported(
    reading: Reading, format: Format, figure: FigureName = "rates", watch: Watcher = unwatched
) -> Iterator[bytes]:
    """What cannot be exported is refused here, before the first byte is asked for."""
    if format == "csv":
        return _csv(rows(reading, watch))
    if format == "jsonl":
        return (to_json(row) + b"\n" for row in rows(reading, watch))
    card = reading.card()
    drawn = card.figures()
    if format != "tex" and figure not in drawn:
        why = reading.missing_flips if figure == "flips" else None
        raise why or Conflict(f"This result has no figure of {figure}.", f"It has: {listed(drawn)}.")
    if (format == "tex" or figure == "flips") and reading.missing_flips:
        log.warning("%s", reading.missing_flips)
    if format == "tex":
        return iter([latex(card).encode()])
    spec = drawn[figure].spec()
    return iter([vega.to_pdf(spec) if format == "pdf" else vega.to_svg(spec).encode()])


def in_words(reading: Reading, format: Format, figure: FigureName) -> str:
    """What an export holds, and under which view."""
    what = {"csv": "rows", "jsonl": "rows", "tex": "table"}.get(format, f"figure of {figure}")
    what += f" at turn {reading.turn}" if reading.turn else ""
    return what + (f", scored by {reading.scorer.reference[:100]}" if reading.scorer else "")


def rows(reading: Reading, watch: Watcher = unwatched) -> Iterator[dict[str, Any]]:
    """One for each case, repeat, condition and turn. A run that conditions share has a row in each."""
    matrix = reading.matrix
    places = [
        (name, question.number, question.turn, question is path[-1])
        for name, path in matrix.script.paths.items()
        for question in path
    ]
    has_tools = any(question.settings.tools for question in matrix.script.questions)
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
                row |= {"seed": run.settings.seed if run else None}
                row |= {name: usage.get(name) for name in ("prompt_tokens", "completion_tokens")}
                row |= {"tool_calls": run.tool_calls if run else [], "warnings": list(run.warnings) if run else []}
                row |= (
                    {"tool_results": [one.content for one in run.tool_turns if one.role == "tool"] if run else []}
                    if has_tools
                    else {}
                )
                row |= _scores(reading, attempt, run)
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


def latex(card: ComparisonCard) -> str:
    """A table that needs only the booktabs package."""
    left_out = [f"{tally.name}, {' and '.join(tally.left_out)}" for tally in card.conditions if tally.left_out]
    caption = [
        card.title + "." * card.title[-1].isalnum(),
        f"Answers of {card.models}." if card.models else "",
        f"{card.extent}; the baseline is {card.baseline}.",
        f"Scored by {card.scored_by}. {card.method}" if card.scored_by else "",
        f"Left out: {'; '.join(left_out)}." if left_out else "",
        *(agreement.gist for agreement in card.agreements),
        *card.notices,
    ]
    tables = [table for table in (card.estimates(), card.flips()) if table] or [card.counts()]
    opening = [
        r"\begin{table}",
        r"\centering\footnotesize\setlength{\tabcolsep}{5pt}",
        rf"\caption{{{escaped(' '.join(caption))}}}",
        rf"\label{{tab:{'-'.join(re.findall('[a-z0-9]+', card.title.lower())[:8]) or 'comparison'}}}",
    ]
    return "\n".join([*opening, "\n\\par\\medskip\n".join(map(_tabular, tables)), r"\end{table}", ""])


def _tabular(table: Table) -> str:
    cells = [table.columns, *(list(map(str, row)) for row in table.rows)]
    header, *lines = (" & ".join(map(escaped, row)) + r" \\" for row in cells)
    names = r"p{0.25\linewidth}" if any(len(row[0]) > _WIDEST_NAME for row in cells) else "l"
    opening = rf"\begin{{tabular}}{{{names}{'r' * (len(table.columns) - 1)}}}"
    return "\n".join([opening, r"\toprule", header, r"\midrule", *lines, r"\bottomrule", r"\end{tabular}"])
