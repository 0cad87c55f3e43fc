"""The table of readers, and how one is chosen."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pkgutil import resolve_name
from typing import NamedTuple

from carnet.base import limits
from carnet.base.errors import BadInput, CarnetError
from carnet.base.wording import abridged
from carnet.features.importers.documents import Damaged
from carnet.features.importers.intake import Intake
from carnet.features.importers.source import Source
from carnet.store.layout import NOTEBOOK_FOLDER

_WRAPPING_FOLDERS = 3
_GLANCED_AT, _GLANCED_BYTES = 200, 8 * limits.MIB


class Reading(NamedTuple):
    format: str
    """What the source is, as in "a Dyno study"."""
    read: Callable[[Intake], None]
    members: Sequence[Source] = ()
    """Of a folder of several, those that it reads."""
    passed_over: str = ""
    """What else could be imported from that folder."""


# Each is a function from a Source to a Reading, or to None if the source is not its own. Beside it, what it looks for.
READERS: dict[str, str] = {
    "carnet.features.importers.kady.project:recognise": "a Kady project (.kady/notebook/), chat file or JSON export",
    "carnet.features.importers.dyno.studies:recognise": "a Dyno study (study.json), a folder of them or a package",
    # Keep these last: a project of another product's may hold a notebook of Carnet's too.
    "carnet.features.importers.carnet_folder:recognise": "a Carnet project, backup or folder export",
    "carnet.features.importers.eln:recognise": "an .eln archive",
}


def recognise(given: Source) -> Reading:
    for source in _unwrapped(given):
        if reading := _reading_of(source):
            others = _sources_in(source, besides=reading.members) if reading.members else ""
            return reading._replace(passed_over=others)
    if held := _sources_in(source):
        raise BadInput(
            f"{given.name} is not itself a notebook, so nothing was added.",
            f"{'Import' if given.path else 'Unpack it, and import'} what it holds, one at a time: {held}.",
        )
    raise BadInput(
        f"{given.name} is nothing that Carnet can import, so nothing was added.",
        f"It looked for: {'; '.join(READERS.values())}.",
    )


def _unwrapped(source: Source) -> Iterator[Source]:
    """Zipping a folder or a file, and unzipping one, puts a folder around it."""
    yield source
    for _ in range(_WRAPPING_FOLDERS):
        if len(held := source.names()) != 1:
            return
        yield (source := source / held[0])


def _reading_of(source: Source) -> Reading | None:
    return next(filter(None, (resolve_name(reader)(source) for reader in READERS)), None)


def _sources_in(folder: Source, besides: Sequence[Source] = ()) -> str:
    """They are named and not read, as an import cannot be undone and the folder may be someone's Downloads."""
    if folder.is_file():
        return str(folder) if folder.within.parts and _seems_a_source(folder) else ""
    taken = {place for member in besides for place in (member.within, *member.within.parents)}
    held = [folder / name for name in folder.names() if name != NOTEBOOK_FOLDER]
    others = [other for other in held if other.within not in taken][:_GLANCED_AT]
    return abridged(", ".join(str(other) for other in others if _seems_a_source(other)), 500)


def _seems_a_source(given: Source) -> bool:
    with suppress(Damaged, CarnetError):
        return any(
            source.name.endswith(".eln") or (source.size() <= _GLANCED_BYTES and _reading_of(source))
            for source in _unwrapped(given)
        )
    return False
