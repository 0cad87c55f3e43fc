import subprocess
import sys

import pytest
from support.chat import configure, says
from support.model_server import ModelServer

import carnet as library
from carnet.base.errors import BadInput
from carnet.features.costs.accounting import MODEL_CALL, begin_call, dollars, end_call, set_price

RESERVE = """
import sys, carnet
from carnet.features.costs.accounting import OverBudget, begin_call
study = carnet.open().study(sys.argv[1])
print(flush=True)
sys.stdin.readline()
for _ in range(10):
    try:
        begin_call(study, study.hypothesis.id, "chat", "paid", 1.0)
    except OverBudget:
        pass
"""


def test_priced_free_and_unpriced_calls_read_as_an_amount_zero_and_unknown(carnet, study):
    carnet.json("costs price", "paid", 2, 10)
    set_price(study.notebook, "free", input=0, output=0)
    with ModelServer(models=["paid", "free", "unpriced"]) as server:
        server.respond = lambda _: says("Yes.", tokens=(10_000, 500))
        for model in ("paid", "free", "unpriced"):
            library.chat(study, "Hello", url=server.url, model=model)

    shown = carnet("costs").stdout

    rows = {line.split()[0]: line.split()[-1] for line in shown.splitlines() if line}
    assert (rows["paid"], rows["free"], rows["unpriced"]) == ("$0.025", "$0", "unknown")
    assert "Total: $0.025 (1 call of unknown cost is left out)." in shown
    assert library.costs(study.notebook).purposes["chat"].input_tokens == 30_000


def test_a_call_that_could_pass_the_budget_is_never_sent(study, model_server):
    configure(agent_endpoint=model_server.url, budget_usd=0.3, prices={"mock-model": {"input": 1, "output": 10}})
    model_server.respond = lambda _: says("Yes.", tokens=(3_000, 15_000))

    first, second = library.chat(study, "One."), library.chat(study, "Two.")

    assert (first.state, second.state, len(model_server.completions)) == ("completed", "failed", 1)
    assert "$0.147 is left of the budget of $0.30" in second.error


def test_under_a_budget_an_unpriced_model_is_refused_and_a_free_one_is_not(study, model_server):
    configure(agent_endpoint=model_server.url, budget_usd=0)
    refused = library.chat(study, "One.")
    set_price(study.notebook, "mock-model", input=0, output=0)

    assert "carnet costs price mock-model" in refused.error
    assert library.chat(study, "Two.").cost.usd == 0


def test_calls_at_once_in_several_processes_share_one_budget(study, project):
    configure(budget_usd=17.5)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    workers = [subprocess.Popen([sys.executable, "-c", RESERVE, study.id], cwd=project, **pipes) for _ in range(3)]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        worker.stdin.close()
    for worker in workers:
        with worker:
            assert worker.wait() == 0

    total = library.costs(study.notebook).total
    assert (total.calls, total.held_usd, total.usd) == (17, 17, None)


def test_a_settled_call_frees_the_rest_of_what_it_held(study):
    configure(budget_usd=1.5)
    end_call(study, begin_call(study, study.hypothesis.id, "chat", "paid", 1.0), "completed", usd=0.25)
    begin_call(study, study.hypothesis.id, "chat", "paid", 1.0)

    assert library.costs(study.notebook).total.committed_usd == 1.25


def test_no_price_or_recorded_cost_is_negative(study):
    end_call(study, study.append(study.compose(MODEL_CALL))[0], "completed", usd=-100)

    assert library.costs(study.notebook).total.usd is None
    with pytest.raises(BadInput, match="input"):
        set_price(study.notebook, "paid", input=-1, output=1)


def test_a_small_amount_is_never_shown_as_nothing():
    amounts = [None, 0, 1e-7, 0.0012, 0.5, 0.999, 1234.5]

    assert list(map(dollars, amounts)) == ["unknown", "$0", "under $0.0001", "$0.0012", "$0.50", "$1.00", "$1,234.50"]
