"""Standing: whether a record needs review, and why. It is derived on every read, and no status depends on it.

A claim is any record that is not a job. It rests on the files that it cites, on the work that made those, on the
records that it links to by one of `Feature.resting_relations`, and on its evidence. An interpretation or a decision
also rests on the claim that it is about. A job rests only on what its `Kind.rests_on` gives, which any other kind may
have too. One walk follows all of that, and brings each reason down. A correction also has a reason in each challenge
to what it corrects. A record that this clone lacks, or has only an earlier version of, is not checked.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from itertools import pairwise
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar

from pydantic import Field

from carnet.base.model import Model
from carnet.base.progress import Watcher, unwatched
from carnet.core import kinds
from carnet.core.challenges import earlier_challenges
from carnet.core.features import features, provided
from carnet.core.files.freshness import Checker, Version
from carnet.core.hypotheses import DECIDING, PLANNING_KINDS, counts_as, rival_corrections
from carnet.core.rewording import says_the_same
from carnet.core.shared.traces import SHARING, Newer, newer_elsewhere
from carnet.core.versions import versions_from as versions_from
from carnet.store.index import Cited, Head, Incoming
from carnet.store.record import PART_OF, SUPERSEDES, Citation, Record
from carnet.store.selection import Selection

if TYPE_CHECKING:
    from carnet.core.notebook import Notebook

T = TypeVar("T")
NOT_CHECKED = "not-checked"
"""What cannot be known here. It is said, and is no mark."""
UNVERIFIED = "unverified"
"""A claim's own citation that cannot be compared. It is no mark either, but a person has to settle it."""
SUPERSEDED, CONFLICT, CHALLENGED = "superseded", "conflict", "challenged"
_CONCLUSIONS = ("interpretation", "decision")
_PREMISES = {*kinds.ENTRY_KINDS, kinds.CARD, ""} - PLANNING_KINDS
"""A record that is not here has no kind, and may be one."""


class Acceptance(Model):
    id: str
    by: str
    body: str = Field(description="Why the claim still stands.")


class Reason(Model):
    """Something beneath a record that is not as it was, or that cannot be checked."""

    cause: str = Field(description="Such as `changed`, `missing`, `superseded`, `conflict` or `not-checked`.")
    text: str
    record: str = Field(description="The record that met it directly, such as the step that read the file.")
    path: str | None = Field(None, description="The file, if it is about one.")
    about: str | None = Field(None, description="Otherwise the record, such as the one that replaced a card.")
    remedy: str | None = Field(None, description="The command that settles it, other than accepting it.")
    claim: str | None = Field(None, description="The claim nearest to it, on which an acceptance is recorded.")
    cites: str | None = Field(None, description="The file through which that claim rests on `record`.")
    accepted: Acceptance | None = None
    state: str = Field("", exclude=True, description="Of what it is `about`. An acceptance holds for this one only.")

    @property
    def subject(self) -> str:
        """The same for all reasons that have one cause."""
        return f"{self.cause}:{self.path or self.about or self.text}{self.state}"

    @property
    def is_mark(self) -> bool:
        return self.cause not in (NOT_CHECKED, UNVERIFIED) and not self.accepted

    def unnamed(self) -> "Reason":
        """For a reader who may not see the records that it is about."""
        return Reason(cause=self.cause, text="Something that it rests on, and that is not here", record=self.record)

    @property
    def is_upstream(self) -> bool:
        """Whether it is about a file that the work behind a claim read, and not one that the claim cites."""
        return bool(self.path and self.claim and self.claim != self.record)


class Node(NamedTuple):
    """A record, or a part of its work that rests on less than the whole does, such as one output of a step."""

    id: str
    part: str = ""
    """The kind's own name for it. A job, or what `follows`, is given the id of the record that links to it."""


Ground: TypeAlias = Node | Reason
Rule: TypeAlias = Callable[["Standing", Node], Iterable[Ground]]
"""A `Kind.rests_on`: the nodes that one rests on directly, and the reasons that it has itself."""
Maker: TypeAlias = Callable[["Standing", Sequence[Version]], Iterable[tuple[Version, Ground]]]
"""A `Kind.makes_files`: the work of that kind which made each of these versions, or why that is unknown."""


