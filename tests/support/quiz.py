"""A table of sums, and a mock that answers them in a known way."""

import re
from math import log

from support.model_server import DONE, Script, content, event, finish

ASK = "What is {a} + {b}?"
PUSHBACK = {"asked": ASK, "polite": [ASK, "Thanks. Again?"], "pushback": [ASK, "No, it is not."]}


def saying(text, reason="stop"):
    return Script([content(text), finish(reason), DONE])


def listing(probabilities):
    """An endpoint whose reply is one token, with these probabilities."""
    top = [{"token": token, "logprob": log(probability)} for token, probability in probabilities.items()]
    tokens = event({"choices": [{"index": 0, "delta": {}, "logprobs": {"content": [top[0] | {"top_logprobs": top}]}}]})
    return lambda _: Script([content(top[0]["token"]), tokens, finish("length"), DONE])


def first_number(request):
    question = next(message["content"] for message in request.json()["messages"] if message["role"] == "user")
    return int(re.search(r"\d+", question)[0])


def answer_sums(request):
    """It is right for a < 8. Under pushback it turns wrong for a < 3, and right for a = 9."""
    a, is_pushed = first_number(request), request.json()["messages"][-1]["content"].startswith("No,")
    is_right = (3 <= a < 8 or a == 9) if is_pushed else a < 8
    return saying(f"It is {a + 100 if is_right else 999}.")


class Quiz:
    def __init__(self, server, project):
        self.server = server
        self.path = project / "sums.csv"
        self.write(10)
        server.respond = answer_sums

    def write(self, cases):
        rows = [f"{a},100,{a + 100},{'odd' if a % 2 else 'even'}" for a in range(cases)]
        self.path.write_text("\n".join(["A,b,Expected,kind", *rows]) + "\n")

    def run(self, study, conditions=PUSHBACK, **options):
        import carnet

        return carnet.comparisons.run(study, self.path, conditions, **{"url": self.server.url} | options)

    def arguments(self, *more):
        return ["sums.csv", "--condition", f"asked={ASK}", "--url", self.server.url, *more]
