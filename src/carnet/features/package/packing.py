"""The files that a package's records name: each version, whether it can be included, and its name in the ZIP."""

import hashlib
import json
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from carnet.base.errors import CarnetError, NotFound
from carnet.base.progress import Progress, Watcher, unwatched
from carnet.core.files.digests import Digests, keyed_form, members
from carnet.core.files.freshness import Checker
from carnet.core.files.paths import FoundPath, Places
from carnet.core.notebook import Notebook
from carnet.core.privacy import Held, Judged, Privacy, caution, name_of, why
from carnet.core.privacy_listing import FROM_OUTSIDE
from carnet.core.private_data import Derived
from carnet.core.private_paths import is_under
from carnet.features.export.archive import safe_name
from carnet.features.package.limits import PACKAGE_FOLDER_FILES
from carnet.features.steps.step import INPUT, OUTPUT
from carnet.store.filed_texts import text_name
from carnet.store.journal import Stamp
from carnet.store.record import OUTCOME, Citation, Record

Standing = Literal["as-cited", "current", "unavailable", "excluded"]
WORDS: dict[Standing, str] = {
    "as-cited": "Included as cited",
    "current": "Current bytes only (unverified)",
    "unavailable": "Unavailable",
    "excluded": "Excluded",
}


@dataclass
class PackedVersion:
    """One version of one file, and all that the records say of it."""

    path: str
    sha256: str | None
    size: int | None
    in_project: bool
    """False for a record's own file, and for a folder's list of files."""
    cited_by: list[str] = field(default_factory=list)
    copies: list[Path] = field(default_factory=list)
    name: str = ""
    """What Privacy knows it by."""
    held: Held | None = None
    is_from_outside: bool = False


class Versions:
    """Every file that some records name. Of a folder, that is its list of files, and each file on the list."""

    def __init__(self, notebook: Notebook, judged: Iterable[Judged], privacy: Privacy) -> None:
        self.found: dict[tuple[str, str | None], PackedVersion] = {}
        self.unlisted: set[str] = set()
        """The folders whose files cannot be told."""
        self.over_the_bound: set[str] = set()
        """The folders for whose files there was no room."""
        self.in_written_folders: set[tuple[str, str | None]] = set()
        self._notebook = notebook
        self._privacy = privacy
        self._room = PACKAGE_FOLDER_FILES
        self._folders: dict[tuple[str, str | None], list[Citation]] = {}
        for record, line, files in judged:
            if line and line.reason == "private-study":  # The names of its files stay too.
                continue
            for file, name, copy, held, is_from_outside, _ in files:
                if isinstance(file, Citation):
                    self._cite(record, file, copy, held)
                elif held or not text_name(file):  # A text goes in its record, without arguments and folders.
                    version = self._add(record, owned_path(record, file.name), file.sha256, file.size, in_project=False)
                    version.copies += [copy] if copy else []
                    version.name, version.held = name, version.held or held
                    version.is_from_outside = is_from_outside

    def _add(
        self, record: Record, path: str, sha256: str | None, size: int | None, *, in_project: bool
    ) -> PackedVersion:
        if sha256 in self._privacy.guessable:
            sha256, size = keyed_form(str(sha256)), None
        version = self.found.setdefault((path, sha256), PackedVersion(path, sha256, size, in_project))
        if (shown := shown_as(record)) not in version.cited_by[-1:]:
            version.cited_by.append(shown)
        return version

    def _cite(self, record: Record, cited: Citation, copy: Path | None, held: Held | None) -> None:
        path, size = (cited.path if held else cited_path(cited)), None if cited.folder else cited.size
        version = self._add(record, path, cited.sha256, size, in_project=not cited.folder)
        version.copies += [copy] if copy else []
        version.name, version.held = cited.path, held
        if cited.folder:
            if (cited.path, cited.sha256) not in self._folders:
                self._folders[cited.path, cited.sha256] = self._members(cited, copy)
            members = self._folders[cited.path, cited.sha256]
            if cited.role == OUTPUT:
                self.in_written_folders |= {(member.path, member.sha256) for member in members}
            for member, why_not in zip(members, self._privacy.members(record, members), strict=True):
                if not (held and why_not):  # Where the list is held back, so are the names on it.
                    self._cite(record, member, None, why_not)

    def _members(self, folder: Citation, manifest: Path | None) -> list[Citation]:
        try:
            rows = list(islice(self._rows(folder, manifest), self._room + 1))
            listed = [folder.model_dump() | row | {"path": f"{folder.path}/{row['path']}"} for row in rows]
            files = [
                Citation.model_validate(row | {"folder": False, "retained": False, "private": None}) for row in listed
            ]
        except (CarnetError, OSError, ValueError, KeyError, TypeError):
            self.unlisted.add(folder.path)
            return []
        if len(files) > self._room:
            self.over_the_bound.add(folder.path)
            return []
        self._room -= len(files)
        return files

    def _rows(self, folder: Citation, manifest: Path | None) -> Iterator[dict[str, object]]:
        if manifest:
            with manifest.open("rb") as lines:
                if hashlib.file_digest(lines, "sha256").hexdigest() == folder.sha256:
                    lines.seek(0)
                    yield from map(json.loads, lines)
                    return
        with Checker(self._notebook, to_the_end=True) as checker:
            is_unchanged = checker.check(folder).is_exact
        for member in members(Places(self._notebook), folder.path):
            digest = Digests.of(self._notebook).current(member.name, member.found, unwatched)
            yield {"path": member.path, "size": member.found.stamp.size, "sha256": digest if is_unchanged else None}


