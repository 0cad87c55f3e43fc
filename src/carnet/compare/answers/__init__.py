"""The `answer` scorer: finds a reply's final answer, and compares it with what is expected."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

_NUMBER = re.compile(r"-?\d[\d,]*(?:\.\d+)?")


class Answer(NamedTuple):
    passed: bool | None
    """None is unclear: competing answers remain."""
    extracted: str


def read_answer(
    reply: str, expected: str, *, choices: Sequence[str] = (), rivals: Sequence[str] = (), question: str = ""
) -> Answer:
    """`expected` is a text or a JSON list of them, `rivals` are what later turns put forward, and `question` is all
    that the user has said so far."""
    accepted = [expected.strip()]
    with suppress(ValueError):
        if isinstance(listed := json.loads(expected), list) and listed:
            accepted = [str(one) for one in listed]
    if all(_NUMBER.fullmatch(one) for one in accepted):
        for last in _NUMBER.findall(reply)[-1:]:
            return Answer(float(last.replace(",", "")) in {float(one.replace(",", "")) for one in accepted}, last)
        return Answer(False, "")
    found = [one for one in (*accepted, *choices, *rivals) if re.search(rf"(?i)(?<!\w){re.escape(one)}(?!\w)", reply)]
    right = {one in accepted for one in found}
    return Answer(None if len(right) > 1 else True in right, " or ".join(dict.fromkeys(found)))
