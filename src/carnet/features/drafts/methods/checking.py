"""The check by code: each citation names a source, and each number is in one."""

import re
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal

from carnet.features.drafts.methods.draft import Flag

_ID = re.compile(r"\b(?=[a-z]*\d)[0-9a-z]{16}\b")
_BRACKETED = re.compile(r"\[([0-9a-zA-Z]{6,}(?:[,;] ?[0-9a-zA-Z]{6,})*)\]")
_NUMBER = re.compile(
    r"(?:(?<![\w)%])[-−])?(?:(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<!\w)\.\d+)(?:e[-+]?\d{1,3}\b)?"
)
_SHORTEST_ID = 6


def flags_of(paragraphs: Sequence[tuple[str, Sequence[str]]], ids: Collection[str], sources: str) -> list[Flag]:
    """For paragraphs, each with the ids given beside it, against the text that the model was sent."""
    known = {_value(number) for number in _NUMBER.findall(_ID.sub(" ", sources).replace("\\n", " "))}
    flags = []
    for place, (text, given) in enumerate(paragraphs, 1):
        cited = [*given, *_cited_in(text)]
        flags += [Flag(kind="citation", text=ref) for ref in cited if not source_named(ref, ids)]
        prose = _ID.sub(" ", _BRACKETED.sub(" ", text))
        flags += [Flag(kind="number", text=number) for number in _NUMBER.findall(prose) if _value(number) not in known]
        flags += [] if cited else [Flag(kind="uncited", text=str(place))]
    return list(dict.fromkeys(flags))


def source_named(ref: str, ids: Collection[str]) -> str | None:
    found = [each for each in ids if each.startswith(ref.strip().lower())]
    return found[0] if len(found) == 1 and len(ref.strip()) >= _SHORTEST_ID else None


def _cited_in(text: str) -> Iterator[str]:
    yield from _ID.findall(text)
    for group in _BRACKETED.findall(text):
        yield from re.findall(r"\w+", group)


def _value(number: str) -> Decimal:
    return Decimal(number.replace(",", "").replace("−", "-"))
