"""A record as a model is given it: its words, and all that qualifies them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from pydantic_core import to_json

from carnet.base.secrets import scrubbed
from carnet.base.wording import clipped_at_a_word
from carnet.core.description import as_texts
from carnet.core.entries import Entry, Hypothesis
from carnet.core.hypotheses import RELATIONS
from carnet.core.items import Item, read_items
from carnet.core.kinds import kind_named
from carnet.core.notebook import Notebook
from carnet.features.steps.step import Step
from carnet.views.labels import Badge, badges, standing

SOURCE = "source"
"""The relation of a draft to a record that it was made from."""


def work_of(item: Item) -> str | None:
    """Whether the work that it describes was done. A method with no report of that is unverified."""
    if isinstance(item, Entry) and item.execution:
        return item.execution.status
    return {"analysis-plan": "planned", "plan": "planned", "method": "unverified"}.get(item.kind)


def standing_of(item: Item, marks: Callable[[Item], list[Badge]] = standing) -> list[str]:
    words = [badge.text.lower() for badge in marks(item) if badge.text not in ("Pinned", "Archived")]
    return words + ["redacted"] * bool(item.redacted)


def circumstances_of(notebook: Notebook, sources: Sequence[Item]) -> dict[str, dict[str, str]]:
    """By source, what other records say of it: the software that carried it out."""
    found: defaultdict[str, dict[str, str]] = defaultdict(dict)
    done_by = {one.id: one.execution.record for one in sources if isinstance(one, Entry) and one.execution}
    records = notebook.store.index.records(set(filter(None, done_by.values())))
    steps = {step.id: step for step in read_items(notebook, list(records.values()), linked=False)}
    for source, step_id in done_by.items():
        if isinstance(step := steps.get(step_id or ""), Step) and step.environment:
            found[source]["software"] = str(step.environment)
    return dict(found)


def _sendable(item: Item) -> dict[str, str]:
    """Without what a job or a command printed, which may repeat private data."""
    kind = kind_named(item.kind)
    quoted = kind.quotes.fields if kind.is_job and kind.quotes else ()
    texts = as_texts(item, in_list=kind.is_job)
    withheld = texts.keys() - {"reasons", "remarks"} if "*" in quoted else {*quoted, "error", "execution"}
    return {name: text for name, text in texts.items() if name not in withheld}


def source_line(item: Item, most: int, circumstances: dict[str, str]) -> str:
    """One line of JSON, with each text cut to `most` characters and without keys."""
    texts = {"title": item.title} | _sendable(item) | circumstances
    fields: dict[str, Any] = {"id": item.id, "kind": item.kind, "work": work_of(item)}
    fields["standing"] = standing_of(item, badges)
    for name, text in texts.items():
        fields.setdefault(name, clipped_at_a_word(scrubbed(text[: most + 1_000]), most, " [cut]"))
    fields["evidence"] = [f"{link.counts_as} {link.id}" for link in item.links if link.rel in RELATIONS][:10]
    fields["evidence_in_all"] = isinstance(item, Hypothesis) and {name: count for name, count in item.counts if count}
    return to_json({name: value for name, value in fields.items() if value}).decode()
