"""Will a chronicle be recognized for this key within some time, and when?

    model = train(rules, history, within="1h")
    forecasts = forecast(rules, events, model)

This package owns the model: training it, saving it, applying it and scoring it. The engine's `Tracker` describes how
each key stands after each event, as a `Situation`, and `model.py` says what follows from that.

What must stay true: a forecast is made from one situation alone, training and forecasting get their situations in
the same way, and a saved model stays readable. The fields in `model.py` and the order of `QUESTIONS` are its format.

`events` and `history` are whatever `chronicle.recognize` takes, and so are `until` and the field options.
"""

from datetime import timedelta
from typing import Any

from chronicle.batch import Suspended, until_in
from chronicle.compiler import Rules
from chronicle.events.event import Record
from chronicle.extras import need
from chronicle.forecast import plans, tuning
from chronicle.forecast.evaluation import plot_calibration, score_model
from chronicle.forecast.forecaster import Forecaster
from chronicle.forecast.history import Dataset, read_history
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
    **field_options: Any,
) -> Model:
    """`tune` is how many settings to try for each chronicle. `model.reasons` names those with too little history."""
    need("forecast", "numpy", *["optuna"] * bool(tune))
    past = _history(rules, rules.chronicle_names, how_far(within, rules.unit), history, until, field_options)
    model = fit(rules, past, tuning.tune(past, tune) if tune else settings or Settings())
    if with_plans:
        model.plans = plans.count_plans(model, past)
    return model


def forecast(
    rules: Rules, events: Any, model: Model, *, confidence: float = 0.9, **field_options: Any
) -> list[Record]:
    """After each event of a key that has an open instance: `probability`, and the `interval` that says when."""
    return _complete(rules, model, Stream.of(events, rules.unit, **field_options), confidence=confidence)


def recognize_plans(rules: Rules, events: Any, model: Model, **field_options: Any) -> list[Record]:
    """After each such event: which of the open chronicles will be recognized first, and which event comes next."""
    return _complete(rules, model, Stream.of(events, rules.unit, **field_options), plans=True)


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
    history = _history(rules, usable(rules, model), model.within, events, until, field_options)
    return score_model(model, history, confidence, rules.unit)


def _history(
    rules: Rules, names: list[str], within: int, events: Any, until: object, options: dict[str, Any]
) -> Dataset:
    stream = Stream.of(events, rules.unit, **options)
    last = until_in(stream, until)
    return read_history(rules, names, within, stream.decoder, stream.batches(), last)


def _complete(
    rules: Rules, model: Model, stream: Stream, confidence: float = 0.9, plans: bool = False
) -> list[Record]:
    forecaster = Forecaster(rules, model, confidence=confidence, decoder=stream.decoder)
    records = [record for some in forecaster.run(stream.batches(), plans) for record in some]
    for name, reason in forecaster.trackers.failures().items():
        raise Suspended(f"the forecasts of {name!r} stopped: {reason}")
    return records
