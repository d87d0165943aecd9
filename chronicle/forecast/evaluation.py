"""Scores a model on a history that it was not trained on, beside two baselines."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from pathlib import Path
from typing import Final

from chronicle.engine.inspect import Situation
from chronicle.events.event import Record
from chronicle.events.time import to_number
from chronicle.extras import need
from chronicle.forecast.history import Dataset
from chronicle.forecast.model import Model
from chronicle.forecast.predictor import predictor_for
from chronicle.forecast.rates import ANY_STAGE, Estimate

_BINS: Final = 10
METHODS: Final = {"model": "model", "base_rate": "base rate", "per_state": "rate of each instance state"}


def score_model(model: Model, history: Dataset, confidence: float, unit: int) -> list[Record]:
    """A report for each chronicle that has both a model and something to forecast."""
    after_events = {name: [one for one in some if not one.silent] for name, some in history.examples.items()}
    return [
        {"chronicle": name, **_report(model, name, examples, confidence, unit)}
        for name, examples in after_events.items()
        if examples and name not in history.failures
    ]


def _report(model: Model, name: str, examples: list[Situation], confidence: float, unit: int) -> Record:
    predictor = predictor_for(model, name, confidence)
    rates = {
        stage: (rate.probability, *rate.interval(confidence))
        for stage, rate in model.chronicles[name].rates.items()
    }
    estimates = {
        "model": [predictor.estimate(one) for one in examples],
        "base_rate": [rates[ANY_STAGE]] * len(examples),
        "per_state": [rates.get(one.stage, rates[ANY_STAGE]) for one in examples],
    }
    waits = [one.wait for one in examples]
    counts = {"forecasts": len(waits), "recognized": sum(wait is not None for wait in waits)}
    return counts | {method: _scores(some, waits, unit) for method, some in estimates.items()}


def _scores(estimates: list[Estimate], waits: list[int | None], unit: int) -> Record:
    """Coverage and width are over the forecasts that a recognition followed: an interval says when, not whether."""
    pairs = list(zip(estimates, waits, strict=True))
    timed = [(low, high, wait) for (_, low, high), wait in pairs if wait is not None]
    return {
        **judged([(probability, wait is not None) for (probability, _, _), wait in pairs]),
        "coverage": _mean([low <= wait <= high for low, high, wait in timed]),
        "width": _mean([to_number(high - low, unit) for low, high, _ in timed]),
    }


def judged(forecasts: list[tuple[float, bool]]) -> Record:
    """The scores of probabilities, each given with whether it came true."""
    bins = defaultdict(list)
    for probability, came in forecasts:
        bins[min(int(probability * _BINS), _BINS - 1)].append((probability, came))
    false = sorted(probability for probability, came in forecasts if not came)
    beaten = [bisect_left(false, p) + bisect_right(false, p) for p, came in forecasts if came and false]
    return {
        "brier": _mean([(probability - came) ** 2 for probability, came in forecasts]),
        "auc": _mean([count / (2 * len(false)) for count in beaten]),
        "calibration": [
            {
                "forecasts": len(some),
                "expected": _mean([p for p, _ in some]),
                "observed": _mean([y for _, y in some]),
            }
            for _, some in sorted(bins.items())
        ],
    }


def _mean(values: list[float]) -> float | None:
    return round(sum(values) / len(values), 6) if values else None


def plot_calibration(reports: list[Record], path: str | Path) -> None:
    """One panel for each chronicle. The file's extension says its format."""
    need("forecast", "matplotlib")
    from matplotlib.figure import Figure

    columns = min(3, max(1, len(reports)))
    rows = max(1, -(-len(reports) // columns))
    figure = Figure(figsize=(4.5 * columns, 4.5 * rows), layout="constrained")
    for number, report in enumerate(reports, 1):
        axes = figure.add_subplot(rows, columns, number, xlim=(0, 1), ylim=(0, 1))
        axes.set(xlabel="forecast probability", ylabel="share that was recognized")
        axes.set_title(report["chronicle"], parse_math=False)
        axes.plot([0, 1], [0, 1], color="lightgray")
        for (method, label), style in zip(METHODS.items(), ("o-", "s", "^"), strict=True):
            bins = report[method]["calibration"]
            points = [one["expected"] for one in bins], [one["observed"] for one in bins]
            axes.plot(*points, style, clip_on=False, label=f"{label}, Brier {report[method]['brier']:.3f}")
        axes.legend(loc="upper left", fontsize="small")
    figure.savefig(path)
