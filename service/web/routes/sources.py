"""The sources of events, and their clocks."""

from typing import Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from chronicle.events.time import SECOND, format_time

from ...core.ledger import Ledger
from ...refusal import Refusal
from .. import schemas
from ..answers import Running, answer, described_as

router = APIRouter(tags=["sources"])


class Source(BaseModel):
    name: str
    state: Literal["live", "silent", "catching up", "history"]
    events: int
    heard: str = Field(description="When its last events arrived.")
    last_event: schemas.Time | None = Field(description="The time of its newest event that is believed.")
    progress: schemas.Time | None = Field(description="It is taken to have sent all before this time.")
    offset: float | None = Field(description="Seconds behind the wall clock; negative if it is ahead.")
    delay: float | None = Field(description="The seconds that are waited for its slowest events.")
    holds_up: float = Field(description="The seconds by which it keeps the watermark behind the others.")
    types: list[str] | None = Field(
        description="Those that it has sent; null if they are unknown, or over 1,000."
    )


class Connector(BaseModel):
    name: str
    protocol: str
    connected: bool
    problem: str | None = Field(description="Why it takes no events.")
    lag: int = Field(description="How much is known to be waiting.")
    lag_unit: Literal["messages", "bytes"]


class Sources(BaseModel):
    sources: list[Source]
    connectors: list[Connector]
    watermark: schemas.Time | None


@router.get("/sources", response_model=Sources)
async def list_sources(_: schemas.NoParameters, service: Running) -> Response:
    """Each source's delay, offset and last event, and how much it holds up; and each connector's lag."""
    status = service.writer.status
    sources = [
        {
            "name": one.name,
            "state": one.state,
            "events": one.events,
            "heard": format_time(one.heard, 1, True),
            "last_event": service.format_time(one.newest),
            "progress": service.format_time(one.progress),
            "offset": _seconds(one.offset),
            "delay": _seconds(one.delay),
            "holds_up": _seconds(one.holds_up),
            "types": None if one.types is None else sorted(one.types),
        }
        for one in status.sources
    ]
    connectors = [
        {
            "name": one.name,
            "protocol": one.connector.options.scheme,
            "connected": one.is_connected,
            "problem": one.failure or None,
            "lag": one.lag,
            "lag_unit": one.connector.lag_unit,
        }
        for one in service.inlets
    ]
    return answer(
        {"sources": sources, "connectors": connectors, "watermark": service.format_time(status.watermark)}
    )


def _seconds(duration: int | None) -> float | None:
    return None if duration is None else round(duration / SECOND, 3)


@router.delete(
    "/sources/{name:path}", status_code=204, responses=described_as(NOT_FOUND="There is no such source.")
)
async def forget_source(_: schemas.NoParameters, name: str, service: Running) -> None:
    """Stop waiting for a source that is gone for good. Its events stay."""

    def forget(ledger: Ledger) -> None:
        if ledger.clock.sources.pop(name, None) is None:
            raise Refusal(404, f"there is no source {name!r}")
        ledger.unsaved_sources.add(name)

    await service.writer.write(forget)
