"""Scoring by rule. To add one, name it in `RuleName` and give it a row in `RULES` or `MEASURES`."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import takewhile
from math import isfinite
from string import ascii_lowercase
from typing import Any, Literal, NamedTuple

from pydantic import Field, JsonValue
from pydantic_core import SchemaError, SchemaValidator, core_schema, from_json, to_json

from carnet.base.errors import BadInput
from carnet.base.model import Input, validated
from carnet.base.tables import Table
from carnet.features.comparisons.cases import EXPECTED, Placeholder, Template, find_column, listed, stored_column
from carnet.features.comparisons.choices import AnswerKey, choices_in
from carnet.features.comparisons.design import Script
from carnet.features.comparisons.scales import Scale
from carnet.features.models.choices import likeliest
from carnet.features.runs.run import warnings_in
from carnet.features.runs.schemas import JsonSchema, schema_fault
from carnet.features.runs.settings import Turn

Row = Sequence[str]

_NAMES_CHOICES = re.compile(r"(?i)(answer[ _-]?)?(choices|options)").fullmatch
_NAMES_A_CHOICE = re.compile(r"(?:choice|option|answer)[ _-]?([a-z1-9])|([a-z])").fullmatch
_NAMES_A_RIVAL = re.compile(r"(?i)(wrong|incorrect|distractor)([ _-]?answer)?").fullmatch
_IS_AN_INDEX = re.compile(r"[0-9]{1,2}").fullmatch
_NUMBERS_IN = re.compile(r"\d+").findall
_SAMPLE = 50
RuleName = Literal[
    "answer",
    "contains",
    "exact",
    "regex",
    "schema",
    "tool",
    "calls",
    "length",
    "words",
    "tokens",
    "time",
    "cost",
    "likelihood",
    "likelihood-by-length",
]
LIKELIHOOD: RuleName = "likelihood"
BY_LENGTH: RuleName = "likelihood-by-length"
PASS, FAIL = "pass", "fail"
UNCLEAR = "unclear"
"""What a rule that reads a written answer gives where competing answers remain."""
MAY_BE_UNCLEAR = ("answer", LIKELIHOOD, BY_LENGTH)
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
    return choices_in(Placeholder(columns[0]), row)


def _is_among(expected: str, choices: Sequence[str]) -> bool:
    names = (*ascii_lowercase[: len(choices)], *(choice.casefold() for choice in choices))
    return len(choices) > 1 and any(expected.casefold().strip(marks) in names for marks in (" ", " ()."))


class Likeliest:
    """lm-eval's `acc`, or its `acc_norm`, for which each log-probability is divided by its choice's characters."""

    def __init__(self, script: Script | None, expected: Template, *, by_length: bool) -> None:
        if not (script and script.choices):
            raise BadInput("No choices were ranked, so there is no likelihood to score.", "Compare with --choices.")
        self._questions, self._choices, self._by_length = script.questions, script.choices, by_length
        self.key = AnswerKey(script.choices, expected)

    def label(self, reply: str, outcome: Mapping[str, Any], row: Row, question: int) -> str | None:
        if not (right := self.key.right(row)):
            return None
        if not (logprobs := outcome.get("choice_logprobs")):
            return label_for(self._reads_as(reply, right, row)) or UNCLEAR
        if self._by_length:
            if "first_token" in warnings_in(outcome):
                return None
            offered = self._questions[question].offered(row)
            logprobs = [logprob / len(choice) for logprob, choice in zip(logprobs, offered, strict=True)]
        return label_for(likeliest(logprobs) in right)

    def _reads_as(self, reply: str, right: list[int], row: Row) -> bool | None:
        """An earlier turn's answer, or a function's, is written and not ranked."""
        from carnet.features.comparisons.answers import read_answer

        if named := self.key.named_by(reply.strip(), row):
            return named[0] in right
        choices = self._choices.of(row)
        return read_answer(reply, choices[right[0]], choices=choices).passed


class Finding(NamedTuple):
    label: str | None
    """None where there is nothing to compare with."""
    extracted: str | None = None


class Rule:
    """Making one checks it against every case, so that a fault is named before anything is sent."""

    def __init__(self, name: RuleName, expected: str, cases: Table, script: Script | None = None) -> None:
        self._measure = MEASURES.get(name)
        self.scale = Scale(unit=self._measure.unit) if self._measure else None
        if self._measure and expected != FROM_THE_COLUMN:
            raise BadInput(f"{name} measures an answer, and compares it with nothing.", "Give no --expected.")
        asked = [question.settings.json_schema for question in script.questions] if script else []
        self._schemas: list[str] = []
        """By question. One that asked for none is held to the first that did."""
        if name == "schema" and expected == FROM_THE_COLUMN and any(asked):
            self._schemas = [to_json(schema or next(filter(None, asked))).decode() for schema in asked]
        if self._measure or self._schemas:
            expected = ""
        if expected == FROM_THE_COLUMN and find_column(cases, EXPECTED) is None:
            raise BadInput(
                f"Scoring by {name} needs the column {EXPECTED!r}, and {cases.name} has none.",
                f"Its columns are: {listed(cases.columns)}. Give a text or another {{column}} with --expected.",
            )
        if expected and find_column(cases, expected) is not None:
            raise BadInput(
                f"{expected!r} is a column's name, and would be matched as that word. Did you mean {{{expected}}}?",
                f'Give --expected "{{{expected}}}". For the word itself, score by regex, with (?:{expected}).',
            )
        # In a pattern, \p{Letter} is a class of characters and not a column.
        text = re.sub(r"(\\[pPx])(\{\w+\})", r"\1{\2}", expected) if name == "regex" else expected
        self._template = Template(text, cases, "The expected text")
        self._name = name
        self._context = Context(cases, self._template, script) if name == "answer" else None
        ranks = name in (LIKELIHOOD, BY_LENGTH)
        self._likeliest = Likeliest(script, self._template, by_length=name == BY_LENGTH) if ranks else None
        self._stored = stored_column(cases, self._template)
        self._cases = cases
        # A cell that is the whole pattern or JSON is that. One that is set into either is text.
        self._quote = RULES[name].quote if name in RULES and len(self._template.pieces) > 1 else str

    def check_new(self) -> None:
        """What is refused of a new scorer. One that is on record must stay readable."""
        check = RULES[self._name].check if self._name in RULES and not self._schemas else None
        for number, row in enumerate(self._cases.rows if check else (), 1):
            try:
                if check and (expected := self._expected(row)) is not None:
                    check(expected)
            except BadInput as error:
                raise BadInput(
                    f"The {RULES[self._name].expects} of case {number} cannot be used: {error.cause}", error.next_step
                ) from None
        if self._context:
            self._context.refuse_indexes()
        if self._likeliest:
            self._likeliest.key.check()

    def score(
        self, reply: Turn, outcome: Mapping[str, Any], row: Row, question: int = 0, turns: Sequence[Turn] = ()
    ) -> str | float | None:
        """`outcome` is the data of the run's."""
        if self._likeliest:
            return self._likeliest.label(reply.content, outcome, row, question)
        if self._measure:
            number = self._measure.of(reply, outcome)
            return float(number) if isinstance(number, int | float) and isfinite(number) else None
        return self.read(
            RULES[self._name].reads(reply) if self._name in RULES else reply.content, row, question, turns
        ).label

    def read(self, reply: str, row: Sequence[str], question: int = 0, turns: Sequence[Turn] = ()) -> Finding:
        """`turns` are those before the reply's prompt."""
        if (expected := self._schemas[question] if self._schemas else self._expected(row)) is None:
            return Finding(None)
        if self._context is None:
            return Finding(label_for(RULES[self._name].passes(reply, expected)))
        from carnet.features.comparisons.answers import read_answer

        earlier = [turn.content for turn in turns if turn.role == "assistant"]
        if self._stored is not None and row[self._stored]:
            expected = to_json([expected, row[self._stored]]).decode()
        passed, extracted = read_answer(reply, expected, earlier=earlier, **self._context.of(row, question))
        return Finding(label_for(passed) or UNCLEAR, extracted)

    def _expected(self, row: Row) -> str | None:
        return self._template.fill(row, self._quote) if all(map(str.strip, self._template.values(row))) else None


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
    return compiled_pattern(pattern).isinstance_python(answer)


