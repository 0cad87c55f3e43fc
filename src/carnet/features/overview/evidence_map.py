"""The evidence map: the graph, with each stage folded to what can be read at a glance."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated

from pydantic import Field

from carnet.base.model import Model
from carnet.base.progress import Watcher, unwatched
from carnet.base.wording import counted
from carnet.core import kinds
from carnet.core.hypotheses import Status
from carnet.core.items import ABSENT, title_of
from carnet.core.notebook import Study
from carnet.core.operations import OneOrMany, Ref, operation
from carnet.core.standing import Standing, fully_checked
from carnet.core.summary import needing_review
from carnet.features.overview.claims import items_of
from carnet.features.overview.graph import CONTEXT, FILE, NEWEST, RESTS_ON, STAGES, EvidenceGraph, Stage, State, Vertex
from carnet.views.labels import TONES, Tone, label

HEADINGS: dict[Stage, str] = {stage: label(stage) for stage in STAGES} | {"work": "Steps and comparisons"}
FOLD = "fold"
MOST_UNFOLDS = 3
_SHOWN, _UNFOLDED_TIMES = 8, 4
Unfold = Annotated[
    Sequence[Stage],
    OneOrMany,
    Field(description=f"A stage shows {_SHOWN} nodes, and {_UNFOLDED_TIMES} times as many each time that it is named."),
]


class MapNode(Model):
    key: str
    stage: Stage
    kind: str = Field(description="A record's kind, `file`, or `fold` for those of a stage that are not shown.")
    title: str
    standing: State = Field(description="Work and files need review only while a claim does, for the same cause.")
    note: str = Field(description="Its status and its standing in words, or else its kind.")
    tone: Tone
    record: str | None = Field(None, description="Of a file, a record that cites or read it.")
    path: str | None = None
    status: Status | None = None
    count: int = Field(1, description="How many it stands for.")


class MapEdge(Model):
    source: str
    target: str = Field(description="It rests on the source, or the source is evidence on it.")
    relation: str = Field(description="`rests-on`, `supports`, `challenges`, `inconclusive` or `context`.")
    needs_review: bool = Field(description="A reason passes along it.")


class EvidenceMap(Model):
    nodes: list[MapNode] = Field(description="By stage, with what needs review first.")
    edges: list[MapEdge]
    is_whole: bool = Field(
        description=f"If not, it starts from what needs review and the newest {NEWEST} of each kind."
    )


@operation("GET", "/studies/{study}/map")
def evidence_map(
    study: Study,
    *,
    claim: Annotated[Ref | None, Field(description="Only what this one rests on.")] = None,
    unfold: Unfold = (),
    watch: Watcher = unwatched,
) -> EvidenceMap:
    """What a study's claims rest on, from the data to the manuscript, with the standing of each part."""
    with fully_checked(study.notebook, watch) as standing:
        return map_from(standing, study, [] if claim else needing_review(standing, study.id), claim, unfold)


def map_from(
    standing: Standing, study: Study, marked: Sequence[str], claim: str | None, unfold: Sequence[Stage]
) -> EvidenceMap:
    graph = EvidenceGraph(standing, study.id, claim=claim and study.notebook.record(claim).id, marked=marked)
    return map_of(graph, unfold, partial(_titles, standing))


def map_of(
    graph: EvidenceGraph, unfold: Sequence[Stage], titles_of: Callable[[list[str]], dict[str, str]]
) -> EvidenceMap:
    shown, folds = _folded(graph, unfold)
    titles = titles_of([one.key for one in shown if one.kind != FILE])
    nodes = [_node(one, one.path or titles.get(one.key, ABSENT)) for one in shown]
    nodes += [_fold(key, members) for key, members in folds.items()]
    drawn_as = {one.key: one.key for one in shown} | {one.key: key for key, members in folds.items() for one in members}
    marks: defaultdict[tuple[str, str, str], bool] = defaultdict(bool)
    for (source, target), relation in graph.edges.items():
        ends = drawn_as[source], drawn_as[target]
        is_marked = all(graph.vertices[key].state == "needs-review" for key in (source, target))
        if ends[0] != ends[1]:
            marks[(*ends, RESTS_ON if ends[1] in folds else relation)] |= is_marked and relation != CONTEXT
    return EvidenceMap(
        nodes=sorted(nodes, key=lambda node: STAGES.index(node.stage)),
        edges=[MapEdge(source=a, target=b, relation=rel, needs_review=mark) for (a, b, rel), mark in marks.items()],
        is_whole=graph.is_whole,
    )


