"""Relaxes a chronicle, so that the engine finds every choice of events that is a recognition in some world.

A statement that uncertain events bear on rejects no choice. The engine only keeps the events of each such
range, and waits for it as long as it would have. A *guard* repeats an absence for the events that are certain,
so that the engine narrows its windows by those as usual.
"""

from dataclasses import dataclass, field, replace

from chronicle.compiler import model as m
from chronicle.compiler.network import Moment
from chronicle.language import syntax as s


@dataclass
class Relaxation:
    original: m.Chronicle
    chronicle: m.Chronicle
    # For each count, aggregate or neighbour: the test that keeps the events of its range.
    ranges: dict[s.Node, m.Count] = field(default_factory=dict)
    guards: list[m.Count] = field(default_factory=list)

    def keep_range(self, owner: s.Node, pattern: m.Pattern, range: m.Range) -> None:
        self.ranges[owner] = m.Count(owner.place, 0, None, pattern, range, waits=True)
        self.chronicle.tests.append(self.ranges[owner])

    def guard(self, pattern: m.Pattern, range: m.Range, needs: set[str]) -> None:
        self.guards.append(m.Count(pattern.place, 0, 0, replace(pattern), range, needs=needs, waits=True))
        self.chronicle.tests.append(self.guards[-1])


def relax(original: m.Chronicle) -> Relaxation:
    tests = [test for test in original.tests if not test.waits or isinstance(test, m.Hold)]
    events = [_unanchored(event) for event in original.events]
    chronicle = replace(original, events=events, tests=tests, consume=False, cooldown=None, warmup=None)
    relaxation = Relaxation(original, chronicle)
    late = {name for test in original.tests if test.waits for name in test.binds}
    for watch in original.watches():
        if not isinstance(watch, m.Hold):
            relaxation.keep_range(watch, watch.pattern, watch.range)
        if isinstance(watch, m.Count) and watch.most == 0 and not watch.needs & late:
            relaxation.guard(watch.pattern, watch.range, watch.needs)
    for event in original.events:
        if event.anchor is not None:
            ends = [Moment(original.events[event.anchor].point), Moment(event.point)]
            first, last = ends if event.forward else reversed(ends)
            between = m.Range(first, last, through=True)
            relaxation.keep_range(event, replace(event.pattern, conditions=[]), between)
            if not event.pattern.conditions:
                relaxation.guard(event.pattern, m.Range(first, last, after=True), set(event.pattern.keys))
    return relaxation


def _unanchored(event: m.Occurrence) -> m.Occurrence:
    """Any match can be the nearest, in a world without the nearer ones."""
    if event.anchor is None:
        return event
    return replace(event, anchor=None, pattern=replace(event.pattern, keys=[], conditions=[]))
