"""Readiness and metrics."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import PlainTextResponse
from msgspec import json

from chronicle.events.time import LIMIT, SECOND

from ...core.ledger import Ledger
from ...metrics import Usage
from ...refusal import Refusal
from ...running import Service
from ...settings import MAX_SET_ASIDE_NAMED
from ...store.aside import Aside
from ...workers.keys import WHOLE
from .. import schemas
from ..answers import Running, answer, described_as

router = APIRouter(tags=["monitoring"])


@router.get(
    "/health", response_model=schemas.Health, responses=described_as(SERVICE_UNAVAILABLE="Commits fail.")
)
async def health(request: Request, service: Running) -> Response:
    """Whether the service can take events. It is `degraded` while results may be missing or held up."""
    status, may_read = service.writer.status, request.scope["may_read"]
    if status.failure:
        raise Refusal(503, status.failure if may_read else "commits fail")
    problems = service.problems()
    details = {
        "problems": problems,
        "watermark": service.format_time(status.watermark),
        "clock": service.settings.clock,
        "history": status.history,
        "time_unit": service.settings.time_unit,
        "events": status.events,
        "announced": status.announced,
        "revising": status.revising,
        "suspended": status.suspended,
        "stopped": sorted({one.name for one in status.set_aside if one.key == WHOLE}),
        "rules_version": status.rulebook.version,
        "read_only": not request.scope["may_change"],
        "set_aside": [
            {
                "chronicle": one.name,
                "key": json.decode(one.key),
                "since": service.format_time(one.since),
                "until": _until(one, service),
            }
            for one in status.set_aside[:MAX_SET_ASIDE_NAMED]
        ],
    }
    return answer({"status": "degraded" if problems else "ok", **(details if may_read else {})})


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(service: Running) -> Response:
    """Prometheus's text format."""
    await _measure(service)
    page = service.metrics.page(
        service.writer.status,
        service.folder.size(),
        service.pool.process_ids(),
        service.dispatcher.routes,
        service.inlets,
    )
    return Response(page, media_type="text/plain; version=0.0.4; charset=utf-8")


class UsageQuery(schemas.Parameters):
    limit: schemas.Limit = 10


@router.get("/usage", response_model=schemas.RuleUsages)
async def costliest_rules(query: Annotated[UsageQuery, Query()], service: Running) -> Response:
    """The rules that have taken the most time since the service started."""
    await _measure(service)
    usage, names = service.metrics.usage, service.writer.status.rulebook.rules.names
    ranked = sorted(
        names, key=lambda name: (usage.nanoseconds.get(name, 0), usage.bytes.get(name, 0)), reverse=True
    )
    rules = [
        {
            "name": name,
            "seconds": usage.nanoseconds.get(name, 0) / SECOND,
            "bytes": usage.bytes.get(name, 0),
            "instances": usage.instances.get(name, 0),
        }
        for name in ranked[: query.limit]
    ]
    return answer({"rules": rules})


async def _measure(service: Service) -> None:
    with suppress(TimeoutError, Refusal):  # a busy or failing writer is when the last figures matter most
        service.metrics.usage = await asyncio.wait_for(service.writer.read(_usage), 0.5)


def _until(aside: Aside, service: Service) -> object:
    """The last instant that is ignored, which is a rounder time than the first that counts."""
    return None if aside.until >= LIMIT - 1 else service.format_time(aside.until - 1)


def _usage(ledger: Ledger) -> Usage:
    instances, keys, sizes, times = zip(*ledger.ask("usage"), strict=True)
    return Usage(_total(instances), sum(keys), _total(sizes), _total(times), _holding(ledger))


def _total(counters: Sequence[Counter[str]]) -> dict[str, int]:
    return {name: sum(one[name] for one in counters) for some in counters for name in some}


def _holding(ledger: Ledger) -> Counter[str]:
    """The store's rows are out of date for the keys that are in memory, so the workers count those."""
    counts: Counter[str] = Counter()
    answers = ledger.ask("count_holding")
    for space in answers[0]:
        held, hot = zip(*(answer[space] for answer in answers), strict=True)
        plan = ledger.spaces.plans[space]
        counts.update(sum(held, Counter[str]()))
        if plan.kind == "keyed":
            names = [plan.public[fingerprint] for fingerprint in plan.live]
            counts.update(ledger.store.cold.count_holding(space, names, list(chain(*hot))))
    return counts
