"""The page of a hypothesis's analysis plan."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from carnet.base.model import validated
from carnet.core.reviews import read_review
from carnet.core.studies import read_study
from carnet.features.plans.freezing import FreezeAction
from carnet.features.plans.history import plan_history
from carnet.features.plans.plan import FrozenPlan, described_fields
from carnet.web.caller import TheNotebook
from carnet.web.frame import page

router = APIRouter()


@router.get("/plans/{id}")
def plan(request: Request, notebook: TheNotebook, id: str, draft: str = "") -> HTMLResponse:
    history = plan_history(notebook, id)
    current = next((event for event in reversed(history.events) if isinstance(event, FrozenPlan)), None)
    study = read_study(notebook.study(notebook.record(history.hypothesis).study))
    drafted = read_review(notebook, draft) if draft else None
    start = validated(FreezeAction, drafted.request).plan if drafted else current and current.plan
    shown = {"history": history, "current": current, "drafted": drafted, "start": start}
    return page(request, "plan.html", **shown, fields=described_fields(), study=study)
