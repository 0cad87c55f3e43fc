"""A card's figure or tables, as a file."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json

from carnet.base.errors import BadInput, Conflict
from carnet.base.model import Input, validated
from carnet.core.cards.saving import card_of
from carnet.core.notebook import Notebook
from carnet.core.standing import versions_from
from carnet.features.steps.exports import Printout, format_of, write_export
from carnet.store.record import Record
from carnet.views import vega
from carnet.views.markdown import card_markdown
from carnet.views.plots import nth_figure

_FIGURES: dict[str, vega.FigureFormat] = {"svg": "svg", "pdf": "pdf", "png": "png"}


class CardOptions(Input):
    figure: int = 1
    of_its_job: bool = False
    """It was asked for as a job's result, which may come to be another scorer's card."""


def export_card(notebook: Notebook, id: str, path: Path, options: CardOptions) -> None:
    """Write a figure to a new .svg, .pdf or .png file, or its tables to a new .tex or .md file."""
    printout = _printout(notebook.record(id), format_of(path.name), options)
    if (target := notebook.opened_from / path).exists():
        raise Conflict(f"{path} exists, and was left as it is.", "Choose another name.")
    write_export(notebook, printout, target)


def printout_of_card(notebook: Notebook, id: str, format: str, options: dict[str, Any]) -> Printout:
    """Of the card that stands in that one's place."""
    chosen, job = validated(CardOptions, options), notebook.record(id).parent
    result = getattr(notebook.get(job), "result_id", None) if job and chosen.of_its_job else None
    return _printout(notebook.record(result or versions_from(notebook.store.index, id)[-1]), format, chosen)


def _printout(record: Record, format: str, options: CardOptions) -> Printout:
    try:
        card = card_of(record)
        blocks, given = card.blocks(), options.model_dump(exclude_defaults=True)
    except (KeyError, TypeError, ValidationError):
        raise Conflict(f"The card {record.id[:8]} cannot be read.") from None
    if format in _FIGURES:
        spec, what = nth_figure(record.title, blocks, options.figure).spec(), f"figure {options.figure}"
        return Printout(record, what, given, to_json(spec), lambda _: [vega.to_bytes(spec, _FIGURES[format])])
    if format == "tex":
        text = card.latex(record.title, record.id)
    elif format == "md":
        text = card_markdown(record.title, record.body, blocks, lambda target: None) + "\n"
    else:
        raise BadInput(
            f"A figure is written as .svg, .pdf or .png, a table as .tex or .md, and .{format} is none of those."
        )
    return Printout(record, "table", given, text.encode(), lambda _: [text.encode()])
