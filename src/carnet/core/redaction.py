"""Redaction: the one way to remove content from the record."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from carnet.base import disk
from carnet.base.errors import BadInput, NotFound
from carnet.base.model import Model
from carnet.base.progress import Watcher
from carnet.base.wording import counted
from carnet.core import kinds
from carnet.core.copies import Copy, Search, other_files, quoting
from carnet.core.features import provided
from carnet.core.items import Item
from carnet.core.marks import refuse_while_running
from carnet.core.notebook import Notebook, Study
from carnet.core.operations import OneOrMany, Prose, Ref, operation
from carnet.core.reviews import Action, Approval, Preview, Review, prepare
from carnet.store.erase import erase
from carnet.store.index import Incoming
from carnet.store.record import OUTCOME, PART_OF, REDACTION, SUPERSEDES, Id, Link, Record, is_id
from carnet.views.blocks import Cell, Note, Scalar, Table
from carnet.views.plots import Block

_BEYOND_REACH = "Git history, backups and earlier exports are out of Carnet's reach. If this was a key, revoke it."
_LISTED = 100
_SAID_ABOUT = (kinds.COMMENT, kinds.PIN, kinds.ARCHIVE, kinds.DONE, kinds.UNDO, REDACTION)

Secrets = Annotated[
    Sequence[Annotated[Prose, Field(min_length=3)]],
    Field(max_length=100, description="The secret, to look for elsewhere. By default, the keys in the record."),
    OneOrMany,
]
Reason = Annotated[Prose, Field(description="Stays on the record, so leave the secret out of it.")]


class Redaction(Model):
    redacted: list[str]
    copies: list[Copy]
    copies_removed: bool = Field(description="Whether that was asked for. Each copy says whether it went.")
    backups: list[str] = Field(description="The backups that may still hold it, of those that Carnet knows.")
    note: str


@operation("POST", "/records/{id}/copies")
def find_copies(notebook: Notebook, id: Ref, *, text: Secrets = ()) -> list[Copy]:
    """Where else the notebook holds a record's secret. Ask before redacting it, as afterwards the text is gone."""
    named = notebook.record(id)
    return Search(notebook, _with_outcomes(notebook, [named]), text).copies({one.id for one in _going(notebook, named)})


@operation("POST", "/records/{id}/redact", people_only=True)
def redact(
    notebook: Notebook,
    id: Ref,
    *,
    reason: Reason = "",
    text: Secrets = (),
    copies: Annotated[bool, Field(description="Also redact every other place that holds the secret.")] = False,
) -> Redaction:
    """Remove a record's content for good. Its kind, time, author and links stay, so no status changes.

    A job goes with its outcome, and a comparison or a stress test with all its runs, attempts and results.
    """
    refuse_in_reason(text, reason)
    found = find_copies(notebook, id, text=text)
    chosen = names_of(copy for copy in found if copies and copy.certain)
    redaction = result_of(notebook, id, found, chosen, copies)
    _erase(notebook, *_resolved(notebook, id, chosen), reason)
    return redaction


@operation("POST", "/redactions", people_only=True)
def redact_text(
    notebook: Notebook,
    text: Secrets,
    *,
    reason: Reason = "",
    dry_run: Annotated[bool, Field(description="Only list the places.")] = False,
) -> Redaction:
    """Remove every record and file that holds a secret, such as a waiting preview or a working copy."""
    if not text:
        raise BadInput("Name a record, or give the secret as text.", "Nothing was redacted.")
    refuse_in_reason(text, reason)
    found = Search(notebook, [], text).copies(())
    chosen = [] if dry_run else names_of(copy for copy in found if copy.certain)
    redaction = result_of(notebook, None, found, chosen, not dry_run)
    _erase(notebook, *_resolved(notebook, None, chosen), reason)
    return redaction


def names_of(copies: Iterable[Copy]) -> list[str]:
    return sorted({copy.name for copy in copies if not copy.stays})


def result_of(notebook: Notebook, id: str | None, found: list[Copy], chosen: list[str], asked: bool) -> Redaction:
    """What comes of redacting a record and the chosen copies. Ask beforehand."""
    records = _resolved(notebook, id, chosen)[0]
    targets = [target.id for target in records]
    gone = {*chosen, *targets}
    listed = [copy.model_copy(update={"removed": copy.name in gone}) for copy in found]
    # What was only listed, or is no record, may be in any study.
    backups = _backups(notebook, [] if any(copy.id not in targets for copy in found) else records)
    return Redaction(redacted=targets, copies=listed, copies_removed=asked, backups=backups, note=_note(backups))


def _backups(notebook: Notebook, records: list[Record]) -> list[str]:
    """Those of the records' studies, or with no record, of any of the notebook's."""
    studies = {record.study for record in records} or notebook.store.layout.studies()
    return [path for holding in provided("backups_holding") for path in holding(studies)]


def _note(backups: list[str]) -> str:
    if not backups:
        return _BEYOND_REACH
    advice = "`carnet export --backup` replaces the latest of its own. Delete any other."
    return f"{_BEYOND_REACH} These backups may still hold it: {', '.join(backups)}. {advice}"


def refuse_in_reason(secrets: Sequence[str], reason: str) -> None:
    if any(secret in reason for secret in secrets):
        raise BadInput("The reason holds the secret, and it would stay on the record.", "Nothing was redacted.")


