"""Matches events against one pattern, and collects the entries."""

from typing import Final

from chronicle.compiler.model import Field, Pattern, Selector, is_optional
from chronicle.engine.evaluation.expressions import Expression, all_hold
from chronicle.engine.matching.buffer import NO_ENTRIES, Entry, put_in_order
from chronicle.engine.matching.scope import NOTHING, Scope
from chronicle.engine.routing.derived import Change, DerivedEvent, Share
from chronicle.engine.routing.lists import combinations, distinct_values, elements
from chronicle.engine.routing.router import FieldReader, Listener, Route, arguments, reader_of
from chronicle.engine.scheduling.stopwatch import SAMPLED_EVERY
from chronicle.engine.scheduling.timers import Inbox
from chronicle.events.decoder import Decoder
from chronicle.events.event import Event
from chronicle.events.values import canonical
from chronicle.language.syntax import Constant, Term, Variable

_MOST_UNREAD: Final = 256


class Probe:
    """One term of a pattern, and the field that it is matched against."""

    def __init__(self, field: Field, term: Term, variables: list[str], repeated: bool) -> None:
        self.reader: FieldReader = reader_of(field)
        self.position = variables.index(term.name) if isinstance(term, Variable) else -1
        self.optional = is_optional(term)
        self.repeated = repeated
        self.accepted = spellings(term) if isinstance(term, Constant) else None
        self.lacking = 0


def spellings(constant: Constant) -> list[object]:
    """The number 1.10 in a rule also matches a cell that spells it that way."""
    written = canonical(constant.place.text) if isinstance(constant.value, (int, float)) else constant.value
    return [constant.value] if written == constant.value else [constant.value, written]


class Subscription:
    """The entries of one pattern that its rule has not taken yet."""

    def __init__(self, pattern: Pattern, slots: list[int], scope: Scope, inbox: Inbox) -> None:
        self.pattern = pattern
        self.slots = slots  # where each of the pattern's variables stands in the scope
        self.scope = scope
        self.inbox = inbox
        self.sides = [Side(self, index, selector) for index, selector in enumerate(pattern.sides)]
        self.filters: list[Expression] = []
        # The conditions without which an entry is of no use. The sieve may keep back events that fail them.
        self.demands = pattern.filters
        # Whether other rules may have the very same entries. Then nothing may be written into them.
        self.shares = False
        self.starts: Decoder | None = None  # reads the start of interval events, if they are asked for
        self.fresh: list[Entry] = []
        # If false, a new entry can complete nothing, so it need not make the stage run.
        self.awaited = True
        # An earlier subscription to the same pattern. It does the matching, and hands its entries to its followers.
        self.twin: Subscription | None = None
        self.followers: list[Subscription] = []
        self.matched = 0
        self.bad_starts = 0
        self.has_variants = False
        self.loaded = NOTHING

    def load(self, entry: Entry) -> None:
        self.loaded = entry
        values = self.scope.values
        for position in range(len(self.slots)):
            values[self.slots[position]] = entry.values[position]

    def accept(self, entry: Entry) -> None:
        if entry.variant:
            self.has_variants = True
        if self.filters:
            self.load(entry)
            if not all_hold(self.filters, self.scope):
                return
        if self.starts is not None and not self._read_start(entry, self.starts):
            self.bad_starts += 1
            return
        inbox = self.inbox
        if not inbox.closed:
            self.fresh.append(entry)
            if self.awaited or not inbox.tidying.armed or len(self.fresh) > _MOST_UNREAD:
                inbox.schedule()

    def _read_start(self, entry: Entry, decoder: Decoder) -> bool:
        event = entry.event
        if isinstance(event, DerivedEvent):
            entry.start = event.start
        elif not isinstance(event, Change) and (start := event.written_start()) is not None:
            try:
                entry.start = decoder.time(start)
            except ValueError:
                return False
        return entry.start <= entry.time

    def drain(self) -> list[Entry]:
        """The entries since the last call, in order."""
        if not self.fresh:
            return NO_ENTRIES
        entries = self.fresh.copy()  # a new list that lived on would be work for the garbage collector
        self.fresh.clear()
        self.matched += len(entries)
        put_in_order(entries)
        for follower in self.followers:
            follower.fresh += entries
        return entries

    def leader(self) -> Subscription:
        return self.twin or self

    def spelling(self, entry: Entry, position: int) -> object:
        """A variable's value as the event has it."""
        for probe in self.sides[entry.side].probes:
            if probe.position == position:
                written, value = probe.reader.read(entry.event), entry.values[position]
                if isinstance(written, list) and canonical(written) != value:
                    return next((one for one in elements(written) if canonical(one) == value), None)
                return written
        return None

    def lacking(self) -> dict[str, int]:
        """How many events of the right type lacked each field."""
        if self.twin is not None:
            return self.twin.lacking()
        counts = {"start": self.bad_starts}
        for side in [side.leader for side in self.sides]:
            counts["args"] = counts.get("args", 0) + side.wrong_arity
            for probe in side.probes:
                unplaced = sum(
                    [route.lacking[probe.reader.field] for route in side.routes if probe is side.switched]
                )
                name = probe.reader.name or "args"
                counts[name] = counts.get(name, 0) + probe.lacking + unplaced
        return {name: count for name, count in counts.items() if count}


