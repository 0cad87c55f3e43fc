"""The privacy decision for a shared study's records, less what a person has already approved."""

from collections.abc import Collection, Iterable
from functools import cached_property, partial

from carnet.core.ignored import Untracked
from carnet.core.kinds import asks_first
from carnet.core.notebook import Study
from carnet.core.privacy import Held, Judged, JudgedFile, Privacy, own_name, why
from carnet.core.privacy_listing import Listing
from carnet.core.private_paths import is_under
from carnet.core.shared.commit_hook import CommitHook
from carnet.core.shared.kept_out import SHARING, is_aggregate
from carnet.core.shared.watching import watch_rules_for
from carnet.store import held_back
from carnet.store.record import Citation, Record
from carnet.store.selection import Selection


class Decision:
    def __init__(
        self,
        study: Study,
        records: Iterable[Record],
        privacy: Privacy,
        *,
        secrets: bool = True,
        afresh: bool = False,
        ahead: bool = True,
    ) -> None:
        """With `afresh`, no record counts as acknowledged: that may have been for another repository.

        With `ahead` it is for a commit to come. If no hook can ask again then, what git could ignore by then stays.
        """
        self.study, self._afresh = study, afresh
        self._is_aggregate = partial(is_aggregate, study.notebook, privacy=privacy)
        self._layout = study.notebook.store.layout
        self.judged = self._judge(records, privacy, secrets=secrets)
        if ahead and not CommitHook(study.notebook.folder.parent).is_possible:
            wary = Privacy(study.notebook, "git", privacy.include, ignored=Untracked)
            at_worst = self._judge((one.record for one in self.judged), wary, secrets=False)
            self.judged = list(map(_stricter, self.judged, at_worst))
        self.flagged = {one.record.id: (one.record, one.line) for one in self.judged if one.line}
        """The records that need an acknowledgement."""
        copies = [file for one in self.judged for file in one.files if file.copy]
        self.held = {file.file.stored_as: file for file in copies if file.held}
        self.goes = {
            file.file.stored_as: file
            for file in copies
            if file.file.stored_as not in self.held and (not _is_local(file) or is_under(file.name, privacy.include))
        }

    def listing(self) -> Listing:
        def shown(file: JudgedFile) -> JudgedFile:
            if file.held or file.file.stored_as in self.goes:
                return file
            same = self.held.get(file.file.stored_as)
            return file._replace(held=same.held if same else Held("ignored", file.name))

        return Listing.of(one._replace(files=list(map(shown, one.files))) for one in self.judged)

    @cached_property
    def aggregates(self) -> set[str]:
        """Those of the flagged records that repeat no rows and hold no secret."""
        quoting = (record for record, held in self.flagged.values() if held.reason == "quotes" and not held.detail)
        return {record.id for record in quoting if self._is_aggregate(record)}

    def concerns(self) -> list[str]:
        told = (concern(*pair, is_aggregate=id in self.aggregates) for id, pair in self.flagged.items())
        return list(dict.fromkeys(told))

    def apply(self, admitted: Collection[str], *, committed: Collection[str] = ()) -> None:
        """Tell git that these of the files may go, and that the others may not."""
        layout, study = self._layout, self.study.id
        stored = {name: layout.stored_file(study, name) for name in (*self.goes, *self.held)}
        present = {name: path for name, path in stored.items() if path.is_file()}
        staying = present.keys() - set(admitted)
        withdrawn = {f"files/{name}" for name in staying} & layout.tracking.allowed(study) if staying else ()
        layout.tracking.allow(study, [f"files/{name}" for name in admitted], withdraw=withdrawn)
        held_back.declare(layout, study, self.study.notebook.store.writer, staying)
        layout.tracking.spares.keep(present[name] for name in present if name in staying or name not in committed)
        layout.tracking.spares.keep(layout.inside("studies", study, held_back.FOLDER).glob("*.jsonl"))
        watch_rules_for(layout, {cited.path for one in self.judged for cited in one.record.citations})

    @cached_property
    def _let_go(self) -> set[str]:
        return self._on_record("released", "acknowledged")

    @cached_property
    def _let_go_as_aggregates(self) -> set[str]:
        """The file that showed one to be so may be gone by now."""
        return self._on_record("aggregates")

    def _on_record(self, *fields: str) -> set[str]:
        records = self.study.notebook.store.index.select(Selection(study=self.study.id, kinds=[SHARING]))
        lists = (record.data.get(field) for record in records for field in fields)
        return {str(name) for names in lists if isinstance(names, list) for name in names}

    def _judge(self, records: Iterable[Record], privacy: Privacy, *, secrets: bool) -> list[Judged]:
        return [self._less_what_was_let_go(one, privacy) for one in privacy.judge(records, secrets=secrets)]

    def _less_what_was_let_go(self, judged: Judged, privacy: Privacy) -> Judged:
        record, line, files = judged
        if asks_first(record.kind) and own_name(record) not in privacy.include:
            line = line or privacy.read_by(record)
        is_as_its_whole = bool(line and line.reason == "quotes" and not (line.detail or privacy.pasted(record)))
        if line and not self._afresh and self._is_acknowledged(record, with_its_whole=is_as_its_whole):
            line = None
        released = (file.held and file.file.stored_as in self._let_go for file in files)
        return Judged(record, line, [f._replace(held=None) if go else f for f, go in zip(files, released, strict=True)])

    def _is_acknowledged(self, record: Record, *, with_its_whole: bool) -> bool:
        if record.id in self._let_go:
            return True
        if not (self._let_go and with_its_whole) or self._let_go.isdisjoint(wholes := self._wholes(record)):
            return False
        # To acknowledge an aggregate lets no rows go as a later version of it.
        is_of_aggregate = wholes[-1] in self._let_go_as_aggregates or any(
            map(self._is_aggregate, self.study.notebook.store.index.records(wholes[-1:]).values())
        )
        return not is_of_aggregate or self._is_aggregate(record, if_absent=True)

    def _wholes(self, record: Record) -> list[str]:
        """What it is a part of, innermost first."""
        index, found = self.study.notebook.store.index, list[str]()
        parent = record.parent
        while parent and parent not in found:
            found.append(parent)
            if parent in self._let_go:
                break
            parent = next((whole.parent for whole in index.records([parent]).values()), None)
        return found


def concern(record: Record, held: Held, *, is_aggregate: bool = False) -> str:
    said = f"It is an aggregate of {held.source}, which is held back." if is_aggregate else why(held)
    return f"{own_name(record).removeprefix('records/')} ({record.kind}): {said}"


def _stricter(now: Judged, at_worst: Judged) -> Judged:
    files = [
        file._replace(held=Held("untracked", later.held.source)) if later.held and not file.held else file
        for file, later in zip(now.files, at_worst.files, strict=True)
    ]
    return Judged(now.record, now.line or at_worst.line, files)


def _is_local(file: JudgedFile) -> bool:
    return isinstance(file.file, Citation) and file.file.local
