"""The document as Markdown. It holds no HTML, so it reads as plain text too; a record is named by its id."""

from collections.abc import Callable, Iterator
from typing import assert_never

from carnet.core.description import Row, Section
from carnet.core.markdown import record_markdown, row_markdown, section_markdown
from carnet.features.export.rendering.outline import Heading, Outline, Remark, Rows, Shown, Slot
from carnet.features.export.rendering.reading import (
    ExportReader,
    RenderOptions,
    address_of,
    files_of,
    is_as_recorded,
    pictures_of,
    unplaced_pictures,
)
from carnet.features.export.selection import Selected
from carnet.views.markdown import escaped, link
from carnet.views.plots import Figure

Draw = Callable[[Figure], str | None]
"""Puts a figure beside the document, and gives its address."""


def as_markdown(
    selected: Selected, options: RenderOptions | None = None, draw: Draw = lambda figure: None
) -> Iterator[str]:
    options = options or RenderOptions()
    level = 1
    for part in Outline(ExportReader(selected, options)):
        level = part.level if isinstance(part, Heading) else level
        if text := record_as_markdown(part, options, draw, level + 1) if isinstance(part, Shown) else _part(part):
            yield f"{text}\n\n"


def record_as_markdown(shown: Shown, options: RenderOptions, draw: Draw = lambda figure: None, level: int = 1) -> str:
    item, described = shown
    files = files_of(item)
    addresses = {name: address_of(item, file, options) for name, file in pictures_of(item).items()}
    pictures = tuple((name, address) for name, address in addresses.items() if address)

    def locate(target: str | Figure) -> str | None:
        if isinstance(target, Figure):
            return draw(target)
        return address_of(item, files.get(target), options) if is_as_recorded(files.get(target)) else None

    def linked(row: Row) -> str:
        if not (address := address_of(item, row.file, options)):
            return row_markdown(row)
        if is_as_recorded(row.file):
            return row_markdown(row, link(row.text, address))
        return f"{row_markdown(row)} · {link('current bytes', address)}"

    unplaced = (f"!{link(name, address)}" for name in unplaced_pictures(*shown) if (address := addresses[name]))
    return record_markdown(described, level, lambda part: section_markdown(part, locate, pictures), linked, unplaced)


def _part(part: Heading | Remark | Section | Rows | Slot) -> str:
    match part:
        case Slot():
            return ""
        case Heading():
            return f"{'#' * part.level} {escaped(part.text)}"
        case Remark():
            return part.text
        case Section():
            return section_markdown(part)
        case Rows():
            return "\n".join(map(row_markdown, part.rows))
        case _:
            assert_never(part)
