"""What may leave: for git, an export or a package, decided when it would leave. docs/privacy.md states the rule.

    privacy = Privacy(notebook, "git", include=["data/sample.csv"])
    for record, line, files in privacy.judge(records):    # Written already, or about to be.
        ...
    blocks = Listing.of(judged).blocks()                  # For a review: core/privacy_listing.py.

Whoever leaves a retained file out of a study that goes as it is stored says so with `store.held_back.declare`.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from carnet.base import disk
from carnet.base.command_keys import keys_in_command
from carnet.base.errors import NotAllowed, NotFound
from carnet.base.model import strings_in
from carnet.base.secrets import UNSEARCHABLE, Secret, known_keys, scanner, unmistakable
from carnet.core.features import Quotes
from carnet.core.files.paths import Places
from carnet.core.ignored import Ignored
from carnet.core.kinds import ENTRY_KINDS, RESULT, UNSEEN, kind_named, quotes_of
from carnet.core.notebook import Notebook
from carnet.core.private_data import OWN, Derived, Evidence, PrivateData, is_picture
from carnet.core.private_paths import Held, Reason, is_under
from carnet.core.typed_keys import typed_keys
from carnet.core.typed_rows import pasted_rows, rows_in, with_notices
from carnet.store.index import Cited
from carnet.store.journal import Stamp
from carnet.store.packed import legible
from carnet.store.reading import every_record
from carnet.store.record import OUTCOME, PART_OF, Citation, File, Record
from carnet.store.store import Store

__all__ = ["Destination", "Held", "Judged", "JudgedFile", "Privacy", "own_name", "recorded_names", "why"]

Destination = Literal["git", "export", "package"]
_BATCH = 5_000
_LONG_ID = re.compile(r"(?<=^records/\w{8})\w+")
_SHORT_ID = 8
_WHY: dict[Reason, str] = {
    "ignored": "Git ignores it.",
    "data-root": "It lies in a data root.",
    "was-private": "It was private once: ignored, in a data root, or made from such data by a step since redacted.",
    "untracked": "Git does not track {source}, and no hook would notice if you ignored it.",
    "private-study": "It is in another study, which is private: {source}.",
    "credential": "It is a credential file.",
    "secret": "It holds a likely secret: {detail}.",
    "made-from": "It was made from {source}, which is held back.",
    "saved-object": "It was made from {source}, and is no text, table or figure, so it may hold that data unseen.",
    "old-keys": "Its step read {source}, which has changed since, so it may hold a key that no scan knows.",
    "digest": "It has a digest of {source}, from which a short secret could be guessed.",
    "quotes": "It may repeat {source}, which is held back.",
}
# A review is made again at its approval, and a file that has not been touched since need not be read again.
_scanned: "WeakKeyDictionary[Store, dict[Path, tuple[object, Secret | None]]]" = WeakKeyDictionary()


class JudgedFile(NamedTuple):
    file: Citation | File
    name: str
    """What a person includes it by: its path, or for a record's own file `records/ID/NAME`."""
    copy: Path | None
    """Where the notebook has its bytes, if it has."""
    held: Held | None
    is_from_outside: bool = False
    derived: Derived | None = None
    """Known only of a file that was scanned."""


class Judged(NamedTuple):
    record: Record
    line: Held | None
    """Why its own line may not go as it is: it `quotes` held-back data, holds a `secret` or a `digest` of one, or is
    in a private study."""
    files: list[JudgedFile]


def included_as(places: Places, typed: str | Path) -> str:
    """The name that a path is included by, outside the project too."""
    try:
        return places.name_of(typed)
    except NotAllowed:
        return places.outside_name(typed)


def recorded_names(notebook: Notebook, typed: Iterable[str | Path]) -> list[str]:
    """What a person typed to include, as `Privacy` takes it: paths, `records/…`, or the ids of records."""
    places, names = Places(notebook), []
    for one in map(str, typed):
        name = _LONG_ID.sub("", one.rstrip("/")) if one.startswith("records/") else included_as(places, one)
        is_known = name.startswith(("records/", "../")) or notebook.index.citing(path=name)
        if not (is_known or notebook.store.index.citing(under=name)):
            try:
                places.find(name)
            except NotFound:
                if len(one) >= _SHORT_ID and notebook.store.index.ids_starting(one, 1):
                    name = own_name(notebook.record(one))
                elif not any(is_under(source, [name]) for source in _uncited_sources(notebook)):
                    raise NotFound(f"{one!r} names no file, folder or record to include.") from None
        names.append(name)
    return names


