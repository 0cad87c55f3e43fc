"""What needs attention, with every check run to its end."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from pydantic import Field

from carnet.base.model import Model
from carnet.base.progress import Watcher, unwatched
from carnet.base.wording import and_more, counted
from carnet.core import kinds
from carnet.core.features import provided
from carnet.core.files.freshness import Checker
from carnet.core.hypotheses import challenged
from carnet.core.items import read_items, title_of
from carnet.core.jobs import running_job_ids
from carnet.core.notebook import Notebook, Scope
from carnet.core.operations import operation
from carnet.core.out_of_date import OutOfDate, out_of_date, still_to_do
from carnet.core.standing import (
    CHALLENGED,
    CONFLICT,
    NOT_CHECKED,
    SUPERSEDED,
    UNVERIFIED,
    Reason,
    Standing,
    put_back_outputs,
)
from carnet.core.versions import versions_before
from carnet.store.problems import Problem
from carnet.store.record import SUPERSEDES
from carnet.store.selection import Selection

_REASONS_LISTED = 20
_NEWEST_LOOKED_AT = 500
_OPEN_LISTED = 20
_ACCEPT = 'carnet accept ID --reason "…"'
REPLACED = "replaced-by-agent"
IF_MIXED = "Its evidence points both ways. Add what settles it, or correct it to a narrower claim."


class Cause(Model):
    record: str = Field(description="The record that cites or read the file.")
    path: str
    freshness: str
    reason: str = ""


class Flagged(Model):
    id: str
    study: str
    kind: str
    title: str
    causes: list[Cause] = Field(description="Its reasons that are files.")
    reasons: list[Reason] = Field(description=f"The first {_REASONS_LISTED}.")


class CauseGroup(Model):
    """One cause, and all that it reaches."""

    cause: str
    summary: str = Field(description="Such as “data/raw.csv changed: 3 steps, 5 claims”.")
    path: str | None
    record: str = Field(description="One that met it directly.")
    steps: list[str] = Field(description="The jobs between it and the claims.")
    claims: list[str]
    listed: list[str] = Field(description="Those of the claims that no earlier group has.")
    action: str = Field(description="What settles it.")


class Waiting(Model):
    id: str
    title: str


class Open(Waiting):
    kind: str
    state: str
    next_step: str


class Status(Model):
    ok: bool = Field(description="Nothing needs review, is unverified, is damaged or is wrongly in git.")
    checked: int = Field(description="How many citations were checked.")
    causes: list[CauseGroup] = Field(description="Why claims need review or are unverified, the widest first.")
    not_checked: list[CauseGroup] = Field(description="What cannot be checked here. It does not count against `ok`.")
    needs_review: list[Flagged]
    unverified: list[Flagged]
    in_doubt: list[Any] = Field(description="Of those that need review, each with each changed file that a step read.")
    open: list[Open] = Field(
        description="Waiting agents, cut or stale jobs, mixed hypotheses, and what agents replaced. They fail no check."
    )
    plan_errors: list[str]
    problems: list[Problem]
    reviews: list[Waiting]
    in_git: list[str] = Field(description="What git tracks and should not, each with the way to take it out.")
    kept_out_of_git: list[str] = Field(description="Shared studies with records that wait for an acknowledgement.")

    @property
    def flagged(self) -> dict[str, Flagged]:
        return {claim.id: claim for claim in (*self.unverified, *self.needs_review)}

    @property
    def verdict(self) -> str:
        """To head what is left when nothing presses."""
        if not self.ok or self.reviews or self.kept_out_of_git:
            return ""
        return "No claim needs review" if self.open or self.not_checked else "Nothing needs attention"


@operation("GET", "/status", "/studies/{study}/status")
def status(scope: Scope, *, wait: bool = True, watch: Watcher = unwatched) -> Status:
    """All that needs attention. Without `wait`, a long check is reported as unverified and not waited for."""
    put_back_outputs(scope.notebook)
    with Checker(scope.notebook, to_the_end=wait, watch=watch) as checker:
        return status_from(Standing(scope.notebook, checker), scope, secrets=wait)


def status_from(standing: Standing, scope: Scope, *, secrets: bool = False) -> Status:
    index, notebook = scope.index, scope.notebook
    claims = {head.id: standing.reasons(head.id) for head in standing.claims(scope.study_id)}
    for head in map(standing.head, standing.newer_elsewhere):
        if head.parent and scope.study_id in (None, head.study) and not head.superseded:  # A job's own card.
            claims[head.id] = [standing.not_the_newest(head.id)]

    def having(is_wanted: Callable[[Reason], bool]) -> dict[str, list[Reason]]:
        return {id: kept for id, reasons in claims.items() if (kept := list(filter(is_wanted, reasons)))}

    marked = having(lambda reason: reason.is_mark)
    unverified = having(lambda reason: reason.cause == UNVERIFIED and not reason.accepted)
    unverified = {
        id: own for id, found in unverified.items() if (own := [r for r in found if _is_listed(standing, r, id)])
    }
    unsettled = {id: marked.get(id, []) + unverified.get(id, []) for id in claims if id in marked or id in unverified}
    in_git, kept_out = _sharing(scope, secrets=secrets)
    faults: dict[str, Any] = {
        "in_git": in_git,
        "needs_review": _flagged(standing, marked),
        "unverified": _flagged(standing, unverified),
        "plan_errors": _plan_errors(scope),
        "problems": [problem for problem in index.problems(scope.study_id) if not problem.harmless],
    }
    return Status(
        ok=not any(faults.values()),
        checked=standing.checked if scope.study_id else standing.citations_in_all(),
        causes=_groups(standing, unsettled),
        not_checked=_groups(standing, having(lambda reason: reason.cause == NOT_CHECKED and not reason.accepted)),
        in_doubt=_doubts(standing, marked),
        open=[
            *_waiting_jobs(scope),
            *_interrupted(scope),
            *_out_of_date(standing, scope),
            *_mixed(scope),
            *islice(_replaced(scope), _OPEN_LISTED),
        ],
        reviews=_waiting(notebook),
        kept_out_of_git=kept_out,
        **faults,
    )


def _is_listed(standing: Standing, unverified: Reason, claim: str) -> bool:
    """Under the record that cites the file. A job's own card is not listed, so there it is under the entry."""
    return unverified.record == claim or bool(standing.head(unverified.record).parent)


