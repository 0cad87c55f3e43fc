"""An agent's tool. The function's name and docstring are the tool's."""

from typing import Any

from carnet.base.progress import Watcher, unwatched
from carnet.core.notebook import Study
from carnet.core.reviews import Review
from carnet.features.update.updating import Ids, prepare_update


def draft_update(study: Study, ids: Ids = (), *, watch: Watcher = unwatched) -> Review | dict[str, Any]:
    """Prepare to run again the stale steps that claims rest on. Nothing runs until a person approves it."""
    found = prepare_update(study.notebook, ids, watch=watch)
    if isinstance(found, Review):
        return found
    return {
        "note": f"There is no step that an update could run. {found.caveat}".strip(),
        "held": [step.model_dump(include={"id", "title", "why"}) for step in found.steps if step.is_held],
        "needs_review": [claim.model_dump(include={"id", "title"}) for claim in found.claims],
    } | ({"first": found.notices} if found.notices else {})
