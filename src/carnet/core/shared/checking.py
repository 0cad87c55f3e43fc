"""Checking privacy again: for uncommitted files, which can still be held back, and for those that git has."""

import os
import re
import shlex
from collections.abc import Iterator
from weakref import WeakKeyDictionary

from carnet.base import disk
from carnet.base.errors import Conflict
from carnet.base.wording import and_more, counted
from carnet.core.kinds import kind_named
from carnet.core.notebook import Notebook, Study
from carnet.core.privacy import Held, Privacy, why
from carnet.core.shared import watching
from carnet.core.shared.commit_hook import CommitHook
from carnet.core.shared.decision import Decision, concern
from carnet.core.shared.writing import ensure_hook
from carnet.store import held_back
from carnet.store.layout import JournalName, Layout
from carnet.store.reading import every_record, lines_of
from carnet.store.record import REDACTION, Record
from carnet.store.repository import Repository, ever_committed, git, git_paths
from carnet.store.selection import Selection
from carnet.store.store import Store
from carnet.store.tracking import HELD_JOURNAL

_NAMED = 20
# An open page asks every few seconds.
_last_found: "WeakKeyDictionary[Store, tuple[object, list[str]]]" = WeakKeyDictionary()


def decide_again(notebook: Notebook) -> list[Decision]:
    """For the shared studies that differ from the last commit. What was held back stays so until a person shares."""
    layout = notebook.store.layout
    state = watching.present_state(layout)
    changed = git_paths(layout.folder, "status", "--porcelain", "--no-renames", "--untracked-files=all", "studies")
    studies = {path.rpartition("studies/")[2].partition("/")[0] for path in changed or ()} & layout.tracking.shared()
    decisions = []
    if studies:
        ensure_hook(notebook)
        privacy = Privacy(notebook, "git")
        for study in sorted(studies.intersection(layout.studies())):
            decisions.append(_decide_uncommitted(notebook.study(study), privacy))
    watching.decided(layout, state)
    return decisions


def _decide_uncommitted(study: Study, privacy: Privacy) -> Decision:
    layout = study.notebook.store.layout
    files, lines, allowed = committed_files(study), _committed_ids(study), layout.tracking.allowed(study.id)
    leaving = {name.removeprefix("files/") for name in allowed} - files
    journals = _visible_journals(layout, study.id, _tracked(layout, study.id))
    records = (line.record for name in journals for line in lines_of(layout, name) if line.record)
    decision = Decision(study, (r for r in records if r.id not in lines or r.stored_files & leaving), privacy)
    decision.flagged = {id: flagged for id, flagged in decision.flagged.items() if id not in lines}
    held_before = _held_before(layout, study.id) - leaving - files
    decision.apply(decision.goes.keys() - held_before, committed=files)
    layout.tracking.spares.keep(map(layout.journal, journals))
    for name in files.difference(decision.held):
        if f"files/{name}" in allowed:
            layout.tracking.spares.drop(layout.stored_file(study.id, name))
    return decision


