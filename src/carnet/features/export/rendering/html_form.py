"""The document as one HTML file, which is also the print view. It has no script and names nothing outside itself."""

from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment
from markupsafe import Markup, escape

from carnet.base import disk
from carnet.base.errors import CarnetError
from carnet.core.description import Passage, Row
from carnet.core.features import provided
from carnet.features.export.limits import EXPORTED_PICTURE_BYTES
from carnet.features.export.rendering.outline import Outline, Shown, Slot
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
from carnet.views.markup import markdown
from carnet.views.media import media_type
from carnet.views.templating import environment


def as_html(selected: Selected, options: RenderOptions | None = None) -> Iterator[str]:
    reader = ExportReader(selected, options or RenderOptions())
    macros = _templates().get_template("parts.html").module
    nowhere = _Files(reader, None)
    yield _templates().get_template("opening.html").render(title=selected.title, style=_style(), policy=policy())
    for part in Outline(reader):
        if isinstance(part, Slot):
            yield from (section(reader, part.study) for section in provided("export_sections"))
        else:
            draw = getattr(macros, type(part).__name__.lower())
            yield draw(part, _Files(reader, part) if isinstance(part, Shown) else nowhere)
    yield "</main>\n</body>\n</html>\n"


@cache
def policy() -> str:
    style = b64encode(sha256(_style().encode()).digest()).decode()
    return f"default-src 'none'; style-src 'sha256-{style}'; img-src data:; base-uri 'none'; form-action 'none'"


class _Files:
    """What the templates may reach from one part: its pictures, its files, and the other records."""

    most_rows, more = 1000, "The JSON export has them all."

    def __init__(self, reader: ExportReader, shown: Shown | None) -> None:
        self._reader = reader
        self._item = item = shown and shown.item
        self._pictures = pictures_of(item) if item else {}
        self.included = reader.included
        self.unplaced = unplaced_pictures(*shown) if shown else []
        named = files_of(item) if item and reader.options.address else {}
        self.links = {name: self.linked(Row("", name, file=file)) for name, file in named.items()}

    def linked(self, row: Row) -> Markup:
        if not (self._item and (address := address_of(self._item, row.file, self._reader.options))):
            return escape(row.text)
        if is_as_recorded(row.file):
            return Markup('<a href="%s">%s</a>') % (quote(address), row.text)
        return Markup('%s (<a href="%s">current bytes</a>)') % (row.text, quote(address))

    def picture(self, name: str) -> str | None:
        file, options = self._pictures.get(name), self._reader.options
        if not (self._item and file) or (options.address and not address_of(self._item, file, options)):
            return None
        with suppress(CarnetError), disk.explained(f"read {name}"):
            path = self._reader.selected.notebook.store.checked_file(self._item.study, file)
            if path.stat().st_size <= EXPORTED_PICTURE_BYTES:
                return f"data:{media_type(path.name)};base64,{b64encode(path.read_bytes()).decode()}"
        return None

    def prose(self, passage: Passage) -> Markup:
        # The sanitiser lets no data through, so each picture takes the place of a stand-in afterwards.
        named = {f"picture-{number}": name for number, name in enumerate(self._pictures) if name in passage.text}
        found = {stand_in: data for stand_in, name in named.items() if (data := self.picture(name))}
        html = str(markdown(passage.text, tuple((named[stand_in], stand_in) for stand_in in found)))
        for stand_in, data in found.items():
            html = html.replace(f'<img src="{stand_in}"', f'<img src="{data}"', 1)
        return Markup(html.replace(' loading="lazy">', ">") if found else html)


@cache
def _style() -> str:
    own = (files(__package__) / "templates" / "document.css").read_text("utf-8")
    return own + "".join(style() for style in provided("export_styles"))


@cache
def _templates() -> Environment:
    return environment(Path(__file__).with_name("templates"))
