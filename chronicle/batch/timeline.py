"""The probability of each state over time."""

from typing import Any

from chronicle.batch import Run, until_in
from chronicle.compiler import Rules
from chronicle.engine import Uncertainty
from chronicle.engine.uncertain.states import UncertainState
from chronicle.engine.uncertain.weighing import shown
from chronicle.events.event import Record
from chronicle.events.time import format_time
from chronicle.readers import Stream


def state_probabilities(
    rules: Rules, events: Any, probability_field: str, until: object = None, **field_options: Any
) -> list[Record]:
    """A record of `state`, `args`, `value`, `time` and `probability` whenever that changes, in order of time."""
    stream = Stream.of(events, rules.unit, **field_options)
    last = until_in(stream, until)
    run = Run(rules, stream, last, uncertainty=Uncertainty(probability_field))
    latest: dict[str, float] = {}
    changes: list[tuple[int, Record]] = []

    def observe(state: str, head: list[Any], time: int, exact: float) -> None:
        key, probability = repr((state, head)), shown(exact, 0.0) or 0.0
        if probability != latest.get(key, 0.0):
            latest[key] = probability
            spelt = format_time(time, rules.unit, run.stream.dated)
            record = {"state": state, "args": head[:-1], "value": head[-1], "time": spelt}
            changes.append((time, record | {"probability": probability}))

    for stage in run.engine.stages:
        if isinstance(stage, UncertainState):
            stage.observer = observe
    run.complete()
    return [record for _, record in sorted(changes, key=lambda change: change[0])]
