"""JSON answers and RFC 9457 problem documents."""

from http import HTTPStatus
from typing import Annotated, Any, Final

from fastapi import Depends, Request, Response
from msgspec import json

from ..refusal import Refusal
from ..running import Service

PROBLEM: Final = "application/problem+json"
_HEADERS: Final = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Running = Annotated[Service, Depends(_service)]


def answer(body: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """Records are stored as JSON and sent as they are, so the models in `schemas` only describe answers."""
    return Response(json.encode(body), status, headers, "application/json")


def problem(refusal: Refusal) -> Response:
    headers = _HEADERS.get(refusal.status)
    return Response(json.encode(refusal.document(), enc_hook=str), refusal.status, headers, PROBLEM)


def described_as(**statuses: str) -> dict[int | str, dict[str, Any]]:
    """For the schema: the refusals of a route, by the names of `HTTPStatus`."""
    content = {PROBLEM: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {
        HTTPStatus[name].value: {"description": why, "content": content} for name, why in statuses.items()
    }


def body_of(*media_types: str, schema: dict[str, Any] | None = None) -> dict[str, Any]:
    """For the schema: a body that the route reads itself."""
    content = {media_type: {"schema": schema or {"type": "string"}} for media_type in media_types}
    return {"requestBody": {"required": True, "content": content}}
