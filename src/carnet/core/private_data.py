"""Which bytes are private data: by their path now or earlier, as a copy of private data, or as derived from it."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple

from carnet.base.credentials import credential_files
from carnet.base.errors import CarnetError
from carnet.base.own_work import own_work
from carnet.base.progress import unwatched
from carnet.core import kinds
from carnet.core.files.digests import Digests, is_plain, keyed_form
from carnet.core.files.paths import ROOT_MARK
from carnet.core.ignored import Ignored
from carnet.core.notebook import Notebook
from carnet.core.private_paths import Held, PrivatePaths, Reason, folders_of, is_credential, is_under
from carnet.store import once_private
from carnet.store.index import Cited
from carnet.store.record import stored_name
from carnet.views.media import medium_of

if TYPE_CHECKING:
    from carnet.core.made_files import RowSearch

_READ = (None, "input")
WRITTEN = ("output", "remade")
OWN = "own"
"""The role of a record's own file."""


class Derived(NamedTuple):
    """Of a file that goes although it was made from private data."""

    source: str
    repeats: str | None = None
    """The private file of which it has rows."""
    is_unsearched: bool = False
    """Whether some of that data is gone, or the budget of the search was spent on other files."""

    @property
    def may_repeat(self) -> bool:
        return bool(self.repeats) or self.is_unsearched


class Evidence(NamedTuple):
    """For a destination that a person reviews, which takes the results that were cited."""

    leaves: Callable[[Cited], bool]
    """Whether the citing record goes there."""
    printed: Collection[str] = ()
    """The paths of the files whose values a manuscript that goes there prints."""


def is_picture(name: str) -> bool:
    return medium_of(name) in ("image", "pdf")


