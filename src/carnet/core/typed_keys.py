"""Keys that were typed into a text. The record says where each lies, so it is known after it has left `.env`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from carnet.core import kinds
from carnet.core.typed_rows import content_of, is_written, texts_in
from carnet.store.record import Record

_may_have_a_key = re.compile(r"[0-9!#$%&*+=@^_~](?:(?<=[A-Za-z].)|(?=[A-Za-z]))(?:(?<=\S{6})|(?=\S{3}))").search
"""Only a text with a word that mixes letters with digits or signs costs a look at the credential files."""


def with_keys_marked(project: Path, records: Sequence[Record]) -> Sequence[Record]:
    """About to be written."""
    texts = [(one.id, *text) for one in records if is_written(one) for text in texts_in(content_of(one))]
    if not (texts := [one for one in texts if _may_have_a_key(one[2])]):
        return records
    from carnet.base.secrets import known_keys

    found: dict[str, list[tuple[str, int, int]]] = {}
    for key in sorted(known_keys(project)):
        for id, place, text in texts:
            if (start := text.find(key)) >= 0:
                found.setdefault(id, []).append((place, start, start + len(key)))
    marks = {id: {kinds.TYPED_KEYS: list(map(list, spans))} for id, spans in found.items()}
    return [one.model_copy(update={"data": one.data | marks[one.id]}) if one.id in marks else one for one in records]


def typed_keys(record: Record) -> Iterator[str]:
    spans = record.data.get(kinds.TYPED_KEYS)
    texts = dict(texts_in(content_of(record))) if spans else {}
    for span in spans if isinstance(spans, list) else ():
        match span:
            case [str(place), int(start), int(end)] if place in texts:
                yield texts[place][start:end]
