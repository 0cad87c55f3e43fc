"""How each file stands in a package, and its name there."""

import unicodedata
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from carnet.base.errors import CarnetError, NotFound
from carnet.base.progress import Progress, Watcher
from carnet.core.files.digests import Digests
from carnet.core.files.paths import Found, Places
from carnet.core.privacy import Held, Privacy, why
from carnet.core.private_data import is_under
from carnet.features.export.archive import safe_name
from carnet.features.package.versions import Version
from carnet.store.journal import Stamp

Standing = Literal["as-cited", "current", "unavailable", "excluded"]
WORDS: dict[Standing, str] = {
    "as-cited": "Included as cited",
    "current": "Current bytes only (unverified)",
    "unavailable": "Unavailable",
    "excluded": "Excluded",
}


class Packed(NamedTuple):
    version: Version
    standing: Standing
    note: str = ""
    size: int | None = None
    source: Path | None = None
    sha256: str | None = None
    """Of the bytes at `source`."""
    name: str | None = None
    """In the package."""
    secret: str = ""
    """The first likely secret in it."""
    is_optional: bool = True
    """Whether the author has a say in its being included."""


class Packer:
    """Finds the bytes of each file that may go. All that it lets through has been read for keys."""

    def __init__(self, privacy: Privacy, exclude: Collection[str], watch: Watcher):
        self._privacy = privacy
        self._places = Places(privacy.notebook)
        self._digests = Digests.of(privacy.notebook)
        self._exclude = set(exclude)
        self._watch = watch

    def pack(self, versions: Collection[Version]) -> list[Packed]:
        packed = []
        unwanted = {one.sha256 for one in versions if one.sha256 and one.size and is_under(one.path, self._exclude)}
        for done, version in enumerate(versions):
            self._watch(Progress("Reading the files", done, len(versions)))
            if is_under(version.path, self._exclude):
                packed.append(Packed(version, "excluded", "The author chose so.", version.size))
            elif version.sha256 in unwanted:
                note = "The author excluded the same bytes under another name."
                packed.append(Packed(version, "excluded", note, version.size, is_optional=False))
            else:
                packed.append(_held_back(version, version.held) if version.held else self._read(version))
        self._digests.save()
        return sorted(_named(packed), key=lambda one: (not one.version.in_project, one.version.path))

    def _read(self, version: Version) -> Packed:
        for copy in dict.fromkeys(version.copies):
            with suppress(CarnetError, OSError):
                if self._digest(str(copy), Found(str(copy), Stamp.of(copy.stat()), False)) == version.sha256:
                    return self._included(version, copy, str(version.sha256))
        why_not = "It cannot be read, and no sound copy of it is kept."
        with suppress(CarnetError, OSError):
            try:
                if version.in_project and not (found := self._places.find(version.path)).is_folder:
                    return self._included(version, Path(found.path), self._digest(version.path, found))
            except NotFound:
                why_not = "It is gone, and no sound copy of it is kept."
        return Packed(version, "unavailable", why_not, version.size, is_optional=False)

    def _digest(self, name: str, found: Found) -> str:
        return self._digests.current(name, found, self._watch)

    def _included(self, version: Version, source: Path, sha256: str) -> Packed:
        if held := self._privacy.secret_in(source, version.name):
            return _held_back(version, held)
        size, secret = source.stat().st_size, str(self._privacy.first_secret(source, version.name) or "")
        if sha256 == version.sha256:
            return Packed(version, "as-cited", "", size, source, sha256, secret=secret)
        note = (
            "It has changed, and no copy of the cited bytes is kept."
            if version.sha256
            else "No digest was taken when it was cited."
        )
        return Packed(version, "current", note, size, source, sha256, secret=secret)


def _held_back(version: Version, held: Held) -> Packed:
    note, is_optional = why(held, version.name), held.reason != "credential"
    return Packed(version, "excluded", note, version.size, secret=held.detail, is_optional=is_optional)


def _named(packed: list[Packed]) -> Iterator[Packed]:
    """A file keeps its path where it can. Earlier versions, and names that some system would confuse, go apart."""
    files: dict[str, str | None] = {}
    folders: set[str] = set()
    for number, one in reversed(list(enumerate(packed))):
        if not one.source:
            yield one
            continue
        path = "/".join(map(_safe_part, PurePosixPath(one.version.path).parts))
        place = "current/" if one.standing == "current" else "" if _is_owned(one.version) else "files/"
        for name in (place + path, f"versions/{str(one.sha256)[:12]}/{path}", f"versions/{number}/{path}"):
            key = unicodedata.normalize("NFC", name).casefold()
            above = set(map(str, PurePosixPath(key).parents))
            if files.get(key, one.sha256) == one.sha256 and key not in folders and above.isdisjoint(files):
                break
        files[key] = one.sha256
        folders |= above
        yield one._replace(name=name)


def _safe_part(part: str) -> str:
    is_hidden = part.startswith(".") and part.strip(". ")
    return "." * bool(is_hidden) + safe_name(part)


def _is_owned(version: Version) -> bool:
    return not version.in_project and version.path.startswith("records/")
