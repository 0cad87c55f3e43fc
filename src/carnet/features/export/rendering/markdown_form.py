"""The document as Markdown. It holds no HTML, so it reads as plain text too; a record is named by its id."""

from collections.abc import Callable, Iterator
from typing import assert_never

from carnet.core.description import Passage, Row, Section
from carnet.features.export.rendering.files import address_of, files_of, is_as_recorded, pictures_of, unplaced_pictures
from carnet.features.export.rendering.inert import inert
from carnet.features.export.rendering.outline import Heading, Outline, Remark, Rows, Shown
from carnet.features.export.rendering.reading import Options, Reader
from carnet.features.export.selection import Selected
from carnet.views.blocks import Code, Note
from carnet.views.labels import label
from carnet.views.markdown import Locate, escaped, link, to_markdown
from carnet.views.markup import Pictures
from carnet.views.plots import Figure

Draw = Callable[[Figure], str | None]
"""Puts a figure beside the document, and gives its address."""


def as_markdown(selected: Selected, options: Options | None = None, draw: Draw = lambda figure: None) -> Iterator[str]:
    options = options or Options()
    level = 1
    for part in Outline(Reader(selected, options)):
        level = part.level if isinstance(part, Heading) else level
        if text := record_as_markdown(part, options, draw, level + 1) if isinstance(part, Shown) else _part(part):
            yield f"{text}\n\n"


def record_as_markdown(shown: Shown, options: Options, draw: Draw = lambda figure: None, level: int = 1) -> str:
    return "\n\n".join(filter(None, _record(shown, options, draw, level)))


def _part(part: Heading | Remark | Section | Rows) -> str:
    match part:
        case Heading():
            return f"{'#' * part.level} {escaped(part.text)}"
        case Remark():
            return part.text
        case Section():
            return _section(part, lambda target: None, ())
        case Rows():
            return "\n".join(map(_row, part.rows))
        case _:
            assert_never(part)


def _record(shown: Shown, options: Options, draw: Draw, level: int) -> Iterator[str]:
    item, described = shown
    files = files_of(item)
    addresses = {name: address_of(item, file, options) for name, file in pictures_of(item).items()}
    pictures = tuple((name, address) for name, address in addresses.items() if address)

    def locate(target: str | Figure) -> str | None:
        if isinstance(target, Figure):
            return draw(target)
        return address_of(item, files.get(target), options) if is_as_recorded(files.get(target)) else None

    marks = [f"**{escaped(badge.text)}**" for badge in described.badges]
    byline = [described.by, f"{described.at:%Y-%m-%d %H:%M}", described.chat or ""]
    kind = label(described.kind)
    title = described.title if described.title.startswith(kind) else f"{kind}: {described.title}"
    yield f"{'#' * level} {escaped(title)}"
    yield " · ".join(filter(None, [f"`{described.id}`", *marks, *map(escaped, byline)]))
    yield from (_section(section, locate, pictures) for section in described.sections)
    yield from (
        f"!{link(name, address)}" for name in unplaced_pictures(item, described) if (address := addresses[name])
    )
    yield "\n".join(_row(row, address_of(item, row.file, options)) for row in described.rows)
    for comment in described.comments:
        yield f"**Comment** · {escaped(comment.by)} · {comment.at:%Y-%m-%d %H:%M}"
        yield inert(comment.body)


def _section(section: Section, locate: Locate, pictures: Pictures) -> str:
    if isinstance(section.content, list):
        text = to_markdown(section.content, locate)
    else:
        text = _passage(section.content, pictures)
    return f"**{escaped(section.name)}**\n\n{text}" if section.name else text


def _passage(passage: Passage, pictures: Pictures) -> str:
    if passage.form == "markdown":
        return inert(passage.text, pictures)
    if passage.form == "warning":
        return _quoted(to_markdown(Note(text=line) for line in passage.text.splitlines()))
    if passage.form == "exact" and "\n" not in passage.text:
        return to_markdown([Note(text=passage.text)])
    language = passage.language if passage.language.isalnum() else ""
    return to_markdown([Code(text=passage.text, language=language)])


def _row(row: Row, address: str | None = None) -> str:
    text = link(row.text, address) if address and is_as_recorded(row.file) else escaped(row.text)
    words = [
        f"- **{escaped(row.name)}**{'' if row.record else ':'} {text}",
        row.record and f"`{row.record[:8]}`",
        row.badge and f"· **{row.badge.text}**",
        row.aside and f"({escaped(row.aside)})",
        address and not is_as_recorded(row.file) and f"· {link('current bytes', address)}",
    ]
    return " ".join(word for word in words if word and isinstance(word, str))


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in text.split("\n"))
