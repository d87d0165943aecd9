"""A rule while it is being learnt: events, and literals about them. Durations are in nanoseconds."""

from msgspec import Struct
from msgspec.structs import replace

Value = str | int | float
# A time point: the index of a step, and whether it is that event's start rather than its time.
Point = tuple[int, bool]
ANCHOR: Point = (0, False)


class _Part(Struct, frozen=True, tag=True, tag_field="part", array_like=True):
    """A part of a draft. Its tag is saved in the summaries of rule files, so it must never change."""


class Symbol(_Part, frozen=True):
    """A kind of event: any event, those of a type, or those that also have one value in a field."""

    type: str | None = None
    field: str | None = None
    value: Value | None = None


ANY = Symbol()


class DraftStep(_Part, frozen=True, tag="Step"):
    symbol: Symbol
    # How long after the first step it usually comes. This orders the statements in the rule's text.
    offset: int = 0
    # If set, this step is the `previous` or `next` event from the step of that index.
    origin: int | None = None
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


class EventCount(_Part, frozen=True, tag="Count"):
    """How many events lie between `first - before` and `last + beyond`, leaving out both points."""

    symbol: Symbol
    first: Point
    last: Point
    least: int
    most: int | None
    before: int = 0
    beyond: int = 0
    # More types, which are counted together with `symbol`.
    also: tuple[Symbol, ...] = ()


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


Literal = Gap | EventCount | Within | Among


class UserRule(_Part, frozen=True, tag="Written"):
    """A chronicle that a person wrote. Its events are a draft's first steps, and its text stays."""

    text: str  # without the closing brace
    points: tuple[str, ...]
    key: tuple[str, ...]  # its variables for the key


class Draft(_Part, frozen=True):
    steps: tuple[DraftStep, ...]
    literals: tuple[Literal, ...] = ()
    # A recognition's time is this long after its first step. None leaves the time to the language's default.
    delay: int | None = 0
    longest: int = 0  # the limit on an event's duration, where a literal reads its start
    written: UserRule | None = None

    @property
    def written_steps(self) -> int:
        """How many of the steps are the events of the user's rule."""
        return len(self.written.points) if self.written else 0

    @property
    def size(self) -> float:
        """How complex the draft is, roughly in literals. A step costs one: the gap that ties it to the others."""
        extras = sum(0.15 * (step.origin is not None) + 0.1 * bool(step.symbol.field) for step in self.steps)
        lists = sum(0.3 * (len(one.values) - 1) for one in self.literals if isinstance(one, Among))
        counts = [one for one in self.literals if isinstance(one, EventCount)]
        spacings = sum(map(self.is_spaced, range(len(self.steps))))
        return len(self.literals) + extras + lists + 0.2 * len(counts) - 0.9 * spacings

    def is_spaced(self, step: int) -> bool:
        """Whether the step is tied to its origin by a count of the events between them."""
        ends = {step, self.steps[step].origin}
        return any(
            isinstance(one, EventCount) and one.symbol == ANY and {one.first[0], one.last[0]} == ends
            for one in self.literals
        )

    def adding(self, *literals: Literal, step: DraftStep | None = None) -> Draft:
        """The draft with more literals. Each replaces any literal that has the same `subject`."""
        subjects = set(map(subject, literals))
        kept = [one for one in self.literals if subject(one) not in subjects]
        return replace(self, steps=self.steps + ((step,) if step else ()), literals=(*kept, *literals))

    def without(self, literal: Literal) -> Draft:
        return replace(self, literals=tuple(one for one in self.literals if one != literal))

    def with_step(self, index: int, step: DraftStep) -> Draft:
        return replace(self, steps=(*self.steps[:index], step, *self.steps[index + 1 :]))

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
    return (literal.first, literal.last) if isinstance(literal, EventCount) else ((literal.step, False),)


def subject(literal: Literal) -> tuple[object, ...]:
    """What a literal is about. Two literals with the same subject differ only in their limits."""
    if isinstance(literal, Gap):
        return tuple(sorted(points_of(literal)))
    if isinstance(literal, EventCount):
        window = (bool(literal.before), bool(literal.beyond), literal.before and literal.most is None)
        return literal.symbol, literal.first, literal.last, window
    return type(literal), literal.step, literal.field


def widened(one: Literal, other: Literal) -> Literal:
    """`one`, widened so that it also holds wherever `other`, a literal on the same subject, does."""
    if isinstance(one, Gap) and isinstance(other, Gap) and one.later != other.later:
        other = other.reversed()
    if isinstance(one, (Gap, Within)) and isinstance(other, (Gap, Within)):
        low = None if one.low is None or other.low is None else min(one.low, other.low)
        high = None if one.high is None or other.high is None else max(one.high, other.high)
        return replace(one, low=low, high=high)
    if isinstance(one, Among) and isinstance(other, Among) and not other.negated:
        values = set(one.values) - set(other.values) if one.negated else {*one.values, *other.values}
        return replace(one, values=tuple(sorted(values, key=str)))
    if isinstance(one, EventCount) and isinstance(other, EventCount) and one.first != one.last:
        most = None if one.most is None or other.most is None else max(one.most, other.most)
        return replace(one, least=min(one.least, other.least), most=most)
    return one
