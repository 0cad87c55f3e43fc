"""What a comparison asks: its conditions, and the questions that they come down to."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from carnet.base import limits
from carnet.base.errors import BadInput, TooLarge
from carnet.base.model import Input, validated
from carnet.base.tables import Table
from carnet.core.operations import Filled, OneOrMany, Prose, Tag
from carnet.features.comparisons.cases import Placeholder, Template, column_named, listed
from carnet.features.models.conversation import Role
from carnet.features.runs.schemas import JsonSchema
from carnet.features.runs.settings import (
    SAMPLING,
    Extra,
    MaxTokens,
    Name,
    RunSettings,
    Seed,
    Temperature,
    ThinkingMode,
    ToolRounds,
)
from carnet.features.runs.tools import Functions, Tool, Tools, functions_of

Concurrency = Annotated[
    int,
    Field(
        ge=1,
        le=limits.CONCURRENCY,
        description="How many requests go at once. By default the servers' slots, and at least 4.",
    ),
]


class Scripted(Input):
    role: Literal["system", "user", "assistant"]
    content: Prose = Field(description="A template.")


class Asking(Input):
    """What a comparison sets for all its conditions, and any condition may set for itself."""

    model: Name | None = Field(None, description="By default, the endpoint's only one.")
    system: Prose | None = Field(None, description="The system instruction. It is a template too.")
    thinking: ThinkingMode | None = None
    temperature: Temperature | None = None
    max_tokens: MaxTokens | None = None
    extra: Extra | None = None
    earlier: Sequence[Scripted] | None = Field(
        None, description="Turns before the first, as examples or a planted answer."
    )
    images: Annotated[Sequence[Filled], Field(max_length=100), OneOrMany] | None = Field(
        None, description="Templates of paths, as in {photo}, from the cases' folder. They go with the first turn."
    )
    prefill: Prose | None = Field(None, description="A template of the start of the last reply.")
    tools: Tools | None = Field(None, description="A result that is text is a template, so it may be a case's cell.")
    tool_rounds: ToolRounds | None = None
    json_schema: JsonSchema | None = None

    def chosen(self) -> dict[str, Any]:
        return {name: value for name in Asking.model_fields if (value := getattr(self, name)) is not None}


class Condition(Asking):
    name: Tag
    turns: Annotated[Sequence[Filled], OneOrMany] = Field(
        min_length=1,
        max_length=limits.CONDITION_TURNS,
        description="Templates of the user's turns. Each is sent after the model's answer to the one before.",
    )
    url: Annotated[Sequence[Name], Field(max_length=64), OneOrMany] | None = Field(
        None, description="Its own endpoints, in place of the comparison's. They get no key of `key_env`."
    )
    factors: Annotated[dict[Tag, Tag], Field(max_length=10)] | None = Field(
        None, description="Its level of each factor. Several models give every condition a `prompt` and a `model`."
    )

    @model_validator(mode="before")
    @classmethod
    def _prompt_is_one_turn(cls, given: Any) -> Any:
        if isinstance(given, dict) and "prompt" in given and "turns" not in given:
            if isinstance(then := given.get("then"), str):  # As a form has it.
                others = {name: value for name, value in given.items() if name not in ("prompt", "then")}
                return others | {"turns": [given["prompt"], *[then] * bool(then.strip())]}
            return {"turns" if name == "prompt" else name: value for name, value in given.items()}
        return given


def by_name(given: Any) -> Any:
    """Conditions may also be a mapping from each name to a template, a list of turns, or its fields."""
    if not isinstance(given, dict):
        return given
    return [{"name": name, **(one if isinstance(one, dict) else {"turns": one})} for name, one in given.items()]


class Contender(Input):
    """One of several models. As text, it is `MODEL` or `MODEL=ENDPOINT`."""

    model: Name | None = None
    url: Annotated[Sequence[Name], OneOrMany] | None = None
    name: Name | None = Field(None, description="What the result calls it. By default, the model's name.")

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        if isinstance(given, str):
            model, _, url = given.partition("=")
            return {"model": model.strip() or None, "url": url.strip() or None}
        return given

    @model_validator(mode="after")
    def _is_something(self) -> Self:
        if not (self.model or self.url):
            raise ValueError("give a model, or MODEL=ENDPOINT")
        return self


def crossed(conditions: Sequence[Condition], models: Sequence[Contender]) -> list[Condition]:
    """Each condition that names no model or endpoint of its own, on each of these."""
    names = [one.name or one.model or "" for one in models]
    levels = [
        name if name and names.count(name) == 1 else " at ".join(filter(None, [name, *(one.url or ())[:1]]))
        for name, one in zip(names, models, strict=True)
    ]
    return [
        cell
        for condition in conditions
        for cell in (
            [condition]
            if condition.model or condition.url
            else [on_model(condition, one, level) for one, level in zip(models, levels, strict=True)]
        )
    ]


def on_model(condition: Condition, model: Contender, level: str) -> Condition:
    """Models' names tend to differ at their end, so that is kept."""
    factors = {"prompt": condition.name} | (condition.factors or {}) | {"model": level[-limits.TAG_CHARACTERS :]}
    prompt = condition.name[: limits.TAG_CHARACTERS // 2]
    name = f"{prompt} ({level[len(prompt) + 3 - limits.TAG_CHARACTERS :]})"
    return condition.model_copy(update={"name": name, "model": model.model, "url": model.url, "factors": factors})


def route_of(model: str | None, urls: Sequence[str] | None) -> str:
    """Requests of one route may go to any of its endpoints. One name may stand for other weights on another route."""
    return " ".join([model or "", *(urls or ())])


class Design(Asking):
    conditions: Annotated[list[Condition], BeforeValidator(by_name)] = Field(min_length=1, max_length=limits.CONDITIONS)
    baseline: Tag | None = Field(None, description="By default, the first condition.")
    cluster: Name | None = Field(None, description="A column. Cases that share its value are not independent.")
    repeats: int = Field(1, ge=1, le=limits.COMPARISON_REQUESTS)
    seed: Seed = Field(0, description="That of the first repeat. Each further one adds 1.")
    concurrency: Concurrency | None = None

    @model_validator(mode="after")
    def _names_are_sound(self) -> Self:
        [(name, count)] = Counter(self.names).most_common(1)
        if count > 1:
            raise ValueError(f"{count} conditions are named {name!r}")
        if self.baseline not in (None, *self.names):
            raise ValueError(f"the baseline {self.baseline!r} is none of the conditions: {listed(self.names)}")
        if self.seed + self.repeats > 2**63:
            raise ValueError("the seed of the last repeat would not fit 64 bits")
        return self

    @property
    def every_tool(self) -> list[Tool]:
        askings: list[Asking] = [self, *self.conditions]
        return [tool for asking in askings for tool in asking.tools or ()]

    @property
    def functions(self) -> Functions:
        """Those that answer its tools. No record holds them."""
        return functions_of(self.every_tool)

    @model_validator(mode="after")
    def _functions_are_told_apart(self) -> Self:
        functions = self.functions
        for tool in self.every_tool:
            if tool.function and tool.function != functions[tool.name]:
                raise ValueError(f"two functions answer tools named {tool.name!r}")
        return self

    @property
    def names(self) -> list[str]:
        return [condition.name for condition in self.conditions]


@dataclass
class Question:
    """One user turn, which is one request for each case and repeat. Conditions that begin alike share it."""

    number: int
    turn: int
    model: str | None
    settings: RunSettings
    system: Template
    prompt: Template
    earlier: Sequence[tuple[Role, Template]]
    images: Sequence[Template]
    prefill: Template
    results: dict[str, Template]
    """Of its tools, by name."""
    conditions: list[str] = field(default_factory=list)
    followers: "list[Question]" = field(default_factory=list)
    urls: Sequence[str] = ()
    """Its condition's own endpoints."""

    @property
    def route(self) -> str:
        return route_of(self.model, self.urls)

    @property
    def templates(self) -> list[Template]:
        scripted = (text for _, text in self.earlier)
        return [self.system, *scripted, *self.images, self.prompt, self.prefill, *self.results.values()]

    def image_paths(self, row: Sequence[str]) -> list[str]:
        return [path for image in self.images if (path := image.fill(row).strip())]


class Script:
    """A design bound to its cases. `check_prompts` finds whatever is wrong with the templates."""

    def __init__(self, design: Design, cases: Table) -> None:
        self.questions: list[Question] = []
        self.paths: dict[str, list[Question]] = {}
        """Each condition's questions, in order."""
        if design.cluster:
            column_named(cases, design.cluster)
        known: dict[tuple[Any, ...], Question] = {}
        for condition in design.conditions:
            chosen = design.chosen() | condition.chosen() | ({"seed": design.seed} if design.seed else {})
            self.paths[condition.name] = self._path(condition, chosen, cases, known)
        self.requests = len(self.questions) * len(cases.rows) * design.repeats
        if self.requests > limits.COMPARISON_REQUESTS:
            raise TooLarge(
                f"That makes {self.requests:,} requests, and a comparison has at most {limits.COMPARISON_REQUESTS:,}.",
                "Use fewer cases, conditions or repeats.",
            )

    @property
    def openings(self) -> list[Question]:
        return [question for question in self.questions if question.turn == 1]

    def asked(self, row: Sequence[str]) -> tuple[str, ...]:
        """The cells of a case that reach a model."""
        return tuple(value for one in self.questions for text in one.templates for value in text.values(row))

    def check_prompts(self, cases: Table) -> None:
        for question in self.questions:
            for template in question.templates:
                template.check()
            for number, row in enumerate(cases.rows, 1):
                is_long = max(question.prompt.length(row), question.system.length(row)) > limits.TEXT_CHARACTERS
                if is_long or not question.prompt.fill(row).strip():
                    fault = f"over {limits.TEXT_CHARACTERS:,} characters long" if is_long else "empty"
                    raise BadInput(
                        f"The prompt of {question.conditions[0]!r} for case {number} is {fault}, so nothing was sent.",
                        f"Edit that row of {cases.name}, or delete it.",
                    )

    def gaps(self, cases: Table) -> Iterator[str]:
        """An empty cell may be meant, so it is told and not refused."""
        used: dict[Placeholder, str] = {}
        for template in (template for question in self.questions for template in question.templates):
            used |= template.placeholders
        for placeholder, spelling in sorted(used.items()):
            if empty := sum(not placeholder.find(row) for row in cases.rows):
                yield f"{spelling} is empty in {empty:,} of {len(cases.rows):,} cases."

    def _path(
        self, condition: Condition, chosen: dict[str, Any], cases: Table, known: dict[tuple[Any, ...], Question]
    ) -> list[Question]:
        def template(text: str) -> Template:
            return Template(text, cases, f"The condition {condition.name!r}", check=False)

        model, system = chosen.pop("model", None), template(chosen.pop("system", ""))
        earlier = [(turn.role, template(turn.content)) for turn in chosen.pop("earlier", ())]
        images, last_prefill = list(map(template, chosen.pop("images", ()))), chosen.pop("prefill", "")
        settings = validated(RunSettings, chosen | {"chosen": SAMPLING & chosen.keys()})
        results = {tool.name: template(tool.result) for tool in settings.tools if isinstance(tool.result, str)}
        key: tuple[Any, ...] = (route_of(model, condition.url), system.pieces, settings.model_dump_json())
        key += (tuple((role, text.pieces) for role, text in earlier), tuple(image.pieces for image in images))
        path: list[Question] = []
        for turn, text in enumerate(condition.turns, 1):
            prompt, prefill = template(text), template(last_prefill if turn == len(condition.turns) else "")
            key += (prompt.pieces, prefill.pieces)
            # Two conditions that are the same to the end are a check on the noise, so each gets its own last answer.
            is_twin = turn == len(condition.turns) and any(other[-1] is known.get(key) for other in self.paths.values())
            if is_twin or (question := known.get(key)) is None:
                opening = (earlier, images) if turn == 1 else ([], [])
                question = Question(
                    len(self.questions), turn, model, settings, system, prompt, *opening, prefill, results
                )
                question.urls = condition.url or ()
                known.setdefault(key, question)
                self.questions.append(question)
                for before in path[-1:]:
                    before.followers.append(question)
            question.conditions.append(condition.name)
            path.append(question)
        return path
