"""Writing to a shared study. A record that holds a likely secret or quotes held-back data waits for a person."""

import logging
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from carnet.base import disk
from carnet.core import kinds
from carnet.core.notebook import Notebook, Study
from carnet.core.privacy import Privacy, why
from carnet.core.shared.commit_hook import CommitHook
from carnet.core.shared.decision import Decision
from carnet.core.shared.kept_out import SHARING, is_aggregate, traces_of
from carnet.store.record import Record, new_id
from carnet.store.store import Store
from carnet.store.tracking import HELD_JOURNAL

log = logging.getLogger("carnet")
_TYPED = (*kinds.ENTRY_KINDS, kinds.COMMENT, kinds.RENAME)


@dataclass
class _Writer:
    """What this process has learnt of one notebook."""

    held_journals: dict[tuple[str, bool], str] = field(default_factory=dict)
    """By study, and by whether it is for aggregates. A journal goes whole, and those may be shared alone."""
    held_records: set[str] = field(default_factory=set)


_writers: "WeakKeyDictionary[Store, _Writer]" = WeakKeyDictionary()


def write(study: Study, records: Sequence[Record]) -> list[Record]:
    """What someone typed is refused, with a review to approve. Other work goes on, in a journal that git ignores."""
    notebook, first = study.notebook, records[0]
    writer = _writers.get(notebook.store) or _writers.setdefault(notebook.store, _Writer())
    ensure_hook(notebook)
    if not notebook.store.layout.inside("studies", study.id, ".gitignore").exists():
        notebook.store.prepare()  # A long-lived process must not start afresh the rules that `git clean` took.
    if first.parent in writer.held_records:
        return _hold(study, writer, records)
    decision = Decision(study, records, Privacy(notebook, "git"))
    if not decision.flagged:
        return append(decision, records)
    concerns = decision.concerns()
    is_marked = kinds.UNSEEN in first.data or kinds.PASTED in first.data
    is_given = is_marked and not any(held.detail for _, held in decision.flagged.values())
    is_typed = first.kind in _TYPED and not (first.files or is_given)
    may_ask = notebook.author.role == "person" and threading.current_thread() is threading.main_thread()
    if notebook.ask and may_ask and (is_typed or (kinds.asks_first(first.kind) and not first.parent)):
        if notebook.ask("\n".join(["This study is shared through git.", *concerns, "Let git have it?"])):
            return append_acknowledged(decision, records)
    elif is_typed:
        from carnet.core.shared.approval import refusal

        raise refusal(study, records, concerns)
    written = _hold(study, writer, records)
    log.warning("%s It is saved, and kept out of git until `carnet share` has acknowledged it.", concerns[0])
    return written


def append_acknowledged(decision: Decision, records: Sequence[Record], **data: Any) -> list[Record]:
    data["acknowledged"] = list(decision.flagged)
    mark = decision.study.compose(SHARING, title="Let git have a record that was held back", data=data)
    return append(decision, [*records, mark])[:-1]


def append(decision: Decision, records: Sequence[Record]) -> list[Record]:
    if waiting := [file.held for file in decision.held.values() if file.held and file.held.reason == "untracked"]:
        log.warning("%s Its copy is kept out of git until you `git add` it and run `carnet share`.", why(waiting[0]))
    with disk.explained("tell git what may go"):
        if decision.goes or decision.held:
            decision.apply(decision.goes)
    return decision.study.notebook.store.append(records)


def ensure_hook(notebook: Notebook) -> None:
    if path := CommitHook(notebook.folder.parent).install():
        log.info("Installed %s, which keeps what is held back out of a commit.", path)


def _hold(study: Study, writer: _Writer, records: Sequence[Record]) -> list[Record]:
    store, layout = study.notebook.store, study.notebook.store.layout
    key = study.id, all(is_aggregate(study.notebook, record) for record in records)
    file = writer.held_journals.get(key)
    if file is None or f"journal/{file}" in layout.tracking.allowed(study.id):
        file = writer.held_journals[key] = f"{store.writer}-{new_id()[:8]}{HELD_JOURNAL}"
    written = store.append(records, file=file)
    writer.held_records.update(record.id for record in records)
    layout.tracking.spares.keep(layout.stored_file(study.id, name) for one in records for name in one.stored_files)
    for trace in [trace for record in records for trace in traces_of(study.notebook, record)]:
        store.append([trace])
    return written
