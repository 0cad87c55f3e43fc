"""Entries: what people and agents write."""

import logging
import re
from collections.abc import Iterable, Sequence
from itertools import islice, starmap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from carnet.base import limits
from carnet.base.errors import BadInput, Conflict
from carnet.base.model import Model, without_empty
from carnet.base.progress import Watcher, unwatched
from carnet.core.corrections import EXECUTED as EXECUTED
from carnet.core.corrections import (
    Correction,
    append_correction,
    kept_from,
    kept_outcome,
    replaced_cards,
    require_its_study,
    with_details,
)
from carnet.core.enclosing_step import written_in
from carnet.core.features import provided
from carnet.core.files.citations import cite_files
from carnet.core.files.freshness import Checker
from carnet.core.hypotheses import (
    DECIDING,
    PLANNING_KINDS,
    RELATIONS,
    RESEMBLES,
    Counts,
    Outcome,
    Status,
    already_challenged,
)
from carnet.core.items import Item, Surroundings, a, expect, rationale_key, read_item
from carnet.core.kinds import ABOUT as ABOUT
from carnet.core.kinds import CARD, DONE, ENTRY_KINDS, RESULT, EntryKind, card_kinds, declared, kind_named
from carnet.core.operations import OneOrMany, Prose, Ref, Tag, Title, operation
from carnet.core.placing import study_for, warn_if_unseen
from carnet.core.standing import Standing, versions_from
from carnet.store.record import PINS, STUDY, SUPERSEDES, File, Link, Record

if TYPE_CHECKING:
    from carnet.core.description import Shown
    from carnet.core.notebook import Notebook, Study

log = logging.getLogger("carnet")
_ID = re.compile(r"\b[0-9a-hjkmnp-tv-z]{8}(?:[0-9a-hjkmnp-tv-z]{8})?\b")
Confidence = Literal["low", "medium", "high"]
USES = "uses"
"""The relation to a value that its words print. The link's rationale is the text that was printed."""
Execution = Literal["planned", "attempted", "completed", "unverified"]


def spelt_plainly(word: object) -> object:
    """`Next step` and `next_step` both mean `next-step`."""
    return re.sub("[ _]", "-", word.strip().lower()) if isinstance(word, str) else word


AnySpelling = BeforeValidator(spelt_plainly)
Refs = Annotated[Sequence[Ref], Field(max_length=limits.LINKS), OneOrMany]


class ExecutionReport(Model):
    status: Execution
    backing: Literal["observed", "quoted", "none"] = Field(
        description="`observed` is a step or a run that Carnet recorded; `quoted` is only the author's own text."
    )
    evidence: str
    record: str | None = Field(None, description="The step or run.")
    state: str | None = Field(None, description="That record's own state.")

    def __str__(self) -> str:
        backing = {"observed": f"observed as {self.state}", "quoted": "on the author's word", "none": "unbacked"}
        return f"{self.status}, {backing[self.backing]}" + (f": {self.evidence}" if self.evidence else "")


def report_of(record: Record, around: Surroundings) -> ExecutionReport | None:
    """Whether an entry's work was carried out. It is the author's claim, and it approves nothing."""
    if (claimed := record.data.get("execution")) is None:
        return None
    evidence = record.texts.get("execution_evidence", "").strip()
    job_id = record.linked(EXECUTED)
    job = around.records.get(job_id or "")
    state = getattr(around.read([job], linked=False)[0], "state", None) if job else None
    backing = "observed" if state and state != "draft" else "quoted" if evidence else "none"
    if claimed == "completed" and (job_id or not evidence) and state != "completed":
        # What Carnet saw of the work overrules what is said of it.
        claimed = "unverified" if state in (None, "draft", "running", "no-outcome-yet") else "attempted"
    return ExecutionReport.model_validate(
        {"status": claimed, "backing": backing, "evidence": evidence, "record": job_id, "state": state}
    )


class Entry(Item):
    """Something that a person or an agent wrote. A correction is a new entry, never an edit."""

    outcome: str | None = None
    code: str = ""
    language: str = ""
    confidence: Confidence | None = None
    limitations: str = ""
    applies_to: str = ""
    reconsider_when: str = ""
    results: dict[str, str] = Field(default_factory=dict, description="The digest that pins each cited result card.")
    execution: ExecutionReport | None = None
    correction: Correction | None = Field(
        None, exclude_if=lambda value: value is None, description="Only in the answer to writing a correction."
    )
    mentioned: dict[str, str] = Field(default_factory=dict, exclude=True, description="By the word in its body.")

    @classmethod
    def stored_fields(cls, record: Record, around: Surroundings) -> dict[str, Any]:
        fields = super().stored_fields(record, around)
        if isinstance(pins := fields.get(PINS), dict) and not all(
            card in around.records and around.records[card].digest == pin for card, pin in pins.items()
        ):
            fields[PINS] = around.notebook.store.index.pins_as_shown(pins)
        if report := report_of(record, around):
            fields.pop("execution_evidence", None)
            fields["execution"] = report
        starting = around.notebook.store.index.known_ids_starting
        words = islice(dict.fromkeys(_ID.findall(record.body)), limits.LINKS)
        return fields | {"mentioned": {word: ids[0] for word in words if len(ids := starting(word, 2)) == 1}}


