"""Pushes stored events through an engine: for files, Spark's shards, learning, explaining and backtests."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Final

from chronicle.compiler import Rules
from chronicle.engine import Engine, Result, StateInterval
from chronicle.events.event import Batch

type Push = tuple[Batch, int]  # events, and the watermark after them

# The engine is fastest while a push's events stay in the processor's cache.
# But each push costs a little for every rule, so many rules get larger pushes.
_EVENTS_A_PUSH: Final = 2500
_EVENTS_A_RULE: Final = 100


class Suspended(RuntimeError):
    """A chronicle went past its budget, so the results would be incomplete."""


def pushes(rules: Rules, batches: Iterable[Batch], last_watermarks: Sequence[int]) -> Iterator[Push]:
    """For batches that are in order of time. The watermark follows their events, and then goes to the last ones."""
    for whole in batches:
        for batch in _pieces(whole, max(_EVENTS_A_PUSH, _EVENTS_A_RULE * len(rules.ordered))):
            yield batch, min([batch.latest, *last_watermarks[:1]])
    for watermark in last_watermarks:
        yield Batch(), watermark


def _pieces(whole: Batch, size: int) -> Iterator[Batch]:
    """The last piece is what remains of `whole`, and so also accounts for the events that no rule reads."""
    events = whole.events
    last = max(len(events) - 1, 0) // size * size
    for start in range(0, last, size):
        piece = Batch()
        piece.events, piece.count, piece.dated = events[start : start + size], size, whole.dated
        piece.earliest, piece.latest, piece.times = whole.earliest, piece.events[-1].time, whole.times
        whole.earliest, whole.times = piece.latest, [piece.latest] if whole.times else []
        yield piece
    whole.events, whole.count = events[last:], whole.count - last
    yield whole


def completed(engine: Engine, pushes: Iterable[Push]) -> Iterator[list[Result]]:
    """Each push's recognitions, and the intervals that it ends. The starts of states are left out."""
    for batch, watermark in pushes:
        results = engine.push(batch, watermark)
        if engine.rules.states:
            results = [one for one in results if not isinstance(one, StateInterval) or one.ended is not None]
        yield results


def all_results(engine: Engine, pushes: Iterable[Push]) -> Iterator[Result]:
    """The same one by one, and then the states that still hold. So each interval comes once."""
    for results in completed(engine, pushes):
        yield from results
    yield from engine.states()


def refuse_if_suspended(engine: Engine) -> None:
    for name, reason in engine.suspended.items():
        raise Suspended(f"{name!r} was suspended: {reason}")
