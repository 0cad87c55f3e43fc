"""Journal lines from another notebook, taken over byte for byte so that their digests and heads still verify.

A line joins its writer's journal here if the line that it follows is in it. Otherwise it goes to an excerpt beside
that journal, which `verify` reports as such, and which is removed once the journal holds all of its lines.
"""

import hashlib
import io
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO, BinaryIO, cast

from carnet.base import disk, limits
from carnet.base.errors import BadInput
from carnet.base.progress import Progress
from carnet.core import kinds
from carnet.core.files.digests import sha256_of
from carnet.core.items import title_of
from carnet.core.studies import imported_ids
from carnet.features.export.archive import safe_name
from carnet.features.importers.documents import Damaged
from carnet.features.importers.intake import Intake, counted_as
from carnet.features.importers.source import Source
from carnet.store import held_back, journal, once_private
from carnet.store.erase import erase
from carnet.store.journal import Line
from carnet.store.layout import EXCERPT, JournalName
from carnet.store.line import claimed_digest, gist, same_record, tombstone
from carnet.store.problems import problem_of
from carnet.store.record import PRUNING, REDACTION, STUDY, Record
from carnet.store.retention import FileBatch
from carnet.store.store import NOTICE

_BATCH = 2_000
_BATCH_BYTES = 4 * limits.MIB
_NEVER_HAD = "The notebook that was backed up never had some files or texts, such as a colleague’s that git left out."
_NOT_IN_THE_SOURCE = "Some files or texts are not in the source: they were held back from it, or never reached it."


