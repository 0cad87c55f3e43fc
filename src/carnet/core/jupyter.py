"""Records, results and reviews in Jupyter, drawn as they are in print. No file is at hand there."""

import sys
from functools import cache
from types import SimpleNamespace
from typing import Any

from jinja2 import Template

from carnet.base.wording import clipped
from carnet.core.description import Description, Passage, Row
from carnet.core.items import Displayed
from carnet.views.markup import markdown
from carnet.views.templating import environment

_LISTED = 50
_NO_FILES = SimpleNamespace(
    most_rows=100,
    more="",
    links={},
    included=(),
    unplaced=(),
    picture=lambda name: None,
    linked=lambda row: row.text,
    prose=lambda passage: markdown(passage.text),
)


def as_html(described: Description) -> str:
    return _template().render(records=[_cut(described, 20_000, 40)], files=_NO_FILES, more=0)


def display_lists() -> None:
    """A list has no method of its own for this."""
    if shell := sys.modules["IPython"].get_ipython():
        shell.display_formatter.formatters["text/html"].for_type(list, _list_as_html)


def _list_as_html(values: list[Any]) -> str | None:
    """The start of each, without its tables and figures. None leaves any other list to Jupyter."""
    if not values or not all(isinstance(value, Displayed) for value in values[:_LISTED]):
        return None
    records = []
    for one in (value.described() for value in values[:_LISTED]):
        texts = [section for section in one.sections if isinstance(section.content, Passage)]
        rows = [row for row in one.rows if row.record or row.file or not one.is_job]
        records.append(_cut(one._replace(sections=texts, rows=rows, comments=()), 600, 8))
    return _template().render(records=records, files=_NO_FILES, more=len(values) - len(records))


def _cut(described: Description, characters: int, rows: int) -> Description:
    sections = [
        section._replace(content=text._replace(text=clipped(text.text, characters)))
        if isinstance(text := section.content, Passage)
        else section
        for section in described.sections
    ]
    # A challenge or a warning is the last to be left out.
    kept = sorted(described.rows, key=lambda row: row.tone not in ("bad", "warn"))[:rows]
    more = [Row("", f"and {len(described.rows) - rows:,} more")] * (len(described.rows) > rows)
    at = described.at and described.at.astimezone()
    return described._replace(id=described.id[:8], at=at, sections=sections, rows=[*kept, *more])


@cache
def _template() -> Template:
    return environment().get_template("jupyter.html")
