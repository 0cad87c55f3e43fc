"""How a command ends that asked a model for a draft."""

from carnet.base.errors import CarnetError
from carnet.cli.command import Call
from carnet.cli.present import in_full
from carnet.core.items import Item, expect
from carnet.core.reviews import Review
from carnet.features.drafts.record import Drafted


def end(call: Call, review: Review, done: Item) -> None:
    draft = expect(Drafted, done)
    call.present(draft, in_full)
    if draft.state != "completed":
        raise CarnetError(draft.error or f"It ended as {draft.state}.", "The call and its cost are on record.")
