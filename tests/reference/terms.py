"""Patterns, ranges and expressions as plain data. `str` of each is its spelling in a rule."""

import json
from dataclasses import dataclass
from decimal import Decimal

node = dataclass(frozen=True)
OO = Decimal("Infinity")


def walk(tree):
    """`tree` and every node below it, in the order written."""
    if isinstance(tree, tuple):
        return [found for branch in tree for found in walk(branch)]
    if not hasattr(tree, "__match_args__"):
        return []
    if "below" not in vars(tree):  # nodes never change, and brute force asks again and again
        vars(tree)["below"] = walk(tuple(getattr(tree, name) for name in tree.__match_args__))
    return [tree, *tree.below]


def every(kind, tree):
    return [found for found in walk(tree) if isinstance(found, kind)]


def variables(tree):
    return {variable.name for variable in every(Var, tree)}


class Named:
    """A value that the rules give a name, with `const`."""

    __match_args__ = ()

    @property
    def name(self):
        return "C_" + self.spelling.replace(".", "_")


class NamedNumber(Named, Decimal):
    @property
    def spelling(self):
        return spell(Decimal(self))


class NamedWord(Named, str):
    @property
    def spelling(self):
        return str(self)


def spell(term):
    if isinstance(term, Named):
        return term.name
    if isinstance(term, bool):
        return json.dumps(term)
    if isinstance(term, str) and not term.isidentifier():
        return f'"{term}"'
    if isinstance(term, Decimal):
        return f"{term.normalize():f}".replace("Infinity", "oo")
    return str(term)


def listed(terms):
    return ", ".join(map(spell, terms))


def operand(term):
    if isinstance(term, str) and not isinstance(term, Named):
        return f'"{term}"'
    return f"({term})" if isinstance(term, (Op, Not, In, Timer)) else spell(term)


class Timer:
    """A formula that binds more loosely than any operator."""


@node
class Var:
    name: str
    optional: bool = False

    def __str__(self):
        return "?" * (1 + self.optional) + self.name


@node
class Anything:
    def __str__(self):
        return "*"


ANY = Anything()


@node
class Atom:
    """A type with positions, or with fields as (path, term) pairs, or with neither."""

    type: str | Anything
    args: tuple = ()
    fields: tuple = ()

    def __str__(self):
        inside = listed(self.args) or ", ".join(f"{path}={spell(term)}" for path, term in self.fields)
        return spell(self.type) + (f"[{inside}]" if inside else "")


@node
class Cron:
    minutes: int

    def __str__(self):
        return f'cron["*/{self.minutes} * * * *", "Europe/Paris"]'


@node
class Attribute:
    atom: Atom
    field: str | None = None

    def __str__(self):
        return f"{self.atom}.{self.field}" if self.field else str(self.atom)


@node
class Change:
    attribute: Attribute
    old: object
    new: object

    def __str__(self):
        return f"{self.attribute}:({listed([self.old, self.new])})"


@node
class Pattern:
    sides: tuple
    where: object = None

    def __str__(self):
        return " or ".join(map(str, self.sides)) + (f" where {self.where}" if self.where else "")


@node
class Duration:
    seconds: Decimal

    def __str__(self):
        return f"{spell(self.seconds * 1000)}ms"


@node
class Working:
    """Seconds, or days, of a calendar."""

    amount: Decimal | int
    calendar: object
    in_days: bool = False

    def __str__(self):
        return f"{spell(self.amount)} {'days ' * self.in_days}of {self.calendar.name}"


@node
class Point:
    """A time point, `start` or `end`, moved by `shift`: seconds, or else `sign` times what it comes to."""

    name: str
    shift: Decimal | Var | Working = Decimal(0)
    sign: int = 1

    def __str__(self):
        if isinstance(self.shift, (Var, Working, Named)):
            return f"{self.name} {'+' if self.sign > 0 else '-'} {spell(self.shift)}"
        if self.shift:
            return f"{self.name} {'+' if self.shift > 0 else '-'} {spell(abs(self.shift))}"
        return self.name


@node
class Range:
    low: Point
    high: Point
    after: bool = False
    through: bool = False

    def __str__(self):
        return f"({'after ' * self.after}{self.low}, {'through ' * self.through}{self.high})"


@node
class Between(Range):
    """Its ends are the points of two events."""

    def __str__(self):
        return f"between({self.low}, {self.high})"


@node
class LastEvents:
    """Up to `high`, which a formula leaves out."""

    count: int
    high: Point | None = None
    through: bool = False

    def __str__(self):
        last = f"last {self.count} events"
        return f"({last}, {'through ' * self.through}{self.high})" if self.high else last


@node
class Last:
    seconds: Decimal

    def __str__(self):
        return f"last {spell(self.seconds)}"


@node
class Op:
    left: object
    op: str
    right: object

    def __str__(self):
        return f"{operand(self.left)} {self.op} {operand(self.right)}"


@node
class Not:
    inner: object

    def __str__(self):
        return f"not {operand(self.inner)}"


@node
class In:
    """Membership of a set of constants, which `domain` may name, or of the list in a variable."""

    item: object
    among: tuple | Var
    negated: bool = False
    domain: str | None = None

    def __str__(self):
        among = self.among if isinstance(self.among, Var) else self.domain or f"{{{listed(self.among)}}}"
        return f"{spell(self.item)} {'not ' * self.negated}in {among}"


@node
class Call:
    function: str
    args: tuple

    def __str__(self):
        return f"{self.function}({', '.join(map(operand, self.args))})"


@node
class Aggregate:
    function: str
    of: Var | tuple | None
    pattern: Pattern
    range: Range | Last | LastEvents
    percent: int | None = None

    def __str__(self):
        of = f"({listed(self.of)})" if isinstance(self.of, tuple) else self.of
        parts = [self.percent, of, self.pattern, self.range]
        return f"{self.function}({', '.join(str(part) for part in parts if part is not None)})"


@node
class KeyCount:
    term: object

    def __str__(self):
        return f"count({self.term})"


@node
class TimeIn:
    formula: object
    range: Range

    def __str__(self):
        return f"duration({self.formula}, {self.range})"
