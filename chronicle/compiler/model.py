"""Compiled rules: what the passes fill in, and all that the engine reads. Times are in nanoseconds."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from zoneinfo import ZoneInfo

from chronicle.compiler.beliefs import Model, Plan
from chronicle.compiler.network import Moment, Network
from chronicle.events.time import SECOND, from_datetime, to_datetime
from chronicle.language.calendars import Calendar
from chronicle.language.diagnostics import Place
from chronicle.language.syntax import Constant, Node, Operation, Term, Timer, Variable

# Patterns


@dataclass(frozen=True)
class Field:
    """Where a value is read: under a name, or else at a position among `arity` arguments."""

    name: str | None
    position: int | None = None
    arity: int = 0


@dataclass(frozen=True)
class Attribute:
    """Makes changes. A change has the fields `args` (whose value changed), `old` and `new`."""

    type: str
    identity: tuple[Field, ...] | None = None  # None: whatever `args` holds
    value: Field = Field("value")
    state: bool = False  # rules compute it; otherwise input events set it


@dataclass(frozen=True)
class Schedule:
    """Makes the ticks of `cron`; or ticks whenever a calendar opens or closes."""

    expression: str
    zone: str
    calendar: Calendar | None = None

    def ticks_after(self, time: int) -> Iterator[int]:
        if self.calendar:
            return self.calendar.changes_after(time)
        from cronsim import CronSim

        moment = to_datetime(time - time % SECOND).astimezone(ZoneInfo(self.zone))
        # From the second pass of an hour that repeats, CronSim would go back into the first.
        return (tick for tick in map(from_datetime, CronSim(self.expression, moment)) if tick > time)


@dataclass(eq=False)
class Selector:
    """One side of a pattern."""

    type: str | None  # None for any input event
    slots: list[tuple[Field, Term]]
    arity: int | None = None  # how many `args` an event must have
    declared: bool = False  # a `message` names the positions, so `args` may be absent
    input: bool = True  # input events can match; events that rules make always can
    source: Attribute | Schedule | None = None  # where its events come from instead

    @property
    def hears_input(self) -> bool:
        """Whether input events match it, or set its attribute."""
        origin = self.source
        return self.input if origin is None else isinstance(origin, Attribute) and not origin.state


@dataclass(eq=False)
class Pattern(Node):
    sides: list[Selector]
    variables: list[str]
    keys: list[str] = field(default_factory=list)  # those that have their value before it is consulted
    joins: set[str] = field(default_factory=set)  # those that take each element of a list in turn
    filters: list[Node] = field(default_factory=list)  # the parts of `where` that need only the event
    conditions: list[Node] = field(default_factory=list)  # the rest of `where`
    lag: int = 0  # its events before watermark - lag have all come
    keep: int = 0  # its events before watermark - keep no longer matter
    key_position: int = -1  # where its rule's key stands among its variables, if the rule has one

    def key_positions(self) -> list[int]:
        """Where its keys stand among its variables."""
        return [self.variables.index(name) for name in self.keys]

    def shape(self) -> object:
        """Equal for patterns that differ only in the names of their variables, and in their `where`."""

        def place(term: Term) -> object:
            return (
                (self.variables.index(term.name), term.optional, term.name in self.joins)
                if isinstance(term, Variable)
                else (getattr(term, "value", None), term.place.text)
            )

        sides = [
            (
                side.type,
                side.source,
                side.arity,
                side.declared,
                *((at, place(term)) for at, term in side.slots),
            )
            for side in self.sides
        ]
        return (self.key_position, *sides)


@dataclass(eq=False)
class Range:
    first: Moment
    last: Moment
    after: bool = False
    through: bool = False
    count: int = 0  # if not 0, it is the last so many events up to `last`, however old
    between: bool = False  # the events of its ends' instants count too, if they arrived between those two


# Expressions are the syntax tree's variables, constants and operations, and these.


@dataclass(eq=False)
class Instant(Node):
    point: str


@dataclass(eq=False)
class Aggregate(Node):
    function: str
    variable: str | None
    pattern: Pattern
    range: Range
    others: list[str] = field(default_factory=list)  # with `variable`, the tuple that `distinct` counts
    percent: Decimal = Decimal(50)


@dataclass(eq=False)
class Lookup(Node):
    table: str
    pattern: Pattern


# Statements


@dataclass(eq=False)
class Occurrence(Node):
    """An `event`, `next` or `previous`."""

    pattern: Pattern
    point: str
    start: str | None = None  # the point at which an interval event starts
    rare: bool = False
    anchor: int | None = None  # a neighbour: the index of the event that it is nearest to
    forward: bool = True


@dataclass(eq=False)
class Test(Node):
    """A statement that is tried once the events are chosen."""

    needs: set[str] = field(default_factory=set, kw_only=True)  # variables
    binds: set[str] = field(default_factory=set, kw_only=True)
    points: set[str] = field(default_factory=set, kw_only=True)
    waits: bool = field(default=False, kw_only=True)  # an event still to come could change its outcome


@dataclass(eq=False)
class Condition(Test):
    expression: Node


class Bound(Condition):
    """A time constraint, which is a test only where the network cannot express all of it."""


@dataclass(eq=False)
class Let(Test):
    variable: str
    expression: Node


@dataclass(eq=False)
class Count(Test):
    """`occurs`, or `noevent`, for which both limits are 0."""

    least: int
    most: int | None
    pattern: Pattern
    range: Range


@dataclass(eq=False)
class Hold(Test):
    pattern: Pattern  # every change; its last two variables are whose value it is, and the new value
    value: Term
    range: Range
    before: bool
    default: object  # the value before the first change; None if that is unknown
    lists_keys: bool = False  # `value` is an argument, which takes each key that has a value


@dataclass(eq=False)
class Emit(Node):
    type: str
    slots: list[tuple[Field, Term]]
    moment: Moment


@dataclass(eq=False)
class Policy(Node):
    duration: int
    key: list[Term]
    if_text: set[str] = field(default_factory=set)  # variables of the key that count only where they are text


# Rules


@dataclass(eq=False)
class Rule(Node):
    name: str
    fingerprint: str = field(default="", kw_only=True)  # changes with anything that can change its results
    text: str = field(default="", kw_only=True)  # its own part of that
    reads: list[Rule] = field(default_factory=list, kw_only=True)
    horizon: int = field(default=0, kw_only=True)
    delay: int = field(default=0, kw_only=True)
    private: bool = field(default=False, kw_only=True)  # other rules read it, and it is in no output
    # A variable, or the position of a state's argument. See `planning/keyspaces.py`.
    key: str | int | None = field(default=None, kw_only=True)

    @property
    def file(self) -> str:
        return self.place.file

    @property
    def written_name(self) -> str:
        """For a state that the compiler made, the name of the rule that it is a part of."""
        return self.name

    def bodies(self) -> list[Chronicle]:
        raise NotImplementedError

    def patterns(self) -> Iterator[Pattern]:
        raise NotImplementedError


@dataclass(eq=False)
class Chronicle(Rule):
    head: list[Term]
    point: str | None
    kind: str = "chronicle"  # or the block of a state that it is: initiated, terminated, during or level
    alternative: int = 0  # its place among the chronicles of its name
    twin: int = 0  # tells its fingerprint from those of alternatives that are written alike
    serial: int = 0  # tells its results' ids from those of alternatives that could take the same events
    wording: str = ""  # the digest under which its serial is kept, once that was needed
    events: list[Occurrence] = field(default_factory=list)
    tests: list[Test] = field(default_factory=list)  # each after those that bind what it needs
    variables: list[str] = field(default_factory=list)  # the bound ones
    network: Network = field(default_factory=Network)
    pinned: dict[str, Moment] = field(default_factory=dict)  # free points at a known distance from another
    movable: list[str] = field(default_factory=list)  # the other free points
    time: list[Moment] = field(default_factory=list)  # a recognition's time is the latest of these
    consume: bool = False
    consume_counted: Place | None = None
    cooldown: Policy | None = None
    merge: Policy | None = None
    warmup: Policy | None = None
    meta: dict[str, object] = field(default_factory=dict)
    emits: list[Emit] = field(default_factory=list)
    ambiguous: bool = False  # two choices can take the same set of events
    recursive: bool = False  # a block that reads its own state
    settles: int = 0  # how long after its time a choice can be undecided; `merge` adds to this in `delay`
    shortcut: Chronicle | None = None  # a block with the same effect on its state, that stops at one choice

    @property
    def thinned(self) -> bool:
        return self.consume or any((self.consume_counted, self.cooldown, self.merge, self.warmup))

    def at_event(self, moment: Moment) -> Moment | None:
        """`moment` as an event's time plus an offset, if it is always that."""
        offset = 0
        while moment.variable is None and moment.point in self.pinned:
            moment, offset = self.pinned[moment.point], offset + moment.offset
        if moment.variable or all(event.point != moment.point for event in self.events):
            return None
        return Moment(moment.point, offset + moment.offset)

    def fixed_time(self) -> Moment | None:
        """The recognition's time, if one event always fixes it."""
        return self.at_event(self.time[0]) if len(self.time) == 1 else None

    def fixing(self, point: str) -> int:
        """The index of the first event that fixes a time point."""
        return next(index for index, event in enumerate(self.events) if point in (event.point, event.start))

    def first_binding(self, variable: str) -> int | None:
        """The index of the first event that has the variable. Its spelling is the variable's."""
        return next((at for at, event in enumerate(self.events) if variable in event.pattern.variables), None)

    def demands(self) -> list[Node]:
        """The conditions that a choice must meet as soon as it has its events."""
        return [test.expression for test in self.tests if isinstance(test, Condition) and not test.waits]

    def bodies(self) -> list[Chronicle]:
        return [self]

    def nodes(self) -> list[Node]:
        """Its events and tests, and everything inside them."""
        return [node for statement in (*self.events, *self.tests) for node in walk(statement)]

    def watches(self) -> list[Count | Hold | Aggregate]:
        """Everything in it that reads a range."""
        return [node for node in self._consulting() if not isinstance(node, Lookup)]

    def lookups(self) -> list[Lookup]:
        return [node for node in self._consulting() if isinstance(node, Lookup)]

    def _consulting(self) -> list[Count | Hold | Aggregate | Lookup]:
        """No filter has any of these, and filters can be long."""
        nodes = [node for statement in (*self.events, *self.tests) for node in walk(statement, False)]
        return [node for node in nodes if isinstance(node, (Count, Hold, Aggregate, Lookup))]

    def patterns(self) -> Iterator[Pattern]:
        yield from (event.pattern for event in self.events)
        yield from (watch.pattern for watch in self.watches())