class StudyImport:
    """One study's folder. It is read twice: first for what decides about other lines, then line by line."""

    def __init__(
        self, intake: Intake, study: str, folder: Source, local: Source | None, redacted: set[str], *, is_backup: bool
    ) -> None:
        """`local` is the `local/` of the notebook that the study is in."""
        self.study = study
        self.digests: set[str] = set()
        """Of the source's lines."""
        self.turns: set[str] = set()
        """Those that are new here."""
        self.hid_some = False
        """Whether the source holds content that is redacted here."""
        self._intake = intake
        self._is_backup = is_backup
        self._folder = folder
        self._copies = [folder / "files", *([local / "files" / study] if local else [])]
        self._store = intake.notebook.store
        self._redacted = redacted
        self._held: defaultdict[str, set[str]] = defaultdict(set)  # The digests in each journal here.
        self._taken: dict[str, int] = {}  # The hash of the gist of each record that this import accepted.
        self._readable: set[str] = set()  # The ids whose content is on the disk here.
        self._pruned_here: set[str] = set()
        self._pruned_there: set[str] = set()
        self._held_back: set[str] = set()  # The files and records that the source says it lacks.
        self._lacking: set[str] = set()  # Those of them that this notebook lacks too.
        self._seen_files: set[str] = set()
        self._files = FileBatch(self._store.layout)
        self._waiting: defaultdict[JournalName, list[bytes]] = defaultdict(list)
        self._new: list[str] = []
        # What was written here is never removed on another notebook's word, so imports list what they brought.
        self._brought = self._store.layout.local("imported", study)

    def run(self) -> None:
        journals = [(JournalName(self.study, name), self._folder / "journal" / name) for name in self._journal_names()]
        self._read_own_journals()
        self._held_back = self._names_listed_in(held_back.FOLDER)
        self.is_new = not self._held
        self._target = self._intake.into(self.study, self._survey(journals))
        try:
            for name, file in journals:
                with self._intake.item(file):
                    for batch in _batches(self._sound_lines(name, file)):
                        self._take(name, file, batch)
        finally:
            self._files.discard()
        if not self._intake.dry_run:
            self._tidy()
            held_back.declare(self._store.layout, self.study, self._store.writer, self._lacking)
            if private := self._names_listed_in(once_private.FOLDER):
                once_private.add(self._store.layout, self.study, private)
        if self._lacking:
            self._intake.note(f"{_NEVER_HAD if self._is_backup else _NOT_IN_THE_SOURCE} Their digests are on record.")
        if any(self._incomplete_excerpts()):
            self._intake.note("Some journals are here only in part. Importing their whole study completes them.")

    def _names_listed_in(self, folder: str) -> set[str]:
        names = set()
        for listed in (lists := self._folder / folder).names(".jsonl"):
            with self._intake.item(lists / listed), (lists / listed).opened() as opened:
                names |= held_back.names_in(_buffered(opened))
        return names

    def _journal_names(self) -> list[str]:
        names = (name for name in (self._folder / "journal").names(".jsonl") if name[0] != ".")
        return sorted(names, key=lambda name: (name.endswith(EXCERPT), name))

    def _read_own_journals(self) -> None:
        layout = self._store.layout
        for name, _ in layout.journals([self.study]):
            with journal.reading(layout.journal(name)) as (file, stamp):
                for line in journal.lines(file, stamp.size):
                    if (record := line.record) and record.study == self.study:
                        self._held[name.file].add(record.digest)
                        self._pruned_here.update(record.pruned_files)
                        if not record.redacted:
                            self._readable.add(record.id)

    def _survey(self, journals: list[tuple[JournalName, Source]]) -> str:
        """Note the source's redactions and prunings, and give the study's title."""
        first, renames, targets, is_later = None, [], set(), False
        marks = [f'"{kind}"'.encode() for kind in (STUDY, kinds.RENAME, REDACTION, PRUNING)]
        marks[0] = b'"kind":' + marks[0]  # Every line has a field named "study".
        for _, file in journals:
            with suppress(Damaged), file.opened() as opened:  # The second reading names it.
                is_later |= journal.holds_a_later_format(buffered := _buffered(opened))
                for record in _records_holding(buffered, file.size(), marks, self.study):
                    self._pruned_there.update(record.pruned_files)
                    if record.id == self.study:
                        first = first or record
                    elif record.kind == kinds.RENAME and record.parent == self.study and record.title:
                        renames.append(record)
                    elif record.kind == REDACTION and record.parent:
                        targets.add(record.parent)
        if is_later:
            raise BadInput(f"Study {self.study} holds a later format.", "Upgrade Carnet to import it.")
        brought = imported_ids(self._intake.notebook, self.study)
        ours = self._store.index.records(targets - self._redacted - brought)
        self._redacted |= targets - ours.keys()
        renames = [rename for rename in renames if rename.id not in self._redacted]
        named = max(renames, key=lambda rename: rename.order, default=None if self.study in self._redacted else first)
        return title_of(named) if named else self.study

    def _sound_lines(self, name: JournalName, file: Source) -> Iterator[tuple[Line, Record]]:
        above, size = {""}, file.size()
        with file.opened() as opened:
            for line in journal.lines(_buffered(opened), size):
                if line.number % _BATCH == 0:
                    self._intake.watch(Progress("Reading a journal", line.offset, size, "bytes"))
                if problem := problem_of(name, line):
                    if not problem.harmless:
                        self._intake.damaged(f"{file}:{line.number}", problem.message)
                        above.add(claimed_digest(line.raw) or "")
                elif record := line.record:
                    if record.prev not in above and not name.is_excerpt:
                        self._intake.damaged(f"{file}:{line.number}", "The line that came before this one is missing.")
                    above.add(record.digest)
                    yield line, record
        self.digests |= above

    def _take(self, name: JournalName, file: Source, batch: list[tuple[Line, Record]]) -> None:
        here = self._store.index.records([record.id for _, record in batch if record.id not in self._taken])
        writer = safe_name(name.file.removesuffix(EXCERPT).removesuffix(".jsonl"))
        for line, record in batch:
            with self._intake.item(f"{file}:{line.number}"):
                if self._admits(record, here.get(record.id)):
                    self._place(writer, line, record, is_new=record.id not in here)
        self._write()

    def _admits(self, record: Record, ours: Record | None) -> bool:
        if record.kind == REDACTION and record.parent and record.parent not in self._redacted:
            raise Damaged(
                f"It redacts {record.parent}, which was written in this notebook, so it was left out."
                f" If you agree, run `carnet redact {record.parent}`."
            )
        if record.redacted and record.id not in self._redacted:
            if ours is None and record.id not in self._held_back:
                raise Damaged("This line's content was removed, and no redaction records that.")
            return ours is None or ours.redacted
        is_taken = record.id in self._taken and self._taken[record.id] != self._gist(record)
        if is_taken or (ours and not same_record(ours, record)):
            raise Damaged(f"The id {record.id} is already that of a different record, so this one was left out.")
        return True

    def _gist(self, record: Record) -> int:
        return hash(gist(record, redacted=record.id in self._redacted))

    def _place(self, writer: str, line: Line, record: Record, *, is_new: bool) -> None:
        if record.id not in self._taken:
            self._taken[record.id] = self._gist(record)
            self._target.count(counted_as(record), new=is_new)
            if is_new:
                self._new.append(record.id)
                self.turns.update([record.id] if record.kind == "turn" and record.id not in self._redacted else [])
        raw = line.raw.strip() + b"\n"
        if record.id in self._redacted:
            self.hid_some |= not record.redacted
            raw = tombstone(raw)
        else:
            pruned = set() if is_new else self._pruned_here
            for stored in record.stored_files - self._seen_files - pruned:
                self._keep(stored)
            for stored in {cited.stored_as for cited in record.citations if cited.local and cited.retained} - pruned:
                if self._copy_of(stored).is_file():
                    self._keep(stored, local=True)
        whole = self._held[f"{writer}.jsonl"]
        file = f"{writer}.jsonl" if not record.prev or record.prev in whole else writer + EXCERPT
        if record.redacted and record.id not in self._redacted:  # So that the whole line can still take its place.
            file = writer + EXCERPT
            self._lacking.add(record.id)
        if record.digest not in whole and record.digest not in self._held[file]:
            self._held[file].add(record.digest)
            self._waiting[JournalName(self.study, file)].append(raw)

    def _copy_of(self, stored: str) -> Source:
        places = [folder / stored for folder in self._copies]
        return next((place for place in places if place.is_file()), places[0])

    def _keep(self, stored: str, *, local: bool = False) -> None:
        self._seen_files.update(() if local else [stored])
        file = self._copy_of(stored)
        if self._files.holds(self.study, stored, local=local) or (stored in self._pruned_there and not file.is_file()):
            return
        if stored in self._held_back and not file.is_file():
            self._lacking.add(stored)
            return
        with self._intake.item(file):
            if self._intake.dry_run:
                sha256_of(self._checked_chunks(file))
            else:
                self._store.prepare()
                self._files.add(self.study, stored, self._checked_chunks(file), local=local)

    def _checked_chunks(self, file: Source) -> Iterator[bytes]:
        digest = hashlib.sha256()
        for chunk in self._intake.watched(file):
            digest.update(chunk)
            yield chunk
        if not file.name.startswith(digest.hexdigest()):
            raise Damaged("This file was changed after it was written, so it was left out.")

    def _write(self) -> None:
        waiting, new, self._waiting, self._new = self._waiting, self._new, defaultdict(list), []
        if self._intake.dry_run:
            return
        self._files.settle()
        if new:
            self._store.prepare()
            disk.make_folder(self._brought.parent)
            with disk.opened(self._brought, os.O_WRONLY | os.O_APPEND | os.O_CREAT) as descriptor:
                disk.write_all(descriptor, "".join(f"{id}\n" for id in new).encode())
        for name, lines in waiting.items():
            self._store.adopt(name, lines)
        if waiting and (self._folder / "journal" / NOTICE).is_file():
            self._store.give_notice(self.study)

    def _tidy(self) -> None:
        layout = self._store.layout
        for file in {file for file in self._held if file.endswith(EXCERPT)} - set(self._incomplete_excerpts()):
            layout.inside("studies", self.study, "journal", file).unlink(missing_ok=True)
        if withdrawn := self._readable & self._redacted:
            erase(layout, self.study, withdrawn)
            self._intake.note("Some records that an earlier import brought are now redacted, as in their source.")

    def _incomplete_excerpts(self) -> Iterator[str]:
        for file, digests in self._held.items():
            if file.endswith(EXCERPT) and not digests <= self._held.get(file.removesuffix(EXCERPT) + ".jsonl", set()):
                yield file


def _buffered(file: IO[bytes]) -> BinaryIO:
    """zipfile's own reading of lines is slow."""
    return io.BufferedReader(cast("io.RawIOBase", file), disk.CHUNK_BYTES)


def _records_holding(file: BinaryIO, size: int, marks: list[bytes], study: str) -> Iterator[Record]:
    for mark in marks:
        for line in journal.lines(file, size, holding=mark):
            if line.record and line.record.study == study:
                yield line.record


def _batches(lines: Iterable[tuple[Line, Record]]) -> Iterator[list[tuple[Line, Record]]]:
    batch, size = [], 0
    for line, record in lines:
        batch.append((line, record))
        size += len(line.raw)
        if len(batch) >= _BATCH or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch
