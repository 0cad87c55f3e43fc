"""The one table of record kinds. A kind that is not here is kept, and shown plainly."""

from collections.abc import Callable
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

from carnet.store.record import OUTCOME, Record

if TYPE_CHECKING:
    from carnet.notebook.items import Item

EntryKind = Literal[
    "hypothesis", "plan", "method", "observation", "interpretation", "alternative", "decision", "next-step", "note"
]
ENTRY_KINDS: tuple[EntryKind, ...] = get_args(EntryKind)

CARD = "card"
RESULT = "result"
"""The relation of an entry to a card that it cites."""

# Marks: records that are a part of another and say something about it.
COMMENT = "comment"
PIN = "pin"
ARCHIVE = "archive"
RENAME = "rename"
UNDO = "undo"
ACCEPTANCE = "acceptance"


class Kind(NamedTuple):
    model: str
    """Where its model is. It is imported on first use, so a command loads only the features that it shows."""
    template: str
    is_job: bool = False
    is_made_of_parts: bool = False
    """Its parts repeat all that it says, so a redaction takes them along."""


PLAIN = Kind("carnet.notebook.items:Item", "plain")
KINDS: dict[str, Kind] = {
    **dict.fromkeys(ENTRY_KINDS, Kind("carnet.notebook.entries:Entry", "entry")),
    "hypothesis": Kind("carnet.notebook.entries:Hypothesis", "hypothesis"),
    "study": Kind("carnet.notebook.studies:StudyItem", "plain"),
    "run": Kind("carnet.runs.run:Run", "run", is_job=True),
    CARD: Kind("carnet.notebook.cards.saving:CardItem", "card"),
    "attachment": Kind("carnet.notebook.attachments:Attachment", "attachment"),
    "transcription": Kind("carnet.voice.notes:Transcription", "plain", is_job=True),
    "step": Kind("carnet.provenance.step:Step", "step", is_job=True),
    "rerun": Kind("carnet.provenance.rerun:Rerun", "rerun", is_job=True),
    "analysis-plan": Kind("carnet.plans.plan:FrozenPlan", "analysis_plan"),
    "deviation": Kind("carnet.plans.plan:Deviation", "deviation"),
    "comparison": Kind("carnet.compare.comparison:Comparison", "comparison", is_job=True, is_made_of_parts=True),
    "scoring": Kind("carnet.notebook.jobs:JobItem", "comparison_part", is_job=True),
    **dict.fromkeys(["sitting", "batch", "scorer"], Kind("carnet.notebook.items:Item", "comparison_part")),
    "methods-draft": Kind("carnet.agent.methods.draft:MethodsDraft", "methods_draft", is_job=True),
    "proposal": Kind("carnet.agent.proposals.proposal:Proposal", "proposal", is_job=True),
    "stress-test": Kind("carnet.stress.record:StressTest", "stress_test", is_job=True, is_made_of_parts=True),
    "attempts": PLAIN,
    "attempt": Kind("carnet.stress.record:AttemptItem", "attempt"),
    "preference": PLAIN,
    "analysis": Kind("carnet.analyze.results:Analysis", "analysis", is_job=True),
    "pruning": PLAIN,
    "sharing": PLAIN,
    "package": Kind("carnet.exchange.package.record:Package", "package", is_job=True),
    "model-call": PLAIN,
    "turn": Kind("carnet.agent.chat.turn:Turn", "chat", is_job=True),
    "chat": Kind("carnet.notebook.items:Item", "chat"),
    "download": Kind("carnet.notebook.jobs:JobItem", "plain", is_job=True),
    "start": Kind("carnet.notebook.jobs:JobItem", "plain", is_job=True),
}


class Quotes(NamedTuple):
    """Where a kind of record repeats what its work read. Its outcome repeats it in the same places."""

    fields: tuple[str, ...] = ()
    """Among its texts and its data, or `body`. `*` is its title, its body and all of those but `keeps`."""
    keeps: tuple[str, ...] = ()
    files: bool = False
    """Whether its own files do, except pictures."""
    through: tuple[str, ...] = ()
    """The relations to other records whose reading counts as its own, as that of its whole does."""
    unless: Callable[[Record], bool] = lambda record: False
    unseen: Callable[[Record], bool] = lambda record: False
    """Whether it may have read files that it does not cite."""
    source: str | None = None
    """The field of its data that names the file which it read, where it cites none."""


def _holds_only_results(record: Record) -> bool:
    card = record.data.get("card")
    kind = card.get("kind") if isinstance(card, dict) else None
    return bool(record.parent) or kind in ("plot", "artifact-list", "statistical-test")


def _ran_unobserved(record: Record) -> bool:
    is_a_hosts_command = record.data.get("observer") == "host" and bool(record.data.get("command"))
    return is_a_hosts_command or any(getattr(file, "inputs_unseen", False) for file in record.files)


QUOTES: dict[str, Quotes] = {
    "run": Quotes(
        ("*",),
        keeps=("trial", "model", "served_model", "identity", "finish_reason", "usage", "timings", "http_status"),
        files=True,
        through=("follows", "revises"),
    ),
    "comparison": Quotes(("error",), files=True, source="cases_name"),
    "step": Quotes(("output", "error"), files=True, through=("after",), unseen=_ran_unobserved),
    "rerun": Quotes(("output", "error", "differences"), files=True, through=("reruns",)),
    "attempt": Quotes(("log", "reason", "notes")),
    "analysis": Quotes(("error",)),
    CARD: Quotes(("body", "card"), files=True, unless=_holds_only_results),
}


def can_need_review(kind: str) -> bool:
    """A job's files show their freshness too, but it claims nothing: a script may go on changing after it ran."""
    return kind not in (OUTCOME, ACCEPTANCE) and not KINDS.get(kind, PLAIN).is_job


@cache
def model_of(kind: str) -> "type[Item]":
    model: type[Item] = resolve_name(KINDS.get(kind, PLAIN).model)
    return model
