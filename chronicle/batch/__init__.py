"""Recognition over events that are all there: files, tables and lists.

The events are sorted first, so none is ever late, and results come out in one order whatever the plan or the batches.
`parallel` runs independent groups of rules in several processes, and keeps that order.
"""

import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from chronicle.batch.frames import Results
from chronicle.batch.hints import fields_read, impostors
from chronicle.batch.profile import Profile
from chronicle.compiler import Rules
from chronicle.compiler.planning.order import Planner
from chronicle.engine import Budget, Recognition, Result, Uncertainty, precedence
from chronicle.events.advice import advising_keywords
from chronicle.events.decoder import Decoder
from chronicle.events.event import Batch
from chronicle.events.time import FOREVER
from chronicle.runtime.ending import last_watermarks, undecided
from chronicle.runtime.pushing import Suspended, completed, pushes, refuse_if_suspended
from chronicle.runtime.spilling import bounded_engine

if TYPE_CHECKING:
    from chronicle.readers import Stream

__all__ = ["Run", "Suspended", "recognize", "standing", "ties_broken", "until_in", "until_time"]

_instant = attrgetter("instant")


def recognize(
    rules: Rules,
    events: Any,
    until: object = None,
    *,
    budget: Budget | None = None,
    memory: int | str | None = None,
    probability_field: str | None = None,
    threshold: float | None = None,
    **options: Any,
) -> Results:
    """All recognitions and state intervals, in order of time.

    `events` is an iterable of dicts, a path, a pandas, Polars or Arrow table, or a list of those.
    `until` is a time before which nothing else happened, or "oo"; a `PendingWarning` tells of the results
    that are left undecided. `options` say how events are read, as those of `chronicle run` do.
    With `probability_field` events are uncertain, and results have a `probability` of at least `threshold` (0.5).
    """
    from chronicle.readers import Stream

    stream = Stream.of(events, rules.unit, rules=rules, **options)
    stream.only = stream.only if stream is events else rules.types
    uncertainty = Uncertainty.of(probability_field, threshold)
    with advising_keywords():
        run = Run(rules, stream, until_in(stream, until), None, budget, uncertainty, memory)
        return Results(run.complete(), rules, stream.dated)


def until_time(decoder: Decoder, until: object) -> int:
    """The watermark that `until` names. Besides the events' own spelling, it may be a number or ISO 8601."""
    if str(until).lower() in ("oo", "+oo", "inf"):
        return FOREVER
    return decoder.given_time(until)


def until_in(stream: Stream, until: object) -> int | None:
    """The same for a stream, whose last event says in which year a date without one lies."""
    if until is not None and stream.decoder.times.lacks_year:
        stream.runs()
    return None if until is None else until_time(stream.decoder, until)


class Run:
    """One pass of an engine over a stream. Iterating gives the results in order of time."""

    def __init__(
        self,
        rules: Rules,
        stream: Stream,
        until: int | None = None,
        plans: Planner | None = None,
        budget: Budget | None = None,
        uncertainty: Uncertainty | None = None,
        memory: int | str | None = None,
    ) -> None:
        self.rules = rules
        self.stream = stream
        self.until = until
        # All the rules that are run on this stream, in this process or another. They decide where it ends.
        self.all_rules = rules
        self.engine = bounded_engine(memory, uncertainty, rules, stream.decoder, budget, plans)
        # Which events of each batch it takes. Only rules that judge each event alone can leave some out.
        self.turn = slice(None)
        self.profile: Profile | None = None
        # With uncertain events the engine must see every one, to check its probability.
        self._prefiltered = plans is None and uncertainty is None

    def __iter__(self) -> Iterator[Result]:
        for results in self.in_order():
            yield from results

    def results(self) -> list[Result]:
        """All the results. Raises Suspended if some are missing."""
        results = list(self)
        refuse_if_suspended(self.engine)
        return results

    def complete(self) -> list[Result]:
        """The same for a caller in Python, who is warned of doubts in the input and of what is left out."""
        results = self.results()
        notes = [
            *self.stream.notes(fields_read(self.rules)),
            *impostors(self.engine.impostors),
            *self.engine.notes(),
        ]
        for warning in [*map(UserWarning, notes), *undecided(self.engine, '`until` (a time, or "oo")')]:
            warnings.warn(warning, stacklevel=3)
        return results

    def in_order(self) -> Iterator[list[Result]]:
        """The results a list at a time, each held back until no earlier one can come."""
        for results, _ in self.with_frontiers():
            yield ties_broken(results)
        yield ties_broken(sorted(self.engine.states(), key=_instant))

    def with_frontiers(self) -> Iterator[tuple[list[Result], int]]:
        """Results by time, each list with a time before which there are no more. The last is FOREVER."""
        held: list[Result] = []
        for results in self._closed():
            if results:
                overlap = bisect_right(held, results[0].instant, key=_instant)
                held[overlap:] = sorted(held[overlap:] + results, key=_instant)
            frontier = min(self.engine.watermark - self.rules.delay, FOREVER - 1)
            ready = bisect_left(held, frontier, key=_instant)
            yield held[:ready], frontier
            del held[:ready]
        yield held, FOREVER

    def as_decided(self) -> Iterator[list[Result]]:
        """The same results, for a reader to whom their order is nothing."""
        yield from self._closed()
        yield [*self.engine.states()]

    def _closed(self) -> Iterator[list[Result]]:
        from chronicle.batch.prefilter import prefilter_for

        prefilter = prefilter_for(self.rules, self.stream) if self._prefiltered else None
        ends = last_watermarks(self.all_rules, self.stream.latest, self.until) if self.stream.count else []
        batches = self.stream.batches(self.rules.types, prefilter)
        if self.turn.step:
            batches = map(self._own_turn, self.stream.batches(self.rules.types))
        if self.profile:
            batches = self.profile.sampled(batches)
        for results in completed(self.engine, pushes(self.rules, batches, ends)):
            if self.profile:
                self.profile.note(results)
            yield results

    def _own_turn(self, batch: Batch) -> Batch:
        batch.events = batch.events[self.turn]
        return batch


def standing(result: Result) -> tuple[Any, ...]:
    if isinstance(result, Recognition):
        alternative = result.form.chronicle.alternative
        return (0, result.name, precedence(result.entries), repr(result.key()), alternative)
    return result.rank()


def ties_broken(results: list[Result], rank: Callable[[Result], Any] = standing) -> list[Result]:
    """Results of one instant in an order that depends on neither the plan nor the batches."""
    ordered: list[Result] = []
    for _, group in groupby(results, _instant):
        tied = list(group)
        ordered += sorted(tied, key=rank) if len(tied) > 1 else tied
    return ordered
