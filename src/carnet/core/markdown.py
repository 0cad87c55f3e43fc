"""A record's description as Markdown. It holds no HTML, so it reads as plain text too."""

from collections.abc import Callable, Iterable

from carnet.core.description import Description, Row, Section
from carnet.views.blocks import Code, Note
from carnet.views.inert import inert
from carnet.views.labels import label
from carnet.views.markdown import Locate, escaped, to_markdown
from carnet.views.markup import Pictures


def row_markdown(row: Row, text: str = "") -> str:
    words = [
        f"- **{escaped(row.name)}**{'' if row.record else ':'} {text or escaped(row.text)}",
        row.record and f"`{row.record[:8]}`",
        row.badge and f"· **{row.badge.text}**",
        row.aside and f"({escaped(row.aside)})",
    ]
    return " ".join(word for word in words if word and isinstance(word, str))


def section_markdown(section: Section, locate: Locate = lambda target: None, pictures: Pictures = ()) -> str:
    content = section.content
    if isinstance(content, list):
        text = to_markdown(content, locate)
    elif content.form == "markdown":
        text = inert(content.text, pictures)
    elif content.form == "warning":
        lines = to_markdown(Note(text=line) for line in content.text.splitlines()).split("\n")
        text = "\n".join(f"> {line}".rstrip() for line in lines)
    elif content.form != "code" and "\n" not in content.text:
        text = to_markdown([Note(text=content.text)])
    else:
        text = to_markdown([Code(text=content.text, language=content.language if content.language.isalnum() else "")])
    return f"**{escaped(section.name)}**\n\n{text}" if section.name else text


def record_markdown(
    described: Description,
    level: int,
    section: Callable[[Section], str] = section_markdown,
    row: Callable[[Row], str] = row_markdown,
    pictures: Iterable[str] = (),
) -> str:
    """A document that has the record's files at hand gives its own `section` and `row`, which link to them."""
    kind = label(described.kind)
    title = described.title if described.title.startswith(kind) else f"{kind}: {described.title}"
    marks = [f"**{escaped(badge.text)}**" for badge in described.badges]
    parts = [
        f"{'#' * level} {escaped(title)}",
        " · ".join(filter(None, [described.id and f"`{described.id}`", *marks, *map(escaped, described.byline)])),
        *map(section, described.sections),
        *pictures,
        "\n".join(map(row, described.rows)),
    ]
    for comment in described.comments:
        parts += [f"**Comment** · {escaped(comment.by)} · {comment.at:%Y-%m-%d %H:%M}", inert(comment.body)]
    return "\n\n".join(filter(None, parts))
