"""Trying rules on the stored history."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from chronicle.events.time import FOREVER

from ...core.backtest import backtest
from ...refusal import Refusal
from ...settings import MAX_BACKTESTS
from ...store.output import OutputQuery
from .. import schemas
from ..answers import Running, answer, body_of
from ..bodies import rule_file
from ..disconnect import watch_for_disconnect
from .chronicles import file_named

router = APIRouter(tags=["backtests"])

_slots = asyncio.Semaphore(MAX_BACKTESTS)


class BacktestQuery(schemas.Parameters):
    file: str = Field("backtest", description="The installed file that the body stands in for, if any.")
    since: str | None = None
    until: str | None = None
    limit: schemas.Limit = 1000
    compare: bool = Field(
        False, description="Take the file as an upload would, and say what is added and lost."
    )


@router.post("/backtests", response_model=schemas.Backtest, openapi_extra=body_of("text/plain"))
async def try_rules(query: Annotated[BacktestQuery, Query()], request: Request, service: Running) -> Response:
    """What a rule file would have found. Nothing is installed, stored or announced."""
    file = file_named(query.file, service)
    text, installed = await rule_file(request), service.writer.status.rulebook
    since, until = service.time("since", query.since, -FOREVER), service.time("until", query.until)
    output_query = OutputQuery(since=since, until=until, limit=query.limit)
    if _slots.locked():
        raise Refusal(429, f"{MAX_BACKTESTS} backtests are running; try again")
    async with _slots:
        with watch_for_disconnect(request) as abandoned:
            found = await service.query(
                lambda store: backtest(
                    store, service.settings, installed, file, text, output_query, abandoned, query.compare
                )
            )
    return answer(found)
