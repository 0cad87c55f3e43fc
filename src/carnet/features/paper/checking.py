"""Checking a manuscript: each number, figure and marked sentence, its standing, and its problems."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from carnet.base.model import strings_in
from carnet.base.typed_numbers import TELLING_DIGITS, Typed, as_typed, is_within, rounds_to
from carnet.core.features import provided
from carnet.core.hypotheses import statuses
from carnet.core.standing import Node, Standing, bears_on
from carnet.features.paper.assessments import Assessment, Assessor, Fault
from carnet.features.paper.manuscripts import SYNC, ManuscriptRecords, Tie
from carnet.features.paper.matching import (
    NumberIndex,
    Words,
    digest,
    likeness,
    numbers_in,
    paired,
    words_around,
)
from carnet.features.paper.printing import TableValue, changed_cells
from carnet.features.paper.reading import form_of, read_manuscript
from carnet.features.paper.reading.prose import Spot
from carnet.features.paper.report import Check, CheckedPlace, Problem
from carnet.features.paper.value_history import Values
from carnet.features.paper.values_file import values_file
from carnet.store.record import Record

_SAME_PLACE, _SAME_PROBLEM = 0.25, 0.5
"""How alike the words around two places must be."""


class Manuscript:
    """One reading, held against the notebook. Positions are those in `spots`. It writes nothing."""

    def __init__(self, standing: Standing, name: str) -> None:
        self.standing, self.name, self.values = standing, name, standing.shared(Values)
        self.places, self.kept = self.values.sources.places, ManuscriptRecords(standing.notebook, name)
        self.places.recorded(name)
        self.file = values_file(self.places, name)
        self.prose = read_manuscript(self.places, name, self.file.printed if self.file else {})
        self.spots = [spot for spot in self.prose.spots if not self._is_authors_own(spot)]
        self._histories: dict[str, list[dict[str, float]]] = {}
        self._parts: dict[str, dict[str, str]] = {}
        self._assessor = Assessor(standing)

    def _is_authors_own(self, spot: Spot) -> bool:
        own = self.file.authors_own if self.file else {}
        return spot.kind == "value" and spot.name in own and spot.name not in self.values.named

    def check(self) -> Check:
        places, problems = [], []
        for position, (spot, finding) in enumerate(zip(self.spots, self.findings, strict=True)):
            if spot.number and spot.number.may_be_year and not finding.nodes:
                continue
            where, dismissal = self.located(position), self.dismissals.get(position)
            if fault := finding.fault:
                told = {name: getattr(fault, name) for name in ("kind", "old", "new", "text")}
                told["remedy"] = (fault.path and self._next_steps.get(fault.path)) or fault.remedy
                problems.append(Problem(**where, **told, dismissed=dismissal.body if dismissal else None))
            tie = finding.nodes[0].id if finding.nodes else None
            without_fault = "not-checked" if finding.not_checked else "current" if tie else "untied"
            standing = "dismissed" if dismissal else fault.kind if fault else without_fault
            text = self.prose.paragraphs[spot.paragraph].text[slice(*spot.at)]
            spans = {"span": spot.span[1:], "paragraph": spot.paragraph, "at": spot.at, "sentence_at": spot.sentence}
            places.append(
                CheckedPlace.model_validate(
                    where | spans | {"kind": spot.kind, "text": text, "tie": tie, "standing": standing}
                )
            )
        numbers = [place for place in places if place.kind in ("number", "value")]
        return Check(
            ok=all(problem.dismissed is not None for problem in problems),
            manuscript=self.name,
            id=self.kept.records[0].id if self.kept.records else None,
            form=form_of(self.name),
            files=list(self.prose.files),
            problems=[problem for problem in problems if problem.dismissed is None],
            dismissed=[problem for problem in problems if problem.dismissed is not None],
            numbers=len(numbers),
            tied=sum(bool(place.tie) for place in numbers),
            places=places,
            paragraphs=self.prose.paragraphs,
            unread=self.prose.unread,
            not_checked=[
                *dict.fromkeys(f"{f.name} is not checked here: {f.not_checked}" for f in self.findings if f.not_checked)
            ],
            lost=[
                f"A number that was tied to {self._name_of(tie)} is no longer found. Tie it again or, if it is gone, "
                f"run `carnet paper tie {self.name} --choose {key}=0`."
                for key, tie in self.lost.items()
            ],
            contested=list(self._contested(places)),
        )

    def _contested(self, places: Sequence[CheckedPlace]) -> Iterator[str]:
        index, marked = self.standing.index, {place.tie for place in places if place.kind == "claim" and place.tie}
        links = [link for link in index.links_from(marked, "supports") if bears_on(link)]
        status = statuses(index, [link.target for link in links])
        for link in links:
            if status[link.target] == "mixed":
                kind, id = self.standing.head(link.target).kind, link.target[:8]
                yield (
                    f"The claim {link.source[:8]} supports the {kind} {id}, which has evidence against it too. "
                    f"See `carnet show {id}`."
                )

    @cached_property
    def _next_steps(self) -> dict[str, str]:
        """As `status` gives them, since an update may leave a step out."""
        return {path: text for find in provided("next_steps") for path, text in find(self.standing, ()).items()}

    def located(self, position: int) -> dict[str, object]:
        spot = self.spots[position]
        line, column = spot.span.source.line_and_column(spot.span.start)
        where = {"key": self.keys[position], "file": spot.span.source.name, "line": line, "column": column}
        sentence = self.prose.sentence_of(spot)
        if spot.kind == "value" and "\n" in (table := self.prose.printed.get(spot.name, "")):
            sentence = sentence.replace(" ".join(table.split()), f"[{spot.name}]")
        return where | {"sentence": sentence, "name": self.findings[position].name}

    @cached_property
    def keys(self) -> list[str]:
        """By what the author wrote, so that a sync, which reprints values, changes none."""
        sentences = defaultdict(list)
        for spot in self.spots:
            sentences[spot.paragraph, spot.sentence].append(spot)
        written = {place: digest(self._without_values(spots)) for place, spots in sentences.items()}
        seen, keys = Counter[tuple[str, str]](), []
        for spot in self.spots:
            seen[what := (written[spot.paragraph, spot.sentence], spot.name)] += 1
            keys.append(digest(what, seen[what]))
        return keys

    def _without_values(self, spots: Sequence[Spot]) -> list[str]:
        """The words of the sentence that has these spots."""
        text, (start, end) = self.prose.paragraphs[spots[0].paragraph].text, spots[0].sentence
        edges = [start, *(edge for spot in spots if spot.kind == "value" for edge in spot.at), end]
        return [word for first, last in zip(edges[::2], edges[1::2], strict=True) for word in text[first:last].split()]

    def words(self, position: int) -> Words:
        return words_around(self.prose, self.spots[position], self._ranks[position])

    @cached_property
    def _ranks(self) -> list[int]:
        seen, ranks = Counter[tuple[int, int]](), []
        for spot in self.spots:
            seen[spot.paragraph, spot.sentence[0]] += spot.kind in ("number", "value")
            ranks.append(seen[spot.paragraph, spot.sentence[0]])
        return ranks

    @cached_property
    def findings(self) -> list[Assessment]:
        named = self.values.named
        used = [named[spot.name].id for spot in self.spots if spot.kind == "value" and spot.name in named]
        self.standing.walk([*used, *(tie.value for tie in self.ties.values())])
        return [self._finding(position, spot) for position, spot in enumerate(self.spots)]

    def _finding(self, position: int, spot: Spot) -> Assessment:
        if spot.kind == "value":
            found = self._value(spot.name)
            if spot.in_maths and not found.fault and form_of(self.name) == "quarto":
                text = f"{spot.name} is inside maths, where Quarto does not print it as it is"
                return found._replace(fault=Fault("in-maths", text, "Close the maths before it."))
            return found
        if spot.kind == "claim":
            return self._assessor.claim(spot.name)
        if not spot.number:
            return self._assessor.file(spot.name, spot.sha256)
        if tie := self.ties.get(position):
            return self._tied(spot.number, tie)
        if spot.span.source.name != self.name and (made := self._assessor.file(spot.span.source.name, None)).nodes:
            return made._replace(fault=None)  # A table that a step wrote is out of date as a whole.
        return self._untied(spot.number)

    @cached_property
    def dismissals(self) -> dict[int, Record]:
        dismissed, by_subject = self.kept.dismissed, defaultdict(list)
        for anchor, (_, one) in enumerate(dismissed):
            by_subject[one.about].append(anchor)
        pairs = paired(
            (score, position, anchor)
            for position, finding in enumerate(self.findings)
            if finding.fault and dismissed
            for anchor in by_subject.get(finding.about, ())
            if (score := likeness(self.words(position), dismissed[anchor][1].word_set)) >= _SAME_PROBLEM
        )
        return {position: dismissed[anchor][0] for position, anchor in pairs.items()}

    # Values

    def _value(self, name: str) -> Assessment:
        if not (self.file and (value := self.values.named.get(name))):
            if author := self.synced_elsewhere.get(name):
                why = f"{author} synced it, and its record is kept out of git. Ask them to run `carnet share`."
                return Assessment(name, not_checked=why)
            remedy = f"Name it with `carnet paper value {name} SOURCE`, or fix its spelling."
            old = self.prose.printed.get(name)
            return Assessment(name, fault=Fault("undefined", f"{name} is not defined", remedy, old))
        version, old = self.values.now(value).version, self.prose.printed.get(name)
        written, remedy = self.file.written.get(name), f"Run `carnet paper sync {self.name}`."
        if name in self.file.authors_own:
            remedy = f"{self.file.name} has a variable of your own by that name. Remove or rename one of the two."
        if not version or self.values.now(value).error:
            return self._as_evidence_stands(value, old)
        if self.file.code(version, value.data.get("format", "")) == written.code if written else old == version.text:
            return self._as_evidence_stands(value, old)
        old = written.code if written and old == version.text else old  # Its line was edited by hand.
        if old is None:
            text = f"{name} is not in {self.file.name} yet"
        elif isinstance(version.value, TableValue):
            text = f"The table {name} has changed: {changed_cells(old, version.text)}".removesuffix(": ")
        else:
            text = f"{name} was {old}, and is now {version.text}"
        return Assessment(name, [Node(value.id)], Fault("changed", text, remedy, old, version.text))

    @cached_property
    def synced_elsewhere(self) -> dict[str, str]:
        """The names in its values file that a sync wrote and that this clone never had, each with who synced it."""
        known = {record.title for record in self.values.records.values()}
        if any(record.redacted for record in self.values.records.values()):  # Any name may have been its.
            return {}
        syncs = (part for part in self.kept.parts if part.kind == SYNC)
        synced = {name: sync.by.name for sync in syncs for name in strings_in(sync.data.get("values"))}
        return {name: synced[name] for name in (synced.keys() - known) & set(self.file.written if self.file else ())}

    def _as_evidence_stands(self, value: Record, printed: str | None) -> Assessment:
        nodes = [Node(value.id)]
        if (now := self.values.now(value)).is_behind:
            return Assessment(value.title, nodes, not_checked=str(now.error))
        fault = self._assessor.marked(nodes, "needs-review", f"{value.title} needs review", value.id)
        return Assessment(value.title, nodes, fault and fault._replace(old=printed, new=printed))

    # Typed numbers

    def versions_of(self, value: Record) -> list[dict[str, float]]:
        """The numbers of each, oldest first, by the digest of their part."""
        if value.id not in self._histories:
            self._histories[value.id] = [
                {part and digest(part): number for part, number in numbers_in(version.value).items()}
                for version in self.values.history(value)
            ]
        return self._histories[value.id]

    @cached_property
    def typed(self) -> dict[int, Typed]:
        return {position: spot.number for position, spot in enumerate(self.spots) if spot.number}

    @cached_property
    def anchors(self) -> list[Tie]:
        """Each with its value's newest record. A retired value has none."""
        current, anchors = {record.id for record in self.values.named.values()}, []
        for tie in self.kept.ties:
            if tie.value in self.values.records:
                value = self.values.successor(self.values.records[tie.value]).id
                anchors.append(tie.model_copy(update={"value": value}))
        return [tie for tie in anchors if tie.value in current]

    @cached_property
    def anchored(self) -> dict[int, int]:
        """A tie follows any version of its value into the closest sentence, or else stays in its own, if unedited.

        A bound has no number to follow, so it goes by its words alone.
        """
        if not self.anchors:
            return {}
        index = NumberIndex(
            (number, anchor)
            for anchor, tie in enumerate(self.anchors)
            for number in {one[tie.part] for one in self.versions_of(self.values.records[tie.value]) if tie.part in one}
        )
        by_words, candidates = defaultdict(list), []
        for anchor, tie in enumerate(self.anchors):
            by_words[tie.word_set].append(anchor)
        bounds = [(anchor, tie.word_set) for anchor, tie in enumerate(self.anchors) if tie.is_bound]
        for position, typed in self.typed.items():
            words = self.words(position)
            is_telling = typed.significant_digits >= TELLING_DIGITS and not typed.may_be_year
            if len(words) > 5 or self.spots[position].paragraph in self.prose.headers:
                candidates += [(0.9, position, anchor) for anchor in by_words.get(words, ())]
            for anchor, theirs in bounds if typed.relation else ():
                candidates += [(score, position, anchor)] if (score := likeness(words, theirs)) >= _SAME_PLACE else []
            for anchor, scale in index.matches(typed, (1, 100)):
                score = likeness(words, self.anchors[anchor].word_set)
                if scale == self.anchors[anchor].scale and (is_telling or score >= _SAME_PLACE):
                    candidates.append((score, position, anchor))
        return paired(candidates)

    @cached_property
    def ties(self) -> dict[int, Tie]:
        return {position: tie for position, anchor in self.anchored.items() if (tie := self.anchors[anchor]).holds}

    @cached_property
    def lost(self) -> dict[str, Tie]:
        """By a key, the ties that no number has now."""
        found = set(self.anchored.values())
        ties = (tie for anchor, tie in enumerate(self.anchors) if tie.holds and anchor not in found)
        return {digest(tie.words, tie.value, tie.part): tie for tie in ties}

    def _name_of(self, tie: Tie) -> str:
        """With its cell, or its end of an interval."""
        value = self.values.records[tie.value]
        if tie.part and value.id not in self._parts:
            version = self.values.now(value).version
            self._parts[value.id] = {digest(part): part for part in (numbers_in(version.value) if version else ())}
        return f"{value.title} {self._parts.get(value.id, {}).get(tie.part, '')}".strip()

    def _tied(self, typed: Typed, tie: Tie) -> Assessment:
        value = self.values.records[tie.value]
        if self.values.now(value).is_behind:
            return self._as_evidence_stands(value, typed.text)
        versions = self.versions_of(value)
        if (number := versions[-1].get(tie.part) if versions else None) is None:
            text, remedy = f"{typed.text} is tied to a part of {value.title} that is gone", "Tie it anew."
            return Assessment(value.title, [Node(value.id)], Fault("changed", text, remedy, typed.text))
        is_bound = typed.relation and (tie.is_bound or typed.bounds_p)
        if (is_within if is_bound else rounds_to)(number, typed, tie.scale):
            return self._as_evidence_stands(value, typed.text)
        if is_bound:
            old, new = f"{typed.relation} {typed.text}", f"{number * tie.scale:.3g}{'%' * typed.is_percent}"
        else:
            old, new = typed.text, as_typed(number, typed, tie.scale)
        text = f"{old} is tied to {self._name_of(tie)}, which is now {new}"
        return Assessment(value.title, [Node(value.id)], Fault("changed", text, "Retype it.", typed.text, new))

    def _untied(self, typed: Typed) -> Assessment:
        if typed.significant_digits < TELLING_DIGITS or typed.may_be_year:
            return Assessment()
        for (value, number), scale in self._earlier.matches(typed):
            if not any(self._current.matches(typed)):
                new = as_typed(number, typed, scale)
                text = f"{typed.text} is an earlier version of {value.title}, which is now {new}"
                return Assessment(value.title, fault=Fault("earlier-version", text, "Retype it.", typed.text, new))
        return Assessment()

    @cached_property
    def _current(self) -> NumberIndex[None]:
        versions = filter(None, (self.values.now(value).version for value in self.values.named.values()))
        return NumberIndex((number, None) for version in versions for number in numbers_in(version.value).values())

    @cached_property
    def _earlier(self) -> NumberIndex[tuple[Record, float]]:
        """Each with what it is now. Among a table's many cells, some would match by chance."""
        return NumberIndex(
            (number, (value, versions[-1][part]))
            for value in self.values.named.values()
            if (now := self.values.now(value).version) and not isinstance(now.value, TableValue)
            if not self.values.now(value).is_behind
            for versions in [self.versions_of(value)]
            for version in versions[:-1]
            for part, number in version.items()
            if part in versions[-1]
        )
