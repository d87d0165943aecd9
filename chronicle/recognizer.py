"""Recognition of a live stream, from Python."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any

from chronicle.compiler import Rules
from chronicle.compiler.plan import Planner
from chronicle.engine import Budget, Result, StateInterval
from chronicle.events.decoder import Decoder, EventError, as_list
from chronicle.events.event import Batch, Record
from chronicle.events.time import FOREVER, from_number, spell
from chronicle.language.literals import duration
from chronicle.uncertain import Uncertainty, engine_for

Time = int | float | str | datetime


class LateEventWarning(UserWarning):
    """Events came behind the watermark, and were set aside in `Recognizer.late`."""


class SuspensionWarning(UserWarning):
    """A rule went past its budget, and gives no more results."""


class Reception:
    """Makes batches of the dicts that a live stream is fed. It takes all the events of one call, or none."""

    def __init__(
        self,
        unit: int,
        types: frozenset[str] | None,
        lateness: float | str | timedelta,
        fields: dict[str, Any],
    ) -> None:
        self.decoder = Decoder(unit, **fields)
        self._rehearsal = Decoder(unit, **{**fields, "id_field": None}) if fields.get("id_field") else None
        self._types = types
        self._lateness = nanoseconds(lateness, unit)
        self._accepted = 0

    def take(
        self,
        events: Iterable[Mapping[str, Any]],
        watermark: int,
        check: Callable[[Batch], None] | None = None,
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
        late = [event.record() for event in batch.drop_before(watermark)]
        return batch, batch.latest - self._lateness if batch.count else -FOREVER, late


class Recognizer:
    """Feed it events, and it gives recognitions, and the starts and ends of states, as they become certain.

    After each call the watermark is the greatest time seen, minus `lateness`: a number of time
    units, a duration such as "30s", or a timedelta. `fields` say where an event's time and type are.
    With `probability_field` events are uncertain, and results have a `probability` of at least `threshold` (0.5).
    """

    def __init__(
        self,
        rules: Rules,
        lateness: float | str | timedelta = "5s",
        *,
        budget: Budget | None = None,
        plans: Planner | None = None,
        probability_field: str | None = None,
        threshold: float | None = None,
        **fields: Any,
    ) -> None:
        if not isinstance(rules, Rules):
            raise TypeError(
                "a recognizer takes compiled rules: chronicle.compile(text), or chronicle.load(path)"
            )
        self._reception = Reception(rules.unit, rules.types, lateness, fields)
        self._decoder = self._reception.decoder
        self._suspensions = 0
        self._uncertainty = Uncertainty.of(probability_field, threshold)
        self.engine = engine_for(self._uncertainty, rules, self._decoder, budget, plans)
        self.late: list[Record] = []  # those of the last call of `feed`
        self.late_count = 0

    def feed(self, events: Iterable[Mapping[str, Any]]) -> list[Result]:
        """Take events in any order. If one is bad, this raises EventError and takes none of them."""
        check = self.engine.check if self._uncertainty else None
        batch, watermark, self.late = self._reception.take(events, self.engine.watermark, check)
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
        return (
            self.finish()
            if time in ("oo", float("inf"))
            else self._push(Batch(), self._decoder.given_time(time))
        )

    def finish(self) -> list[Result]:
        """Say that no more events will come, which decides every absence."""
        return self._push(Batch(), FOREVER)

    def _push(self, batch: Batch, watermark: int) -> list[Result]:
        results = self.engine.push(batch, watermark)
        if self.engine.suspensions > self._suspensions:
            self._suspensions = self.engine.suspensions
            for name, reason in self.engine.suspended.items():
                warnings.warn(f"'{name}' is suspended: {reason}", SuspensionWarning, stacklevel=3)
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
            else spell(time, context.unit, context.dated)
        )

    def instances(self, limit: int | None = None) -> list[Record]:
        """The open instances: what each has, what it waits for, and until when."""
        return self.engine.instances(limit)

    def pending(self) -> list[Record]:
        """The instances that have all their events, and wait only for the watermark."""
        return self.engine.pending()

    def states(self) -> list[StateInterval]:
        """Those that hold at the watermark."""
        return self.engine.states()


def _all_good(batch: Batch) -> Batch:
    for index, reason in batch.rejected:
        raise EventError(f"event {index}: {reason}")
    return batch


def nanoseconds(given: float | str | timedelta, unit: int) -> int:
    if given in ("oo", float("inf")):
        return FOREVER
    if isinstance(given, timedelta):
        amount = given // timedelta(microseconds=1) * 1000
    else:
        amount = duration(given, unit) if isinstance(given, str) else from_number(given, unit)
    if amount < 0:
        raise ValueError(f"a duration cannot be negative, as {given!r} is")
    return amount
