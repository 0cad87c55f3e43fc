"""The command that searches the notebook."""

from typing import Any, get_args

import click

from carnet.cli.command import Call, command, given
from carnet.cli.options import Word
from carnet.cli.present import flags, short
from carnet.cli.terminal import say, styled
from carnet.core.hypotheses import Status
from carnet.core.search import Hit, Turnout
from carnet.views.labels import label


@command()
@click.argument("text", nargs=-1)
@click.option("--in", "within", metavar="STUDY", help="Only this study.")
@click.option("--kind", help="Only this kind.")
@click.option("--tag", help="Only this tag.")
@click.option("--chat", help="Only this chat.")
@click.option("--status", type=Word(get_args(Status)), help="Only hypotheses with this status.")
@click.option("--outcome", type=Word(get_args(Turnout)), help="Only entries and jobs that turned out so.")
@click.option("--since", metavar="DATE", help="From this day on, in UTC.")
@click.option("--until", metavar="DATE", help="Up to and including this day.")
@click.option("--current", is_flag=True, help="Leave out what was superseded.")
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="The most to list.")
def search(call: Call, /, text: tuple[str, ...], within: str | None, limit: int, **filters: Any) -> None:
    """Find the records that have every word, best first.

    The text is taken literally, and the whole notebook is searched. With only filters, the newest that fit are listed.
    """
    if not (text or any(filters.values())):
        raise click.UsageError("Give some words, or a filter such as --outcome.")
    scope = call.notebook.study(within) if within else call.notebook
    hits = scope.search(" ".join(text), limit=limit + 1, **given(filters))
    call.present(hits[:limit], lambda shown: "\n".join(map(_as_text, shown)))
    if len(hits) > limit:
        say(
            f"The {'best' if text else 'newest'} {limit}. More match: add a word or a filter, or raise --limit.",
            tone="dim",
        )
    elif not hits:
        say("No record has all of those words." if text else "No record fits.")


def _as_text(hit: Hit) -> str:
    head = f"{short(hit.id)}  {styled(hit.kind)}  {styled(hit.title, 'bold')} {flags(hit)}".rstrip()
    notes = [hit.snippet] * (hit.snippet != hit.title)
    notes += [f"{label(name)}: {' '.join(text.split())}" for name, text in hit.qualifications.items()]
    return "\n          ".join([head, *(styled(note, "dim") for note in notes)])
