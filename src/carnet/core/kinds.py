"""The kinds of record that the core gives a meaning to, and those that features declare."""

from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal, get_args

from carnet.core.features import Kind, Quotes, merged
from carnet.store.record import COMMENT as COMMENT
from carnet.store.record import OUTCOME, REDACTION, Record

if TYPE_CHECKING:
    from carnet.core.items import Item

EntryKind = Literal[
    "hypothesis", "plan", "method", "observation", "interpretation", "alternative", "decision", "next-step", "note"
]
ENTRY_KINDS: tuple[EntryKind, ...] = get_args(EntryKind)

NEXT_STEP = "next-step"
WITH_ATTACHMENTS = (*ENTRY_KINDS, "attachment")
"""The kinds whose files a person or an agent chose, unlike the raw stream of a run."""
CARD = "card"
RESULT = "result"
"""The relation of an entry to a card that it cites."""
ABOUT = "on"

# Marks: records that are a part of another and say something about it.
PIN = "pin"
ARCHIVE = "archive"
DONE = "done"
RENAME = "rename"
UNDO = "undo"
ACCEPTANCE = "acceptance"
_PARTS = dict.fromkeys([OUTCOME, REDACTION, COMMENT, PIN, ARCHIVE, DONE, RENAME, UNDO, ACCEPTANCE], Kind())
# Nothing says what a record of an absent feature or a later version read, or where it repeats that.
_UNKNOWN = Kind(quotes=Quotes(("*",), files=True, through=("*",), unseen=lambda record: True))


@cache
def declared() -> dict[str, Kind]:
    return merged(lambda feature: feature.kinds)


def authored() -> list[str]:
    """The kinds with a model that features add, other than jobs, whose results are cards."""
    return [name for name, kind in declared().items() if not (kind.is_job or kind.model.startswith("carnet.core."))]


def card_kinds() -> list[str]:
    """Those whose records hold a result card themselves."""
    return [CARD, *(name for name, kind in declared().items() if kind.is_card)]


def kind_named(name: str) -> Kind:
    return declared().get(name) or _PARTS.get(name, _UNKNOWN)


def _holds_only_results(record: Record) -> bool:
    card = record.data.get("card")
    kind = card.get("kind") if isinstance(card, dict) else None
    return bool(record.parent) or kind in ("plot", "artifact-list", "statistical-test")


CARD_QUOTES = Quotes(("body", "card"), files=True, unless=_holds_only_results)
UNSEEN = "unseen_source"
"""In the data of a record whose content came by no path: the `step` that gave it, and a `private` file of that time."""
TYPED_KEYS = "typed_keys"
"""In the data of a record that was written with a known key in it: each one's place, start and end."""
PASTED = "pasted_rows"
"""In the data of a record that has a row of a private table in some of its texts: see `core/typed_rows.py`."""


def quotes_of(record: Record) -> Quotes | None:
    """What came by no path may repeat data, in a kind whose text is otherwise typed too."""
    quotes = kind_named(record.kind).quotes
    if (quotes and quotes.fields) or UNSEEN not in record.data:
        return quotes
    return (quotes or Quotes())._replace(fields=tuple(given_texts(record)), files=True)


def given_texts(record: Record) -> dict[str, str]:
    """By field, those that someone may have written or piped."""
    given = {name: record.data.get(name) for name in (kind_named(record.kind).quotes or Quotes()).given}
    texts = {"body": record.body, **record.texts, **given}
    return {name: text for name, text in texts.items() if text and isinstance(text, str)}


def asks_first(kind: str) -> bool:
    return bool((quotes := kind_named(kind).quotes) and quotes.asks_first)


def can_need_review(kind: str) -> bool:
    """A job's files show their freshness too, but it claims nothing: a script may go on changing after it ran."""
    return kind not in (OUTCOME, ACCEPTANCE) and not kind_named(kind).is_job


@cache
def model_of(kind: str) -> "type[Item]":
    model: type[Item] = resolve_name(kind_named(kind).model)
    return model