def _folded(graph: EvidenceGraph, unfold: Sequence[Stage]) -> tuple[list[Vertex], dict[str, list[Vertex]]]:
    """From the manuscript back. A stage shows what needs review, then what leads to something shown, then the newest.

    What needs review has a fold of its own, so no fold hides it among others.
    """
    by_stage: defaultdict[Stage, list[Vertex]] = defaultdict(list)
    for vertex in graph.vertices.values():
        by_stage[vertex.stage].append(vertex)
    shown: dict[str, Vertex] = {}
    folds: defaultdict[str, list[Vertex]] = defaultdict(list)
    for stage in reversed(STAGES):
        leading = {source for source, target in graph.edges if target in shown}
        against = {source for (source, target), rel in graph.edges.items() if rel == "challenges" and target in shown}
        ranked = sorted(
            by_stage[stage],
            key=lambda one: (one.state != "needs-review", one.key not in against, one.key not in leading, -one.order),
        )
        most = _SHOWN * _UNFOLDED_TIMES ** min(unfold.count(stage), MOST_UNFOLDS)
        most += len(ranked) == most + 1  # A fold of one would save nothing.
        shown |= {one.key: one for one in ranked[:most]}
        for one in ranked[most:]:
            folds[f"{FOLD}:{stage}{':marked' * (one.state == 'needs-review')}"].append(one)
    return list(shown.values()), folds


def _titles(standing: Standing, ids: list[str]) -> dict[str, str]:
    records = standing.index.records(ids)
    cards = items_of(standing, [id for id in records if is_named_by_gist(standing, id)])
    return {id: title_of(record) for id, record in records.items()} | {one.id: one.gist for one in cards if one.gist}


def is_named_by_gist(standing: Standing, id: str) -> bool:
    """A job's card has the job's title, so it is named by what it found."""
    return (head := standing.head(id)).kind == kinds.CARD and bool(head.parent)


def _node(vertex: Vertex, title: str) -> MapNode:
    failure = vertex.outcome if vertex.outcome != "completed" else None
    what = vertex.status or failure
    words = filter(None, [what, _in_words(vertex)])
    return MapNode(
        key=vertex.key,
        stage=vertex.stage,
        kind=vertex.kind,
        title=title,
        standing=vertex.state,
        note=label(", ".join(words) or vertex.kind),
        tone="warn" if vertex.state == "needs-review" else TONES.get(what or "", "plain"),
        record=vertex.record,
        path=vertex.path,
        status=vertex.status,
    )


def _in_words(vertex: Vertex) -> str:
    own = next((reason.cause for reason in vertex.reasons if vertex.path and reason.path == vertex.path), None)
    if vertex.state == "needs-review":
        return own or ("out of date" if vertex.kind == FILE or vertex.stage == "work" else "needs review")
    return {"accepted": "change accepted", "not-checked": "not all checked", "current": ""}[vertex.state]


def _fold(key: str, members: list[Vertex]) -> MapNode:
    is_marked = members[0].state == "needs-review"
    sorts = Counter(one.status or one.kind for one in members).most_common(2)
    told = [f"{count:,} {word}" if members[0].status else counted(count, label(word).lower()) for word, count in sorts]
    told = told if len(sorts) > 1 or members[0].status else [f"{label(sorts[0][0])}s"]
    states = {one.state for one in members}
    ranked: tuple[State, ...] = ("needs-review", "not-checked", "accepted", "current")
    return MapNode(
        key=key,
        stage=members[0].stage,
        kind=FOLD,
        title=f"{len(members):,} more",
        standing=next(state for state in ranked if state in states),
        note=("Out of date" if members[0].stage in ("data", "work") else "Need review")
        if is_marked
        else ", ".join(told),
        tone="warn" if is_marked else "plain",
        count=len(members),
    )
