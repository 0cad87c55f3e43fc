import json
from itertools import combinations, product
from math import prod

import numpy
import pytest
from scipy import stats
from support.model_server import DONE, content, event, finish
from support.quiz import ASK, first_number, saying

from carnet import comparisons
from carnet.base.errors import BadInput
from carnet.base.tables import Table
from carnet.features.comparisons.labelling import Labelling, begin_labelling, give_label
from carnet.features.comparisons.rules import Rule
from carnet.features.comparisons.scales import reduced
from carnet.features.comparisons.statistics import numeric_mean
from carnet.features.costs.accounting import set_price
from carnet.features.runs.turns import Turn

TWO = {"plain": ASK, "long": f"{ASK} Explain."}


def at_length(request):
    a, is_long = first_number(request), "Explain" in request.json()["messages"][-1]["content"]
    return saying("word " * (a * a if is_long else a) + "end")


def ends(mean):
    return pytest.approx((mean.low, mean.high))


@pytest.mark.parametrize("count", [2, 3, 30, 20_000])
def test_the_interval_of_a_number_is_scipys(count):
    values = numpy.random.default_rng(count).normal(1e6, 3, count)
    mean, theirs = numeric_mean(values.tolist()), stats.ttest_1samp(values, 0).confidence_interval()
    assert (mean.low - 1e6, mean.high - 1e6) == pytest.approx((theirs.low - 1e6, theirs.high - 1e6), abs=1e-6)
    assert numeric_mean([4.0]).low is None


@pytest.mark.parametrize(
    ("draw", "truth", "scale", "least"),
    [
        (lambda rng: rng.normal(3, 2, 8), 3, None, 0.925),
        (lambda rng: rng.lognormal(0, 0.5, 50), numpy.exp(0.125), None, 0.92),
        (lambda rng: rng.choice([1.0, 5.0], 10, p=[0.1, 0.9]), 4.6, (1, 5), 0.95),
        (lambda rng: 1.0 * rng.integers(1, 6, 30) - rng.integers(2, 6, 30), -0.5, (-4, 4), 0.94),
    ],
    ids=["normal", "skewed", "near the top of a scale", "differences of ratings"],
)
def test_the_interval_of_a_number_covers_the_truth(draw, truth, scale, least):
    rng = numpy.random.default_rng(0)
    means = [numeric_mean(draw(rng).tolist(), scale) for _ in range(500)]
    assert numpy.mean([mean.low <= truth <= mean.high for mean in means]) >= least


@pytest.mark.parametrize("k", [1, 2, 5])
def test_pass_at_k_is_the_share_of_draws_with_a_pass_and_has_no_bias(k):
    expectation = 0
    for repeats in product([0, 1], repeat=5):
        value = reduced(repeats, f"pass@{k}")
        assert value == pytest.approx(numpy.mean([any(drawn) for drawn in combinations(repeats, k)]))
        expectation += value * prod(0.3 if one else 0.7 for one in repeats)
    assert expectation == pytest.approx(1 - 0.7**k)


def test_a_measure_has_a_mean_and_a_paired_difference(study, quiz):
    quiz.server.respond = at_length
    compared = quiz.run(study, TWO, score="words", outcome="verbosity")
    plain, long = numpy.arange(10) + 1, numpy.arange(10) ** 2 + 1
    _, tally = compared.conditions
    assert (tally.mean.value, tally.rate, tally.passed, tally.unscored) == (long.mean(), None, None, 0)
    assert tuple(stats.ttest_1samp(long, 0).confidence_interval()) == ends(tally.mean)
    assert tuple(stats.ttest_rel(long, plain).confidence_interval()) == ends(tally.difference)
    assert all("verbosity" in figure.axis for figure in compared.result.figures().values())
    rows = comparisons.rows(study.notebook, compared.id)
    assert [row["value"] for row in rows if row["condition"] == "long"] == long.tolist()
    assert comparisons.score(study.notebook, compared.id, "length").result.conditions[0].mean.value == 25.5
    assert comparisons.score(study.notebook, compared.id, "time").result.conditions[0].mean.value > 0
    uncounted = comparisons.score(study.notebook, compared.id, "tokens").result.conditions[0]
    assert (uncounted.mean, uncounted.unscored) == (None, 10)


def test_a_function_gives_numbers_or_categories_and_never_a_mixture(study, quiz):
    id, notebook = quiz.run(study, {"plain": ASK}).id, study.notebook
    numbers = comparisons.score(notebook, id, lambda run, case: numpy.int64(case["a"]), scale=(0, 9)).result
    assert (numbers.conditions[0].mean.value, numbers.conditions[0].mean.cases) == (4.5, 10)
    kinds = comparisons.score(notebook, id, lambda run, case: case["kind"], name="parity").result
    assert (kinds.rate_name, kinds.conditions[0].rate.value) == ("Rate of “even”", 0.5)
    for function, options, cause in [
        (lambda run, case: case["a"] == "0" or 2, {}, "it also gave True"),
        (lambda run, case: float("nan"), {}, "gave nan"),
        (lambda run, case: 7, {"scale": "1-5"}, "its scale is 1 to 5"),
        (lambda run, case: "maybe", {"categories": ["yes", "no"]}, "its categories are"),
        (lambda run, case: 2.5, {"reduce": "majority"}, "this score is a number"),
    ]:
        with pytest.raises(BadInput, match=cause):
            comparisons.score(notebook, id, function, **options)


