"""Recognition of a live stream, from Python."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timedelta
from time import time_ns
from typing import Any

from chronicle.compiler import Rules
from chronicle.compiler.planning.order import Planner
from chronicle.engine import Budget, Result, SetAside, StateInterval, Uncertainty
from chronicle.events.advice import advising_keywords, in_keywords
from chronicle.events.decoder import Decoder, EventError, as_list
from chronicle.events.event import Batch, Record
from chronicle.events.time import FOREVER, format_time, from_number
from chronicle.language.literals import duration
from chronicle.runtime.clock import Clock, ClockMode
from chronicle.runtime.ending import last_watermarks, pending
from chronicle.runtime.source import Lateness
from chronicle.runtime.spilling import bounded_engine

Time = int | float | str | datetime
Duration = float | str | timedelta


class LateEventWarning(UserWarning):
    """Events came behind the watermark, and were set aside in `Recognizer.late`."""


class SuspensionWarning(UserWarning):
    """A key went past its budget, and its rule ignores it for a while."""


class Reception:
    """Makes batches of the dicts that a live stream is fed. It takes all the events of one call, or none."""

    def __init__(
        self,
        unit: int,
        types: frozenset[str] | None,
        clock: Clock,
        fields: dict[str, Any],
    ) -> None:
        self.decoder = Decoder(unit, **fields)
        self._rehearsal = Decoder(unit, **{**fields, "id_field": None}) if fields.get("id_field") else None
        self._types = types
        self._clock = clock
        self._accepted = 0

    def take(
        self,
        events: Iterable[Mapping[str, Any]],
        watermark: int,
        check: Callable[[Batch], None] | None = None,
        source: str = "feed",
    ) -> tuple[Batch, int, list[Record]]:
        """The events in time, the watermark after them, and the late ones. `check` is what a push would refuse."""
        if hasattr(events, "columns"):
            raise TypeError("feed takes dicts; give a table's rows, or use chronicle.recognize(rules, table)")
        records = as_list(events)
        if self._rehearsal is not None:  # a refused batch must not mark its ids as seen
            rehearsed = _all_good(self._rehearsal.decode(records, 0, self._types if check else frozenset()))
            if check:
                check(rehearsed)
        batch = _all_good(self.decoder.decode(records, self._accepted, self._types))
        self._accepted += batch.count
        for note in batch.notes:
            warnings.warn(in_keywords(note), stacklevel=3)
        self._clock.observe(source, batch, now := time_ns(), self._types)
        late = [event.record() for event in batch.drop_before(watermark)]
        return batch, self._clock.watermark(now), late


class Recognizer:
    """Feed it events, and it gives recognitions, and the starts and ends of states, as they become certain.

    The watermark follows the slowest source, by the same `clock` as the service's. `lateness` and `max_lateness`
    are each a number of time units, a duration such as "30s", or a timedelta.
    Beyond `memory`, such as "2GB", the state of keys moves to a temporary file.
    `fields` say where an event's time and type are.
    With `probability_field` events are uncertain, and results have a `probability` of at least `threshold` (0.5).
    """

    def __init__(
        self,
        rules: Rules,
        lateness: Duration = "5s",
        *,
        max_lateness: Duration = "2min",
        clock: ClockMode = "auto",
        budget: Budget | None = None,
        memory: int | str | None = None,
        plans: Planner | None = None,
        probability_field: str | None = None,
        threshold: float | None = None,
        **fields: Any,
    ) -> None:
        if not isinstance(rules, Rules):
            raise TypeError(
                "a recognizer takes compiled rules: chronicle.compile(text), or chronicle.load(path)"
            )
        timing = Clock(clock, lateness_of(lateness, max_lateness, rules.unit))
        self._reception = Reception(rules.unit, rules.types, timing, fields)
        self._decoder = self._reception.decoder
        self._suspensions = 0
        self._uncertainty = Uncertainty.of(probability_field, threshold)
        with advising_keywords():
            self.engine = bounded_engine(memory, self._uncertainty, rules, self._decoder, budget, plans)
        self.late: list[Record] = []  # those of the last call of `feed`
        self.late_count = 0
        self.set_aside: list[SetAside] = []  # those of the last warning

    def feed(self, events: Iterable[Mapping[str, Any]], source: str = "feed") -> list[Result]:
        """Take events in any order. If one is bad, this raises EventError and takes none of them.

        Time passes for a live source even if there are no events, so call it with none during a silence.
        """
        check = self.engine.check if self._uncertainty else None
        batch, watermark, self.late = self._reception.take(events, self.engine.watermark, check, source)
        self.late_count += len(self.late)
        results = self._push(batch, watermark)
        if self.late:
            advice = "raise `lateness`, or use the service, which revises its results"
            warnings.warn(
                f"events behind the watermark were not used; {advice}", LateEventWarning, stacklevel=2
            )
        return results

    def advance(self, time: Time) -> list[Result]:
        """Say that all events before `time` have arrived."""
        if time in ("oo", float("inf")):
            return self.finish()
        with advising_keywords():
            return self._push(Batch(), self._decoder.given_time(time))

    def finish(self) -> list[Result]:
        """Say that no more events will come, which decides every absence."""
        watermarks = last_watermarks(self.engine.rules, self.engine.context.activity.latest, FOREVER)
        return [result for watermark in watermarks for result in self._push(Batch(), watermark)]

    def _push(self, batch: Batch, watermark: int) -> list[Result]:
        results = self.engine.push(batch, watermark)
        if self.engine.suspensions > self._suspensions:
            self._suspensions = self.engine.suspensions
            for name, reason in self.engine.suspended.items():
                warnings.warn(f"'{name}' is suspended: {reason}", SuspensionWarning, stacklevel=3)
            self.set_aside, self.engine.set_aside = self.engine.set_aside, []
        return results

    @property
    def watermark(self) -> int | float | str | None:
        """None before the first event."""
        time, context = self.engine.watermark, self.engine.context
        return (
            None
            if time <= -FOREVER
            else float("inf")
            if time >= FOREVER
            else format_time(time, context.unit, context.activity.dated)
        )

    def instances(self, limit: int | None = None) -> list[Record]:
        """The open instances: what each has, what it waits for, and until when."""
        return self.engine.instances(limit)

    def pending(self) -> list[Record]:
        """The recognitions, and the changes of states, that wait only for the watermark."""
        return pending(self.engine)

    def states(self) -> list[StateInterval]:
        """Those that hold at the watermark."""
        return self.engine.states()


def _all_good(batch: Batch) -> Batch:
    for index, reason in batch.rejected:
        raise EventError(f"event {index}: {in_keywords(reason)}")
    return batch


def lateness_of(margin: Duration, most: Duration, unit: int) -> Lateness:
    return Lateness(nanoseconds(margin, unit), nanoseconds(most, unit))


def nanoseconds(given: Duration, unit: int) -> int:
    if given in ("oo", float("inf")):
        return FOREVER
    if isinstance(given, timedelta):
        amount = given // timedelta(microseconds=1) * 1000
    else:
        amount = duration(given, unit) if isinstance(given, str) else from_number(given, unit)
    if amount < 0:
        raise ValueError(f"a duration cannot be negative, as {given!r} is")
    return amount
