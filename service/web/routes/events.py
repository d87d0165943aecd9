"""Posting, searching and retracting events, and moving the clock."""

import hashlib
import time
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Any, Final
from urllib.parse import parse_qs

from fastapi import APIRouter, Query, Request, Response
from msgspec import DecodeError, json
from pydantic import Field, ValidationError

from chronicle.events.event import types_of
from chronicle.events.time import FOREVER, LIMIT, format_time
from chronicle.events.watermarks import Watermarks

from ...core import intake, retraction, revision, withholding
from ...core.ledger import Ledger
from ...core.search import EventSearch, search
from ...refusal import Refusal
from ...running import Service
from ...settings import MAX_BODY, MEGABYTE
from ...store import Store
from .. import posts, schemas
from ..answers import PROBLEM, Running, answer, body_of, described_as
from ..bodies import Body, media_type_of
from ..filters import conditions
from ..gatherer import LARGEST_GATHERED, Gatherer

router = APIRouter(tags=["events"])

_LONGEST_KEY: Final = 255
_EVENT: Final = {
    "type": "object",
    "properties": {"type": {"type": "string"}, "time": {"type": ["number", "string"]}},
}
_BODIES: Final = {
    "application/json": {"schema": {"oneOf": [_EVENT, {"type": "array", "items": _EVENT}]}},
    "application/cloudevents+json": {"schema": _EVENT},
    "application/cloudevents-batch+json": {"schema": {"type": "array", "items": _EVENT}},
    "application/x-ndjson": {"schema": {"type": "string"}},
    "text/csv": {"schema": {"type": "string"}},
    "text/plain": {"schema": {"type": "string"}},
    "application/octet-stream": {"schema": {"type": "string"}},
}
_PARAMETERS: Final = [
    {"name": name, "in": place, "description": description, "schema": {"type": "string"}}
    for place, name, description in [
        *(("query", name, option.help) for name, option in posts.OPTIONS.items()),
        ("header", "Idempotency-Key", "A request repeated with this key takes effect once."),
    ]
]


@router.post(
    "/events",
    response_model=schemas.Receipt,
    responses=described_as(REQUEST_ENTITY_TOO_LARGE="Over 32 MB.", UNPROCESSABLE_ENTITY="No event was good."),
    openapi_extra={"parameters": _PARAMETERS, "requestBody": {"required": True, "content": _BODIES}},
)
async def post_events(request: Request) -> Response:
    """Store events and recognize. The answer follows the commit."""
    return await take_events(request, request.app.state.service)


async def take_events(request: Request, service: Service) -> Response:
    """The hot path. `app.py` comes straight here, since routing and injection would halve its rate."""
    query, headers = request.scope["query_string"], dict(request.scope["headers"])
    reading, media_type = _reading(query, service), media_type_of(request)
    if "msgpack" in media_type:
        raise Refusal(415, "MessagePack is not read; in Fluent Bit, set `format json`")
    key = headers.get(b"idempotency-key", b"").decode("latin-1") or None
    if key and len(key) > _LONGEST_KEY:
        raise Refusal(400, f"an Idempotency-Key has at most {_LONGEST_KEY} characters")
    binary = request.headers if b"ce-specversion" in headers else None
    async with Body(request, MAX_BODY, service) as data:
        digest = (
            hashlib.sha256(b"%b %b %b" % (query, headers.get(b"ce-id", b""), data)).digest() if key else b""
        )
        post = reading.post(data, media_type, binary)
        post.key, post.digest = key, digest
        # Fluent Bit reads 4 KB of an answer, and sends the batch again if there is more.
        post.brief = headers.get(b"user-agent", b"").startswith(b"Fluent-Bit")
        if len(data) > LARGEST_GATHERED or key or post.brief or post.columns:
            taken = await service.writer.write(lambda ledger: intake.take(ledger, post))
        else:
            taken = await _gatherer(query, service).take(post)
    status, body = taken if request.scope["may_read"] else intake.counts_only(taken)
    return Response(body, status, media_type="application/json" if status == 200 else PROBLEM)


@lru_cache(maxsize=64)
def _reading(query: bytes, service: Service) -> posts.Reading:
    return posts.Reading(parse_qs(query.decode(errors="replace")), service.settings)


@lru_cache(maxsize=1024)
def _gatherer(query: bytes, service: Service) -> Gatherer:
    return Gatherer(service.writer)


class EventQuery(schemas.Parameters):
    type: schemas.Names
    where: list[str] = Field([], max_length=100, description="FIELD:VALUE, as user.name:ann")
    text: str = Field("", description="Text that is anywhere in the event, in any letter case.")
    since: str | None = Field(None, description="At or after this time.")
    until: str | None = Field(None, description="At or before this time.")
    before: int = Field(LIMIT - 1, ge=0, lt=LIMIT, description="A page's `next`, or any seq.")
    limit: schemas.Limit = 100


