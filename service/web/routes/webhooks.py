"""Routes and webhooks: how each is doing, and the alerts that it refused."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Path, Query, Response
from msgspec import Raw
from pydantic import BaseModel, Field

from chronicle.events.time import LIMIT, format_time

from ...delivery.courier import Courier
from ...delivery.routes import Route
from ...refusal import Refusal
from .. import schemas
from ..answers import Running, answer, described_as

router = APIRouter(tags=["webhooks"])

_UNKNOWN = described_as(NOT_FOUND="There is no such webhook.")
Seq = Annotated[int, Field(ge=0, lt=LIMIT)]


class WebhookStatus(BaseModel):
    name: str = Field(description="That of a route in the configuration, or the number of a `--webhook`.")
    number: int | None
    format: str
    host: str
    status: Literal["ok", "stuck", "off"]
    reason: str | None
    position: int = Field(description="The seq of the last announcement that it is done with.")
    backlog: int
    refused: int = Field(description="How many refused alerts are kept.")


class Webhooks(BaseModel):
    webhooks: list[WebhookStatus]


class RefusedAlert(BaseModel):
    seq: int
    event: str
    refused_at: str
    reason: str
    retrying: bool
    record: schemas.Record


class RefusedAlerts(BaseModel):
    refused: list[RefusedAlert]
    next: int | None


class Retrying(BaseModel):
    retrying: int


class RefusedPageQuery(schemas.Parameters):
    after: Seq = Field(0, description="The `next` of the page before.")
    limit: schemas.Limit = 100


class RefusedSeqsQuery(schemas.Parameters):
    seq: list[Seq] = Field([], max_length=100, description="Repeat it for several. Without it, all.")


async def _courier(
    service: Running, name: Annotated[str, Path(description="A route's name, or a webhook's number.")]
) -> Courier:
    for courier in service.dispatcher.couriers:
        if courier.route.name == name:
            return courier
    raise Refusal(404, f"there is no webhook {name}; GET /webhooks lists them")


Named = Annotated[Courier, Depends(_courier)]


@router.get("/webhooks", response_model=Webhooks)
async def list_webhooks(_: schemas.NoParameters, service: Running) -> Response:
    """The `--webhook` options in their order, and then the routes of the configuration."""
    return answer({"webhooks": [_status(one, service.feed.last) for one in service.dispatcher.routes]})


def _status(route: Route, announced: int) -> dict[str, object]:
    return {
        "name": route.name,
        "number": route.number,
        "format": route.options.format,
        "host": route.host,
        "status": "off" if route.off else "stuck" if route.stuck else "ok",
        "reason": route.off or route.stuck or None,
        "position": route.position,
        "backlog": max(announced - route.position, 0),
        "refused": route.refused,
    }


@router.post("/webhooks/{name}/resume", status_code=204, responses=_UNKNOWN)
async def resume_webhook(_: schemas.NoParameters, courier: Named) -> None:
    """Turn on a webhook that a 410 turned off, or end its pause. It goes on from the alert that failed."""
    await courier.resume()


@router.post(
    "/webhooks/{name}/skip",
    status_code=204,
    responses=_UNKNOWN | described_as(CONFLICT="No alert is being tried again."),
)
async def skip_alert(_: schemas.NoParameters, courier: Named) -> None:
    """Count the alert that is being tried again as refused, so that those behind it go out."""
    courier.skip()


@router.get("/webhooks/{name}/refused", response_model=RefusedAlerts, responses=_UNKNOWN)
async def list_refused(
    query: Annotated[RefusedPageQuery, Query()], courier: Named, service: Running
) -> Response:
    """The refused alerts, by seq."""
    key = courier.route.key
    found = await service.query(lambda store: store.deliveries.refused(key, query.after, query.limit + 1))
    page = [
        {
            "seq": alert.seq,
            "event": alert.kind,
            "refused_at": format_time(made, service.settings.unit, True),
            "reason": reason,
            "retrying": retrying,
            "record": Raw(alert.record),
        }
        for alert, made, reason, retrying in found[: query.limit]
    ]
    return answer({"refused": page, "next": page[-1]["seq"] if len(found) > query.limit else None})


@router.post("/webhooks/{name}/refused/retry", status_code=202, response_model=Retrying, responses=_UNKNOWN)
async def retry_refused(query: Annotated[RefusedSeqsQuery, Query()], courier: Named) -> Response:
    """Send refused alerts again. Each stays listed until the receiver takes it."""
    return answer({"retrying": await courier.retry(query.seq)}, 202)


@router.delete("/webhooks/{name}/refused", response_model=schemas.Forgotten, responses=_UNKNOWN)
async def discard_refused(query: Annotated[RefusedSeqsQuery, Query()], courier: Named) -> Response:
    """Give up refused alerts."""
    return answer({"deleted": await courier.discard(query.seq)})
