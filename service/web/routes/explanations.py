"""Why a chronicle was, or was not, recognized in the stored history."""

import asyncio
import threading
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Final

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from chronicle import Rules
from chronicle.compiler.model import State
from chronicle.engine import Snapshot
from chronicle.events.event import Batch
from chronicle.events.time import FOREVER, INFINITY, SECOND
from chronicle.explain import Explanation
from chronicle.explain.hierarchy import answer_question
from chronicle.explain.question import History, Question, QuestionError, ask, named, resumable_from

from ...core import history
from ...core.ledger import Progress
from ...refusal import Refusal
from ...settings import Settings
from ...store import Store
from ...store.checkpoints import Checkpoint
from .. import schemas
from ..answers import Running, answer
from .recognitions import conditions

router = APIRouter(tags=["explanations"])

_AT_ONCE: Final = 2
_PATIENCE: Final = 10  # seconds that a request waits for its turn
_LEAST_REACH: Final = 3600 * SECOND
_BATCH: Final = 20_000  # events; the log may hold them one by one

_slots = asyncio.Semaphore(_AT_ONCE)


class ExplanationQuery(schemas.Parameters):
    chronicle: str | None = Field(None, description="The chronicle or state, if there is more than one.")
    where: schemas.Conditions
    at: str | None = Field(None, description="What happened around this time.")
    limit: int = Field(3, ge=1, le=100, description="Of recognitions, and of misses.")


@router.get("/explain", response_model=Explanation)
async def explain(
    query: Annotated[ExplanationQuery, Query()], request: Request, service: Running
) -> Response:
    """How each statement was met, or which one failed in the nearest misses, under the rules as they are now."""
    rules = service.writer.status.rulebook.rules
    at = None if query.at is None else service.time("at", query.at)
    try:
        question = ask(rules, query.chronicle, dict(conditions(query.where)), at, query.limit)
        await asyncio.wait_for(_slots.acquire(), _PATIENCE)
    except QuestionError as error:
        raise Refusal(422, str(error)) from None
    except TimeoutError:
        raise Refusal(429, f"{_AT_ONCE} explanations are under way; try again") from None
    abandoned = threading.Event()
    watch = asyncio.ensure_future(_hang_up(request, abandoned))
    try:
        found = await service.query(
            lambda store: answer_question(
                partial(_stored, store, service.settings, rules, abandoned), question
            )
        )
    finally:
        watch.cancel()
        _slots.release()
    return answer(found)


async def _hang_up(request: Request, abandoned: threading.Event) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    abandoned.set()


def _stored(
    store: Store, settings: Settings, rules: Rules, abandoned: threading.Event, question: Question
) -> History:
    progress = store.fact("progress", Progress) or Progress()
    needed = rules.only(named(rules, question.name))
    since, until = _around(question, needed)
    first, after, snapshots = since, 0, list[Snapshot]()  # what is read: from a time, after an entry
    if needed.remembers:
        start = _checkpoint(store, since - settings.lateness)
        snapshots = [] if settings.uncertainty else store.checkpoints.snapshots(start)
        first, after, since = start.watermark, start.position, resumable_from(rules, question.name, snapshots)
        if since > min(question.focus, progress.watermark):
            first, after, since, snapshots = -FOREVER, 0, -FOREVER, []
    known_from, seen = max(since, progress.known_from), set[str]()

    def steps(types: frozenset[str] | None) -> Iterator[tuple[Batch, int]]:
        joined, sampled = Batch(), 0

        def wanted() -> frozenset[str] | None:
            return None if sampled < _BATCH else types  # the first events show which types there are

        for entry, batch in history.steps(store, max(first, progress.known_from), wanted, after):
            if abandoned.is_set():
                raise Refusal(400, "the client has gone")
            if sampled < _BATCH:
                sampled += batch.count
                seen.update(event.type for event in batch.events)
            _join(joined, batch)
            if entry.watermark >= until:
                yield joined, entry.watermark
                return
            if joined.count >= _BATCH:
                yield joined, entry.watermark
                joined = Batch()
        yield joined, progress.watermark

    cut = until if until <= progress.watermark else FOREVER
    known = known_from if known_from > -FOREVER else None
    options = settings.budget, settings.uncertainty
    return History(rules, settings.decoder, steps, seen, *options, known, since, cut, snapshots)


def _checkpoint(store: Store, since: int) -> Checkpoint:
    """The newest before `since`; or else the oldest, which knows what has been purged."""
    oldest, *later = store.checkpoints.all()
    return max((one for one in later if one.watermark < since), default=oldest)


def _join(joined: Batch, batch: Batch) -> None:
    joined.dated = batch.dated if batch.earliest < joined.earliest else joined.dated
    joined.earliest, joined.latest = min(joined.earliest, batch.earliest), max(joined.latest, batch.latest)
    joined.count += batch.count
    joined.events += batch.events


def _around(question: Question, rules: Rules) -> tuple[int, int]:
    """The stretch of the log that bears on the time asked about, with room for events that came far too late."""
    if question.at is None or rules.history >= INFINITY // 2:
        return -FOREVER, FOREVER
    reach = max(_LEAST_REACH, 10 * rules.history)
    lasts = isinstance(named(rules, question.name)[0], State)  # its interval can end at any time
    return question.at - reach, FOREVER if lasts else question.at + reach
