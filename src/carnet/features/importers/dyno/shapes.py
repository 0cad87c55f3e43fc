"""What Dyno stores."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field

from carnet.features.importers.documents import Foreign, Milliseconds
from carnet.features.runs.settings import MaxTokens, RunSettings, Seed, Temperature, ThinkingMode, Turn
from carnet.store.record import Author

DYNO = "Dyno"
USER = Author(name="Dyno user", role="person")  # Dyno records no names.
COMPLETIONS = ("result", "error", "cancelled")
_NOTE_TYPES = {
    "plan": "plan",
    "method": "method",
    "observation": "observation",
    "interpretation": "interpretation",
    "alternative explanation": "alternative",
    "next step": "next-step",
    "conclusion": "interpretation",
    "correction": "note",  # Dyno's retires nothing.
    "": "note",
}
Uuid = Annotated[str, Field(min_length=1), AfterValidator(str.upper)]


def kind_of_note(note_type: str) -> str | None:
    return _NOTE_TYPES.get(note_type.strip().lower())


class StudyFile(Foreign):
    id: Uuid
    created: Milliseconds
    title: str
    question: str = ""
    hypothesis: str = ""


class Message(Foreign):
    role: str
    content: str


class Iteration(Foreign):
    prompt: str = ""
    model: str = ""
    port: int = Field(0, ge=0, lt=2**16)
    system: str = ""
    context: list[Message] = Field(default_factory=list)
    thinking: ThinkingMode = "default"
    temperature: Temperature | None = None
    max_tokens: MaxTokens | None = None
    seed: Seed | None = None

    @property
    def url(self) -> str | None:
        return f"http://127.0.0.1:{self.port}/v1" if self.port else None

    def settings(self) -> RunSettings:
        turns = [Turn.model_validate({"role": turn.role, "content": turn.content}) for turn in self.context]
        return RunSettings(turns=turns, **self.model_dump(include=set(RunSettings.model_fields) - {"turns", "extra"}))


class Entry(Foreign):
    id: Uuid
    created: Milliseconds
    kind: str
    title: str = ""
    body: str = ""
    parent: Uuid | None = None
    iteration: Iteration | None = None
    answer: str | None = None
    thinking: str | None = None
    attachment: str | None = None

    def besides(self, *used: str) -> dict[str, Any]:
        """Its fields that a record does not already hold."""
        held = {"id", "created", "kind", "title", "body", "parent", *used}
        return self.model_dump(exclude=held, exclude_unset=True, by_alias=True)


class Draft(Foreign):
    """The editor's unsent state."""

    updated: Milliseconds
    input: Iteration
    title: str = ""
    parent: Uuid | None = None
    note: str = ""
    note_kind: str = ""
    focus: Uuid | None = None
