"""The approval that a shared study asks for when it refuses a text and nobody is at the terminal."""

from collections.abc import Sequence

from pydantic import JsonValue

from carnet.base.errors import CarnetError, Conflict
from carnet.base.model import without_empty
from carnet.base.progress import Watcher
from carnet.base.secrets import scrubbed
from carnet.core import kinds
from carnet.core.items import Item, a
from carnet.core.notebook import Study
from carnet.core.privacy import Privacy
from carnet.core.reviews import Action, Approval, Preview, prepare
from carnet.core.shared.decision import Decision
from carnet.core.shared.writing import append_acknowledged
from carnet.core.working_copies import discard_working_copy, list_working_copies, save_working_copy
from carnet.store.record import Record
from carnet.views.blocks import Code, Note


class NeedsAcknowledgement(Conflict):
    code = "needs_acknowledgement"


class WriteAction(Action):
    records: list[dict[str, JsonValue]]
    concerns: list[str]
    working_copy: str | None

    def preview(self, study: Study, watch: Watcher) -> Preview:
        first = Record.model_validate(self.records[0])
        return Preview(
            title=f"Write {a(first.kind)} with a likely secret to the shared study “{study.title}”",
            verb="Write it",
            blocks=[
                *(Note(text=concern, warns=True) for concern in self.concerns),
                Code(text=scrubbed(f"{first.title}\n{first.prose}").strip()),
                Note(text="It is masked here, and would be written as typed."),
            ],
            acknowledgements={"secrets": "It will reach everyone who can read the repository."},
        )

    def carry_out(self, study: Study, preview: Preview, approval: Approval, watch: Watcher) -> Item:
        records = [Record.model_validate(fields) for fields in self.records]
        decision = Decision(study, records, Privacy(study.notebook, "git"))
        first, *_ = append_acknowledged(decision, records, approval=approval.model_dump())
        self.discard(study)
        return study.notebook.get(first.parent or first.id)

    def discard(self, study: Study) -> None:
        if self.working_copy:
            discard_working_copy(study, self.working_copy)


def refusal(study: Study, records: Sequence[Record], concerns: list[str]) -> CarnetError:
    first = records[0]
    fields = [record.model_dump(mode="json", exclude={"at"}) for record in records]
    review = prepare(study, WriteAction(records=fields, concerns=concerns, working_copy=_kept(study, first)))
    return NeedsAcknowledgement(
        f"This study is shared through git, so the {first.kind} is not written yet. {concerns[0].partition(': ')[2]}",
        f"Take it out and write again. If it is no secret, a person can approve preview {review.id[:8]}: under Needs "
        f"attention, or with `carnet approve {review.id[:8]}`. The text is kept as a working copy: "
        f"`carnet reviews --dismiss {review.id[:8]}` discards both.",
    )


def _kept(study: Study, record: Record) -> str | None:
    """A review expires, and a working copy does not. The page has made one of its own."""
    text = without_empty({"title": record.title, "body": record.body, **record.texts})
    for copy in list_working_copies(study):
        if all(str(copy.fields.get(name, "")).split() == value.split() for name, value in text.items()):
            return copy.id
    kind = record.kind if record.kind in kinds.ENTRY_KINDS else "note"
    return save_working_copy(study, "note", {"kind": kind, **text}).id
