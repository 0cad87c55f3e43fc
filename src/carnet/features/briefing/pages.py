"""The pages that recall: a search, and the briefing."""

from typing import Annotated, Any, get_args

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse
from pydantic import BaseModel

from carnet.core.hypotheses import Status
from carnet.core.search import Turnout
from carnet.core.studies import read_study
from carnet.features.briefing.assembly import briefing
from carnet.store.record import STUDY
from carnet.web.caller import TheNotebook
from carnet.web.frame import page

router = APIRouter()

_HITS = 50
_BRIEFING_CHARACTERS = 30_000


class SearchForm(BaseModel):
    q: str = ""
    study: str = ""
    kind: str = ""
    tag: str = ""
    author: str = ""
    status: str = ""
    outcome: str = ""
    since: str = ""
    current: bool = False

    @property
    def filters(self) -> dict[str, Any]:
        return self.model_dump(exclude={"q", "study"}, exclude_defaults=True)


@router.get("/search")
def search(request: Request, notebook: TheNotebook, form: Annotated[SearchForm, Query()]) -> HTMLResponse:
    scope = notebook.study(form.study) if form.study else notebook
    hits = scope.search(form.q, limit=_HITS + 1, **form.filters)
    index = notebook.index
    facets = {
        "kind": [kind for kind in index.labels("kind") if kind != STUDY],
        "author": index.labels("author", limit=500),
        "tag": index.labels("tag", limit=500),
        "status": list(get_args(Status)),
        "outcome": list(get_args(Turnout)),
    }
    return page(request, "search.html", q=form.q, form=form, hits=hits[:_HITS], more=len(hits) > _HITS, facets=facets)


@router.get("/briefing")
def where_things_stand(request: Request, notebook: TheNotebook, study: str = "") -> HTMLResponse:
    chosen = notebook.study(study) if study else None
    made = briefing(chosen or notebook, budget=_BRIEFING_CHARACTERS)
    return page(request, "briefing.html", briefing=made, study=read_study(chosen) if chosen else None)
