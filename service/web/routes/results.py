"""Deleting old results of any kind."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from ...store.deletion import ResultKind
from .. import schemas
from ..answers import Running, answer

router = APIRouter(tags=["results"])


class ResultQuery(schemas.Parameters):
    until: str = Field(description="At or before this time. For an interval, its end. `oo` means all.")
    kind: list[ResultKind] = Field([], description="Repeat it for several. Without it, all.")
    name: schemas.Names


@router.delete("/results", response_model=schemas.Forgotten)
async def delete_results(query: Annotated[ResultQuery, Query()], service: Running) -> Response:
    """Delete old recognitions, intervals and forecasts, with their retractions. Webhooks still get them."""
    until = service.time("until", None if query.until == "oo" else query.until)
    return answer({"deleted": await service.delete_results(until, query.kind, query.name)})
