"""The page "Export and import", and the print view."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse, StreamingResponse

from carnet.features.export.routes import Wanted
from carnet.features.export.selection import batches
from carnet.web.caller import TheNotebook
from carnet.web.frame import page
from carnet.web.templating import templates

router = APIRouter()


@router.get("/exchange")
def exchange(request: Request, notebook: TheNotebook, study: str = "", chat: str = "") -> HTMLResponse:
    chosen = {"chosen_study": study and notebook.study(study).id, "chosen_chat": chat}
    return page(request, "exchange.html", chats=notebook.index.labels("chat"), **chosen)


@router.get("/exchange/listing")
def listing(notebook: TheNotebook, wanted: Annotated[Wanted, Query()]) -> HTMLResponse:
    """The part of the form that says what stays, with a tick to put each in."""
    found = wanted.model_copy(update={"include": []}).prepared(notebook, wanted.format)[1].listing
    shown = {"blocks": found.blocks(), "included": wanted.include, "is_backup": wanted.format == "folder"}
    return HTMLResponse(templates.get_template("export_listing.html").render(shown))


@router.get("/print")
def print_view(notebook: TheNotebook, wanted: Annotated[Wanted, Query()]) -> StreamingResponse:
    from carnet.features.export.rendering import as_html, policy

    pieces = map("".join, batches(as_html(*wanted.prepared(notebook, "html")), 50))
    headers = {"Content-Security-Policy": f"{policy()}; frame-ancestors 'none'"}
    return StreamingResponse(map(str.encode, pieces), headers=headers, media_type="text/html")
