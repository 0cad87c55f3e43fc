"""Recording that data was private, so that the fact outlasts a change of ignore rule, path, branch or clone."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from carnet.core import kinds
from carnet.core.notebook import Notebook
from carnet.core.privacy import Privacy, as_cited
from carnet.core.private_data import WRITTEN, PrivateData
from carnet.core.shared.watching import watch_rules_for
from carnet.store import once_private
from carnet.store.record import Citation, File, Record
from carnet.store.selection import Selection


def marked(notebook: Notebook, records: Sequence[Record]) -> list[Record]:
    """About to be written: each of their files that is private now, or may repeat such data, says so."""
    data = PrivateData(notebook, ())
    uses = [as_cited(record, file) for record in records for file in _with_own_bytes(record)]
    sources = data.private_now(uses)
    if paths := {use.path for use in uses}:
        watch_rules_for(notebook.store.layout, paths)

    def mark(record: Record, file: File) -> File:
        quotes = kinds.kind_named(record.kind).quotes
        if source := sources.get(as_cited(record, file)):
            return file.model_copy(update={"private": source} | ({"repeats": [source]} if quotes else {}))
        name = record.data.get(quotes.source or "") if quotes and not record.citations else None
        is_unseen = getattr(file, "inputs_unseen", False)
        held = data.paths.named_like(name) if isinstance(name, str) else data.paths.any_present if is_unseen else None
        return file.model_copy(update={"repeats": [*getattr(file, "repeats", ()), held.source]}) if held else file

    def marks(record: Record) -> dict[str, object]:
        citations = (
            cited.model_copy(update={"private": source}) if (source := sources.get(as_cited(record, cited))) else cited
            for cited in record.citations
        )
        found: dict[str, object] = {
            "citations": tuple(citations),
            "files": tuple(mark(record, f) for f in record.files),
        }
        return found | ({"data": _with_verdict(record, data)} if kinds.UNSEEN in record.data else {})

    return [record.model_copy(update=marks(record)) for record in records]


def _with_verdict(record: Record, data: PrivateData) -> dict[str, Any]:
    """The data of a record whose content came by no path. Sentences lose that mark, and an aggregate says it is one."""
    from carnet.core import repeats

    source, verdict = record.data[kinds.UNSEEN], repeats.Verdict(is_doubtful=True)
    card, tables = record.data.get("card", {}), []
    if record.kind == kinds.CARD and card.get("kind") == "table":
        rows = [["" if cell is None else str(cell) for cell in row] for row in card["rows"]]
        tables = [repeats.Table([column["key"] for column in card["columns"]], rows)]
    if tables or not (record.files or record.kind == kinds.CARD or kinds.kind_named(record.kind).is_job):
        verdict = repeats.judge("\n".join(kinds.given_texts(record).values()), tables, data.paths.present_files())
    if not any(verdict):
        if not tables:
            return {name: value for name, value in record.data.items() if name != kinds.UNSEEN}
        source = source | {"aggregate": True}
    private = verdict.source or (data.paths.any_present and data.paths.any_present.source)
    return record.data | {kinds.UNSEEN: source | ({"private": private} if private else {})}


def remember_what_is_private(notebook: Notebook) -> None:
    """Of all that is on record, what git has come to ignore since."""
    index = notebook.store.index
    attachments = index.select(Selection(kinds=["attachment"], parts=True))
    uses = [*index.citing(), *(as_cited(record, file) for record in attachments for file in record.files)]
    PrivateData(notebook, ()).remember(uses)


def _with_own_bytes(record: Record) -> list[Citation | File]:
    given = (file for file in record.files if record.kind == "attachment" or hasattr(file, "origin"))
    return [*record.citations, *given]


def remember_before_erasing(notebook: Notebook, records: Sequence[Record]) -> None:
    """Only these say that their work read private data. What it wrote, and its other parts, stay private."""
    privacy, names = Privacy(notebook, "git"), defaultdict(set)
    for record, _, files in privacy.judge(records, secrets=False):
        if privacy.read_by(record):
            names[record.study].add(once_private.name_of(record.id, None))
        for made in (as_cited(record, one.file) for one in files if one.held):
            for use in notebook.store.index.citing(sha256=made.sha256) if made.sha256 and made.role in WRITTEN else ():
                names[use.study].add(once_private.name_of(use.path, use.sha256))
    for study, own in names.items():
        once_private.add(notebook.store.layout, study, own)
