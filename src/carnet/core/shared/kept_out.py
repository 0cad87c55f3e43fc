"""Records that a shared study keeps out of git: which are aggregates, and the trace that colleagues get.

A colleague who has only the earlier version of a record would take it for the current one. So git gets a part of that
version, which gives the id of the newer one and nothing of its content.
"""

from collections.abc import Iterator

from carnet.core import kinds
from carnet.core.notebook import Notebook
from carnet.core.privacy import Privacy, is_marked_aggregate
from carnet.core.shared.traces import SHARING as SHARING
from carnet.store.record import PART_OF, SUPERSEDES, Link, Record

_TITLE = "A newer version was kept out of git"


def traces_of(notebook: Notebook, held: Record) -> Iterator[Record]:
    """For what it supersedes and, if its kind follows a source, for the record that it is a version of."""
    rels = (SUPERSEDES, PART_OF) if kinds.kind_named(held.kind).follows else (SUPERSEDES,)
    for earlier in notebook.store.index.heads({link.to for link in held.links if link.rel in rels}).values():
        if notebook.store.layout.tracking.is_shared(earlier.study):
            data = {"newer": held.id, "sources": _sources(notebook, held) if earlier.id == held.parent else []}
            links = [Link(rel=PART_OF, to=earlier.id)]
            yield notebook.compose(earlier.study, SHARING, title=_TITLE, data=data, links=links)


def _sources(notebook: Notebook, version: Record) -> list[str]:
    """The ids and digests of what it was taken from. A colleague who has that lacks nothing."""
    privacy = Privacy(notebook, "git")
    privacy.read_by(version)
    digests = (cited.sha256 for cited in version.citations if cited.sha256 not in privacy.guessable)
    return [*filter(None, digests), *(link.to for link in version.links if link.rel != PART_OF)]


def is_aggregate(
    notebook: Notebook, record: Record, privacy: Privacy | None = None, *, if_absent: bool = False
) -> bool:
    """Whether it is a table that was found to hold no private rows, or only repeats what such tables or files hold.

    `if_absent` is the answer for a table that this clone lacks.
    """
    kind = kinds.kind_named(record.kind)
    if kinds.UNSEEN in record.data or record.files or not kind.follows:
        return _is_marked_aggregate(record)
    ids = {link.to for link in record.links if kind.quotes and link.rel in kind.quotes.through}
    if not ((privacy or Privacy(notebook, "git")).cites_only_aggregates(record) if record.citations else ids):
        return False
    sources = notebook.store.index.records(ids)
    return all(_is_marked_aggregate(sources[id]) if id in sources else if_absent for id in ids)


def _is_marked_aggregate(record: Record) -> bool:
    return is_marked_aggregate(record) and not (record.files or kinds.PASTED in record.data)
