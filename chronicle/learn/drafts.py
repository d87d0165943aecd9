"""A rule while it is being learnt: events, and literals about them. Durations are in nanoseconds."""

from msgspec import Struct
from msgspec.structs import replace

Value = str | int | float
Point = tuple[int, bool]  # a step, and whether its start is meant rather than its time
ANCHOR: Point = (0, False)


class _Part(Struct, frozen=True, tag=True, tag_field="part", array_like=True):
    pass


class Symbol(_Part, frozen=True):
    """A kind of event: any event, those of a type, or those that also have one value in a field."""

    type: str | None = None
    field: str | None = None
    value: Value | None = None


ANY = Symbol()


class Step(_Part, frozen=True):
    symbol: Symbol
    offset: int = 0  # how long after the first step it usually comes; this orders the text
    origin: int | None = None  # it is the `previous` or `next` one from this step
    forward: bool = False


class Gap(_Part, frozen=True):
    """`low <= later - earlier <= high`. None is no limit."""

    earlier: Point
    later: Point
    low: int | None
    high: int | None

    def reversed(self) -> Gap:
        """The same limits, from the other end."""
        return Gap(self.later, self.earlier, self.high and -self.high, self.low and -self.low)


class Count(_Part, frozen=True):
    """How many events lie between `first - before` and `last + beyond`, leaving out both points."""

    symbol: Symbol
    first: Point
    last: Point
    least: int
    most: int | None
    before: int = 0
    beyond: int = 0
    also: tuple[Symbol, ...] = ()  # types that are counted with that of `symbol`


class Within(_Part, frozen=True):
    step: int
    field: str
    low: float | None
    high: float | None


class Among(_Part, frozen=True):
    step: int
    field: str
    values: tuple[Value, ...]
    negated: bool = False


Literal = Gap | Count | Within | Among


class Written(_Part, frozen=True):
    """A chronicle that a person wrote. Its events are a draft's first steps, and its text stays."""

    text: str  # without the closing brace
    points: tuple[str, ...]
    key: tuple[str, ...]  # its variables for the key


class Draft(_Part, frozen=True):
    steps: tuple[Step, ...]
    literals: tuple[Literal, ...] = ()
    delay: int | None = 0  # it is dated this long after its first step; None for when its story ends
    longest: int = 0  # the limit on an event's duration, where a literal reads its start
    written: Written | None = None

    @property
    def size(self) -> float:
        """What it costs to read. Each step brings one literal with it, the gap that ties it in."""
        extras = sum(0.15 * (step.origin is not None) + 0.1 * bool(step.symbol.field) for step in self.steps)
        lists = sum(0.3 * (len(one.values) - 1) for one in self.literals if isinstance(one, Among))
        counts = [one for one in self.literals if isinstance(one, Count)]
        spacings = sum(map(self.is_spaced, range(len(self.steps))))
        return len(self.literals) + extras + lists + 0.2 * len(counts) - 0.9 * spacings

    def is_spaced(self, step: int) -> bool:
        """Whether it is a neighbour at some number of events from its origin."""
        ends = {step, self.steps[step].origin}
        return any(
            isinstance(one, Count) and one.symbol == ANY and {one.first[0], one.last[0]} == ends
            for one in self.literals
        )

    def adding(self, *literals: Literal, step: Step | None = None) -> Draft:
        """A new literal takes the place of one about the same thing."""
        subjects = set(map(subject, literals))
        kept = [one for one in self.literals if subject(one) not in subjects]
        return replace(self, steps=self.steps + ((step,) if step else ()), literals=(*kept, *literals))

    def without(self, literal: Literal) -> Draft:
        return replace(self, literals=tuple(one for one in self.literals if one != literal))

    def without_step(self, index: int) -> Draft:
        def moved(step: int) -> int:
            return step - (step > index)

        def renumbered(one: Literal) -> Literal:
            if isinstance(one, (Within, Among)):
                return replace(one, step=moved(one.step))
            ends = ("earlier", "later") if isinstance(one, Gap) else ("first", "last")
            places = zip(ends, points_of(one), strict=True)
            return replace(one, **{end: (moved(step), start) for end, (step, start) in places})

        steps = [step for at, step in enumerate(self.steps) if at != index]
        literals = [one for one in self.literals if all(step != index for step, _ in points_of(one))]
        return replace(
            self,
            steps=tuple(
                one if one.origin is None else replace(one, origin=moved(one.origin)) for one in steps
            ),
            literals=tuple(map(renumbered, literals)),
        )


def points_of(literal: Literal) -> tuple[Point, ...]:
    if isinstance(literal, Gap):
        return literal.earlier, literal.later
    return (literal.first, literal.last) if isinstance(literal, Count) else ((literal.step, False),)


def subject(literal: Literal) -> tuple[object, ...]:
    """What a literal limits, apart from its limits."""
    if isinstance(literal, Gap):
        return tuple(sorted(points_of(literal)))
    if isinstance(literal, Count):
        window = (bool(literal.before), bool(literal.beyond), literal.before and literal.most is None)
        return literal.symbol, literal.first, literal.last, window
    return type(literal), literal.step, literal.field
