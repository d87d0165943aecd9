"""The syntax tree: what a rule file says, before any name is resolved."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from chronicle.language import calendars
from chronicle.language.diagnostics import Place


@dataclass(eq=False)
class Node:
    place: Place


# Terms and expressions


@dataclass(eq=False)
class Variable(Node):
    name: str
    optional: bool = False


class Anything(Node):
    """`*`, or a lone `?`."""


@dataclass(eq=False)
class Constant(Node):
    value: object  # canonical


@dataclass(eq=False)
class Number(Node):
    value: Decimal


@dataclass(eq=False)
class Duration(Node):
    nanoseconds: int


@dataclass(eq=False)
class Name(Node):
    """A bare word in an expression: a time point, a constant or a domain."""

    text: str


@dataclass(eq=False)
class Operation(Node):
    """An operator or a function, and what it applies to."""

    operator: str
    operands: list[Node]


@dataclass(eq=False)
class Range(Node):
    first: Node
    last: Node
    after: bool
    through: bool
    count: Node | None = None  # instead of a first end: so many events before the last
    between: bool = False  # the ends are events, and ties go by arrival


@dataclass(eq=False)
class LastEvents(Node):
    count: Node


@dataclass(eq=False)
class WorkingTime(Node):
    """`4h of office`, or `3 days of office`."""

    amount: Node
    calendar: Name
    in_days: bool


Term = Variable | Anything | Constant


# Patterns


ALL_FIELDS = "*"


@dataclass(eq=False)
class Argument(Node):
    field: str | None
    term: Term


@dataclass(eq=False)
class Side(Node):
    """One alternative of a pattern."""

    path: list[str] | None  # None for `*`
    arguments: list[Argument]
    value_field: str | None = None
    values: tuple[Term, ...] = ()  # after the colon: a value, or the old and the new one
    schedule: calendars.Calendar | None = None  # the compiler's own: it stands for the calendar's ticks


@dataclass(eq=False)
class Pattern(Node):
    sides: list[Side]
    where: Node | None = None


@dataclass(eq=False)
class Aggregate(Node):
    function: str
    variable: Variable | None
    pattern: Pattern
    range: Node  # a Range, a LastEvents, or the duration after `last`
    others: list[Variable] = field(default_factory=list)  # `distinct` can count tuples
    percent: Node | None = None


@dataclass(eq=False)
class Lookup(Node):
    pattern: Pattern


@dataclass(eq=False)
class KeyCount(Node):
    """`count(STATE)` in a formula."""

    state: Side


@dataclass(eq=False)
class Reading(Node):
    """A `hold` of a whole formula, or the `duration` of one."""

    formula: Node
    when: Node
    is_hold: bool
    before: bool = False


# Statements


@dataclass(eq=False)
class Event(Node):
    pattern: Pattern
    when: Node
    rare: bool = False
    anchor: Name | None = None  # for `next` and `previous`
    forward: bool = True


@dataclass(eq=False)
class Occurs(Node):
    least: Node
    most: Node
    pattern: Pattern
    range: Range


@dataclass(eq=False)
class Hold(Node):
    pattern: Pattern
    when: Node
    before: bool


@dataclass(eq=False)
class Let(Node):
    variable: Variable
    value: Node


@dataclass(eq=False)
class Assertion(Node):
    condition: Node


@dataclass(eq=False)
class Policy(Node):
    kind: str
    duration: Node | None = None
    key: list[Variable] = field(default_factory=list)


@dataclass(eq=False)
class Meta(Node):
    name: str
    value: Constant | list[Constant]


@dataclass(eq=False)
class Emit(Node):
    pattern: Pattern
    when: Node


class Action(Node):
    """Something other than `emit` under `when recognized`."""


# Declarations


@dataclass(eq=False)
class Head(Node):
    name: str
    arguments: list[Term]
    point: Name | None = None
    value: Term | None = None


@dataclass(eq=False)
class Chronicle(Node):
    head: Head
    body: list[Node]
    private: bool = False
    uses: list[Place] = field(default_factory=list)  # the constants and calendars that were put into it


@dataclass(eq=False)
class Timer(Node):
    """What a hidden state was made for: `for`, `total`, `until` or `until not`. The operands are hidden states."""

    kind: str
    operands: list[Side]
    duration: Node | None
    calendar: Name | None = None  # a total counts only its working time
    hours: calendars.Calendar | None = None  # what that name stands for


@dataclass(eq=False)
class Block(Node):
    kind: str
    body: list[Node]
    weight: Node | None = None


@dataclass(eq=False)
class State(Node):
    head: Head
    blocks: list[Block]
    expires: Node | None
    formula: Node | None
    hidden: bool = False  # the compiler made it
    private: bool = False
    meta: list[Meta] | None = None
    timer: Timer | None = None
    parameters: list[Parameter] = field(default_factory=list)  # only a weighted state has any
    model: Any = None  # the compiler's own: the model or plan that this state runs
    uses: list[Place] = field(default_factory=list)


@dataclass(eq=False)
class Const(Node):
    name: str
    value: Node


@dataclass(eq=False)
class Calendar(Node):
    name: str
    title: Place
    hours: calendars.Calendar


@dataclass(eq=False)
class Domain(Node):
    name: str
    values: list[Constant]


@dataclass(eq=False)
class Message(Node):
    name: str
    fields: list[str]
    conditions: list[Node]
    attribute: bool


# Models and plans


@dataclass(eq=False)
class Parameter(Node):
    """Such as `step 1d`. Inertia is the parameters `on` and `off`."""

    name: str
    value: Node


@dataclass(eq=False)
class Atom(Node):
    head: Head
    values: list[Constant] | None = None
    source: Node | None = None  # of a `seen` atom: a pattern, or the formula of a `hold`


@dataclass(eq=False)
class Claim(Node):
    """An atom in a weighted formula."""

    head: Head
    previous: bool


@dataclass(eq=False)
class Weighted(Node):
    weight: Node
    formula: Node


@dataclass(eq=False)
class Individuals(Node):
    variables: list[Variable]
    table: str


@dataclass(eq=False)
class Way(Node):
    """One alternative of a goal or a subplan."""

    share: Node | None
    parts: list[Pattern]


@dataclass(eq=False)
class Subplan(Node):
    name: str
    ways: list[Way]
    goal: bool = False
    share: Node | None = None


@dataclass(eq=False)
class Model(Node):
    name: str
    head: Head
    body: list[Node]
    uses: list[Place] = field(default_factory=list)


class Plan(Model):
    """Its body has subplans, where a model's has atoms and formulas."""


def declared_name(declaration: Node) -> str:
    if isinstance(declaration, (Chronicle, State)):
        return declaration.head.name
    assert isinstance(declaration, (Const, Calendar, Domain, Message, Model))
    return declaration.name