class Side(Listener):
    """One side of a pattern's `or`. The router tests its first constant, and it tests the rest."""

    def __init__(self, subscription: Subscription, index: int, selector: Selector) -> None:
        self.subscription = subscription
        self.index = index
        self.selector = selector
        self.arity = selector.arity or 0
        self.type = selector.type
        self.values: list[object] = [None] * len(subscription.pattern.variables)
        self.probes: list[Probe] = []
        seen: set[str] = set()
        for at, (field, term) in enumerate(selector.slots):
            # Under a name, `*` needs the field to have a value. In a position it takes anything.
            named = at >= self.arity and field.name
            if isinstance(term, Variable):
                self.probes.append(Probe(field, term, subscription.pattern.variables, term.name in seen))
                seen.add(term.name)
            elif isinstance(term, Constant) or named:
                self.probes.append(Probe(field, term, [], False))
        self.switched = next((probe for probe in self.probes if probe.accepted is not None), None)
        self.checked = [probe for probe in self.probes if probe is not self.switched]
        self.routes: list[Route] = []
        self.wrong_arity = 0
        # Equal sides of other patterns. This one matches for them all, and keeps the counts.
        self.peers: list[Side] = []
        self.leader = self

    def key_argument(self) -> int:
        """Which argument holds its rule's key, or -1."""
        wanted = self.subscription.pattern.key_position
        places = [probe.reader.position for probe in self.probes if 0 <= wanted == probe.position]
        return next((place for place in places if place >= 0), -1)

    def test_all(self) -> None:
        """No router has tested its first constant."""
        self.switched, self.checked = None, self.probes

    def listen(self, route: Route) -> None:
        self.routes.append(route)
        if self.switched is None:
            route.join(self)
        else:
            route.join(self, self.switched.reader.field, self.switched.accepted)

    def hear(self, event: Event) -> None:
        stopwatch = self.subscription.inbox.sampler.stopwatch
        if stopwatch is None:
            self._hear(event)
            return
        began: int = stopwatch.clock()
        self._hear(event)
        share = (stopwatch.clock() - began) * SAMPLED_EVERY // (len(self.peers) + 1)
        for side in [self, *self.peers]:
            stopwatch.charge(side.subscription.inbox.name, share)

    def _hear(self, event: Event) -> None:
        if self.arity:
            args = arguments(event)
            if not self.selector.declared if args is None else len(args) != self.arity:
                self.wrong_arity += 1
                return
        values = self.values
        for probe in self.checked:
            written = probe.reader.read(event)
            value = canonical(written)
            if isinstance(written, list):
                self._hear_lists(event)
                return
            if value is None and (probe.repeated or not probe.optional):
                probe.lacking += 1
                return
            if probe.repeated:
                if values[probe.position] != value:
                    return
            elif probe.position >= 0:
                values[probe.position] = value
            elif probe.accepted is not None and value not in probe.accepted:
                return
        self._accept(event, tuple(values), 0)

    def _hear_lists(self, event: Event) -> None:
        """A variable that joins takes each element in turn, and any other takes the whole list."""
        pattern = self.subscription.pattern
        repeated = [probe.position for probe in self.checked if probe.repeated]
        choices: list[list[object]] = [[None] for _ in pattern.variables]
        for probe in self.checked:
            written, at = probe.reader.read(event), probe.position
            found = distinct_values(written)
            if at >= 0 and at not in repeated and pattern.variables[at] not in pattern.joins:
                found = [] if (whole := canonical(written)) is None else [whole]
            if not found and (probe.repeated or not probe.optional):
                probe.lacking += 1
                return
            if probe.repeated:
                offered = set(found)
                choices[at] = [value for value in choices[at] if value in offered]
            elif at >= 0:
                choices[at] = found or [None]
            elif probe.accepted is not None and set(found).isdisjoint(probe.accepted):
                return
        several = max([len(some) for some in choices], default=0) > 1
        for number, values in enumerate(combinations(choices), 1):
            self._accept(event, values, number if several else 0)

    def _accept(self, event: Event, values: tuple[object, ...], variant: int) -> None:
        if isinstance(event, Share) and values[self.subscription.pattern.key_position] != event.key:
            return
        entry = Entry(event.time, event, values, self.index)
        several_types = self.type is not None and event.type != self.type
        if variant or several_types or (isinstance(event, Change) and event.listed):
            entry.variant = variant or 1
        self.subscription.accept(entry)
        for peer in self.peers:
            peer.subscription.accept(entry)
