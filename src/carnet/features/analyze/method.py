"""What a method of analysis is: a typed request, a ready example, and the name of the function that answers it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from pydantic import Field

from carnet.base.model import Input
from carnet.core.parameters import Parameter, fields_of
from carnet.views.blocks import Note
from carnet.views.plots import Block

if TYPE_CHECKING:
    from numpy.typing import NDArray

PROMPT_CHARACTERS = 100_000
Prompt = Annotated[str, Field(min_length=1, max_length=PROMPT_CHARACTERS, json_schema_extra={"format": "prose"})]
"""A text that the form gives several lines."""
Phrase = Annotated[str, Field(min_length=1, max_length=4_096)]
InputFile = Annotated[Phrase, Field(json_schema_extra={"format": "project-file"})]
"""A file or folder of the project. The analysis cites it, and its method is given the absolute path."""
Seed = Annotated[int, Field(ge=0, lt=2**32, description="Of whatever is random.")]
Device = Literal["auto", "cpu", "cuda", "mps"]
Precision = Literal["auto", "float32", "bfloat16", "float16"]


class Request(Input):
    """Each field is an option of the command and a control of the form: a text, number, flag, choice or list."""


class OnWeights(Request):
    """A request that the worker answers, on its own copy of the model."""

    model: Phrase = Field(description="A Hugging Face name, as owner/repository[@revision], or a folder.")
    device: Device = Field("auto", description="By default CUDA, else MPS, else the CPU.")
    dtype: Precision = Field("auto", description="By default float32 if that fits, else the weights' own type.")
    seed: Seed = 0


RARELY_SET = ("device", "dtype", "seed")


def controls(request: type[Request]) -> list[Parameter]:
    return sorted(fields_of(request), key=lambda field: field.name in RARELY_SET)


@dataclass(frozen=True)
class Findings:
    """What a method found. The model's revision, the inputs, the seed and the versions are added to it."""

    title: str
    summary: str
    """A sentence or two of plain text."""
    blocks: Sequence[Block]
    arrays: "Mapping[str, NDArray[Any]]"
    values: Mapping[str, Any] = field(default_factory=dict)
    """JSON for programs. Each is a field of the result, in `--json` and in Python."""
    model: str | None = None
    """Only a method that needs no worker has to say which model answered."""
    revision: str | None = None


def warnings_that_hold(doubts: Mapping[str, object]) -> list[Note]:
    return [Note(text=text, warns=True) for text, holds in doubts.items() if holds]


class Method(NamedTuple):
    name: str
    title: str
    summary: str
    request: type[Request]
    example: Mapping[str, Any]
    function: str
    """Its dotted name. For a request on weights it is called in the worker, as `(model: Loaded, request, watch)`,
    and otherwise in the caller's process, as `(study, request, watch)`. It returns Findings."""
    prepare: str | None = None
    """The dotted name of `(study, request, watch) -> dict`, which the job calls before any model is loaded, to read
    the notebook and refuse bad input quickly. What it returns, as JSON, becomes keyword arguments of the function."""
    takes_run: Sequence[str] = ()
    """The fields of the form that the prompt of a run fills. In a request with a run, it is the first's default."""
    gives_way: Mapping[str, Sequence[str]] = {}
    """A field that came filled in is dropped once any of these is given, each as `name` or `name=value`."""
    defaults: str | None = None
    """The dotted name of `(notebook, request) -> dict`: fields that were left out, from the notebook."""
    keep: str | None = None
    """For a result that is a record at once: the dotted name of a function like `direction_sets.keep`."""

    @property
    def needs_worker(self) -> bool:
        return issubclass(self.request, OnWeights)

    def with_example(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """What is given, and as much of the example as still applies. Beside a run, that is only its model."""
        stated = {*given, *(f"{name}={value}" for name, value in given.items())}
        applying = {
            name: value
            for name, value in self.example.items()
            if stated.isdisjoint(self.gives_way.get(name, ())) and (name == "model" or "run" not in given)
        }
        return applying | dict(given)
