"""Commands for attachments, result cards and Evidence."""

import sys
from pathlib import Path
from typing import Any, BinaryIO

import click

from carnet.base import limits
from carnet.base.documents import parse_document
from carnet.base.errors import TooLarge
from carnet.cli.command import Call, command, given, on_option, tag_option
from carnet.cli.present import one_line, short, when
from carnet.cli.terminal import inert, say, styled, table
from carnet.core.cards.described import SnapshotCard
from carnet.core.cards.saving import CardItem, SavedResult, save_card, view_result
from carnet.features.files import library
from carnet.views.markdown import card_markdown, to_markdown


@command()
@click.argument("file", type=click.File("rb"))
@on_option
@tag_option
@click.option("--supersedes", metavar="ID", help="An earlier card that this one replaces.")
def card(call: Call, /, file: BinaryIO, **options: Any) -> None:
    """Save a result card from a JSON file; - reads standard input.

    Its "kind" is table, statistical-test, qc-report, plot, artifact-list, dataset-schema, citation-list or molecule.
    """
    text = file.read(4 * limits.CARD_BYTES + 1)  # Room for indentation.
    if len(text) > 4 * limits.CARD_BYTES:
        raise TooLarge(f"A card holds at most {limits.CARD_BYTES // limits.MIB} MiB, so nothing was recorded.")
    fields = parse_document(text, file.name, "JSON")
    call.present(save_card(call.study, fields, watch=call.watch, **given(options)), one_line)


@command()
@click.argument("id")
@click.option("--entry", metavar="ID", help="Check it against the digest that this entry pinned.")
@click.option("--output", type=click.Path(path_type=Path), help="Write its figure to a new .svg or .pdf file.")
@click.option("--figure", type=click.IntRange(1), default=1, help="Which figure, if it has several.")
def result(call: Call, id: str, entry: str | None, output: Path | None, figure: int) -> None:
    """Show a result card as Markdown.

    ID is the card's, or that of a comparison or a stress test. Exits 1 if it is withheld or unavailable.
    """

    def as_text(saved: SavedResult) -> str:
        say(saved.note, tone="dim" if saved.status == "pinned" else "yellow")
        return inert(saved.result.markdown()) if saved.result else ""

    saved = view_result(call.notebook, id, entry=entry)
    if output and saved.result:
        from carnet.features.steps.exports import export_figure

        export_figure(call.notebook, saved.result, figure, output)
    call.present(saved, as_text)
    if not saved.result:
        sys.exit(1)


def artifacts_text(artifacts: list[library.Artifact]) -> str:
    return table(list(map(_row, artifacts)))


def artifact_text(artifact: library.Artifact) -> str:
    return artifacts_text([artifact])


def preview_text(view: library.Preview) -> str:
    if view.summary is None:
        return inert(to_markdown(view.blocks))
    return inert(card_markdown(view.artifact.title, view.summary, view.blocks))


def advise_on_saved(saved: CardItem) -> None:
    if isinstance(saved.card, SnapshotCard) and saved.card.not_copied:
        say(f"Not copied into the study: {', '.join(saved.card.not_copied)}.", tone="yellow")


def _row(artifact: library.Artifact) -> list[str]:
    unsaved = f"saved as {artifact.saved_as[:8]}" if artifact.saved_as else "in no study"
    kind = artifact.kind if artifact.study else unsaved
    return [short(artifact.id), styled(when(artifact.at), "dim"), styled(kind), styled(artifact.title)]
