"""The statements that uncertain events can break. Each gives the worlds in which it holds for a choice of events."""

from chronicle.engine.evaluation.checks import Neighbour
from chronicle.engine.evaluation.expressions import all_hold
from chronicle.engine.evaluation.holds import Hold
from chronicle.engine.evaluation.watch import Watch
from chronicle.engine.matching.buffer import Entry, first_from, follows
from chronicle.engine.matching.scope import Scope
from chronicle.engine.uncertain.diagram import ALL, NONE, Distribution, Worlds
from chronicle.engine.uncertain.lineage import Lineage
from chronicle.events.event import Event


class UncertainCheck:
    def __init__(self, lineage: Lineage, slot: int = -1) -> None:
        self.lineage = lineage
        self.diagram = lineage.diagram
        # The slot of the variable that it binds, or -1.
        self.slot = slot

    def outcomes(self, scope: Scope) -> Distribution:
        """By the value that it binds; under None if it binds nothing."""
        raise NotImplementedError

    def union(self, entries: list[Entry]) -> Worlds:
        return self.diagram.union([self.lineage.of(entry.event) for entry in entries])


def in_range(watch: Watch, scope: Scope) -> list[Entry]:
    """One entry for each event that may have happened there."""
    watch.bound(scope)
    entries = watch.found[watch.first : watch.last]
    if not watch.conditions and len(watch.subscription.sides) == 1:
        return entries
    suitable: dict[Event, Entry] = {}
    for entry in entries:
        if watch.conditions:
            watch.subscription.load(entry)
        if all_hold(watch.conditions, scope):
            suitable.setdefault(entry.event, entry)
    return list(suitable.values())


class UncertainCount(UncertainCheck):
    """`occurs` and `noevent`."""

    def __init__(self, lineage: Lineage, watch: Watch, least: int, most: int | None) -> None:
        super().__init__(lineage)
        self.watch = watch
        self.least = least
        self.most = most

    def outcomes(self, scope: Scope) -> Distribution:
        if not self.watch.known(scope):
            return {}
        entries = in_range(self.watch, scope)
        if len(entries) < self.least:
            return {}
        if self.most == 0:
            absent = ALL
            for entry in entries:
                absent = self.diagram.without(absent, self.lineage.of(entry.event))
            return {None: absent}
        enough = self.least if self.most is None else self.most + 1
        counts = self.diagram.count([self.lineage.of(entry.event) for entry in entries], enough)
        return {None: self.diagram.union(counts[self.least : None if self.most is None else enough])}


class UncertainNeighbour(UncertainCheck):
    """`next` and `previous`: no nearer match happened."""

    def __init__(self, lineage: Lineage, watch: Watch, neighbour: Neighbour) -> None:
        super().__init__(lineage)
        self.watch = watch
        self.neighbour = neighbour

    def outcomes(self, scope: Scope) -> Distribution:
        neighbour = self.neighbour
        anchor, chosen = scope.entries[neighbour.anchor], scope.entries[neighbour.index]
        first, last = (anchor, chosen) if neighbour.forward else (chosen, anchor)
        if not follows(last, first) or not self._suits(scope, chosen):
            return {}
        series = self.watch.series(scope)
        nearest = ALL
        for entry in series[first_from(series, first.time) : first_from(series, last.time + 1)]:
            if follows(entry, first) and follows(last, entry) and self._suits(scope, entry):
                nearest = self.diagram.without(nearest, self.lineage.of(entry.event))
        return {None: nearest}

    def _suits(self, scope: Scope, entry: Entry) -> bool:
        return not self.neighbour.conditions or self.neighbour.suits(scope, entry)


class UncertainHold(UncertainCheck):
    def __init__(self, lineage: Lineage, hold: Hold) -> None:
        super().__init__(lineage, hold.slot)
        self.hold = hold

    def outcomes(self, scope: Scope) -> Distribution:
        span, diagram = self.hold.watch.span, self.diagram
        first, high = span.first.at(scope), span.high(scope)
        outcomes: Distribution = {}
        for series in self.hold.candidates(scope):
            index = first_from(series, first + 1)
            values = self._values(scope, series[index - 1] if index else None)
            changed = self.union(series[index : first_from(series, high + 1)]) if values else NONE
            for value, worlds in values.items():
                diagram.add(outcomes, value if self.slot >= 0 else None, diagram.without(worlds, changed))
        return {value: outcomes[value] for value in sorted(outcomes, key=repr)}

    def _values(self, scope: Scope, change: Entry | None) -> Distribution:
        """Those that the attribute can have after a change, and that the statement accepts."""
        if change is None:
            default = self.hold.value_before(scope, [], 0)
            return {} if default is None else {default: ALL}
        values: Distribution = {}
        for value, worlds in self.lineage.outcomes[change.event].items():
            entry = Entry(change.time, change.event, (*change.values[:-1], value), change.side)
            if self.hold.value_before(scope, [entry], 1) is not None:
                values[value] = worlds
        return values
