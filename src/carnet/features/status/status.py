"""What needs attention, with every check run to its end."""

from collections import defaultdict
from typing import Any

from pydantic import Field

from carnet.base.model import Model
from carnet.base.progress import Watcher, unwatched
from carnet.core import kinds
from carnet.core.files.freshness import Checker, Freshness
from carnet.core.files.staleness import Stale, bearing_on_study, not_superseded, resting_on, stale_among
from carnet.core.items import title_of
from carnet.core.notebook import Notebook, Scope
from carnet.core.operations import operation
from carnet.features.status.doubts import open_doubts
from carnet.store.index import Cited, Index
from carnet.store.problems import Problem
from carnet.store.selection import Selection


class Cause(Model):
    record: str = Field(description="The record that cites the file.")
    path: str
    freshness: Freshness
    reason: str = ""


class Flagged(Model):
    id: str
    study: str
    kind: str
    title: str
    causes: list[Cause]


class Waiting(Model):
    id: str
    title: str


class Status(Model):
    ok: bool = Field(description="Nothing needs review, is unverified, is in doubt, is damaged or is wrongly in git.")
    checked: int = Field(description="How many citations were checked.")
    needs_review: list[Flagged]
    unverified: list[Flagged]
    in_doubt: list[Any] = Field(
        description="Claims whose files are unchanged, but were made from one that has changed."
    )
    plan_errors: list[str]
    problems: list[Problem]
    reviews: list[Waiting]
    in_git: list[str] = Field(description="What git tracks and should not, each with the way to take it out.")
    kept_out_of_git: list[str] = Field(description="Shared studies with records that wait for an acknowledgement.")


@operation("GET", "/status", "/studies/{study}/status")
def status(scope: Scope, *, wait: bool = True, watch: Watcher = unwatched) -> Status:
    """All that needs attention. Without `wait`, a long check is reported as unverified and not waited for."""
    index, notebook = scope.index, scope.notebook
    citations = index.citing(kinds=[kind for kind in index.labels("kind") if kinds.can_need_review(kind)])
    relevant = bearing_on_study(index, scope.study_id, {cited.record for cited in citations})
    citations = [cited for cited in citations if cited.record in relevant]
    with Checker(notebook, to_the_end=wait, watch=watch) as checker:
        unsettled = [cited for cited in citations if checker.check(cited).freshness != "unchanged"]
        needs_review = _flagged(index, _spread(index, stale_among(index, checker, unsettled)), scope.study_id)
        doubts = open_doubts(notebook, checker, study=scope.study_id)
    listed = {(item.id, cause.path) for item in needs_review for cause in item.causes}
    unverified = [_cause(cited, checker) for cited in unsettled if not checker.check(cited).is_stale]
    in_git, kept_out = _sharing(scope, secrets=wait)
    found = {
        "in_git": in_git,
        "needs_review": needs_review,
        "unverified": _flagged(index, [(cause.record, cause) for cause in unverified], scope.study_id),
        "in_doubt": [d for d in doubts if (d.id, d.path) not in listed],
        "plan_errors": _plan_errors(scope),
        "problems": [problem for problem in index.problems(scope.study_id) if not problem.harmless],
    }
    waiting: dict[str, Any] = {"reviews": _waiting(notebook), "kept_out_of_git": kept_out}
    return Status(ok=not any(found.values()), checked=len(citations), **waiting, **found)


def _cause(cited: Cited, checker: Checker) -> Cause:
    return Cause(record=cited.record, path=cited.path, **checker.check(cited)._asdict())


def _spread(index: Index, stale: list[Stale]) -> list[tuple[str, Cause]]:
    """From the records that cite a file to those that rest on them: a card's entries, and an entry's hypotheses."""
    causes: defaultdict[str, list[Cause]] = defaultdict(list)
    for found in stale:
        causes[found.record].append(Cause(**found._asdict()))
    return [(record, cause) for record, through in resting_on(index, causes) for cause in causes[through]]


def _flagged(index: Index, causes: list[tuple[str, Cause]], study: str | None) -> list[Flagged]:
    """Hypotheses first. What has been superseded needs nobody's attention."""
    by_record: defaultdict[str, dict[Cause, None]] = defaultdict(dict)
    for record_id, cause in causes:
        by_record[record_id][cause] = None
    standing = index.records(not_superseded(index, by_record))
    records = sorted(standing.values(), key=lambda r: (r.kind != "hypothesis", r.order))
    return [
        Flagged(id=r.id, study=r.study, kind=r.kind, title=title_of(r), causes=list(by_record[r.id]))
        for r in records
        if study in (None, r.study) and kinds.can_need_review(r.kind)
    ]


# Each of these loads its feature only if the notebook uses it.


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
