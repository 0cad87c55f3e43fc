"""The cost and the budget of runs, comparisons and judges."""

import subprocess
import sys

import pytest
from support.chat import calls, configure, says
from support.model_server import Script, usage

import carnet as library
from carnet.base.errors import Unavailable
from carnet.core.jobs import list_jobs
from carnet.features.costs.accounting import OverBudget

PRICES = {"mock-model": {"input": 0, "output": 1_000}}
CASES = [{"question": f"Question {number}?", "expected": "Yes"} for number in range(30)]
DESIGN = {"conditions": {"plain": "{question}"}, "max_tokens": 100}


@pytest.fixture
def url(model_server):
    """Each call holds ten cents, and costs one."""
    model_server.respond = lambda _: says("Verdict: pass", tokens=(5, 10))
    configure(prices=PRICES)
    return model_server.url


def test_a_run_has_its_cost_and_is_in_the_ledger(study, url, carnet):
    run = library.run(study, "Hello", url=url)

    assert (run.cost.usd, library.costs(study.notebook).purposes["run"]) == (0.01, run.cost)
    assert "$0.01" in carnet("show", run.id).stdout


def test_an_unknown_price_is_not_zero(study, url):
    configure(prices={})

    cost = library.run(study, "Hello", url=url).cost

    assert (cost.usd, cost.left_out) == (None, 1)


def test_a_run_that_could_pass_the_budget_is_neither_sent_nor_recorded(study, url, model_server):
    configure(budget_usd=0.09)

    with pytest.raises(OverBudget, match=r"could cost \$0.10"):
        library.run(study, "Hello", url=url, max_tokens=100)

    assert not model_server.completions
    assert not study.entries(kind="run")


def test_a_comparison_pauses_at_the_budget_and_resumes_with_no_case_sent_twice(study, url, model_server):
    configure(budget_usd=0.205)

    paused = library.comparisons.run(study, CASES, url=url, concurrency=8, **DESIGN)

    assert (paused.state, paused.cost.usd, len(model_server.completions)) == ("paused", 0.11, 11)
    assert "budget" in paused.error
    assert (paused.conditions[0].completed, paused.conditions[0].waiting) == (11, 19)

    configure(budget_usd=1)
    done = library.comparisons.resume(study.notebook, paused.id)

    assert (done.state, done.cost.calls, done.cost.usd, len(model_server.completions)) == ("completed", 30, 0.3, 30)


def test_a_judge_spends_from_the_same_budget(study, url, model_server):
    compared = library.comparisons.run(study, CASES[:10], url=url, **DESIGN)
    configure(budget_usd=0.235)

    with pytest.raises(Unavailable, match=r"paused. 6 of 10 answers were not judged.*budget"):
        library.comparisons.judge(study.notebook, compared.id, rubric="Is it polite?", url=url, max_tokens=100)

    [judged] = [job for job in list_jobs(study.notebook) if job.kind == "scoring"]
    assert (judged.state, judged.cost.calls, len(model_server.completions)) == ("paused", 4, 14)
    assert {name: total.usd for name, total in library.costs(study.notebook).purposes.items()} == {
        "comparison": 0.1,
        "judge": 0.04,
    }


def test_the_estimate_brackets_the_cost_and_asks_no_server(study, url, model_server, carnet):
    configure(prices={"mock-model": {"input": 100, "output": 1_000}})
    design = {"conditions": {"pushed": ["{question}", "Sure?"]}, "max_tokens": 100, "url": url, "model": "mock-model"}

    estimate = library.comparisons.preview(study, CASES, **design).estimate
    shown = carnet("run", "Hello", "--estimate", "--url", url, "--model", "mock-model").stdout

    assert not model_server.requests
    assert "up to $2.05" in shown
    assert estimate.high_usd == pytest.approx(estimate.low_usd + 60 * 0.1 + 30 * 0.01)
    assert 0 < estimate.low_usd < library.comparisons.run(study, CASES, **design).cost.usd < estimate.high_usd


def test_an_estimate_with_an_unpriced_model_is_unknown(study):
    models = ["openai:gpt-4o-mini", "openai:no-such-model"]

    known, unknown = (
        library.comparisons.preview(study, CASES, model=one, **DESIGN).estimate for one in (models[0], models)
    )

    assert known.high_usd == pytest.approx(known.low_usd + 30 * 100 * 0.6e-6)
    assert (unknown.high_usd, unknown.unpriced) == (None, ["openai:no-such-model"])


def test_a_local_run_is_free_under_any_budget_and_loads_no_price_table(study, project, model_server):
    configure(budget_usd=0)
    model_server.serve_json("/v1/models", {"data": [{"id": "mock-model", "owned_by": "llamacpp"}]})
    script = f"""
import sys, carnet
run = carnet.run(carnet.open().study({study.id!r}), "Hello", url={model_server.url!r})
print(run.state, run.cost.usd, "genai_prices" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=project).split() == [
        b"completed",
        b"0.0",
        b"False",
    ]


def test_each_round_of_a_tool_loop_is_checked_and_counted(study, url, model_server):
    configure(budget_usd=0.125)
    asks = calls("weather").steps
    model_server.respond = lambda _: Script([*asks[:-1], usage(5, 10), asks[-1]])
    tool = {"name": "weather", "description": "Today's.", "parameters": {"type": "object"}, "result": "Rain"}

    run = library.run(study, "Weather?", url=url, max_tokens=100, tools=[tool])

    assert (run.state, run.cost.usd, len(model_server.completions)) == ("failed", 0.03, 3)
    assert "budget" in run.error
