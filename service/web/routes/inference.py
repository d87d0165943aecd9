"""What models and plans make of the stored history."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from chronicle.compiler.model import State
from chronicle.events.event import Record
from chronicle.events.values import canonical
from chronicle.explain.question import Question
from chronicle.hidden import InferenceError
from chronicle.hidden.observing import Observer
from chronicle.hidden.questions import Inquiry

from ...explaining import history_for
from ...refusal import Refusal
from ...store import Store
from .. import schemas
from ..answers import Running, answer
from ..disconnect import watch_for_disconnect
from .explanations import turn

router = APIRouter(tags=["inference"])


class InferenceQuery(schemas.Parameters):
    hindsight: bool = Field(False, description="Each step, knowing what came later.")
    ahead: int = Field(0, ge=0, description="Predict this many steps past the last.")
    most_likely: bool = Field(False, description="The likeliest course of all atoms.")
    query: list[str] = Field([], description="`ATOM at TIME`: how probable it is that all of these are true.")
    only: str | None = Field(None, description="Only this model, weighted state or plan.")
    arg: list[str] = Field([], description="Only the records whose first arguments are these.")
    since: str | None = Field(None, description="Only the records from this time on.")
    limit: int = Field(10_000, ge=1, le=100_000)


class Inferences(BaseModel):
    records: list[dict[str, Any]] = Field(description="As `chronicle infer` prints them.")
    more: bool = Field(description="Whether the limit left some out.")
    notes: list[str]


@router.get("/infer", response_model=Inferences)
async def infer(query: Annotated[InferenceQuery, Query()], request: Request, service: Running) -> Response:
    """The probabilities of hidden atoms and goals in the stored events, under the rules as they are now."""
    rulebook, notes = service.writer.status.rulebook, list[str]()
    since = None if query.since is None else service.time("since", query.since)
    args = tuple(map(canonical, query.arg))

    def is_wanted(record: Record) -> bool:
        if "query" in record:
            return True
        is_recent = since is None or service.time("time", str(record["time"])) >= since
        return canonical(record["args"][: len(args)]) == args and is_recent

    def records(store: Store) -> Iterator[Record]:
        def observer(carrier: State) -> Observer:
            history = history_for(store, service.settings, rulebook, abandoned, Question(carrier.name))
            if history.known_from is not None:
                notes.append("older events have been purged, so the answer starts from those that are left")
            return Observer(history.rules, carrier, history.steps, history.decoder, history.budget)

        asked = " and ".join(query.query) or None
        inquiry = Inquiry(query.hindsight, query.ahead, query.most_likely, asked, query.only)
        for record in inquiry.answer(
            rulebook.rules, observer, lambda text: service.time("query", text), notes
        ):
            if abandoned.is_set():
                raise Refusal(400, "the client has gone")
            if is_wanted(record):
                yield record

    try:
        async with turn():
            with watch_for_disconnect(request) as abandoned:
                found = await service.query(lambda store: list(islice(records(store), query.limit + 1)))
    except InferenceError as error:
        raise Refusal(422, str(error)) from None
    return answer(
        {"records": found[: query.limit], "more": len(found) > query.limit, "notes": [*dict.fromkeys(notes)]}
    )
