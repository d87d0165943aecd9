"""Lays a plan out as steps: for each event, its window, its key, and the checks that it makes possible."""

from chronicle.compiler import model as m
from chronicle.compiler.passes.joins import compared, equated
from chronicle.compiler.passes.schedule import may_share
from chronicle.compiler.planning.order import Order
from chronicle.engine.evaluation.checks import Check, Neighbour
from chronicle.engine.matching.assembly import Parts
from chronicle.engine.matching.buffer import Buffer, Entry, same_event
from chronicle.engine.matching.narrowing import CountNarrowing, HoldNarrowing, Window, narrowings
from chronicle.engine.matching.scope import Scope
from chronicle.engine.matching.shortlist import Shortlist
from chronicle.engine.routing.subscription import Subscription
from chronicle.events.time import INFINITY


class Tie:
    """An edge of the minimal network: a point lies between `low` and `high` after a known one."""

    def __init__(self, index: int, start: bool, low: int, high: int) -> None:
        self.index = index
        self.start = start
        self.low = low
        self.high = high

    def origin(self, scope: Scope) -> int:
        entry = scope.entries[self.index]
        return entry.start if self.start else entry.time


def window_from(ties: list[Tie], scope: Scope) -> tuple[int, int]:
    """The earliest and the latest time that the ties allow, given the events in the scope. It needs one tie or more."""
    tie = ties[0]
    origin = tie.origin(scope)
    low, high = origin + tie.low, origin + tie.high
    for at in range(1, len(ties)):
        tie = ties[at]
        origin = tie.origin(scope)
        low, high = max(low, origin + tie.low), min(high, origin + tie.high)
    return low, high


class Step(Window):
    """Fills one event of a chronicle. `index` is that event's place in the order written."""

    def __init__(self, index: int, parts: Parts, earlier: list[Step], known: set[str]) -> None:
        super().__init__()
        chronicle, filled = parts.chronicle, [step.index for step in earlier]
        event, pattern = chronicle.events[index], chronicle.events[index].pattern
        self.index: int = index
        self.subscription: Subscription = parts.events[index]
        self.lag = pattern.lag
        self.key_position = pattern.key_position
        # Whether its events start new instances.
        self.opens = not earlier
        self.neighbour: Neighbour | None = parts.neighbours.get(index)
        keys = pattern.keys if self.neighbour else [name for name in pattern.variables if name in known]
        self.positions = [pattern.variables.index(name) for name in keys]
        self.key_slots = [parts.slot(name) for name in keys]
        for own, other in [] if self.neighbour else _equated(chronicle, pattern.variables, known):
            self.positions.append(pattern.variables.index(own))
            self.key_slots.append(parts.slot(other))
        self.joined = [at for at, name in enumerate(pattern.variables) if name in known and name not in keys]
        self.loads = [at for at, name in enumerate(pattern.variables) if name not in known]
        self.ties = _ties(chronicle, filled, event.point)
        self.start_ties = _ties(chronicle, filled, event.start) if event.start else []
        if event.start:
            self.start_ties.append(Tie(index, False, *chronicle.network.window(event.point, event.start)))
        self.filled = filled
        self.rivals = [at for at in filled if may_share(chronicle.events[at].pattern, pattern)]
        self.absences: list[CountNarrowing] = []
        self.holds: list[HoldNarrowing] = []
        self.checks: list[Check] = []
        self.width = min([tie.high - tie.low for tie in self.ties], default=0)
        self.buffer = Buffer(pattern.keep, self.positions)
        # False if it shares the buffer of an earlier step, which has the same entries under the same key.
        self.stores = True
        for step in earlier:
            if step.subscription.leader() is self.subscription.leader() and step.positions == self.positions:
                self.buffer, self.stores = step.buffer, False
                self.buffer.keep = max(self.buffer.keep, pattern.keep)
        if self.neighbour is not None:
            self.neighbour.buffer = self.buffer
        # The instances that wait for this event, in order of their deadlines.
        self.waiting = Buffer(pattern.lag, self.key_slots)
        self.shortlist: Shortlist | None = None
        # The same among the instances that wait, whose values are in slots.
        self.waiting_shortlist: Shortlist | None = None
        self.compared_slot = self.compared_position = 0
        unkeyed = [name for at, name in enumerate(pattern.variables) if at not in self.positions]
        if not self.neighbour and (comparison := compared(chronicle.demands(), unkeyed, known)):
            self.compared_slot = parts.slot(comparison.other)
            self.compared_position = pattern.variables.index(comparison.own)
            self.shortlist = Shortlist(self.buffer, self.compared_position, comparison)
            self.waiting_shortlist = Shortlist(self.waiting, self.compared_slot, comparison)
        self.newly_waiting: list[Entry] = []
        # Whether window propagation has confined the window to between `floor` and `ceiling`.
        self.capped = False
        self.floor = 0
        self.ceiling = 0

    def next(self, series: list[Entry], index: int, scope: Scope) -> int:
        """The first index from `index` on whose entry is worth trying."""
        if self.shortlist is None:
            return index
        return self.shortlist.next(series, index, scope.values[self.compared_slot])

    def next_waiting(self, waiting: list[Entry], index: int, offered: Entry) -> int:
        if self.waiting_shortlist is None:
            return index
        return self.waiting_shortlist.next(waiting, index, offered.values[self.compared_position])

    def open_window(self, scope: Scope) -> None:
        """Set `low` and `high` to when this event may happen, given those that the scope has."""
        low, high = window_from(self.ties, scope)
        if self.capped:
            low, high = max(low, self.floor), min(high, self.ceiling)
        self.low, self.high = low, high
        for absence in self.absences:
            absence.narrow(self, scope)
        for hold in self.holds:
            hold.narrow(self, scope)

    def take(self, entry: Entry, scope: Scope) -> bool:
        """Put an entry of the right key and window in the scope, and tell whether the instance lives on."""
        # One event cannot fill two steps. If it has several types, any earlier step may have taken it.
        for rival in self.filled if entry.variant else self.rivals:
            if same_event(scope.entries[rival], entry):
                return False
        scope.entries[self.index] = entry
        slots = self.subscription.slots
        for position in self.joined:
            if scope.values[slots[position]] != entry.values[position]:
                return False
        for position in self.loads:
            scope.values[slots[position]] = entry.values[position]
        for tie in self.start_ties:
            if not tie.low <= entry.start - tie.origin(scope) <= tie.high:
                return False
        for check in self.checks:  # noqa: SIM110 (a loop compiles to faster code)
            if not check.passes(scope):
                return False
        return True


