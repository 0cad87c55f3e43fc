"""All that one package would hold. The review shows it, and the build writes the same object."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Protocol

from carnet.base.errors import NotFound
from carnet.base.progress import Progress, Watcher
from carnet.core import kinds
from carnet.core.challenges import earlier_challenges
from carnet.core.enclosing_step import WRITTEN_IN
from carnet.core.entries import EXECUTED
from carnet.core.features import provided
from carnet.core.files.paths import ROOT_MARK, Places
from carnet.core.hypotheses import DECIDING, RELATIONS, RESEMBLES, counts_as
from carnet.core.items import CheckedCitation, Item, Related
from carnet.core.notebook import Notebook
from carnet.core.privacy import Privacy
from carnet.core.privacy_listing import grouped
from carnet.core.private_paths import is_under
from carnet.features.comparisons.batches import BATCH
from carnet.features.export.outgoing import Outgoing
from carnet.features.export.rendering.reading import ExportReader, RenderOptions
from carnet.features.export.selection import read_in_batches, select_records
from carnet.features.package.limits import PACKAGE_RUNS
from carnet.features.package.packing import WORDS, Packed, Packer, Standing, Versions, cited_path, names_of_own_files
from carnet.features.package.record import PACKAGES
from carnet.features.package.withholding import Withholding
from carnet.features.runs.history import HISTORY
from carnet.features.runs.run import FOLLOWS
from carnet.features.steps.ancestry import Ancestry, Making
from carnet.features.steps.exports import EXPORTS
from carnet.features.steps.limits import LINEAGE_STEPS
from carnet.features.steps.rerun_job import REMADE
from carnet.features.steps.step import AFTER, INPUT, OUTPUT, Edge
from carnet.store.record import OUTCOME, PART_OF, STUDY, SUPERSEDES, Citation, File, Record

Included = Mapping[tuple[str, str | None], str | None]
"""By its path and digest, where each file is in the package. None for one that stays behind."""
# What a model drafted from a record, the chat that wrote it and its earlier packages say nothing for or against it.
_UNRELATED = frozenset({"source", "turn", "asks", PACKAGES})
# Nor do the later cells of a session, or the other users of a card or a step that a finding only rests on.
_NOT_FROM = _UNRELATED | {AFTER, EXECUTED, kinds.RESULT, WRITTEN_IN}
_MADE_FROM = frozenset({kinds.RESULT, EXECUTED, WRITTEN_IN, PART_OF})
_FEW = 12


class Gathering:
    """A walk along links and cited bytes. It does not pass an excluded record, so what hangs on that alone stays too.

    No bound cuts off an entry: only steps upstream and the single runs of comparisons are counted.
    """

    def __init__(self, notebook: Notebook, findings: Sequence[str], excluded: Collection[str] = ()) -> None:
        self.records: dict[str, Record] = {}
        self.excluded: dict[str, Record] = {}
        self.unreadable: set[str] = set()
        self.made: set[str | None] = set()
        """The digests of the cited files that an observed step wrote."""
        self.steps_cut: set[str] = set()
        self.runs_cut = 0
        self._notebook, self._index = notebook, notebook.index
        self._ancestry = Ancestry(self._index)
        self._steps = self._runs = 0
        self._makers: defaultdict[str, list[str]] = defaultdict(list)
        self._seen = set(findings)
        chosen = self._index.records(findings).values()
        self.editions = {one.id: edition for one in chosen if (edition := edition_of(notebook, one))}
        self.marked = {id for edition in self.editions.values() for id in edition.claims}
        """The claims that a manuscript makes. Each is gathered as a finding is."""
        self._claims = {*findings, *self.marked}
        newest = list(findings)
        while newest:
            read = {record.id: record for batch in read_in_batches(notebook, newest) for record in batch}
            read |= {id: edition.record for id, edition in self.editions.items() if id in read}
            self.unreadable.update(newest - read.keys())
            self.excluded |= {id: record for id, record in read.items() if id in excluded}
            kept = {id: record for id, record in read.items() if id not in excluded and record.kind != STUDY}
            self.records |= kept
            newest = []
            for found in (self._linking_to(kept), *map(self._rested_on, kept.values())):
                for id in found:
                    if id not in self._seen:
                        self._seen.add(id)
                        newest.append(id)
        self._drop_parts_of_the_excluded()
        self.records = dict(sorted(self.records.items(), key=lambda pair: (pair[1].order, pair[0])))

    def behind(self, findings: Sequence[str]) -> list[Record]:
        """What the findings' own numbers came from, nearest first. Each piece of evidence is followed to its end."""
        ends = {record.parent: id for id, record in self.records.items() if record.kind == OUTCOME}
        links = [link for link in reversed(self._index.incoming(findings, *DECIDING)) if not link.superseded]
        evidence = sorted(links, key=lambda link: link.rel != "supports")
        found: dict[str, Record] = {}
        for start in (*findings, *(link.source for link in evidence)):
            reached = [start]
            for id in reached:
                if id in self.records and id not in found:
                    found[id] = record = self.records[id]
                    reached += [link.to for link in record.links if link.rel in _MADE_FROM]
                    reached += [*self._makers[id], *filter(None, [ends.get(id)])]
        return list(found.values())

    def printed(self) -> Iterator[str]:
        """The files that a manuscript's values are taken from: it cites each, and so does a value that it uses."""
        for record in (edition.record for edition in self.editions.values()):
            used = (self.records[link.to] for link in record.links if link.to in self.records)
            yield from {cited.path for one in used for cited in one.citations} & {one.path for one in record.citations}

    def _linking_to(self, records: dict[str, Record]) -> Iterator[str]:
        for link in self._index.incoming(records):
            unrelated = _UNRELATED if link.target in self._claims else _NOT_FROM
            if link.rel in unrelated or link.rel in (RESEMBLES, EXPORTS) or link.source in self._seen:
                continue
            if link.rel == SUPERSEDES and link.target in self._claims:
                self._claims.add(link.source)
            if link.kind == "run" and records[link.target].kind == BATCH:
                self._runs += 1
                if self._runs > PACKAGE_RUNS:
                    self.runs_cut += 1
                    continue
            elif link.rel in (FOLLOWS, HISTORY) and records[link.target].parent:
                continue  # A comparison's later turn comes with its own batch, or not at all.
            yield link.source

    def _rested_on(self, record: Record) -> Iterator[str]:
        for link in record.links:
            # Evidence may bear on other claims too, which are other findings.
            if link.rel not in _UNRELATED and (link.rel not in RELATIONS or record.id in self._claims):
                yield link.to
        for cited, making in ((file, one) for file in record.citations for one in self._makings(record, file)):
            self.made.add(cited.sha256)
            self._makers[record.id].append(making.work.id)
            if making.work.id in self._seen:
                continue
            if self._steps < LINEAGE_STEPS:
                self._steps += 1
                yield making.work.id
            else:
                self.steps_cut.add(making.work.id)

    def _makings(self, record: Record, cited: Citation) -> list[Making]:
        """The step that wrote what it cites or read. For a folder, each that wrote a file there."""
        if cited.role not in (None, INPUT):
            return []
        making = self._ancestry.maker(cited, before=record.order)
        if making := making or (None if cited.role else self._ancestry.maker(cited)):
            return [making]
        inside = self._ancestry.writings_in(self._notebook, cited) if cited.folder else []
        return list({one.work.id: one for one in map(self._ancestry.making, inside) if one}.values())

    def _drop_parts_of_the_excluded(self) -> None:
        """An entry may link straight to a comparison's run or card, which must not outlast its exclusion."""
        gone = set(self.excluded)
        while gone := {id for id, record in self.records.items() if record.parent in gone}:
            for id in gone:
                del self.records[id]


