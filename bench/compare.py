"""A comparison of 500 prompts, 8 at a time, from the command line, beside Inspect AI on the same mock."""

import json
import os
import socketserver
from collections.abc import Iterator
from itertools import count

from support.model_server import DONE, ModelServer, Script, event

from bench.harness import CARNET, Bench, Row, faster, medians, peer
from bench.runs import answer_with
from bench.texts import texts

INSPECT = "inspect-ai==0.3.299"
PROMPTS, CHUNKS, AT_ONCE = 500, 64, 8
TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import json_dataset
from inspect_ai.scorer import includes
from inspect_ai.solver import generate

@task
def prompts():
    return Task(dataset=json_dataset("cases.jsonl"), solver=generate(), scorer=includes())
"""


def measure(bench: Bench) -> Iterator[Row]:
    socketserver.TCPServer.request_queue_size = 128  # With Python's 5, either side's connections stall for a second.
    server = bench.enter_context(ModelServer())
    expected = answer_with(server, CHUNKS).split()[0]
    counted = {"prompt_tokens": 3, "completion_tokens": CHUNKS, "total_tokens": 3 + CHUNKS}
    steps, numbers = [*server.respond(None).steps[:-2], event({"choices": [], "usage": counted})], count()
    # No two real replies have the same bytes, and Carnet would keep equal ones only once.
    server.respond = lambda request: Script([*steps, b": %d\n\n%b" % (next(numbers), DONE)])
    cases = [{"input": f"{title}: {body[:200]}", "target": expected} for title, body in texts(PROMPTS)]
    (bench.scratch / "cases.jsonl").write_text("".join(f"{json.dumps(case)}\n" for case in cases))
    (bench.scratch / "task.py").write_text(TASK)
    os.environ.update(MOCK_BASE_URL=f"{server.url}/v1", MOCK_API_KEY="none")
    ours = [CARNET, "compare", "cases.jsonl", "--condition", "plain={input}", "--expected", "{target}", "--json"]
    ours += ["--url", server.url, "--concurrency", str(AT_ONCE)]
    theirs = [peer(INSPECT, "openai") / "inspect", "eval", "task.py", "--model", "openai-api/mock/mock-model"]
    theirs += ["-M", "stream=true", "--max-connections", str(AT_ONCE), "--display", "plain"]
    carnet, inspect = medians(
        bench.command(*ours, prints=f'"passed":{PROMPTS},'), bench.command(*theirs, prints="1.000"), rounds=5
    )
    if not all(request.json()["stream"] for request in server.completions):
        raise RuntimeError("A request was not streamed.")
    yield faster(f"{PROMPTS} prompts of {CHUNKS} chunks, {AT_ONCE} at a time", carnet, "Inspect AI", inspect, goal=7)
