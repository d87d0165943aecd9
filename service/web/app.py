"""The application: its routes, and how each kind of failure becomes a problem document."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from ..refusal import Refusal
from ..running import Service
from . import schemas
from .answers import described_as, problem
from .guard import Guard
from .routes import (
    backtests,
    chronicles,
    console,
    events,
    explanations,
    forecasts,
    handshake,
    inference,
    instances,
    monitoring,
    otlp,
    recognitions,
    results,
    rules,
    sources,
    states,
    tables,
    webhooks,
)

TOPICS = [
    events,
    otlp,
    sources,
    handshake,
    chronicles,
    rules,
    tables,
    recognitions,
    instances,
    forecasts,
    states,
    results,
    webhooks,
    explanations,
    inference,
    backtests,
    monitoring,
    console,
]

_ANY_ROUTE = described_as(
    UNAUTHORIZED="A token is needed.",
    FORBIDDEN="The token, the Origin or the Host does not allow this.",
    UNPROCESSABLE_ENTITY="A parameter or the body is wrong.",
    TOO_MANY_REQUESTS="Overloaded; see Retry-After.",
    SERVICE_UNAVAILABLE="Overloaded, or the store fails; see Retry-After.",
)


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        schema = super().openapi()
        problem_schema = schemas.Problem.model_json_schema(ref_template="#/components/schemas/{model}")
        del problem_schema["$defs"]
        schema["components"]["schemas"]["Problem"] = problem_schema
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}, {}]
        return schema


def application(service: Service) -> ASGIApp:
    app = _Application(
        title="Chronicle",
        summary="Recognize chronicles: sets of events tied by time constraints.",
        version=version("chronicle-recognition"),
        docs_url=None,  # these pages load scripts from other sites
        redoc_url=None,
        responses=_ANY_ROUTE,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys(
            (Refusal, HTTPException, RequestValidationError, Exception), _refuse
        ),
    )
    app.state.service = service
    for topic in TOPICS:
        app.include_router(topic.router)

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] != "/events" or scope["method"] != "POST":
            return await app(scope, receive, send)
        try:
            response = await events.take_events(Request(scope, receive), service)
        except Refusal as refusal:
            response = problem(refusal)
        await response(scope, receive, send)

    return Guard(route, service.settings.tokens)


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, Refusal):
        return problem(error)
    if isinstance(error, RequestValidationError):
        return problem(Refusal(422, "; ".join(map(_fault, error.errors()))))
    if isinstance(error, HTTPException):
        detail = f"there is no {request.method} {request.url.path}; /openapi.json lists what there is"
        response = problem(Refusal(error.status_code, detail))
        if error.status_code == 405:
            response.headers["Allow"] = ", ".join(_methods(request.scope["path"]))
        return response
    return problem(Refusal(500, "internal error; the service's log has the cause"))


def _methods(path: str) -> list[str]:
    """Starlette names only those of the first route that has the path, and each method has its own route."""
    routes = [route for topic in TOPICS for route in topic.router.routes if isinstance(route, Route)]
    return sorted(
        {method for route in routes if route.path_regex.match(path) for method in route.methods or ()}
    )


def _fault(error: dict[str, Any]) -> str:
    cause = "there is no such parameter" if error["type"] == "extra_forbidden" else error["msg"]
    return f"{'.'.join(map(str, error['loc'][1:]))}: {cause}"
