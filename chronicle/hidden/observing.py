"""Runs the engine over stored events, for what one model or plan sees."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from chronicle.compiler import Rules
from chronicle.compiler import model as m
from chronicle.compiler.beliefs import Model
from chronicle.engine import Engine
from chronicle.engine.inspect import divert_observations
from chronicle.events.time import FOREVER, format_time
from chronicle.hidden.filters import InferenceError, Observation
from chronicle.readers import Stream
from chronicle.runtime.ending import finish
from chronicle.runtime.pushing import Push, pushes

# Gives the events of some types, or of all.
type Source = Callable[[frozenset[str] | None], Iterable[Push]]


def source_of(rules: Rules, stream: Stream) -> Source:
    return lambda types: pushes(rules, stream.batches(types), [])


class Observer:
    """Iterating gives the observations, some whole steps at a time. Nothing else happens after the last event."""

    def __init__(self, rules: Rules, carrier: m.State, source: Source, *options: Any) -> None:
        """With the options of an `Engine`."""
        assert carrier.model
        self.rules = rules.only([carrier])
        self.carrier = carrier
        self.source = source
        self.engine = Engine(self.rules, *options)
        self._step = carrier.model.step if isinstance(carrier.model, Model) else 1

    def __iter__(self) -> Iterator[list[Observation]]:
        engine, waiting = self.engine, list[Observation]()
        divert_observations(engine, self.carrier, waiting.extend)
        for batch, watermark in self.source(self.rules.types):
            engine.push(batch, watermark)
            if waiting and waiting[-1][0] <= self.end:
                yield list(waiting)
                waiting.clear()
        if engine.context.activity.latest > -FOREVER:
            finish(engine, self.end + self.carrier.delay + 1)
        for name, reason in engine.suspended.items():
            raise InferenceError(f"{name!r} was suspended: {reason}")
        yield [one for one in waiting if one[0] <= self.end]

    def all(self) -> list[Observation]:
        return [one for some in self for one in some]

    @property
    def last_step(self) -> int:
        """That of the last event so far."""
        return self.engine.context.activity.latest // self._step

    @property
    def end(self) -> int:
        return (self.last_step + 1) * self._step

    def time(self, time: int) -> int | float | str:
        """As the events write it."""
        return format_time(time, self.rules.unit, self.engine.context.activity.dated)