def _uncited_sources(notebook: Notebook) -> Iterator[str]:
    """The paths that only a mark names. Their files may be long gone."""
    for record in every_record(notebook.store.layout, notebook.store.layout.studies()):
        yield from strings_in([_unseen(record, "private"), *pasted_rows(record).values()])
        for file in _files_of(record):
            yield from strings_in([getattr(file, mark, None) for mark in ("origin", "private", "repeats")])


def why(held: Held, name: str = "") -> str:
    """As a sentence about the file or record of that name."""
    if name and held.source != name and held.reason in ("ignored", "data-root", "was-private", "credential"):
        return f"It is a copy of {held.source}, which is held back."
    if held.reason == "secret" and held.detail.startswith(UNSEARCHABLE):
        return f"It may hold a secret: it has {held.detail}."
    also = f" {_WHY['secret']}" if held.detail and held.reason != "secret" else ""
    return (_WHY[held.reason] + also).format(**held._asdict())


def caution(derived: Derived) -> str:
    """As a sentence about a file that goes."""
    if derived.repeats:
        return f"It repeats rows of {derived.repeats}, which is private."
    unsearched = " It may repeat its rows: not all of that data could be searched." * derived.is_unsearched
    return f"It was made from {derived.source}, which is private.{unsearched}"


class Privacy:
    """Its answers are as of its making, so make one for each piece of work."""

    def __init__(
        self,
        notebook: Notebook,
        destination: Destination,
        include: Collection[str] = (),
        *,
        studies: Collection[str] | None = None,
        records: Collection[str] | None = None,
        printed: Collection[str] = (),
        ignored: type[Ignored] = Ignored,
    ) -> None:
        """`include` holds recorded paths of files or folders, and `records/ID` for a record's line and own files.

        With `studies`, those that were asked for, the records of any other stay unless it is shared or included.
        With `records`, those that leave, only their citations let a file go. `printed` is as in `Evidence`.
        With `Untracked` as `ignored`, all that git could come to ignore is private.
        """
        self._open_studies = None if studies is None else {*studies, *notebook.store.layout.tracking.shared()}
        self.notebook, self.destination, self.include = notebook, destination, frozenset(include)
        self._index = notebook.refreshed()
        leaves = partial(_leaves, records, self._open_studies, self.include)
        evidence = None if destination == "git" else Evidence(leaves, printed)
        self._data = PrivateData(notebook, self.include, evidence, ignored)
        self.guessable: dict[str, str] = {}
        """The plain digests of credential files among what it has judged, each with that file's path."""
        self._known: dict[str, _Work] = {}
        self._found_rows: dict[str, dict[str, str]] = {}
        """By record, the pasted rows that a search finds now, which its own mark may lack."""
        self._counts_more_as_ignored = ignored is not Ignored
        self._read: dict[str, Held | None] = {}
        self._scanned = _scanned.setdefault(notebook.store, {})

    def judge(
        self,
        records: Iterable[Record],
        *,
        secrets: bool = True,
        scanned: Callable[[Record, Citation | File], bool] = lambda record, file: True,
    ) -> Iterator[Judged]:
        """In order. Without `secrets` nothing is scanned, which is far quicker. `scanned` chooses among the files."""
        remaining = iter(records)
        while batch := list(islice(remaining, _BATCH)):
            self._learn(batch)
            # What is being written has just been searched, and a file may have been ignored since anything else was.
            unsearched = (one for one in batch if one.digest or self._counts_more_as_ignored)
            self._found_rows |= rows_in(self.notebook, unsearched, self._data.paths)
            typed = self._learn_typed_keys(batch) if secrets else {}
            lines = (legible(record).model_dump_json().encode() + b"\n" for record in batch)
            found = typed | {secret.line - 1: secret.kind for secret in self.scan(lines)} if secrets else {}
            for place, record in enumerate(batch):
                name = own_name(record)
                if held := self._of_private_study(record):
                    yield Judged(record, held, [JudgedFile(file, name, None, held) for file in _files_of(record)])
                    continue
                secret = Held("secret", name, found[place]) if place in found and name not in self.include else None
                files = [
                    self._file(record, file, secret, scan=secrets and scanned(record, file))
                    for file in _files_of(record)
                ]
                repeats = self._quoted(record) or next(iter(self.pasted(record).values()), self._digest_in(record))
                line = repeats._replace(detail=secret.detail) if repeats and secret else repeats or secret
                yield Judged(record, line, files)

    def _quoted(self, record: Record) -> Held | None:
        return self.read_by(record) if self.quoted_fields(record) and own_name(record) not in self.include else None

    def pasted(self, record: Record) -> dict[str, Held]:
        """By place, its texts that stay for a row in them."""
        places = {} if own_name(record) in self.include else self._found_rows.get(record.id, {}) | pasted_rows(record)
        return {place: Held("quotes", table) for place, table in places.items() if not is_under(table, self.include)}

    def _digest_in(self, record: Record) -> Held | None:
        text = record.model_dump_json() if self.guessable and own_name(record) not in self.include else ""
        return next((Held("digest", source) for digest, source in self.guessable.items() if digest in text), None)

    def _of_private_study(self, record: Record) -> Held | None:
        is_open = _is_open(record.study, own_name(record), self._open_studies, self.include)
        return None if is_open else Held("private-study", _name_to_include(record.study))

    def read_by(self, record: Record) -> Held | None:
        """The held-back data that the work of this record read, if any, as the reason for what repeats it."""
        if record.id not in self._known:
            self._learn([record])
        reached, seen = [record.id], {record.id}
        for id in reached:
            if id in self._read:
                held = self._read[id]
            else:
                held = self._data.read_by(id) or self._data.rows_read_by(id)
                held = held or (self._data.changed_credentials(id) if self._known[id].is_unmasked else None)
                further = [one for one in self._known[id].through if one in self._known and one not in seen]
                reached += further
                seen.update(further)
            if held:
                self._read[id] = self._read[record.id] = Held("quotes", held.source)
                return self._read[id]
        self._read |= dict.fromkeys(reached)
        return None

    def quoted_fields(self, record: Record) -> list[str]:
        """Those that would repeat what its work read, as `Quotes` names them."""
        if not (quotes := self._known[record.id].quotes) or quotes.unless(record):
            return []
        filled = {"*": True, "title": record.title, "body": record.body, **record.data, **record.texts}
        return [name for name in quotes.fields if filled.get(name)]

    def without_quotes(self, record: Record, notice: str) -> Record:
        """A judged record with the notice in place of each such text, and without such data."""
        record = with_notices(record, dict.fromkeys(self.pasted(record), notice))
        if not self._quoted(record):
            return record
        quotes, fields = self._known[record.id].quotes, set(self.quoted_fields(record))
        title = record.title if fields.isdisjoint(["*", "title"]) else record.title and f"Held-back {record.kind}"
        if quotes and "*" in fields:
            kept = {name: value for name, value in record.data.items() if name in quotes.keeps}
            content = {"title": title, "body": notice, "texts": {}, "data": kept}
            return record.model_copy(update=content)
        data = {name for name, value in record.data.items() if name not in fields or isinstance(value, str)}
        return record.model_copy(
            update={
                "title": title,
                "body": notice if quotes and "body" in quotes.fields else record.body,
                "texts": {name: notice if name in fields else text for name, text in record.texts.items()},
                "data": {name: notice if name in fields else one for name, one in record.data.items() if name in data},
            }
        )

    def members(self, record: Record, files: Iterable[Citation]) -> list[Held | None]:
        """For the files of a folder that a judged record cites."""
        self._data.learn(uses := [as_cited(record, cited) for cited in files])
        return list(map(self._data.of, uses))

    def derived(self, sha256: str | None) -> Derived | None:
        """For a judged file that goes: the private data that it was made from, if any."""
        return self._data.derived(sha256)

    def cites_only_aggregates(self, record: Record) -> bool:
        self.read_by(record)
        return all(cited.sha256 and self._data.is_aggregate(cited.sha256) for cited in record.citations)

    def has_private_rows(self, record: Record, path: str | None = None) -> bool:
        """Of a card, or of a file that it cites: whether that is held back, and is not known to hold only results."""
        [judged] = self.judge([record], secrets=False)
        if path is not None:
            files = (one for one in judged.files if one.name == path and one.held)
            return any(not self._data.is_result(one.file.sha256) for one in files)
        if not self._quoted(record) or is_marked_aggregate(record):
            return False
        held = [one for one in judged.files if one.held]
        return not (held and all(self._data.is_result(one.file.sha256) for one in held))

    def secret_in(self, path: Path, name: str) -> Held | None:
        """Only including the file itself lets a secret go, and not including its folder."""
        secret = None if name in self.include else self.first_secret(path, name)
        return Held("secret", name, str(secret)) if secret else None

    def first_secret(self, path: Path, name: str) -> Secret | None:
        with disk.explained(f"read {name}"):
            stamp = Stamp.of(path.stat()), self.keys
            if path not in self._scanned or self._scanned[path][0] != stamp:
                self._scanned[path] = stamp, next(self.scan(path), None)
        return self._scanned[path][1]

    @cached_property
    def keys(self) -> frozenset[str]:
        return known_keys(self.notebook.project)

    @cached_property
    def scan(self) -> Callable[[Path | Iterable[bytes]], Iterator[Secret]]:
        return scanner(self.keys)

    def _learn_typed_keys(self, records: Sequence[Record]) -> dict[int, str]:
        """By place, those whose command has a key, as format 1 left some unmasked. Its output may repeat the key.

        It also learns the keys that were known when they were typed.
        """
        commands = {place: one.data.get("command") for place, one in enumerate(records) if one.format == 1}
        typed = {place: keys_in_command(list(strings_in(words))) for place, words in commands.items() if words}
        once_known = (key for record in records for key in typed_keys(record))
        if new := set(unmistakable(chain(*typed.values(), once_known))) - self.keys:
            self.keys |= new
            self.scan = scanner(self.keys)
        return {place: "a key in its command" for place, keys in typed.items() if keys}

    def _file(self, record: Record, file: Citation | File, secret: Held | None, *, scan: bool) -> JudgedFile:
        layout, use = self.notebook.store.layout, as_cited(record, file)
        held = self._data.of(use)
        if isinstance(file, Citation):
            copy = layout.stored_file(record.study, file.stored_as, file.local) if file.retained else None
        else:
            copy = layout.stored_file(record.study, file.stored_as)
            held = held or self._own_file(record, file, use.path, secret)
        copy = copy if copy and copy.is_file() else None
        held = held or (self.secret_in(copy, use.path) if copy and scan else None)
        if not (held or use.path in self.include) and (
            getattr(file, "holds_key", False) or self._data.was_seen_with_a_key(use)
        ):
            held = Held("secret", use.path, "a key that was in your environment or a credential file")
        is_given = record.kind == "attachment" and isinstance(file, File)
        derived = self.derived(use.sha256) if scan and not held else None
        return JudgedFile(file, use.path, copy, held, is_given and not hasattr(file, "origin"), derived)

    def _own_file(self, record: Record, file: File, name: str, secret: Held | None) -> Held | None:
        if is_under(name, self.include):
            return None
        quotes = self._known[record.id].quotes
        is_reply = record.kind == OUTCOME or (quotes and quotes.files and not kind_named(record.kind).is_job)
        if secret and is_reply:  # A raw reply has the key in pieces, which no scan finds.
            return secret._replace(source=name)
        if quotes and quotes.files and not is_picture(file.name):
            return self.read_by(record)
        is_untraced = record.kind == "attachment" and name.startswith("records/")
        return self._data.paths.named_like(file.name) if is_untraced else None

    def _learn(self, records: Sequence[Record]) -> None:
        """These, and the records whose reading counts as theirs."""
        found = {record.id: record for record in records if record.id not in self._known}
        newest = list(found.values())
        links: dict[str, list[str]] = {}
        while newest:
            for record in newest:
                through = (PART_OF, *(kind_named(record.kind).quotes or Quotes()).through)
                links[record.id] = [link.to for link in record.links if link.rel in through or "*" in through]
                links[record.id] += strings_in(_unseen(record, "step"))
            ends = self._index.incoming([one.id for one in newest if kind_named(one.kind).quotes], PART_OF)
            wanted = {link.source for link in ends if link.kind == OUTCOME and link.leads_further}
            reading = {one.id: (kind_named(one.kind).quotes or Quotes()).parts for one in newest}
            for link in ends:
                links[link.target] += [link.source] * (link.kind in reading[link.target])
            wanted.update(id for record in newest for id in links[record.id])
            newest = list(self._index.records([id for id in wanted if not (id in found or id in self._known)]).values())
            found |= {record.id: record for record in newest}
        for id, record in sorted(found.items(), key=lambda pair: (pair[1].kind == OUTCOME, UNSEEN in pair[1].data)):
            job = self._known.get(record.parent or "") if record.kind == OUTCOME else None
            quotes = job.quotes if job else quotes_of(record)
            if self._is_cited_aggregate(record):
                quotes, links[id] = None, []
            self._known[id] = _Work(quotes, links[id], bool(quotes and record.format == 1 and record.digest))
            if quotes and own_name(record) not in self.include and (held := self._uncited(record, quotes)):
                self._data.read_uncited[id] = held
            if job and record.citations:  # What a step read is known only at its end.
                job.through.append(id)
        self._data.learn(uses := [as_cited(one, file) for one in found.values() for file in _files_of(one)])
        self.guessable |= {str(use.sha256): source for use in uses if (source := self._data.guessable(use))}

    def _is_cited_aggregate(self, record: Record) -> bool:
        """It goes where a table that a step made would go."""
        if self.destination == "git" or not is_marked_aggregate(record):
            return False
        return any(link.kind in ENTRY_KINDS for link in self._index.incoming([record.id], RESULT))

    def _uncited(self, record: Record, quotes: Quotes) -> Held | None:
        if record.redacted and self._data.was_private(record.study, record.id):
            return Held("quotes", own_name(record))
        if record.redacted and record.format == 1:  # Release 0.1 kept no note of what it had read.
            return self._data.paths.any_present
        repeated = (source for file in record.files for source in strings_in(getattr(file, "repeats", None)))
        if source := next((source for source in repeated if not is_under(source, self.include)), None):
            return Held("quotes", source)
        if UNSEEN in record.data and not self._was_observed(_unseen(record, "step")):
            then = _unseen(record, "private")
            if then and not is_under(then, self.include):
                return Held("quotes", then)
            if held := self._data.paths.any_present:
                return held
        if not record.citations and isinstance(name := record.data.get(quotes.source or ""), str):
            return self._data.paths.named_like(name)
        return self._data.paths.any_present if quotes.unseen(record) else None

    def _was_observed(self, step: str | None) -> bool:
        """Whether it has ended, and cites all that it read."""
        if not (step and step in self._known and (quotes := self._known[step].quotes)):
            return False
        ends = self._index.records([one.source for one in self._index.incoming([step], PART_OF) if one.kind == OUTCOME])
        return any(end.outcome == "completed" and not (end.redacted or quotes.unseen(end)) for end in ends.values())


