"""What a step's output rests on, for the walk of `core/standing.py`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from carnet.base.credentials import is_credential_name
from carnet.base.errors import CarnetError
from carnet.base.own_work import own_work
from carnet.base.wording import counted
from carnet.core.enclosing_step import WRITTEN_IN
from carnet.core.files.freshness import Version
from carnet.core.files.manifests import files_in
from carnet.core.files.paths import Places
from carnet.core.notebook import Notebook
from carnet.core.privacy import as_cited
from carnet.core.standing import NOT_CHECKED, Ground, Node, Reason, Standing
from carnet.features.steps.ancestry import Ancestry, Making, Work
from carnet.features.steps.exports import grounds_of_export, shown_by
from carnet.features.steps.inner_entries import read_only_after
from carnet.features.steps.listings import FolderListing, listings_in, with_folders
from carnet.features.steps.step import INPUT, OUTPUT, STEP, saw_every_input
from carnet.store.index import Cited
from carnet.store.record import Citation, is_id

ADDED = "added"
"""The cause of a file that is new in a folder that a step listed."""
SHRUNK = "shrunk"
"""The cause of a folder that has lost files whose names, and nothing else, a step read."""
_REMEDY = "carnet update"
_AT_ONCE = 100
_INCOMPLETE = "Carnet may not have seen every file that a step beneath it read"


def made_by(standing: Standing, versions: Sequence[Version]) -> Iterator[tuple[Version, Ground]]:
    written = standing.index.cited_as(OUTPUT, (version.sha256 for version in versions))
    unmade = (version.path for version in versions if version.sha256 and version.sha256 not in written)
    outputs = standing.index.paths_cited_as(OUTPUT, unmade)
    standing.shared(_Steps).ancestry.expect(written)
    for version in versions:
        if version.folder or version.sha256 in written:
            yield from ((version, node) for node in _makers_of(standing, version))
        elif version.path in outputs and (other := standing.index.citing(path=version.path, role=OUTPUT, part_of=STEP)):
            text = f"{version.path}: A step writes it, but none wrote this version, so its data is not followed"
            yield version, Reason(cause=NOT_CHECKED, text=text, record=other[-1].shown_in)


def _makers_of(standing: Standing, version: Version) -> Iterator[Node]:
    ancestry = standing.shared(_Steps).ancestry
    if written := ancestry.writing(version):
        yield _output(written)
    elif version.folder:
        yield from map(_output, ancestry.writings_in(standing.notebook, version))


def rests_on(standing: Standing, node: Node) -> list[Ground]:
    """A part is the path of an output, or a record written inside the step. Any other stands for the whole step."""
    return standing.shared(_Steps).grounds(node)


def _made_again(standing: Standing, work: Work, claim: str) -> list[Node]:
    """Once a later step has made the same files, a claim that reports this one rests on whichever last made each."""
    ancestry, links = standing.shared(_Steps).ancestry, standing.index.links_from([claim], WRITTEN_IN)
    nodes = [
        _output(written) if written and written.path == output.path else Node(work.id, output.path)
        for output in ([] if any(link.target == work.id for link in links) else work.cited(OUTPUT))
        for written in [ancestry.writing(output)]
    ]
    return nodes if any(node.id != work.id for node in nodes) else []


class NewFiles:
    """Those that a step would have read, had they been there. Each folder is looked at once for a step."""

    def __init__(self, notebook: Notebook) -> None:
        self._notebook, self._places = notebook, Places(notebook)
        self._names: dict[str, set[str] | None] = {}
        self._found: dict[tuple[str, str], list[str]] = {}

    def of(self, work: Work, listing: FolderListing) -> list[str]:
        if (key := (work.id, str(listing))) not in self._found:
            self._found[key] = []
            if work.id not in self._names:
                self._names[work.id] = self._cited_by(work)
            with suppress(CarnetError):  # The files that it read there say what has become of the folder.
                if (names := self._names[work.id]) is not None:
                    self._found[key] = listing.new_in(self._places.find(listing.folder).path, names)
        return self._found[key]

    def gone_from(self, listing: FolderListing) -> int:
        with suppress(CarnetError):
            return listing.gone_from(self._places.find(listing.folder).path) if listing.names_only else 0
        return 0

    def _cited_by(self, work: Work) -> set[str] | None:
        names = [cited.path for cited in work.outcome.citations]
        for part in (cited for cited in work.outcome.citations if cited.partial):
            if (files := files_in(self._notebook, part.path, part.sha256)) is None:
                return None
            names += (file.name for file in files)
        return with_folders(names)


class _Steps:
    """It keeps what each node rests on, and only the last few steps' records, which are far larger."""

    def __init__(self, standing: Standing) -> None:
        self.standing = standing
        self.ancestry, self.new_files = Ancestry(standing.index), NewFiles(standing.notebook)
        self._grounds: dict[Node, list[Ground]] = {}
        self._level: Sequence[Node] = ()
        self._recent: dict[str, _Step] = {}

    def grounds(self, node: Node) -> list[Ground]:
        """They are found together with those of the other steps that the walk is looking at."""
        if node not in self._grounds:
            others = () if self._level is self.standing.level else self.standing.level
            self._level, nodes = self.standing.level, dict[str, list[Node]]()
            for one in (node, *(one for one in others if self.standing.heads[one.id].kind == STEP)):
                nodes.setdefault(one.id, []).append(one)
            steps = list(nodes)
            for start in range(0, len(steps), _AT_ONCE):
                self._look_at({step: nodes[step] for step in steps[start : start + _AT_ONCE]})
        return self._grounds[node]

    @own_work()
    def _look_at(self, nodes: dict[str, list[Node]]) -> None:
        self._read([id for id, own in nodes.items() if any(node not in self._grounds for node in own)])
        for id, own in nodes.items():
            for node in own:
                if node not in self._grounds:
                    found = self._grounds[node] = list(self._recent[id].grounds(node)) if id in self._recent else []
                    own += (ground for ground in found if isinstance(ground, Node) and ground.id == id)

    def _read(self, steps: list[str]) -> None:
        if len(self._recent) >= _AT_ONCE:
            self._recent = {id: self._recent[id] for id in steps if id in self._recent}
        if works := self.ancestry.works_of_steps([id for id in steps if id not in self._recent]):
            self._recent |= {work.id: _Step(self, work) for work in works}
            inputs = [read for work in works for read in work.cited(INPUT)]
            self.ancestry.expect(read.sha256 for read in inputs)
            self.standing.checker.expect(read.path for read in inputs)


