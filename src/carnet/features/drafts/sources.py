"""A record as a model is given it: its words, and all that qualifies them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from carnet.base.secrets import scrubbed
from carnet.base.wording import clipped_at_a_word
from carnet.core.cards.saving import CardItem
from carnet.core.entries import Entry, Hypothesis
from carnet.core.files.freshness import Checker
from carnet.core.hypotheses import RELATIONS
from carnet.core.items import Item, read_items
from carnet.features.comparisons.card import ComparisonCard
from carnet.features.comparisons.comparison import Comparison
from carnet.features.plans.plan import FIELD_NAMES, Deviation, FrozenPlan
from carnet.features.status.doubts import open_doubts
from carnet.features.steps.step import Step
from carnet.features.stress.card import StressCard
from carnet.features.stress.record import StressTest
from carnet.views.labels import badges
from carnet.views.markdown import to_markdown

if TYPE_CHECKING:
    from carnet.core.notebook import Notebook

SOURCE = "source"
"""The relation of a draft to a record that it was made from."""
IN_DOUBT = "in_doubt"
_QUALIFYING = ("limitations", "applies_to", "reconsider_when")


def work_of(item: Item) -> str | None:
    """Whether the work that it describes was done. A method with no report of that is unverified."""
    if isinstance(item, Entry) and item.execution:
        return item.execution.status
    return {"analysis-plan": "planned", "plan": "planned", "method": "unverified"}.get(item.kind)


def standing_of(item: Item) -> list[str]:
    words = [badge.text.lower() for badge in badges(item) if badge.text not in ("Pinned", "Archived")]
    return words + ["redacted"] * bool(item.redacted)


def gist_of(item: Item) -> str:
    """The result of a comparison or a stress test, or of the card of one, in a few words."""
    card = item.result if isinstance(item, Comparison | StressTest) else vars(item).get("card")
    if isinstance(card, StressCard):
        wanted = ("Metric", "Range", "Median", "Failures")
        return "; ".join(f"{name}: {value}" for name, value in card.facts().facts if name in wanted)
    return card.gist if isinstance(card, ComparisonCard) else ""


def circumstances_of(notebook: "Notebook", sources: Sequence[Item]) -> dict[str, dict[str, str]]:
    """By source, what other records say of it: the software that carried it out, and what has moved upstream."""
    found: defaultdict[str, dict[str, str]] = defaultdict(dict)
    done_by = {one.id: one.execution.record for one in sources if isinstance(one, Entry) and one.execution}
    records = notebook.store.index.records(set(filter(None, done_by.values())))
    steps = {step.id: step for step in read_items(notebook, list(records.values()), linked=False)}
    for source, step_id in done_by.items():
        if isinstance(step := steps.get(step_id or ""), Step) and step.environment:
            found[source]["software"] = str(step.environment)
    with Checker(notebook, to_the_end=True) as checker:
        for doubt in open_doubts(notebook, checker, claims=[source.id for source in sources]):
            found[doubt.id].setdefault(IN_DOUBT, f"It rests on an earlier version of {doubt.path}.")
    return dict(found)


def source_line(item: Item, most: int, circumstances: dict[str, str]) -> str:
    """One line of JSON, with each text cut to `most` characters and without keys."""
    texts = {"title": item.title, "text": item.body} | _own_texts(item) | circumstances
    fields: dict[str, Any] = {"id": item.id, "kind": item.kind, "work": work_of(item), "standing": standing_of(item)}
    fields |= {name: clipped_at_a_word(scrubbed(text[: most + 1_000]), most, " [cut]") for name, text in texts.items()}
    fields["evidence"] = [f"{link.counts_as} {link.id}" for link in item.links if link.rel in RELATIONS][:10]
    fields["evidence_in_all"] = isinstance(item, Hypothesis) and {name: count for name, count in item.counts if count}
    return to_json({name: value for name, value in fields.items() if value}).decode()


def _own_texts(item: Item) -> dict[str, str]:
    if isinstance(item, FrozenPlan):
        return {name: item.plan.text_of(name) for name in FIELD_NAMES}
    if isinstance(item, Deviation):
        return {"planned": item.planned, "actual": item.actual, "timing": item.timing}
    if isinstance(item, CardItem):
        return {"in_brief": gist_of(item), "result": to_markdown(item.card.blocks())}
    if isinstance(item, Comparison):
        return {
            "cases": f"{item.cases:,}" + (f", from {item.cases_name}" if item.cases_name else ""),
            "settings": item.design.model_dump_json(exclude={"conditions", "concurrency"}, exclude_none=True),
            "conditions": to_json(item.design.conditions, exclude_none=True).decode(),
            "in_brief": gist_of(item),
        }
    if isinstance(item, StressTest):
        design = item.design.model_dump_json(
            include={"script", "metric", "unit", "null_value", "inputs"}, exclude_none=True
        )
        varied = item.result.varied() if item.result else ""
        return {"design": design, "varied": varied, "departures": " ".join(item.departures), "in_brief": gist_of(item)}
    if isinstance(item, Entry):
        files = ", ".join(f"{cited.path} ({cited.freshness})" for cited in item.citations)
        return {name: getattr(item, name) for name in (*_QUALIFYING, "code")} | {"files": files}
    return {}