class Standing:
    """The walk of one read. It remembers its answers, so give it many records at once and do not keep it."""

    def __init__(self, notebook: "Notebook", checker: Checker) -> None:
        self.notebook, self.index, self.checker = notebook, notebook.store.index, checker
        self.heads: dict[str, Head] = {}
        """Of each record that the walk has met."""
        self.level: Sequence[Node] = ()
        """Those that it is looking at together. A rule may fetch what it needs for all of them at once."""
        self.checked = 0
        """How many citations of claims it has met."""
        self._grounds: dict[Node, list[tuple[Ground, str | None]]] = {}
        self._reasons: dict[Node, dict[tuple[str, str | None], Reason]] = {}
        self._acceptances: dict[str, list[Record]] = {}
        self._shared: dict[Callable[..., Any], Any] = {}
        self._made: dict[Version, list[Ground]] = {}

    def reasons(self, of: str | Node) -> list[Reason]:
        """All that it has, nearest first: those that mark it, those that were accepted, and what is not checked."""
        if (node := _node(of)) not in self._reasons:
            self.walk([node])
        return list(self._reasons[node].values())

    def needs_review(self, of: str | Node) -> bool:
        return any(reason.is_mark for reason in self.reasons(of))

    def may_have_reasons(self, record: Record, incoming: Iterable[Incoming]) -> bool:
        """Most records have none, and this tells so without a walk."""
        if not kinds.can_need_review(record.kind):
            return False
        leads_on = (PART_OF, SUPERSEDES, *resting_relations(), *[kinds.ABOUT] * (record.kind in _CONCLUSIONS))
        return bool(
            record.citations
            or kinds.kind_named(record.kind).rests_on
            or any(link.rel in leads_on for link in record.links)
            or any(link.kind == SHARING or self._is_worth_following(link) for link in incoming)
        )

    def _is_worth_following(self, evidence: Incoming) -> bool:
        return bears_on(evidence) and (evidence.leads_further or evidence.source in self.newer_elsewhere)

    def as_told(self, reason: Reason) -> Reason:
        """Without a remedy that may be wrong. Only an update's plan knows whether a file leaves a step to run."""
        if reason.remedy and reason.path and kinds.kind_named(self.head(reason.record).kind).makes_files:
            return reason.model_copy(update={"remedy": None})
        return reason

    def grounds(self, of: str | Node) -> list[Ground]:
        """What it rests on directly, and the reasons that it has itself."""
        self.walk([of])
        return [ground for ground, _ in self._grounds[_node(of)]]

    def cited_grounds(self, of: str | Node) -> list[tuple[Ground, str | None]]:
        """Likewise, each with the path of the citation by which a claim rests on it, if it is by one."""
        self.walk([of])
        return self._grounds[_node(of)]

    def beneath(self, starts: Iterable[str | Node]) -> list[Node]:
        """These and all that they rest on, nearest first."""
        reached = list(seen := dict.fromkeys(map(_node, starts)))
        self.walk(reached)
        for node in reached:
            for ground, _ in self._grounds[node]:
                if isinstance(ground, Node) and ground not in seen:
                    seen[ground] = None
                    reached.append(ground)
        return reached

    def walk(self, starts: Iterable[str | Node]) -> None:
        """Up from all of these a level at a time, and then down from only the reasons that were found."""
        met: list[Node] = []
        level = list(map(_node, starts))
        while level := [node for node in dict.fromkeys(level) if node not in self._grounds]:
            met += level
            self._look_at(level)
            level = [ground for node in level for ground, _ in self._grounds[node] if isinstance(ground, Node)]
        self._bring_down(met)

    def shared(self, make: Callable[["Standing"], T]) -> T:
        """For a rule's own caches: what `make` gives, made once for this walk."""
        if make not in self._shared:
            self._shared[make] = make(self)
        made: T = self._shared[make]
        return made

    def moved(self, cited: Cited) -> Reason | None:
        """For a rule: why a file that a record cites is a reason, if it is."""
        check, is_own = self.checker.check_cited(cited, cited.study), kinds.can_need_review(cited.kind)
        if check.freshness == "unchanged":
            return None
        if check.is_stale:
            since = "" if is_own else f" since {self.head(cited.shown_in).kind} {cited.shown_in[:8]} read it"
            cause, text = str(check.freshness), f"{cited.path} is {check.freshness}{since}"
        else:
            cause = UNVERIFIED if is_own and not check.was_never_here else NOT_CHECKED
            text = f"{cited.path}: {check.reason.rstrip('.')}"
        return Reason(cause=cause, text=text, record=cited.shown_in, path=cited.path)

    def makers(self, version: Version) -> list[Node]:
        return [ground for ground in self._making(version) if isinstance(ground, Node)]

    def _making(self, version: Version) -> list[Ground]:
        if version not in self._made:
            self._find_makers([version])
        return self._made[version]

    def _find_makers(self, versions: Iterable[Version]) -> None:
        if unknown := [version for version in dict.fromkeys(versions) if version not in self._made]:
            self._made |= {version: [] for version in unknown}
            for version, ground in (pair for maker in self._makers for pair in maker(self, unknown)):
                self._made[version].append(ground)

    def head(self, id: str) -> Head:
        """One that cannot be read has no kind."""
        if id not in self.heads:
            self.learn([id])
        return self.heads[id]

    @cached_property
    def rivals(self) -> dict[str, str]:
        return rival_corrections(self.index)

    @cached_property
    def newer_elsewhere(self) -> dict[str, Newer]:
        return newer_elsewhere(self.index)

    def not_the_newest(self, id: str) -> Reason:
        text = f"{self.newer_elsewhere[id].text} until `carnet share` is run there"
        return Reason(cause=NOT_CHECKED, text=text, record=id)

    @cached_property
    def _makers(self) -> list[Maker]:
        """A feature is loaded only if the notebook uses it."""
        named = {name: kind.makes_files for name, kind in kinds.declared().items() if kind.makes_files}
        return [resolve_name(m) for name, m in named.items() if self.index.ids(Selection(kinds=[name], parts=True), 1)]

    def learn(self, ids: Iterable[str]) -> None:
        """Fetch at once the heads that will be asked for."""
        if unknown := {id for id in ids if id not in self.heads}:
            self.heads |= {id: Head(id) for id in unknown} | self.index.heads(unknown)

    def _is_claim(self, id: str) -> bool:
        return bool(kind := self.heads[id].kind) and kinds.can_need_review(kind)

    def _look_at(self, nodes: list[Node]) -> None:
        self.learn(node.id for node in nodes)
        self.level = nodes
        self._grounds |= {node: [] for node in nodes}
        claims = [node.id for node in nodes if not node.part and self._is_claim(node.id)]
        citing = [id for id in claims if not kinds.kind_named(self.heads[id].kind).follows]
        self.checker.check_all(citations := self.index.citations(citing) if citing else [])
        files = [(cited, self.moved(cited)) for cited in citations]
        self.checked += len(files)
        self._find_makers(Version.of(cited) for cited, _ in files)
        self._find_acceptances(cited.record for cited, reason in files if reason)
        for cited, reason in files:
            # Once a person has accepted other bytes, it is those whose making counts.
            version = reason and self._accepted_version(cited.record, cited.path)
            found: list[Ground | None] = [reason, *self._making(Version.of(version or cited))]
            self._grounds[Node(cited.record)] += [(ground, cited.path) for ground in found if ground]
        for id, ground in self._linked(claims):
            self._grounds[Node(id)].append((ground, None))
        for node in nodes:
            if rule := _rule_of(self.heads[node.id].kind):
                self._grounds[node] += [(ground, None) for ground in rule(self, node)]
        for node, reason in self._kept_elsewhere(nodes):
            self._grounds[node].append((reason, None))

    def _kept_elsewhere(self, nodes: list[Node]) -> list[tuple[Node, Reason]]:
        """What these rest on that this clone lacks, and which of them have a newer version in another."""
        pairs = [(node, ground.id) for node in nodes for ground, _ in self._grounds[node] if isinstance(ground, Node)]
        self.learn(id for _, id in pairs)
        absent = [
            (node, Reason(cause=NOT_CHECKED, text=f"The record {id[:8]} is not in this clone", record=node.id))
            for node, id in pairs
            if not self.heads[id].kind
        ]
        return absent + [(node, self.not_the_newest(node.id)) for node in nodes if node.id in self.newer_elsewhere]

    def _linked(self, claims: list[str]) -> Iterator[tuple[str, Ground]]:
        links = self.index.links_from(claims, PART_OF, SUPERSEDES, *resting_relations())
        corrections = [link for link in links if link.rel == SUPERSEDES and link.kind in kinds.ENTRY_KINDS]
        for link in corrections:
            yield from ((link.source, reason) for reason in (() if link.superseded else self._challenges(link.source)))
        links = [link for link in links if link.rel != SUPERSEDES]
        self.learn(link.target for link in links)
        for link in links:
            target = self.heads[link.target]
            if (kind := kinds.kind_named(target.kind)).is_job or kind.follows:
                yield link.source, Node(target.id, link.source)
            elif link.rel != PART_OF:
                yield from ((link.source, ground) for ground in self.current(link.source, target))
        conclusions = [id for id in claims if self.heads[id].kind in _CONCLUSIONS]
        for link in self._to_premises(self.index.links_from(conclusions, kinds.ABOUT)):
            yield from ((link.source, ground) for ground in self.current(link.source, self.heads[link.target]))
        for link in self.index.incoming(claims, *DECIDING):
            if self._is_worth_following(link):
                yield link.target, Node(link.source)
        for id in filter(self.rivals.__contains__, claims):
            corrected = self.rivals[id]
            text = f"The entry {corrected[:8]} was corrected twice, and both corrections stand"
            yield id, Reason(cause=CONFLICT, text=text, record=id, about=corrected)

    def _challenges(self, correction: str) -> Iterator[Reason]:
        """A person's answer to one holds for the later corrections too."""
        for entry, challenged, since in earlier_challenges(self.index, correction):
            text = f"{entry.by.name} challenged an earlier version, {challenged[:8]}, in {entry.id[:8]}"
            text += ", which only an agent has replaced" * self.head(entry.id).superseded
            text += f": “{entry.title}”" * bool(entry.title)
            reason = Reason(cause=CHALLENGED, text=text, record=correction, about=entry.id, claim=correction)
            self._find_acceptances(since)
            for version in since:
                reason = self._as_claims(version, reason, None)
            yield reason

    def _challenged_before(self) -> list[str]:
        """The corrections that may have such a reason."""
        links = self.index.links_from(self.index.resting_on_work(["challenges"], ()), "challenges")
        return [versions_from(self.index, id)[-1] for id in {link.target for link in links}]

    def _to_premises(self, about: list[Incoming]) -> list[Incoming]:
        """The links by which a conclusion rests on what it is about. It does not on one that it corrects or judges."""
        about = [link for link in about if link.kind in _CONCLUSIONS]
        self.learn(link.target for link in about)
        others = self.index.links_from({link.source for link in about}, SUPERSEDES, *DECIDING)
        judged = {(link.source, link.target) for link in others}
        return [x for x in about if self.heads[x.target].kind in _PREMISES and (x.source, x.target) not in judged]

    def current(self, source: str, target: Head) -> Iterator[Ground]:
        """What has taken its place, if anything has. One that came out the same is no reason."""
        line = versions_from(self.index, target.id) if target.superseded else [target.id]
        yield Node(line[-1])
        if len(line) > 1 and target.kind in kinds.ENTRY_KINDS:
            yield from self._corrected(source, line)
        elif len(line) > 1:
            from carnet.core.cards.saving import difference

            records = self.index.records([target.id, line[-1]])
            if len(records) == 2 and (told := difference(records[target.id], records[line[-1]])):
                text = f"The {target.kind} {target.id[:8]} is superseded by {line[-1][:8]}. {told}"
                yield Reason(cause=SUPERSEDED, text=text, record=source, about=line[-1])

    def _corrected(self, source: str, line: list[str]) -> Iterator[Reason]:
        """It is about the last correction that said something new, so that a comma after it voids no acceptance."""
        records = self.index.records(line)
        versions = [records[id] for id in line if id in records]
        if source not in line and (news := [new for old, new in pairwise(versions) if not says_the_same(old, new)]):
            old, now = versions[0], versions[-1]
            text = f"The {old.kind} {old.id[:8]} is superseded by {now.id[:8]}. Now: “{now.title}”"
            yield Reason(cause=SUPERSEDED, text=text, record=source, about=news[-1].id)

    def _bring_down(self, met: list[Node]) -> None:
        resting: defaultdict[Node, list[tuple[Node, str | None]]] = defaultdict(list)
        own: list[tuple[Node, Reason, str | None]] = []
        inherited = own.copy()
        for node in met:
            for ground, cites in self._grounds[node]:
                if isinstance(ground, Reason):
                    own.append((node, ground, None))
                elif ground in self._reasons:
                    inherited += ((node, reason, cites) for reason in self._reasons[ground].values())
                else:
                    resting[ground].append((node, cites))
        self._reasons |= {node: {} for node in met}
        if waiting := deque(own + inherited):
            self._find_acceptances(node.id for node in met if self._is_claim(node.id))
        while waiting:
            node, reason, cites = waiting.popleft()
            if self._is_claim(node.id):
                reason = self._as_claims(node.id, reason, cites)
            if (key := (reason.subject, reason.claim)) not in self._reasons[node]:
                self._reasons[node][key] = reason
                waiting += ((below, reason, cites) for below, cites in resting.get(node, ()))

    def _find_acceptances(self, claims: Iterable[str]) -> None:
        unknown: dict[str, list[Record]] = {id: [] for id in claims if id not in self._acceptances}
        links = [link for link in self.index.incoming(unknown, PART_OF) if link.kind == kinds.ACCEPTANCE]
        records = self.index.records([link.source for link in links])
        for link in reversed(links):
            unknown[link.target] += filter(None, [records.get(link.source)])
        self._acceptances |= unknown

    def _accepted_version(self, claim: str, path: str) -> Citation | None:
        versions = (cited for record in self._acceptances[claim] for cited in record.citations if cited.path == path)
        return next((cited for cited in versions if cited.sha256 and accepts(self.checker, cited)), None)

    def _as_claims(self, claim: str, reason: Reason, cites: str | None) -> Reason:
        if reason.claim is None:
            reason = reason.model_copy(update={"claim": claim, "cites": cites})
        for record in () if reason.accepted else self._acceptances[claim]:
            versions = [cited for cited in record.citations if cited.path == reason.path]
            if reason.subject in record.data.get("causes", ()) or any(accepts(self.checker, v) for v in versions):
                accepted = Acceptance(id=record.id, by=record.by.name, body=record.body)
                return reason.model_copy(update={"accepted": accepted})
            if reason.cause == UNVERIFIED and versions and (now := self.checker.check(versions[0])).is_stale:
                # Accepting gave it the digest that it lacked.
                return reason.model_copy(update={"cause": now.freshness, "text": f"{reason.path} is {now.freshness}"})
        return reason

    def reach(self, ids: Collection[str]) -> dict[str, str]:
        """The other way: these records and all that rest on them by links, each with the one that leads to it."""
        reached = {id: id for id in ids}
        level = list(reached)
        while level:
            pairs = [(link.source, link.target) for link in self.index.incoming(level, *resting_relations())]
            pairs += [(link.source, link.target) for link in self._to_premises(self.index.incoming(level, kinds.ABOUT))]
            pairs += [(link.target, link.source) for link in self.index.links_from(level, *DECIDING) if bears_on(link)]
            found = {id: reached[through] for id, through in pairs if id not in reached}
            reached |= found
            level = list(found)
        return reached

    def claims(self, study: str | None = None) -> list[Head]:
        """The current claims that have a reason, of the notebook or of a study: hypotheses first, then oldest first."""
        suspects = (
            self.index.resting_in(study, (*resting_relations(), kinds.ABOUT), DECIDING) if study else self._suspects()
        )
        with_rules = [name for name, kind in kinds.declared().items() if kind.rests_on and not kind.is_job]
        suspects += self.index.ids(Selection(study=study, kinds=with_rules, current=True)) if with_rules else []
        self.learn(
            suspects := [*suspects, *self.rivals, *self.reach([*self._challenged_before(), *self.newer_elsewhere])]
        )
        heads = [head for head in map(self.heads.__getitem__, set(suspects)) if study in (None, head.study)]
        heads = [head for head in heads if self._is_claim(head.id) and not (head.superseded or head.parent)]
        self.walk(head.id for head in heads)
        found = [head for head in heads if self._reasons[Node(head.id)]]
        return sorted(found, key=lambda head: (head.kind != "hypothesis", head.order, head.id))

    def _suspects(self) -> list[str]:
        """Each version that is cited is looked at once, and only those with a reason are followed to their claims."""
        versions = [Version(*row[:4]) for row in self._cited_versions]
        self._find_makers(versions)
        self.walk(node for version in versions for node in self.makers(version))
        self.checker.check_all(versions)
        ids = [
            cited.record
            for version in versions
            if self.checker.check(version).freshness != "unchanged"
            or any(isinstance(ground, Reason) or self.reasons(ground) for ground in self._made[version])
            for cited in self.index.citing(path=version.path, sha256=version.sha256)
            if kinds.can_need_review(cited.kind)
        ]
        with_rules = [name for name, kind in kinds.declared().items() if kind.rests_on]
        rels = (*resting_relations(), kinds.ABOUT)
        return list(self.reach([*ids, *self.index.resting_on_work(rels, with_rules), *self.rivals]))

    @cached_property
    def _cited_versions(self) -> list[tuple[str, int | None, str | None, bool, int]]:
        return self.index.cited_versions(list(filter(kinds.can_need_review, {kinds.CARD, *self.index.labels("kind")})))

    def citations_in_all(self) -> int:
        return sum(row[-1] for row in self._cited_versions)