def lay_out(parts: Parts, order: Order) -> list[Step]:
    chronicle = parts.chronicle
    tests = [test for test in chronicle.tests if not test.waits]
    waiting = dict(parts.early)
    # The variables and the time points that the steps so far give a value.
    known: set[str] = set()
    fixed: set[str] = set()
    steps: list[Step] = []
    for index in order:
        event = chronicle.events[index]
        step = Step(index, parts, steps, known)
        step.absences, step.holds = narrowings(parts, event.point, known, fixed)
        known = known | set(event.pattern.variables)
        fixed = fixed | {
            point for point in (event.point, event.start) if point and chronicle.fixing(point) == index
        }
        for test in list(tests):
            if test.needs <= known and test.points <= fixed:
                step.checks.append(parts.checks[test])
                known |= test.binds
                tests.remove(test)
        for test in list(waiting) if index != order[-1] else []:
            if test.needs <= known and test.points <= fixed:
                step.checks.append(waiting.pop(test))
        steps.append(step)
    return steps


def _equated(chronicle: m.Chronicle, own: list[str], known: set[str]) -> list[tuple[str, str]]:
    """Joins that are written as conditions, `?a = ?b`: each of an event's new variables, and the known one."""
    conditions = [test.expression for test in chronicle.tests if isinstance(test, m.Condition)]
    pairs = [pair for condition in conditions if (pair := equated(condition))]
    return [
        (a, b)
        for pair in pairs
        for a, b in (pair, (pair[1], pair[0]))
        if a in own and a not in known and b in known
    ]


def _ties(chronicle: m.Chronicle, filled: list[int], point: str) -> list[Tie]:
    """The edges from the filled events to `point`, without those that the others imply."""
    window = chronicle.network.window
    ends = [
        (at, end) for at in filled for end in (chronicle.events[at].point, chronicle.events[at].start) if end
    ]
    for end in list(ends):
        paths = [(window(end[1], other[1]), window(other[1], point)) for other in ends if other != end]
        low, high = window(end[1], point)
        low_implied = low == -INFINITY or any(first[0] + second[0] >= low for first, second in paths)
        high_implied = high == INFINITY or any(first[1] + second[1] <= high for first, second in paths)
        if paths and low_implied and high_implied:
            ends.remove(end)
    return [Tie(at, end != chronicle.events[at].point, *window(end, point)) for at, end in ends]
