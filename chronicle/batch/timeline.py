"""The probability of each state over time."""

from typing import Any

from chronicle.batch import Run, until_in
from chronicle.compiler import Rules
from chronicle.engine import Uncertainty
from chronicle.engine.inspect import StateProbability, observe_probabilities
from chronicle.events.event import Record
from chronicle.events.time import format_time
from chronicle.readers import Stream


def state_probabilities(
    rules: Rules, events: Any, probability_field: str, until: object = None, **field_options: Any
) -> list[Record]:
    """A record of `state`, `args`, `value`, `time` and `probability` whenever that changes, in order of time."""
    stream = Stream.of(events, rules.unit, rules=rules, **field_options)
    last = until_in(stream, until)
    run = Run(rules, stream, last, uncertainty=Uncertainty(probability_field))
    latest: dict[str, float] = {}
    changes: list[tuple[int, Record]] = []

    def observe(one: StateProbability) -> None:
        key, probability = repr((one.state, one.args, one.value)), one.rounded
        if probability != latest.get(key, 0.0):
            latest[key] = probability
            time = format_time(one.time, rules.unit, run.stream.dated)
            record = {"state": one.state, "args": one.args, "value": one.value, "time": time}
            changes.append((one.time, record | {"probability": probability}))

    observe_probabilities(run.engine, observe)
    run.complete()
    return [record for _, record in sorted(changes, key=lambda change: change[0])]