@operation("POST", "/records/{id}/redaction", people_only=True)
def prepare_redaction(
    notebook: Notebook,
    id: Ref,
    *,
    reason: Reason = "",
    copies: Annotated[
        Sequence[str], Field(description="Of those that were found, each one's id or else its title.")
    ] = (),
) -> Review:
    """Show all that would be erased with a record and the copies that were chosen. It never learns the secret."""
    named = notebook.record(id)
    return prepare(notebook.study(named.study), RedactAction(id=named.id, reason=reason, copies=list(copies)))


class RedactAction(Action):
    """A review is kept on disk, so this one shows only what outlives a redaction."""

    id: Id
    reason: str
    copies: list[str]

    def preview(self, study: Study, watch: Watcher) -> Preview:
        targets, files = _resolved(study.notebook, self.id, self.copies)
        shown = [one for one in targets if one.kind != OUTCOME or one.id == self.id or one.id in self.copies]
        rows: Iterator[dict[str, Scalar | Cell]] = (
            {"Record": one.id[:8], "Kind": one.kind, "By": one.by.name, "Written": f"{one.at:%Y-%m-%d %H:%M %Z}"}
            for one in shown[:_LISTED]
        )
        blocks: list[Block] = [
            Note(text=f"The content of {counted(len(shown), 'record')} goes for good."),
            Table.of(rows),
        ]
        if len(shown) > _LISTED:
            blocks.append(Note(text=f"And {len(shown) - _LISTED:,} more."))
        if files:
            blocks.append(Table.of({"File to delete": str(path.relative_to(study.notebook.folder))} for path in files))
        return Preview(
            title=f"Redact {targets[0].kind} {self.id[:8]}",
            verb="Erase for good",
            blocks=[*blocks, Note(text=_note(_backups(study.notebook, [] if files else targets)), warns=True)],
            basis={"the records": [one.digest for one in targets], "the files": [p.stat().st_mtime_ns for p in files]},
        )

    def carry_out(self, study: Study, preview: Preview, approval: Approval, watch: Watcher) -> Item:
        _erase(study.notebook, *_resolved(study.notebook, self.id, self.copies), self.reason)
        return study.notebook.get(self.id)


def _going(notebook: Notebook, named: Record) -> list[Record]:
    return _with_outcomes(notebook, [named]) + _work_below(notebook, named)


def _resolved(notebook: Notebook, id: str | None, copies: Sequence[str]) -> tuple[list[Record], list[Path]]:
    """The records and the files that would go."""
    layout = notebook.store.layout
    files = [layout.folder / name for name in copies if not is_id(name)]
    if files and (unknown := set(files).difference(other_files(layout))):
        raise NotFound(f"{min(unknown).name} is not a file that a redaction can remove.", "Look for the copies again.")
    others = notebook.records([name for name in copies if is_id(name)]).values()
    named = [] if id is None else _going(notebook, notebook.record(id))
    return _with_outcomes(notebook, [*named, *others]), files


def _erase(notebook: Notebook, targets: list[Record], files: list[Path], reason: str) -> None:
    from carnet.core.private_marks import remember_before_erasing

    for target in targets:
        refuse_while_running(notebook, target, "redacted")
    with disk.explained("note what stays private"):
        remember_before_erasing(notebook, targets)
    for erase_more in provided("before_redaction"):
        erase_more(notebook, targets)
    already = {link.target for link in notebook.store.index.incoming([t.id for t in targets]) if link.kind == REDACTION}
    for study_id in dict.fromkeys(target.study for target in targets):
        study, ids = notebook.study(study_id), {target.id for target in targets if target.study == study_id}
        links = [Link(rel=PART_OF, to=target) for target in sorted(ids - already)]
        if links:
            study.append(*(study.compose(REDACTION, links=[link], body=reason) for link in links))
        with disk.explained("remove the redacted content"):
            erase(notebook.store.layout, study_id, ids)
    with disk.explained("remove the copies"):
        for path in quoting(notebook.store.layout, [target.id for target in targets]):
            path.unlink(missing_ok=True)
        for path in files:
            notebook.store.layout.remove(path)


def _with_outcomes(notebook: Notebook, records: list[Record]) -> list[Record]:
    """A job and its outcome read as one item, so they go together. So does what is `redacted_with` one."""
    index = notebook.refreshed()
    leaders = {name for kind in kinds.declared().values() for name in kind.redacted_with}
    ids = [record.id for record in records if record.kind in leaders]
    records = records + _below(notebook, ids, _repeats)
    ids = [record.id for record in records]
    outcomes = [link.source for link in index.incoming(ids) if link.kind == OUTCOME and link.rel == PART_OF]
    return list(({record.id: record for record in records} | index.records(outcomes)).values())


def _repeats(link: Incoming) -> bool:
    return link.rel != SUPERSEDES and bool(kinds.kind_named(link.kind).redacted_with)


def _work_below(notebook: Notebook, named: Record) -> list[Record]:
    """The parts of a record that is made of them."""
    ids = [named.id] if kinds.kind_named(named.kind).is_made_of_parts else []
    parts = _below(notebook, ids, lambda link: link.rel == PART_OF and link.kind not in _SAID_ABOUT)
    return [part for part in parts if part.id != named.id and (part.kind, part.parent) != (OUTCOME, named.id)]


def _below(notebook: Notebook, ids: list[str], follows: Callable[[Incoming], bool]) -> list[Record]:
    """The records that lead to these by such links, at any remove."""
    index, found = notebook.store.index, dict[str, None]()
    while ids := [link.source for link in index.incoming(ids) if follows(link) and link.source not in found]:
        found |= dict.fromkeys(ids)
    records = index.records(found)
    return [records[id] for id in found if id in records]
