"""The header and navigation of every page."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse

from carnet.core.changes import notebook_version
from carnet.core.jobs import running_job_ids
from carnet.core.notebook import Notebook
from carnet.core.studies import StudySummary
from carnet.web.templating import templates

_STUDIES_IN_SIDEBAR = 6


class EveryStudy:
    """A template's `studies`. There may be thousands, so they are read only by a page that uses them."""

    def __init__(self, notebook: Notebook) -> None:
        self._notebook = notebook

    @cached_property
    def _listed(self) -> list[StudySummary]:
        return self._notebook.studies()

    @cached_property
    def titles(self) -> dict[str, str]:
        return {study.id: study.title for study in self._listed}

    def __iter__(self) -> Iterator[StudySummary]:
        return iter(self._listed)

    def __len__(self) -> int:
        return len(self._listed)


def page(request: Request, template: str, **context: Any) -> HTMLResponse:
    """Render a template that extends `base.html`. A `study` is marked in the sidebar, and narrows the damage."""
    notebook: Notebook = request.app.state.notebook
    study = context.setdefault("study", None)
    newest = notebook.studies(limit=_STUDIES_IN_SIDEBAR + 1)
    in_sidebar = {listed.id: listed.title for listed in newest[:_STUDIES_IN_SIDEBAR]}
    frame = {
        "request": request,
        "notebook": notebook,
        "notebook_version": request.state.version,
        "studies": EveryStudy(notebook),
        "in_sidebar": in_sidebar | ({study.id: study.title} if study else {}),
        "has_more_studies": len(newest) > _STUDIES_IN_SIDEBAR,
        "running": running_job_ids(notebook),
        "problems": notebook.store.index.problems(study.id if study else None),
    }
    return fragment(template, **frame | context)


def fragment(template: str, **context: Any) -> HTMLResponse:
    return HTMLResponse(templates.get_template(template).render(context).encode(errors="replace"))


def note_version(request: Request) -> None:
    """Before a page reads anything, so that a change made while it is being read is not missed."""
    request.state.version = notebook_version(request.app.state.notebook)
