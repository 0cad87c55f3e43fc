"""A proposal as it is written and read. Neither it nor a preference is evidence, and neither runs anything."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from carnet.base.model import Input, Model
from carnet.core.description import Shown, warnings
from carnet.core.entries import Hypothesis
from carnet.core.items import Item, Surroundings, read_items
from carnet.core.operations import Filled, Ref
from carnet.features.drafts.record import Drafted
from carnet.features.drafts.sources import standing_of
from carnet.store.record import Author, Id, Record
from carnet.views.labels import Badge

PROPOSAL, PREFERENCE = "proposal", "preference"
Choice = Literal["prioritize", "defer", "reject"]
Words = Annotated[Filled, Field(max_length=5_000)]
Sources = Annotated[list[Ref], Field(min_length=1, max_length=50)]


class Explanation(Input):
    statement: Words
    sources: Sources


class Prediction(Input):
    expect: Words
    decision: Words = Field(description="What to do if that is seen.")


class Experiment(Input):
    title: Words
    design: Words
    predictions: list[Prediction] = Field(description="One for each explanation, in their order.")
    if_inconclusive: Words
    existing_data: Literal["yes", "partly", "no", "unknown"] = Field(description="Could it answer this?")
    sources: Sources


class Options(Input):
    explanations: list[Explanation] = Field(min_length=2, max_length=4)
    experiments: list[Experiment] = Field(min_length=1, max_length=6)

    @model_validator(mode="after")
    def _predicts_under_every_explanation(self) -> Self:
        for number, experiment in enumerate(self.experiments, 1):
            if len(experiment.predictions) != (wanted := len(self.explanations)):
                raise ValueError(f"experiment {number} needs {wanted} predictions, one under each explanation")
        return self

    @property
    def sources(self) -> list[str]:
        parts: list[Explanation | Experiment] = [*self.explanations, *self.experiments]
        return list(dict.fromkeys(ref for part in parts for ref in part.sources))

    def lines(self, preferences: "dict[int, Preference]") -> Iterator[str]:
        for letter, explanation in zip("ABCD", self.explanations, strict=False):
            yield f"{letter}. {explanation.statement} [{', '.join(ref[:8] for ref in explanation.sources)}]"
        for number, experiment in enumerate(self.experiments, 1):
            yield f"\n{number}. {experiment.title} [{', '.join(ref[:8] for ref in experiment.sources)}]"
            yield f"   {experiment.design}"
            for letter, prediction in zip("ABCD", experiment.predictions, strict=False):
                yield f"   Under {letter}: {prediction.expect} Then: {prediction.decision}"
            yield f"   If inconclusive: {experiment.if_inconclusive}"
            yield f"   Existing data could answer it: {experiment.existing_data}"
            if chosen := preferences.get(number):
                yield f"   {chosen.by.name} chose to {chosen.choice} it: {chosen.reason}"


class Preference(Model):
    id: str
    by: Author
    choice: Choice
    reason: str


class Proposal(Drafted):
    hypothesis: Id
    options: Options | None = Field(None, description="Null unless it is completed.")
    sources: dict[Id, str] = Field(description="How each source stood when this was made.")
    outdated: list[str] = Field(description="What has changed among them since.")
    preferences: dict[int, Preference] = Field(description="By experiment, from 1.")

    @classmethod
    def stored_fields(cls, record: Record, around: Surroundings) -> dict[str, Any]:
        fields = super().stored_fields(record, around)
        fields.pop("words", None)  # Kept among the texts only so that a search finds it.
        return fields

    @classmethod
    def derived_fields(cls, record: Record, around: Surroundings) -> dict[str, Any]:
        preferences = {
            part.data.get("experiment"): {
                "id": part.id,
                "by": part.by,
                "choice": part.data.get("choice"),
                "reason": part.body,
            }
            for part in around.parts(PREFERENCE)
            if not part.redacted
        }
        changes = {"outdated": list(_changes(record, around)), "preferences": preferences}
        return super().derived_fields(record, around) | changes

    def shown(self) -> dict[str, Shown]:
        said_elsewhere = dict.fromkeys(["sources", "preferences", "hypothesis"], "")
        return {
            **super().shown(),
            **said_elsewhere,
            "options": "\n".join(self.options.lines(self.preferences)) if self.options else "",
            "outdated": warnings(self.outdated if self.options else ()),
        }

    def own_badges(self) -> list[Badge]:
        return [Badge("Outdated", "warn")] * bool(self.outdated and self.options)


def pin_of(source: Item) -> str:
    """All about a record that can change."""
    counts = (
        [f"{name} {count}" for name, count in source.counts if count and name != "context"]
        if isinstance(source, Hypothesis)
        else []
    )
    return ", ".join([*standing_of(source), *counts]) or "current"


def _changes(record: Record, around: Surroundings) -> Iterator[str]:
    pins = record.data.get("sources")
    if not isinstance(pins, dict):
        return
    found = [each for each in around.notebook.store.index.records(pins).values() if each.kind != PROPOSAL]
    now = {source.id: source for source in read_items(around.notebook, found, linked=False)}
    for source_id, then in pins.items():
        if source_id not in now:
            yield f"The source {source_id[:8]} cannot be read."
        elif (pin := pin_of(now[source_id])) != then:
            new = [word for word in pin.split(", ") if word not in str(then).split(", ")]
            yield f"“{now[source_id].title}” stands differently now: {', '.join(new) or pin}."
