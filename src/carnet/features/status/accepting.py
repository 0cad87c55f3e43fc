"""Accepting changed files: a person confirms that a record still stands."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, NamedTuple

from pydantic import Field

from carnet.base.errors import CarnetError, Conflict
from carnet.base.progress import Watcher, unwatched
from carnet.core import kinds
from carnet.core.files.citations import Citer
from carnet.core.files.diffs import diff
from carnet.core.files.freshness import Checker
from carnet.core.files.paths import Places
from carnet.core.files.staleness import stale_among, with_what_they_rest_on
from carnet.core.items import Item, title_of
from carnet.core.notebook import Notebook, Study
from carnet.core.operations import Filled, OneOrMany, Prose, Ref, operation
from carnet.core.reviews import Action, Approval, Preview, Review, prepare
from carnet.features.status.doubts import open_doubts
from carnet.store.record import PART_OF, Citation, Link
from carnet.views.blocks import Facts, Note, Table
from carnet.views.labels import label
from carnet.views.plots import Block

_DIFFS_SHOWN = 10


class Moved(NamedTuple):
    record: str
    """The record that the acceptance is for."""
    path: str
    freshness: str
    as_in: str
    """The record that has the earlier version: the same one, or the step upstream that read it."""


@operation("POST", "/records/{id}/accept")
def accept(
    notebook: Notebook,
    id: Ref,
    reason: Annotated[Filled, Field(description="Why the record still stands.")],
    *,
    paths: Annotated[list[Prose] | None, Field(description="By default, every one that moved."), OneOrMany] = None,
    watch: Watcher = unwatched,
) -> Review:
    """Prepare to clear Needs review, by accepting the files that a record rests on as they are now."""
    record = notebook.record(id)
    chosen = sorted({*(paths or ()), *map(Places(notebook).name_of, paths or ())})
    return prepare(notebook.study(record.study), AcceptAction(record=record.id, reason=reason, paths=chosen), watch)


class AcceptAction(Action):
    record: str
    reason: str
    paths: list[str]

    def preview(self, study: Study, watch: Watcher) -> Preview:
        notebook, moved = study.notebook, self._moved(study.notebook, watch)
        titles = {r.id: title_of(r) for r in notebook.store.index.records({m.record for m in moved}).values()}
        return Preview(
            title=f"Accept the files under “{title_of(notebook.record(self.record))}” as they are now",
            verb="Accept",
            blocks=[
                Facts.of([("Why it still stands", self.reason)]),
                Table.of({"File": m.path, "Is": label(m.freshness), "Under": titles[m.record]} for m in moved),
                *_differences(notebook, moved),
                Note(text="The citations stay as they were, and a further change needs review again."),
            ],
            basis={"the files": {cited.path: cited.sha256 for cited in _versions(study, moved, watch, retain=False)}},
        )

    def carry_out(self, study: Study, preview: Preview, approval: Approval, watch: Watcher) -> Item:
        notebook, moved = study.notebook, self._moved(study.notebook, watch)
        acceptances = []
        for citing in notebook.store.index.records({m.record for m in moved}).values():
            home = notebook.study(citing.study)
            versions = _versions(home, [m for m in moved if m.record == citing.id], watch, retain=True)
            links, data = [Link(rel=PART_OF, to=citing.id)], {"approval": approval.model_dump()}
            acceptances.append(
                home.compose(kinds.ACCEPTANCE, body=self.reason, links=links, citations=versions, data=data)
            )
        if {cited.path: cited.sha256 for mark in acceptances for cited in mark.citations} != preview.basis["the files"]:
            raise Conflict("A file changed at the last moment, so nothing was accepted.", "Look at it again.")
        for acceptance in acceptances:
            notebook.study(acceptance.study).append(acceptance)
        return notebook.get(self.record)

    def _moved(self, notebook: Notebook, watch: Watcher) -> list[Moved]:
        index, record = notebook.refreshed(), notebook.record(self.record)
        under = with_what_they_rest_on(index, [record.id])
        with Checker(notebook, to_the_end=True, watch=watch) as checker:
            doubts = open_doubts(notebook, checker, claims=under)
            stale = stale_among(index, checker, index.citations(under))
        moved = {(d.id, d.path): Moved(d.id, d.path, d.freshness, d.step) for d in doubts}
        moved |= {(found.record, found.path): Moved(*found, as_in=found.record) for found in stale}
        if chosen := sorted(found for found in moved.values() if not self.paths or found.path in self.paths):
            return chosen
        raise Conflict(
            f"{record.id} rests on no changed or missing file{' of that name' * bool(self.paths)} to accept."
        )


def _versions(study: Study, moved: list[Moved], watch: Watcher, *, retain: bool) -> list[Citation]:
    """Each file as it is now. One that is missing has no digest."""
    with Citer(study, watch, retain=retain) as citer:
        return [
            Citation(path=path) if freshness == "missing" else citer.cite(citer.places.recorded(path, folders=True))
            for path, freshness in {found.path: found.freshness for found in moved}.items()
        ]


def _differences(notebook: Notebook, moved: list[Moved]) -> Iterator[Block]:
    changed = {found.path: found.as_in for found in moved if found.freshness == "changed"}
    for path, record_id in list(changed.items())[:_DIFFS_SHOWN]:
        with suppress(CarnetError):  # Without a copy of the earlier version there is nothing to compare.
            blocks = diff(notebook, record_id, path).blocks
            yield Note(text=f"What changed in {path}:")
            yield from blocks