def _flagged(standing: Standing, claims: dict[str, list[Reason]]) -> list[Flagged]:
    records = standing.index.records(claims)
    return [
        Flagged(
            id=id,
            study=records[id].study,
            kind=records[id].kind,
            title=title_of(records[id]),
            causes=[_as_cause(reason, reason.path) for reason in reasons if reason.path],
            reasons=[*map(standing.as_told, {one.subject: one for one in reasons}.values())][:_REASONS_LISTED],
        )
        for id, reasons in claims.items()
        if id in records
    ]


def _as_cause(reason: Reason, path: str) -> Cause:
    why = reason.text.removeprefix(f"{path}: ") + "." if reason.cause == UNVERIFIED else ""
    return Cause(record=reason.record, path=path, freshness=reason.cause, reason=why)


def _groups(standing: Standing, claims: dict[str, list[Reason]]) -> list[CauseGroup]:
    told: dict[str, Reason] = {}
    reached: defaultdict[str, dict[str, None]] = defaultdict(dict)
    own: defaultdict[str, list[Reason]] = defaultdict(list)
    to_ask: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def use(reason: Reason) -> tuple[bool, bool]:
        return not _ask_its_author(standing, reason), bool(reason.remedy)

    for claim, reasons in claims.items():
        for reason in reasons:
            if reason.is_mark and reason.record == claim and kinds.kind_named(standing.head(claim).kind).settled_by:
                own[claim].append(reason)
                continue
            reached[reason.subject][claim] = None
            told[reason.subject] = max(told.get(reason.subject, reason), reason, key=use)
            if advice := _ask_its_author(standing, reason):
                to_ask[reason.subject][advice] = None
    jobs: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for node in standing.beneath(claims):
        if kinds.kind_named(standing.head(node.id).kind).is_job:
            for reason in standing.reasons(node):
                jobs[reason.subject][node.id] = None
    groups, listed, next_steps = [], set[str](), _next_steps(standing, claims)
    # Of causes that reach the same claims, raw data has more steps beneath it than what was made from it.
    for subject in sorted(reached, key=lambda subject: (-len(reached[subject]), -len(jobs[subject]))):
        reason, ids = told[subject], list(reached[subject])
        work = Counter(standing.head(id).kind.replace("-", " ") for id in jobs[subject])
        work.update(standing.head(id).kind if id in own else "claim" for id in ids)
        counts = [counted(count, kind) for kind, count in work.items()]
        is_earlier = reason.path in next_steps and any(of(standing, reason.path) for of in provided("newer_version"))
        how = "is an earlier version" if is_earlier else reason.cause
        what = f"{reason.path} {how}" if reason.path and reason.is_mark else reason.text
        groups.append(
            CauseGroup(
                cause=reason.cause,
                summary=f"{what}: {', '.join(counts)}",
                path=reason.path,
                record=reason.record,
                steps=list(jobs[subject]),
                claims=ids,
                listed=[id for id in ids if id not in listed and (id not in own or reason.path in next_steps)],
                action=" ".join(to_ask[subject] | {_action(standing, reason, next_steps): None}),
            )
        )
        listed.update(groups[-1].listed)
    return [*groups, *(_settled_apart(claim, reasons) for claim, reasons in own.items())]


