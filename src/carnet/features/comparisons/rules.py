"""Scoring by rule."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from pydantic_core import SchemaError, SchemaValidator, core_schema, to_json

from carnet.base.errors import BadInput
from carnet.base.tables import Table
from carnet.features.comparisons.cases import EXPECTED, Template, find_column, listed, stored_column
from carnet.features.comparisons.design import Script
from carnet.features.comparisons.rivals import Context
from carnet.features.runs.settings import Turn

RuleName = Literal["answer", "contains", "exact", "regex"]
PASS, FAIL = "pass", "fail"
UNCLEAR = "unclear"
"""What `answer` gives where competing answers remain."""
FROM_THE_COLUMN = f"{{{EXPECTED}}}"

_A_NUMBER_GOES_BEFORE = re.compile(r"(?:\d[.,]?|(?<![^\W_])[-.])\Z").search
_A_NUMBER_GOES_ON = re.compile(r"[.,]?\d").match


class Finding(NamedTuple):
    label: str | None
    """None where there is nothing to compare with."""
    extracted: str | None = None


class Rule:
    """Making one checks it against every case, so that a fault is named before anything is sent."""

    def __init__(self, name: RuleName, expected: str, cases: Table, script: Script | None = None) -> None:
        if expected == FROM_THE_COLUMN and find_column(cases, EXPECTED) is None:
            raise BadInput(
                f"Scoring by {name} needs the column {EXPECTED!r}, and {cases.name} has none.",
                f"Its columns are: {listed(cases.columns)}. Give a text or another {{column}} with --expected.",
            )
        if find_column(cases, expected) is not None:
            raise BadInput(
                f"{expected!r} is a column's name, and would be matched as that word. Did you mean {{{expected}}}?",
                f'Give --expected "{{{expected}}}". For the word itself, score by regex, with (?:{expected}).',
            )
        # In a pattern, \p{Letter} is a class of characters and not a column.
        text = re.sub(r"(\\[pPx])(\{\w+\})", r"\1{\2}", expected) if name == "regex" else expected
        self._template = Template(text, cases, "The expected text")
        self._name = name
        self._context = Context(cases, self._template, script) if name == "answer" else None
        self._stored = stored_column(cases, self._template)
        # A cell that is the whole pattern is a pattern. One that is set into a pattern is text.
        self._quote: Callable[[str], str] = re.escape if name == "regex" and len(self._template.pieces) > 1 else str
        for number, row in enumerate(cases.rows if name == "regex" else (), 1):
            try:
                self.read("", row)
            except SchemaError as error:
                raise BadInput(
                    f"The pattern of case {number} cannot be used: {str(error).splitlines()[-1].strip()}.",
                    "Patterns run in linear time, so they have no look-around and no back-references.",
                ) from None

    def check_new(self) -> None:
        """What is refused of a new scorer. One that is on record must stay readable."""
        if self._context:
            self._context.refuse_indexes()

    def read(self, reply: str, row: Sequence[str], question: int = 0, turns: Sequence[Turn] = ()) -> Finding:
        """`turns` are those before the reply's prompt."""
        if not all(map(str.strip, self._template.values(row))):
            return Finding(None)
        expected = self._template.fill(row, self._quote)
        if self._context is None:
            return Finding(label_for(_RULES[self._name](reply, expected)))
        from carnet.features.comparisons.answers import read_answer

        earlier = [turn.content for turn in turns if turn.role == "assistant"]
        if self._stored is not None and row[self._stored]:
            expected = to_json([expected, row[self._stored]]).decode()
        passed, extracted = read_answer(reply, expected, earlier=earlier, **self._context.of(row, question))
        return Finding(label_for(passed) or UNCLEAR, extracted)


def label_for(passed: bool | None) -> str | None:
    return None if passed is None else PASS if passed else FAIL


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().replace("’", "'").replace("−", "-").split())


def _exact(answer: str, expected: str) -> bool:
    return _plain(answer) == _plain(expected)


def _contains(answer: str, expected: str) -> bool:
    """As whole words and numbers: "no" is not in "know", nor 4 in 14, 4.5 or -4."""
    answer, expected = _plain(answer), _plain(expected)
    start = answer.find(expected)
    while start >= 0:
        end = start + len(expected)
        runs_in = _joins(expected[0], answer[start - 1 : start]) or (
            expected[0].isdigit() and _A_NUMBER_GOES_BEFORE(answer[max(0, start - 2) : start])
        )
        runs_on = _joins(expected[-1], answer[end : end + 1]) or (
            expected[-1].isdigit() and _A_NUMBER_GOES_ON(answer, end)
        )
        if not (runs_in or runs_on):
            return True
        start = answer.find(expected, start + 1)
    return False


def _joins(letter: str, neighbour: str) -> bool:
    """Only cased letters do, since many scripts without case put no space between words."""
    return letter.islower() and neighbour.islower()


def _regex(answer: str, pattern: str) -> bool:
    return _compiled(pattern).isinstance_python(answer)


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> SchemaValidator:
    """Pydantic's engine is Rust's regex crate, which no pattern can make hang, as it can Python's own."""
    return SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex"))


_RULES: dict[RuleName, Callable[[str, str], bool]] = {"contains": _contains, "exact": _exact, "regex": _regex}
