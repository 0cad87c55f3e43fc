"""The Analyze page: a method's form, its job, and its result."""

from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from carnet.base import extras
from carnet.base.errors import NotFound
from carnet.core.items import expect
from carnet.features.analyze import from_runs
from carnet.features.analyze.method import RARELY_SET, controls
from carnet.features.analyze.methods import METHODS, method_named
from carnet.features.analyze.results import Analysis, find_result
from carnet.features.analyze.service import read_worker
from carnet.features.runs.run import Run
from carnet.views.plots import nth_figure
from carnet.web.caller import TheNotebook
from carnet.web.files import FigureFormat, figure_response
from carnet.web.frame import page

router = APIRouter()
_LINKED = ("comparison", "direction", "model")
"""The fields that a link from an earlier result fills in."""


@router.get("/analyze")
def analyze(
    request: Request, notebook: TheNotebook, method: str = "activations", run: str | None = None, job: str | None = None
) -> HTMLResponse:
    analysis = expect(Analysis, notebook.get(job)) if job else None
    chosen = method_named(analysis.method if analysis else method)
    sent = expect(Run, notebook.get(run)) if run else None
    fields = controls(chosen.request)
    linked = {name: request.query_params[name] for name in _LINKED if name in request.query_params}
    values: dict[str, Any] = chosen.with_example(linked)
    if analysis:
        values = analysis.request
    elif sent:
        values = chosen.with_example(from_runs.fields_from(sent, chosen) | linked)
    try:
        result = find_result(notebook, analysis.result) if analysis and analysis.result else None
    except NotFound:  # Discarded, or kept on another machine.
        result = None
    earlier = linked.get("comparison")
    origin = analysis or sent or (notebook.get(earlier) if earlier else None)
    return page(
        request,
        "analyze.html",
        methods=METHODS.values(),
        method=chosen,
        fields=fields,
        rarely_set=RARELY_SET,
        values={field.name: values.get(field.name, field.default) for field in fields},
        scope=f"/studies/{origin.study}" if origin else "",
        run=sent,
        recomputed=from_runs.RECOMPUTED,
        job=analysis,
        result=result,
        worker=read_worker(notebook),
        install=None if extras.is_installed("analyze") else extras.install_command("analyze"),
        chosen_study=origin.study if origin else notebook.remembered_study(),
    )


@router.get("/analyses/{id}")
def unsaved_result(request: Request, notebook: TheNotebook, id: str) -> HTMLResponse:
    return page(request, "analysis.html", result=find_result(notebook, id), chosen_study=notebook.remembered_study())


@router.get("/analyses/{id}/figures/{number}.{format}")
def figure(notebook: TheNotebook, id: str, number: int, format: FigureFormat) -> Response:
    card = find_result(notebook, id).card
    return figure_response(nth_figure(card.title, card.blocks(), number), format)
