"""`hold`: the past values of attributes and states."""

from chronicle.engine.evaluation.checks import Check
from chronicle.engine.evaluation.expressions import Expression, all_hold
from chronicle.engine.evaluation.watch import Watch
from chronicle.engine.matching.buffer import NO_ENTRIES, Buffer, Entry, first_from
from chronicle.engine.matching.scope import Scope
from chronicle.events.values import FALSE


class Timelines(Buffer):
    """The changes of each attribute. An entry's last two values are whose value it is, and the new value."""

    def __init__(self, keep: int, width: int, key_positions: list[int], of_state: bool) -> None:
        super().__init__(keep, [width - 2])
        self.key_positions = key_positions
        self.of_state = of_state
        self.keeps_last = True
        self.groups: dict[object, dict[object, list[Entry]]] = {}

    def add(self, entries: list[Entry]) -> None:
        super().add(entries)
        self.catch_up()

    def open(self, key: object, series: list[Entry]) -> None:
        self.index[key] = series
        self.groups.setdefault(series[0].key(self.key_positions), {})[key] = series

    def sweep(self, count: int, cutoff: int) -> None:
        """The last old change stays, since its value lasts; unless it only says that a state does not hold."""
        for at in range(count):
            values = self.log[at].values
            series = self.index.get(values[-2])
            if series is None or (old := first_from(series, cutoff)) == 0:
                continue
            del series[: old if self.of_state and series[old - 1].values[-1] == FALSE else old - 1]
            if not series:
                del self.index[values[-2]]
                self._close(values[-2], self.log[at])

    def clear(self) -> None:
        self.groups = {}
        super().clear()

    def remove_from(self, key: object, series: list[Entry], entries: list[Entry]) -> None:
        super().remove_from(key, series, entries)
        if not series:
            self._close(key, entries[0])

    def _close(self, key: object, entry: Entry) -> None:
        group = entry.key(self.key_positions)
        del self.groups[group][key]
        if not self.groups[group]:
            del self.groups[group]

    def held(self) -> int:
        return len(self.log)


class HeldTimes(Timelines):
    """The changes of a state that is true or false. Each entry's `start` is for how long it had held by then."""

    def add(self, entries: list[Entry]) -> None:
        last: dict[object, Entry] = {}
        for entry in entries:
            key = entry.values[-2]
            earlier = last.get(key) or (self.index.get(key) or [entry])[-1]
            entry.start = 0 if earlier is entry else _held_by(earlier, entry.time)
            last[key] = entry
        super().add(entries)


def _held_by(change: Entry, time: int) -> int:
    return change.start + (0 if change.values[-1] == FALSE else time - change.time)


class Duration(Expression):
    """For how long a state has held within a range, in nanoseconds."""

    def __init__(self, watch: Watch, timelines: Timelines) -> None:
        self.watch = watch
        self.timelines = timelines

    def value(self, scope: Scope) -> object:
        first, last = self.watch.span.first.at(scope), self.watch.span.last.at(scope)
        if not self.watch.known(scope):
            return None
        for series in self.timelines.groups.get(self.watch.key(scope), {}).values():
            return max(0, self._by(series, last) - self._by(series, first))
        return 0

    def _by(self, series: list[Entry], time: int) -> int:
        index = first_from(series, time)
        return _held_by(series[index - 1], time) if index else series[0].start


class Hold(Check):
    """The value is `expected`; or, with `slot`, it is bound there; or, with neither, it can be any."""

    def __init__(
        self, watch: Watch, timelines: Timelines, expected: list[Expression], slot: int, default: object
    ) -> None:
        self.watch = watch
        self.timelines = timelines
        self.expected = expected  # any of these spellings
        self.slot = slot
        self.default = default
        # Of the variable that gives `slot` its value: the new value, or else an argument.
        self.position = -1

    def candidates(self, scope: Scope) -> list[list[Entry]]:
        """The timeline of each attribute that the pattern can mean."""
        group = self.timelines.groups.get(self.watch.key(scope))
        if group is None:
            return [NO_ENTRIES]
        scope.spend(len(group))
        return list(group.values())

    def value_before(self, scope: Scope, series: list[Entry], index: int) -> object:
        """The value that the changes before `index` leave, if the statement accepts it."""
        value = series[index - 1].values[-1] if index else self.default
        if value is None or (self.default is None and self.timelines.of_state and value == FALSE):
            return None
        if self.expected and not self._is_expected(scope, value):
            return None
        if self.watch.conditions:
            if index:
                self.watch.subscription.load(series[index - 1])
            if self.slot >= 0:
                scope.values[self.slot] = value
            if not all_hold(self.watch.conditions, scope):
                return None
        return value

    def _is_expected(self, scope: Scope, value: object) -> bool:
        for expected in self.expected:
            wanted = expected.value(scope)
            if wanted == value or (isinstance(value, tuple) and wanted in value):
                return True
        return False

    def values(self, scope: Scope) -> list[object]:
        """Those that hold all through the range."""
        span = self.watch.span
        first, high = span.first.at(scope), span.high(scope)
        values = []
        for series in self.candidates(scope):
            index = first_from(series, first + 1)
            steady = index == len(series) or series[index].time > high
            if steady and (value := self.value_before(scope, series, index)) is not None:
                values.append(value if self.position < 0 else series[0].values[self.position])
        return sorted(set(values), key=repr) if len(values) > 1 else values

    def change_to(self, scope: Scope, value: object) -> Entry | None:
        """The change that gave one of its `values`. The default has none."""
        first = self.watch.span.first.at(scope)
        for series in self.candidates(scope):
            if (index := first_from(series, first + 1)) and series[index - 1].values[self.position] == value:
                return series[index - 1]
        return None

    def passes(self, scope: Scope) -> bool:
        return bool(self.values(scope))
