"""Tells how each statement fared in one attempt."""

from collections.abc import Collection
from contextlib import suppress
from functools import partial

from chronicle.compiler import model as m
from chronicle.compiler.network import FINE, Constraint, Moment, coarse
from chronicle.compiler.passes.schedule import may_share
from chronicle.compiler.passes.tighten import origins
from chronicle.engine.evaluation.movable import Limit
from chronicle.engine.matching.scope import OverBudget
from chronicle.events.time import FOREVER
from chronicle.explain.answer import Statement
from chronicle.explain.trial.attempt import Attempt, Verdict
from chronicle.explain.trial.examiner import Clash, Examiner
from chronicle.explain.trial.policies import Thinning
from chronicle.explain.trial.timing import Breach, End
from chronicle.explain.words.conditions import condition
from chronicle.explain.words.near import NearMatches
from chronicle.explain.words.phrases import Phrases, kinds, listed, named, value, with_values
from chronicle.explain.words.ranges import Ranges
from chronicle.language.diagnostics import Place
from chronicle.language.syntax import Node, Operation

_WORK = 2_000_000
_GRAVITY = {"met": 0, "untried": 1, "waiting": 2, "failed": 3}


class Narrator:
    def __init__(self, examiner: Examiner, phrases: Phrases, types: Collection[str]) -> None:
        self.examiner = examiner
        self.body = examiner.body
        self.phrases = phrases
        self.near = NearMatches(examiner.figures, phrases, types)
        self.ranges = Ranges(examiner, phrases, self.near)

    def statements(self, attempt: Attempt) -> list[tuple[Verdict, Statement]]:
        """In the order written. A statement with several verdicts is told by the gravest."""
        told: dict[object, Verdict] = {}
        for verdict in attempt.verdicts:
            key = verdict.place if verdict.place is not self.body.place else id(verdict)
            if key not in told or _GRAVITY[verdict.status] > _GRAVITY[told[key].status]:
                told[key] = verdict
        for place, edges in self.examiner.timing.written.items():
            told.setdefault(place, self._constraint(place, edges[0], attempt))
        verdicts = [one for one in told.values() if one.place is not self.body.place or one.status != "met"]
        if self.body.kind == "level":  # only its test was written by the user
            verdicts = [one for one in attempt.verdicts if isinstance(one.subject, m.Test)] or verdicts
        verdicts.sort(key=lambda one: (isinstance(one.subject, Thinning), one.place.start))
        return [(verdict, self._row(verdict, attempt)) for verdict in verdicts]

    def _constraint(self, place: Place, edge: Constraint, attempt: Attempt) -> Verdict:
        """A time constraint that no breach is laid on."""
        breaches = [one.subject for one in attempt.verdicts if isinstance(one.subject, Breach)]
        for breach in breaches:
            if place in breach.places:
                return Verdict(place, "failed", breach)
        known = self.examiner.timing.fixed(attempt.entries)
        direct = {edge.earlier, edge.later} <= known
        known |= {f"?{name}" for name in attempt.values} | set(self.body.movable if attempt.free else ())
        needed = origins(self.body, edge.earlier) | origins(self.body, edge.later)
        return Verdict(place, "met" if direct or (needed <= known and not breaches) else "untried", edge)

    def _row(self, verdict: Verdict, attempt: Attempt) -> Statement:
        row = Statement(verdict.place.line, statement_text(verdict), verdict.status)
        self.examiner.load(attempt)
        self.examiner.scope.credit = _WORK
        if verdict.status != "untried":
            with suppress(OverBudget):  # the verdict stands without its figures
                self._tell(verdict.subject, attempt, row)
        if verdict.until is not None:
            until = self.phrases.spelt(verdict.until)
            pending = "still pending" + ("" if until is None else f" until {until}")
            row.detail = f"{pending}; so far, {row.detail}" if row.detail else pending
        return row

    def _tell(self, subject: object, attempt: Attempt, row: Statement) -> None:
        match subject:
            case m.Occurrence():
                self._event(subject, attempt, row)
            case Clash():
                self._clash(subject, attempt, row)
            case Breach():
                self._breach(subject, attempt, row)
            case Constraint():
                row.detail = self._distance(subject)
            case m.Test() if not (attempt.free or subject.points.isdisjoint(self.body.movable)):
                if isinstance(subject, m.Hold) and subject.binds:  # its start is fixed
                    self.ranges.hold(subject, attempt, row, ranged=False)
            case m.Count():
                self.ranges.count(subject, attempt, row)
            case m.Hold():
                self.ranges.hold(subject, attempt, row)
            case m.Condition() | m.Let():
                self._condition(subject, attempt, row)
            case Limit():
                self._limit(subject, attempt, row)
            case Thinning():
                row.detail = self._thinning(subject, attempt)

    def _event(self, event: m.Occurrence, attempt: Attempt, row: Statement) -> None:
        index, phrases = self.body.events.index(event), self.phrases
        entry, window = attempt.entries[index], attempt.windows.get(index)
        known = {**self.examiner.recording.where, **attempt.values}
        names = event.pattern.variables if event.anchor is None else event.pattern.keys
        others = {
            name for other in self.body.events if other is not event for name in other.pattern.variables
        }
        keys = {name: known[name] for name in names if name in known and (entry is None or name in others)}
        if entry is not None:
            row.events = [phrases.sighting("taken", entry.event)]
            row.detail = "it is not the nearest that passes its `where`" * (row.status == "failed")
        else:
            assert window is not None
            rivals = [
                other for other, one in zip(self.body.events, attempt.entries, strict=True) if one is not None
            ]
            other = "other " * any(may_share(event.pattern, rival.pattern) for rival in rivals)
            matching = "matching " * any(len(side.slots) > len(keys) for side in event.pattern.sides)
            missing = f"no {other}{matching}{kinds(event.pattern)}{with_values(keys)} {phrases.span(*window)}"
            row.detail = self.near.unheard_of(event.pattern) or missing
        if window is not None and (entry is None or not window[0] <= entry.time <= window[1]):
            asked = FOREVER if attempt.instant is None else attempt.instant
            focus = attempt.taken[0].time if attempt.taken else asked
            row.events += self.near.within(event.pattern, keys, window, focus, attempt.taken)
        row.window = phrases.window(*window) if window else None

    def _clash(self, clash: Clash, attempt: Attempt, row: Statement) -> None:
        entry, pattern = attempt.entries[clash.index], self.body.events[clash.index].pattern
        assert entry is not None
        row.events = [self.phrases.sighting("taken", entry.event)]
        row.detail = self.phrases.mention(entry.event)
        if (name := clash.variable) is None:
            row.detail += " cannot stand for two events"
        else:
            own = value(entry.values[pattern.variables.index(name)])
            row.detail += f" makes ?{name} {own}, but it is {value(attempt.values[name])} already"

    def _breach(self, breach: Breach, attempt: Attempt, row: Statement) -> None:
        earlier, later = breach.earlier, breach.later
        lines = sorted({place.line for place in breach.places})
        who, s = (f"lines {listed(lines)}", "") if lines[1:] else (f"line {lines[0]}", "s")
        bound, strict = coarse(breach.bound), breach.bound % FINE
        duration = partial(self.phrases.duration, beside=max(abs(bound), abs(later.time - earlier.time)))
        if bound > 0:
            asked = f"allow{s} {'less than ' if strict else ''}{duration(bound)}"
        else:  # a least distance, the other way round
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
        one, other = self._end(later, attempt), self._end(earlier, attempt)
        if one == other:
            one, other = f"{one} at {later.point}", f"the one at {earlier.point}"
        row.detail = f"{one} came {when} {other}; {who} {asked}"
        for index, event in enumerate(self.body.events):
            if event.place is breach.places[-1] and (entry := attempt.entries[index]) is not None:
                row.events = [self.phrases.sighting("taken", entry.event)]

    def _end(self, end: End, attempt: Attempt) -> str:
        entry = attempt.entries[end.index]
        assert entry is not None
        return "the start of " * end.start + named(entry.event.type)

    def _distance(self, edge: Constraint) -> str:
        time_point, scope = self.examiner.parts.time_point, self.examiner.scope
        (first, earlier), (last, later) = sorted(
            (time_point(Moment(point)).at(scope), point) for point in (edge.earlier, edge.later)
        )
        return f"{later} - {earlier} is {self.phrases.duration(last - first)}"

    def _condition(self, test: m.Condition | m.Let, attempt: Attempt, row: Statement) -> None:
        name = f"?{test.variable}" if isinstance(test, m.Let) else None
        row.detail = condition(test.expression, self.examiner.figures, self.phrases, name)
        for node in _outer_aggregates(test.expression):
            self.ranges.aggregate(node, attempt, row)

    def _limit(self, limit: Limit, attempt: Attempt, row: Statement) -> None:
        test = next(one for one in self.body.watches() if one.pattern is limit.watch.subscription.pattern)
        point = self.ranges.favour(limit, attempt) if attempt.free is None else None
        if isinstance(test, m.Count):
            self.ranges.count(test, attempt, row)
        elif isinstance(test, m.Hold):
            self.ranges.hold(test, attempt, row)
        if point is not None:
            row.detail = f"no value of {point} will do: {row.detail}"

    def _thinning(self, thinning: Thinning, attempt: Attempt) -> str:
        phrases, time, rival = self.phrases, attempt.instant or 0, thinning.rival
        if thinning.policy == "warmup":
            age = phrases.duration(self.examiner.recording.context.age_at(time))
            return f"dropped by `warmup`: the stream was only {age} old"
        if rival is None:
            earlier = "dropped by `cooldown`, after a recognition older than the events that were examined"
            return earlier * (thinning.policy == "cooldown")
        kept = f"the recognition at {phrases.time(rival.instant)}"
        if thinning.entry is not None:
            return f"dropped by `consume`: {kept} took {phrases.mention(thinning.entry.event)}"
        return f"dropped by `cooldown`: it came {phrases.duration(time - rival.instant)} after {kept}"


def statement_text(verdict: Verdict) -> str:
    subject = verdict.subject
    return "consume" if isinstance(subject, Thinning) and subject.entry else verdict.place.one_line


def _outer_aggregates(node: Node) -> list[m.Aggregate]:
    if isinstance(node, Operation):
        return [inner for operand in node.operands for inner in _outer_aggregates(operand)]
    return [node] if isinstance(node, m.Aggregate) else []
