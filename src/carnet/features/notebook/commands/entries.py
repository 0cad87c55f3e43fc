"""Commands that write and read entries."""

from typing import Any

import click

from carnet.base.errors import NotFound
from carnet.cli.command import Call, command, given
from carnet.cli.present import in_full, listing
from carnet.cli.terminal import say
from carnet.core.entries import Entry
from carnet.core.features import provided
from carnet.core.items import Item
from carnet.core.timeline import pages

_LOG_LIMIT = 50


def advise(entry: Entry) -> None:
    if entry.correction and entry.correction.dropped:
        say("With --keep-links, a correction keeps all that it does not restate.", tone="dim")


@command()
@click.argument("id")
def show(call: Call, id: str) -> None:
    """Show one record in full."""
    try:
        item = call.notebook.get(id)
    except NotFound:
        if any(show_unsaved(call, id) for show_unsaved in provided("show_unsaved")):
            return
        raise
    call.present(item, in_full)
    if not call.as_json:
        for warning in (one for find in provided("warnings") for one in find(call.notebook, item)):
            say(warning, tone="yellow")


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