def check_commit(notebook: Notebook) -> list[str]:
    """Unstage the copies that are held back by now, and name them. Refuse if a staged record needs acknowledging."""
    layout, unstaged, concerns = notebook.store.layout, list[str](), list[str]()
    if not layout.tracking.shared():
        return []
    with disk.explained("check what is staged"):
        decisions = decide_again(notebook)
    is_late = CommitHook(layout.folder.parent).is_late
    for decision in decisions:
        study = decision.study.id
        staged = {f"studies/{study}/files/{name}": file for name, file in decision.held.items()}
        staged = {path: staged[path] for path in staged.keys() & _tracked(layout, study)}
        if paths := staged and sorted(staged.keys() - ever_committed(layout.folder, f"studies/{study}")):
            unstaged += [staged[path].name for path in paths]
            if is_late or any(git(layout.folder, "rm", "--cached", "-fq", "--", path) is None for path in paths):
                folder = _as_typed(notebook, f"studies/{study}")
                again = f"Stage the study afresh, with `git reset -q {folder} && git add {folder}`, and commit again."
                raise Conflict(f"Staged, and held back since: the copy of {and_more(unstaged)}.", again)
        if staged:  # The list that tells a colleague's `verify` why they are absent.
            git(layout.folder, "add", "--", f"studies/{study}/{held_back.FOLDER}")
        if erased := _staged_before_redaction(decision.study):
            again = f"Stage the study again, with `git add {_as_typed(notebook, f'studies/{study}')}`, and commit."
            raise Conflict(f"Staged as it was before its redaction: {and_more(erased)}.", again)
        in_index = _ids_in(decision.study, "--cached") if decision.flagged else set()
        concerns += [concern(*flagged) for id, flagged in decision.flagged.items() if id in in_index]
    if concerns:
        raise Conflict(
            "\n".join(
                ["These records need your approval before they are committed:", *[*dict.fromkeys(concerns)][:_NAMED]]
            ),
            "Acknowledge them with `carnet share`, or remove them with `carnet redact ID`. Then `git add` again.",
        )
    return unstaged


def _staged_before_redaction(study: Study) -> list[str]:
    """The records whose content is staged, and has been erased from the journal since."""
    index = study.notebook.store.index
    erased = {one.parent for one in index.select(Selection(study=study.id, kinds=[REDACTION], parts=True))}
    options = ("--unified=0", "--text", "--no-color", "--no-ext-diff", "--no-textconv")
    unstaged = erased and git(study.notebook.folder, "diff", *options, "--", f"studies/{study.id}/journal")
    whole = re.findall(r'^-\{"id":"(\w+)".*,"salt":"', unstaged or "", re.MULTILINE)
    return [id[:8] for id in whole if id in erased]


def exposures(notebook: Notebook, study: str | None = None, *, secrets: bool = True) -> list[str]:
    """What git tracks and should not, each with the way to take it out."""
    layout = notebook.store.layout
    asked = study, secrets, notebook.refreshed().version(), watching.present_state(layout), _staged_at(layout)
    if notebook.store not in _last_found or _last_found[notebook.store][0] != asked:
        _last_found[notebook.store] = asked, _exposures(notebook, study, secrets=secrets)
    return _last_found[notebook.store][1]


def _staged_at(layout: Layout) -> dict[str, str]:
    repository = Repository.around(layout.folder.parent)
    return watching.stamps([str(repository.own / "index")] if repository else [])


def _exposures(notebook: Notebook, study: str | None, *, secrets: bool) -> list[str]:
    layout = notebook.store.layout
    studies = layout.tracking.shared().intersection([study] if study else layout.studies())
    privacy = Privacy(notebook, "git")
    decisions = (
        Decision(notebook.study(id), every_record(layout, [id]), privacy, secrets=secrets, ahead=False)
        for id in sorted(studies)
    )
    return [text for decision in decisions for text in (*exposed_files(decision), *_exposed_records(decision))]


def exposed_files(decision: Decision) -> Iterator[str]:
    notebook, study = decision.study.notebook, decision.study.id
    tracked = _tracked(notebook.store.layout, study) if decision.held else set()
    for name, file in sorted(decision.held.items(), key=lambda pair: pair[1].name):
        if file.held and file.held.reason != "untracked" and (path := f"studies/{study}/files/{name}") in tracked:
            yield f"Git tracks a copy of {file.name}. {why(file.held, file.name)} {_untrack(notebook, path)}"


