"""Whether a cited file still has the bytes that were cited. It is checked on every read and never stored."""

import shlex
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple
from weakref import WeakKeyDictionary

from carnet.base import limits
from carnet.base.credentials import is_credential_name
from carnet.base.errors import CarnetError, NotFound
from carnet.base.own_work import own_work
from carnet.base.progress import Progress, Text, Watcher, unwatched
from carnet.core.files.digests import (
    Digests,
    Member,
    has_anothers_key,
    is_keyed,
    is_plain,
    keyed_form,
    manifest_of,
    members,
    sha256_of,
    undated_folder,
)
from carnet.core.files.manifests import files_in, is_partial
from carnet.core.files.paths import FoundPath, Places
from carnet.core.files.undated import may_be_dated
from carnet.store.held_back import is_listed
from carnet.store.index import Cited
from carnet.store.record import Citation

if TYPE_CHECKING:
    from carnet.core.notebook import Notebook
    from carnet.store.store import Store

Freshness = Literal["unchanged", "changed", "missing", "unverified"]
_NEVER_HERE = "It is private, and this clone has neither the file nor a copy."
_ONLY_A_COPY = "It is private, and this clone has only the notebook's copy."
_ANOTHERS = "It is a credential file, and each person has their own."
_HASHED_BYTES_A_SECOND = 300 * limits.MIB
_AT_ONCE = 1000


class Version(NamedTuple):
    path: str
    size: int | None
    sha256: str | None
    folder: bool

    @classmethod
    def of(cls, cited: "Citation | Cited | Version") -> "Version":
        return cls(cited.path, cited.size, cited.sha256, cited.folder)


class FreshnessCheck(NamedTuple):
    freshness: Freshness
    reason: str = ""

    @property
    def is_exact(self) -> bool:
        """The bytes are equal, dates and all."""
        return self.freshness == "unchanged" and self != REDATED

    @property
    def is_stale(self) -> bool:
        return self.freshness in ("changed", "missing")

    @property
    def was_never_here(self) -> bool:
        return self.freshness == "unverified" and self.reason.startswith((_NEVER_HERE, _ONLY_A_COPY, _ANOTHERS))


REDATED = FreshnessCheck("unchanged", "The same but for its date.")


class _OutOfTime(Exception):
    pass


