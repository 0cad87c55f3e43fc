"""A step's inputs and outputs as citations, each with how it is known."""

import os
import re
import stat
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from carnet.base import limits
from carnet.base.errors import CarnetError
from carnet.base.model import without_none
from carnet.base.progress import Watcher
from carnet.base.secrets import SHORTEST_PASSWORD, Keys, known_keys, unmistakable
from carnet.base.wording import and_more
from carnet.core.features import provided
from carnet.core.files.citations import Citer
from carnet.core.files.digests import ManifestEntry
from carnet.core.files.paths import ROOT_MARK, FoundPath, is_utf8
from carnet.core.ignored import Ignored
from carnet.core.notebook import Study
from carnet.features.steps.environment import LOCK_FILES, describe_environment
from carnet.features.steps.flow import ListedFolder
from carnet.features.steps.footprint import Footprint, GivenPath, is_environment, is_tool_path, stamp_of
from carnet.features.steps.limits import STEP_COPIES, STEP_FILES
from carnet.features.steps.listings import (
    ANY,
    SUBFOLDERS,
    FolderListing,
    leaves_of,
    name_in,
    suffix_of,
    tokens,
    with_folders,
)
from carnet.features.steps.sources import counts, kinds_read, with_sources
from carnet.features.steps.step import INPUT, LOCK, OUTPUT, How
from carnet.store.journal import Stamp
from carnet.store.record import Citation, now

_NAMED_OUTSIDE = 20
_SWEEP_SECONDS = 2
_LOOPBACK = ("127.", "::1")
_WEB_CLIENT = re.compile(rb"\b(?:curl|wget|httr2?|ellmer|ollama)\b")
_RECIPE = re.compile(r"(?:\.(?:sh|bash|py|r|mk)|/(?:make|snake)file)$", re.IGNORECASE)


