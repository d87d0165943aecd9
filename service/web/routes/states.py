"""States: those that hold now, at a time, or at some time in a range."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from msgspec import Raw, json
from pydantic import Field

from chronicle.events.time import FOREVER, LIMIT

from ...alarming import narrowed
from ...core.ledger import Ledger
from ...refusal import Refusal
from ...store.output import OutputQuery
from .. import schemas
from ..answers import Running, answer
from ..filters import misspellings

router = APIRouter(tags=["states"])


class StateQuery(schemas.Parameters):
    state: schemas.Names
    at: str | None = Field(None, description="Those that held at this time.")
    since: str | None = Field(None, description="Those that held at this time or later.")
    until: str | None = Field(None, description="Those that held at this time or earlier.")
    limit: schemas.Limit = 1000
    arg: str | None = Field(None, description="Those that have this value among their arguments.")
    alarms: bool | None = Field(None, description="Only the states that have `meta`; or only the others.")
    order: Literal["oldest", "newest"] = Field(
        "oldest", description="The first to begin, or the last to end."
    )


@router.get("/states", response_model=schemas.States)
async def list_states(query: Annotated[StateQuery, Query()], service: Running) -> Response:
    """Maximal intervals, by start. Without a time, those that hold now."""
    if query.at and (query.since or query.until):
        raise Refusal(422, "give at, or since and until, but not both")
    since = service.query_time(
        "at" if query.at else "since", query.at or query.since, -FOREVER if query.until else FOREVER
    )
    until = since if query.at else service.query_time("until", query.until)
    names = narrowed(query.state, service.writer.status.rulebook.rules.states, query.alarms)
    output_query = OutputQuery(
        names or [], since, until, order=query.order, limit=query.limit + 1, arg=query.arg
    )

    def look(ledger: Ledger) -> tuple[list[object], int]:
        if names is None:
            return [], ledger.progress.watermark
        found = _lasting(ledger, output_query)
        found += [(began, Raw(record)) for began, record in ledger.store.output.intervals(output_query)]
        if query.order == "oldest":
            found.sort(key=lambda pair: pair[0])
        return [record for _, record in found], ledger.progress.watermark

    if query.at or query.since or query.until:
        await service.writer.completed()
    states, watermark = await service.writer.read(look)
    page = {"states": states[: query.limit], "more": len(states) > query.limit}
    asked = {"since": since, "until": until}
    times = {name: service.format_time(time) if time < FOREVER else None for name, time in asked.items()}
    notes = {} if states else misspellings(service.writer.status.rulebook.rules, query.state, [])
    return answer(page | times | {"watermark": service.format_time(watermark)} | notes)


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
    limit = output_query.limit + len(ended) if output_query.arg is None else LIMIT >> 8
    found = ledger.ask("holding", list(output_query.names), output_query.until, limit)
    lasting = [
        (state.began, record) for worker in found for some in worker.values() for state, record in some
    ]
    lasting += [(began, record) for kind, began, record in ahead if kind == "started"]
    return [
        (began, record)
        for began, record in lasting
        if (not ended or subject(began, record) not in ended)
        and (output_query.arg is None or output_query.arg in map(_as_text, record["args"]))
    ]


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.encode(value).decode()