class Checker:
    """The checks of one read. Each version is looked at once, and what time does not allow is Unverified."""

    def __init__(self, notebook: "Notebook", *, to_the_end: bool = False, watch: Watcher = unwatched) -> None:
        self._notebook = notebook
        allowed = limits.PAGE_CHECK_SECONDS if notebook.store in _background else limits.READ_CHECK_SECONDS
        self._seconds_left = float("inf") if to_the_end else allowed
        """Only checking uses them up, and not what the reader does in between."""
        self._deadline = 0.0
        self._watch = watch
        self._checked: dict[Version, FreshnessCheck] = {}

    def __enter__(self) -> "Checker":
        return self

    def __exit__(self, *_: object) -> None:
        if self._checked:
            self._digests.save()

    def expect(self, paths: Iterable[str]) -> None:
        """Fetch at once what is known of the files that will be checked next."""
        self._digests.expect(paths)

    def check_all(self, cited: Iterable[Citation | Cited | Version]) -> None:
        """Quicker than one by one, for those whose checks will all be asked for."""
        versions = [version for version in dict.fromkeys(map(Version.of, cited)) if version not in self._checked]
        for start in range(0, len(versions), _AT_ONCE):
            with own_work():
                self.expect(version.path for version in versions[start : start + _AT_ONCE])
                for version in versions[start : start + _AT_ONCE]:
                    self._checked[version] = self._attempt(version)

    def check(self, cited: Citation | Cited | Version) -> FreshnessCheck:
        version = Version.of(cited)
        if version not in self._checked:
            with own_work():
                self._checked[version] = self._attempt(version)
        return self._checked[version]

    def check_cited(self, cited: Citation | Cited, study: str) -> FreshnessCheck:
        """Likewise, but a file that stayed with its author is not missing from a clone that never had it."""
        check = self.check(cited)
        if check.freshness in ("unchanged", "changed") or not cited.sha256 or self._digests.has_seen(cited.path):
            return check
        store, version = self._notebook.store, Citation(**Version.of(cited)._asdict(), local=cited.local)
        is_credential = is_credential_name(cited.path.rpartition("/")[2])
        stayed = cited.local or cited.private or is_credential or is_listed(store.layout, study, version.stored_as)
        if not stayed or self.is_found(cited.path):
            return check
        has_copy = not (is_credential or cited.folder) and store.copy_of(study, version)
        reason = _ONLY_A_COPY + self._how_to_put_back(version, study) if has_copy else ""
        if store.layout.stored_file(study, version.stored_as, cited.local).is_file():
            return check._replace(reason=check.reason or reason)
        return FreshnessCheck("unverified", reason or _NEVER_HERE)

    def _how_to_put_back(self, cited: Citation, study: str) -> str:
        uses = [use for use in self._notebook.store.index.citing(path=cited.path) if use.study == study]
        if not (record := next((use.shown_in for use in uses if use.sha256 == cited.sha256), None)):
            return ""
        is_ambiguous = any(use.shown_in == record and use.sha256 != cited.sha256 for use in uses)
        name = cited.stored_as if is_ambiguous else shlex.quote(cited.path)
        return f" To put it back, save what `carnet cat {record[:8]} {name}` prints."

    def is_found(self, path: str) -> bool:
        with suppress(CarnetError):
            return bool(self._places.find(path))
        return False

    def is_missing(self, path: str) -> bool:
        try:
            self._places.find(path)
        except CarnetError as error:
            return isinstance(error, NotFound)
        return False

    def _attempt(self, version: Version) -> FreshnessCheck:
        self._deadline = time.monotonic() + self._seconds_left
        try:
            return self._compare(version)
        except NotFound:
            return FreshnessCheck("missing")
        except CarnetError as error:
            return FreshnessCheck("unverified", str(error))
        except _OutOfTime:
            if background := _background.get(self._notebook.store):
                return background.answer(version)
            return FreshnessCheck("unverified", "The check takes too long for a read. `carnet status` finishes it.")
        finally:
            self._seconds_left = self._deadline - time.monotonic()

    @cached_property
    def _places(self) -> Places:
        return Places(self._notebook)

    @cached_property
    def _digests(self) -> Digests:
        return Digests.of(self._notebook)

    def _compare(self, version: Version) -> FreshnessCheck:
        self._in_time()
        if version.sha256 is None:
            return FreshnessCheck("unverified", "No digest was taken when it was cited.")
        found = self._places.find(version.path)
        if found.is_folder != version.folder:
            return FreshnessCheck("changed", "It is now a folder." if found.is_folder else "It is now a file.")
        if has_anothers_key(version.sha256):
            return FreshnessCheck("unverified", _ANOTHERS)
        if not found.is_folder and is_keyed(version.path, found):
            is_same = self._digests.matches(version.path, found, version.sha256, self._watched)
            return FreshnessCheck("unchanged" if is_same else "changed")
        if found.is_folder and is_partial(self._notebook, version.path, version.sha256):
            return self._compare_part(version)
        return self._compare_whole(version, version.sha256, found)

    def _compare_whole(self, version: Version, cited: str, found: FoundPath) -> FreshnessCheck:
        files = members(self._places, version.path, self._in_time) if found.is_folder else []
        size = sum(member.found.stamp.size for member in files) if found.is_folder else found.stamp.size
        if version.size not in (None, size):
            return self._without_dates(cited, version.path, found, files)
        if found.is_folder:
            sha256 = sha256_of(manifest_of(version.path, files, self._digests, self._watched))
        elif not (sha256 := self._digests.known(version.path, found) or ""):
            self._in_time(size / _HASHED_BYTES_A_SECOND)
            sha256 = self._digests.take(version.path, found, self._watched)
        if cited == (sha256 if is_plain(cited) else keyed_form(sha256)):  # An export keys a credential file's copy too.
            return FreshnessCheck("unchanged")
        check = self._without_dates(cited, version.path, found, files)
        if check.is_stale and any(is_keyed(member.name, member.found) for member in files):
            listed = files_in(self._notebook, version.path, version.sha256)  # Its digest depends on who took it.
            if listed is None or len(listed) == len(files):
                return self._compare_part(version)
        return check

    def _compare_part(self, version: Version) -> FreshnessCheck:
        if (files := files_in(self._notebook, version.path, version.sha256)) is None:
            return FreshnessCheck("unverified", "The list of the files that were read there is not in this notebook.")
        for name, size, sha256 in files:
            self._in_time()
            if has_anothers_key(sha256):
                continue
            try:
                found = self._places.find(name)
            except NotFound:
                return FreshnessCheck("changed", f"{name} is missing.")
            if (
                found.is_folder
                or found.stamp.size != size
                or not self._digests.matches(name, found, sha256, self._watched)
            ):
                return FreshnessCheck("changed", f"{name} has changed.")
        return FreshnessCheck("unchanged")

    def _without_dates(self, cited: str, name: str, found: FoundPath, files: list[Member]) -> FreshnessCheck:
        """The bytes differ, which in a figure may be no more than its date."""
        is_worth_asking = found.is_folder or may_be_dated(name, found.stamp.size)
        if not (is_worth_asking and (before := self._notebook.store.index.undated(cited))):
            return FreshnessCheck("changed")
        if found.is_folder:
            now = undated_folder(files, self._digests, self._watched)
        else:
            now = self._digests.undated(name, found, self._watched)
        return REDATED if now == before else FreshnessCheck("changed")

    def _in_time(self, needed_seconds: float = 0) -> None:
        if time.monotonic() + needed_seconds > self._deadline:
            raise _OutOfTime

    def _watched(self, update: Progress | Text) -> None:
        self._in_time()
        self._watch(update)


