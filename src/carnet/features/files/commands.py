"""Commands for attachments, result cards and Evidence."""

import sys
from pathlib import Path
from typing import Any, BinaryIO

import click

from carnet.base import limits
from carnet.base.documents import parse_document
from carnet.base.errors import TooLarge
from carnet.cli.command import Call, command, given, group, text_or_stdin
from carnet.cli.options import on_option, tag_option, together
from carnet.cli.present import one_line, short, when
from carnet.cli.terminal import inert, say, styled, table
from carnet.core.cards.described import SnapshotCard
from carnet.core.cards.saving import CardItem, SavedResult, save_card, view_result
from carnet.core.files import attachments
from carnet.features.files import library
from carnet.views.markdown import card_markdown, to_markdown


@command()
@click.argument("path")
@click.option("--name", help="Its label. Default: the file's name.")
@click.option("--body", metavar="TEXT|-", callback=text_or_stdin, help="A note on it; - reads standard input.")
@on_option
@tag_option
def attach(call: Call, /, path: str, **options: Any) -> None:
    """Copy a file into the study."""
    call.present(attachments.attach(call.study, path, watch=call.watch, **given(options)), one_line)


@command()
@click.argument("file", type=click.File("rb"))
@on_option
@tag_option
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


_view_options = together(
    click.argument("id"),
    click.option("--file", metavar="NAME", help="Which of a record's files or cited files. Default: the first."),
    click.option("--part", metavar="NAME", help="Which array or sheet. Default: the first."),
    click.option("--plane", type=click.IntRange(0), help="Which plane of an array of more than two axes."),
)


@command("list")
@click.option("--limit", type=click.IntRange(1), help="The most saved ones to list. Default: 100.")
def list_artifacts(call: Call, /, **options: Any) -> None:
    """List files that were taken in, attachments and result cards."""

    def as_text(artifacts: list[library.Artifact]) -> str:
        if not artifacts:
            say("Nothing yet. Take in a file with `carnet evidence add PATH`.")
        return table([_row(artifact) for artifact in artifacts])

    call.present(library.list_artifacts(call.notebook, **given(options)), as_text)


@command()
@click.argument("path")
def add(call: Call, path: str) -> None:
    """Take in a file to look at. It belongs to no study."""
    call.present(library.take_in(call.notebook, path, watch=call.watch), lambda artifact: table([_row(artifact)]))


@command()
@_view_options
def show(call: Call, /, id: str, **options: Any) -> None:
    """Preview a file, or an unsaved analysis, as Markdown."""

    def as_text(view: library.Preview) -> str:
        if view.summary is None:
            return inert(to_markdown(view.blocks))
        return inert(card_markdown(view.artifact.title, view.summary, view.blocks))

    call.present(library.preview(call.notebook, id, **given(options)), as_text)


@command()
@_view_options
@click.option("--title", help="Default: the file's name.")
@click.option("--summary", metavar="TEXT|-", callback=text_or_stdin, help="What it shows; - reads standard input.")
@on_option
def save(call: Call, /, id: str, **options: Any) -> None:
    """Save an analysis's result, or a snapshot of a preview, to the study."""

    def as_text(saved: CardItem) -> str:
        if isinstance(saved.card, SnapshotCard) and saved.card.not_copied:
            say(f"Not copied into the study: {', '.join(saved.card.not_copied)}.", tone="yellow")
        return one_line(saved)

    call.present(library.save_to_study(call.study, id, watch=call.watch, **given(options)), as_text)


@command()
@click.argument("id")
def discard(call: Call, id: str) -> None:
    """Delete Carnet's copy of a file that was taken in."""
    call.present(library.discard(call.notebook, id), lambda artifact: styled(f"Discarded {artifact.title}."))


def _row(artifact: library.Artifact) -> list[str]:
    unsaved = f"saved as {artifact.saved_as[:8]}" if artifact.saved_as else "in no study"
    kind = artifact.kind if artifact.study else unsaved
    return [short(artifact.id), styled(when(artifact.at), "dim"), styled(kind), styled(artifact.title)]


evidence = group(
    "evidence",
    "Look into files and arrays, and save what you see to a study.",
    list_artifacts,
    add,
    show,
    save,
    discard,
)