def _exposed_records(decision: Decision) -> Iterator[str]:
    if not decision.flagged:
        return
    layout, study = decision.study.notebook.store.layout, decision.study.id
    journals = _visible_journals(layout, study, _tracked(layout, study))
    seen = {line.record.id for name in journals for line in lines_of(layout, name) if line.record}
    committed = _committed_ids(decision.study)

    def said(record: Record, held: Held) -> str:
        way_out = "Remove it with `carnet redact`" + (
            "." if held.detail else ", or acknowledge it with `carnet share`."
        )
        if record.id in committed:
            return f"Git tracks the record {concern(record, held)} {way_out} Earlier commits keep it."
        return f"A commit would take the record {concern(record, held)} {way_out}"

    concerns = [*dict.fromkeys(said(*flagged) for id, flagged in decision.flagged.items() if id in seen)]
    yield from concerns[:_NAMED]
    if rest := concerns[_NAMED:]:
        yield f"`carnet share` lists {counted(len(rest), 'more such record')}."


def waiting_journals(notebook: Notebook, study: str | None = None) -> set[JournalName]:
    """Of the shared studies, those that git is not yet shown."""
    layout = notebook.store.layout
    studies = layout.tracking.shared().intersection([study] if study else layout.studies())
    studies -= notebook.store.on_other_branches(studies)
    held = {name for name, _ in layout.journals(studies) if name.file.endswith(HELD_JOURNAL)}
    seen = {name for id in {n.study for n in held} for name in _visible_journals(layout, id, _tracked(layout, id))}
    return held - seen


def waiting(notebook: Notebook, study: str | None = None) -> list[str]:
    return [
        f"Records of “{notebook.study(id).title}” are kept out of git until `carnet share {id[:8]}` acknowledges them."
        for id in sorted({name.study for name in waiting_journals(notebook, study)})
    ]


def colleagues_lack(notebook: Notebook) -> list[str]:
    """A notice for the end of work that a person is likely to commit next."""
    lines = (line for name in waiting_journals(notebook) for line in lines_of(notebook.store.layout, name))
    records = (line.record for line in lines if line.record and not line.record.redacted)
    named = sorted(f"{one.kind} {one.id[:8]}" for one in records if not one.parent or kind_named(one.kind).follows)
    text = f"Kept out of git: {and_more(named)}. Colleagues lack that until you run `carnet share` and commit."
    return [text] if named else []


def committed_files(study: Study) -> set[str]:
    folder = f"studies/{study.id}/files/"
    listed = git_paths(study.notebook.folder, "ls-tree", "--name-only", "HEAD", folder) or ()
    return {path.removeprefix(folder) for path in listed}


def _untrack(notebook: Notebook, path: str) -> str:
    named = _as_typed(notebook, path)
    return (
        f"Take it out with `git rm --cached {named}`. Earlier commits keep it, until `git filter-repo` rewrites them."
    )


def _as_typed(notebook: Notebook, path: str) -> str:
    return shlex.quote(os.path.relpath(notebook.folder / path, notebook.opened_from))


def _held_before(layout: Layout, study: str) -> set[str]:
    listed = layout.local(held_back.FOLDER, f"{study}.jsonl")
    return held_back.names_in(listed.read_bytes().splitlines()) if listed.is_file() else set()


def _tracked(layout: Layout, study: str) -> set[str]:
    return git_paths(layout.folder, "ls-files", f"studies/{study}") or set()


def _visible_journals(layout: Layout, study: str, tracked: set[str]) -> list[JournalName]:
    allowed = layout.tracking.allowed(study)
    return [
        name
        for name, _ in layout.journals([study])
        if not name.file.endswith(HELD_JOURNAL) or f"journal/{name.file}" in allowed or str(name) in tracked
    ]


def _committed_ids(study: Study) -> set[str]:
    return _ids_in(study, "HEAD") | _ids_in(study, "MERGE_HEAD")


def _ids_in(study: Study, where: str) -> set[str]:
    pattern = ("-e", '^{"id":"[0-9a-z]*')
    options = ("--basic-regexp", "--text", "--only-matching", "-h", "--no-color")
    found = git(study.notebook.folder, "grep", *options, *pattern, where, "--", f"studies/{study.id}/journal")
    return {line.rpartition('"')[2] for line in (found or "").splitlines()}
