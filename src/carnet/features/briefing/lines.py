"""One line of a briefing. Recorded text is flattened and quoted, so that it cannot pass for the briefing's own."""

import json
from typing import NamedTuple

from pydantic import Field

from carnet.base.model import Model
from carnet.base.wording import abridged
from carnet.core.items import Item
from carnet.views.labels import Badge, badges

_TITLE_CHARACTERS = 160


class Detail(Model):
    says: str
    id: str | None = None
    text: str = Field("", description="Quoted from the record.")

    def __str__(self) -> str:
        return " ".join(filter(None, [self.says, self.id, self.text and quoted(self.text)]))


class Line(Model):
    id: str | None
    kind: str
    title: str
    marks: list[Badge] = Field(default_factory=list)
    details: list[Detail] = Field(default_factory=list)

    @classmethod
    def of(cls, item: Item, *details: Detail | None) -> "Line":
        marks = badges(item)
        return cls(id=item.id, kind=item.kind, title=flat(item.title), marks=marks, details=[*filter(None, details)])

    def __str__(self) -> str:
        marks = f"[{flat(', '.join(mark.text.lower() for mark in self.marks))}]" if self.marks else ""
        head = " ".join(filter(None, ["-", self.id, flat(self.kind, 30), marks, quoted(self.title)]))
        return "; ".join([head, *map(str, self.details)])


class Found(NamedTuple):
    """A section's first lines, and how many it has in all."""

    lines: list[Line]
    total: int
    unavailable: str | None = None


def flat(text: str, most: int = _TITLE_CHARACTERS) -> str:
    return abridged(text, most)


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def said(name: str, text: str, most: int = _TITLE_CHARACTERS) -> Detail | None:
    return Detail(says=name, text=flat(text, most)) if text.strip() else None
