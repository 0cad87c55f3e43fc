"""The pages of settings and of the user's notebooks."""

import shlex
from typing import Literal, get_args, get_origin

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from carnet.base.settings import Settings, settings_path
from carnet.core.preferences import list_notebooks, read_settings
from carnet.web.caller import TheNotebook
from carnet.web.frame import page

router = APIRouter()


@router.get("/settings")
def settings(request: Request, notebook: TheNotebook) -> HTMLResponse:
    values = read_settings(notebook).model_dump(mode="json")
    fields = Settings.model_fields
    choices = {name: _choices(field.annotation) for name, field in fields.items()}
    return page(request, "settings.html", values=values, fields=fields, choices=choices, path=settings_path())


def _choices(annotation: object) -> tuple[str, ...]:
    return get_args(annotation) if get_origin(annotation) is Literal else ()


@router.get("/notebooks")
def notebooks(request: Request, notebook: TheNotebook) -> HTMLResponse:
    return page(request, "notebooks.html", notebooks=list_notebooks(notebook), quoted=shlex.quote)
