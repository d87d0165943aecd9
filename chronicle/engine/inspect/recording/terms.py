"""When each term of a state's formula became true and false."""

from dataclasses import dataclass, replace
from operator import attrgetter, itemgetter

from chronicle.compiler import model as m
from chronicle.engine.inspect.intakes import copy_feeds, passive_intake, release
from chronicle.engine.inspect.recording.recording import EntryLog
from chronicle.engine.inspect.values import Values
from chronicle.engine.matching.assembly import Assembly
from chronicle.engine.matching.buffer import Entry, first_from, key_at
from chronicle.engine.matching.scope import NOTHING, Scope
from chronicle.engine.routing.intake import Context
from chronicle.engine.states.fluent import LEAVE
from chronicle.engine.states.stage import StateStage
from chronicle.events.time import FOREVER


@dataclass(frozen=True)
class TermChange:
    """For these values of its variables, a term gained a reason to be true (`sign` 1) or lost one (-1)."""

    time: int
    values: tuple[object, ...]
    sign: int


class TermRecording:
    def __init__(self, literals: list[m.Literal], context: Context) -> None:
        self.intake = passive_intake(context)
        assembly = Assembly(self.intake, Scope(0, 0))
        patterns = [pattern for literal in literals for pattern in (literal.enter, literal.leave)]
        # For a condition, every value counts, and not only those that meet it.
        self.unfiltered = {one: replace(one.enter, filters=[]) for one in literals if one.is_condition}
        patterns += self.unfiltered.values()
        self.subscriptions = {pattern: assembly.subscription(pattern) for pattern in patterns}
        self.logs = {pattern: EntryLog() for pattern in patterns}

    def resume(self, stage: StateStage) -> None:
        """Start from a stage that is restored from a snapshot. What is true in it has been so for an unknown time."""
        copy_feeds(stage.intake, self.intake)
        for literal, term in zip(stage.state.literals(), stage.terms, strict=True):
            for values, count in term.intersection.relations[term.at].counts.items():
                self.logs[literal.enter].entries += [Entry(-FOREVER, NOTHING.event, values, 0)] * count
        for time, effect in sorted(stage.effects.pairs(), key=itemgetter(0)):
            if effect.kind <= LEAVE:
                literal = stage.state.literals()[effect.origin]
                log = self.logs[literal.leave if effect.kind == LEAVE else literal.enter]
                log.entries.append(Entry(time, NOTHING.event, effect.head, 0))

    def take(self, watermark: int) -> None:
        release(self.intake, watermark)
        for pattern, subscription in self.subscriptions.items():
            self.logs[pattern].entries += subscription.drain()

    def changes(self, literal: m.Literal, where: Values, through: int) -> list[TermChange]:
        changes, width = [], len(literal.enter.keys)
        for pattern, sign in ((literal.enter, 1), (literal.leave, -1)):
            for entry in self._entries(pattern, where, through):
                changes.append(TermChange(entry.time, tuple(entry.values[:width]), sign))
        return sorted(changes, key=attrgetter("time"))

    def readings(self, literal: m.Literal, where: Values, through: int) -> list[TermChange]:
        entries = self._entries(self.unfiltered[literal], where, through)
        return [TermChange(entry.time, entry.values, 1) for entry in entries[-1:]]

    def _entries(self, pattern: m.Pattern, where: Values, through: int) -> list[Entry]:
        positions = tuple(at for at, name in enumerate(pattern.keys) if name in where)
        key = key_at([where.get(name) for name in pattern.keys], list(positions))
        series = self.logs[pattern].by(positions).get(key) or []
        return series[: first_from(series, through + 1)]
