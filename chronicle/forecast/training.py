"""Trains a model on a history, and says which chronicles it serves."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Final

from chronicle.compiler import Rules
from chronicle.engine.inspect import Situation
from chronicle.events.time import LIMIT
from chronicle.forecast.history import Dataset
from chronicle.forecast.model import ANY_STAGE, ChronicleModel, Model, Settings, tree_name
from chronicle.forecast.validation import covering_shares, doubts, splits
from chronicle.runtime.recognizer import nanoseconds

FEWEST_EXAMPLES: Final = 30
# How many of the examples must have been followed by a recognition.
FEWEST_RECOGNIZED: Final = 5
_FEWEST_FOR_A_STAGE: Final = 5


def how_far(within: float | str | timedelta, unit: int) -> int:
    """Nanoseconds in the duration to forecast within. Raises ValueError."""
    with suppress(ValueError):
        if 0 < (duration := nanoseconds(within, unit)) < LIMIT // 4:
            return duration
    raise ValueError(f"write a duration such as 30s, 5min or 7d, above 0 and under 73 years; not {within!r}")


def fingerprint(rules: Rules, name: str) -> str:
    return " ".join(one.fingerprint for one in rules.chronicles if one.name == name)


def reasons(rules: Rules, model: Model) -> dict[str, str]:
    """Why each chronicle of the rules that gets no forecast from this model gets none."""
    found = {}
    for name in rules.chronicle_names:
        if name not in model.chronicles:
            found[name] = model.reasons.get(name, "the model was not trained on it")
        elif model.chronicles[name].fingerprint != fingerprint(rules, name):
            found[name] = "it has changed since the model was trained"
    return found


def usable(rules: Rules, model: Model) -> list[str]:
    """The chronicles that get a forecast from this model, in the order written."""
    fitting = set(rules.chronicle_names) - reasons(rules, model).keys()
    return [name for name in rules.names if name in fitting]


def fit(rules: Rules, history: Dataset, settings: Settings | Mapping[str, Settings]) -> Model:
    """`settings` are for all chronicles, or for each."""
    model = Model(history.within, {}, {})
    for name, examples in history.examples.items():
        if reason := why_untrainable(history, name):
            model.reasons[name] = reason
        else:
            own = settings if isinstance(settings, Settings) else settings.get(name, Settings())
            model.chronicles[name] = _fitted(examples, history.within, fingerprint(rules, name), own)
    return model


def _fitted(examples: list[Situation], within: int, fingerprint: str, settings: Settings) -> ChronicleModel:
    model = Trainer(examples, within).model(fingerprint, settings)
    trials = [(Trainer(rest, within).model("", settings), held) for rest, held in splits(examples, within)]
    whether, when = doubts(trials)
    for one in (model, *(tried for tried, _ in trials)):
        one.doubt_whether, one.doubt_when = whether, when
    model.shares = covering_shares(trials)
    return model


def why_untrainable(history: Dataset, name: str) -> str | None:
    """Why a chronicle can get no forecast from this history."""
    examples = [one for one in history.examples[name] if not one.silent]
    recognized, unfinished = sum(one.wait is not None for one in examples), history.unfinished[name]
    if name in history.failures:
        return history.failures[name]
    if not examples and not unfinished:
        return "it never has an open instance in the history: it never began, or its first event decides it"
    if len(examples) >= FEWEST_EXAMPLES and recognized >= FEWEST_RECOGNIZED:
        return None
    reason = (
        f"too little history: {len(examples)} events with an open instance, {recognized} of them followed by a "
        f"recognition in time; it takes {FEWEST_EXAMPLES} and {FEWEST_RECOGNIZED}"
    )
    return f"{reason} ({unfinished} more are too near the history's end to tell)" if unfinished else reason


class Trainer:
    """Sorts the examples of one chronicle by stage once, and then makes a model from them for any settings."""

    def __init__(self, examples: list[Situation], within: int) -> None:
        from chronicle.forecast.binning import rate
        from chronicle.forecast.growing import TreeGrower

        stages: defaultdict[str, list[Situation]] = defaultdict(list)
        for example in examples:
            stages[tree_name(example)].append(example)
        usable = {stage: some for stage, some in stages.items() if len(some) >= _FEWEST_FOR_A_STAGE}
        after_events = [example for example in examples if not example.silent]
        self.count = len(after_events)
        self.stages = {stage: TreeGrower(some, within) for stage, some in usable.items()}
        self.rates = {stage: rate(some) for stage, some in usable.items() if not some[0].silent}
        self.rates[ANY_STAGE] = rate(after_events)
        # The fallback tree asks no question, so a sample is enough for it.
        sample = after_events[:: len(after_events) // 5000 + 1]
        self.fallback = TreeGrower(sample, within).grow(Settings(least=len(sample)))

    def model(self, fingerprint: str, settings: Settings) -> ChronicleModel:
        trees = {stage: examples.grow(settings) for stage, examples in self.stages.items()}
        return ChronicleModel(
            fingerprint, self.count, settings, trees | {ANY_STAGE: self.fallback}, self.rates
        )
