"""Open partial instances."""

from itertools import chain
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response

from ...core.ledger import Ledger
from ...workers.questions import urgency
from .. import schemas
from ..answers import Running, answer
from ..filters import canonical_conditions, misspellings

router = APIRouter(tags=["instances"])


class InstanceQuery(schemas.Parameters):
    chronicle: schemas.Names
    where: schemas.Conditions
    limit: schemas.Limit = 1000
    order: Literal["any", "deadline"] = "any"


@router.get("/instances", response_model=schemas.Instances)
async def list_instances(query: Annotated[InstanceQuery, Query()], service: Running) -> Response:
    """What each open instance has, what it waits for, and in which window."""
    where = canonical_conditions(query.where)

    def look(ledger: Ledger) -> tuple[list[dict[str, Any]], int]:
        found = ledger.ask("instances", query.chronicle, where, query.limit + 1, query.order == "deadline")
        return list(chain(*found)), ledger.progress.watermark

    found, watermark = await service.writer.read(look)
    if query.order == "deadline":
        found.sort(key=urgency)
    page = {"instances": found[: query.limit], "more": len(found) > query.limit}
    times = {"watermark": service.format_time(watermark), "now": service.format_time(service.now())}
    notes = {} if found else misspellings(service.writer.status.rulebook.rules, query.chronicle, query.where)
    return answer(page | times | notes)
