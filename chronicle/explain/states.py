"""Explains a state: what began and ended each interval, and why it does not hold."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice
from operator import attrgetter

from chronicle.compiler import model as m
from chronicle.engine import Recognition, StateInterval
from chronicle.events.time import FOREVER
from chronicle.events.values import TRUE, canonical
from chronicle.explain.answer import Account, Explanation, Statement, headed
from chronicle.explain.beliefs import BeliefExplainer
from chronicle.explain.bodies import BodyExplainer, Descend
from chronicle.explain.formulas import FormulaExplainer, Head, head_values, part_name
from chronicle.explain.misses import Misses, misses
from chronicle.explain.rerun import Rerun
from chronicle.explain.uncertain import with_probability
from chronicle.explain.words.phrases import backquoted, how_often, value, with_values

_instant = attrgetter("instant")
# Kinds of block. The compiler makes a `level` for a comparison of aggregates, or of several attributes.
_GIVING_A_VALUE = ("initiated", "during", "level")


class StateExplainer:
    def __init__(self, state: m.State, rerun: Rerun, descend: Descend) -> None:
        self.state = state
        self.rerun = rerun
        self.descend = descend
        self.phrases = rerun.phrases
        carrier = state.inferred_by
        self.formulas = (
            BeliefExplainer(state, carrier, rerun) if carrier else FormulaExplainer(state, rerun, descend)
        )
        self.blocks = [
            BodyExplainer(one, rerun, descend) for one in rerun.analyses if rerun.concerns(one.body.head)
        ]
        # The state is decided only before this time.
        self.decided = rerun.engine.watermark - state.delay

    def explanation(self) -> Explanation:
        rerun, at, limit = self.rerun, self.rerun.question.at, self.rerun.question.limit
        intervals = sorted(
            (one for one in rerun.results if isinstance(one, StateInterval)), key=lambda one: one.began
        )
        holding = [one for one in intervals if at is not None and one.began <= at < self._end(one)]
        before = [one for one in intervals if at is not None and one.ended is not None and one.ended <= at]
        shown = intervals[-limit:] if at is None else holding[:limit] or before[-1:]
        near = Misses()
        if not holding and (at is not None or not intervals):
            near = misses([one for one in self.blocks if one.analysis.body.kind != "terminated"], rerun)
            unmet = list(islice(self.formulas.misses(self.decided), limit))
            near.nearest = [*unmet, *self._ties(), *near.nearest][:limit]
            shown = [] if unmet else shown
        results = [self._interval(one) for one in shown]
        notes = rerun.notes() + near.notes
        return Explanation(
            self.state.name, self._summary(holding), rerun.count, results, near.nearest, near.reasons, notes
        )

    def _end(self, interval: StateInterval) -> int:
        return self.decided if interval.ended is None else interval.ended

    def _summary(self, holding: list[StateInterval]) -> str:
        question, state = self.rerun.question, self.state
        name = part_name(state.definitions[0].place) if state.hidden else backquoted(state.name)
        subject = name + with_values(question.where)
        if question.at is None and self.rerun.count:
            return f"{subject} held {how_often(self.rerun.count)}."
        if question.at is None:
            return f"{subject} never held.{self._chance('Its highest probability')}"
        when = self.phrases.time(question.at)
        if question.at >= self.decided:
            return f"{subject} is not yet decided at {when}."
        return (
            f"{subject} {'held' if holding else 'did not hold'} at {when}.{self._chance('Its probability')}"
        )

    def _chance(self, name: str) -> str:
        best = max(self.rerun.chances.values(), default=0.0)
        return f" {name} was {best:g}." if self.rerun.history.uncertainty else ""

    def _fallback(self, certain: str, uncertain: str = "") -> list[Statement]:
        """The reason for a start or an end that neither a block nor a formula accounts for."""
        place = self.state.place
        detail = uncertain if uncertain and self.rerun.history.uncertainty else certain
        return [Statement(place.line, place.one_line, "met", detail)]

    def _interval(self, interval: StateInterval) -> Account:
        head = (*map(canonical, interval.args), canonical(interval.value))
        rows, at = self._beginning(interval, head), self.rerun.question.at
        # By the time asked about, it may hold for other reasons than those that began it.
        if at is not None and interval.began < at < self._end(interval):
            rows = (
                self.formulas.deciding_terms(head, at, f"holds at {self.phrases.time(at)}", holds=True)
                or rows
            )
        rows += [] if interval.ended is None else self._ending(interval.ended, head)
        bindings = {name: one for name, one in zip(self.state.fields, interval.args, strict=True) if name}
        span = f"from {interval.start} " + ("on" if interval.ended is None else f"to {interval.end}")
        worth = "" if head[-1] == TRUE else f" as {value(interval.value)}"
        place, chance = self.state.place, interval.probability
        summary = f"Held{worth} {span}{with_values(bindings, 'for')}{with_probability(chance)}"
        return Account.of(place, "held", summary, bindings, rows, interval.start, interval.end, chance)

    def _effects(
        self, kinds: tuple[str, ...], head: Head, since: int, through: int
    ) -> Iterator[tuple[BodyExplainer, Recognition]]:
        """The recognitions of these kinds of block that act on a head in a span of time, each block's latest first.

        None in the head stands for any value.
        """
        for block in self.blocks:
            body, kept = block.analysis.body, block.analysis.recognitions
            # A `during` block can be recognized this long after its span began.
            lasts = self.state.delay if body.kind == "during" else 0
            if body.kind in kinds:
                first, last = (bisect_left(kept, time, key=_instant) for time in (since, through + lasts + 1))
                for one in map(kept.__getitem__, range(last - 1, first - 1, -1)):
                    if all(None in pair or pair[0] == pair[1] for pair in zip(one.key(), head, strict=True)):
                        yield block, one

    def _rows(self, block: BodyExplainer, recognition: Recognition, did: str) -> list[Statement]:
        body = block.analysis.body
        rows = block.rows_of(recognition) if block.analysis.covers(recognition) else []
        if body.kind == "level" and rows:
            return headed(rows, did)
        return [Statement(body.place.line, body.kind, "met", did), *rows]

    def _beginning(self, interval: StateInterval, head: Head) -> list[Statement]:
        did = f"began it at {interval.start}"
        if interval.began < self.rerun.since:
            return self._fallback("it began before the events that were examined")
        for block, one in self._effects(_GIVING_A_VALUE, head, interval.began, interval.began):
            if _effect_time(block, one) == interval.began:
                return self._rows(block, one, did)
        return self.formulas.deciding_terms(head, interval.began, did, holds=True) or self._fallback(
            f"another value gave way at {interval.start}", f"it reached the threshold at {interval.start}"
        )

    def _ending(self, time: int, head: Head) -> list[Statement]:
        did = f"ended it at {self.phrases.time(time)}"
        for block, one in self._effects(("terminated",), head, time, time):
            return self._rows(block, one, did)
        for block, one in self._effects(_GIVING_A_VALUE, (*head[:-1], None), time, time):
            if one.key() != head and _effect_time(block, one) == time:
                return self._rows(block, one, f"{did}, with the value {value(one.key()[-1])}")
        longest = max(definition.expires or 0 for definition in self.state.definitions)
        for block, one in self._effects(("initiated", "during"), head, time - longest, time):
            definition = next(
                some for some in self.state.definitions if block.analysis.written in some.blocks
            )
            if block.analysis.body.kind == "during" and one.ended == time:
                return self._rows(block, one, did)
            if definition.expires and one.instant + definition.expires == time:
                expires = f"expires {self.phrases.duration(definition.expires)}"
                detail = f"{did}; it was last initiated at {one.time}"
                return [Statement(definition.place.line, expires, "met", detail)]
        return (
            self._level_fall(time, head, did)
            or self.formulas.deciding_terms(head, time, did, holds=False)
            or self._fallback(
                f"another definition {did}", f"it fell below the threshold at {self.phrases.time(time)}"
            )
        )

    def _level_fall(self, time: int, head: Head, did: str) -> list[Statement]:
        """An event entered or left the window, and the comparison failed."""
        for block in self.blocks:
            body = block.analysis.body
            if (
                body.kind == "level"
                and (moment := body.fixed_time())
                and (where := head_values(body.head, head)) is not None
            ):
                for attempt in block.analysis.attempts_at(time - moment.offset):
                    if where.items() <= attempt.values.items() and attempt.outcome == "missed":
                        return headed(block.rows(attempt), did)
        return []

    def _ties(self) -> Iterator[Account]:
        """The last initiation, if a termination at the same instant undid it."""
        where, focus = self.rerun.question.where, self.rerun.question.focus
        head = (*(where.get(name or "") for name in self.state.fields), None)
        for block, one in islice(self._effects(("initiated",), head, -FOREVER, focus), 1):
            for ender, end in islice(self._effects(("terminated",), one.key(), one.instant, one.instant), 1):
                rows = self._rows(block, one, f"would begin it at {one.time}")
                rows += self._rows(ender, end, "ends it at that same instant, and wins")
                summary = f"Missed at {one.time}: it was terminated at the instant of its initiation"
                yield Account.of(self.state.place, "missed", summary, one.bindings, rows, one.start, one.time)


def _effect_time(block: BodyExplainer, recognition: Recognition) -> int:
    """When the recognition gives the state its value."""
    return recognition.began if block.analysis.body.kind == "during" else recognition.instant
