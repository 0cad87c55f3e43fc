"""The kinds of record that the core gives a meaning to, and those that features declare."""

from collections.abc import Callable
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

from carnet.core.features import Kind, merged
from carnet.store.record import OUTCOME, Record

if TYPE_CHECKING:
    from carnet.core.items import Item

EntryKind = Literal[
    "hypothesis", "plan", "method", "observation", "interpretation", "alternative", "decision", "next-step", "note"
]
ENTRY_KINDS: tuple[EntryKind, ...] = get_args(EntryKind)

CARD = "card"
RESULT = "result"
"""The relation of an entry to a card that it cites."""

# Marks: records that are a part of another and say something about it.
COMMENT = "comment"
PIN = "pin"
ARCHIVE = "archive"
RENAME = "rename"
UNDO = "undo"
ACCEPTANCE = "acceptance"


@cache
def declared() -> dict[str, Kind]:
    return merged(lambda feature: feature.kinds)


def authored() -> list[str]:
    """The kinds with a model that features add, other than jobs, whose results are cards."""
    return [name for name, kind in declared().items() if not (kind.is_job or kind.model.startswith("carnet.core."))]


def kind_named(name: str) -> Kind:
    return declared().get(name, Kind())


class Quotes(NamedTuple):
    """Where a kind of record repeats what its work read. Its outcome repeats it in the same places."""

    fields: tuple[str, ...] = ()
    """Among its texts and its data, or `body`. `*` is its title, its body and all of those but `keeps`."""
    keeps: tuple[str, ...] = ()
    files: bool = False
    """Whether its own files do, except pictures."""
    through: tuple[str, ...] = ()
    """The relations to other records whose reading counts as its own, as that of its whole does."""
    unless: Callable[[Record], bool] = lambda record: False
    unseen: Callable[[Record], bool] = lambda record: False
    """Whether it may have read files that it does not cite."""
    source: str | None = None
    """The field of its data that names the file which it read, where it cites none."""


def _holds_only_results(record: Record) -> bool:
    card = record.data.get("card")
    kind = card.get("kind") if isinstance(card, dict) else None
    return bool(record.parent) or kind in ("plot", "artifact-list", "statistical-test")


def _ran_unobserved(record: Record) -> bool:
    is_a_hosts_command = record.data.get("observer") == "host" and bool(record.data.get("command"))
    observer = record.data.get("observer")
    is_incomplete = observer == "audit-hook" or (observer == "strace" and bool(record.data.get("gaps")))
    return is_a_hosts_command or is_incomplete or any(getattr(file, "inputs_unseen", False) for file in record.files)


QUOTES: dict[str, Quotes] = {
    "run": Quotes(
        ("*",),
        keeps=("trial", "model", "served_model", "identity", "finish_reason", "usage", "timings", "http_status"),
        files=True,
        through=("follows", "revises"),
    ),
    "comparison": Quotes(("error",), files=True, source="cases_name"),
    "step": Quotes(("output", "error"), files=True, through=("after",), unseen=_ran_unobserved),
    "rerun": Quotes(("output", "error", "differences"), files=True, through=("reruns",)),
    "attempt": Quotes(("log", "reason", "notes")),
    "analysis": Quotes(("error",)),
    CARD: Quotes(("body", "card"), files=True, unless=_holds_only_results),
}


def can_need_review(kind: str) -> bool:
    """A job's files show their freshness too, but it claims nothing: a script may go on changing after it ran."""
    return kind not in (OUTCOME, ACCEPTANCE) and not kind_named(kind).is_job


@cache
def model_of(kind: str) -> "type[Item]":
    model: type[Item] = resolve_name(kind_named(kind).model)
    return model
