"""Drops the rows that no recognition can use, before they become Python objects.

A chronicle's rarest event is its *anchor*. An anchor is *viable* if each other event of the chronicle
has a candidate with the same key, as near as the network asks. Any other row matters only near a viable
anchor. The prefilter decides no match. It also keeps every row that the hints count, so they do not change.
"""

from collections.abc import Iterator
from functools import reduce
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from chronicle.batch.masks import Masks
from chronicle.compiler import Rules
from chronicle.compiler import model as m
from chronicle.compiler.network import Moment
from chronicle.readers.stream import Stream
from chronicle.readers.stream.time_slice import TimeSlice

# With fewer events, the prefilter costs more than it saves.
FEWEST_EVENTS = 50_000
# This much is filtered at once. It must be large, since all rows within a window of either end are kept.
GATHERED_BYTES = 4 << 20
MOST_SIDES = 32
# A longer chronicle is not filtered. Its remaining rows come in dense clusters, which mislead the planner.
_MOST_EVENTS = 6
# What dropping a row saves, where trying a row against one side of a pattern costs 1.
_SAVING = 50
_FIXED_COST = 5


def prefilter_for(rules: Rules, stream: Stream) -> Prefilter | None:
    prefilter = Prefilter(rules, stream.stats.codes)
    is_worthwhile = stream.count >= FEWEST_EVENTS and prefilter.sides <= MOST_SIDES
    # With mixed dates the rules see rewritten values, not those that the rows hold.
    is_sound = not stream.has_mixed_dates
    return prefilter if is_worthwhile and is_sound and rules.types is not None and rules.chronicles else None


class Prefilter:
    def __init__(self, rules: Rules, codes: dict[str, int]) -> None:
        self.sides = len(list(rules.sides()))
        self._rules = rules
        self._codes = codes
        emitted = [emit.type for body in rules.bodies() for emit in body.emits]
        self._made = {*rules.names, *emitted}

    def __call__(self, slices: Iterator[TimeSlice]) -> Iterator[TimeSlice]:
        """Each time that it drops too little to pay for itself, it lets more slices pass unfiltered."""
        skipped = 4
        for first in slices:
            time_slice = first.gathered(slices, GATHERED_BYTES)
            masks = Masks(time_slice, self._codes)
            kept = reduce(pc.or_, self._needed(masks))
            yield time_slice.only(kept)
            if kept.false_count * _SAVING >= len(kept) * (_FIXED_COST + self.sides):
                skipped = 4
            else:
                yield from islice(slices, skipped := 4 * skipped)

    def _needed(self, masks: Masks) -> Iterator[pa.Array]:
        # A hint counts the input events that have a rule's name as their type.
        yield masks.of_types(self._rules.names)
        for rule in self._rules.ordered:
            usable = dict(self._usable(rule, masks)) if isinstance(rule, m.Chronicle) else {}
            for pattern in rule.patterns():
                for side in pattern.sides:
                    # A hint counts the events on which a `where` cannot be computed.
                    if side in usable and masks.is_exact(side) and not pattern.filters:
                        yield pc.or_(usable[side], masks.hinted(side))
                    else:
                        yield masks.of_types([side.type])

    def _usable(self, chronicle: m.Chronicle, masks: Masks) -> Iterator[tuple[m.Selector, pa.Array]]:
        """The rows that each side can use. Those that are left out may use any."""
        required = {
            event: side
            for event in chronicle.events
            if len(event.pattern.sides) == 1 and self._takes_only_input(side := event.pattern.sides[0])
        }
        if not required or len(chronicle.events) > _MOST_EVENTS:
            return
        rarest = min(required, key=lambda event: masks.candidates(required[event]).true_count)
        anchor = required.pop(rarest)
        viable = masks.candidates(anchor)
        for event, side in required.items():
            window = chronicle.network.window(rarest.point, event.point)
            viable = pc.and_(viable, masks.near(anchor, side, masks.candidates(side), *window))
        for pattern, least, most in _reaches(chronicle, rarest):
            for side in pattern.sides:
                if side is anchor:
                    yield side, viable
                elif masks.is_exact(side):
                    near = masks.near(side, anchor, viable, -most, -least)
                    yield side, pc.and_(masks.candidates(side), near)

    def _takes_only_input(self, side: m.Selector) -> bool:
        return side.input and side.source is None and side.type not in self._made


def _reaches(chronicle: m.Chronicle, anchor: m.Occurrence) -> Iterator[tuple[m.Pattern, int, int]]:
    """Patterns, each with the least and the most that its events can be later than the anchor.

    Left out are neighbours, which depend on the events that they pass over, and the patterns of which
    a hint counts bad starts or skipped values.
    """
    network, origin = chronicle.network, Moment(anchor.point)
    for event in chronicle.events:
        if event.anchor is None and not event.start:
            yield event.pattern, *network.window(anchor.point, event.point)
    for watch in chronicle.watches():
        is_count = isinstance(watch, m.Aggregate) and watch.function == "count"
        if (isinstance(watch, m.Count) or is_count) and not watch.range.count:
            first, last = watch.range.first, watch.range.last
            yield watch.pattern, -network.reach(first, origin), network.reach(origin, last)
