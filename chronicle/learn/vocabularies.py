"""Which refinements a search may use: each vocabulary makes one kind of rule."""

from collections.abc import Callable, Iterator
from itertools import combinations, product

from chronicle.learn.drafts import ANCHOR, ANY, Symbol
from chronicle.learn.measures import Measure
from chronicle.learn.refinements import (
    absence,
    between,
    burst,
    conditions,
    event,
    gap,
    neighbour,
    reaches,
    varies,
)
from chronicle.learn.samples import Sample

Vocabulary = Callable[[Sample], Iterator[Measure]]

MOST_STEPS = 16
_BURSTS = (2, 3, 4, 5, 6, 7, 8, 9, 11, 14, 19, 29, 49, 99)


def by_order(sample: Sample) -> Iterator[Measure]:
    """Which event follows which, however long that takes."""
    yield from _on_own_events(sample, [*sample.symbols, ANY])
    for symbol in _addable(sample):
        for point, forward in [*((point, False) for point in sample.ends), (sample.ends[-1], True)]:
            yield from neighbour(sample, symbol, point, forward, counted=True)


def by_time(sample: Sample) -> Iterator[Measure]:
    """Events and bounds on their distances: the classic chronicle."""
    yield from _on_own_events(sample, sample.symbols)
    yield from (gap(sample, *pair) for pair in combinations(sample.points, 2))
    yield from events(sample)


def events(sample: Sample) -> Iterator[Measure]:
    return (event(sample, symbol, point) for symbol in _addable(sample) for point in sample.points)


def by_any_means(sample: Sample) -> Iterator[Measure]:
    yield from by_time(sample)
    for symbol in [*sample.symbols, ANY]:
        for point in dict.fromkeys([sample.ends[0], ANCHOR, sample.ends[-1]]):
            yield from (absence(sample, symbol, point, forward) for forward in (False, True))
        yield from (burst(sample, symbol, count) for count in _BURSTS if reaches(sample, symbol, count))
    for symbol in _addable(sample):
        for point, counted in product(sample.ends, (False, True)):
            yield from neighbour(sample, symbol, point, False, counted)


def _addable(sample: Sample) -> list[Symbol]:
    return sample.symbols if len(sample.draft.steps) < MOST_STEPS else []


def _on_own_events(sample: Sample, symbols: list[Symbol]) -> Iterator[Measure]:
    draft = sample.draft
    for step in range(draft.written_steps, len(draft.steps)):
        yield from conditions(sample, step)
    for symbol, pair in product(symbols, combinations(sample.ends, 2)):
        if varies(sample, symbol, *pair):
            yield between(sample, symbol, *pair)
