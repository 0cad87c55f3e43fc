"""Rows of private data that were pasted into a text. Only a text that could have one costs a search."""

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from carnet.core import kinds
from carnet.store.record import OUTCOME, Record, stored_name

if TYPE_CHECKING:
    from carnet.core.notebook import Notebook
    from carnet.core.private_paths import PrivatePaths

Key = TypeVar("Key", bound=Hashable)
SHORTEST_ROW = 8
"""In letters and digits. A shorter row turns up in a text by chance."""
# It begins with one set of characters, so that the engine skips all others quickly.
_may_have_values = re.compile(
    r"""[,;|\t:0-9@"“«>](?:
        (?<=[|\t])                                             # A table's cells
        | (?<=[,;])(?!\s|$|\d{3}\b|[”’*_)]|["'](?:\s|$))       # No space after it, unlike in 1,000 or "Odd," she said
        | (?<=\D,)\d | (?<=\d{4},)\d | (?<=,)\d{3}-
        | (?<=[,;])\ [^\s,;=]+(?:\ [^\s,;=]+)?[,;]\ -?\d       # Short values, and then a number
        | (?<=\d),?\ -?\d[\d.]*+(?![)\]%])                     # Numbers side by side, other than an interval
        | (?<=[A-Za-z]\d)\d\d++\b | (?<=\ \d)\d{4,}+[\ ,] | (?<=\w@)\w  # An identifier or an address
        | (?<=["“«])[^"“”«»]{30,400}+["”»]                    # A quotation
        | (?<=^>).{30}
        | (?<=["']:)\ ?["'\d-]                                 # A record of JSON or Python
    )""",
    re.VERBOSE,
).search
_is_aligned = re.compile(r"  (?<=[^\s.?!:]  ) *\S").search
_has_a_name = re.compile(r"[A-Z][^\W\d]++ [A-Z][^\W\d][\w'-]*+(?:[,:]? -?\d|.{,80}?\d,?\d{3}|$)").search
"""With a number just after it, a figure soon after, or nothing, as in a list."""


def with_rows_marked(notebook: "Notebook", records: Sequence[Record]) -> Sequence[Record]:
    """About to be written. Each says which of its texts have a row of a private table, wherever they lie."""
    found = rows_in(notebook, records, guess=True)
    return [_marked(one, found[one.id]) if one.id in found else one for one in records]


def rows_in(
    notebook: "Notebook", records: Iterable[Record], paths: "PrivatePaths | None" = None, *, guess: bool = False
) -> dict[str, dict[str, str]]:
    """By record, as `pasted_rows` gives them, but among what is private now."""
    texts = {(one.id, place): text for one in records if is_written(one) for place, text in texts_in(content_of(one))}
    found: dict[str, dict[str, str]] = {}
    for (id, place), source in with_rows(notebook, texts, paths, guess=guess).items():
        found.setdefault(id, {})[place] = source
    return found


def with_rows(
    notebook: "Notebook", texts: Mapping[Key, str], paths: "PrivatePaths | None" = None, *, guess: bool = False
) -> dict[Key, str]:
    """Those that have such a row, each with the name of its table."""
    shaped = {key: lines for key, text in texts.items() if (lines := _lines_worth_a_search(text))}
    if not shaped:
        return {}
    from carnet.core.private_paths import PrivatePaths
    from carnet.core.row_search import sources_of_rows

    return sources_of_rows(shaped, _private_files(notebook, paths or PrivatePaths(notebook)), guess=guess)


def pasted_rows(record: Record) -> dict[str, str]:
    """By place, as in `/data/card/images/0/caption`, the private table that the text there has a row of."""
    places = record.data.get(kinds.PASTED)
    return {place: str(source) for place, source in places.items()} if isinstance(places, dict) else {}


def with_notices(record: Record, notices: Mapping[str, str]) -> Record:
    """With these in place of the texts at their places. All else stays, such as a card's numbers."""

    def replaced(value: Any, place: str) -> Any:
        if isinstance(value, dict):
            return {name: replaced(one, f"{place}/{name}") for name, one in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(replaced(one, f"{place}/{at}") for at, one in enumerate(value))
        return notices.get(place, value)

    return record.model_copy(update=replaced(content_of(record), "")) if notices else record


def content_of(record: Record) -> dict[str, Any]:
    return {name: getattr(record, name) for name in ("title", "body", "texts", "tags", "data")}


def texts_in(value: dict[str, Any] | Sequence[Any], place: str = "") -> Iterator[tuple[str, str]]:
    """Those that are long enough to be a row."""
    for name, one in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(one, str) and len(one) > SHORTEST_ROW:
            yield f"{place}/{name}", one
        elif isinstance(one, dict | list | tuple):
            yield from texts_in(one, f"{place}/{name}")


def _lines_worth_a_search(text: str) -> str:
    return "\n".join(
        line for line in text.splitlines() if _may_have_values(line) or _is_aligned(line) or _has_a_name(line)
    )


def is_written(record: Record) -> bool:
    """By a person or an agent, unlike a reply or the prompts that a comparison makes from its cases."""
    kind = kinds.kind_named(record.kind)
    return not (record.kind == OUTCOME or kind.is_automatic or (record.parent and kinds.asks_first(record.kind)))


def _marked(record: Record, places: dict[str, str]) -> Record:
    marks: dict[str, Any] = {kinds.PASTED: places}
    if _is_passed_on(record) and kinds.UNSEEN not in record.data:
        marks[kinds.UNSEEN] = {"private": next(iter(places.values()))}
    return record.model_copy(update={"data": record.data | marks})


def _is_passed_on(record: Record) -> bool:
    """Whether a reply, an attachment or a correction may repeat its text. Those follow the mark of piped rows."""
    quotes = kinds.kind_named(record.kind).quotes
    return record.kind in kinds.WITH_ATTACHMENTS or bool(quotes and (quotes.given or quotes.asks_first))


def _private_files(notebook: "Notebook", paths: "PrivatePaths") -> Iterator[tuple[str, Path | None]]:
    """As they are, and then as they were cited, since a row may be pasted after it was corrected or deleted."""
    names = []
    for name, place in paths.present_files():
        names.append(name)
        yield name, place
    for name in dict.fromkeys([*names, *notebook.store.index.paths_once_private()]):
        cited = reversed(notebook.store.index.citing(path=name))
        for study, sha256, local in dict.fromkeys((one.study, one.sha256, one.local) for one in cited if one.sha256):
            if (copy := notebook.store.layout.stored_file(study, stored_name(sha256, name), local)).is_file():
                yield name, copy
