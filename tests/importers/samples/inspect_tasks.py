"""Run by `make_logs.py`, with Inspect AI's own Python."""

import json
import re
from pathlib import Path

import inspect_ai
from inspect_ai import Epochs, Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, accuracy, match, mean, scorer
from inspect_ai.solver import generate, system_message, use_tools
from inspect_ai.tool import tool


@tool
def add():
    async def execute(x: int, y: int):
        """Add two numbers.

        Args:
            x: The first.
            y: The second.
        """
        return x + y

    return execute


def error_of(state, target):
    return int(re.findall(r"\d+", state.output.completion)[-1]) - int(target.text)


@scorer(metrics=[accuracy()])
def near():
    async def score(state, target):
        return Score(value="P" if error_of(state, target) else "C", explanation="One off is half right.")

    return score


@scorer(metrics={"length": [mean()], "exact": [accuracy()]})
def style():
    async def score(state, target):
        return Score(value={"length": len(state.output.completion), "exact": not error_of(state, target)})

    return score


@task
def sums(tools=False):
    rows = map(json.loads, Path("sums.jsonl").read_text().splitlines())
    samples = [
        Sample(f"What is {row['a']} + {row['b']}?", target=row["choices"][1], metadata={"level": row["level"]})
        for row in rows
    ]
    solver = [system_message("Be brief."), *([use_tools(add())] if tools else []), generate()]
    return Task(samples, solver=solver, scorer=[match(numeric=True), near(), style()])


def run(name, model, tools=False, **options):
    options |= {"display": "none", "log_dir": "scratch", "max_samples": 1, "log_realtime": False}
    [log] = inspect_ai.eval(sums, task_args={"tools": tools}, model=f"openai-api/mock/{model}", **options)
    written, kept = Path(log.location), Path("logs/inspect", name)
    if log.status != "success" or options.get("fail_on_error") is False:  # A traceback names this machine's folders.
        log = inspect_ai.log.read_eval_log(written)
        text = re.sub(r'"(traceback|traceback_ansi)":"(?:[^"\\]|\\.)*"', r'"\1":""', log.model_dump_json())
        inspect_ai.log.write_eval_log(type(log).model_validate_json(text), written := Path("scratch", name))
    kept.parent.mkdir(parents=True, exist_ok=True)
    written.rename(kept)


run("small.eval", "small", epochs=2)
run("large.eval", "large", epochs=2)
run("tools.json", "large", tools=True, limit=2, log_format="json")
run("errors.eval", "flaky", fail_on_error=False)
run("stopped.eval", "flaky")
run("pass-at.eval", "small", epochs=Epochs(3, ["pass_at_2", "mean"]), limit=4)
run("median.eval", "small", epochs=Epochs(3, ["median", "max", "at_least_2", "mode"]), limit=4)