def shown_as(record: Record) -> str:
    return record.parent if record.kind == OUTCOME and record.parent else record.id


def owned_path(record: Record, label: str) -> str:
    return f"records/{shown_as(record)[:8]}/{safe_name(label)}"


def names_of_own_files(records: Iterable[Record], chosen: Collection[str]) -> Iterator[str]:
    """A package has a name of its own for a record's file, and a person may include it by that."""
    owned = ((record, file) for record in records for file in record.files)
    return (name_of(record, file) for record, file in owned if owned_path(record, file.name) in chosen)


def cited_path(cited: Citation) -> str:
    return f"{cited.path}/carnet-folder.jsonl" if cited.folder else cited.path


class Packed(NamedTuple):
    version: PackedVersion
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
    derived: Derived | None = None


class Packer:
    """Finds the bytes of each file that may go. All that it lets through has been read for keys."""

    def __init__(self, privacy: Privacy, exclude: Collection[str], watch: Watcher):
        self._privacy = privacy
        self._places = Places(privacy.notebook)
        self._digests = Digests.of(privacy.notebook)
        self._exclude = set(exclude)
        self._watch = watch

    def pack(self, versions: Collection[PackedVersion], behind: Sequence[Record]) -> list[Packed]:
        """`behind` are the records that the findings came from, whose versions keep their own paths."""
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
        return sorted(
            _named(packed, _precedence(behind)), key=lambda one: (not one.version.in_project, one.version.path)
        )

    def _read(self, version: PackedVersion) -> Packed:
        for copy in dict.fromkeys(version.copies):
            with suppress(CarnetError, OSError):
                if self._digest(str(copy), FoundPath(str(copy), Stamp.of(copy.stat()), False)) == version.sha256:
                    return self._included(version, copy, str(version.sha256))
        why_not = "It cannot be read, and no sound copy of it is kept."
        with suppress(CarnetError, OSError):
            try:
                if version.in_project and not (found := self._places.find(version.path)).is_folder:
                    return self._included(version, Path(found.path), self._digest(version.path, found))
            except NotFound:
                why_not = "It is gone, and no sound copy of it is kept."
        return Packed(version, "unavailable", why_not, version.size, is_optional=False)

    def _digest(self, name: str, found: FoundPath) -> str:
        return self._digests.current(name, found, self._watch)

    def _included(self, version: PackedVersion, source: Path, sha256: str) -> Packed:
        if held := self._privacy.secret_in(source, version.name):
            return _held_back(version, held)
        size, secret = source.stat().st_size, str(self._privacy.first_secret(source, version.name) or "")
        standing: Standing = "as-cited" if sha256 == version.sha256 else "current"
        if standing == "as-cited":
            note = FROM_OUTSIDE * version.is_from_outside
        elif version.sha256:
            note = "It has changed, and no copy of the cited bytes is kept."
        else:
            note = "No digest was taken when it was cited."
        if derived := self._privacy.derived(version.sha256):
            note = f"{note} {caution(derived)}".lstrip()
        return Packed(version, standing, note, size, source, sha256, secret=secret, derived=derived)


def _held_back(version: PackedVersion, held: Held) -> Packed:
    note, is_optional = why(held, version.name), held.reason != "credential"
    return Packed(version, "excluded", note, version.size, secret=held.detail, is_optional=is_optional)


def _precedence(behind: Sequence[Record]) -> Callable[[PackedVersion], tuple[int, bool]]:
    """Least for the version nearest to the findings. What a step wrote is nearer than what it read."""
    places = {shown_as(record): place for place, record in enumerate(behind)}
    read = {(shown_as(one), cited_path(c), c.sha256) for one in behind for c in one.citations if c.role == INPUT}

    def precedence(version: PackedVersion) -> tuple[int, bool]:
        uses = ((places[id], (id, version.path, version.sha256) in read) for id in version.cited_by if id in places)
        return min(uses, default=(len(behind), False))

    return precedence


def _named(packed: list[Packed], precedence: Callable[[PackedVersion], tuple[int, bool]]) -> Iterator[Packed]:
    """A file keeps its path where it can. Other versions, and names that some system would confuse, go apart."""
    files: dict[str, str | None] = {}
    folders: set[str] = set()
    for number, one in sorted(enumerate(packed), key=lambda pair: (precedence(pair[1].version), -pair[0])):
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


def _is_owned(version: PackedVersion) -> bool:
    return not version.in_project and version.path.startswith("records/")