@dataclass(eq=False)
class Literal(Node):
    """A term of a state's formula, as the changes that make it true and those that make it false."""

    positive: bool
    enter: Pattern
    leave: Pattern
    is_condition: bool = False  # it tests the value, which is the last variable of `enter`


@dataclass(eq=False)
class Definition(Node):
    """One `state` declaration."""

    head: list[Term]  # the arguments, then the value
    blocks: list[Chronicle]
    expires: int | None
    formula: list[list[Literal]]  # a union of intersections
    meta: dict[str, object] | None = None


@dataclass(eq=False)
class State(Rule):
    fields: list[str | None]  # the name of each argument
    definitions: list[Definition]
    hidden: bool = False  # the compiler made it, for part of a formula
    timer: Timer | None = None
    model: Model | Plan | None = None  # if set, its blocks are observations, and inference gives its values
    traced: bool = False  # it keeps the events behind each change, for a state that has `meta`

    @property
    def written_name(self) -> str:
        return self.name.partition("#")[0] if self.hidden else self.name

    @property
    def inferred_by(self) -> State | None:
        """For a hidden atom or a plan's goal, the state that runs its model."""
        return next((read for read in self.reads if isinstance(read, State) and read.model), None)

    def bodies(self) -> list[Chronicle]:
        return [block for definition in self.definitions for block in definition.blocks]

    def literals(self) -> list[Literal]:
        return [term for definition in self.definitions for terms in definition.formula for term in terms]

    def patterns(self) -> Iterator[Pattern]:
        for block in self.bodies():
            yield from block.patterns()
        for literal in self.literals():
            yield from (literal.enter, literal.leave)


