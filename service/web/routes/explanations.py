"""Why a chronicle was, or was not, recognized in the stored history."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Annotated, Final

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from chronicle.explain import Explanation
from chronicle.explain.hierarchy import answer_question
from chronicle.explain.question import QuestionError, ask

from ...explaining import history_for
from ...refusal import Refusal
from .. import schemas
from ..answers import Running, answer
from ..disconnect import watch_for_disconnect
from ..filters import conditions

router = APIRouter(tags=["explanations"])

_AT_ONCE: Final = 2
_PATIENCE: Final = 10  # seconds that a request waits for its turn

_slots = asyncio.Semaphore(_AT_ONCE)


@asynccontextmanager
async def turn() -> AsyncIterator[None]:
    """A turn at going through the stored history."""
    try:
        await asyncio.wait_for(_slots.acquire(), _PATIENCE)
    except TimeoutError:
        raise Refusal(429, f"{_AT_ONCE} explanations are under way; try again") from None
    try:
        yield
    finally:
        _slots.release()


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
    rulebook = service.writer.status.rulebook
    rules = rulebook.rules
    at = None if query.at is None else service.query_time("at", query.at)
    try:
        question = ask(rules, query.chronicle, dict(conditions(query.where)), at, query.limit)
    except QuestionError as error:
        raise Refusal(422, str(error)) from None
    async with turn():
        with watch_for_disconnect(request) as abandoned:
            found = await service.query(
                lambda store: answer_question(
                    partial(history_for, store, service.settings, rulebook, abandoned), question
                )
            )
    return answer(found)
