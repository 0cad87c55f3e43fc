"""Items as text: one line for a list, and in full."""

from collections.abc import Container, Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from carnet.base.wording import abridged
from carnet.cli.terminal import styled, table
from carnet.core.items import Item, Remark
from carnet.views.labels import Badge, badges

if TYPE_CHECKING:
    from carnet.base.differences import DiffSpan
    from carnet.core.description import Row, Section
    from carnet.views.blocks import Cell
    from carnet.views.plots import Block

_NAME_CHARACTERS, _ON_CHARACTERS, _COMMENT_CHARACTERS = 20, 60, 200
_DIFF_COLOURS = {"+": "green", "-": "red"}
_COLOURS = {"good": "green", "warn": "yellow", "bad": "red", "accent": "blue", "plain": "dim"}


def short(record_id: str) -> str:
    return styled(record_id[:8], "cyan")


def when(at: datetime) -> str:
    return at.astimezone().strftime("%Y-%m-%d %H:%M")


def flags(item: Any) -> str:
    return " ".join(map(_badge, badges(item)))


def listing(items: Sequence[Item]) -> str:
    return table([_listed(one, one.kind, _headline(one)) for one in items])


def news_listing(items: Sequence[Item], new: Container[str]) -> str:
    """Only what is new of them: an item itself, its comments, or both."""
    rows = []
    for item in items:
        rows += [_listed(item, item.kind, _headline(item))] * (item.id in new)
        on = styled(f"(on the {item.kind} {item.id[:8]}, “{abridged(item.title, _ON_CHARACTERS)}”)", "dim")
        for comment in (comment for comment in item.comments if comment.id in new):
            rows.append(_listed(comment, "comment", f"{styled(abridged(comment.body, _COMMENT_CHARACTERS))} {on}"))
    return table(rows)


def _listed(record: Item | Remark, kind: str, text: str) -> list[str]:
    return [short(record.id), styled(when(record.at), "dim"), byline(record), styled(kind), text]


def byline(item: Any) -> str:
    return styled(abridged(item.by.name, _NAME_CHARACTERS), "dim")


def one_line(item: Item) -> str:
    return f"{short(item.id)}  {styled(item.kind)}  {_headline(item)}"


def in_full(item: Item) -> str:
    from carnet.core.description import describe

    described = describe(item)
    facts = " · ".join(filter(None, [item.kind, item.id, described.by, when(item.at), item.chat]))
    blocks = [
        f"{styled(item.title, 'bold')} {flags(item)}".rstrip() + f"\n{styled(facts, 'dim')}",
        *map(_section, described.sections),
        table(list(map(_row, described.rows))),
        *(f"{styled(f'{c.by} · {when(c.at)} · {c.id[:8]}', 'dim')}\n{styled(c.body)}" for c in described.comments),
    ]
    return "\n\n".join(filter(None, blocks))


def in_part(item: Item, *names: str) -> str:
    """Its line, and those of its sections."""
    from carnet.core.description import Section, contents

    parts = contents(item)
    sections = (part for name in names if isinstance(part := parts.get(name), Section))
    return "\n\n".join([one_line(item), *map(_section, sections)])


def drawn(blocks: "Iterable[Block]") -> str:
    return "\n\n".join(filter(None, map(_block, blocks)))


def marked(spans: "list[DiffSpan]") -> str:
    """As `git diff --word-diff` marks them, so that they read without colour too."""
    forms = {"same": ("{}", None), "removed": ("[-{}-]", "red"), "added": ("{{+{}+}}", "green")}
    return "".join(styled(forms[span.change][0].format(span.text), forms[span.change][1]) for span in spans)


def _headline(item: Item) -> str:
    return f"{styled(item.title)} {flags(item)}".rstrip()


def _badge(badge: Badge) -> str:
    return styled(f"[{badge.text}]", _COLOURS[badge.tone])


def _section(section: "Section") -> str:
    if isinstance(section.content, list):
        text = drawn(section.content)
    else:
        text = styled(section.content.text, {"warning": "yellow", "aside": "dim"}.get(section.content.form))
    return f"{styled(section.name, 'bold')}\n{text}" if section.name else text


def _block(block: "Block") -> str:
    from carnet.views.blocks import Code, Facts, Note, Table
    from carnet.views.markdown import to_text

    match block:
        case Facts():
            return table([[_cell(f"{name}:", "dim"), _cell(value)] for name, value in block.facts])
        case Table():
            rows = [[_cell(name, "dim") for name in block.columns], *(list(map(_cell, row)) for row in block.rows)]
            return table(rows) if block.columns else ""
        case Note():
            return _cell(block.text, "yellow" if block.warns else "dim")
        case Code(language="diff"):
            return "\n".join(styled(f"    {line}", _DIFF_COLOURS.get(line[:1])) for line in block.text.splitlines())
        case _:
            return styled(to_text([block]))


def _cell(cell: "str | Cell", colour: str | None = None) -> str:
    text = " ".join(str(cell).split())
    return text and styled(text, colour if isinstance(cell, str) else _COLOURS.get(cell.tone or ""))


def _row(row: "Row") -> list[str]:
    aside = row.aside and styled(row.aside if row.badge else f"({row.aside})", "dim")
    words = [row.record and short(row.record), styled(row.text), row.badge and _badge(row.badge), aside]
    return [styled(row.name, _COLOURS[row.tone]), " ".join(word for word in words if isinstance(word, str) and word)]
