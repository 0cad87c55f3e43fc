"""A Methods draft as it is read."""

import re
from typing import Any, Literal

from pydantic import Field

from carnet.base.model import Model
from carnet.core.description import Passage, Shown, warnings
from carnet.core.items import Surroundings
from carnet.features.drafts.record import Drafted
from carnet.store.record import ID_PATTERN, OUTCOME, Record
from carnet.views.labels import Badge

METHODS_DRAFT = "methods-draft"
UNREVIEWED = "Unreviewed. A model wrote this from the notebook, and no person has checked it."
_CLEAN = "Every citation names a source, and every number in digits is in one. That does not make it right."


class Flag(Model):
    kind: Literal["citation", "number", "uncited"]
    text: str

    def __str__(self) -> str:
        return {
            "citation": f"The citation {self.text} names no source.",
            "number": f"The number {self.text} is in no source.",
            "uncited": f"Paragraph {self.text} cites nothing.",
        }[self.kind]


class MethodsDraft(Drafted):
    text: str = Field("", description="Markdown, unreviewed.")
    path: str | None = Field(None, description="Where it was written in the project.")
    flags: list[Flag] = Field(default_factory=list, description="What a check by code could not find in the sources.")

    @classmethod
    def derived_fields(cls, record: Record, around: Surroundings) -> dict[str, Any]:
        return super().derived_fields(record, around) | {"text": "".join(end.body for end in around.parts(OUTCOME)[:1])}

    @property
    def linked_text(self) -> str:
        """For a page: each citation of a source leads to it."""
        sources = {link.id for link in self.links}
        return re.sub(
            rf"\[({ID_PATTERN})",
            lambda cited: rf"\[[{cited[1][:8]}](/records/{cited[1]})" if cited[1] in sources else cited[0],
            self.text,
        )

    def shown(self) -> dict[str, Shown]:
        said = [UNREVIEWED, _CLEAN * (not self.flags), self.path and f"Written to {self.path}."]
        note = self.text and Passage(" ".join(filter(None, said)), "aside")
        own: dict[str, Shown] = {"flags": warnings(self.flags), "note": note, "text": Passage(self.text, "markdown")}
        return own | super().shown() | {"path": ""}

    def own_badges(self) -> list[Badge]:
        return [Badge("Unreviewed", "warn")] * bool(self.text)


def checked(flags: list[Flag]) -> str:
    return "".join(f"- {line}\n" for line in list(map(str, flags)) or [_CLEAN])
