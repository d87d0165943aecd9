"""Querying, following and deleting recognitions."""

import re
from collections.abc import AsyncIterator
from typing import Annotated, Final, Literal

from fastapi import APIRouter, Header, Query, Response
from fastapi.responses import StreamingResponse
from msgspec import Raw
from pydantic import Field

from chronicle.events.time import FOREVER, LIMIT

from ...alarming import narrowed
from ...delivery.feed import OutputFeed
from ...refusal import Refusal
from ...settings import MAX_STREAMS
from ...store import Store
from ...store.output import Announcement, OutputQuery
from .. import schemas
from ..answers import Running, answer
from ..filters import conditions, misspellings

router = APIRouter(tags=["recognitions"])

_CURSOR: Final = re.compile(r"(?:(-?[0-9]{1,19})_)?([0-9]{1,18})")
_KEEP_ALIVE: Final = 15  # seconds


class RecognitionQuery(schemas.Parameters):
    chronicle: schemas.Names
    since: str | None = Field(None, description="At or after this time.")
    until: str | None = Field(None, description="At or before this time.")
    where: schemas.Conditions
    after: str | None = Field(None, description="A page's `next`; or a seq, for the order of announcement.")
    order: Literal["oldest", "newest"] = "oldest"
    limit: schemas.Limit = 1000
    retracted: bool = Field(False, description="Also list those that were retracted, marked as such.")
    alarms: bool | None = Field(None, description="Only those of a severity above low; or only the others.")


@router.get("/recognitions", response_model=schemas.Recognitions)
async def list_recognitions(query: Annotated[RecognitionQuery, Query()], service: Running) -> Response:
    """Recognitions by time, oldest first. By default, retracted ones are left out."""
    instant, seq = _cursor(query.after)
    by_seq = seq is not None and instant is None
    rules = service.writer.status.rulebook.rules
    names = narrowed(query.chronicle, rules.chronicles, query.alarms)
    output_query = OutputQuery(
        names or [],
        service.query_time("since", query.since, -FOREVER),
        service.query_time("until", query.until),
        conditions(query.where),
        "seq" if by_seq else query.order,
        None if seq is None else (instant or 0, seq),
        query.limit + 1,
        query.retracted,
    )
    # A client that follows the newest results, as the console does, is not the one that posts.
    if output_query.order == "oldest":
        await service.writer.completed()

    def look(store: Store) -> tuple[list[Announcement], set[int]]:
        found = [] if names is None else store.output.recognitions(output_query)
        return found, store.output.retracted_among([one.seq for one in found if query.retracted])

    found, retracted = await service.query(look)
    page, cursor = found[: query.limit], None
    if len(found) > query.limit:
        cursor = str(page[-1].seq) if by_seq else f"{page[-1].instant}_{page[-1].seq}"
    records = [
        Raw(one.record[:-1] + b',"retracted":true}' if one.seq in retracted else one.record) for one in page
    ]
    notes = {} if found else misspellings(rules, query.chronicle, query.where)
    return answer({"recognitions": records, "next": cursor} | notes)


def _cursor(text: str | None) -> tuple[int | None, int | None]:
    if not text:
        return None, None
    if not (match := _CURSOR.fullmatch(text)) or abs(int(match[1] or 0)) >= LIMIT:
        raise Refusal(422, "after: give the `next` of an earlier page, or a seq")
    return None if match[1] is None else int(match[1]), int(match[2])


class DeleteQuery(schemas.Parameters):
    until: str = Field(description="At or before this time.")
    chronicle: schemas.Names


@router.delete("/recognitions", response_model=schemas.Forgotten)
async def delete_recognitions(query: Annotated[DeleteQuery, Query()], service: Running) -> Response:
    """Delete old recognitions for good. Nothing is announced, and webhooks still get those that they lack."""
    until = service.time("until", query.until)
    return answer({"deleted": await service.delete_results(until, ["recognition"], query.chronicle)})


class StreamQuery(schemas.Parameters):
    after: int | None = Field(None, ge=0, description="Start after this seq; 0 is the beginning.")
    chronicle: schemas.Names


@router.get(
    "/recognitions/stream",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {"schema": {"type": "string"}}}}},
)
async def follow_recognitions(
    query: Annotated[StreamQuery, Query()],
    service: Running,
    last_event_id: Annotated[str, Header(pattern=r"^[0-9]{0,18}$")] = "",
) -> Response:
    """Server-sent events: `recognized`, `retracted`, `forecast`, and for states `started` and `ended`."""
    feed = service.feed
    if feed.streams >= MAX_STREAMS:
        raise Refusal(503, f"{MAX_STREAMS} streams are open; try again")
    after = int(last_event_id) if last_event_id else feed.last if query.after is None else query.after
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    # A seq beyond the last was given before a backup was restored.
    messages = _messages(feed, min(after, feed.last), query.chronicle)
    return StreamingResponse(messages, headers=headers, media_type="text/event-stream")


async def _messages(feed: OutputFeed, after: int, names: list[str]) -> AsyncIterator[bytes]:
    feed.streams += 1
    try:
        yield b"retry: 1000\nid: %d\n\n" % after  # so that a reconnection before the first event has no gap
        while not feed.closed:
            page, after = await feed.next_page(after, _KEEP_ALIVE)
            messages = [
                b"id: %d\nevent: %b\ndata: %b\n\n" % (seq, kind.encode(), record)
                for seq, kind, name, _, record in page
                if not names or name in names
            ]
            yield b"".join(messages) or b": alive\n\n"
    finally:
        feed.streams -= 1
