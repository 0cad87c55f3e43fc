"""Standing's walk as a graph of whole records and files, each in its stage between the data and the manuscript."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, get_args

from carnet.base.errors import CarnetError
from carnet.core import kinds
from carnet.core.entries import ABOUT
from carnet.core.hypotheses import DECIDING, Status, counts_as, statuses
from carnet.core.out_of_date import out_of_date
from carnet.core.standing import Node, Reason, Standing, bears_on
from carnet.core.summary import current
from carnet.features.steps.scripts import language_of
from carnet.features.steps.step import INPUT, STEP
from carnet.store.index import Cited, Incoming
from carnet.store.record import OUTCOME, PART_OF
from carnet.store.selection import Selection

Stage = Literal["data", "work", "results", "findings", "claims", "manuscript"]
STAGES: tuple[Stage, ...] = get_args(Stage)
State = Literal["needs-review", "accepted", "not-checked", "current"]
RESTS_ON, CONTEXT = "rests-on", "context"
FILE = "file"
NEWEST = 100
"""Of each kind that the map starts from, besides all that need review."""
_STAGE_OF: dict[str, Stage] = {"hypothesis": "claims", "manuscript": "manuscript"}


@dataclass
class Vertex:
    key: str
    stage: Stage
    kind: str
    record: str
    """Of a file, the record that cites or read it."""
    order: int
    path: str | None = None
    reasons: list[Reason] = field(default_factory=list)
    state: State = "current"
    status: Status | None = None
    outcome: str | None = None
    """How a job ended."""


class EvidenceGraph:
    """All that a study's newest claims and results rest on, or all that one claim does."""

    def __init__(self, standing: Standing, study: str, *, claim: str | None, marked: Sequence[str]) -> None:
        self._standing, self._index, self._study = standing, standing.index, study
        self.vertices: dict[str, Vertex] = {}
        self.edges: dict[tuple[str, str], str] = {}
        """The relation, from what is rested on to what rests on it."""
        self.is_whole = True
        starts = [claim] if claim else [*marked, *self._newest()]
        self._printed = dict(self._manuscripts(claim))
        evidence = [link for link in self._index.incoming(starts, *DECIDING) if bears_on(link)]
        about = results_about(standing, starts)
        nodes = standing.beneath(
            [
                *starts,
                *(link.source for link in evidence),
                *(card for _, card in about),
                *(node for manuscript, nodes in self._printed.items() for node in (Node(manuscript), *nodes)),
            ]
        )
        self._add_records(nodes)
        self._add_files(nodes)
        self.edges |= {(card, about_it): CONTEXT for about_it, card in about if (card, about_it) not in self.edges}
        self.edges |= {(one.source, one.target): counts_as(one.rel, one.kind, one.outcome) for one in evidence}
        self.edges = {(a, b): rel for (a, b), rel in self.edges.items() if a != b and {a, b} <= self.vertices.keys()}
        self._drop_shortcuts()
        joined = {key for edge in self.edges for key in edge} | {claim}
        self.vertices = {key: one for key, one in self.vertices.items() if key in joined or one.stage != "findings"}
        self._judge()

    def keep(self, keys: Container[str]) -> None:
        self.vertices = {key: one for key, one in self.vertices.items() if key in keys}
        self.edges = {(a, b): rel for (a, b), rel in self.edges.items() if a in self.vertices and b in self.vertices}

    def _newest(self) -> Iterator[str]:
        for kind in ("hypothesis", "observation", "interpretation", kinds.CARD, "value", *_jobs_with_cards()):
            ids = self._index.ids(current(self._study, kind), NEWEST + 1)
            self.is_whole &= len(ids) <= NEWEST
            yield from (
                cards_of(self._standing, ids[:NEWEST]).values() if kinds.kind_named(kind).is_job else ids[:NEWEST]
            )

    def _manuscripts(self, claim: str | None) -> Iterator[tuple[str, list[Node]]]:
        """Standing follows only what a manuscript has a problem with. The map has all that it prints of this study."""
        for record in self._index.select(Selection(kinds=["manuscript"], current=True)):
            from carnet.features.paper.checking import Manuscript

            nodes: list[Node] = []
            with suppress(CarnetError):  # Its own reason says that it cannot be read.
                nodes = [node for found in Manuscript(self._standing, record.title).findings for node in found.nodes]
            is_own = record.id == claim if claim else record.study == self._study
            if not is_own:
                nodes = [one for one in nodes if (one.id == claim if claim else self._is_of_the_study(one))]
            if is_own or nodes:
                yield record.id, nodes

    def _is_of_the_study(self, node: Node) -> bool:
        return self._standing.head(node.id).study == self._study

    def _add_records(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if not (head := self._standing.head(node.id)).kind:
                continue
            if node.id not in self.vertices:
                self.vertices[node.id] = Vertex(node.id, _stage_of(head.kind), head.kind, node.id, head.order)
            # The part of a value that an entry prints has that entry's reasons.
            if not node.part or kinds.kind_named(head.kind).is_job:
                self.vertices[node.id].reasons += self._standing.reasons(node)
            for ground, cites in self._standing.cited_grounds(node):
                if isinstance(ground, Node) and not cites:
                    self.edges[ground.id, node.id] = RESTS_ON
        for manuscript, printed in self._printed.items():
            self.edges |= {(node.id, manuscript): RESTS_ON for node in printed}

    def _add_files(self, nodes: Sequence[Node]) -> None:
        """What work read is data, even if earlier work made it. What a claim cites is a result, if work made it."""
        own: defaultdict[tuple[str, str | None], list[Reason]] = defaultdict(list)
        makers: defaultdict[tuple[str, str], list[Node]] = defaultdict(list)
        for node in nodes:
            for ground, cites in self._standing.cited_grounds(node):
                if isinstance(ground, Reason):
                    own[node.id, ground.path].append(ground)
                elif cites:
                    makers[node.id, cites].append(ground)
        citations = [(cited, self._reader_of(cited)) for cited in self._citations()]
        read = {cited.path for cited, reader in citations if reader.stage == "work"}
        for cited, reader in citations:
            reasons, made_by = own[cited.shown_in, cited.path], makers[cited.shown_in, cited.path]
            if reader.stage == "work":
                reader.reasons += reasons
                if language_of(cited.path) and not any(one.is_mark for one in reasons):
                    continue  # A script is a part of its step, until it changes.
            stage: Stage = "results" if made_by and cited.path not in read else "data"
            new = Vertex(f"{stage}:{cited.path}", stage, FILE, cited.shown_in, reader.order, cited.path)
            file = self.vertices.setdefault(new.key, new)
            file.reasons += [*reasons, *(reason for node in made_by for reason in self._standing.reasons(node))]
            if reasons:
                file.record = cited.shown_in
            self.edges[file.key, reader.key] = RESTS_ON
            self.edges |= {(node.id, file.key if stage == "results" else reader.key): RESTS_ON for node in made_by}

    def _reader_of(self, cited: Cited) -> Vertex:
        """A job's own card cites what the job read."""
        whole = self.vertices.get(cited.parent or "")
        return whole if whole and whole.stage == "work" else self.vertices[cited.shown_in]

    def _drop_shortcuts(self) -> None:
        """An edge that is no evidence goes without saying where one vertex between its ends already joins them."""
        after, before = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
        for source, target in (edge for edge, rel in self.edges.items() if rel != CONTEXT):
            after[source].add(target)
            before[target].add(source)
        self.edges = {
            (a, b): rel for (a, b), rel in self.edges.items() if rel in DECIDING or after[a].isdisjoint(before[b])
        }

    def _citations(self) -> Iterator[Cited]:
        jobs = [key for key, one in self.vertices.items() if one.stage == "work"]
        ends = [one for one in self._index.incoming(jobs, PART_OF) if one.kind == OUTCOME and not one.superseded]
        for end in ends:
            self.vertices[end.target].outcome = end.outcome
        # What a value cites is its history. That names its source, which is needed where no work made that.
        made = {key for _, key in self.edges}
        citing = [key for key, one in self.vertices.items() if not (kinds.kind_named(one.kind).follows and key in made)]
        yield from (cited for cited in self._index.citations(citing) if cited.kind != STEP)
        yield from (cited for cited in self._index.citations([end.source for end in ends]) if cited.role == INPUT)

    def _judge(self) -> None:
        """Work and files claim nothing, so they are marked only while a claim is, for the same cause."""
        claims = [one for one in self.vertices.values() if one.kind != FILE and one.stage != "work"]
        unsettled = {reason.subject for one in claims for reason in one.reasons if reason.is_mark}
        for one in self.vertices.values():
            if any(reason.is_mark and reason.subject in unsettled for reason in one.reasons):
                one.state = "needs-review"
            elif any(reason.is_mark or reason.accepted for reason in one.reasons):
                one.state = "accepted"
            elif one.reasons:
                one.state = "not-checked"
        for key, status in statuses(self._index, [one.key for one in claims if one.stage == "claims"]).items():
            self.vertices[key].status = status


def results_about(standing: Standing, claims: Sequence[str]) -> list[tuple[str, str]]:
    """Each claim with each card that was made about it, oldest first. Such a card is no evidence until it is cited."""
    index = standing.index
    links = [link for link in index.incoming(claims, ABOUT, CONTEXT) if not link.superseded]
    cards = cards_of(standing, [link.source for link in links if link.kind in _jobs_with_cards()])
    cards |= {link.source: link.source for link in links if link.kind == kinds.CARD}
    shown = set(index.ids(Selection(among=cards, unmarked=kinds.ARCHIVE))) if cards else set()
    return [(link.target, cards[link.source]) for link in links if link.source in shown]


def cards_of(standing: Standing, jobs: Sequence[str]) -> dict[str, str]:
    """Of those that are not history."""
    history = {id for id, found in out_of_date(standing, jobs).items() if found.run_again_as}
    parts = standing.index.incoming([id for id in jobs if id not in history], PART_OF)
    return {link.target: link.source for link in parts if _is_a_current_card(link)}


def _is_a_current_card(link: Incoming) -> bool:
    return link.kind == kinds.CARD and not link.superseded


def _jobs_with_cards() -> list[str]:
    return [name for name, kind in kinds.declared().items() if kind.has_card]


def _stage_of(name: str) -> Stage:
    kind = kinds.kind_named(name)
    is_result = name == kinds.CARD or kind.follows or (bool(kind.rests_on) and name not in _STAGE_OF)
    return "work" if kind.is_job else "results" if is_result else _STAGE_OF.get(name, "findings")
