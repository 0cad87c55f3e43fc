"""The tools that a run offers its model, and the answers to their calls."""

import inspect
import runpy
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, JsonValue, TypeAdapter, ValidationError, model_validator, validate_call
from pydantic.errors import PydanticUserError
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import from_json, to_json

from carnet.base.documents import read_document
from carnet.base.errors import BadInput, CarnetError, NotFound
from carnet.base.model import Input, describe
from carnet.core.operations import Prose


class Tool(Input):
    """In Python, a function may stand for one: its name, docstring and annotations describe it, and it answers."""

    name: str = Field(pattern=r"^[\w.-]{1,128}$")
    description: Prose = ""
    parameters: dict[str, JsonValue] = Field({"type": "object", "properties": {}}, description="A JSON schema.")
    result: JsonValue = Field(None, description="What answers each call. Without one, a call ends the run.")
    python: bool = Field(False, exclude_if=lambda python: not python, description="A function answers it.")
    function: SkipJsonSchema[Callable[..., Any] | None] = Field(None, exclude=True, repr=False)

    @model_validator(mode="before")
    @classmethod
    def _from_other_forms(cls, given: Any) -> Any:
        if callable(given):
            try:
                parameters = TypeAdapter(given).json_schema()
            except PydanticUserError as error:
                raise ValueError(f"its parameters have no JSON schema: {error.message[:200]}") from None
            described = {"description": inspect.getdoc(given) or "", "parameters": parameters}
            given = {"name": getattr(given, "__name__", ""), "function": given, **described}
        if not isinstance(given, dict):
            return given
        if isinstance(inner := given.get("function"), dict):  # As OpenAI's requests nest it.
            given = {name: value for name, value in given.items() if name not in ("type", "function")} | inner
        fields = {"parameters" if name == "input_schema" else name: value for name, value in given.items()}
        return fields | ({"python": True} if callable(fields.get("function")) else {})

    @property
    def is_answered(self) -> bool:
        return self.python or self.result is not None


def _named_once(tools: Sequence[Tool]) -> Sequence[Tool]:
    for name, count in Counter(tool.name for tool in tools).most_common(1):
        if count > 1:
            raise ValueError(f"{count} tools are named {name!r}")
    return tools


Tools = Annotated[Sequence[Tool], Field(max_length=128), AfterValidator(_named_once)]
Functions = Mapping[str, Callable[..., Any]]


def functions_of(tools: Iterable[Tool]) -> Functions:
    return {tool.name: tool.function for tool in tools if tool.function}


def with_functions(tools: Iterable[Tool], functions: Functions) -> list[Tool]:
    """A record says that a function answered, and is never a way to run one."""
    bound = [tool.model_copy(update={"function": tool.function or functions.get(tool.name)}) for tool in tools]
    if lacking := [tool.name for tool in bound if tool.python and not tool.function]:
        raise BadInput(
            f"The tool {lacking[0]} is answered by a Python function, which is not on record, so nothing was sent.",
            f"Give it again: `--tools FILE.py:{lacking[0]}`, or `tools=[{lacking[0]}]` in Python.",
        )
    return bound


def can_answer(tools: Sequence[Tool], calls: Sequence[dict[str, Any]]) -> bool:
    """A call of a tool that does not exist is answered with an error, where any tool is answered at all."""
    unanswered = {tool.name for tool in tools if not tool.is_answered}
    return bool(calls) and len(unanswered) < len(tools) and all(c["function"]["name"] not in unanswered for c in calls)


def answer(tools: Sequence[Tool], call: dict[str, Any]) -> tuple[str, bool]:
    """The result, and whether it is an error. The model is told of its own mistakes, and a function's fails the run."""
    name = call["function"]["name"]
    if (tool := next((tool for tool in tools if tool.name == name), None)) is None:
        return f"There is no tool named {name!r}.", True
    try:
        arguments = from_json(call["function"]["arguments"] or "{}")
    except ValueError as error:
        return f"The arguments are not valid JSON: {error}.", True
    if not isinstance(arguments, dict):
        return "The arguments must be a JSON object.", True
    try:
        result = validate_call(_failing_the_run(tool.function))(**arguments) if tool.function else tool.result
    except ValidationError as error:
        return describe(error.errors()), True
    return (result if isinstance(result, str) else to_json(result, fallback=str).decode()), False


def _failing_the_run(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def call(*positional: Any, **named: Any) -> Any:
        try:
            return function(*positional, **named)
        except Exception as error:
            raise CarnetError(f"The tool's function {call.__name__} failed with {error!r}.") from error

    return call


def read_tools(typed: Iterable[str]) -> list[Any]:
    """Each is a file of JSON, JSON Lines or TOML, or `file.py:name`."""
    tools: list[Any] = []
    for one in typed:
        found = load_function(one) if ".py:" in one else read_document(Path(one).expanduser())
        found = found.get("tools", found) if isinstance(found, dict) else found
        tools += found if isinstance(found, list) else [found]
    return tools


def load_function(typed: str) -> Callable[..., Any]:
    """From `file.py:name`, as the user has just typed it. This runs the file."""
    file, _, name = typed.rpartition(":")
    if not Path(file).is_file():
        raise NotFound(f"There is no file {file or typed}.", "Name a function as file.py:name.")
    try:
        function: Callable[..., Any] | None = runpy.run_path(file).get(name)
    except Exception as error:
        raise CarnetError(f"{file} failed with {error!r}.") from error
    if not callable(function):
        raise NotFound(f"{file} defines no function {name!r}.")
    return function