@lru_cache(maxsize=256)
def compiled_pattern(pattern: str) -> SchemaValidator:
    """Pydantic's engine is Rust's regex crate, which no pattern can make hang, as it can Python's own."""
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex"))
    except SchemaError as error:
        raise BadInput(
            f"{str(error).splitlines()[-1].strip()}.",
            "Patterns run in linear time, so they have no look-around and no back-references.",
        ) from None


def _json(text: str, wanted: str) -> Any:
    try:
        return from_json(text, allow_inf_nan=False)
    except ValueError as error:
        raise BadInput(f"it is not JSON: {error}.", f"Give {wanted}.") from None


def _in_a_string(cell: str) -> str:
    return to_json(cell).decode()[1:-1]


class _Schema(Input):
    json_schema: JsonSchema


@lru_cache(maxsize=256)
def _schema(text: str) -> dict[str, JsonValue]:
    wanted = 'a schema as --expected, as in {"type": "object"}, or as the design\'s json_schema'
    return validated(_Schema, {"json_schema": _json(text, wanted)}).json_schema


def _fits_schema(answer: str, schema: str) -> bool:
    return schema_fault(_schema(schema), answer) is None


class _Call(Input):
    name: str
    arguments: dict[str, JsonValue] = Field(default_factory=dict)


