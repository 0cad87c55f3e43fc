"""Commands that list, search and show records and their files."""

import shutil
import sys
from typing import Any

import click

from carnet.base.errors import NotFound
from carnet.base.wording import and_more
from carnet.cli.command import Call, all_option, command, given
from carnet.cli.generated import options_of
from carnet.cli.present import byline, flags, in_full, listing, news_listing, short
from carnet.cli.terminal import say, styled
from carnet.core.entries import Entry
from carnet.core.features import provided
from carnet.core.files.opening import file_as_recorded
from carnet.core.items import Item
from carnet.core.notebook import Notebook, Scope
from carnet.core.search import Hit
from carnet.core.timeline import pages, timeline
from carnet.core.unread import mark_seen, new_records, news
from carnet.views.labels import label

_LOG_LIMIT = 50
_SPELLING = {"within": "--in", "author": "--author NAME", "since": "--since DATE", "until": "--until DATE"}


def advise(entry: Entry) -> None:
    if entry.correction and entry.correction.dropped and not entry.correction.has_kept_all:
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


@command()
@all_option
@options_of(timeline, "kind tag text chat author new linked_to pinned archived before", _SPELLING)
@click.option("--limit", type=click.IntRange(1), help=f"The most to list. Default: {_LOG_LIMIT}, or all with --json.")
def log(call: Call, /, everywhere: bool, limit: int | None, **filters: Any) -> None:
    """List entries and runs, newest first."""

    def as_text(items: list[Item]) -> str:
        if not items and any(value for name, value in filters.items() if name != "archived"):
            say(f"Nothing fits those filters.{_unknown_author(scope, filters['author'])}")
        elif not items:
            say('Nothing to list. Write a note with `carnet add note "A title"`, or see every study with --all.')
        elif not limit and len(items) > _LOG_LIMIT:
            items = items[:_LOG_LIMIT]
            say(f"The newest {_LOG_LIMIT}. Read on with --before {items[-1].id[:8]}, or raise --limit.", tone="dim")
        if filters["new"]:
            ids = [*(item.id for item in items), *(comment.id for item in items for comment in item.comments)]
            return news_listing(items, new_records(scope, ids))
        return listing(items)

    scope = call.notebook if everywhere else call.scope
    if call.as_json:
        call.present_pages(pages(scope, limit=limit, **given(filters)))
    else:
        call.present(scope.entries(limit=limit or _LOG_LIMIT + 1, **given(filters)), as_text)


@command()
@click.argument("text", nargs=-1)
@options_of(Notebook.search, "within kind tag chat author status outcome since until current exact", _SPELLING)
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="The most to list.")
def search(call: Call, /, text: tuple[str, ...], limit: int, exact: bool | None, **filters: Any) -> None:
    """Find the records that have every word, best first, and then related ones.

    The text is taken literally, and the whole notebook is searched. With only filters, the newest that fit are listed.
    """
    if not (text or any(filters.values())):
        raise click.UsageError("Give some words, or a filter such as --outcome.")
    hits = call.notebook.search(" ".join(text), exact=bool(exact), limit=limit + 1, **given(filters))
    call.present(hits[:limit], lambda shown: "\n".join(map(_as_text, shown)))
    if len(hits) > limit:
        say(
            f"The {'best' if text else 'newest'} {limit}. More match: add a word or a filter, or raise --limit.",
            tone="dim",
        )
    elif not hits:
        others = "" if exact else ", and none is related"
        which = " that fits those filters" if any(filters.values()) else ""
        told = f"No record{which} has all of those words{others}." if text else "No record fits."
        say(told + _unknown_author(call.notebook, filters["author"]))


def _unknown_author(scope: Scope, author: str | None) -> str:
    names = sorted({name for _, name in scope.index.authors(scope.study_id)})
    if not (author and names) or author in names:
        return ""
    return f" Nothing here is by {author}. The authors are {and_more(names, 10)}."


@command()
@all_option
def seen(call: Call, everywhere: bool) -> None:
    """Mark what others wrote as seen, so that `log --new` leaves it out."""
    studies = sorted({one.study for one in news(call.notebook if everywhere else call.scope)})
    marks = {study: mark_seen(call.notebook.study(study)) for study in studies}
    call.present(marks, lambda _: "Marked as seen." if marks else "Nothing is new.")


def _as_text(hit: Hit) -> str:
    head = f"{short(hit.id)}  {byline(hit)}  {styled(hit.kind)}  {styled(hit.title, 'bold')} {flags(hit)}".rstrip()
    notes = [hit.snippet] * (hit.snippet != hit.title)
    notes += [f"{label(name)}: {' '.join(text.split())}" for name, text in hit.qualifications.items()]
    return "\n          ".join([head, *(styled(note, "dim") for note in notes)])


@command()
@click.argument("id")
@click.argument("path")
def cat(call: Call, id: str, path: str) -> None:
    """Print a file's bytes as a record cited or attached them."""
    file = file_as_recorded(call.notebook, id, path)
    if call.as_json:
        call.present({"path": file.label, "stored_at": str(file.path)}, str)
        return
    with file.path.open("rb") as stored:
        shutil.copyfileobj(stored, sys.stdout.buffer)