def _is_open(study: str, name: str, studies: Collection[str] | None, include: frozenset[str]) -> bool:
    return studies is None or study in studies or not include.isdisjoint([_name_to_include(study), name])


def _leaves(
    records: Collection[str] | None, studies: Collection[str] | None, include: frozenset[str], use: Cited
) -> bool:
    return (records is None or use.record in records) and _is_open(
        use.study, _name_to_include(use.shown_in), studies, include
    )


def _name_to_include(id: str) -> str:
    return f"records/{id[:_SHORT_ID]}"


def is_marked_aggregate(record: Record) -> bool:
    """Whether its table came by no path, and was found to have no private rows."""
    source = record.data.get(UNSEEN)
    return isinstance(source, dict) and bool(source.get("aggregate"))


def _unseen(record: Record, name: str) -> str | None:
    source = record.data.get(UNSEEN)
    return next(strings_in(source.get(name)), None) if isinstance(source, dict) else None


class _Work(NamedTuple):
    quotes: Quotes | None
    through: list[str]
    """The records whose reading counts as its own."""
    is_unmasked: bool
    """Whether it is in format 1, which did not mask the values of a credential file."""


def own_name(record: Record) -> str:
    """What a person includes a record by. An outcome goes by its job."""
    return _name_to_include(record.parent if record.kind == OUTCOME and record.parent else record.id)


def name_of(record: Record, file: File) -> str:
    """An attachment goes by the place that it came from, if that is on record."""
    return str(getattr(file, "origin", None) or f"{own_name(record)}/{file.name}")


def _files_of(record: Record) -> list[Citation | File]:
    return [*record.citations, *record.files]


def as_cited(record: Record, file: Citation | File) -> Cited:
    head = record.id, record.parent, record.kind, record.study
    if isinstance(file, Citation):
        return Cited(*head, file.path, file.size, file.sha256, file.folder, file.role, file.local, file.private)
    mark = next(strings_in(getattr(file, "private", None)), None)
    return Cited(*head, name_of(record, file), file.size, file.sha256, False, OWN, private=mark)