class _Step:
    def __init__(self, steps: _Steps, work: Work) -> None:
        self._standing, self._ancestry, self._new_files = steps.standing, steps.ancestry, steps.new_files
        self._work = work
        self._inputs = {read.path for read in work.cited(INPUT)}
        self._outputs = {output.path: output for output in work.cited(OUTPUT)}
        self._digests_left = {output.sha256 for output in self._outputs.values()}
        self._ran_here = work.intent.data.get("writer") == self._standing.notebook.store.writer

    def grounds(self, node: Node) -> Iterator[Ground]:
        work, output = self._work, self._outputs.get(node.part)
        is_finer = output and (output.rests_on is not None or node.part in self._inputs)
        later = read_only_after(node.part, work.outcome.data) if is_id(node.part) else set()
        if node.part and not (is_finer or later):
            yield from (not output and _made_again(self._standing, work, node.part)) or [Node(node.id)]
            return
        for read in work.sources(output):
            if read.path not in later:
                yield from self._through(read, output)
        for listing in work.listings(output):
            for path in self._new_files.of(work, listing):
                text = f"{path} is new since step {work.id[:8]} listed {listing}"
                yield Reason(cause=ADDED, text=text, record=work.id, path=path, remedy=_REMEDY)
            if self._ran_here and (gone := self._new_files.gone_from(listing)):
                text = f"{listing} has lost {counted(gone, 'file')} since step {work.id[:8]} listed it"
                yield Reason(cause=SHRUNK, text=text, record=work.id, path=listing.folder, remedy=_REMEDY)
        yield from self._perhaps_counted()
        yield from grounds_of_export(self._standing, work)
        told = work.intent.data | work.outcome.data
        if not (shown_by(work) or saw_every_input(told.get("observer"), told.get("gaps"))):
            yield Reason(cause=NOT_CHECKED, text=_INCOMPLETE, record=node.id)

    def _perhaps_counted(self) -> Iterator[Reason]:
        work, files = self._work, self._new_files
        followed = set(map(str, listings_in(work.outcome.data)))
        for seen in listings_in(work.outcome.data, "glimpses") if self._ran_here else ():
            if files.gone_from(seen) or (str(seen) not in followed and files.of(work, seen)):
                text = f"{seen}: Files have come or gone, which step {work.id[:8]} may have counted"
                yield Reason(cause=NOT_CHECKED, text=f"{text} without opening them", record=work.id)

    def _through(self, read: Citation, output: Citation | None) -> Iterator[Ground]:
        work, left = self._work, self._outputs.get(read.path) if read.role == INPUT else None
        is_passed_on = read.sha256 in self._digests_left
        written = self._ancestry.writing(read, read_at=work.outcome.order if is_passed_on else None)
        is_in_place = left is not None and read in work.sources(left)
        if left and is_in_place:
            written = self._not_redone(written, Making(work, left))
        if written:
            yield _output(written)
        elif read.role == OUTPUT:
            yield Node(work.id, read.path)
        elif read.folder:
            yield from _makers_of(self._standing, Version.of(read))
        if left and left is output:  # What came of that is judged further down.
            return
        reason = self._standing.moved(as_cited(work.outcome, left if left and is_in_place else read))
        if reason and is_credential_name(read.path.rpartition("/")[2]) and not self._ran_here:
            text = f"{read.path}: It is a credential file, and each person has their own"
            reason = reason.model_copy(update={"cause": NOT_CHECKED, "text": text})
        # A file that was only renamed, or an intermediate one that was tidied away, changes no result.
        if reason and not (reason.cause == "missing" and (written or is_passed_on)):
            yield reason.model_copy(update={"remedy": _REMEDY}) if reason.cause == "changed" else reason

    def _not_redone(self, written: Cited | None, again: Making) -> Cited | None:
        """Behind a file that was rewritten in place. A step whose every source was read again has been done anew."""
        paths, order = {read.path for read in again.work.sources(again.output)}, again.work.outcome.order
        while written and (earlier := self._ancestry.making(written)):
            sources = {read.path: read for read in earlier.work.sources(earlier.output)}
            if not sources.keys() <= paths:
                break
            order, before = min(order, earlier.work.outcome.order), sources.get(again.output.path)
            written = self._ancestry.writing(before, before=order) if before else None
        return written


def _output(written: Cited) -> Node:
    return Node(written.shown_in, written.path)
