"""Says in words how a statement fared in one attempt."""

from collections.abc import Collection
from functools import partial

from chronicle.compiler import model as m
from chronicle.compiler.network import FINE, Constraint, coarse
from chronicle.compiler.passes.schedule import may_share
from chronicle.compiler.rewriting.hidden import HIDDEN
from chronicle.engine.inspect import (
    Analysis,
    Attempt,
    BrokenBound,
    Conflict,
    Endpoint,
    Evidence,
    PointLimit,
    PolicyEffect,
    Verdict,
)
from chronicle.events.time import FOREVER
from chronicle.explain.answer import Statement
from chronicle.explain.words.conditions import aggregates, condition
from chronicle.explain.words.near import NearMatches, WithAllKeys
from chronicle.explain.words.phrases import Phrases, backquoted, kinds, listed, value, with_values
from chronicle.explain.words.ranges import RangeWriter


def statement(
    analysis: Analysis,
    attempt: Attempt,
    verdict: Verdict,
    phrases: Phrases,
    types: Collection[str],
    with_all_keys: WithAllKeys,
) -> Statement:
    """`types` are the types of event to suggest for a misspelt one."""
    row = Statement(verdict.place.line, statement_text(verdict), verdict.status)
    if verdict.status != "untried":
        with analysis.evidence(attempt, verdict) as evidence:
            near = NearMatches(analysis, evidence, phrases, types, with_all_keys)
            StatementWriter(analysis, attempt, evidence, phrases, near).write(verdict.subject, row)
    if verdict.until is not None:
        until = phrases.formatted(verdict.until)
        pending = "still pending" + ("" if until is None else f" until {until}")
        row.detail = f"{pending}; so far, {row.detail}" if row.detail else pending
    return row


