"""What others have written since the user last looked.

A pull brings records that were written before that look, so it is remembered as the last record seen of each author,
and not as a time.
"""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field, TypeAdapter, ValidationError

from carnet.base import disk
from carnet.core.operations import operation
from carnet.store.index import AuthorActivity
from carnet.store.record import LAST_IN_ORDER, Record

if TYPE_CHECKING:
    from carnet.core.notebook import Notebook, Scope, Study

Seen = dict[str, Annotated[int, Field(ge=0, le=LAST_IN_ORDER)]]
"""By author, the order of their last record that was seen."""


def news(scope: "Scope") -> list[AuthorActivity]:
    return scope.index.written_since(_marks(scope))


def new_items(scope: "Scope") -> set[str]:
    """The ids of what is new, or has a new comment."""
    return scope.index.items_since(_marks(scope))


def new_records(scope: "Scope", ids: Collection[str]) -> dict[str, Record]:
    """Those of these that are themselves new."""
    marks = {(study, name): order for study, name, order in _marks(scope)}
    records = scope.index.records(ids)
    return {id: one for id, one in records.items() if one.order > marks.get((one.study, one.by.name), LAST_IN_ORDER)}


@operation("PUT", "/studies/{study}/seen", people_only=True)
def mark_seen(
    study: "Study",
    *,
    up_to: Annotated[Seen | None, Field(description="By author, the last that was shown. By default, all.")] = None,
) -> Seen:
    """Note that you have seen what others wrote in a study. That stays on this machine."""
    latest = {one.author: one.latest for one in news(study)}
    shown = latest if up_to is None else up_to
    seen = _seen(study.notebook, study.id)
    seen |= {name: max(seen.get(name, 0), min(shown[name], latest[name])) for name in latest.keys() & shown.keys()}
    with disk.explained("remember what you have seen"):
        disk.write_whole(_file(study.notebook, study.id), TypeAdapter(Seen).dump_json(seen))
    return seen


def _marks(scope: "Scope") -> list[tuple[str, str, int]]:
    notebook = scope.notebook
    own = notebook.author.name.casefold()
    others = [(study, name) for study, name in scope.index.authors(scope.study_id) if name.casefold() != own]
    seen = {study: _seen(notebook, study) for study in dict(others)}
    return [(study, name, seen[study].get(name, 0)) for study, name in others]


def _seen(notebook: "Notebook", study: str) -> Seen:
    with suppress(OSError, ValidationError):
        stored = _file(notebook, study).read_bytes()
        return TypeAdapter(Seen).validate_json(stored)
    return {}


def _file(notebook: "Notebook", study: str) -> Path:
    return notebook.store.layout.local("seen", f"{study}.json")
