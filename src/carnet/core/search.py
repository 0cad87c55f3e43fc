"""Ranked search of the notebook."""

from bisect import bisect_left
from dataclasses import replace
from datetime import UTC, date, datetime, time
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from carnet.base import limits
from carnet.base.errors import BadInput
from carnet.base.model import Model
from carnet.base.wording import clipped
from carnet.core.entries import AnySpelling
from carnet.core.features import provided
from carnet.core.files.freshness import Freshness
from carnet.core.hypotheses import Outcome, Status, statuses
from carnet.core.items import Displayed, Item, read_items
from carnet.core.operations import Limit, operation
from carnet.core.standing import Reason
from carnet.core.timeline import Label, Writer, check_kind
from carnet.store.index import Match
from carnet.store.record import Author
from carnet.store.selection import Selection
from carnet.store.words import Query, fold
from carnet.views.labels import Badge, badges, label

if TYPE_CHECKING:
    from carnet.core.description import Description
    from carnet.core.notebook import Scope

_SNIPPET_CHARACTERS = 180
_QUALIFICATION_CHARACTERS = 500
_QUALIFICATIONS = ("limitations", "applies_to", "reconsider_when")
_WORST_FIRST: tuple[Freshness, ...] = ("missing", "changed", "unverified", "unchanged")
_EVERYTHING = Selection()
Turnout = Literal[Outcome, "completed", "truncated", "incomplete", "failed", "cancelled"]


class Hit(Displayed, Model):
    id: str
    study: str
    kind: str
    at: datetime
    by: Author
    title: str
    snippet: str
    status: str | None = Field(None, description="A hypothesis's status.")
    state: str | None = Field(None, description="A run's state.")
    outcome: str | None = None
    superseded_by: str | None
    archived: bool
    done: bool = Field(False, description="Of a next step.")
    needs_review: bool = False
    reasons: list[Reason] = Field(default_factory=list)
    freshness: Freshness | None = Field(description="The worst among the files that it rests on. Null with none.")
    limitations: str = Field("", description="Like the next two, cut if it is long.")
    applies_to: str = ""
    reconsider_when: str = ""
    digest: str
    cautions: list[str] = Field(default_factory=list, description="Its kind's own warnings, such as `Unreviewed`.")

    def own_badges(self) -> list[Badge]:
        return [Badge(text, "warn") for text in self.cautions]

    @property
    def qualifications(self) -> dict[str, str]:
        """What a reader should know before relying on it, by field."""
        stated = {name: getattr(self, name) for name in _QUALIFICATIONS} | {"cited_files": self.freshness}
        stated["reasons"] = "" if self.superseded_by else "; ".join(reason.text for reason in self.reasons[:3])
        return {name: text for name, text in stated.items() if text}

    def described(self) -> "Description":
        from carnet.core.description import Description, Passage, Row, Section

        snippet = [Section("", Passage(self.snippet))] * bool(self.snippet)
        rows = [Row(label(name), text) for name, text in self.qualifications.items()]
        return Description(self.kind, self.title, snippet, self.id, badges(self), self.by.name, self.at, rows=rows)


@operation("GET", "/search", "/studies/{study}/search")
def search(
    scope: "Scope",
    q: Annotated[str, Field(max_length=limits.QUERY_CHARACTERS)] = "",
    *,
    kind: Annotated[Label | None, AnySpelling] = None,
    tag: Label | None = None,
    chat: Label | None = None,
    author: Writer = None,
    status: Annotated[Status | None, AnySpelling, Field(description="Only hypotheses with this status.")] = None,
    outcome: Annotated[Turnout | None, AnySpelling] = None,
    since: Annotated[date | None, Field(description="YYYY-MM-DD, in UTC.")] = None,
    until: date | None = None,
    current: Annotated[bool, Field(description="Leave out what was superseded.")] = False,
    limit: Limit = 20,
) -> list[Hit]:
    """The records that hold every word, taken literally, best first. With only filters, the newest that fit."""
    query = Query(q)
    if not (query.words or kind or tag or chat or author or status or outcome or since or until or current):
        return []
    index = scope.index
    check_kind(index, kind)
    if status and kind not in (None, "hypothesis"):
        raise BadInput(f"Only a hypothesis has a status, and the kind asked for is {kind}.", "Drop one of the two.")
    within = Selection(
        study=scope.study_id,
        kinds=["hypothesis"] if status else [kind] if kind else (),
        tag=tag,
        chat=chat,
        author=author,
        outcome=outcome,
        since=datetime.combine(since, time.min, UTC) if since else None,
        until=datetime.combine(until, time.max, UTC) if until else None,
        current=current,
    )
    wanted = limit
    while True:  # The index knows neither a status, which is derived, nor which records only repeat another.
        if query.words:
            matches = index.search(query, None if within == _EVERYTHING else replace(within, parts=True), wanted)
        else:
            matches = [Match(record, record.prose) for record in index.select(within, wanted)]
        standing = statuses(index, [match.record.id for match in matches]) if status else {}
        own = (match for match in matches if not any(is_copy(match.record) for is_copy in provided("unsearched")))
        found = [match for match in own if standing.get(match.record.id) == status][:limit]
        if len(found) == limit or len(matches) < wanted:
            items = read_items(scope.notebook, [match.record for match in found], linked=False)
            return [_hit(item, match, query) for item, match in zip(items, found, strict=True)]
        wanted *= 8


def _hit(item: Item, match: Match, query: Query) -> Hit:
    cited = {reason.path for reason in item.reasons if not reason.is_upstream}
    checked = {one.freshness for one in item.citations} | {one.freshness for one in item.moved if one.path in cited}
    text = match.text
    if any(map(vars(item).get, _QUALIFICATIONS)) and "".join(query.words[:1]) in fold(f"{item.title} {item.body}"):
        text = item.body  # The rest of its prose is shown beside the snippet anyway.
    fields: dict[str, Any] = vars(item) | {
        "snippet": _snippet(text.strip() or item.title, query),
        "cautions": [badge.text for badge in item.own_badges() if badge.tone == "warn"],
        "freshness": min(checked, key=_WORST_FIRST.index, default=None),
    }
    for name in _QUALIFICATIONS:
        if name in fields:
            fields[name] = clipped(fields[name], _QUALIFICATION_CHARACTERS)
    return Hit.model_validate(fields)


def _snippet(text: str, query: Query) -> str:
    folded = fold(text)
    first = min((position for word in query.words if (position := folded.find(word)) >= 0), default=0)
    if len(folded) != len(text):  # Folding moved the word, so find its place in the original.
        first = bisect_left(range(len(text)), first, key=lambda length: len(fold(text[:length])))
    start = max(0, first - _SNIPPET_CHARACTERS // 3)
    if start:
        start = text.find(" ", start, start + 20) + 1 or start
    end = start + _SNIPPET_CHARACTERS
    return ("…" if start else "") + " ".join(text[start:end].split()) + ("…" if end < len(text) else "")
