"""Conditions that intervene: what is settled and checked before any is sent, and the directions that they rest on."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from carnet.base.errors import BadInput, CarnetError
from carnet.core.notebook import Study
from carnet.features.comparisons.design import Condition, Question
from carnet.features.comparisons.matrix import RunMatrix
from carnet.features.models.endpoints import Target
from carnet.features.models.interventions import check_with
from carnet.store.record import Link

INTERVENES_WITH = "intervenes_with"


def located(study: Study, conditions: Sequence[Condition]) -> list[Condition]:
    return [
        one.model_copy(update={"intervene": one.intervene.located(study)}) if one.intervene else one
        for one in conditions
    ]


def links_to_directions(conditions: Sequence[Condition]) -> list[Link]:
    ids = dict.fromkeys(one.intervene.direction for one in conditions if one.intervene)
    return [Link(rel=INTERVENES_WITH, to=id) for id in ids if id]


def check_interventions(study: Study, questions: Iterable[Question], targets: Mapping[str, Sequence[Target]]) -> None:
    """Each model is asked once whether it has what a change names."""
    asked = set()
    for question in questions:
        if (one := question.settings.intervene) and (
            key := (question.route, one.change.model_dump_json())
        ) not in asked:
            asked.add(key)
            try:
                for target in targets[question.route]:
                    check_with(target, one.located(study))
            except BadInput as error:
                raise BadInput(f"The condition {question.conditions[0]!r}: {error.cause}", error.next_step) from None


def fitted_cases(matrix: RunMatrix) -> dict[str, frozenset[int]]:
    """By condition, the cases that its direction was fitted on. One that was redacted is Standing's to tell."""
    by_direction: dict[str, frozenset[int]] = {}
    used = {one.name: one.intervene for one in matrix.design.conditions if one.intervene}
    for intervene in used.values():
        if intervene.direction and intervene.direction not in by_direction:
            by_direction[intervene.direction] = frozenset()
            with suppress(CarnetError):
                if found := intervene.find_direction(matrix.study):
                    cases = (case for case in range(len(matrix.cases.rows)) if found.was_fitted_on(matrix.case(case)))
                    by_direction[intervene.direction] = frozenset(cases)
    return {name: fitted for name, one in used.items() if (fitted := by_direction.get(one.direction or ""))}
