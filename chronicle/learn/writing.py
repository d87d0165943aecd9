"""Turns a draft into the text of a rule."""

from collections.abc import Iterable
from dataclasses import dataclass

from chronicle.engine.inspect import position_of
from chronicle.events.values import TRUE
from chronicle.learn import quoting
from chronicle.learn.drafts import (
    ANCHOR,
    ANY,
    Among,
    Draft,
    EventCount,
    Gap,
    Point,
    Symbol,
    Within,
    points_of,
)
from chronicle.learn.labels import Concept


@dataclass(frozen=True)
class Style:
    """What all the rules of one file share."""

    key: tuple[str, ...]
    unit: int
    dated: bool
    arities: dict[str | None, int]  # how many `args` the events of each type have
    type_field: str
    names: frozenset[str]  # of the rules: in a pattern, such a type would mean the rule and not the input

    def variables(self) -> list[str]:
        taken: set[str] = set()
        return [quoting.variable("key" if position_of(one) is not None else one, taken) for one in self.key]

    def head(self, name: str) -> str:
        arguments = ", ".join(f"?{one}" for one in self.variables())
        return quoting.word(name) + (f"[{arguments}]" if arguments else "")

    def duration(self, nanoseconds: int) -> str:
        return quoting.duration(nanoseconds, self.unit, self.dated)


def chronicle_text(name: str, draft: Draft, style: Style) -> str:
    body = BodyWriter(draft, style)
    if draft.written:
        return "\n".join([draft.written.text.rstrip(), *_indented(body.statements(), 1), "}"])
    point = "" if draft.delay is None else "(Due)" if draft.delay else f"({body.point(ANCHOR)})"
    return "\n".join([f"chronicle {style.head(name)}{point} {{", *_indented(body.statements(), 1), "}"])


def state_text(
    concept: Concept, blocks: Iterable[tuple[str, Draft]], expires: int | None, style: Style
) -> str:
    lines = [f"{_state_head(concept, style)} {{"]
    for kind, draft in blocks:
        body = BodyWriter(draft, style).statements()
        if len(body) == 1:
            lines.append(f"  {kind} {{ {body[0]} }}")
        else:
            lines += [f"  {kind} {{", *_indented(body, 2), "  }"]
    if expires:
        lines.append(f"  expires {style.duration(expires)}")
    return "\n".join([*lines, "}"])


def _state_head(concept: Concept, style: Style) -> str:
    value = "" if concept.value == TRUE else f":{quoting.word(concept.value)}"
    return f"state {style.head(concept.name)}{value}"


def formula_text(concept: Concept, formula: str, style: Style) -> str:
    return f"{_state_head(concept, style)} = {formula}"


def onset_text(name: str, state: str, style: Style) -> str:
    """A chronicle that is recognized whenever a state starts."""
    return f"chronicle {style.head(name)} {{\n  event( {style.head(state)}:(false, true), T )\n}}"


def attribute_text(symbol: Symbol, field: str, style: Style) -> str:
    """The latest value of a field."""
    pattern = BodyWriter(Draft(()), style).pattern(symbol, {})
    return f"{pattern if pattern.endswith(']') else pattern + '[]'}.{quoting.path(field)}"


def _indented(lines: list[str], depth: int) -> list[str]:
    return ["  " * depth + line for line in lines]


def statement_order(draft: Draft) -> list[int]:
    """The steps as their statements stand: in order of time, but a neighbour after its origin."""
    steps, given = draft.steps, draft.written_steps
    plain = [at for at in range(given, len(steps)) if steps[at].origin is None]
    neighbours = [at for at in range(given, len(steps)) if steps[at].origin is not None]
    return [*range(given), *sorted(plain, key=lambda at: steps[at].offset), *neighbours]


