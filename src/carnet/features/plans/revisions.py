"""Reading a plan's history: what each revision states, and what it changed."""

from collections.abc import Mapping, Sequence

from pydantic import Field, SerializeAsAny

from carnet.base.differences import Span, by_word
from carnet.base.model import Model, validated
from carnet.core.entries import Hypothesis
from carnet.core.items import Item, expect, read_items
from carnet.core.notebook import Notebook
from carnet.core.operations import Ref, operation
from carnet.features.plans.history import History
from carnet.features.plans.plan import FIELD_NAMES, Plan, plan_fields
from carnet.store.record import SUPERSEDES, Citation, Record


class PlanHistory(Model):
    hypothesis: str
    title: str
    error: str | None = Field(description="Why the history may not be whole. Nothing can be added while it is set.")
    earlier: str | None = Field(description="A hypothesis that this one corrects, and that has a history of its own.")
    current: list[str] = Field(description="The latest revision, or several after a merge of two that were made apart.")
    events: list[SerializeAsAny[Item]] = Field(description="Revisions and deviations, oldest first.")
    changes: dict[str, dict[str, list[Span]]] = Field(description="By revision and field, what differs from the last.")


@operation("GET", "/hypotheses/{id}/plan")
def plan_history(notebook: Notebook, id: Ref) -> PlanHistory:
    """A hypothesis's frozen plans and deviations, and what each revision changed."""
    claim = expect(Hypothesis, notebook.get(id))
    history = History(notebook, claim.id)
    by_id = {revision.id: revision for revision in history.revisions if not revision.redacted}
    changes = {
        revision.id: _word_changes(earlier, revision)
        for revision in by_id.values()
        if (earlier := by_id.get(revision.linked(SUPERSEDES) or ""))
    }
    return PlanHistory(
        hypothesis=claim.id,
        title=claim.title,
        error=history.damage(thorough=True),
        earlier=history.earlier(),
        current=[revision.id for revision in history.current],
        events=read_items(notebook, history.events),
        changes=changes,
    )


def _word_changes(earlier: Record, revision: Record) -> dict[str, list[Span]]:
    return {field: by_word(*pair) for field, pair in changed_fields(stated_in(earlier), stated_in(revision)).items()}


def statement_of(plan: Plan, datasets: Sequence[Citation]) -> dict[str, str]:
    """All that a revision states. The same path with other bytes is another dataset."""
    pinned = "\n".join(f"{cited.path} ({cited.sha256[:12] if cited.sha256 else 'unverified'})" for cited in datasets)
    return {**{name: plan.text_of(name) for name in FIELD_NAMES}, "datasets": pinned}


def stated_in(revision: Record) -> dict[str, str]:
    return {} if revision.redacted else statement_of(validated(Plan, plan_fields(revision)), revision.citations)


def changed_fields(before: Mapping[str, str], after: Mapping[str, str]) -> dict[str, tuple[str, str]]:
    return {name: (before.get(name, ""), text) for name, text in after.items() if before.get(name) != text}
