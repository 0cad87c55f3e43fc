"""One line of a briefing. Recorded text is flattened and quoted, so that it cannot pass for the briefing's own."""

import json
from typing import NamedTuple

from pydantic import Field

from carnet.base.model import Model
from carnet.base.wording import abridged
from carnet.core.description import as_texts, reasons
from carnet.core.items import Item
from carnet.views.labels import Badge, badges

_TITLE_CHARACTERS = 160
_FIELDS = 14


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
        told = filter(None, [*details, *(said("needs review", reason.text) for reason in reasons(item)[:1])])
        return cls(id=item.id, kind=item.kind, title=flat(item.title), marks=badges(item), details=list(told))

    @classmethod
    def with_contents(cls, item: Item, *details: Detail | None) -> "Line":
        texts = [(name, text) for name, text in as_texts(item, in_list=True).items() if name != "reasons"]
        return cls.of(item, *details, *(said(name, text, 100) for name, text in texts[:_FIELDS]))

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
