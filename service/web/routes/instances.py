"""Open partial instances."""

from itertools import chain
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from chronicle.events.values import canonical

from ...core.ledger import Ledger
from .. import schemas
from ..answers import Running, answer
from .recognitions import conditions

router = APIRouter(tags=["instances"])


class InstanceQuery(schemas.Parameters):
    chronicle: schemas.Names
    where: schemas.Conditions
    limit: schemas.Limit = 1000


@router.get("/instances", response_model=schemas.Instances)
async def list_instances(query: Annotated[InstanceQuery, Query()], service: Running) -> Response:
    """What each open instance has, what it waits for, and in which window."""
    where = [(name, canonical(value)) for name, value in conditions(query.where)]

    def look(ledger: Ledger) -> tuple[list[dict[str, Any]], int]:
        found = ledger.ask("instances", query.chronicle, where, query.limit + 1)
        return list(chain(*found)), ledger.progress.watermark

    found, watermark = await service.writer.read(look)
    more = len(found) > query.limit
    return answer(
        {"instances": found[: query.limit], "more": more, "watermark": service.format_time(watermark)}
    )