class Contents:
    def __init__(
        self,
        notebook: Notebook,
        findings: Sequence[str],
        *,
        without_records: Collection[str],
        without_files: Collection[str],
        include: Collection[str],
        arguments: bool,
        watch: Watcher,
    ) -> None:
        watch(Progress("Gathering the evidence"))
        self.notebook = notebook
        self.gathered = Gathering(notebook, findings, without_records)
        self.records = records = self.gathered.records
        if lost := [id for id in findings if id not in records]:
            raise NotFound(f"The finding {lost[0]} can no longer be read.", "Run `carnet verify`.")
        selected = select_records(notebook, records.keys(), title="")
        of_studies = notebook.store.index.records([id for id in selected.ids() if id not in records])
        included = [*include, *names_of_own_files(records.values(), include)]
        studies = {records[id].study for id in findings}
        printed = {path for path in self.gathered.printed() if not is_under(path, without_files)}
        privacy = Privacy(notebook, "package", included, studies=studies, records=records.keys(), printed=printed)
        self.outgoing = outgoing = Outgoing(selected, privacy)
        self.versions = Versions(notebook, outgoing.judge(records.values(), lambda *_: False), privacy)
        self.files = Packer(privacy, without_files, watch).pack(
            self.versions.found.values(), self.gathered.behind(findings)
        )
        self.records = records = outgoing.records(records)
        every = outgoing.records(dict(sorted(of_studies.items()))) | records
        self.withholding = Withholding(every, outgoing, arguments=arguments, folders=_folders(notebook))
        self.withheld = [(every[id], held) for id, held in outgoing.lines.items() if id in every]
        """The records whose text is not as it is stored, and why."""
        self._by_version = {(one.version.path, one.version.sha256): one for one in self.files}
        self._own = {one.sha256: one for one in self.files if one.name and not one.version.in_project}

        first = self.withholding.title(records[findings[0]])
        self.title = first if len(findings) == 1 else f"{first}, and {len(findings) - 1:,} more"
        self.selected = replace(outgoing.selected, title=f"Evidence package: {self.title}")
        self._first = findings
        reader = ExportReader(self.selected, replace(self.options, watch=watch))
        self.studies = list(reader.items(self.selected.studies))
        self.items = {item.id: item for item in reader.items(id for id, one in records.items() if not one.parent)}
        """The records that are a part of no other, oldest first, as the reviewer will see them."""
        self.findings = list(reader.items(findings))

    @property
    def options(self) -> RenderOptions:
        """Not kept, as they refer back to all this, which would then stay in memory beside the next review's."""
        shown = RenderOptions(address=self._address, edit=self._edited, first=self._first, name_outsiders=False)
        return replace(shown, outgoing=self.outgoing)

    @cached_property
    def included(self) -> Included:
        return {version: one.name if one.standing == "as-cited" else None for version, one in self._by_version.items()}

    @cached_property
    def pages(self) -> dict[str, tuple[str, str]]:
        """For each finding that has a page of its own, such as a manuscript, that page's name and its HTML."""
        private = {record.id for record, held in self.withheld if held.reason == "private-study"}
        records = {id: record for id, record in self.records.items() if id not in private}
        whole, pages = records.keys() - self.outgoing.lines.keys(), {}
        for id, edition in sorted(self.gathered.editions.items()):
            if html := edition.page(records, whole, self.included, self.withholding.title, self.withholding.of):
                apart = f"-{id[:8]}" * (len(self.gathered.editions) > 1)
                pages[id] = f"{edition.record.kind}{apart}.html", html
        return pages

    def all_items(self, kind: str | None = None) -> Iterator[Item]:
        """Parts too. An outcome is told in its job."""
        ids = (id for id, record in self.records.items() if record.kind != OUTCOME and kind in (None, record.kind))
        return ExportReader(self.selected, self.options).items(ids)

    def standings(self) -> Counter[Standing]:
        return Counter(one.standing for one in self.files)

    def files_in_words(self) -> str:
        counts = self.standings()
        return ", ".join(f"{counts[key]:,} {words.lower()}" for key, words in WORDS.items() if counts[key]) or "none"

    def claims_in(self, finding: str) -> list[Item]:
        """Those that a manuscript's sentences are marked with, and that are here."""
        edition = self.gathered.editions.get(finding)
        return [self.items[id] for id in edition.claims if id in self.items] if edition else []

    def evidence_on(self, claim: str) -> list[tuple[Item, Related]]:
        """Each entry that bears on a claim and still stands, with its link. An item lists only the newest."""
        return self._evidence.get(claim, [])

    def file_name(self, file: Packed) -> str:
        """Its path, and which version it is where there are several, in the order that they were first cited."""
        digests = self._digests[path := file.version.path]
        return f"{path} (version {digests.index(file.version.sha256) + 1} of {len(digests)})" if digests[1:] else path

    def edge_name(self, edge: Edge) -> str:
        packed = self._by_version.get((edge.path, edge.sha256))
        return self.file_name(packed) if packed else edge.path

    def was_written(self, path: str, sha256: str | None) -> bool:
        """Whether an observed step made this version: by itself, as a copy of it, or within a folder."""
        if sha256 is None:
            return False
        uses = self.notebook.store.index.citing(sha256=sha256, of_any_date=True)
        is_output = any(cited.role in (OUTPUT, REMADE) and cited.path == path for cited in uses)
        return is_output or sha256 in self.gathered.made or (path, sha256) in self.versions.in_written_folders

    def by_folder(self) -> list[tuple[str, list[Packed]]]:
        """The files, with many of one folder and standing as one row. What is not here as cited comes first."""
        rows: list[tuple[str, list[Packed]]] = []
        for standing in reversed(WORDS):
            files = [one for one in self.files if one.standing == standing]
            for name, group in grouped(files, lambda one: (one.version.path, one.note, bool(one.secret)), _FEW):
                is_folder = name.endswith("/")
                rows += [(name, group)] if is_folder else [(self.file_name(one), [one]) for one in group]
        return rows

    @cached_property
    def _digests(self) -> dict[str, list[str | None]]:
        found: dict[str, list[str | None]] = {}
        for path, sha256 in self.versions.found:
            found.setdefault(path, []).append(sha256)
        return found

    @cached_property
    def left_out(self) -> defaultdict[str, Counter[str]]:
        """For each claim, how many entries count towards its status and are not here, by their relation."""
        found: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for link in self.notebook.store.index.incoming(self.items):
            if link.rel in RELATIONS and not link.superseded and link.source not in self.records:
                found[link.target][counts_as(link.rel, link.kind, link.outcome)] += 1
        for claim, ids in self.earlier_challenges.items():
            found[claim].update("challenges" for id in ids if id not in self.records)
        return found

    @cached_property
    def earlier_challenges(self) -> dict[str, list[str]]:
        """For each correction, the entries that challenge what it corrects, whether they are here or not."""
        index = self.notebook.store.index
        corrections = (link.source for link in index.links_from(self.items, SUPERSEDES) if not link.superseded)
        return {id: [one.entry.id for one in earlier_challenges(index, id)] for id in corrections}

    @cached_property
    def _evidence(self) -> dict[str, list[tuple[Item, Related]]]:
        found: dict[str, list[tuple[Item, Related]]] = {}
        for item in self.items.values():
            for link in () if item.superseded_by else item.links:
                if link.rel != SUPERSEDES:
                    found.setdefault(link.id, []).append((item, link))
        return found

    def _packed(self, file: Citation | File) -> Packed | None:
        if isinstance(file, File):
            return self._own.get(file.sha256)
        return self._by_version.get((cited_path(file), file.sha256))

    def _address(self, study: str, file: Citation | File) -> str | None:
        return packed.name if (packed := self._packed(file)) else None

    def _edited(self, item: Item) -> Item:
        return self.withholding.item(item.model_copy(update={"citations": list(map(self._cited, item.citations))}))

    def _cited(self, cited: CheckedCitation) -> CheckedCitation:
        """To its reader, a file is retained if the package has it. A check's reason speaks of the author's machine."""
        packed = self._packed(cited)
        is_here = bool(packed and packed.standing == "as-cited")
        reason = "" if packed and packed.name else "not in this package"
        return cited.model_copy(update={"retained": is_here, "local": False, "reason": reason})


def _folders(notebook: Notebook) -> dict[str, str]:
    roots = {folder: ROOT_MARK + name for name, folder in Places(notebook).roots.items()}
    named = {str(Path.home()): "~"} | roots | {str(notebook.project): "."}
    return {folder: name for folder, name in named.items() if folder != "/"}


class Edition(Protocol):
    """A finding in the project's files, such as a manuscript. Its feature provides `edition_of_KIND`."""

    record: Record
    """The finding, with citations and links for all that it rests on now."""
    claims: list[str]
    """The ids of the claims that its sentences are marked with, in reading order."""

    def gaps(self, included: Included) -> list[str]: ...

    def page(
        self,
        records: Mapping[str, Record],
        whole: Collection[str],
        included: Included,
        title_of: Callable[[Record], str],
        masked: Callable[[str], str],
    ) -> str | None:
        """HTML that lies beside index.html. `whole` are the records of which nothing is held back."""


def edition_of(notebook: Notebook, record: Record) -> Edition | None:
    return next((make(notebook, record) for make in provided(f"edition_of_{record.kind}")), None)
