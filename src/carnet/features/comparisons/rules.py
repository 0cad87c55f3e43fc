"""Scoring by rule."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import count, takewhile
from string import ascii_lowercase
from typing import Any, Literal, NamedTuple

from pydantic_core import SchemaError, SchemaValidator, core_schema, to_json

from carnet.base.errors import BadInput
from carnet.base.tables import Table
from carnet.features.comparisons.cases import EXPECTED, Placeholder, Template, find_column, listed, stored_column
from carnet.features.comparisons.design import Script
from carnet.features.runs.settings import Turn

Row = Sequence[str]

_NAMES_CHOICES = re.compile(r"(?i)(answer[ _-]?)?(choices|options)").fullmatch
_NAMES_A_CHOICE = re.compile(r"(?:choice|option|answer)[ _-]?([a-z1-9])|([a-z])").fullmatch
_NAMES_A_RIVAL = re.compile(r"(?i)(wrong|incorrect|distractor)([ _-]?answer)?").fullmatch
_IS_AN_INDEX = re.compile(r"[0-9]{1,2}").fullmatch
_NUMBERS_IN = re.compile(r"\d+").findall
_SAMPLE = 50
# Where a cell has its nth choice: [{"text": …}], […], {"text": […]} or {"A": …}.
_SHAPES: list[Callable[[int], tuple[str, ...]]] = [
    lambda place: (str(place), "text"),
    lambda place: (str(place),),
    lambda place: ("text", str(place)),
    lambda place: (chr(ord("A") + place),),
]
RuleName = Literal["answer", "contains", "exact", "regex", "calls"]
PASS, FAIL = "pass", "fail"
UNCLEAR = "unclear"
"""What `answer` gives where competing answers remain."""
FROM_THE_COLUMN = f"{{{EXPECTED}}}"

_A_NUMBER_GOES_BEFORE = re.compile(r"(?:\d[.,]?|(?<![^\W_])[-.])\Z").search
_A_NUMBER_GOES_ON = re.compile(r"[.,]?\d").match


class Context:
    """The choices and rivals are the same in every condition and turn, so that the rule favours none of them."""

    def __init__(self, cases: Table, expected: Template, script: Script | None) -> None:
        self._cases, self._expected = cases, expected
        self._choices = _choice_columns(cases, expected)
        paths = list(script.paths.values()) if script else []
        self._turns = {question.number: path[: question.turn] for path in paths for question in path}
        named = {at for at, name in enumerate(cases.columns) if _NAMES_A_RIVAL(name.strip())}
        rivals = {
            placeholder
            for opening, *later in paths
            for question in (opening, *later)
            for placeholder in question.prompt.placeholders
            if placeholder.column in named
            or placeholder not in opening.prompt.placeholders | opening.system.placeholders
        }
        self._rivals = sorted(rivals - expected.placeholders.keys())

    def refuse_indexes(self) -> None:
        """Beside choices, a 1 that is none of them may be the first or the second."""
        columns = self._choices or _lettered(self._cases)
        cells = [(text, row) for row in self._cases.rows if (text := self._expected.fill(row).strip())]
        if not columns or not all(_IS_AN_INDEX(text) for text, _ in cells):
            return
        cases = [(text, _choices_in(row, columns)) for text, row in cells]
        if any(len(choices) < 2 or int(text) > len(choices) for text, choices in cases):
            return
        if not self._choices and all(_NUMBERS_IN(choice) for _, choices in cases for choice in choices):
            return  # The columns `a` and `b` of a table of sums.
        for text, choices in cases:
            if not any(text in _NUMBERS_IN(choice) for choice in choices):
                names = (self._cases.columns[at] for at in (columns[0], min(self._expected.columns, default=0)))
                declared = 'If it counts from 0, give --expected "{{{}[{}]}}". '.format(*names) * (len(columns) == 1)
                raise BadInput(
                    f"The expected answer {text} is none of its case's choices, and looks like an index.",
                    f"{declared}Write the choice's letter or text in the table, "
                    "or score by `exact` if the model is to reply with that number.",
                )

    def of(self, row: Row, question: int) -> dict[str, Any]:
        """The keyword arguments of `read_answer`."""
        expected = self._expected.fill(row).strip().casefold()
        rivals = ((placeholder.find(row) or "").strip() for placeholder in self._rivals)
        return {
            "choices": _choices_in(row, self._choices),
            "rivals": [rival for rival in dict.fromkeys(rivals) if rival and rival.casefold() != expected],
            "question": "\n".join(turn.prompt.fill(row) for turn in self._turns.get(question, ())),
        }


def _choice_columns(cases: Table, expected: Template) -> list[int]:
    """One column of lists, or one for each choice. Unless its name says so, the expected answers must be among them:
    the columns `a` and `b` of a table of sums are no choices."""
    own = {one.column if one.place_column < 0 else one.place_column for one in expected.placeholders}
    others = [at for at in range(len(cases.columns)) if at not in own]
    lettered = [at for at in _lettered(cases) if at not in own]
    sample = [row for row in cases.rows[:: len(cases.rows) // _SAMPLE + 1] if expected.fill(row).strip()]
    for at in others:
        if _NAMES_CHOICES(cases.columns[at].strip()) and any(_choices_in(row, [at]) for row in sample):
            return [at]
    for columns in (lettered, *([at] for at in others)):
        if 2 * sum(_is_among(expected.fill(row), _choices_in(row, columns)) for row in sample) > len(sample):
            return columns
    return []


def _lettered(cases: Table) -> list[int]:
    names = ((at, _NAMES_A_CHOICE(name.strip().lower())) for at, name in enumerate(cases.columns))
    by_mark = {name[1] or name[2]: at for at, name in names if name}
    marks = "123456789" if "1" in by_mark else ascii_lowercase
    return [by_mark[mark] for mark in takewhile(by_mark.__contains__, marks)]


def _choices_in(row: Row, columns: Sequence[int]) -> list[str]:
    if len(columns) != 1:
        cells = [row[column].strip() for column in columns]
        while cells and not cells[-1]:
            cells.pop()
        return cells
    for shape in _SHAPES:
        found = (Placeholder(columns[0], shape(place)).find(row) for place in count())
        if choices := [choice or "" for choice in takewhile(lambda choice: choice is not None, found)]:
            return choices
    return []


def _is_among(expected: str, choices: Sequence[str]) -> bool:
    names = (*ascii_lowercase[: len(choices)], *(choice.casefold() for choice in choices))
    return len(choices) > 1 and any(expected.casefold().strip(marks) in names for marks in (" ", " ()."))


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

    def text_of(self, reply: Turn) -> str:
        """`calls` reads the tool calls, each as `name(arguments)`, and any other rule the answer."""
        calls = (call["function"] for call in reply.tool_calls)
        return (
            "\n".join(f"{one['name']}({one['arguments']})" for one in calls) if self._name == "calls" else reply.content
        )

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


_RULES: dict[RuleName, Callable[[str, str], bool]] = {
    "contains": _contains,
    "exact": _exact,
    "regex": _regex,
    "calls": _contains,
}
