"""Webhooks: how each is doing, and the alerts that it refused."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Path, Query, Response
from msgspec import Raw
from pydantic import BaseModel, Field

from chronicle.events.time import LIMIT, format_time

from ...delivery.courier import Courier
from ...delivery.webhooks import Webhook
from ...refusal import Refusal
from .. import schemas
from ..answers import Running, answer, described_as

router = APIRouter(tags=["webhooks"])

_UNKNOWN = described_as(NOT_FOUND="There is no such webhook.")
Seq = Annotated[int, Field(ge=0, lt=LIMIT)]


class WebhookStatus(BaseModel):
    number: int
    host: str
    status: Literal["ok", "stuck", "off"]
    reason: str | None
    position: int = Field(description="The seq of the last announcement that it is done with.")
    backlog: int
    refused: int = Field(description="How many alerts are set aside.")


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
    service: Running, number: Annotated[int, Path(description="From 1, as given.")]
) -> Courier:
    if not 1 <= number <= len(service.couriers):
        raise Refusal(404, f"there is no webhook {number}; GET /webhooks lists them")
    return service.couriers[number - 1]


Numbered = Annotated[Courier, Depends(_courier)]
NoParameters = Annotated[schemas.Parameters, Query()]


@router.get("/webhooks", response_model=Webhooks)
async def list_webhooks(_: NoParameters, service: Running) -> Response:
    """In the order of the `--webhook` options."""
    return answer({"webhooks": [_status(one.webhook, service.feed.last) for one in service.couriers]})


def _status(webhook: Webhook, announced: int) -> dict[str, object]:
    return {
        "number": webhook.number,
        "host": webhook.host,
        "status": "off" if webhook.off else "stuck" if webhook.stuck else "ok",
        "reason": webhook.off or webhook.stuck or None,
        "position": webhook.position,
        "backlog": max(announced - webhook.position, 0),
        "refused": webhook.set_aside,
    }


@router.post("/webhooks/{number}/resume", status_code=204, responses=_UNKNOWN)
async def resume_webhook(_: NoParameters, courier: Numbered) -> None:
    """Turn on a webhook that a 410 turned off, or end its pause. It goes on from the alert that failed."""
    await courier.resume()


@router.post(
    "/webhooks/{number}/skip",
    status_code=204,
    responses=_UNKNOWN | described_as(CONFLICT="No alert is being tried again."),
)
async def skip_alert(_: NoParameters, courier: Numbered) -> None:
    """Set aside the alert that is being tried again, so that those behind it go out."""
    courier.skip()


@router.get("/webhooks/{number}/refused", response_model=RefusedAlerts, responses=_UNKNOWN)
async def list_refused(
    query: Annotated[RefusedPageQuery, Query()], courier: Numbered, service: Running
) -> Response:
    """The alerts that are set aside, by seq."""
    key = courier.webhook.key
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


@router.post("/webhooks/{number}/refused/retry", status_code=202, response_model=Retrying, responses=_UNKNOWN)
async def retry_refused(query: Annotated[RefusedSeqsQuery, Query()], courier: Numbered) -> Response:
    """Send alerts that were set aside again. Each stays listed until the receiver takes it."""
    return answer({"retrying": await courier.retry(query.seq)}, 202)


@router.delete("/webhooks/{number}/refused", response_model=schemas.Forgotten, responses=_UNKNOWN)
async def discard_refused(query: Annotated[RefusedSeqsQuery, Query()], courier: Numbered) -> Response:
    """Give up alerts that were set aside."""
    return answer({"deleted": await courier.discard(query.seq)})
