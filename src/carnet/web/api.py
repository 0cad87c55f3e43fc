"""The /api routes, made from the declared operations."""

import inspect
from collections.abc import Callable
from functools import cache, cached_property
from typing import Annotated, Any, get_args, get_origin

from fastapi import APIRouter, Body, FastAPI, Query, Response
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel, create_model
from pydantic_core import to_json
from starlette.datastructures import Headers
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from carnet.base import limits
from carnet.base.errors import TooLarge
from carnet.base.model import Input
from carnet.core.jobs import Job
from carnet.core.operations import Operation, all_operations
from carnet.web.caller import Once, TheNotebook, TheOnce, TheStudy
from carnet.web.failures import Failure


class _OperationRoute:
    """Built when first called, since building the models of every route would be a third of the server's start."""

    def __init__(self, operation: Operation, path: str) -> None:
        self._operation = operation
        self._path = path

    @cached_property
    def router(self) -> APIRouter:
        function = self._operation.function
        router = APIRouter(prefix="/api", responses={"4XX": {"model": Failure}})
        router.add_api_route(
            self._path,
            _endpoint(self._operation, self._path),
            methods=[self._operation.method],
            name=function.__name__,
            description=inspect.getdoc(function),
            tags=[function.__module__.rpartition(".")[2]],
            responses={200: {"model": _documented(inspect.signature(function).return_annotation)}},
            max_body_size=limits.RECORD_BYTES,
        )
        return router

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        stated = Headers(scope=scope).get("content-length", "")
        if stated.isdecimal() and int(stated) > limits.RECORD_BYTES:  # Starlette's own refusal is not JSON.
            raise TooLarge(f"A request holds at most {limits.RECORD_BYTES // limits.MIB} MiB.", "Upload it as a file.")
        await self.router(scope, receive, send)


def add_operations(app: FastAPI) -> None:
    added = []
    for operation in all_operations():
        for path in operation.paths:
            added.append(route := _OperationRoute(operation, path))
            app.router.routes.append(Route(f"/api{path}", route, methods=[operation.method]))

    @cache
    def openapi() -> dict[str, Any]:
        routes = [*app.routes, *(built for route in added for built in route.router.routes)]
        return get_openapi(title=app.title, version=app.version, description=app.description, routes=routes)

    app.openapi = openapi  # type: ignore[method-assign]


def json_response(result: object) -> Response:
    return Response(to_json(result, inf_nan_mode="strings"), media_type="application/json")


def _endpoint(operation: Operation, path: str) -> Callable[..., Response]:
    """A function whose signature tells FastAPI where each of the operation's arguments comes from."""
    name, fields = operation.arguments.__name__, operation.arguments.model_fields
    in_path = {name: field for name, field in fields.items() if f"{{{name}}}" in path or f"{{{name}:path}}" in path}
    others: dict[str, Any] = {name: (field.annotation, field) for name, field in fields.items() if name not in in_path}
    parameters = [_parameter("scope", TheStudy if "{study}" in path else TheNotebook)]
    parameters += [_parameter(name, str) for name in in_path]
    if operation.method in ("POST", "PATCH"):  # The others are safe to repeat as they are.
        parameters.append(_parameter("once", TheOnce))
    if "request" in others:
        parameters.append(_parameter("request", _body(name, others["request"][0], {})))
    elif others and operation.method in ("GET", "DELETE"):
        # A query may also hold the token, so it is not an Input, which refuses unknown fields.
        parameters.append(_parameter("given", Annotated[create_model(name, **others), Query()]))
    elif others:
        body = _body(name, Input, others)
        is_required = any(field.is_required() for field in body.model_fields.values())
        parameters.append(
            _parameter("given", Annotated[body, Body()], inspect.Parameter.empty if is_required else None)
        )

    def endpoint(scope: object, given: BaseModel | None = None, once: Once | None = None, **named: Any) -> Response:
        chosen = {name: getattr(given, name) for name in given.model_fields_set} if given else {}

        def call() -> object:
            result = operation(scope, **named, **chosen)
            return result.start() if isinstance(result, Job) else result

        # As a repr, because a body that JSON cannot hold is for the operation to refuse.
        return json_response(once(call, ascii([named, given])) if once else call())

    endpoint.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return endpoint


def _body(name: str, base: type[BaseModel], fields: dict[str, Any]) -> Any:
    # FastAPI wraps a body's model in a way that a deferred schema does not survive.
    return create_model(name, __base__=base, __cls_kwargs__={"defer_build": False}, **fields)


def _parameter(name: str, annotation: Any, default: Any = inspect.Parameter.empty) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def _documented(returned: Any) -> Any:
    """Over HTTP, a job is answered with its item."""
    jobs = [option for option in (returned, *get_args(returned)) if get_origin(option) is Job]
    return get_args(jobs[0])[0] if jobs else returned