class _BackgroundChecks:
    """Finishes the checks that a page had no time for, one after another."""

    def __init__(self, notebook: "Notebook") -> None:
        self._notebook = notebook
        self._waiting: dict[Version, None] = {}
        self._finished: dict[Version, tuple[float, FreshnessCheck]] = {}
        self._checking: Version | None = None
        self._progress: Progress | Text | None = None
        self._wanted = threading.Event()
        threading.Thread(target=self._work, daemon=True).start()

    def answer(self, version: Version) -> FreshnessCheck:
        self._waiting[version] = None
        self._wanted.set()
        at, check = self._finished.get(version, (0.0, FreshnessCheck("unverified")))
        if time.time() - at < limits.RECENT_CHECK_SECONDS:
            return FreshnessCheck(check.freshness, check.reason or f"As of {datetime.fromtimestamp(at):%H:%M:%S}.")
        step, is_next = self._progress, self._checking == version
        share = f" ({step.done / step.total:.0%})" if is_next and isinstance(step, Progress) and step.total else ""
        return FreshnessCheck("unverified", f"The check has not finished{share}.")

    def _work(self) -> None:
        while self._wanted.wait():
            self._wanted.clear()
            with Checker(self._notebook, to_the_end=True, watch=self._note) as checker:
                for version in list(self._waiting):
                    self._checking = version
                    check, self._progress = checker.check(version), None
                    self._finished[version] = time.time(), check
                    del self._waiting[version]

    def _note(self, step: Progress | Text) -> None:
        self._progress = step


_background: "WeakKeyDictionary[Store, _BackgroundChecks]" = WeakKeyDictionary()


def check_in_background(notebook: "Notebook") -> None:
    """For a server: from now on a read waits only a moment for its checks, and a thread finishes the rest."""
    _background[notebook.store] = _BackgroundChecks(notebook)