class StatementWriter:
    """Fills in the detail, the events and the window of one statement."""

    def __init__(
        self, analysis: Analysis, attempt: Attempt, evidence: Evidence, phrases: Phrases, near: NearMatches
    ) -> None:
        self.body = analysis.body
        self.where = analysis.where
        self.attempt = attempt
        self.evidence = evidence
        self.phrases = phrases
        self.near = near
        self.ranges = RangeWriter(evidence, phrases, near)

    def write(self, subject: object, row: Statement) -> None:
        match subject:
            case m.Occurrence():
                self._event(subject, row)
            case Conflict():
                self._conflict(subject, row)
            case BrokenBound():
                self._broken_bound(subject, row)
            case Constraint():
                row.detail = self._distance(subject)
            case m.Test() if not (self.attempt.free or subject.points.isdisjoint(self.body.movable)):
                # The range has no end yet. But a `hold` that binds a value has a fixed start, so show that.
                if isinstance(subject, m.Hold) and subject.binds:
                    self.ranges.hold(subject, row, ranged=False)
            case m.Count():
                self.ranges.count(subject, row)
            case m.Hold():
                self.ranges.hold(subject, row)
            case m.Condition() | m.Let():
                self._condition(subject, row)
            case PointLimit():
                self._limit(subject, row)
            case PolicyEffect():
                row.detail = self._policy(subject)

    def _event(self, event: m.Occurrence, row: Statement) -> None:
        index, phrases = self.body.events.index(event), self.phrases
        entry, window = self.attempt.entries[index], self.attempt.windows.get(index)
        known = {**self.where, **self.attempt.values}
        names = event.pattern.variables if event.anchor is None else event.pattern.keys
        others = {
            name for other in self.body.events if other is not event for name in other.pattern.variables
        }
        keys = {name: known[name] for name in names if name in known and (entry is None or name in others)}
        if entry is not None:
            row.events = [phrases.cite("taken", entry.event)]
            row.detail = "it is not the nearest that passes its `where`" * (row.status == "failed")
        else:
            assert window is not None
            rivals = [
                other
                for other, one in zip(self.body.events, self.attempt.entries, strict=True)
                if one is not None
            ]
            other = "other " * any(may_share(event.pattern, rival.pattern) for rival in rivals)
            matching = "matching " * any(len(side.slots) > len(keys) for side in event.pattern.sides)
            missing = f"no {other}{matching}{kinds(event.pattern)}{with_values(keys)} {phrases.span(*window)}"
            row.detail = self.near.unheard_of(event.pattern) or missing
        if window is not None and (entry is None or not window[0] <= entry.time <= window[1]):
            asked = FOREVER if self.attempt.instant is None else self.attempt.instant
            focus = self.attempt.taken[0].time if self.attempt.taken else asked
            row.events += self.near.within(event.pattern, keys, window, focus)
        row.window = phrases.window(*window) if window else None

    def _conflict(self, conflict: Conflict, row: Statement) -> None:
        entry, pattern = self.attempt.entries[conflict.index], self.body.events[conflict.index].pattern
        assert entry is not None
        row.events = [self.phrases.cite("taken", entry.event)]
        row.detail = self.phrases.mention(entry.event)
        if (name := conflict.variable) is None:
            row.detail += " cannot stand for two events"
        else:
            own = value(entry.values[pattern.variables.index(name)])
            row.detail += f" makes ?{name} {own}, but it is {value(self.attempt.values[name])} already"

    def _broken_bound(self, broken: BrokenBound, row: Statement) -> None:
        earlier, later = broken.earlier, broken.later
        lines = sorted({place.line for place in broken.places})
        who, s = (f"lines {listed(lines)}", "") if lines[1:] else (f"line {lines[0]}", "s")
        bound, strict = coarse(broken.bound), broken.bound % FINE
        duration = partial(self.phrases.duration, beside=max(abs(bound), abs(later.time - earlier.time)))
        if bound > 0:
            asked = f"allow{s} {'less than ' if strict else ''}{duration(bound)}"
        else:
            # A bound of zero or less is a least distance in the other direction.
            earlier, later = later, earlier
            asked = f"need{s} {'more than' if strict else 'at least'} {duration(-bound)}"
            if not bound:
                together = self.body.network.window(earlier.point, later.point) == (0, 0)
                asked = (
                    f"need{s} it {'at the same time' if together else 'later' if strict else 'no earlier'}"
                )
        apart = later.time - earlier.time
        when = (
            f"{duration(abs(apart))} {'after' if apart > 0 else 'before'}" if apart else "at the same time as"
        )
        one, other = self._end(later), self._end(earlier)
        if one == other:
            one, other = f"{one} at {later.point}", f"the one at {earlier.point}"
        row.detail = f"{one} came {when} {other}; {who} {asked}"
        for index, event in enumerate(self.body.events):
            if event.place is broken.places[-1] and (entry := self.attempt.entries[index]) is not None:
                row.events = [self.phrases.cite("taken", entry.event)]

    def _end(self, end: Endpoint) -> str:
        entry = self.attempt.entries[end.index]
        assert entry is not None
        return "the start of " * end.start + backquoted(entry.event.type)

    def _distance(self, edge: Constraint) -> str:
        (first, earlier), (last, later) = sorted(
            (self.evidence.time_of(point), point) for point in (edge.earlier, edge.later)
        )
        return f"{later} - {earlier} is {self.phrases.duration(last - first)}"

    def _condition(self, test: m.Condition | m.Let, row: Statement) -> None:
        name = None
        if isinstance(test, m.Let):
            # The compiler's own `let`s turn working time into plain time.
            name = f"in plain time, {test.place.one_line}" if HIDDEN in test.variable else f"?{test.variable}"
        row.detail = condition(test.expression, self.evidence, self.phrases, name)
        for node in aggregates(test.expression):
            self.ranges.aggregate(node, row)

    def _limit(self, limit: PointLimit, row: Statement) -> None:
        test = limit.statement
        if isinstance(test, m.Count):
            self.ranges.count(test, row)
        elif isinstance(test, m.Hold):
            self.ranges.hold(test, row)
        if self.attempt.free is None:
            row.detail = f"no value of {limit.point} will do: {row.detail}"

    def _policy(self, effect: PolicyEffect) -> str:
        phrases, time, rival = self.phrases, self.attempt.instant or 0, effect.rival
        if effect.policy == "warmup":
            age = phrases.duration(effect.age)
            return f"dropped by `warmup`: the stream was only {age} old"
        if rival is None:
            earlier = "dropped by `cooldown`, after a recognition older than the events that were examined"
            return earlier * (effect.policy == "cooldown")
        kept = f"the recognition at {phrases.time(rival.instant)}"
        if effect.event is not None:
            return f"dropped by `consume`: {kept} took {phrases.mention(effect.event)}"
        return f"dropped by `cooldown`: it came {phrases.duration(time - rival.instant)} after {kept}"


def statement_text(verdict: Verdict) -> str:
    subject = verdict.subject
    return "consume" if isinstance(subject, PolicyEffect) and subject.event else verdict.place.one_line
