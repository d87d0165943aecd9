"""Statements, chronicles and states as plain data. `str` of each is its spelling in a rule file."""

from decimal import Decimal

from .terms import (
    OO,
    Atom,
    Attribute,
    Duration,
    Op,
    Pattern,
    Point,
    Range,
    Timer,
    Var,
    Working,
    every,
    listed,
    node,
    operand,
    spell,
)


def block(statements):
    lines = "\n".join(map(str, statements)).splitlines()
    return "{\n" + "".join(f"  {line}\n" for line in lines) + "}"


@node
class Event:
    """`event`, over an interval if it has a `since`; or `next` or `previous` from the event at `anchor`."""

    pattern: Pattern
    since: Point | None
    at: Point
    keyword: str = "event"
    anchor: Point | None = None

    def __str__(self):
        when = f"({self.since}, {self.at})" if self.since else str(self.at)
        if self.anchor:
            when += f", {'after' if self.keyword == 'next' else 'before'} {self.anchor}"
        return f"{self.keyword}({self.pattern}, {when})"


@node
class Occurs:
    least: int
    most: int | Decimal
    pattern: Pattern
    range: Range

    def __str__(self):
        if self.most == 0:
            return f"noevent({self.pattern}, {self.range})"
        limits = listed([self.least, self.most])
        return f"occurs({limits if self.least % 2 else f'({limits})'}, {self.pattern}, {self.range})"


@node
class Is:
    """An attribute or a state has a value. None is a value left out."""

    attribute: Attribute
    value: object = None

    def __str__(self):
        return str(self.attribute) + ("" if self.value is None else f":{spell(self.value)}")


@node
class Hold:
    fact: object  # an `Is`, or any other formula
    when: Range | Point
    before: bool = False
    movable_start: bool = False
    members: tuple = ()  # variables of the head, which take each key

    @property
    def reads_variables(self):
        """Whether it compares with a value of the chronicle's own."""
        return any(isinstance(test.right, Var) for test in every(Op, self.fact))

    def __str__(self):
        return f"hold({self.fact}, {'before ' * self.before}{self.when})"


@node
class Gap:
    """Bounds on `later - earlier`. `style` only changes the spelling."""

    later: Point
    earlier: Point
    low: Decimal
    high: Decimal
    low_open: bool = False
    high_open: bool = False
    style: str = "square"

    def __str__(self):
        if self.style == "compared":
            return "; ".join(self.comparisons())
        left, right = "()" if self.style == "round" else "]["
        left = left if self.low_open or self.low == -OO else "["
        right = right if self.high_open or self.high == OO else "]"
        ends = [Duration(x) if self.style == "round" and 0 < x < OO else x for x in (self.low, self.high)]
        return f"{self.later} - {self.earlier} in {left}{listed(ends)}{right}"

    def comparisons(self):
        if self.low == self.high:
            yield f"{self.later} = {self.earlier if self.earlier.shift else Point(self.earlier.name, self.low)}"
            return
        if self.low > -OO:
            yield f"{self.later} {'>' if self.low_open else '>='} {Point(self.earlier.name, self.low)}"
        if self.high < OO:
            yield f"{self.later} - {self.earlier} {'<' if self.high_open else '<='} {spell(self.high)}"


@node
class Allen:
    first: tuple
    relation: str
    second: tuple

    def __str__(self):
        return f"allen(({listed(self.first)}) {self.relation} ({listed(self.second)}))"


@node
class Let:
    variable: Var
    expression: object

    def __str__(self):
        return f"let {self.variable} = {self.expression}"


@node
class Lookup:
    pattern: Pattern
    negated: bool = False

    def __str__(self):
        return f"{'not ' * self.negated}lookup({self.pattern})"


@node
class Policy:
    keyword: str
    seconds: Decimal | None = None
    per: Var | None = None

    def __str__(self):
        words = [self.seconds, self.per and "per", self.per]
        return " ".join([self.keyword, *(spell(word) for word in words if word is not None)])


@node
class Emit:
    atom: Atom
    at: Point

    def __str__(self):
        return f"when recognized {{ emit event({self.atom}, {self.at}) }}"


@node
class Chronicle:
    head: Atom
    body: tuple
    at: Point | None = None
    policies: tuple = ()
    emits: tuple = ()

    def __str__(self):
        at = f"({self.at})" if self.at else ""
        return f"chronicle {self.head}{at} {block(self.body + self.policies + self.emits)}"


@node
class Block:
    keyword: str
    body: tuple

    def __str__(self):
        return f"{self.keyword} {block(self.body)}"


@node
class All:
    some: Is
    each: Is

    def __str__(self):
        return f"all({self.some}, {self.each})"


def lasting(formula):
    """Brackets only where they are needed, so that precedence is tried too."""
    return operand(formula) if isinstance(formula, Timer) else str(formula)


@node
class For(Timer):
    inner: object
    seconds: Decimal | Working

    def __str__(self):
        return f"{lasting(self.inner)} for {spell(self.seconds)}"


@node
class Total(Timer):
    inner: object
    seconds: Decimal
    during: object

    def __str__(self):
        return f"{lasting(self.inner)} for {spell(self.seconds)} in total while {lasting(self.during)}"


@node
class Until(Timer):
    start: object
    end: object

    def __str__(self):
        sides = self.start, self.end
        return " until ".join(operand(side) if isinstance(side, Until) else str(side) for side in sides)


@node
class State:
    """One definition of a state: by `blocks`, or by a `formula`."""

    head: Atom
    value: object = None
    blocks: tuple = ()
    expires: Decimal | None = None
    formula: object = None
    has_meta: bool = False

    def __str__(self):
        keys = "".join(f" {{{key}}}" for key in self.head.args)
        return self.definition() + f' meta {{ text = "of{keys}", tags = {{x, y}} }}' * self.has_meta

    def definition(self):
        head = f"state {Is(Attribute(self.head), self.value)}"
        if self.formula:
            return f"{head} = {self.formula}"
        return (
            f"{head} {block([*self.blocks, *([f'expires {spell(self.expires)}'] if self.expires else [])])}"
        )
