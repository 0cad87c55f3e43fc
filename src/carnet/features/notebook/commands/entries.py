"""Commands that write and read entries."""

from typing import Any, get_args

import click

from carnet.base.errors import NotFound
from carnet.cli.command import Call, command, given, text_or_stdin
from carnet.cli.options import on_option, tag_option
from carnet.cli.present import in_full, listing, one_line
from carnet.cli.terminal import say
from carnet.core.entries import Confidence, spelt_plainly
from carnet.core.execution import Execution
from carnet.core.hypotheses import Outcome
from carnet.core.items import Item
from carnet.core.kinds import ENTRY_KINDS
from carnet.core.timeline import pages
from carnet.features.status.doubts import doubts_about

_LOG_LIMIT = 50


class Word(click.Choice[str]):
    def normalize_choice(self, choice: object, ctx: click.Context | None) -> str:
        return str(spelt_plainly(choice))


@command()
@click.argument("kind", type=Word(ENTRY_KINDS), metavar="KIND")
@click.argument("title")
@click.option("--body", metavar="TEXT|-", callback=text_or_stdin, help="Markdown; - reads standard input.")
@click.option("--code", metavar="TEXT|-", callback=text_or_stdin, help="Code to show with it.")
@click.option("--language", help="The language of the code.")
@tag_option
@click.option("--cite", metavar="PATH", multiple=True, help="A file or folder that it rests on. Repeat for more.")
@click.option("--result", "results", metavar="ID", multiple=True, help="A result card that it rests on.")
@on_option
@click.option("--supports", metavar="ID", multiple=True, help="A hypothesis that it is evidence for.")
@click.option("--challenges", metavar="ID", multiple=True, help="A hypothesis that it is evidence against.")
@click.option("--inconclusive", metavar="ID", multiple=True, help="A hypothesis that it tested without settling.")
@click.option("--context", metavar="ID", multiple=True, help="A hypothesis that it is background to.")
@click.option("--rationale", help="Why it bears on those hypotheses.")
@click.option("--outcome", type=Word(get_args(Outcome)), help="A technical failure counts neither way.")
@click.option("--supersedes", metavar="ID", help="The entry that it corrects. No link is inherited.")
@click.option("--keep-links", is_flag=True, help="Keep its links, files, outcome and execution, unless restated.")
@click.option("--keep", metavar="REL:ID|file:NAME", multiple=True, help="Keep one of its links or attached files.")
@click.option("--keep-cited", metavar="PATH", multiple=True, help="Cite a file as the corrected entry did.")
@click.option("--execution", type=Word(get_args(Execution)), help="Whether the work was carried out.")
@click.option("--executed-by", metavar="ID", help="The step or run that shows it.")
@click.option("--execution-evidence", help="The command or output that shows it, quoted.")
@click.option("--confidence", type=Word(get_args(Confidence)))
@click.option("--limitations", help="What it does not show.")
@click.option("--applies-to", help="Where it holds.")
@click.option("--reconsider-when", help="What should make a reader doubt it.")
def add(call: Call, /, kind: Any, title: str, **options: Any) -> None:
    """Write an entry.

    KIND is hypothesis, plan, method, observation, interpretation, alternative, decision, next-step or note.
    """
    entry = call.study.add(kind, title, watch=call.watch, **given(options))
    if entry.correction and entry.correction.dropped:
        say("With --keep-links, a correction keeps all that it does not restate.", tone="dim")
    call.present(entry, one_line)


@command()
@click.argument("id")
def show(call: Call, id: str) -> None:
    """Show one record in full."""
    try:
        item = call.notebook.get(id)
    except NotFound:
        if _shown_from_evidence(call, id):
            return
        raise
    call.present(item, in_full)
    if not call.as_json:
        for doubt in doubts_about(call.notebook, item):
            say(f"In doubt: {doubt.path}, which step {doubt.step[:8]} read, is {doubt.freshness}.", tone="yellow")


def _shown_from_evidence(call: Call, id: str) -> bool:
    """An analysis that was not saved has an id, but is no record."""
    from carnet.features.files.library import find_kept

    if not ((kept := find_kept(call.notebook, id)) and kept.card):
        return False
    from carnet.features.analyze.commands import present_result
    from carnet.features.analyze.results import find_result

    present_result(call, find_result(call.notebook, id))
    return True


@command()
@click.option("--all", "everywhere", is_flag=True, help="Every study, not only the current one.")
@click.option("--kind", help="Only this kind.")
@click.option("--tag", help="Only this tag.")
@click.option("--text", help="Only items that have these words.")
@click.option("--chat", help="Only this chat.")
@click.option("--linked-to", metavar="ID", help="Only items that link to this record.")
@click.option("--pinned", is_flag=True, help="Only pinned items.")
@click.option("--archived", is_flag=True, help="Include archived items.")
@click.option("--before", metavar="ID", help="Only items older than this one.")
@click.option("--limit", type=click.IntRange(1), help=f"The most to list. Default: {_LOG_LIMIT}, or all with --json.")
def log(call: Call, /, everywhere: bool, limit: int | None, **filters: Any) -> None:
    """List entries and runs, newest first."""

    def as_text(items: list[Item]) -> str:
        if not items:
            say('Nothing to list. Write a note with `carnet add note "A title"`, or see every study with --all.')
        elif not limit and len(items) > _LOG_LIMIT:
            items = items[:_LOG_LIMIT]
            say(f"The newest {_LOG_LIMIT}. Read on with --before {items[-1].id[:8]}, or raise --limit.", tone="dim")
        return listing(items)

    scope = call.notebook if everywhere else call.scope
    if call.as_json:
        call.present_pages(pages(scope, limit=limit, **given(filters)))
    else:
        call.present(scope.entries(limit=limit or _LOG_LIMIT + 1, **given(filters)), as_text)
