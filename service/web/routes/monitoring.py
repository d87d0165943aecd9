"""Readiness and metrics."""

import asyncio
from collections import Counter
from contextlib import suppress

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from ...core.ledger import Ledger
from ...refusal import Refusal
from .. import schemas
from ..answers import Running, answer, described_as

router = APIRouter(tags=["monitoring"])


@router.get(
    "/health", response_model=schemas.Health, responses=described_as(SERVICE_UNAVAILABLE="Commits fail.")
)
async def health(request: Request, service: Running) -> Response:
    """Whether the service can take events. It is `degraded` while results may be missing or held up."""
    status, anonymous = service.writer.status, request.scope.get("anonymous")
    if status.failure:
        raise Refusal(503, "commits fail" if anonymous else status.failure)
    problems = [*status.problems, *service.delivery_problems()]
    details = {
        "problems": problems,
        "watermark": service.format_time(status.watermark),
        "clock": service.settings.clock,
        "history": status.history,
        "events": status.events,
        "announced": status.announced,
        "revising": status.revising,
        "suspended": status.suspended,
    }
    return answer({"status": "degraded" if problems else "ok", **({} if anonymous else details)})


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(service: Running) -> Response:
    """Prometheus's text format."""
    with suppress(TimeoutError, Refusal):  # a busy or failing writer is when metrics matter most
        service.metrics.instances = await asyncio.wait_for(service.writer.read(_instances), 0.5)
    page = service.metrics.page(service.writer.status, service.folder.size())
    return Response(page, media_type="text/plain; version=0.0.4; charset=utf-8")


def _instances(ledger: Ledger) -> Counter[str]:
    counts: Counter[str] = Counter()
    for report in ledger.engine.report():
        counts[report.name] += report.instances
    return counts