class PrivateData:
    """It learns only what lies upstream of the citations that it is given, so one record costs little."""

    def __init__(
        self,
        notebook: Notebook,
        include: Collection[str],
        evidence: Evidence | None = None,
        ignored: type[Ignored] = Ignored,
    ) -> None:
        self._notebook, self._include, self._evidence = notebook, include, evidence
        self._index, self._layout = notebook.store.index, notebook.store.layout
        self.paths = paths = PrivatePaths(notebook, include, ignored)
        self._places, self._ignored, self._by_path = paths.places, paths.ignored, paths.judged
        self._by_digest: dict[str, Held] = {}
        self._data_of_results: dict[str, str] = {}
        """By digest, what was made from private data and is not held back for that, with that data's path."""
        self._aggregates: dict[str, bool] = {}
        self._derived: dict[str, Derived] = {}
        self._uses: defaultdict[str, list[Cited]] = defaultdict(list)
        self._by_record: defaultdict[str, list[Cited]] = defaultdict(list)
        self._members: dict[Cited, list[Cited]] = {}
        self._released: set[str] = set()
        self._of_credentials: dict[str, str] = {}
        self._with_keys: dict[str, set[str | None]] = {}
        self._first_cited: dict[str | None, list[str]] = {}
        self._seen: set[Cited] = set()
        self._asked: set[str] = set()
        self._local: dict[str, set[str]] = {}
        self._listed: dict[str, frozenset[str]] = {}
        self.read_uncited: dict[str, Held] = {}
        """By record, the private data that it may have read without citing it. To be filled before it is learnt."""

    @own_work()
    def learn(self, citations: Iterable[Cited]) -> None:
        """Their records need not be written yet. Git is asked once, about all paths that are new."""
        new = list(self._with_upstream(citations))
        self._keep_in_mind(self._in_private_places(new))
        digests = dict.fromkeys(use.sha256 for use in new if use.sha256)
        for digest in digests:
            self._judge_bytes(digest)
        for folder in (use for use in new if use.folder and use.sha256):
            if source := next(filter(None, map(self.guessable, self._members[folder])), None):
                self._of_credentials[str(folder.sha256)] = source
                self._by_digest.setdefault(str(folder.sha256), Held("digest", source))
            held = (self.of(member) for member in self._members[folder])
            if first := next((one for one in held if one and one.reason != "credential"), None):
                self._by_digest.setdefault(str(folder.sha256), first._replace(reason="quotes"))
        self._follow_steps({use.record for use in new})

    def private_now(self, uses: Collection[Cited]) -> dict[Cited, str]:
        """Those to mark, each with the path of the private data. It looks at nothing upstream."""
        members = {use: self._listed_in(use) for use in uses if use.folder}
        placed = self._in_private_places([*uses, *(member for listed in members.values() for member in listed)])
        sources = {}
        for use in uses:
            inside = [member for member in members.get(use, ()) if member in placed]
            if use in placed:
                sources[use] = use.path
            elif inside:
                sources[use] = inside[0].path
                self._keep_in_mind(inside)
            elif _may_be_a_copy(use) and (held := self._copy_of(use)) and not self._was_made(use):
                sources[use] = held.source
        return sources

    def remember(self, uses: Iterable[Cited]) -> None:
        """Those of these, and of their folders' files, that lie in a private place now stay private."""
        unmarked = [use for use in uses if use.private != use.path]
        members = (member for use in unmarked if use.folder for member in self._listed_in(use))
        self._keep_in_mind(self._in_private_places([*unmarked, *members]))

    def of(self, use: Cited) -> Held | None:
        if (use.path, use.folder) not in self._by_path:
            self.learn([use])
        held = self._by_path[use.path, use.folder]
        if held and held.reason == "credential":
            return held
        if use.sha256 in self._released or is_under(use.path, self._include):
            return None
        return held or self._by_digest.get(use.sha256 or "") or self._marked(use)

    def read_by(self, record: str) -> Held | None:
        """The first private data among what a record read. A credential file is none: its values are masked."""
        found = (self.of(use) for use in self._by_record.get(record, ()) if use.role in _READ)
        return next((held for held in found if held and held.reason != "credential"), self.read_uncited.get(record))

    @own_work()
    def rows_read_by(self, record: str) -> Held | None:
        """The data behind a table that a step read and that goes as evidence. What the step printed is none."""
        read = (
            use.sha256 for use in self._by_record.get(record, ()) if use.role == "input" and not is_picture(use.path)
        )
        rows = (
            digest for digest in read if digest and digest in self._data_of_results and not self.is_aggregate(digest)
        )
        return next((Held("made-from", self._data_of_results[digest]) for digest in rows), None)

    @own_work()
    def derived(self, digest: str | None) -> Derived | None:
        """For bytes that go. It searches the data that they were made from."""
        if not (self._evidence and digest and digest in self._data_of_results):
            return None
        if digest not in self._derived:
            is_unsearched = self._row_search.is_spent or not all(place for _, place in self._data_behind(digest))
            name, place = self._viewable(digest) or ("", None)
            repeats = self._row_search.repeated_in(name, place, self._data_behind(digest)) if place else None
            self._derived[digest] = Derived(self._data_of_results[digest], repeats, is_unsearched)
        return self._derived[digest]

    @cached_property
    def _row_search(self) -> "RowSearch":
        from carnet.core.made_files import RowSearch

        return RowSearch()

    def guessable(self, use: Cited) -> str | None:
        """The credential file whose secrets could be guessed from this digest: its own, a copy's or its folder's."""
        return self._of_credentials.get(str(use.sha256)) if self.of(use) else None

    def was_seen_with_a_key(self, use: Cited) -> bool:
        """Whether the first record to cite these bytes found a key in them, which may be unknown by now."""
        others = (one.record for one in self._uses.get(use.sha256 or "", ()) if one.record != use.record)
        if not (use.size and any(others)):
            return False
        if use.sha256 not in self._first_cited:
            self._first_cited[use.sha256] = [one.record for one in self._index.citing(sha256=use.sha256)[:1]]
        first = self._first_cited[use.sha256]
        for id, record in self._index.records([id for id in first if id not in self._with_keys]).items():
            self._with_keys[id] = {cited.sha256 for cited in record.citations if cited.holds_key}
        return any(use.sha256 in self._with_keys.get(id, ()) for id in first)

    def changed_credentials(self, record: str) -> Held | None:
        """A credential file that it read, whose values of that time can no longer be looked for."""
        for use in self._by_record.get(record, ()):
            held = self.of(use) if use.role == "input" else None
            if held and held.reason == "credential" and not self._holds(use.path, use.sha256):
                return held
        return None

    def _in_private_places(self, uses: Collection[Cited]) -> set[Cited]:
        """A credential file is not among them: its name says what it is."""
        self._by_path |= {(use.path, False): None for use in uses if _has_no_place(use)}
        self.paths.judge({(use.path, use.folder) for use in uses})
        return {use for use in uses if (held := self._by_path[use.path, use.folder]) and held.reason != "credential"}

    def _keep_in_mind(self, uses: Iterable[Cited]) -> None:
        """A notebook that is read-only is still judged. What git did not say for certain is not kept."""
        names = defaultdict(set)
        for use in uses if self._ignored.is_certain else ():
            if not (use.private or use.path.startswith(ROOT_MARK) or self._is_listed(use)):
                names[use.study].add(once_private.name_of(use.path, use.sha256))
        for study in names.keys() & self._layout.studies() if names else ():
            with suppress(OSError):
                once_private.add(self._layout, study, names[study])

    def _is_listed(self, use: Cited) -> bool:
        return self.was_private(use.study, use.path, use.sha256)

    def was_private(self, study: str, name: str, sha256: str | None = None) -> bool:
        """Of a file's version, or of the work of a record that was redacted."""
        if study not in self._listed:
            self._listed[study] = once_private.listed(self._layout, study)
        return bool(listed := self._listed[study]) and once_private.name_of(name, sha256) in listed

    def _marked(self, use: Cited) -> Held | None:
        source = use.private or (use.path if self._is_listed(use) else None)
        if source is None or any(is_under(name, self._include) for name in (source, self.paths.names_of(source)[-1])):
            return None
        return Held("quotes" if use.folder and source != use.path else "was-private", source)

    @own_work()
    def _holds(self, path: str, sha256: str | None) -> bool | None:
        """None if it cannot be read."""
        with suppress(CarnetError):
            return Digests.of(self._notebook).matches(path, self._places.find(path), sha256, unwatched)
        return None

    def _with_upstream(self, citations: Iterable[Cited]) -> Iterator[Cited]:
        """Also each citation of the same bytes, the files of each folder, and all that their steps read."""
        waiting = list(citations)
        while waiting:
            if (use := waiting.pop()) in self._seen:
                continue
            self._seen.add(use)
            self._by_record[use.record].append(use)
            yield use
            if use.sha256:
                self._uses[use.sha256].append(use)
                waiting += self._index.citing(sha256=use.sha256) if use.size and self._is_new(use.sha256) else ()
            if use.role in WRITTEN and self._is_new(use.record):
                waiting += self._index.citations([use.record])
            if use.folder:
                waiting += self._members.setdefault(use, self._listed_in(use))
            for folder in () if _has_no_place(use) else folders_of(use.path):
                waiting += self._index.citing(path=folder) if self._is_new(f"{folder}/") else ()

    def _is_new(self, question: str) -> bool:
        before = len(self._asked)
        self._asked.add(question)
        return len(self._asked) > before

    def _listed_in(self, folder: Cited) -> list[Cited]:
        for local in (False, True):
            manifest = self._layout.stored_file(folder.study, stored_name(folder.sha256 or "", "list.jsonl"), local)
            with suppress(OSError, ValueError, KeyError, TypeError), manifest.open("rb") as lines:
                return [self._member(folder, row) for row in map(json.loads, lines)]
        return []

    def _member(self, folder: Cited, row: dict[str, Any]) -> Cited:
        path = f"{folder.path}/{row['path']}"
        was_private = folder.private == path or (folder.private == folder.path and path not in self._ignored.tracked)
        mark = path if was_private else None
        return folder._replace(path=path, size=row["size"], sha256=row["sha256"], folder=False, private=mark)

    def _judge_bytes(self, digest: str) -> None:
        uses = self._uses[digest]
        if is_plain(digest) and any(use.size for use in uses) and (source := self._credential_with(digest)):
            self._of_credentials[digest] = source
        is_made = any(use.role == "output" for use in uses)
        is_figure = is_made and any(is_picture(use.path) for use in uses) and self._is_cited(digest)
        if is_figure or self._is_included(digest):
            self._released.add(digest)
            return
        if not any(use.size for use in uses):
            return
        found = {use: self._by_path[use.path, use.folder] or self._marked(use) or self._was_local(use) for use in uses}
        # A run that files a copy of its own script in an ignored folder does not make the script private.
        readers = (use.record for use, held in found.items() if use.role == "input" and not held)
        is_copied = not {use.record for use in uses if use.role == "output"}.isdisjoint(readers)
        private = [held for use, held in found.items() if held and not (is_copied and use.role == "output")]
        private += [Held("credential", self._of_credentials[digest])] if digest in self._of_credentials else []
        if private:
            self._by_digest[digest] = min(private, key=lambda held: (not self._by_path.get((held.source, False)), held))
        elif not is_made and any(map(_may_be_a_copy, uses)) and (held := self._copy_of(uses[0])):
            self._by_digest[digest] = held
            self._keep_in_mind(uses)

    def _credential_with(self, digest: str) -> str | None:
        """A credential file that has these bytes, or had them when it was cited or copied."""
        uses = self._uses[digest]
        named = (name for use in uses if not use.folder for name in (use.path, use.private or ""))
        if source := next(filter(is_credential, named), None):
            return source
        if keyed := self._index.citing(sha256=keyed_form(digest)):
            return keyed[0].path
        return next((path for path in self._credentials.get(uses[0].size, ()) if self._holds(path, digest)), None)

    @cached_property
    @own_work()
    def _credentials(self) -> dict[int | None, list[str]]:
        """Those that are there now, by size."""
        by_size: dict[int | None, list[str]] = defaultdict(list)
        for file in credential_files(self._notebook.project):
            if (name := str(file.relative_to(self._notebook.project))) not in self._ignored.tracked:
                with suppress(OSError):
                    by_size[file.stat().st_size].append(name)
        return by_size

    def _is_included(self, digest: str) -> bool:
        return any(is_under(use.path, self._include) for use in self._uses[digest])

    def _is_cited(self, digest: str) -> bool:
        """As evidence, and by a record that goes: it is not enough that a step which goes wrote or read it.

        A version that was accepted in place of a cited one is evidence too. One accepted further up is not.
        """
        if not self._evidence:
            return False
        accepted = {(use.parent, use.path) for use in self._uses[digest] if use.kind == kinds.ACCEPTANCE and use.parent}
        cited = self._index.citations([claim for claim, _ in accepted]) if accepted else []
        uses = [*self._uses[digest], *(use for use in cited if (use.record, use.path) in accepted)]
        chosen = (use for use in uses if use.role is None or _is_named(use))
        return any(map(_is_named, uses)) and any(map(self._evidence.leaves, chosen))

    def _is_printed_aggregate(self, digest: str) -> bool:
        if not (self._evidence and any(use.path in self._evidence.printed for use in self._uses[digest])):
            return False
        return self._is_small_aggregate(digest)

    def is_aggregate(self, digest: str) -> bool:
        """Whether they are a small table of results: a step made them from private data, without its rows."""
        if digest not in self._aggregates:
            self._aggregates[digest] = any(self._data_behind(digest)) and self._is_small_aggregate(digest)
        return self._aggregates[digest]

    def is_result(self, digest: str | None) -> bool:
        """Whether a step made them, from no private data or as an aggregate. Git may still ignore them."""
        steps = {use.record for use in self._uses.get(digest or "", ()) if use.role in WRITTEN}
        return bool(digest and steps) and (not any(map(self.read_by, steps)) or self.is_aggregate(str(digest)))

    def _is_small_aggregate(self, digest: str) -> bool:
        from carnet.core.made_files import is_aggregate

        name, place = self._viewable(digest) or ("", None)
        return bool(place and is_aggregate(name, place, self._data_behind(digest)))

    def _viewable(self, digest: str) -> tuple[str, Path | None] | None:
        """A name under which a person could see what these bytes hold, and where they are."""
        from carnet.core.made_files import is_viewable

        uses = [use for use in self._uses[digest] if not use.folder and (use.role != OWN or _is_named(use))]
        place = next(filter(None, map(self._place_of, uses)), None)
        return next(((use.path, place) for use in uses if is_viewable(use.path, place)), None)

    def _place_of(self, use: Cited) -> Path | None:
        """A retained copy, or else the file itself if it has not changed."""
        stored = stored_name(use.sha256 or "", use.path)
        copies = (self._layout.stored_file(use.study, stored, local) for local in (False, True))
        if copy := next(filter(Path.is_file, copies), None):
            return copy
        return self._places.where(use.path) if not _has_no_place(use) and self._holds(use.path, use.sha256) else None

    def _data_behind(self, digest: str) -> Iterator[tuple[str, Path | None]]:
        """The private files that these bytes were made from, however far upstream, each as it was read."""
        reached, steps = [digest], set[str]()
        seen = {digest}
        for made in reached:
            for step in dict.fromkeys(use.record for use in self._uses[made] if use.role in WRITTEN):
                for use in self._by_record[step] if step not in steps else ():
                    if use.role in _READ and not use.folder and (read := use.sha256 or use.path) not in seen:
                        seen.add(read)
                        reached.append(read)
                        if (held := self.of(use)) and held.reason in ("ignored", "data-root", "was-private"):
                            yield use.path, self._place_of(use)
                steps.add(step)
        if not steps.isdisjoint(self.read_uncited):
            yield from self.paths.present_files()

    def _was_local(self, use: Cited) -> Held | None:
        """A citation is local, with or without a copy, if git ignored the file then, as on another branch."""
        stored = stored_name(use.sha256 or "", "list.jsonl" if use.folder else use.path)
        is_local = use.local or (stored in self._local_files(use.study) and use.role != OWN)
        return Held("ignored", use.path) if is_local and use.path not in self._ignored.tracked else None

    def _local_files(self, study: str) -> set[str]:
        if study not in self._local:
            self._local[study] = {path.name for path in self._layout.files_folder(study, local=True).glob("*")}
        return self._local[study]

    def _copy_of(self, use: Cited) -> Held | None:
        """A private file with the same bytes, which no record need have cited.

        One that cannot be read, such as behind a link out of the project, counts if its size and ending are the same.
        """
        for path in self.paths.of_size(use.size) if use.size and use.path not in self._ignored.tracked else ():
            is_same = self._holds(path, use.sha256)
            if is_same or (is_same is None and PurePosixPath(path).suffix == PurePosixPath(use.path).suffix):
                return self.paths.at(path)
        return None

    def _was_made(self, use: Cited) -> bool:
        return bool(self._index.citing(sha256=use.sha256, role="output"))

    def _follow_steps(self, records: set[str]) -> None:
        """What a step made from private data is private too, unless it is a picture or goes as evidence.

        What is made from such evidence alone goes with it, unless it is a saved object.
        """
        while records:
            for dump, source in self._with_old_keys(record := records.pop()):
                if dump not in self._by_digest:
                    self._by_digest[dump] = Held("old-keys", source)
                    records.update(use.record for use in self._uses[dump] if use.role in _READ)
            held = self.read_by(record)
            if not (data := held.source if held else self._behind_evidence(record)):
                continue
            read = {use.sha256 for use in self._by_record[record] if use.role not in (*WRITTEN, OWN)}
            for made in (use for use in self._by_record[record] if use.role in WRITTEN):
                if not (digest := made.sha256) or not made.size or digest in read or digest in self._by_digest:
                    continue
                if reason := self._why_it_stays(made, digest, is_from_evidence=not held):
                    self._by_digest[digest] = Held(reason, data)
                elif not (made.folder or digest in self._data_of_results or self._is_included(digest)):
                    self._data_of_results[digest] = data
                else:
                    continue
                records.update(use.record for use in self._uses[digest] if use.role in _READ)

    def _behind_evidence(self, record: str) -> str | None:
        """The private data behind a file that it read and that goes, a picture apart."""
        read = (use for use in self._by_record[record] if use.role in _READ and use.sha256 in self._data_of_results)
        return next((self._data_of_results[str(use.sha256)] for use in read if not is_picture(use.path)), None)

    def _why_it_stays(self, made: Cited, digest: str, *, is_from_evidence: bool) -> Reason | None:
        if is_picture(made.path):
            return None
        if is_from_evidence or self._is_cited(digest):
            return None if made.folder or self._viewable(digest) else "saved-object"
        return None if self._is_printed_aggregate(digest) else "made-from"

    def _with_old_keys(self, record: str) -> Iterator[tuple[str, str]]:
        """What a step wrote after reading a credential file that has changed since, each with that file's path.

        No scan knows those values any more. But from format 2 on, a file was copied only if it held none of them.
        """
        uses = self._by_record[record]
        made = {use.sha256 for use in uses if use.role in WRITTEN and use.size and not is_picture(use.path)}
        if made and (held := self.changed_credentials(record)):
            for step in self._index.records([record]).values():
                made -= {cited.sha256 for cited in step.citations if cited.retained and step.format > 1}
                made -= {use.sha256 for use in uses if use.role == "input"}
                yield from ((digest, held.source) for digest in made if digest)


def _has_no_place(use: Cited) -> bool:
    return use.role == OWN and use.path.startswith("records/")


def _is_named(use: Cited) -> bool:
    """Whether someone chose it as evidence, and it is not merely what a job used or a plan meant to."""
    return use.kind in (*kinds.ENTRY_KINDS, "attachment") or (use.kind == kinds.CARD and not use.parent)


def _may_be_a_copy(use: Cited) -> bool:
    """Whether a person gave it, as evidence, cases or a dataset. No step then says where it came from."""
    return not use.folder and (use.role is None or _is_named(use))
