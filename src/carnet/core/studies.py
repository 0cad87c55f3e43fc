"""Creating and listing studies."""

from datetime import datetime
from typing import TYPE_CHECKING, Any

from pydantic import Field

from carnet.base import disk
from carnet.base.model import Model
from carnet.core import kinds
from carnet.core.agent_chats import ChatStudy
from carnet.core.entries import Hypothesis
from carnet.core.hypotheses import RESEMBLES, already_challenged
from carnet.core.items import Item, Surroundings, rationale_key, read_as, title_of
from carnet.core.operations import Limit, Prose, Title, operation
from carnet.core.typed_keys import with_keys_marked
from carnet.core.typed_rows import with_rows_marked
from carnet.store.record import STUDY, Link, Record, new_id
from carnet.store.selection import Selection

if TYPE_CHECKING:
    from carnet.core.notebook import Notebook, Study

FIRST_HYPOTHESIS = "asks"


class StudySummary(Model):
    id: str
    title: str
    question: str
    at: datetime
    shared: bool = Field(False, description="Whether git tracks it, in this clone.")


class StudyItem(Item):
    question: str
    hypothesis: Hypothesis | None
    format: int | None = None
    inbox: bool = False

    @classmethod
    def derived_fields(cls, record: Record, around: Surroundings) -> dict[str, Any]:
        first = around.records.get(record.linked(FIRST_HYPOTHESIS) or "")
        return {
            "title": _title(record, around.parts(kinds.RENAME)),
            "question": record.body,
            "hypothesis": around.read([first])[0] if first and first.kind == "hypothesis" else None,
        }


@operation("POST")
def create_study(
    notebook: "Notebook", title: Title, *, question: Prose = "", hypothesis: Title | None = None
) -> StudyItem:
    """Start a study, with its first hypothesis if there is one."""
    return read_as(StudyItem, notebook, write_study(notebook, title, question, hypothesis))


@operation("POST", "/studies")
def start_study(
    notebook: "Notebook", title: Title, *, question: Prose = "", hypothesis: Title | None = None
) -> StudyItem:
    """Start a study. If the notebook has no current study, commands then work in this one."""
    study = create_study(notebook, title, question=question, hypothesis=hypothesis)
    is_chosen = notebook.remembered_study() not in (None, study.id)
    return study if is_chosen else use_study(notebook.study(study.id))


@operation("GET", "/studies")
def list_studies(notebook: "Notebook", *, limit: Limit | None = None) -> list[StudySummary]:
    """Every study, newest first."""
    notebook.follow_git()
    index, shared = notebook.index, notebook.store.layout.tracking.shared()
    renames: dict[str, list[Record]] = {}
    for rename in index.select(Selection(kinds=[kinds.RENAME], parts=True, current=True), oldest_first=True):
        renames.setdefault(rename.study, []).append(rename)
    firsts = index.select(Selection(kinds=[STUDY]), limit)
    damaged = {problem.study for problem in index.problems() if not problem.harmless}
    firsts += [notebook.study(study_id).first_record() for study_id in sorted(damaged - index.records(damaged).keys())]
    return [
        StudySummary(
            id=study.id,
            title=_title(study, renames.get(study.id, [])),
            question=study.body,
            at=study.at,
            shared=study.id in shared,
        )
        for study in firsts[:limit]
    ]


@operation("GET", "/studies/{study}")
def read_study(study: "Study") -> StudyItem:
    """A study's title, question and first hypothesis."""
    study.notebook.index_for(study.id)
    return read_as(StudyItem, study.notebook, study.first_record())


@operation("POST", "/studies/{study}/use")
def use_study(study: "Study") -> StudyItem:
    """Make this the study that commands work in when they name none."""
    notebook = study.notebook
    if notebook.chat and notebook.author.role != "person":  # An agent moves only its own chat.
        ChatStudy(notebook.store.layout, notebook.chat).choose(study.id)
    else:
        with disk.explained("remember the study"):
            disk.write_whole(notebook.current_study_file, study.id.encode())
    return read_study(study)


def inbox_id(notebook: "Notebook") -> str:
    """The study for work that names none. It is made on first use, and another notebook's never stands in for it."""
    notebook.store.prepare()
    with disk.explained("create the Inbox"), notebook.locked(notebook.store.layout.inside("studies")) as index:
        studies = index.select(Selection(kinds=[STUDY]), oldest_first=True)
        inboxes = (study for study in studies if study.data.get("inbox"))
        inbox = next((study for study in inboxes if study.id not in imported_ids(notebook, study.id)), None)
        return (inbox or write_study(notebook, "Inbox", "Work that belongs to no study yet.", None, inbox=True)).id


def imported_ids(notebook: "Notebook", study: str) -> set[str]:
    """The study's records that an import took over from another Carnet notebook."""
    listed = notebook.store.layout.local("imported", study)
    return set(listed.read_text(errors="replace").split()) if listed.is_file() else set()


def write_study(notebook: "Notebook", title: str, question: str, hypothesis: str | None, **data: Any) -> Record:
    from carnet.core.preferences import remember_notebook

    study_id = new_id()
    claim_id = new_id()
    links = [Link(rel=FIRST_HYPOTHESIS, to=claim_id)] if hypothesis else []
    records = [notebook.compose(study_id, STUDY, id=study_id, title=title, body=question, links=links, data=data)]
    if hypothesis:
        alike = {found.hypothesis.id: found.rationale for found in already_challenged(notebook, hypothesis)}
        links = [Link(rel=RESEMBLES, to=earlier) for earlier in alike]
        texts = {rationale_key(RESEMBLES, earlier): why for earlier, why in alike.items()}
        records.append(
            notebook.compose(study_id, "hypothesis", id=claim_id, title=hypothesis, links=links, texts=texts)
        )
    first, *_ = notebook.store.append(with_keys_marked(notebook.project, with_rows_marked(notebook, records)))
    remember_notebook(notebook)
    return first


def _title(study: Record, renames: list[Record]) -> str:
    return next((rename.title for rename in reversed(renames) if rename.title), title_of(study))