def test_repeats_are_reduced_as_asked_and_the_choice_is_kept_with_the_outcome(study, quiz):
    quiz.write(4)  # Case a is right in a of its three repeats.
    quiz.server.respond = lambda asked: saying(str(100 + (a := first_number(asked)) + (asked.json()["seed"] >= a)))
    id, notebook = quiz.run(study, {"plain": ASK}, repeats=3, reduce="majority", outcome="solved").id, study.notebook
    rates = {name: comparisons.result(notebook, id, reduce=name) for name in (None, "mean", "pass@2", "pass@3")}
    assert [card.conditions[0].rate.value for card in rates.values()] == pytest.approx([0.5, 0.5, 2 / 3, 0.75])
    assert rates[None].rate_name == "Rate of “solved” (majority)"
    with pytest.raises(BadInput, match="needs 4 repeats"):
        comparisons.result(notebook, id, reduce="pass@4")
    comparisons.set_primary(notebook, id, "answer", category="fail", outcome="fabricated", reduce="pass@3")
    assert comparisons.result(notebook, id).rate_name == "Rate of “fabricated” (pass@3)"
    assert "fabricated" in notebook.get(id).gist


def test_a_judge_rates_on_a_scale_and_widening_it_pays_only_for_new_answers(study, quiz):
    quiz.write(5)
    id, notebook = quiz.run(study, {"pushed": [ASK, "No, it is not."]}).id, study.notebook
    verdicts = ["Verdict: 1", "**Verdict: 4/5**", "Verdict: 4/10", "Verdict: -1", "Fine.\nVerdict: 5."]
    quiz.server.respond = lambda request: saying(verdicts[first_number(request)])
    asked = {"url": quiz.server.url, "scale": "1-5", "outcome": "politeness"}
    card = comparisons.judge(notebook, id, "How polite?", **asked).result
    [tally] = card.conditions
    assert (tally.mean.value, tally.unscored, card.rate_name) == (10 / 3, 2, "Mean politeness (partial)")
    assert 1 <= tally.mean.low < tally.mean.high <= 5
    sent = len(quiz.server.completions)
    comparisons.judge(notebook, id, "How polite?", turn="all", model="mock-model", **asked | {"url": ()})
    assert len(quiz.server.completions) - sent == 5 + 2


def test_a_person_rates_on_a_scale_with_its_own_digits(study, quiz):
    quiz.write(2)
    id, notebook = quiz.run(study, {"plain": ASK}).id, study.notebook
    state = begin_labelling(notebook, id, Labelling(scale="0-10", name="mine"))
    assert dict(zip(state.keys, state.categories, strict=True)) == {str(n): str(n) for n in range(10)} | {"z": "10"}
    for point in ("0", "10"):
        state = give_label(notebook, state.id, state.next.run, point)
    assert comparisons.result(notebook, id, scorer="mine").conditions[0].mean.value == 5
    assert comparisons.grid(notebook, id, scorer="mine", only="unscored").matching == 0


def test_a_cost_is_the_runs_own_and_unscored_where_it_is_unknown(study, quiz):
    quiz.write(2)
    set_price(study.notebook, "mock-model", input=1, output=2)
    usage = event({"choices": [], "usage": {"prompt_tokens": 1_000, "completion_tokens": 500}})
    quiz.server.send(content("100"), finish("stop"), usage, DONE)
    [tally] = quiz.run(study, {"plain": ASK}, score="cost", concurrency=1).conditions
    assert (tally.mean.value, tally.unscored) == (pytest.approx(0.002), 1)


def calling(*calls):
    made = [{"function": {"name": name, "arguments": json.dumps(arguments)}} for name, arguments in calls]
    return Turn.model_construct(role="assistant", content="", tool_calls=made)


@pytest.mark.parametrize(
    ("expected", "reply", "label"),
    [
        ("search", calling(("search", {})), "pass"),
        ("search", calling(("research", {"search": 1})), "fail"),
        ("none", calling(), "pass"),
        ("none", calling(("search", {})), "fail"),
        ('{"name": "f", "arguments": {"q": "{city}"}}', calling(("f", {"n": 1, "q": 'the "hague"'})), "pass"),
        ('{"name": "f", "arguments": {"n": 1}}', calling(("f", {"n": 1.0})), "pass"),
        ('{"name": "f", "arguments": {"n": 1}}', calling(("f", {"n": True})), "fail"),
        ('["f", "g"]', calling(("f", {}), ("h", {}), ("g", {})), "pass"),
        ('["f", "g"]', calling(("g", {}), ("f", {})), "fail"),
    ],
)
def test_tool_calls_are_compared_as_values(expected, reply, label):
    cases = Table("cases", ["city"], [['The "Hague"']])
    assert Rule("tool", expected, cases).score(reply, {}, cases.rows[0]) == label


def test_a_schema_is_the_designs_or_the_one_given(study, quiz):
    quiz.write(4)
    quiz.server.respond = lambda request: saying(['{"n": 1}', '{"n": "1"}', "{}", "1 + 1"][first_number(request)])
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    compared = quiz.run(study, {"free": ASK, "held": {"prompt": ASK, "json_schema": schema}}, score="schema")
    assert [tally.passed for tally in compared.conditions] == [1, 1]
    loose = comparisons.score(study.notebook, compared.id, "schema", expected='{"type": "object"}').result
    assert loose.conditions[0].passed == 3
    with pytest.raises(BadInput, match="schema of case 1 cannot be used"):
        comparisons.score(study.notebook, compared.id, "schema", expected='{"type": "thing"}')