class Hypothesis(Entry):
    """An entry that makes a claim. Its status comes from the evidence that links to it."""

    status: Status
    counts: Counts

    @classmethod
    def derived_fields(cls, record: Record, around: Surroundings) -> dict[str, Any]:
        counts = Counts.of(around.incoming, around.standing.rivals if around.incoming else {})
        return {"counts": counts, "status": counts.status()}


class NextStep(Entry):
    done: bool
    done_by: str = Field(description="The name of whoever marked it done.")

    @classmethod
    def derived_fields(cls, record: Record, around: Surroundings) -> dict[str, Any]:
        marks = around.parts(DONE)
        return {"done": bool(marks), "done_by": marks[0].by.name if marks else ""}

    def shown(self) -> dict[str, "Shown"]:
        return super().shown() | {"done": ""}  # Its badge says so.


@operation("POST", "/studies/{study}/entries")
def add_entry(
    study: "Study",
    kind: Annotated[EntryKind, AnySpelling],
    title: Title,
    *,
    body: Annotated[Prose, Field(description="Markdown.")] = "",
    code: Annotated[Prose | None, Field(description="Code to show with it.")] = None,
    language: Annotated[str, Field(max_length=50, description="The language of the code.")] = "",
    tags: Annotated[Sequence[Tag], Field(max_length=limits.TAGS, description="A tag."), OneOrMany] = (),
    cite: Annotated[
        Sequence[Path | str], Field(max_length=limits.CITATIONS, description="What it rests on."), OneOrMany
    ] = (),
    on: Annotated[Ref | None, Field(description="The entry or run that this is about.")] = None,
    results: Annotated[
        Refs, Field(description="Result cards, or comparisons for theirs, each pinned by its digest.")
    ] = (),
    supports: Annotated[Refs, Field(description="A hypothesis that it is evidence for.")] = (),
    challenges: Annotated[Refs, Field(description="A hypothesis that it is evidence against.")] = (),
    inconclusive: Annotated[Refs, Field(description="A hypothesis that it tested without settling.")] = (),
    context: Annotated[Refs, Field(description="A hypothesis that it is background to.")] = (),
    rationale: Annotated[Prose | dict[Ref, Prose], Field(description="Why, for every evidence link or by id.")] = "",
    outcome: Annotated[
        Outcome | None, AnySpelling, Field(description="A technical failure counts neither way.")
    ] = None,
    supersedes: Annotated[Ref | None, Field(description="The entry that this corrects. No link is inherited.")] = None,
    keep_links: Annotated[
        bool, Field(description="Keep all but the old title and body, unless restated. A space clears a text.")
    ] = False,
    keep: Annotated[Sequence[Prose], Field(description="Keep only these: `relation:id`, `file:name`."), OneOrMany] = (),
    keep_cited: Annotated[
        Sequence[Prose], Field(description="Paths to cite in the version that the corrected entry did."), OneOrMany
    ] = (),
    execution: Annotated[Execution | None, AnySpelling, Field(description="Whether the work was carried out.")] = None,
    executed_by: Annotated[Ref | None, Field(description="The step or run that shows it.")] = None,
    execution_evidence: Annotated[Prose, Field(description="The command or output that shows it, quoted.")] = "",
    confidence: Annotated[Confidence | None, AnySpelling] = None,
    limitations: Annotated[Prose | None, Field(description="What it does not show.")] = None,
    applies_to: Annotated[Prose | None, Field(description="Where it holds.")] = None,
    reconsider_when: Annotated[Prose | None, Field(description="What should make a reader doubt it.")] = None,
    files: Sequence[File] = (),
    watch: Watcher = unwatched,
) -> Entry:
    """Write an entry in a study."""
    typed = dict(zip(RELATIONS, (supports, challenges, inconclusive, context), strict=True))
    typed_links: list[tuple[str, str]] = [(rel, ref) for rel, refs in typed.items() for ref in refs]
    single = {ABOUT: on, SUPERSEDES: supersedes, EXECUTED: executed_by}
    typed_links += [(RESULT, ref) for ref in results]
    typed_links += [(rel, ref) for rel, ref in single.items() if ref is not None]
    found = study.notebook.records([ref for _, ref in typed_links])
    named = [(rel, _card_of(study, found[ref]) if rel == RESULT else found[ref]) for rel, ref in typed_links]
    targets = {(rel, target.id): _checked_target(kind, rel, target) for rel, target in named}
    corrected = found[supersedes] if supersedes else None
    kept = kept_from(corrected, everything=keep_links, names=keep, paths=keep_cited)
    study = study if files else study_for(study, found.values(), corrected, keeps_files=kept.has_files)
    require_its_study(study, corrected, kept)
    stated = {"code": code, "limitations": limitations, "applies_to": applies_to, "reconsider_when": reconsider_when}
    texts = {name: text if text.strip() else "" for name, text in stated.items() if text is not None}
    data: dict[str, Any] = without_empty({"language": language, "confidence": confidence})
    if corrected and keep_links:
        texts, data, tags = *with_details(corrected, texts, data), tags or corrected.tags
    texts["execution_evidence"] = execution_evidence.strip()
    pins = {card.id: card.digest for rel, card in named if rel == RESULT}
    inherited = [(link.rel, link.to) for link in kept.links]
    if keep_links:
        restated = {_slot(*link) for link in targets} | ({EXECUTED} if execution else set())
        cards = [to for rel, to in inherited if rel == RESULT], [card for rel, card in named if rel == RESULT]
        restated |= {_slot(RESULT, card) for card in replaced_cards(study.notebook.store.index, *cards)}
        inherited = [link for link in inherited if _slot(*link) not in restated]
    if corrected:
        texts |= {name: corrected.texts.get(name, "") for name in starmap(rationale_key, inherited)}
        pins |= {card: pin for card, pin in corrected.data.get(PINS, {}).items() if (RESULT, card) in inherited}
    is_shown = bool(executed_by or texts["execution_evidence"] or EXECUTED in dict(inherited))
    if corrected and keep_links and not (execution or executed_by or texts["execution_evidence"]):
        execution = corrected.data.get("execution")
        texts["execution_evidence"] = corrected.texts.get("execution_evidence", "")
    else:
        execution = _claimed(execution, corrected if keep_links else None, is_shown=is_shown)
    if kind == "hypothesis":
        for alike in already_challenged(study.notebook, title, corrects=corrected.id if corrected else None):
            targets[RESEMBLES, alike.hypothesis.id] = alike.hypothesis
            texts[rationale_key(RESEMBLES, alike.hypothesis.id)] = alike.rationale
    for fill_in in provided("entry_values"):
        used = {to: texts.pop(rationale_key(rel, to), "") for rel, to in inherited if rel == USES}
        (title, body), used = fill_in(study.notebook, [title, body], used)
        inherited = [*(link for link in inherited if link[0] != USES), *((USES, value) for value in used)]
        texts |= {rationale_key(USES, value): text for value, text in used.items()}
    inherited += [(link.rel, link.to) for link in written_in(study.notebook)]
    record = study.compose(
        kind,
        title=title,
        body=body,
        texts=without_empty(texts | _rationales(study, rationale, list(targets))),
        data=data | without_empty({PINS: pins, "execution": execution}),
        tags=tuple(dict.fromkeys(tags)),
        links=[Link(rel=rel, to=target) for rel, target in dict.fromkeys([*inherited, *targets])],
        outcome=outcome or (kept_outcome(corrected, targets) if corrected and keep_links else None),
        files=[*kept.files, *files],
        citations=list({cited.path: cited for cited in (*kept.citations, *cite_files(study, cite, watch))}.values()),
    )
    saved, correction = append_correction(study, record, corrected) if corrected else (study.append(record)[0], None)
    told = corrected.data.get(PINS, ()) if corrected else ()  # The correction names those that it kept.
    for old, new in newer_cards(study.notebook, (card for card in pins if card not in told)).items():
        log.warning("The card %s is superseded. The newer one is %s.", old[:8], new[:8])
    linked = {target.id: target for target in targets.values()}
    linked |= study.notebook.store.index.records({target for _, target in inherited}) if inherited else {}
    warn_if_unseen(saved, linked, study.notebook)
    entry = _read_back(study.notebook, saved, linked)
    correction = correction and correction.told(entry, has_kept_all=keep_links)
    return entry.model_copy(update={"correction": correction}) if correction else entry


