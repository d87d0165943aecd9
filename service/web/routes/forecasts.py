"""Forecasts, and the model behind them."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from chronicle.events.error import EventError
from chronicle.events.time import FOREVER, format_duration
from chronicle.events.values import canonical
from chronicle.extras import MissingExtra, need
from chronicle.forecast import Model, ModelError, Settings
from chronicle.forecast.situation import MOST_ORDER
from chronicle.forecast.training import how_far, reasons, usable

from ...forecasting.follower import Setup
from ...forecasting.training import TrainingJob
from ...refusal import Refusal
from ...settings import MAX_BODY
from .. import schemas
from ..answers import Running, answer, body_of, described_as
from ..bodies import Body, media_type_of
from ..filters import canonical_conditions
from ..posts import Reading
from .instances import InstanceQuery

router = APIRouter(tags=["forecasts"])

_NO_MODEL = "there is no model yet; train one with POST /forecasts/model?within=DURATION"
_training = asyncio.Lock()


class ThresholdQuery(schemas.Parameters):
    threshold: float = Field(0.5, gt=0, le=1, description="A forecast is announced when it rises to this.")
    confidence: float = Field(0.9, gt=0, le=1, description="The share of the probability in each interval.")


class TrainingQuery(ThresholdQuery):
    model_config = ConfigDict(extra="allow")  # the field options of POST /events, which refuse any other

    within: str = Field(description="How far ahead to forecast, as 10min.")
    order: int = Field(Settings().order, ge=0, le=MOST_ORDER, description="How many events to look back on.")
    ignore: list[str] = Field([], description="A field not to learn from; repeat it for more.")


class Driver(BaseModel):
    feature: str
    value: Any
    odds: float = Field(description="The factor by which it changed the odds.")


class Forecast(BaseModel):
    chronicle: str = Field(description="The name of a chronicle or a state.")
    args: list[Any]
    bindings: schemas.Record
    time: schemas.Time
    probability: float
    interval: list[schemas.Time] | None = Field(description="When, if it happens.")
    drivers: list[Driver]


class Forecasts(BaseModel):
    forecasts: list[Forecast]
    more: bool
    within: str | None
    time: schemas.Time | None
    reasons: dict[str, str] = Field(description="Why each of the other rules has no forecast.")


class Trained(BaseModel):
    within: str
    threshold: float
    confidence: float
    examples: dict[str, int]
    reasons: dict[str, str]


@router.get("/forecasts", response_model=Forecasts)
async def list_forecasts(query: Annotated[InstanceQuery, Query()], service: Running) -> Response:
    """For each open key, how probable a recognition or a start is, when and why; the most probable first."""
    where = canonical_conditions(query.where)
    follower = await service.forecast_alerts.refresh()
    unexplained = dict.fromkeys(service.writer.status.rulebook.rules.public_names, _NO_MODEL)
    found = [
        (one, situation)
        for one, situation in (follower.forecasts if follower else [])
        if (not query.chronicle or one["chronicle"] in query.chronicle)
        and all(canonical(one["bindings"].get(name)) == value for name, value in where)
    ]
    return answer(
        {
            "forecasts": [follower.forecaster.explained(*pair) for pair in found[: query.limit]]
            if follower
            else [],
            "more": len(found) > query.limit,
            "within": format_duration(follower.setup.model.within, service.settings.unit)
            if follower
            else None,
            "time": service.format_time(follower.now if follower else -FOREVER),
            "reasons": follower.forecaster.reasons if follower else unexplained,
        }
    )


@router.post(
    "/forecasts/model",
    response_model=Trained,
    responses=described_as(NOT_IMPLEMENTED="The extra `forecast` is not installed."),
)
async def train_model(
    query: Annotated[TrainingQuery, Query()], request: Request, service: Running
) -> Response:
    """Train on the stored log; or on the events in the body, which are not stored. The old model is replaced."""
    rulebook = service.writer.status.rulebook
    given = request.query_params
    options = {
        name: given.getlist(name) for name in given if given[name] and name not in TrainingQuery.model_fields
    }
    reading = Reading(options, service.settings)
    try:
        need("forecast", "numpy", "lightgbm")
        within = how_far(query.within, service.settings.unit)
    except MissingExtra as error:
        raise Refusal(501, str(error)) from None
    except ValueError as error:
        raise Refusal(422, f"within: {error}") from None
    trainer = TrainingJob(
        rulebook.rules, service.settings.decoder, within, Settings(order=query.order), query.ignore
    )

    def from_file(data: bytes) -> Model:
        try:
            content = reading.read(data, media_type_of(request), None, rulebook)
            reader = content.decoder or reading.decoder
            batch = reader.decode(content.records, shape=content.shape)
            if batch.ambiguous:
                raise EventError(batch.ambiguous[1])
        except EventError as error:
            raise Refusal(422, str(error)) from None
        return trainer.from_batch(batch, reader)

    if _training.locked():
        raise Refusal(429, "a model is being trained; try again")
    async with _training, Body(request, MAX_BODY) as data:
        model = await (asyncio.to_thread(from_file, data) if data else service.query(trainer.from_log))
    return await _install(model, query, service)


@router.put("/forecasts/model", response_model=Trained, openapi_extra=body_of("application/json"))
async def upload_model(
    query: Annotated[ThresholdQuery, Query()], request: Request, service: Running
) -> Response:
    """Use a model from `chronicle forecast --save-model`, or from GET."""
    async with Body(request, MAX_BODY) as data:
        try:
            model = await asyncio.to_thread(Model.loads, data)
        except ModelError as error:
            raise Refusal(422, str(error)) from None
    return await _install(model, query, service)


async def _install(model: Model, use: ThresholdQuery, service: Running) -> Response:
    """A model that can forecast nothing does not replace one that can."""
    rules = service.writer.status.rulebook.rules
    unusable = reasons(rules, model)
    examples = {name: model.chronicles[name].examples for name in usable(rules, model)}
    if not examples:
        why = "; ".join(f"{name}: {reason}" for name, reason in unusable.items()) or "there is no rule"
        raise Refusal(422, f"nothing can be forecast: {why}", reasons=unusable)
    await service.forecast_alerts.install(Setup(model, use.threshold, use.confidence))
    within = format_duration(model.within, service.settings.unit)
    settings = {"within": within, "threshold": use.threshold, "confidence": use.confidence}
    return answer(settings | {"examples": examples, "reasons": unusable})


@router.get("/forecasts/model", responses=described_as(NOT_FOUND="There is no model."))
async def download_model(_: schemas.NoParameters, service: Running) -> Response:
    """The model, as plain data."""
    if service.forecast_alerts.setup is None:
        raise Refusal(404, _NO_MODEL)
    return answer(service.forecast_alerts.setup.model)


@router.delete("/forecasts/model", status_code=204)
async def remove_model(_: schemas.NoParameters, service: Running) -> Response:
    """Stop forecasting."""
    await service.forecast_alerts.install(None)
    return Response(status_code=204)
