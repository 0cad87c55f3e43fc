"""The tools that recall: search, one exact record, and the briefing."""

import codecs
from contextlib import suppress
from typing import Annotated, Any

from pydantic import Field

from carnet.base import disk
from carnet.base.errors import BadInput, NotFound
from carnet.base.secrets import scrubbed
from carnet.core.files.opening import file_as_recorded
from carnet.core.items import read_items
from carnet.core.operations import Ref
from carnet.core.reviews import Review, read_review
from carnet.core.search import search as search_records
from carnet.core.search import search_notices
from carnet.core.timeline import show
from carnet.core.versions import versions_before
from carnet.features.agents.conversation import AgentSession
from carnet.features.agents.limits import TOOL_REPLY_CHARACTERS
from carnet.features.agents.tools.remedies import reworded
from carnet.features.agents.tools.tool import RECALLED, as_json, fields_of, fitting, shortened, stated, tool
from carnet.features.briefing.assembly import briefing as brief
from carnet.features.steps.step import CommandItem
from carnet.views.labels import badges

_PAGE = TOOL_REPLY_CHARACTERS - 500
_STANDING = (
    "id",
    "digest",
    "kind",
    "status",
    "state",
    "outcome",
    "superseded_by",
    "needs_review",
    "out_of_date",
    "run_again_as",
    "reasons",
    "redacted",
    "title",
)


@tool(
    {"query": fields_of(search_records)["q"]}
    | fields_of(search_records, without=("q", "limit"))
    | {"study": (Ref | None, None), "limit": (Annotated[int, Field(ge=1, le=100)], 10)}
)
def search(
    conversation: AgentSession, query: str = "", study: str | None = None, limit: int = 10, **filters: Any
) -> dict[str, Any]:
    """Search all that the project has recorded, failures and corrected entries too. Hits with every word come first,
    then `related` ones. Heed each hit's status, freshness and limitations, and `read` it before you rely on it."""
    scope = conversation.notebook.study(study) if study else conversation.notebook
    hits = search_records(scope, query, limit=limit + 1, **filters)
    shown = fitting([shortened(stated(hit), 300) for hit in hits[:limit]])
    reply: dict[str, Any] = {"note": RECALLED, "hits": shown}
    if len(hits) > len(shown):
        reply["left_out"] = f"More records match than these {len(shown)}. Add a word or a filter."
    elif not (hits or query.strip()):
        reply["note"] = "No record fits. Give words, or other filters."
    elif not hits:
        reply["note"] = "Nothing was found, which does not show that it was never tried. Try fewer words, or others."
        reply["note"] += " Only records that fit the filters were searched." * bool(study or any(filters.values()))
    if query.strip() and (notices := search_notices(conversation.notebook, exact=filters.get("exact", False))):
        reply["incomplete"] = " ".join(notices)
    return reply | _damage(conversation, scope.study_id)


@tool(
    fields_of(show)
    | {
        "path": (str | None, Field(None, description="A file that it cites, to read as it was when cited.")),
        "offset": (Annotated[int, Field(ge=0, lt=2**63)], 0),
    }
)
def read(conversation: AgentSession, id: str, path: str | None = None, offset: int = 0) -> str:
    """Read one exact record with its digest, links and standing as of now. Any id may be cut to its first 8 letters."""
    if path:
        return _cited_text(conversation, id, path, offset)
    try:
        item = conversation.notebook.get(id)
    except NotFound:
        with suppress(NotFound):
            return as_json(_outcome_of(read_review(conversation.notebook, id)))
        raise
    marks = [badge.text for badge in badges(item)]
    fields = ({"marks": marks} if marks else {}) | stated(item)
    fields |= {name: reworded(fields[name], "read") for name in ("reasons", "not_checked") if name in fields}
    index = conversation.notebook.store.index
    earlier = read_items(conversation.notebook, list(index.records(versions_before(index, item.id)[1:]).values()))
    if comments := [stated(comment) | {"on": one.id} for one in earlier for comment in one.comments]:
        fields["comments_on_earlier_versions"] = comments
    if isinstance(item, CommandItem) and item.environment:
        fields["environment"] = f"{item.environment}. `carnet show {item.id[:8]} --json` lists the packages."
    # What qualifies a record comes before its long texts, so that the first page holds it.
    ordered = sorted(fields, key=lambda name: 0 if name in _STANDING else len(as_json(fields[name])) // 500 + 1)
    whole = as_json({"note": RECALLED} | {name: fields[name] for name in ordered})
    if offset >= len(whole):
        raise BadInput(f"The record has only {len(whole):,} characters.", "Give a smaller `offset`, or none.")
    rest = len(whole) - offset - _PAGE
    more = f"\n[{rest:,} characters left out. Read on with offset={offset + _PAGE}.]" if rest > 0 else ""
    return whole[offset : offset + _PAGE] + more


@tool({"study": (Ref | None, Field(None, description="An id, or `all`."))} | fields_of(brief, without=("writes_to",)))
def briefing(conversation: AgentSession, study: str | None = None, **given: Any) -> str:
    """Where things stand: hypotheses, plans, results, dead ends and what needs review, with ids. Call it first, and
    again after a compaction."""
    chosen = None if study == "all" else study or conversation.chosen_study
    scope = conversation.notebook.study(chosen) if chosen else conversation.notebook
    return brief(scope, writes_to=conversation.study_id, **given).text


def _outcome_of(review: Review) -> dict[str, Any]:
    return {"review": review.id, "state": review.state} | stated(review, "result", "void")


def _cited_text(conversation: AgentSession, id: str, path: str, offset: int) -> str:
    opened = file_as_recorded(conversation.notebook, id, path)
    with disk.explained(f"read {opened.label}"), opened.path.open("rb") as file:
        size = file.seek(0, 2)
        file.seek(min(offset, size))
        piece = file.read(_PAGE * 3 // 4)
    if b"\0" in piece:
        raise BadInput(f"{opened.label} is not text in UTF-8.", f"In a shell, `carnet cat {id} PATH` gives its bytes.")
    while len(as_json(piece.decode(errors="replace"))) > _PAGE:  # Quoting lengthens it.
        piece = piece[: len(piece) // 2]
    text, used = codecs.utf_8_decode(piece, "replace", offset + len(piece) >= size)
    reply = {"note": RECALLED, "path": opened.label, "sha256": opened.path.stem, "text": scrubbed(text)}
    if (rest := size - offset - used) > 0:
        reply["left_out"] = f"{rest:,} bytes. Read on with offset={offset + used}."
    return as_json(reply)


def _damage(conversation: AgentSession, study: str | None) -> dict[str, str]:
    damaged = any(not problem.harmless for problem in conversation.notebook.store.index.problems(study, 20))
    return {"unavailable": "Some journal lines cannot be read, so hits may be missing."} if damaged else {}
