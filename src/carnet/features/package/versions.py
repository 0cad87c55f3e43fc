"""The files that records name, each version with where its bytes may be."""

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from carnet.base import limits
from carnet.base.errors import CarnetError
from carnet.base.progress import unwatched
from carnet.core.files.digests import Digests
from carnet.core.files.freshness import Checker
from carnet.core.files.manifests import members
from carnet.core.files.paths import Places
from carnet.core.privacy import Held, Judged, Privacy, name_of
from carnet.features.export.archive import safe_name
from carnet.store.filed_texts import text_name
from carnet.store.record import OUTCOME, Citation, Record

if TYPE_CHECKING:
    from carnet.core.notebook import Notebook


@dataclass
class Version:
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


class Versions:
    """Every file that some records name. Of a folder, that is its list of files, and each file on the list."""

    def __init__(self, notebook: "Notebook", judged: Iterable[Judged], privacy: Privacy) -> None:
        self.found: dict[tuple[str, str | None], Version] = {}
        self.unlisted: set[str] = set()
        """The folders whose files cannot be told."""
        self.over_the_bound: set[str] = set()
        """The folders for whose files there was no room."""
        self._notebook = notebook
        self._privacy = privacy
        self._room = limits.PACKAGE_FOLDER_FILES
        self._folders: dict[tuple[str, str | None], list[Citation]] = {}
        for record, _, files in judged:
            for file, name, copy, held, _ in files:
                if isinstance(file, Citation):
                    self._cite(record, file, copy, held)
                elif held or not text_name(file):  # A text goes in its record, without arguments and folders.
                    version = self._add(record, owned_path(record, file.name), file.sha256, file.size, in_project=False)
                    version.copies += [copy] if copy else []
                    version.name, version.held = name, version.held or held

    def _add(self, record: Record, path: str, sha256: str | None, size: int | None, *, in_project: bool) -> Version:
        version = self.found.setdefault((path, sha256), Version(path, sha256, size, in_project))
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
            for member, why_not in zip(members, self._privacy.members(record, members), strict=True):
                if not (held and why_not):  # Where the list is held back, so are the names on it.
                    self._cite(record, member, None, why_not)

    def _members(self, folder: Citation, manifest: Path | None) -> list[Citation]:
        try:
            rows = list(islice(self._rows(folder, manifest), self._room + 1))
            listed = [folder.model_dump() | row | {"path": f"{folder.path}/{row['path']}"} for row in rows]
            files = [Citation.model_validate(row | {"folder": False, "retained": False}) for row in listed]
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
            is_unchanged = checker.check(folder).freshness == "unchanged"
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