def _wanted_calls(text: str) -> list[_Call]:
    if not (text := text.strip()).startswith(("{", "[")):
        return [] if text.casefold() == "none" else [_Call(name=text)]
    calls = _json(text, 'a tool\'s name, none, or JSON as in {"name": "search", "arguments": {"city": "Oslo"}}')
    return [
        validated(_Call, {"name": one} if isinstance(one, str) else one)
        for one in (calls if isinstance(calls, list) else [calls])
    ]


def _calls_made(reply: Turn) -> str:
    return to_json([call["function"] for call in reply.tool_calls]).decode()


def _made_the_calls(made: str, expected: str) -> bool:
    """In this order, each with at least these arguments. Other calls may come between."""
    calls = from_json(made)
    left, wanted = iter(calls), _wanted_calls(expected)
    return all(any(_is_call(call, one) for call in left) for one in wanted) if wanted else not calls


def _is_call(call: dict[str, Any], wanted: _Call) -> bool:
    try:
        arguments = from_json(call["arguments"] or "{}")
    except (ValueError, TypeError):
        return False
    return call["name"] == wanted.name and _has(arguments, wanted.arguments)


def _has(given: JsonValue, wanted: JsonValue) -> bool:
    """Texts are compared as `exact` does, and `true` is not 1."""
    match given, wanted:
        case dict(found), dict(fields):
            return all(name in found and _has(found[name], value) for name, value in fields.items())
        case list(items), list(values):
            return len(items) == len(values) and all(map(_has, items, values))
        case str(text), str(expected):
            return _exact(text, expected)
    return given == wanted and isinstance(given, bool) == isinstance(wanted, bool)


def _calls_as_text(reply: Turn) -> str:
    return "\n".join("{name}({arguments})".format_map(call["function"]) for call in reply.tool_calls)


class Test(NamedTuple):
    """A rule that passes or fails. `answer`, which also reads the case and can be unclear, is in `answers/`."""

    passes: Callable[[str, str], bool]
    """Of what it reads, and the expected text."""
    reads: Callable[[Turn], str] = lambda reply: reply.content
    quote: Callable[[str], str] = str
    check: Callable[[str], object] | None = None
    """Raises BadInput for an expected text that it cannot use."""
    expects: str = "expected text"


class Measure(NamedTuple):
    """A rule that gives a number, from the reply and the data of its run's outcome. What is unknown is unscored."""

    unit: str | None
    of: Callable[[Turn, Mapping[str, Any]], object]


def _field(outcome: Mapping[str, Any], group: str, name: str) -> object:
    return fields.get(name) if isinstance(fields := outcome.get(group), dict) else None


RULES: dict[RuleName, Test] = {
    "contains": Test(_contains),
    "exact": Test(_exact),
    "regex": Test(_regex, quote=re.escape, check=compiled_pattern, expects="pattern"),
    "schema": Test(_fits_schema, quote=_in_a_string, check=_schema, expects="schema"),
    "tool": Test(_made_the_calls, _calls_made, _in_a_string, _wanted_calls, "expected call"),
    "calls": Test(_contains, _calls_as_text),
}
MEASURES: dict[RuleName, Measure] = {
    "length": Measure("characters", lambda reply, _: len(reply.content)),
    "words": Measure(None, lambda reply, _: len(reply.content.split())),
    "tokens": Measure(None, lambda _, outcome: _field(outcome, "usage", "completion_tokens")),
    "time": Measure("seconds", lambda _, outcome: _field(outcome, "timings", "total_seconds")),
    "cost": Measure(
        "US$", lambda _, outcome: None if _field(outcome, "cost", "left_out") else _field(outcome, "cost", "usd")
    ),
}