def _read_back(notebook: "Notebook", saved: Record, linked: dict[str, Record]) -> Entry:
    """Nothing can link to a record this new, so reading it needs the index only for what it rests on."""
    with Checker(notebook) as checker:
        standing = Standing(notebook, checker)
        if linked and not standing.may_have_reasons(saved, ()):
            # Whoever supersedes a record reads the result back, and so has indexed it.
            standing.heads |= notebook.store.index.heads(linked, recent_will_do=True)
        return expect(Entry, read_item(saved, Surroundings(notebook, (), linked, standing)))


def newer_cards(notebook: "Notebook", cards: Iterable[str]) -> dict[str, str]:
    """For each of them that is superseded, the newest that stands in its place."""
    newest = {card: versions_from(notebook.store.index, card)[-1] for card in cards}
    return {card: newer for card, newer in newest.items() if newer != card}


def _slot(rel: str, target: str) -> str:
    """A link that a correction states replaces the kept one of the same slot."""
    return f"evidence:{target}" if rel in RELATIONS else rel if rel in (ABOUT, EXECUTED) else f"{rel}:{target}"


def _claimed(execution: Execution | None, kept: Record | None, *, is_shown: bool) -> Execution | None:
    """A claim of completion with nothing to show is stored as unverified. New evidence takes the kept status."""
    if execution is None and kept and kept.data.get("execution") in ("attempted", "completed"):
        execution = kept.data["execution"]
    if is_shown and execution is None:
        raise BadInput("Evidence of execution needs a status.", "Give `execution` too, as completed or attempted.")
    return "unverified" if execution == "completed" and not is_shown else execution