class Edges(Footprint):
    """Cites each input as it is first read. `content` then cites the outputs, and gives all for an outcome record."""

    def __init__(self, study: Study, watch: Watcher, keys: Keys = ()) -> None:
        self._citer = Citer(study, watch)
        self.places = self._citer.places
        project = study.notebook.project
        super().__init__([str(project), *self.places.roots.values()], known_keys(project).union(keys))
        self._citer.keys = set(unmistakable(self.keys))
        self.gaps: list[str] = []
        self._study = study
        self._ignored = Ignored(study.notebook.project)
        self._observed: dict[str, Citation] = {}
        self.first_read: dict[str, datetime] = {}
        """When each input that has a citation of its own was opened."""
        self._many: dict[str, ManifestEntry] = {}
        """Past the limit, inputs are only hashed."""
        self._folders: dict[str, tuple[str, str] | None] = {}
        self._listed: dict[str, tuple[dict[str, list[str]], set[ListedFolder]]] = {}
        self._said: dict[str, Citation] = {}
        """Inputs that were declared or inferred, and the lock file."""
        self._mentioned: dict[str, Stamp | None] = {}
        self._given_outside: set[str] = set()
        self._declared_outputs: Sequence[str] = ()
        self._absent: set[str] = set()
        """Names that were mentioned or declared, with nothing there yet."""
        self._unnamed: set[str] = set()
        """Files at home whose names are not UTF-8."""
        self._names_a_web_client = False

    def __enter__(self) -> "Edges":
        return self

    def __exit__(self, *failure: object) -> None:
        self._ignored.close()
        self._citer.__exit__(*failure)

    def declare(self, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        """By the names that records give them, before the command starts."""
        self._said |= {name: self._cite(name, INPUT, "declared") for name in inputs}
        self._declared_outputs = outputs
        self._absent |= {name for name in outputs if not self._exists(name)}

    def infer(self, folder: Path, words: Iterable[str]) -> None:
        """Before the command starts: a word that names a file makes it an input, and an output if it then changes."""
        places = [GivenPath(str(folder), word) for word in words if "\0" not in word]
        for place in places:
            self.note_keys_of(place)
            self._names_a_web_client |= _names_a_web_client(place)
        for path in filter(None, map(self._of_interest, places)):
            self._mentioned[path] = stamp_of(path)
            name = self.name(path, must_exist=False)
            if name and not self._exists(name):
                self._absent.add(name)
            elif name and self._mentioned[path] and name not in self._said:
                self._said[name] = self._cite(name, INPUT, "inferred")
            elif not name and self._mentioned[path] and path != self._of_interest(places[0]):  # Not the program itself.
                self._given_outside.add(path)

    def infer_from_dates(self, since_ns: int) -> None:
        """Afterwards: what changed in the project meanwhile may be the command's work, or anyone's."""
        deadline = time.monotonic() + _SWEEP_SECONDS
        for entry in _files_below(str(self._study.notebook.project)):
            if time.monotonic() > deadline:
                self.gaps.append("The project is too large to be searched for outputs that went unobserved.")
                return
            with suppress(OSError):
                if entry.stat().st_ctime_ns > since_ns:
                    self._mentioned.setdefault(entry.path, None)

    def lock_files(self, folder: Path) -> list[Citation]:
        paths = dict.fromkeys(
            f"{place}/{name}" for place in (folder, self._study.notebook.project) for name in LOCK_FILES
        )
        names = [name for path in paths if stamp_of(path) and (name := self.name(path))]
        return self._settled([self._cite(name, LOCK, "inferred") for name in names])

    def on_first_read(self, path: str, now_at: str) -> None:
        if len(self._observed) >= STEP_COPIES and path == now_at and (entry := self._one_of_many(path)):
            self._many[path] = entry
            return
        if not (name := self.name(path, must_exist=path == now_at)):
            return
        self.first_read.setdefault(name, now())
        if path == now_at:
            self._observed[path] = self._cite(name, INPUT, "observed")
        elif new_name := self.name(now_at):
            moved = self._cite(new_name, INPUT, "observed", local=self._is_private(name))
            moved = moved.model_copy(update={"path": name})
            self._observed[path] = self._as_kept(moved)

    def on_listing(self, listed: ListedFolder) -> None:
        if listed.folder not in self._listed:
            self._listed[listed.folder] = leaves_of(listed.folder), set()
        self._listed[listed.folder][1].add(listed)

    def name(self, path: str, *, must_exist: bool = True) -> str | None:
        """What a record calls it. None if it lies outside the project and the data roots, or no record can hold it."""
        if not is_utf8(path) and self.is_at_home(path) and stamp_of(path):
            self._unnamed.add(path)
        with suppress(CarnetError):
            name = self.places.name_of(path)
            return name if not must_exist or self._exists(name) else None
        return None

    def content(self) -> tuple[list[Citation], dict[str, Any]]:
        """The citations, and the data that goes with them."""
        self._citer.keys |= {key for key in self.keys if len(key) >= SHORTEST_PASSWORD}
        written = {path: self.name(path) for path in self.written()}
        parts = self._parts(written)
        citations = [*self._inputs(set(written.values())), *(cited for cited, _ in parts), *self._outputs(written)]
        citations, listings = self._with_sources(self._settled(citations), parts, written)
        glimpses = self._glimpses(citations, listings)
        read = self.read | {path for path in self._given_outside if stamp_of(path) == self._mentioned[path]}
        read_outside = list(filter(stamp_of, sorted(read.difference(self._observed, self._many, self._unnamed))))
        if self._unnamed:
            names = and_more(sorted(_leaf_in_print(path) for path in self._unnamed))
            self.gaps.append(f"Files whose names are not UTF-8 are not recorded until they are renamed: {names}.")
        if read_outside:
            self.gaps.append("It read files outside the project and its data roots, whose versions are not recorded.")
        if self.overflowed:
            self.gaps.append(f"Only the first {limits.FOLDER_FILES:,} files that it read are recorded.")
        appeared = sorted(name for name in self._absent if self._exists(name, as_folder=True))
        data = {
            "environment": describe_environment(self.interpreters).model_dump(),
            "read_outside": _listed(read_outside),
            "wrote_outside": _listed(path for path, name in written.items() if not name and path not in self._unnamed),
            "wrote_by_absolute_path": [
                name or _leaf_in_print(path)
                for path, name in written.items()
                if (name or path in self._unnamed) and path in self.by_absolute_path
            ],
            "made_folders": self._names(self.made_folders) + appeared,
            "environment_folders": self._names(self.environments),
            "listings": [listing.model_dump(exclude_defaults=True) for listing in listings],
            "glimpses": [listing.model_dump(exclude_defaults=True) for listing in glimpses],
            "may_call_a_model": self._may_call_a_model(),
            "gaps": self.gaps,
        }
        return citations, {name: value for name, value in data.items() if value}

    def _may_call_a_model(self) -> bool:
        """Any address may be a model's or a proxy's. A server that the command itself started is mostly a kernel."""
        own = {(host, port) for host, port in self.connections if host.startswith(_LOOPBACK) and port in self.own_ports}
        known = (is_endpoint(*place) for place in own for is_endpoint in provided("is_model_endpoint"))
        return self._names_a_web_client or own != self.connections or any(known)

    def _one_of_many(self, path: str) -> ManifestEntry | None:
        """It takes a short way, which holds for a plain file in a folder that Carnet may read."""
        folder, _, leaf = path.rpartition("/")
        if folder not in self._folders:
            name = self.name(folder)
            self._folders[folder] = (name, self.places.find(name).path) if name else None
        with suppress(OSError, CarnetError):
            known, status = self._folders[folder], os.lstat(path)
            if known and stat.S_ISREG(status.st_mode) and leaf.isprintable() and leaf[0] != ROOT_MARK:
                return self._citer.note(
                    name_in(known[0], leaf), FoundPath(f"{known[1]}/{leaf}", Stamp.of(status), False)
                )
        return None

    def _parts(self, written: Collection[str]) -> list[tuple[Citation, list[str]]]:
        """Those past the limit, as one citation for each outermost folder, with their paths."""
        groups: dict[str, list[str]] = {}
        for path, entry in self._many.items():
            if path not in written:
                groups.setdefault(entry.name.partition("/")[0] if "/" in entry.name else ".", []).append(path)
        if rewritten := len(self._many) - sum(map(len, groups.values())):
            self.gaps.append(f"Of {rewritten:,} files that it rewrote, the earlier versions are not recorded.")
        parts = []
        for paths in groups.values():
            entries = [self._many[path] for path in paths]
            folder = os.path.commonpath({entry.name.rpartition("/")[0] for entry in entries}) or "."
            try:
                cited = self._citer.cite_part(folder, entries, role=INPUT, local=self._is_private(folder))
                parts.append((cited.model_copy(update={"how": "observed", "files": len(paths)}), paths))
            except CarnetError as error:
                self.gaps.append(f"What it read in {folder} is not recorded: {error.cause}")
        return parts

    def _with_sources(
        self, citations: list[Citation], parts: list[tuple[Citation, list[str]]], written: dict[str, str | None]
    ) -> tuple[list[Citation], list[FolderListing]]:
        listings = self._listings(citations)
        if not (self.flow and written):
            return citations, list(listings.values())
        places = {(cited.role, cited.path, cited.partial): place for place, cited in enumerate(citations)}
        read = {path: places.get((INPUT, cited.path, False)) for path, cited in self._observed.items()}
        read |= {path: places[INPUT, cited.path, True] for cited, paths in parts for path in paths}
        made = {path: places.get((OUTPUT, name or "", False)) for path, name in written.items()}
        return with_sources(self.flow, citations, without_none(read), without_none(made), listings)

    def _listings(self, citations: list[Citation]) -> dict[tuple[str, str], FolderListing]:
        """By the path of a folder that it listed, and the suffix of a file that it read there, or else saw."""
        if not self._listed:
            return {}
        one_of_each = {(path.rpartition("/")[0], path.rpartition(".")[2]): path for path in self.read | self.read_back}
        kinds = {kind for path in one_of_each.values() for kind in kinds_read(path) if kind[0] in self._listed}
        cited = with_folders([*(one.path for one in citations), *(entry.name for entry in self._many.values())])
        own: dict[tuple[str, str], list[str]] = {}
        for path in (*self._written, *self.made_folders):
            folder, _, leaf = path.rpartition("/")
            own.setdefault((folder, SUBFOLDERS if path in self.made_folders else suffix_of(leaf)), []).append(leaf)
        unopened = {folder: leaves_of(folder) for folder in self._listed.keys() - {folder for folder, _ in kinds}}
        kinds |= {(folder, suffix) for folder, leaves in unopened.items() for suffix in leaves} - own.keys()
        kinds |= {(folder, ANY) for folder, leaves in unopened.items() if not (leaves or self._listed[folder][0])}
        found = {}
        for folder, suffix in sorted(kinds):
            (leaves, listers), name = self._listed[folder], self.name(folder)
            if name and self._is_used(listers, suffix) and (name, suffix) != (".", SUBFOLDERS):
                there = {*unopened.get(folder, leaves).get(suffix, ()), *own.get((folder, suffix), ())}
                others = tokens(leaf for leaf in there if name_in(name, leaf) not in cited)
                found[folder, suffix] = FolderListing(
                    folder=name, suffix=suffix, others=others, names_only=folder in unopened
                )
        return found

    def _glimpses(self, citations: list[Citation], listings: list[FolderListing]) -> list[FolderListing]:
        """The unopened files of a listed folder in which it used others. It may have counted them."""
        cited = with_folders([*(one.path for one in citations), *(entry.name for entry in self._many.values())])
        counted = {(listing.folder, listing.suffix) for listing in listings if listing.names_only}
        return [
            FolderListing(folder=name, suffix=suffix, others=others, names_only=True)
            for folder, (_, listers) in self._listed.items()
            if (name := self.name(folder))
            for suffix, leaves in sorted(leaves_of(folder).items())
            if self._is_used(listers, suffix) and (name, suffix) not in counted and (name, suffix) != (".", SUBFOLDERS)
            if (others := tokens(leaf for leaf in leaves if name_in(name, leaf) not in cited))
        ]

    def _is_used(self, listers: set[ListedFolder], suffix: str) -> bool:
        return any(counts(listed, suffix) for listed in listers if self.has_wildcards or not listed.by_make)

    def _inputs(self, written: set[str | None]) -> list[Citation]:
        found = {cited.path: cited for path, cited in self._observed.items() if path in self.read}
        for name, cited in self._said.items():
            # A file on the command line that was seen to be replaced unread is where the output goes.
            if getattr(cited, "how", None) == "declared" or name not in written:
                found[name] = cited.model_copy(update={"how": "observed"}) if name in found else cited
        return list(found.values())

    def _outputs(self, written: dict[str, str | None]) -> list[Citation]:
        changed = (path for path, before in self._mentioned.items() if stamp_of(path) not in (None, before))
        known: dict[str, How] = dict.fromkeys(filter(None, map(self.name, changed)), "inferred")
        for name in self._declared_outputs:
            if self._exists(name):
                known[name] = "declared"
            else:
                self.gaps.append(f"{name} was declared as an output, and was not there afterwards.")
        known |= dict.fromkeys(filter(None, written.values()), "observed")
        if len(known) > STEP_FILES:
            self.gaps.append(f"Only {STEP_FILES:,} of its {len(known):,} outputs are recorded.")
        kept = sorted(known, key=lambda name: name not in self._declared_outputs)[:STEP_FILES]
        return [self._cite(name, OUTPUT, known[name]) for name in kept]

    def _cite(self, name: str, role: str, how: How, *, local: bool = False) -> Citation:
        was_named = name in self._declared_outputs or how == "declared"
        try:
            file = self.places.recorded(name, folders=True)
            cited = self._citer.cite(file, role=role, local=not was_named and (local or self._is_private(name)))
        except CarnetError as error:
            self.gaps.append(f"The version of {name} is unknown: {error.cause}")
            return Citation.model_validate({"path": name, "role": role, "how": how})
        is_program = not file.is_folder and os.access(file.path, os.X_OK)
        return cited.model_copy(update={"how": how} | ({"executable": True} if is_program else {}))

    def _settled(self, citations: list[Citation]) -> list[Citation]:
        """Ready for a record. A copy that the disk would not keep costs the step only that copy."""
        try:
            self._citer.settle()
        except CarnetError as error:
            self.gaps.append(f"Some of its files have no copy: {error.cause}")
            return list(map(self._as_kept, citations))
        return citations

    def _as_kept(self, cited: Citation) -> Citation:
        return cited.model_copy(update={"retained": self._citer.has_copy(cited)})

    def _is_private(self, name: str) -> bool:
        """Nobody chose to put these in a study, and whoever keeps them out of git would not have them shared."""
        with suppress(CarnetError):
            if not Path(self.places.find(name).path).is_relative_to(self._study.notebook.project):
                return True
        return name.startswith(ROOT_MARK) or name in self._ignored

    def _exists(self, name: str, *, as_folder: bool = False) -> bool:
        with suppress(CarnetError):
            return self.places.find(name).is_folder or not as_folder
        return False

    def _names(self, paths: Iterable[str]) -> list[str]:
        return sorted(filter(None, map(self.name, paths)))[:STEP_FILES]


def _names_a_web_client(word: GivenPath) -> bool:
    """A word of a command whose connections are not traced, or the script that it names."""
    text = os.fsencode(word.given)
    script = Path(word.folder, "Makefile" if word.given == "make" else word.given)
    if _RECIPE.search(str(script)) and stamp_of(str(script)):
        with suppress(OSError):
            text = script.read_bytes()
    return bool(_WEB_CLIENT.search(text))


def _leaf_in_print(path: str) -> str:
    return os.fsencode(path.rpartition("/")[2]).decode(errors="backslashreplace")


def _listed(paths: Iterable[str]) -> list[str]:
    real = [os.path.realpath(path).encode(errors="backslashreplace").decode() for path in paths]
    more = [f"and {len(real) - _NAMED_OUTSIDE:,} more"] if len(real) > _NAMED_OUTSIDE else []
    return real[:_NAMED_OUTSIDE] + more


def _files_below(folder: str) -> Iterator[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if is_tool_path(entry.name):
                continue
            if entry.is_file(follow_symlinks=False):
                yield entry
            elif entry.is_dir(follow_symlinks=False) and not is_environment(entry.path):
                yield from _files_below(entry.path)