def _settled_apart(claim: str, reasons: list[Reason]) -> CauseGroup:
    """One group for all the problems of a record that has its own command for them, as a manuscript has."""
    texts = list(dict.fromkeys(reason.text for reason in reasons))
    return CauseGroup(
        cause=reasons[0].cause,
        summary=and_more(texts, 3),
        path=None,
        record=claim,
        steps=[],
        claims=[claim],
        listed=[claim],
        action=f"Run `{reasons[0].remedy}`.",
    )


def _ask_its_author(standing: Standing, reason: Reason) -> str:
    """What settles it, if its claim was already replaced in another clone."""
    newer = standing.newer_elsewhere.get(reason.claim or "") if reason.is_mark and reason.cause != CONFLICT else None
    return newer.advice if newer else ""


def _action(standing: Standing, reason: Reason, next_steps: dict[str, str]) -> str:
    if reason.cause == NOT_CHECKED:
        return ""
    if next_step := _ask_its_author(standing, reason) or next_steps.get(reason.path or ""):
        return next_step
    is_of_a_step = standing.head(reason.record).kind == "step"
    if remedy := standing.as_told(reason).remedy:
        return f"Run `{remedy}`."
    if reason.cause == CHALLENGED:
        return f"Read the challenge. If the claim still stands, say why with `{_ACCEPT}`. Otherwise withdraw it."
    if reason.cause == CONFLICT:
        return f"Keep one correction with `{_ACCEPT}`, which retires the other."
    nearest = standing.head(reason.claim or reason.record)
    otherwise = kinds.kind_named(nearest.kind).if_wrong.format(id=nearest.id[:8])
    job = standing.head(nearest.parent or nearest.id)
    found = out_of_date(standing, [job.id]).get(job.id)
    if found and (found.run_again_as or (reason.cause == "changed" and not is_of_a_step)):
        return _again(job.id, job.kind, found)
    if nearest.kind == kinds.CARD and not nearest.parent:
        otherwise = f"replace its card, with `carnet card FILE --supersedes {nearest.id[:8]}`, and then correct it"
    elif reason.cause == SUPERSEDED and standing.head(reason.about or "").kind in kinds.ENTRY_KINDS:
        otherwise = "correct it, and name the newer entry with `--on`"
    done = "No step is left to run. " * bool(reason.remedy and not next_steps)
    return f"{done}If a claim still stands, say so with `{_ACCEPT}`. Otherwise {otherwise}."


def _waiting_jobs(scope: Scope) -> Iterator[Open]:
    for find in provided("waiting_jobs") if running_job_ids(scope.notebook) else ():
        for job, question in find(scope.notebook):
            if scope.study_id in (None, job.study):
                next_step = f"Answer it in its chat, or stop it with `carnet cancel {job.id[:8]}`."
                yield Open(id=job.id, kind="agent", title=f"{question}?", state="waiting", next_step=next_step)


def _interrupted(scope: Scope) -> Iterator[Open]:
    index = scope.index
    for name, kind in kinds.declared().items():
        if not kind.if_interrupted:
            continue
        jobs = Selection(study=scope.study_id, kinds=[name])
        ids = index.without_outcome(jobs, _NEWEST_LOOKED_AT) + index.ids(replace(jobs, outcome="interrupted"))
        records = index.select(replace(jobs, among=ids, unmarked=kinds.ARCHIVE), _OPEN_LISTED) if ids else []
        for job in read_items(scope.notebook, records, linked=False):
            if getattr(job, "state", None) == "interrupted":
                next_step = _or_archive(kind.if_interrupted, job.id)
                yield Open(id=job.id, kind=name, title=job.title, state="interrupted", next_step=next_step)


def _out_of_date(standing: Standing, scope: Scope) -> Iterator[Open]:
    """A job claims nothing, so this names one whose result needs review even if no claim cites that."""
    found = still_to_do(standing, scope.study_id)
    for job in scope.index.select(Selection(among=found), _OPEN_LISTED) if found else ():
        reason, action, _ = settling(standing, job.id, found[job.id])
        next_step = f"{reason.text.rstrip('.')}. {_or_archive(action, job.id)}"
        yield Open(id=job.id, kind=job.kind, title=title_of(job), state="out-of-date", next_step=next_step)


def settling(standing: Standing, job: str, found: OutOfDate) -> tuple[Reason, str, bool]:
    """The reason to settle first, what settles it, and whether that is to do the job again."""
    reason = max(found.reasons, key=lambda reason: _is_redone(standing, job, reason))
    if found.run_again_as or _is_redone(standing, job, reason):
        return reason, _again(job, standing.head(job).kind, found), not found.run_again_as
    return reason, _at_its_claim(standing, reason), False


