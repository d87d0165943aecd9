"""Tables, which rules read with `lookup`."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Path, Request, Response
from msgspec import Raw, json

from chronicle.events.decoder import EventError

from ...refusal import Refusal
from ...settings import MAX_BODY
from .. import schemas
from ..answers import Running, answer, body_of, described_as
from ..bodies import Body, media_type_of, records_in

router = APIRouter(tags=["tables"])

_NO_TABLE = described_as(NOT_FOUND="There is no such table.")


@router.put(
    "/tables/{name}",
    response_model=schemas.Table,
    responses={201: {"model": schemas.Table, "description": "A new table."}},
    openapi_extra=body_of("text/csv", "application/json", "application/x-ndjson"),
)
async def upload_table(
    _: schemas.NoParameters, name: Annotated[str, Path(max_length=200)], request: Request, service: Running
) -> Response:
    """Install or replace a table. It applies from the watermark on."""
    async with Body(request, MAX_BODY) as data:
        rows, text = await asyncio.to_thread(_rows, data, media_type_of(request))
        done = await service.install({("table", name): text})
    return answer({"name": name, "rows": rows}, 200 if ("table", name) in done.before.definitions else 201)


@router.get("/tables", response_model=schemas.Tables)
async def list_tables(_: schemas.NoParameters, service: Running) -> Response:
    """The tables, and how many rows each has."""
    tables = service.writer.status.rulebook.tables
    return answer({"tables": [{"name": name, "rows": len(rows)} for name, rows in tables.items()]})


@router.get("/tables/{name}", response_model=list[dict[str, Any]], responses=_NO_TABLE)
async def read_table(_: schemas.NoParameters, name: str, service: Running) -> Response:
    """A table's rows."""
    text = service.writer.status.rulebook.definitions.get(("table", name))
    if text is None:
        raise Refusal(404, f"there is no table {name!r}")
    return answer(Raw(text))


@router.delete(
    "/tables/{name}", status_code=204, responses=_NO_TABLE | described_as(CONFLICT="A rule needs it.")
)
async def remove_table(_: schemas.NoParameters, name: str, service: Running) -> None:
    """Remove a table that no rule reads."""
    await service.remove("table", name)


def _rows(data: bytes, media_type: str) -> tuple[int, str]:
    """How many rows a body has, and those as JSON. One bad row refuses the whole table."""
    if not data.strip():
        raise Refusal(422, "the body is empty; for a table with no rows, send []")
    try:
        rows = records_in(data, media_type)
    except EventError as error:
        raise Refusal(422, str(error)) from None
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict):
            raise Refusal(
                422, f"row {number}: {row if isinstance(row, EventError) else 'it is not an object'}"
            )
    return len(rows), json.encode(rows).decode()
