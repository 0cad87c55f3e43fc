import pytest

import carnet as library
from carnet.base.errors import BadInput
from carnet.base.model import validated
from carnet.features.comparisons.comparing import ComparisonRequest
from carnet.features.plans.plan import Plan

DESIGN = {"cases": "cases.csv", "conditions": {"plain": "{question}"}}

EFFORTS = "'minimal', 'low', 'medium', 'high', 'xhigh' or 'max'"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"max_token": 5}, "max_token: there is no such field. Did you mean max_tokens?"),
        ({"list": 5}, "list: there is no such field."),
        ({"repeats": "two"}, "repeats: must be a whole number."),
        ({"repeats": 10**9}, "repeats: must be 100,000 or less."),
        ({"temperature": -1}, "temperature: must be 0 or more."),
        ({"thinking": True}, f"thinking: must be 'default', 'on', 'off', {EFFORTS}."),
        ({"cases": 3}, "cases: must be text or a set of named fields or a list."),
        ({"cases": [{"x": float("nan")}]}, "cases, item 1, x: must be a finite number."),
        ({"conditions": {"a": "x", "Doubt": {"turns": 3}}}, "conditions, Doubt, turns: must be a list."),
        (
            {"conditions": [{"name": "a", "prompt": "x", "sytem": ""}]},
            "conditions, item 1, sytem: there is no such field. Did you mean system?",
        ),
    ],
)
def test_a_fault_is_told_in_plain_words_at_the_place_as_it_was_written(change, message):
    with pytest.raises(BadInput) as refusal:
        validated(ComparisonRequest, DESIGN | change)

    assert str(refusal.value) == message


def test_faults_past_the_fifth_are_counted():
    with pytest.raises(BadInput, match=r"^(\w+: must be given\. ){5}And \d more\.$"):
        validated(Plan, {})


EFFORTS = "'minimal', 'low', 'medium', 'high', 'xhigh' or 'max'"


@pytest.mark.parametrize(
    ("card", "message"),
    [
        ({"title": "x"}, "card: must have a 'kind'."),
        ({"kind": "secret", "title": "x"}, "card: its 'kind' must be one of 'table', "),
        (
            {"kind": "statistical-test", "title": "x", "tests": [{"name": "t", "estimate": "secret"}]},
            "card, tests, item 1, estimate: must be a number.",
        ),
    ],
)
def test_a_refusal_repeats_neither_the_value_nor_the_types_that_were_tried(study, card, message):
    with pytest.raises(BadInput) as refusal:
        library.save_card(study, card)

    assert str(refusal.value).startswith(message)
    assert "secret" not in str(refusal.value)
