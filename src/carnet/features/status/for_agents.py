"""An agent's tool. The function's name and docstring are the tool's."""

from typing import Any

from carnet.base.progress import Watcher, unwatched
from carnet.core.notebook import Study
from carnet.core.standing import fully_checked
from carnet.features.status.status import status_from


def status(study: Study, *, watch: Watcher = unwatched) -> dict[str, Any]:
    """Which claims need review, in any study: why, and what settles it. Call it before you report a result. Only a
    person accepts a change."""
    with fully_checked(study.notebook, watch) as standing:
        found = status_from(standing, study.notebook)
    claims = found.flagged
    lists = {
        "causes": [
            {
                "cause": group.summary,
                "action": group.action,
                "claims": [claims[id].model_dump(include={"id", "title"}) for id in group.listed if id in claims],
            }
            | ({"claims_under_other_causes": others} if (others := sorted({*group.claims} - {*group.listed})) else {})
            for group in found.causes
        ],
        "faults": [*found.plan_errors, *map(str, found.problems), *found.in_git],
        "waits_for_a_person": [review.model_dump() for review in found.reviews],
        "kept_out_of_git": found.kept_out_of_git,
        "open": [one.model_dump() for one in found.open],
        "not_checked": [group.summary for group in found.not_checked],
    }
    return {"ok": found.ok, "claims_in_doubt": len(claims)} | {name: rows for name, rows in lists.items() if rows}