def _again(job: str, kind: str, found: OutOfDate) -> str:
    if newer := (found.run_again_as or "")[:8]:
        return f"It was run again as {newer}. Correct what rests on it, with `--keep-links --result {newer}`."
    return kinds.kind_named(kind).if_out_of_date.format(id=job[:8])


def _is_redone(standing: Standing, job: str, reason: Reason) -> bool:
    """Whether doing the job again settles it. It does not if it is another claim's, which the job rests on."""
    return standing.head(reason.claim or "").parent == job and (reason.cause == "changed" or bool(reason.remedy))


def _at_its_claim(standing: Standing, reason: Reason) -> str:
    claim = standing.head(reason.record if reason.cause == CONFLICT else reason.claim or reason.record)
    if reason.remedy and standing.head(reason.record).kind == "step":
        return f"Run `carnet update {claim.id[:8]}`."
    action = _action(standing, reason, {}).replace("a claim", f"the {claim.kind}")
    return action.replace(" ID ", f" {claim.id[:8]} ")


def _or_archive(next_step: str, job: str) -> str:
    return f"{next_step} `carnet archive {{id}}` takes it off this list.".replace("{id}", job[:8])


def _mixed(scope: Scope) -> list[Open]:
    mixed = Selection(
        study=scope.study_id,
        kinds=["hypothesis"],
        linked_by=challenged(and_supported=True),
        current=True,
        unmarked=kinds.ARCHIVE,
    )
    records = scope.index.select(mixed, _OPEN_LISTED)
    return [Open(id=one.id, kind=one.kind, title=title_of(one), state="mixed", next_step=IF_MIXED) for one in records]


def _replaced(scope: Scope) -> Iterator[Open]:
    """The entries of people in whose place an agent's stands, until a person has commented on that."""
    index = scope.index
    corrections = Selection(study=scope.study_id, kinds=kinds.ENTRY_KINDS, linking=SUPERSEDES, current=True)
    for new in (one for one in index.select(corrections, _NEWEST_LOOKED_AT) if one.by.role != "person"):
        earlier = index.records(versions_before(index, new.id)[1:]).values()
        if not (old := max((one for one in earlier if one.by.role == "person"), key=lambda x: x.order, default=None)):
            continue
        comments = index.select(Selection(kinds=[kinds.COMMENT], parts=True, below=new.id))
        if not any(comment.by.role == "person" for comment in comments):
            told = f"{new.by.name} put the {new.kind} {new.id[:8]} in place of this entry by {old.by.name}."
            next_step = f"{told} A person may correct that, or agree with `carnet comment {new.id[:8]} TEXT`."
            yield Open(id=old.id, kind=old.kind, title=title_of(old), state=REPLACED, next_step=next_step)


# Each of these loads its feature only if the notebook uses it.


def _next_steps(standing: Standing, claims: dict[str, list[Reason]]) -> dict[str, str]:
    moved = [id for id, reasons in claims.items() if any(reason.is_mark and reason.path for reason in reasons)]
    if not (moved and standing.index.ids(Selection(kinds=["step"], parts=True), 1)):
        return {}
    return {path: text for find in provided("next_steps") for path, text in find(standing, moved).items()}


def _doubts(standing: Standing, marked: dict[str, list[Reason]]) -> list[Any]:
    upstream = [id for id, reasons in marked.items() if any(reason.is_upstream for reason in reasons)]
    if not upstream:
        return []
    from carnet.features.steps.upstream_reasons import doubts_of

    return [doubt for doubt in doubts_of(standing, upstream) if not doubt.accepted]


def _plan_errors(scope: Scope) -> list[str]:
    events = scope.notebook.store.index.select(Selection(study=scope.study_id, kinds=["analysis-plan", "deviation"]))
    if not events:
        return []
    from carnet.features.plans.history import History, hypothesis_of

    hypotheses = dict.fromkeys(filter(None, map(hypothesis_of, events)))
    return [error for hypothesis in hypotheses if (error := History(scope.notebook, hypothesis).damage())]


def _sharing(scope: Scope, *, secrets: bool) -> tuple[list[str], list[str]]:
    if not scope.notebook.store.layout.tracking.shared():
        return [], []
    from carnet.core.shared.checking import exposures, waiting

    return exposures(scope.notebook, scope.study_id, secrets=secrets), waiting(scope.notebook, scope.study_id)


def _waiting(notebook: Notebook) -> list[Waiting]:
    if not any(notebook.store.layout.local("reviews").glob("*.json")):
        return []
    from carnet.core.reviews import waiting_reviews

    return [Waiting(id=review.id, title=review.preview.title) for review in waiting_reviews(notebook)]