def walk(root: Node, filters: bool = True) -> list[Node]:
    """A statement or expression, and everything inside it."""
    found, stack = [], [root]
    while stack:
        found.append(node := stack.pop())
        if isinstance(node, Operation):
            stack += reversed(node.operands)
        elif isinstance(node, (Constant, Variable)):
            continue
        elif isinstance(node, Pattern):
            stack += reversed([*node.filters, *node.conditions] if filters else node.conditions)
        elif isinstance(node, (Condition, Let)):
            stack.append(node.expression)
        elif isinstance(node, (Occurrence, Count, Hold, Aggregate, Lookup)):
            stack.append(node.pattern)
    return found


def counts(watch: Count | Hold | Aggregate) -> bool:
    """Whether a recognition rests on the events that it has found."""
    return watch.function != "duration" if isinstance(watch, Aggregate) else getattr(watch, "most", 0) != 0


def names(terms: list[Term]) -> list[str]:
    return [term.name for term in terms if isinstance(term, Variable)]


def name_of(term: Term | None) -> str | None:
    return term.name if isinstance(term, Variable) else None


def is_optional(term: Term) -> bool:
    return isinstance(term, Variable) and term.optional


def argument_names(rule: Rule) -> list[str | None]:
    """The variable that each argument of a rule is, or None for a constant."""
    return rule.fields if isinstance(rule, State) else list(map(name_of, rule.bodies()[0].head))
