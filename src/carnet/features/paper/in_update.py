"""A manuscript in the review after an update: its sentences, with the old and the new numbers."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from carnet.core.files.paths import Places
from carnet.features.paper.manuscripts import IN_MANUSCRIPT
from carnet.views.blocks import Note, Table

if TYPE_CHECKING:
    from carnet.core.items import Item
    from carnet.core.notebook import Notebook
    from carnet.core.standing import Reason
    from carnet.features.update.changes import Change

_SHOWN = 50


def changes(notebook: "Notebook", claim: "Item", reasons: Sequence["Reason"]) -> Iterator["Change"]:
    if not any(reason.cause == IN_MANUSCRIPT and reason.record == claim.id for reason in reasons):
        return
    from carnet.features.paper.check import opened
    from carnet.features.update.changes import Change

    with opened(notebook, Places(notebook).where(claim.title)) as paper:
        problems = paper.check().problems
    table = Table.of(
        {"Where": f"{one.file}:{one.line}", "What": one.text, "Sentence": one.sentence} for one in problems[:_SHOWN]
    )
    more = [Note(text=f"And {len(problems) - _SHOWN:,} more.")] * (len(problems) > _SHOWN)
    yield Change(title="The sentences", record=claim.id, newer=claim.id, blocks=[table, *more])
