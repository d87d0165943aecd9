"""Will a chronicle be recognized, or a state start, for this key within some time, and when?

    model = train(rules, history, within="1h")
    forecasts = forecast(rules, events, model)

This package owns the model: training it, saving it, applying it and scoring it. The engine's `Tracker` describes how
each key stands after each event, as a `Situation`, and `predictor.py` says what follows from that.
`fitting.py` makes a model with LightGBM, which only training needs.

What must stay true: a forecast is made from one situation alone, training and forecasting get their situations in
the same way, and a saved model stays readable. The fields in `model.py` and the names of features are its format.

`events` and `history` are whatever `chronicle.recognize` takes, and so are `until` and the field options.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from chronicle.batch import Suspended, until_in
from chronicle.compiler import Rules
from chronicle.events.event import Record
from chronicle.extras import need
from chronicle.forecast import plans
from chronicle.forecast.evaluation import plot_calibration, score_model
from chronicle.forecast.forecaster import Forecaster
from chronicle.forecast.history import outlined, read_history
from chronicle.forecast.model import Model, ModelError, Settings
from chronicle.forecast.training import fit, how_far, usable
from chronicle.readers import Stream

__all__ = [
    "Forecaster",
    "Model",
    "ModelError",
    "Settings",
    "evaluate",
    "forecast",
    "open_keys",
    "plot_calibration",
    "recognize_plans",
    "train",
]


def train(
    rules: Rules,
    history: Any,
    within: float | str | timedelta,
    until: object = None,
    *,
    settings: Settings | None = None,
    tune: int = 0,
    with_plans: bool = False,
    only: Collection[str] | None = None,
    ignore: Collection[str] = (),
    **field_options: Any,
) -> Model:
    """`tune` is how many settings to try for each name. `model.reasons` has those with too little history.

    `only` names the chronicles and states to train for, and `ignore` the fields not to use.
    """
    need("forecast", "numpy", "lightgbm", *["optuna"] * bool(tune))
    ahead, stream = how_far(within, rules.unit), Stream.of(history, rules.unit, rules=rules, **field_options)
    names, last = (
        [name for name in rules.public_names if only is None or name in only],
        until_in(stream, until),
    )
    outlines, batches = outlined(rules, names, stream.decoder, stream.batches(), ignore)
    past = read_history(rules, outlines, batches, ahead, stream.decoder, last)
    model = fit(rules, past, settings or Settings(), tune)
    if with_plans:
        model.plans = plans.count_plans(model, past)
    return model


def forecast(
    rules: Rules, events: Any, model: Model, *, confidence: float = 0.9, **field_options: Any
) -> list[Record]:
    """After each event of a key that has an open instance: `probability`, and the `interval` that says when."""
    return _complete(
        rules, model, Stream.of(events, rules.unit, rules=rules, **field_options), confidence=confidence
    )


def open_keys(
    rules: Rules,
    events: Any,
    model: Model,
    now: object = None,
    *,
    confidence: float = 0.9,
    limit: int | None = None,
    **field_options: Any,
) -> list[Record]:
    """A forecast with its `drivers` for each key that is open after the events, or `now`; the most probable first."""
    stream = Stream.of(events, rules.unit, rules=rules, **field_options)
    time = None if now is None else stream.decoder.given_time(now)
    with _forecaster(rules, model, stream, confidence) as forecaster:
        return forecaster.open_keys(stream.batches(), time, limit)


def recognize_plans(rules: Rules, events: Any, model: Model, **field_options: Any) -> list[Record]:
    """After each such event: which of the open chronicles will be recognized first, and which event comes next."""
    return _complete(rules, model, Stream.of(events, rules.unit, rules=rules, **field_options), plans=True)


def evaluate(
    rules: Rules,
    events: Any,
    model: Model,
    until: object = None,
    *,
    confidence: float = 0.9,
    **field_options: Any,
) -> list[Record]:
    """For each chronicle: Brier score, calibration, and the intervals' coverage and width, beside two baselines."""
    stream = Stream.of(events, rules.unit, rules=rules, **field_options)
    last = until_in(stream, until)
    history = read_history(rules, usable(rules, model), stream.batches(), model.within, stream.decoder, last)
    return score_model(model, history, confidence, rules.unit)


def _complete(
    rules: Rules, model: Model, stream: Stream, confidence: float = 0.9, plans: bool = False
) -> list[Record]:
    with _forecaster(rules, model, stream, confidence) as forecaster:
        return [record for some in forecaster.run(stream.batches(), plans) for record in some]


@contextmanager
def _forecaster(rules: Rules, model: Model, stream: Stream, confidence: float) -> Iterator[Forecaster]:
    """For a whole stream. Afterwards it raises if the forecasts of some name stopped on the way."""
    yield (forecaster := Forecaster(rules, model, confidence=confidence, decoder=stream.decoder))
    for name, reason in forecaster.trackers.failures().items():
        raise Suspended(f"the forecasts of {name!r} stopped: {reason}")