@router.get("/events", response_model=schemas.StoredEvents)
async def search_events(query: Annotated[EventQuery, Query()], service: Running) -> Response:
    """Stored events, the last to arrive first. A page may be short, or empty, and still have a `next`."""
    since, until = (
        service.query_time("since", query.since, -FOREVER),
        service.query_time("until", query.until),
    )
    types = frozenset(query.type) or None
    wanted = EventSearch(types, conditions(query.where), query.text, since, until, query.before, query.limit)

    def look(store: Store) -> dict[str, Any]:
        found, cursor = search(store, wanted)
        retracted = store.log.retracted(min((one.time for one in found), default=FOREVER))
        events = [
            {
                "seq": one.seq,
                "type": ", ".join(types_of(one.type)),
                "time": service.format_time(one.time),
                "retracted": one.seq in retracted,
                "event": one.record(),
            }
            for one in found
        ]
        return {"events": events, "next": cursor}

    return answer(await service.query(look))


class RangeQuery(schemas.Parameters):
    first: int = Field(alias="from", description="A request's `first_seq`.")
    last: int = Field(alias="to", description="That of the last event to take back.")


@router.delete(
    "/events",
    response_model=schemas.Retractions,
    responses=described_as(NOT_FOUND="There is no such event.", GONE="All are older than the retention."),
)
async def retract_events(query: Annotated[RangeQuery, Query()], service: Running) -> Response:
    """Take a mistaken request back, with its results and what it did to the clock."""
    if query.first > query.last:
        raise Refusal(422, "`from` must not be greater than `to`")
    retracted, news = await service.writer.write(
        lambda ledger: (retraction.undo_request(ledger, query.first, query.last), ledger.news)
    )
    counts = {"retracted": retracted.events, "too_old": retracted.too_old}
    return answer(counts | intake.recognitions_in(news))


@router.delete(
    "/events/{seq}",
    response_model=schemas.Retraction,
    responses=described_as(NOT_FOUND="There is no such event.", GONE="It is older than the retention."),
)
async def retract_event(_: schemas.NoParameters, seq: int, service: Running) -> Response:
    """Take an event back, and revise the results."""

    def retract(ledger: Ledger) -> dict[str, Any]:
        retraction.retract(ledger, seq, seq)
        revision.revise_in_request(ledger)
        return intake.recognitions_in(ledger.news)

    return answer({"retracted": seq, **await service.writer.write(retract)})


@router.post(
    "/clock",
    response_model=schemas.ClockMoved,
    openapi_extra=body_of("application/json", schema=schemas.ClockMove.model_json_schema()),
)
async def move_clock(_: schemas.NoParameters, request: Request, service: Running) -> Response:
    """Say that all events before a time have arrived."""
    # Accept any content type, since curl's default is that of a form.
    async with Body(request, MEGABYTE) as data:
        try:
            move = schemas.ClockMove.model_validate_json(data, strict=True)
        except ValidationError:
            raise Refusal(422, 'the body must be {"time": T}, or {"time": T, "force": true}') from None
    watermark = service.time("time", move.time)
    if watermark > time.time_ns() and not move.force:
        detail = 'that time is ahead of the wall clock, and would make new events late; add "force": true'
        raise Refusal(422, detail)

    def advance(ledger: Ledger) -> dict[str, Any]:
        if ledger.progress.next_seq == 1:
            ledger.progress.dated = isinstance(move.time, str)
        ledger.progress.settled = max(ledger.progress.settled, watermark)
        withholding.end(ledger)
        revision.revise_in_request(ledger)
        ledger.advance(Watermarks.at(watermark))
        return intake.recognitions_in(ledger.news)

    outcome = await service.writer.write(advance)
    return answer({"watermark": service.format_time(service.writer.status.watermark), **outcome})


class RejectedQuery(schemas.Parameters):
    after: Annotated[int, Field(ge=0, lt=LIMIT)] = 0
    limit: schemas.Limit = 1000


@router.get("/rejected", response_model=schemas.RejectedEvents)
async def list_rejected(query: Annotated[RejectedQuery, Query()], service: Running) -> Response:
    """The last 10,000 rejected events, oldest first."""
    rows = await service.query(lambda store: store.receipts.rejected(query.after, query.limit + 1))
    rejected = [
        {"seq": seq, "received": format_time(made, 1, True), "reason": reason, "event": _whole_or_cut(event)}
        for seq, made, reason, event in rows[: query.limit]
    ]
    return answer({"rejected": rejected, "next": str(rows[-2][0]) if len(rows) > query.limit else None})


def _whole_or_cut(event: str) -> object:
    with suppress(DecodeError):
        return json.decode(event)
    return event
