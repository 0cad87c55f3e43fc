"""A conversation is stored once: a run holds its own turns, and a `history` link to the run with those before."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple
from weakref import WeakKeyDictionary

from pydantic import ValidationError

from carnet.features.runs.turns import Turn, said
from carnet.store.index import Index
from carnet.store.record import OUTCOME, Record

HISTORY = "history"
REDACTED, ABSENT = "[redacted]", "[not in this copy of the notebook]"
_MOST_REMEMBERED = 2_000


class Exchange(NamedTuple):
    """What one run adds to a conversation: its scripted turns, its prompt and its reply."""

    run: str
    turns: tuple[Turn, ...]
    lost: str = ""
    """What stands in for a part of it that cannot be read."""


# A page reads many runs of one conversation. A key names the lines that were read, so a redaction outdates it.
_remembered: "WeakKeyDictionary[Index, dict[tuple[str, ...], Exchange]]" = WeakKeyDictionary()


def conversation_to(index: Index, run_id: str | None) -> list[Exchange]:
    """Oldest first, and with that run's own."""
    if run_id is None:
        return []
    steps = index.chain(run_id, HISTORY, parts=[OUTCOME])[::-1]
    known = _remembered.setdefault(index, {})
    found = {step: exchange for step in steps if (exchange := known.get(step))}
    wanted = [step for step in steps if step not in found]
    records = index.records([*chain.from_iterable(wanted)])
    for step in wanted:
        found[step] = _exchange(step, records)
    if len(known) > _MOST_REMEMBERED:
        known.clear()
    known.update({step: found[step] for step in wanted if not found[step].lost})
    return [found[step] for step in steps]


def turns_in(history: Sequence[Exchange]) -> list[Turn]:
    return [turn for exchange in history for turn in exchange.turns]


def shared_start(history: Sequence[Exchange], turns: Sequence[Turn]) -> Sequence[Exchange]:
    """As much of a conversation as these turns begin with. What is absent may arrive, and would then read otherwise."""
    place = 0
    for count, exchange in enumerate(history):
        if exchange.lost == ABSENT or tuple(turns[place : place + len(exchange.turns)]) != exchange.turns:
            return history[:count]
        place += len(exchange.turns)
    return history


class Recent:
    """The latest conversations of a program that sends each one whole, so that what it repeats is recognised."""

    def __init__(self) -> None:
        self._by_end: dict[tuple[int, str], Sequence[Exchange]] = {}

    def add(self, history: Sequence[Exchange], run: str, turns: Sequence[Turn]) -> None:
        """`turns` is the whole conversation, to that run's reply."""
        self._by_end[self._end(turns)] = [*history, Exchange(run, tuple(turns[len(turns_in(history)) :]))]
        if len(self._by_end) > _MOST_REMEMBERED:
            del self._by_end[next(iter(self._by_end))]

    def before(self, turns: Sequence[Turn]) -> Sequence[Exchange]:
        ends = (self._end(turns[:count]) for count in range(len(turns), 1, -1))
        return shared_start(next(filter(None, map(self._by_end.get, ends)), ()), turns)

    @staticmethod
    def _end(turns: Sequence[Turn]) -> tuple[int, str]:
        return len(turns), "".join(turn.content[:1000] for turn in (*turns[:1], *turns[-2:]))


def own_turns(run: Record) -> list[Turn]:
    """Its scripted turns and its prompt."""
    settings = run.data.get("settings", {})
    prompt = Turn(role="user", content=run.body, images=settings.get("images", []))
    return [*map(Turn.model_validate, settings.get("turns", ())), prompt]


def _exchange(step: tuple[str, ...], records: dict[str, Record]) -> Exchange:
    id, *part_ids = ids = list(dict.fromkeys(step))
    run = records.get(id)
    parts = sorted((records[part] for part in part_ids if part in records), key=lambda part: part.order)
    outcome = next((part for part in parts if part.kind == OUTCOME and not part.redacted), None)
    try:
        asked = own_turns(run) if run and not run.redacted else None
        prefill = run.data.get("settings", {}).get("prefill", "") if run else ""
        reply = said(prefill, outcome.body, outcome.data) if outcome else None
    except (ValidationError, AttributeError, TypeError):
        asked = reply = None
    if asked and reply:
        return Exchange(id, (*asked, *reply))
    lost = REDACTED if len(ids) < len(step) else ABSENT
    return Exchange(id, (*(asked or [Turn(role="user", content=lost)]), Turn(role="assistant", content=lost)), lost)
