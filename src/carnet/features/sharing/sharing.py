"""Letting git track studies, once a person has seen what that gives away."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import Field

from carnet.base import disk, limits
from carnet.base.errors import Conflict, NotFound
from carnet.base.progress import Progress, Watcher, unwatched
from carnet.base.secrets import find_secrets, scrubbed
from carnet.base.wording import clipped, counted, first_few
from carnet.core.ignored import Ignored
from carnet.core.items import Item, title_of
from carnet.core.notebook import Notebook, Study
from carnet.core.operations import OneOrMany, Ref, operation
from carnet.core.privacy import Held, Privacy, own_name, recorded_names, why
from carnet.core.privacy_listing import Listing
from carnet.core.private_paths import is_under
from carnet.core.reviews import Action, Approval, Preview, Review, prepare
from carnet.core.shared.checking import committed_files, exposed_files, waiting_journals
from carnet.core.shared.commit_hook import COMMAND, CommitHook
from carnet.core.shared.decision import Decision
from carnet.core.shared.kept_out import SHARING, is_aggregate
from carnet.store.layout import JournalName, Layout
from carnet.store.reading import every_record, lines_of
from carnet.store.record import Record
from carnet.store.repository import Repository, git
from carnet.store.tracking import HELD_JOURNAL
from carnet.views.blocks import Cell, Facts, Note, Scalar, Table
from carnet.views.plots import Block

_LISTED = 200
_NAMED = 20
_TITLE = 60
_HOST_LIMIT_BYTES = 100 * limits.MIB  # GitHub's, for one file.


class Shared(Item, Listing):
    """The record of a sharing, with what goes and what is held back."""

    studies: list[str]


@operation("POST", "/share", people_only=True)
def share(
    notebook: Notebook,
    studies: Annotated[Sequence[Ref], Field(description="By default, all that are present."), OneOrMany] = (),
    *,
    include: Annotated[
        Sequence[str | Path], Field(description="Held-back files or folders whose present copies may go."), OneOrMany
    ] = (),
    aggregates_only: Annotated[bool, Field(description="Of the records that wait, let only aggregates go.")] = False,
    despite_secrets: Annotated[bool, Field(description="Go on although records hold likely secrets.")] = False,
    watch: Watcher = unwatched,
) -> Review:
    """Prepare to let git track these studies, in this clone."""
    chosen = [notebook.study(ref).id for ref in studies] or [listed.id for listed in notebook.studies()]
    if not chosen:
        raise Conflict("This notebook has no study to share.", "Start one with `carnet new`.")
    action = ShareAction(
        studies=list(dict.fromkeys(chosen)),
        include=sorted(set(recorded_names(notebook, include))),
        aggregates_only=aggregates_only,
        despite_secrets=despite_secrets,
    )
    current = notebook.remembered_study()
    return prepare(notebook.study(current if current in chosen else chosen[0]), action, watch)


class _Outcome(NamedTuple):
    """Of one study."""

    by_default: Decision
    as_asked: Decision
    staying: dict[JournalName, list[Record]]
    """The journals that go on waiting. Neither decision covers their records."""


class ShareAction(Action):
    studies: list[str]
    include: list[str]
    aggregates_only: bool = False
    despite_secrets: bool

    def preview(self, study: Study, watch: Watcher) -> Preview:
        notebook, layout = study.notebook, study.notebook.store.layout
        _check_git_can_see(layout)
        with disk.explained("scan the notebook"):
            outcomes = self._decide(notebook, watch)
            decisions = [outcome.as_asked for outcome in outcomes]
            secrets = [text for decision in decisions for text in _secrets_in(decision)]
            sizes = {str(name): stamp.size for name, stamp in layout.journals(self.studies)}
        if secrets and not self.despite_secrets:
            is_shared = any(map(layout.tracking.is_shared, self.studies))
            standing = "Do not commit or push yet" if is_shared else "Nothing was shared"
            raise Conflict(
                "\n".join([f"{standing}. Likely secrets: {len(secrets):,}.", *secrets[:_NAMED]]),
                "Remove each with `carnet redact ID`. If none is a secret, share despite them: --despite-secrets.",
            )
        if self.aggregates_only:
            _check_the_rest_can_stay(decisions)
        listing = _listing(decisions)
        count = f"{len(self.studies):,} studies" if self.studies[1:] else "one study"
        return Preview(
            title=f"Let git track {count} of “{notebook.project.name}”",
            verb="Share",
            blocks=self._blocks(notebook, outcomes, listing, sum(sizes.values())),
            acknowledgements=_acknowledgements(decisions, len(secrets)),
            basis={
                "the studies": hashlib.sha256(repr(sorted(sizes.items())).encode()).hexdigest(),
                **listing.model_dump(mode="json"),
            },
        )

    def carry_out(self, study: Study, preview: Preview, approval: Approval, watch: Watcher) -> Item:
        notebook, tracking = study.notebook, study.notebook.store.layout.tracking
        outcomes, records = self._decide(notebook, watch), {}
        # By their keys, since their texts have the titles of records that an export holds back.
        approved = approval.model_dump() | {"acknowledged": list(preview.acknowledgements)}
        with disk.explained("share the studies"):
            for by_default, as_asked, staying in outcomes:
                one = as_asked.study
                let_go = {
                    "released": sorted(by_default.held.keys() & as_asked.goes.keys()),
                    "acknowledged": sorted(by_default.flagged),
                    "aggregates": sorted(by_default.aggregates),
                }
                if one.id == study.id or any(let_go.values()) or not tracking.is_shared(one.id):
                    data = {"approval": approved, **{name: ids for name, ids in let_go.items() if ids}}
                    intent = one.compose(SHARING, title="Let git track the study", data=data)
                    [records[one.id]] = notebook.store.append([intent])
                _let_git_see(as_asked, staying)
            CommitHook(notebook.folder.parent).install()
        listing = _listing([outcome.as_asked for outcome in outcomes])
        return Shared(**dict(notebook.get(records[study.id].id)), **dict(listing), studies=self.studies)

    def _decide(self, notebook: Notebook, watch: Watcher) -> list[_Outcome]:
        layout, outcomes = notebook.store.layout, []
        by_default, as_asked = Privacy(notebook, "git"), Privacy(notebook, "git", self.include)
        for done, id in enumerate(self.studies):
            watch(Progress("Looking for private data", done, len(self.studies), "items"))
            notebook.store.require_writable(id)
            study = notebook.study(id)
            staying = _with_more_than_aggregates(study, as_asked) if self.aggregates_only else {}
            left = {record.id for records in staying.values() for record in records}
            records = [record for record in every_record(layout, [id]) if record.id not in left]
            decide = partial(Decision, study, records, afresh=not layout.tracking.is_shared(id))
            first = decide(by_default)
            outcomes.append(_Outcome(first, decide(as_asked) if self.include else first, staying))
        waiting = {own_name(one) for outcome in outcomes for records in outcome.staying.values() for one in records}
        if tied := sorted(waiting.intersection(self.include)):
            raise Conflict(
                f"{tied[0]} waits with other records that are no aggregates, such as its runs, and they go as one.",
                "Share without --aggregates-only. For a result alone, export its table, cite that and include it.",
            )
        judged = [one for outcome in outcomes for one in outcome.by_default.judged] if self.include else []
        names = {name for one in judged for name in (own_name(one.record), *(file.name for file in one.files))}
        reasons = (held for one in judged for held in (one.line, *(file.held for file in one.files)))
        names |= {held.source for held in reasons if held}
        if unknown := [path for path in self.include if not any(is_under(name, [path]) for name in names)]:
            raise NotFound(f"No record of these studies names {unknown[0]}.", "`carnet share` lists what is held back.")
        return outcomes

    def _blocks(self, notebook: Notebook, outcomes: list[_Outcome], listing: Listing, size: int) -> list[Block]:
        decisions = [outcome.as_asked for outcome in outcomes]
        shared = notebook.store.layout.tracking.shared().union(self.studies)
        chosen = set(self.studies)
        studies = sorted(notebook.studies(), key=lambda listed: listed.id not in chosen)
        exposed = [text for decision in decisions for text in exposed_files(decision)]
        size += sum(file.size or 0 for file in listing.goes)
        blocks: list[Block] = [
            *(Note(text=text, warns=True) for text in exposed[:_LISTED]),
            *_records_that_go(decisions),
            *_records_that_stay(outcomes),
            *listing.model_copy(update={"held_back_records": []}).blocks(),
            *_made_from_private_data(notebook, listing),
            Table.of(
                {"Study": one.title, "Id": one.id[:8], "Will be": "shared" if one.id in shared else "private"}
                for one in studies[:_LISTED]
            ),
            Facts.of([("Studies", f"{len(self.studies):,}"), ("Bytes", f"{size:,}")]),
            Note(
                text="Every record of a shared study goes, archived and corrected ones too, and so does what anyone "
                "writes to it later. So do the path, size and digest of each held-back file. The scan knows keys by "
                "name and shape, and does not know personal data."
            ),
            _about_the_hook(CommitHook(notebook.folder.parent)),
            Note(text="A redaction cannot reach what you have committed.", warns=True),
        ]
        if large := sum((file.size or 0) > _HOST_LIMIT_BYTES for file in listing.goes):
            blocks.append(Note(text=f"Files over 100 MiB, which GitHub refuses: {large:,}.", warns=True))
        return blocks


def _with_more_than_aggregates(study: Study, privacy: Privacy) -> dict[JournalName, list[Record]]:
    layout, found = study.notebook.store.layout, {}
    for name in sorted(waiting_journals(study.notebook, study.id)):
        records = [line.record for line in lines_of(layout, name) if line.record]
        decision = Decision(study, records, privacy)
        # A part that is not flagged may wait for the sake of its whole.
        parts = (record for record in records if record.parent and not record.redacted)
        has_other_parts = not all(is_aggregate(study.notebook, part, privacy) for part in parts)
        if has_other_parts or decision.flagged.keys() - decision.aggregates:
            found[name] = records
    return found


def _check_the_rest_can_stay(decisions: list[Decision]) -> None:
    if rest := [one for one in _flagged(decisions) if not one.is_aggregate]:
        raise Conflict(
            "\n".join(
                [
                    "Nothing was shared. These are no aggregates, and are in a journal that can only go whole:",
                    *(f"{one.id}  {one.record.kind}  {_title(one.record)}" for one in rest[:_NAMED]),
                ]
            ),
            "Remove each with `carnet redact ID`, or share without --aggregates-only.",
        )


class _Flagged(NamedTuple):
    id: str
    record: Record
    held: Held
    is_aggregate: bool


def _flagged(decisions: list[Decision]) -> list[_Flagged]:
    """One for each name that a person knows them by, with the aggregates last."""
    found: dict[str, _Flagged] = {}
    for decision in decisions:
        for id, (record, held) in decision.flagged.items():
            name = own_name(record).removeprefix("records/")
            found.setdefault(name, _Flagged(name, record, held, id in decision.aggregates))
    return sorted(found.values(), key=lambda one: one.is_aggregate)


def _title(record: Record) -> str:
    return clipped(scrubbed(title_of(record)), _TITLE)


def _holds(one: _Flagged) -> str:
    if one.is_aggregate:
        return f"An aggregate. No row of {one.held.source} was found in it."
    card = one.record.data.get("card")
    if one.held.reason == "quotes" and not one.held.detail and isinstance(card, dict) and card.get("kind") == "table":
        return f"{counted(len(card.get('rows', ())), 'row')} that may be those of {one.held.source}."
    return why(one.held)


def _records_that_go(decisions: list[Decision]) -> list[Block]:
    if not (flagged := _flagged(decisions)):
        return []
    rows: Iterator[dict[str, Scalar | Cell]] = (
        {"Record": one.id, "Kind": one.record.kind, "Title": _title(one.record), "Holds": _holds(one)}
        for one in flagged[:_LISTED]
    )
    count = counted(len(flagged), "record")
    blocks: list[Block] = [Note(text=f"Git gets the whole text of {count}, once acknowledged.", warns=True)]
    blocks += [Table.of(rows), *[Note(text=f"And {len(flagged) - _LISTED:,} more.")] * (len(flagged) > _LISTED)]
    if flagged[-1].is_aggregate and not flagged[0].is_aggregate:
        blocks.append(Note(text="To take the aggregates alone, use `carnet share --aggregates-only`."))
    return blocks


def _records_that_stay(outcomes: list[_Outcome]) -> list[Block]:
    records = [record for outcome in outcomes for records in outcome.staying.values() for record in records]
    wholes = [record for record in records if not record.parent][:_LISTED]
    table = Table.of({"Stays": one.id[:8], "Kind": one.kind, "Title": _title(one)} for one in wholes)
    note = Note(text=f"Still kept out of git: {counted(len(records), 'record')}.")
    return [note, *[table] * bool(wholes)] if records else []


def _let_git_see(decision: Decision, staying: Collection[JournalName]) -> None:
    study, layout = decision.study, decision.study.notebook.store.layout
    for name, file in decision.goes.items():
        if file.copy and not layout.stored_file(study.id, name).exists():  # A local copy that was included.
            with file.copy.open("rb") as opened:
                study.retain(name, disk.chunks_of(opened))
    layout.tracking.share(study.id)
    decision.apply(decision.goes, committed=committed_files(study))
    journals = [name for name, _ in layout.journals([study.id])]
    let_go = (name.file for name in journals if name.file.endswith(HELD_JOURNAL) and name not in staying)
    layout.tracking.allow(study.id, [f"journal/{file}" for file in let_go])
    layout.tracking.spares.keep(map(layout.journal, journals))


def _check_git_can_see(layout: Layout) -> None:
    around = layout.folder.parent
    if git(around, "rev-parse", "--is-bare-repository") == "true\n":
        move = f"Move {layout.folder} into the worktree that you commit from, and share there."
        raise Conflict(
            "The notebook is in a bare repository, where it outlives worktrees and git cannot track it.", move
        )
    if not Repository.around(around):
        raise Conflict(f"{around} is not in a git repository.", "Run `git init` there, or use `carnet export`.")
    rule = (git(around, "check-ignore", "--verbose", layout.folder.name) or "").partition("\t")[0]
    if rule and ":!" not in rule:
        raise Conflict(f"Git is told to ignore the notebook, by {rule}.", "Remove that line, and share again.")
    if layout.tracking.has_own_repository:
        raise Conflict("The studies' folder is a git repository of its own.", "Push that one, or move its .git away.")


def _secrets_in(decision: Decision) -> list[str]:
    """In the journals, which go whole: so in their damaged lines too."""
    layout = decision.study.notebook.store.layout
    found = [
        f"{record.id[:8]}  {held.detail} in this {record.kind}"
        for record, held in decision.flagged.values()
        if held.detail
    ]
    if decision.study.notebook.store.index.problems(decision.study.id, 1):
        for name, _ in layout.journals([decision.study.id]):
            for line in lines_of(layout, name):
                if not line.record and (secret := next(find_secrets([line.raw]), None)):
                    found.append(f"{'':8}  {secret.kind} in line {line.number} of {name}")
    return found


def _listing(decisions: list[Decision]) -> Listing:
    each = [decision.listing() for decision in decisions]
    files = {(file.path, file.sha256, file.why): file for one in each for file in (*one.goes, *one.held_back)}
    return Listing.of_files(files.values(), (record for one in each for record in one.held_back_records))


def _made_from_private_data(notebook: Notebook, listing: Listing) -> list[Block]:
    """Or copied from it."""
    paths = {file.path for file in listing.held_back if file.source != file.path and file.reason != "untracked"}
    present = {path for path in paths if not path.startswith("../") and (notebook.project / path).is_file()}
    made = sorted(present - Ignored(notebook.project).among(present))
    text = (
        f"Made from held-back data: {first_few(made, 5)}. Carnet's copies stay unless you include them, but git does "
        "not ignore the files themselves, so `git add` would take them."
    )
    return [Note(text=text, warns=True)] if made else []


def _acknowledgements(decisions: list[Decision], secrets: int) -> dict[str, str]:
    asked, flagged = {}, _flagged(decisions)
    if secrets:
        asked["secrets"] = f"Likely secrets will reach everyone who can read the repository: {secrets:,}."
    for key, reason, leak in (
        ("quotes", "quotes", "Text that is or may be from {} will reach everyone who can read the repository"),
        ("aggregates", "aggregate", "Aggregates of {} will reach everyone who can read the repository"),
        ("digests", "digest", "Everyone who can read the repository could guess a short secret of {} from its digest"),
    ):
        if records := [one for one in flagged if ("aggregate" if one.is_aggregate else one.held.reason) == reason]:
            ids = first_few([f"{one.id} “{_title(one.record)}”" for one in records], 5)
            sources = ", ".join(sorted({one.held.source for one in records})[:5])
            asked[key] = f"{leak.format(sources)}, in {counted(len(records), 'record')}: {ids}."
    return asked


def _about_the_hook(hook: CommitHook) -> Note:
    if hook.is_possible:
        return Note(text="Carnet's git hook, which sharing installs, keeps out what you ignore later.")
    return Note(
        text="Carnet cannot install its git hook here, so a file that git does not track counts as private. To end "
        f"that, add `{COMMAND}` to your own pre-commit hook.",
        warns=True,
    )
