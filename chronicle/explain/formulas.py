"""How the terms of a state's formula stood at a time."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from chronicle.compiler import model as m
from chronicle.engine.inspect import Values
from chronicle.events.time import INFINITY
from chronicle.events.values import printed
from chronicle.explain.answer import Account, Statement
from chronicle.explain.bodies import Descend
from chronicle.explain.rerun import Rerun
from chronicle.explain.words.phrases import keys_of, listed, reads_hidden, value, with_values
from chronicle.language.diagnostics import Place
from chronicle.language.syntax import Constant, Term, Variable

# A state's arguments and then its value, all canonical.
Head = tuple[object, ...]

_EARLIER = "before the events that were examined"
# How many sets of values are tried for the variables that the question leaves open.
_TRIED = 50


class FormulaExplainer:
    def __init__(self, state: m.State, rerun: Rerun, descend: Descend) -> None:
        self.rerun = rerun
        self.descend = descend
        self.phrases = rerun.phrases
        # An uncertain term is neither true nor false at a time.
        self.definitions = [] if rerun.history.uncertainty else state.definitions

    def deciding_terms(self, head: Head, time: int, did: str, holds: bool) -> list[Statement]:
        """The terms of the alternative that `holds` at `time`, or else of the one that held until then."""
        rows: list[Statement] = []
        for definition in self.definitions:
            if (where := head_values(definition.head, head)) is None:
                continue
            for terms in definition.formula:
                values, failures = self._best(terms, where, time if holds else time - 1)
                if not failures:
                    rows.append(Statement(definition.place.line, "its formula", "met", did))
                    rows += [self._term(literal, values, time) for literal in terms]
                    break
        return rows

    def misses(self, decided: int) -> Iterator[Account]:
        """Each alternative, at the time asked about, or else at the last that is `decided`."""
        at = self.rerun.question.at
        time = min(INFINITY, decided - 1) if at is None else at
        when = "in the end" if at is None else f"at {self.phrases.time(at)}"
        for definition in self.definitions:
            for terms in definition.formula if self.rerun.concerns(definition.head) else ():
                values, _ = self._best(terms, self.rerun.where_in(definition.head), time)
                rows = [self._term(literal, values, time) for literal in terms]
                failed = [(one, row) for one, row in zip(terms, rows, strict=True) if row.status == "failed"]
                for literal, row in failed:
                    self.descend(row, literal.enter, values, at)
                cause = failed[0][1].detail if failed else "it is not yet decided"
                summary = f"Missed {when}{with_values(values, 'for')}: {cause}"
                yield Account.of(
                    definition.place, "missed", summary, values, rows, time=self.phrases.formatted(at)
                )

    def standing(self, where: Values, time: int) -> list[Statement]:
        """The terms of the alternative that comes nearest to holding."""
        alternatives = [terms for definition in self.definitions for terms in definition.formula]
        if not alternatives:
            return []
        scored = [(terms, *self._best(terms, where, time)) for terms in alternatives]
        terms, values, _ = min(scored, key=lambda one: one[2])
        rows = [self._term(literal, values, time) for literal in terms]
        for literal, row in zip(terms, rows, strict=True):
            if row.status == "failed" and reads_hidden(literal.enter):
                self.descend(row, literal.enter, values, time)
        return rows

    def _best(self, terms: list[m.Literal], where: Values, time: int) -> tuple[Values, int]:
        """The values under which the fewest terms fail, and how many do."""
        positives = [literal for literal in terms if literal.positive]
        scored = [
            (values, sum(bool(self._holding(one, values, time)) != one.positive for one in terms))
            for values in islice(self._joins(positives, where, time), _TRIED)
        ]
        return min(scored, key=lambda pair: pair[1])

    def _joins(self, literals: list[m.Literal], values: Values, time: int) -> Iterator[Values]:
        if not literals:
            yield values
            return
        for own in self._holding(literals[0], values, time) or [()]:
            more = dict(zip(literals[0].enter.keys, own, strict=False))
            yield from self._joins(literals[1:], values | more, time)

    def _holding(self, literal: m.Literal, where: Values, time: int) -> dict[Head, int]:
        """Since when the term has been true, for each of its values that agree with `where`."""
        counts: Counter[Head] = Counter()
        since: dict[Head, int] = {}
        for change in self.rerun.recorder.term_changes(literal, where, time):
            values = change.values
            since[values] = since[values] if counts[values] else change.time
            counts[values] += change.sign
        return {values: since[values] for values, count in counts.items() if count > 0}

    def _term(self, literal: m.Literal, values: Values, time: int) -> Statement:
        if holding := self._holding(literal, values, time):
            starts = [self.phrases.formatted(one) for one in sorted({*holding.values()})]
            fate = f"has held since {listed((_EARLIER if one is None else one for one in starts), 3)}"
        elif changes := self.rerun.recorder.term_changes(literal, values, time):
            fate = f"stopped holding at {self.phrases.time(changes[-1].time)}"
        else:
            fate = "has not held" + " in the events that were examined" * (self.rerun.since > -INFINITY)
        if literal.is_condition:
            fate += self._reading(literal, values, time)
        text, own = literal.place.one_line, keys_of(literal.enter, values)
        hidden = reads_hidden(literal.enter)
        inverted = hidden and _is_exception(literal.place)
        detail = f"{part_name(literal.place) if hidden else f'`{text}`'}{with_values(own)} {fate}"
        written, met = "not " * (literal.positive == inverted) + text, bool(holding) == literal.positive
        return Statement(literal.place.line, written, "met" if met else "failed", detail)

    def _reading(self, literal: m.Literal, values: Values, time: int) -> str:
        changes = self.rerun.recorder.term_readings(literal, values, time)
        if changes:
            last = changes[-1]
            return f"; its value is {value(printed(last.values[-1]))}, since {self.phrases.time(last.time)}"
        return "; it has no value" if self.rerun.since <= -INFINITY else ""


def _is_exception(place: Place) -> bool:
    """`all(A, B)` is compiled to "A, and no A without B", and the state for the latter has its place."""
    return place.text.partition("(")[0].strip() == "all"


def part_name(place: Place) -> str:
    """What to call a state that the compiler made for a part of a formula."""
    return "an exception to " * _is_exception(place) + f"`{place.one_line}`"


def head_values(terms: list[Term], head: Head) -> Values | None:
    """The variables of a definition's head for these arguments and value; None if its constants differ."""
    both = list(zip(terms, head, strict=True))
    if any(isinstance(term, Constant) and term.value != one for term, one in both):
        return None
    return {term.name: one for term, one in both if isinstance(term, Variable)}