def _card_of(study: "Study", target: Record) -> Record:
    """A job that has a result card, as a comparison does, stands for its present one."""
    card = getattr(study.notebook.get(target.id), "result_id", None) if kind_named(target.kind).is_job else None
    return study.notebook.record(card) if card else target


def _checked_target(kind: str, rel: str, target: Record) -> Record:
    if target.kind == STUDY:
        raise BadInput(
            f"{target.id} is the study “{target.title}”, and a link needs an entry or a run.",
            "Find its hypothesis with `carnet log --kind hypothesis`.",
        )
    if rel in DECIDING and target.kind not in ENTRY_KINDS:
        raise BadInput(
            f"{target.id} is {a(target.kind)}, and evidence bears on a claim, such as a hypothesis.",
            "To say what the entry is about, link it with `on`.",
        )
    if rel == EXECUTED and not kind_named(target.kind).shows_work:
        wanted = " or ".join(a(name) for name, kind in reversed(declared().items()) if kind.shows_work)
        raise BadInput(f"{target.id} is {a(target.kind)}, and only {wanted} shows work that was done.")
    if rel == RESULT and target.kind not in card_kinds():
        next_step = kind_named(target.kind).card_hint.format(id=target.id[:8])
        raise BadInput(f"{target.id} is {a(target.kind)}, not a result card.", next_step)
    if rel == SUPERSEDES and target.kind not in ENTRY_KINDS and (target.kind != CARD or target.parent):
        raise BadInput(
            f"Only an entry can be corrected, or a card that no job made, and {target.id} is {a(target.kind)}.",
            "Add a note on it.",
        )
    if rel == SUPERSEDES and kind in PLANNING_KINDS and target.kind not in PLANNING_KINDS:
        raise BadInput(
            f"{a(kind).capitalize()} is never evidence, so it cannot retire {a(target.kind)}.",
            f"Write the correction as {a(target.kind)}.",
        )
    return target


def _rationales(study: "Study", given: str | dict[str, str], links: list[tuple[str, str]]) -> dict[str, str]:
    if not given:
        return {}
    evidence = [(rel, target) for rel, target in links if rel in RELATIONS]
    if isinstance(given, str):
        by_target = {target: given for _, target in evidence}
    else:
        by_target = {record.id: given[ref] for ref, record in study.notebook.records(list(given)).items()}
    if not by_target or by_target.keys() - {target for _, target in evidence}:
        raise BadInput(
            "A rationale explains an evidence link, and this one has none.", "Add the link, or use the body."
        )
    return {rationale_key(rel, target): by_target.get(target, "") for rel, target in evidence}


def current_hypothesis(item: Item) -> Hypothesis:
    """For work that should not begin on one that is redacted or corrected."""
    claim = expect(Hypothesis, item)
    if claim.redacted:
        raise Conflict("The hypothesis was redacted.")
    if claim.superseded_by:
        raise Conflict("The hypothesis has been corrected.", f"Use its correction, {claim.superseded_by}.")
    return claim