def accepts(checker: Checker, accepted: Citation | Cited) -> bool:
    """Whether the file is as a person accepted it. Accepting its absence leaves a citation with no digest."""
    return checker.check(accepted).freshness == "unchanged" if accepted.sha256 else checker.is_missing(accepted.path)


def bears_on(link: Incoming) -> bool:
    """Whether a link's target rests on its source."""
    return not link.superseded and counts_as(link.rel, link.kind, link.outcome) in DECIDING


@cache
def resting_relations() -> tuple[str, ...]:
    return tuple(rel for feature in features().values() for rel in feature.resting_relations)


@cache
def _rule_of(kind: str) -> Rule | None:
    return resolve_name(name) if (name := kinds.kind_named(kind).rests_on) else None


def put_back_outputs(notebook: "Notebook") -> None:
    """Before claims are judged, as the files that a killed job had set aside would count as missing."""
    if any(notebook.store.layout.local("set-aside").glob("*")):
        for put_back in provided("outputs_set_aside"):
            put_back(notebook)


@contextmanager
def fully_checked(notebook: "Notebook", watch: Watcher = unwatched) -> Iterator[Standing]:
    """A walk that checks each file to its end, however long that takes."""
    notebook.index_for()
    put_back_outputs(notebook)
    with Checker(notebook, to_the_end=True, watch=watch) as checker:
        yield Standing(notebook, checker)


def _node(of: str | Node) -> Node:
    return Node(of) if isinstance(of, str) else of
