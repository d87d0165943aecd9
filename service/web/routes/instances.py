"""Open partial instances."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from chronicle.events.values import canonical

from ...core.ledger import Ledger
from .. import schemas
from ..answers import Running, answer
from .recognitions import conditions

router = APIRouter(tags=["instances"])

_ALL = (None,)


class InstanceQuery(schemas.Parameters):
    chronicle: schemas.Names
    where: schemas.Conditions
    limit: schemas.Limit = 1000


@router.get("/instances", response_model=schemas.Instances)
async def list_instances(query: Annotated[InstanceQuery, Query()], service: Running) -> Response:
    """What each open instance has, what it waits for, and in which window."""
    where = [(name, canonical(value)) for name, value in conditions(query.where)]

    def wanted(instance: dict[str, Any]) -> bool:
        return all(canonical(instance["bindings"].get(name)) == value for name, value in where)

    def look(ledger: Ledger) -> tuple[list[dict[str, Any]], int]:
        limit, names = None if where else query.limit + 1, [*dict.fromkeys(query.chronicle)] or _ALL
        instances = (instance for name in names for instance in ledger.engine.instances(limit, name))
        return list(filter(wanted, instances)), ledger.progress.watermark

    found, watermark = await service.writer.read(look)
    more = len(found) > query.limit
    return answer(
        {"instances": found[: query.limit], "more": more, "watermark": service.format_time(watermark)}
    )
