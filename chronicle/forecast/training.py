"""Trains a model on a history, and says which chronicles and states it serves."""

from contextlib import suppress
from datetime import timedelta
from typing import Final

from chronicle.compiler import Rules
from chronicle.engine.inspect import Subject
from chronicle.events.time import LIMIT
from chronicle.forecast.history import Dataset, Outlines
from chronicle.forecast.model import BoostedModel, Model, Settings
from chronicle.runtime.recognizer import nanoseconds

FEWEST_EXAMPLES: Final = 30
# How many of the examples must have been followed by a recognition.
FEWEST_RECOGNIZED: Final = 5


def how_far(within: float | str | timedelta, unit: int) -> int:
    """Nanoseconds in the duration to forecast within. Raises ValueError."""
    with suppress(ValueError):
        if 0 < (duration := nanoseconds(within, unit)) < LIMIT // 4:
            return duration
    raise ValueError(f"write a duration such as 30s, 5min or 7d, above 0 and under 73 years; not {within!r}")


def fingerprint(rules: Rules, name: str) -> str:
    return " ".join(one.fingerprint for one in rules.ordered if one.name == name)


def reasons(rules: Rules, model: Model) -> dict[str, str]:
    """Why each chronicle or state that gets no forecast from this model gets none."""
    found = {}
    for name in rules.public_names:
        if (own := model.chronicles.get(name)) is None:
            found[name] = model.reasons.get(name, "the model was not trained on it")
        elif own.fingerprint != fingerprint(rules, name):
            found[name] = "it has changed since the model was trained"
        elif isinstance(own, BoostedModel):
            for state in [state for state, known in own.states.items() if known != fingerprint(rules, state)]:
                found[name] = f"the model uses the state {state!r}, which has changed since it was trained"
    return found


def usable(rules: Rules, model: Model) -> Outlines:
    """The names that get a forecast from this model, in the order written, each with what to note for it."""
    unusable = reasons(rules, model)
    own = {name: model.chronicles[name] for name in rules.public_names if name not in unusable}
    return {name: one.outline if isinstance(one, BoostedModel) else None for name, one in own.items()}


def fit(rules: Rules, history: Dataset, settings: Settings, trials: int = 0) -> Model:
    """`trials` is how many settings to try for each name."""
    model = Model(history.within, {}, {})
    for name in history.examples:
        if reason := _why_untrainable(rules, history, name):
            model.reasons[name] = reason
        else:
            from chronicle.forecast.fitting import fitted

            model.chronicles[name] = fitted(rules, history, name, settings, trials)
    return model


def _why_untrainable(rules: Rules, history: Dataset, name: str) -> str | None:
    examples = [one for one in history.examples[name] if not one.silent]
    recognized, unfinished = sum(one.wait is not None for one in examples), history.unfinished[name]
    if name in history.failures:
        return history.failures[name]
    if len(examples) >= FEWEST_EXAMPLES and recognized >= FEWEST_RECOGNIZED:
        return None
    subject = Subject(rules, name)
    if not examples and not unfinished:
        if subject.standing:
            return "no event in the history has all its arguments, at a time when it could still begin"
        return "it never has an open instance in the history: it never began, or it has one event and no key"
    reason = (
        f"too little history: {len(examples)} events of an open key, "
        f"{recognized} of them followed by {'its start' if subject.state else 'a recognition'} in time; "
        f"it takes {FEWEST_EXAMPLES} and {FEWEST_RECOGNIZED}"
    )
    return f"{reason} ({unfinished} more are too near the history's end to tell)" if unfinished else reason
