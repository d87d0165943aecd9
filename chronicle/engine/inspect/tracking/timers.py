"""When the timers of a key will fire if nothing changes, and how soon they could let a state start."""

from chronicle.compiler import model as m
from chronicle.engine.inspect.subjects import Subject
from chronicle.engine.inspect.tracking.situation import Key
from chronicle.engine.inspect.tracking.states import StateBoard
from chronicle.events.time import from_number
from chronicle.events.values import FALSE, TRUE
from chronicle.language.syntax import Constant, Duration, Side, Term, Timer


class Countdown:
    """A `for`, plain or in total. It counts while the state `run` holds."""

    def __init__(self, state: m.State, timer: Timer, board: StateBoard, unit: int) -> None:
        assert isinstance(timer.duration, Duration)
        self.run = _name(timer.operands[0])
        self._stretch = _name(timer.operands[-1])
        self._duration = timer.duration.nanoseconds
        self._hours = timer.hours
        self._board = board
        self._unit = unit
        # A total keeps what is left after each pause in the one other state with blocks that it reads.
        operands = (self.run, self._stretch)
        self._kept = [one.name for one in state.reads if one.name not in operands and one.bodies()]

    def is_running(self, key: Key) -> bool:
        return self._board.holds(self.run, key)

    def is_paused(self, key: Key) -> bool:
        return self._board.holds(self._stretch, key) and not self.is_running(key)

    def due(self, key: Key, resumed: int) -> int:
        """When it fires without a further break. If it is not running, it starts at `resumed`."""
        value, since = self._board.value(self.run, key)
        start = resumed if value == FALSE or since is None else since
        left = self._duration
        for name in self._kept:
            kept = self._board.value(name, key)[0]
            if isinstance(kept, (int, float)):
                left = max(0, from_number(kept, self._unit))
        return start + left if self._hours is None else self._hours.after(start, left)


class Onset:
    """How soon a state can hold: once all the `needs` of one alternative do, and then its countdown has run."""

    def __init__(
        self, name: str, needs: list[list[Onset]], countdown: Countdown | None, board: StateBoard
    ) -> None:
        self._name = name
        self._needs = needs
        self._countdown = countdown
        self._board = board

    def earliest(self, key: Key, time: int) -> int:
        if self._board.holds(self._name, key):
            return time
        ready = time
        if self._needs:
            ready = min([max([one.earliest(key, time) for one in needed]) for needed in self._needs])
        return ready if self._countdown is None else max(time, self._countdown.due(key, ready))


class Timers:
    """Those of a standing subject. `onset` is None unless every way for it to start waits for one."""

    def __init__(self, subject: Subject, board: StateBoard) -> None:
        self._board = board
        self.countdowns: list[Countdown] = []
        self._onsets: dict[str, Onset] = {}
        self.onset: Onset | None = None
        if not subject.standing:
            return
        for state in subject.parts:
            if state.name in board.places:
                self._add(state, subject.rules.unit)
        needs = [
            self._awaited([one.events[0].pattern], [one.head[at] for at in subject.positions], None)
            for one in subject.chronicles
        ]
        if subject.state is not None:
            self.onset = self._onsets.get(subject.state.name)
        elif all(needs):
            self.onset = Onset("", needs, None, board)

    def _add(self, state: m.State, unit: int) -> None:
        board, timer, places = self._board, state.timer, self._board.places[state.name]
        countdown: Countdown | None = None
        needs: list[list[Onset]] = []
        if timer is not None:
            held = _name(timer.operands[0])
            if board.places.get(held) != places:
                return
            if held in self._onsets:
                needs = [[self._onsets[held]]]
            if timer.duration is not None:
                countdown = Countdown(state, timer, board, unit)
                self.countdowns.append(countdown)
        elif not state.bodies():
            needs = [
                self._awaited(
                    [term.enter for term in terms if term.positive], one.head[: len(places)], places
                )
                for one in state.definitions
                for terms in one.formula
            ]
        # What is known late may have begun already.
        if not state.delay and all(needs) and (needs or countdown is not None):
            self._onsets[state.name] = Onset(state.name, needs, countdown, board)

    def _awaited(self, patterns: list[m.Pattern], head: list[Term], places: list[int] | None) -> list[Onset]:
        """Of the timed states that these patterns need to become true, for the key that `head` has at `places`."""
        at = {m.name_of(term): index if places is None else places[index] for index, term in enumerate(head)}
        at.pop(None, None)
        found: list[Onset] = []
        for side in [pattern.sides[0] for pattern in patterns if len(pattern.sides) == 1]:
            name = side.type or ""
            if name in self._onsets and _becomes_true(side):
                given = {field.position: at.get(m.name_of(term)) for field, term in side.slots}
                if all([given.get(index) == place for index, place in enumerate(self._board.places[name])]):
                    found.append(self._onsets[name])
        return found


def _becomes_true(side: m.Selector) -> bool:
    values = [term.value for field, term in side.slots if field.name == "new" and isinstance(term, Constant)]
    return isinstance(side.source, m.Attribute) and side.source.state and values == [TRUE]


def _name(operand: Side) -> str:
    return ".".join(operand.path or [])