class BodyWriter:
    def __init__(self, draft: Draft, style: Style) -> None:
        self.draft, self.style = draft, style
        self.given = draft.written.points if draft.written else ()
        self.key = draft.written.key if draft.written else style.variables()
        self.words = set(quoting.words(draft.written.text)) if draft.written else set()
        self.taken = {*self.key, *self.words}
        self.by_time = sorted(range(len(self.given), len(draft.steps)), key=lambda at: draft.steps[at].offset)
        self.lasting = {step for one in draft.literals for step, start in points_of(one) if start}
        self.conditions: list[str] = []

    def point(self, point: Point) -> str:
        step, start = point
        if step < len(self.given):
            return self.given[step]
        name = f"{'S' if start else 'T'}{self.by_time.index(step) + 1 if len(self.draft.steps) > 1 else ''}"
        while name in self.words:
            name += "_"
        return name

    def statements(self) -> list[str]:
        draft = self.draft
        gaps = [one for one in draft.literals if isinstance(one, Gap)]
        limited = {gap.earlier for gap in gaps if gap.earlier[0] == gap.later[0] and gap.high is not None}
        gaps += [
            Gap((step, True), (step, False), None, draft.longest)
            for step in sorted(self.lasting)
            if (step, True) not in limited
        ]
        gaps.sort(key=lambda gap: (draft.steps[gap.later[0]].offset, -draft.steps[gap.earlier[0]].offset))
        lines = [self._event(step) for step in statement_order(draft)[len(self.given) :]]
        lines += self.conditions + [self._gap(gap) for gap in gaps]
        lines += [self._count(one) for one in draft.literals if isinstance(one, EventCount)]
        if draft.delay:
            lines.append(f"Due = {self.point(ANCHOR)} + {self.style.duration(draft.delay)}")
        return lines

    def _event(self, index: int) -> str:
        step, terms = self.draft.steps[index], {}
        for one in self.draft.literals:
            if isinstance(one, (Within, Among)) and one.step == index and one.field != step.symbol.field:
                shared = sum(getattr(other, "field", None) == one.field for other in self.draft.literals) > 1
                if (
                    isinstance(one, Among)
                    and len(one.values) == 1
                    and not (one.negated or shared)
                    and step.origin is None
                ):
                    terms[one.field] = self._constant(one.values[0])
                    continue
                if one.field not in terms:
                    terms[one.field] = "?" + quoting.variable(one.field, self.taken)
                self.conditions.append(_condition(terms[one.field], one))
        when = self.point((index, False))
        when = f"({self.point((index, True))}, {when})" if index in self.lasting else when
        pattern = self.pattern(step.symbol, terms)
        if step.origin is None:
            return f"event( {pattern}, {when} )"
        predicate, side = ("next", "after") if step.forward else ("previous", "before")
        return f"{predicate}( {pattern}, {when}, {side} {self.point((step.origin, False))} )"

    def _constant(self, value: object) -> str:
        return quoting.text(value) if value in self.taken else quoting.word(value)

    def pattern(self, symbol: Symbol, more: dict[str, str]) -> str:
        terms = {field: f"?{name}" for field, name in zip(self.style.key, self.key, strict=True)}
        type = "*" if symbol.type is None or symbol.type in self.style.names else quoting.word(symbol.type)
        if symbol.type in self.style.names:
            terms[self.style.type_field] = self._constant(symbol.type)
        terms |= ({symbol.field: self._constant(symbol.value)} if symbol.field else {}) | more
        placed = {at: term for field, term in terms.items() if (at := position_of(field)) is not None}
        arity = max(self.style.arities.get(symbol.type, 0), max(placed) + 1) if placed else 0
        parts = [placed.get(at, "*") for at in range(arity)]
        parts += [
            f"{quoting.path(field)}={term}" for field, term in terms.items() if position_of(field) is None
        ]
        return type + (f"[{', '.join(parts)}]" if parts else "")

    def _any_of(self, *symbols: Symbol) -> str:
        name = "?" + quoting.variable("type", self.taken)
        types = ", ".join(sorted(quoting.text(symbol.type) for symbol in symbols))
        return f"{self.pattern(ANY, {self.style.type_field: name})} where {name} in {{{types}}}"

    def _gap(self, gap: Gap) -> str:
        if gap.high is not None and gap.high <= 0 and gap.low != 0:
            gap = gap.reversed()
        earlier, later, low, high = self.point(gap.earlier), self.point(gap.later), gap.low, gap.high
        format_duration, distance = self.style.duration, f"{later} - {earlier}"
        if low == high == 0:
            return f"{later} = {earlier}"
        if low is None:
            return f"{distance} <= {format_duration(high or 0)}"
        if high is None and low in (0, 1):
            return f"{earlier} {'<' if low else '<='} {later}"
        if high is None:
            return f"{distance} >= {format_duration(low)}"
        return f"{distance} in {']0' if low == 1 else f'[{format_duration(low)}'}, {format_duration(high)}]"

    def _count(self, count: EventCount) -> str:
        first, last, format_duration = self.point(count.first), self.point(count.last), self.style.duration
        first = f"{first} - {format_duration(count.before)}" if count.before else f"after {first}"
        last = f"through {last} + {format_duration(count.beyond)}" if count.beyond else last
        pattern = self._any_of(count.symbol, *count.also) if count.also else self.pattern(count.symbol, {})
        least, most = count.least, count.most
        if most == 0:
            return f"noevent( {pattern}, ({first}, {last}) )"
        closing = self.draft.steps[count.last[0]].symbol
        if count.symbol in (closing, ANY, Symbol(closing.type)):  # the event that ends the range counts too
            last, least, most = f"through {last}", least + 1, most and most + 1
        return f"occurs( {least}, {most or 'oo'}, {pattern}, ({first}, {last}) )"


def _condition(variable: str, literal: Within | Among) -> str:
    if isinstance(literal, Within):
        low, high = (one if one is None else quoting.number(one) for one in (literal.low, literal.high))
        if low and high:
            return f"{variable} in [{low}, {high}]"
        return f"{variable} >= {low}" if low else f"{variable} <= {high}"
    values = ", ".join(map(quoting.text, literal.values))
    if len(literal.values) == 1:
        return f"{variable} {'!=' if literal.negated else '='} {values}"
    return f"{variable} {'not in' if literal.negated else 'in'} {{{values}}}"
