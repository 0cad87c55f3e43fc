"""Generation on the real small model: through Carnet, beside what the same server does for the barest client."""

import http.client
import json
import time
from collections.abc import Iterator
from contextlib import closing
from statistics import median

import carnet
from bench.harness import Bench, Row, medians
from carnet.features.models.services import Service, find_service

TOKENS = 128
PROMPT = "Tell a long story."
GOAL = 0.98


def measure(bench: Bench) -> Iterator[Row]:
    notebook = carnet.open(bench.scratch)
    service = find_service(carnet.models.start(notebook).name)
    bench.callback(service.stop)
    study = notebook.study()

    same_reply: list[float] = []

    def through_carnet() -> float:
        """By the clock at the watcher, which is where a user sees the text."""
        arrivals: list[float] = []
        options = {"max_tokens": TOKENS, "extra": {"ignore_eos": True}}
        run = carnet.run(study, PROMPT, watch=lambda _: arrivals.append(time.perf_counter()), **options)
        last_event = carnet.wire(notebook, run.id).raw.split("data: ")[-2]
        same_reply.append(rate_in(json.loads(last_event)))
        return (run.usage["completion_tokens"] - 1) / (arrivals[-1] - arrivals[0])

    ours, unstreamed = medians(through_carnet, lambda: servers_own_rate(service), rounds=11)
    # The first shows what is lost on the way, and the second also whatever streaming to Carnet costs the server.
    for beside, theirs in [("the same replies", median(same_reply[1:])), ("unstreamed replies", unstreamed)]:
        peer = f"llama-server's own timing of {beside}: {theirs:.1f} tokens/s"
        kept = ours / theirs
        yield Row(
            f"generate {TOKENS} tokens", f"{ours:.1f} tokens/s", peer, f"{kept:.1%} kept", f"{GOAL:.0%}", kept >= GOAL
        )


def rate_in(reply: dict) -> float:
    """The server's clock starts at the first token."""
    return 1000 * (reply["timings"]["predicted_n"] - 1) / reply["timings"]["predicted_ms"]


def servers_own_rate(service: Service) -> float:
    """Unstreamed, so that nothing else runs while it generates."""
    request = {"messages": [{"role": "user", "content": PROMPT}], "max_tokens": TOKENS, "ignore_eos": True}
    connection = http.client.HTTPConnection("127.0.0.1", service.parts[-1].port)
    body = json.dumps(request | {"temperature": 0, "seed": 0})
    connection.request("POST", "/v1/chat/completions", body, {"Authorization": f"Bearer {service.key}"})
    with closing(connection):
        return rate_in(json.load(connection.getresponse()))
