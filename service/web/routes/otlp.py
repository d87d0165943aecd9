"""OpenTelemetry's protocol over HTTP: logs and metrics, in protobuf or JSON."""

import re
from dataclasses import replace
from functools import lru_cache
from importlib import import_module
from typing import Any, Final
from urllib.parse import parse_qs

from fastapi import APIRouter, Request, Response
from msgspec import json

from ...core import intake
from ...core.rulebook import Rulebook
from ...refusal import Refusal
from ...running import Service
from ...settings import MAX_BODY
from ..answers import Running, described_as, problem
from ..bodies import Body, media_type_of
from ..posts import Reading

router = APIRouter(tags=["events"])

_PROTOBUF: Final = "application/x-protobuf"
_JSON: Final = "application/json"
_EMPTY: Final = re.compile(rb"\s*+\{\s*+\}\s*+")
# For each signal, what its answer calls the number of bad records.
_REJECTED: Final = {"logs": "rejectedLogRecords", "metrics": "rejectedDataPoints"}
_BODY: Final = {_PROTOBUF: {"schema": {"type": "string"}}, _JSON: {"schema": {"type": "object"}}}
_DESCRIPTION: Final[dict[str, Any]] = {
    "responses": described_as(BAD_REQUEST="The body is not OTLP.", REQUEST_ENTITY_TOO_LARGE="Over 32 MB."),
    "openapi_extra": {"requestBody": {"required": True, "content": _BODY}},
}


@router.post("/v1/logs", **_DESCRIPTION)
async def export_logs(request: Request, service: Running) -> Response:
    """Store OTLP log records as events. It takes the parameters of `POST /events`."""
    return await _export("logs", request, service)


@router.post("/v1/metrics", **_DESCRIPTION)
async def export_metrics(request: Request, service: Running) -> Response:
    """Store OTLP data points as events. It takes the parameters of `POST /events`."""
    return await _export("metrics", request, service)


async def _export(signal: str, request: Request, service: Service) -> Response:
    media_type = media_type_of(request)
    if media_type not in (_PROTOBUF, _JSON):
        raise Refusal(415, f"OTLP is sent as {_PROTOBUF} or as {_JSON}")
    try:
        reading = _reading(request.url.query, signal, media_type, service)
        async with Body(request, MAX_BODY, service) as data:
            rejected, reason = await _take(data, signal, media_type, reading, service)
    except Refusal as refusal:
        # Senders know 400 as the answer to bad data, and read the cause from a `google.rpc.Status`.
        status = 400 if refusal.status == 422 else refusal.status
        headers = {name: value for name, value in problem(refusal).headers.items() if name == "retry-after"}
        return Response(_status(refusal.detail, media_type), status, headers, media_type)
    partial = (
        {"partialSuccess": {_REJECTED[signal]: str(rejected), "errorMessage": reason}} if rejected else {}
    )
    return Response(_encoded(partial, signal, media_type), media_type=media_type)


@lru_cache(maxsize=16)
def _reading(query: str, signal: str, media_type: str, service: Service) -> Reading:
    """OTLP says where its times and types are, so the service's own field options do not apply."""
    usual = {"source": f"otlp-{signal}", "input_format": "json" if media_type == _JSON else f"otlp-{signal}"}
    return Reading(usual | parse_qs(query), replace(service.settings, field_options={}))


async def _take(
    data: bytes, signal: str, media_type: str, reading: Reading, service: Service
) -> tuple[int, str]:
    """How many records were bad, and why the first was."""
    if not data or _EMPTY.fullmatch(data):
        return 0, ""
    if media_type == _JSON and not re.match(rb'\s*+\{\s*+"resource%b"' % signal.title().encode(), data):
        raise Refusal(400, f'not valid OTLP: the JSON does not open with "resource{signal.title()}"')
    post, count = reading.post(data, media_type), 0

    def read(rulebook: Rulebook) -> intake.Content:
        nonlocal count
        content = post.read(rulebook)
        count = len(content.records)
        if count == 1 and isinstance(content.records[0], Exception):
            raise content.records[0]
        return content

    answer = await service.writer.write(lambda ledger: intake.take(ledger, replace(post, read=read)))
    receipt = json.decode(answer.body)
    rejected = count - receipt["accepted"] - receipt["duplicates"]
    return rejected, receipt["rejected"][0]["reason"] if rejected else ""


def _encoded(answer: dict[str, Any], signal: str, media_type: str) -> bytes:
    if media_type == _JSON:
        return json.encode(answer)
    messages = import_module(f"opentelemetry.proto.collector.{signal}.v1.{signal}_service_pb2")
    response = getattr(messages, f"Export{signal.title()}ServiceResponse")()
    return bytes(import_module("google.protobuf.json_format").ParseDict(answer, response).SerializeToString())


def _status(message: str, media_type: str) -> bytes:
    if media_type == _JSON:
        return json.encode({"message": message})
    from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsPartialSuccess

    # Its text is field 2, as that of a Status is. So no further library is needed.
    return bytes(ExportLogsPartialSuccess(error_message=message).SerializeToString())
