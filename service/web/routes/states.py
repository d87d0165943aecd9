"""States: those that hold now, at a time, or at some time in a range."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from msgspec import Raw, json
from pydantic import Field

from chronicle.events.time import FOREVER

from ...core.ledger import Ledger
from ...refusal import Refusal
from ...store.output import OutputQuery
from .. import schemas
from ..answers import Running, answer

router = APIRouter(tags=["states"])


class StateQuery(schemas.Parameters):
    state: schemas.Names
    at: str | None = Field(None, description="Those that held at this time.")
    since: str | None = Field(None, description="Those that held at this time or later.")
    until: str | None = Field(None, description="Those that held at this time or earlier.")
    limit: schemas.Limit = 1000


@router.get("/states", response_model=schemas.States)
async def list_states(query: Annotated[StateQuery, Query()], service: Running) -> Response:
    """Maximal intervals, by start. Without a time, those that hold now."""
    if query.at and (query.since or query.until):
        raise Refusal(422, "give at, or since and until, but not both")
    since = service.time(
        "at" if query.at else "since", query.at or query.since, -FOREVER if query.until else FOREVER
    )
    output_query = OutputQuery(
        query.state, since, service.time("until", query.at or query.until), limit=query.limit + 1
    )

    def look(ledger: Ledger) -> tuple[list[object], int]:
        found = _lasting(ledger, output_query)
        found += [(began, Raw(record)) for began, record in ledger.store.output.intervals(output_query)]
        found.sort(key=lambda pair: pair[0])
        return [record for _, record in found], ledger.progress.watermark

    if query.at or query.since or query.until:
        await service.writer.completed()
    states, watermark = await service.writer.read(look)
    more = len(states) > query.limit
    return answer(
        {"states": states[: query.limit], "more": more, "watermark": service.format_time(watermark)}
    )


def _lasting(ledger: Ledger, output_query: OutputQuery) -> list[tuple[int, object]]:
    """The start and record of each state that holds now.

    After a rewind the workers are behind what was announced, so provisional starts and ends are applied on top.
    """

    def wanted(name: str, began: int) -> bool:
        return began <= output_query.until and (not output_query.names or name in output_query.names)

    def subject(began: int, record: dict[str, Any]) -> bytes:
        return json.encode([began, record["state"], record["args"], record["value"]])

    ahead = [
        (kind, began, json.decode(record))
        for kind, name, began, record in ledger.store.output.provisional_intervals()
        if wanted(name, began)
    ]
    ended = {subject(began, record) for kind, began, record in ahead if kind == "ended"}
    found = ledger.ask(
        "holding", list(output_query.names), output_query.until, output_query.limit + len(ended)
    )
    lasting = [
        (state.began, record) for worker in found for some in worker.values() for state, record in some
    ]
    lasting += [(began, record) for kind, began, record in ahead if kind == "started"]
    return [(began, record) for began, record in lasting if not ended or subject(began, record) not in ended]
