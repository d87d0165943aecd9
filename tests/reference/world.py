"""The whole stream at once, with all that rules have derived from it, and what patterns find there."""

import math
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import product

from .expressions import evaluate
from .fitting import fit, opened, read, unify
from .formulas import at, grid, holds_for_some
from .terms import ANY, Atom, Between, Change, Cron, Last, LastEvents, Var, Working, variables
from .values import canonical, elements, instant


@dataclass(eq=False)
class Occurrence:
    type: str
    time: Decimal
    start: Decimal
    fields: dict
    arrival: tuple
    is_input: bool = False

    @property
    def order(self):
        return self.time, self.arrival


def identity_terms(attribute):
    return attribute.atom.args or tuple(term for _, term in attribute.atom.fields)


class World:
    """`ties` is 1 or -1: which way to take an order that the language leaves open."""

    def __init__(self, scenario, ties):
        self.step, self.tables, self.ties = scenario.step, scenario.tables, ties
        self.events = []
        for index, record in enumerate(scenario.events):
            time = instant(record["time"])
            start = instant(record.get("start", record["time"]))
            self.events.append(Occurrence(record["type"], time, start, record, (0, index), is_input=True))
        self.events.sort(key=lambda event: event.order)
        self.inputs = list(self.events)
        self.dawn, latest = (self.inputs[at].time if self.inputs else Decimal(0) for at in (0, -1))
        self.last_tick = latest if scenario.last_tick is None else scenario.last_tick
        self.rule_names = {rule.head.type for rule in scenario.rules}
        self.states = {}  # name -> arguments -> [(event, old value, new value)]
        self.ticks = {}
        self.calendars = {}
        self.settings = {}  # the changes of each attribute of the input
        self.truths = {}  # of formulas, once they have been asked
        self.counted = {}  # (pattern, range) -> the events that `consume counted` has used up
        self.made = 0
        self.joined = set()  # the variables that join, in the rule at hand

    def make(self, type, time, start, fields):
        self.made += 1
        return Occurrence(type, time, start, fields, (1, self.ties * self.made))

    def of_type(self, type):
        if type is ANY:
            return self.inputs
        return [
            e
            for e in self.events
            if type in elements(e.type) and not (e.is_input and type in self.rule_names)
        ]

    def clock(self, cron):
        if cron not in self.ticks and self.inputs:
            period = 60 * cron.minutes
            first, last = math.ceil(self.dawn / period), math.floor(self.last_tick / period)
            times = [Decimal(n * period) for n in range(first, last + 1)]
            self.ticks[cron] = [self.make("cron", time, time, {}) for time in times]
        return self.ticks.get(cron, [])

    def changes(self, attribute):
        """For each identity, its changes in order: (event, old value, new value)."""
        atom = attribute.atom
        if atom.type in self.states:
            return self.states[atom.type]
        if attribute in self.settings:
            return self.settings[attribute]
        histories = self.settings[attribute] = {}
        for event in self.of_type(atom.type):
            named = [read(event.fields, path) for path, _ in atom.fields]
            new = canonical(event.fields.get(attribute.field or "value"))
            for identity in map(canonical, product(*map(elements, named or event.fields.get("args", ())))):
                if event.is_input and new is not None and None not in identity:
                    history = histories.setdefault(identity, [])
                    old = history[-1][2] if history else None
                    if new != old:
                        history.append((event, old, new))
        return histories

    def histories(self, attribute, bound):
        """The changes of each attribute that fits, with the variables that its identity binds."""
        terms = identity_terms(attribute)
        fits = [
            (history, unify(terms, identity, bound) if terms else bound)
            for identity, history in self.changes(attribute).items()
        ]
        fits = [(history, found) for history, found in fits if found is not None]
        if (
            not fits
            and attribute.atom.type in self.states
            and ANY not in terms
            and variables(terms) <= set(bound)
        ):
            return [([], bound)]  # a state that never held is false, not unknown
        return fits

    def value(self, attribute, history, time, before=False):
        made = [new for event, _, new in history if event.time < time or (event.time == time and not before)]
        return made[-1] if made else "false" if attribute.atom.type in self.states else None

    def candidates(self, side, bound):
        match side:
            case Cron():
                return [(tick, bound) for tick in self.clock(side)]
            case Atom():
                return [
                    (event, fit(side, fields, bound))
                    for event in self.of_type(side.type)
                    for fields in opened(side, event.fields, bound, self.joined)
                ]
            case Change():
                return [
                    (event, unify((side.old, side.new), values, found))
                    for history, found in self.histories(side.attribute, bound)
                    for event, *values in history
                ]

    def matches(self, pattern, bound):
        """Each (event, side of the `or`, variables) that fits `pattern`, leaving its `where` aside."""
        return [
            (event, index, found)
            for index, side in enumerate(pattern.sides)
            for event, found in self.candidates(side, bound)
            if found is not None
        ]


@dataclass
class Scope:
    """A choice in the making: the events taken, the variables bound and the time points fixed."""

    world: World
    bound: dict = field(default_factory=dict)
    times: dict = field(default_factory=dict)
    taken: tuple = ()
    sides: tuple = ()

    def time(self, point):
        extreme = {"start": min, "end": max}.get(point.name)
        base = extreme(self.times.values()) if extreme else self.times[point.name]
        if isinstance(point.shift, Var):
            return base + point.sign * canonical(self.bound[point.shift.name])
        if isinstance(work := point.shift, Working):
            move = work.calendar.days_after if work.in_days else work.calendar.after
            return move(base, point.sign * work.amount, self.world.step)
        return base + point.shift

    def time_in(self, formula, range):
        step = self.world.step
        instants = grid(self.time(range.low), self.time(range.high) - step, step)
        if calendar := self.world.calendars.get(str(formula)):
            return step * sum(map(calendar.is_open, instants))
        return step * sum(holds_for_some(formula, at(self, time)) for time in instants)

    def includes(self, range, event):
        match range:
            case Between(first, last):  # the nth event is at Tn
                return (
                    self.taken[int(first.name[1:])].order < event.order < self.taken[int(last.name[1:])].order
                )
            case LastEvents(_, None):
                return event.time <= self.times["now"]
            case LastEvents(_, high, through):
                return event.time <= self.time(high) if through else event.time < self.time(high)
        return self.covers(range, event.time)

    def covers(self, range, time):
        if isinstance(range, Last):
            return self.times["now"] - range.seconds < time <= self.times["now"]
        low, high = self.time(range.low), self.time(range.high)
        return (low < time if range.after else low <= time) and (
            time <= high if range.through else time < high
        )

    def satisfies(self, condition, bound):
        return condition is None or evaluate(condition, replace(self, bound=bound)) is True

    def within(self, pattern, range):
        """Each event in `range` that matches, in order, with its variables. An event counts once."""
        found = {}
        for event, _, bound in self.world.matches(pattern, self.bound):
            if self.includes(range, event) and self.satisfies(pattern.where, bound):
                found.setdefault(event, bound)
        events = sorted(found, key=lambda event: event.order)
        events = events[-range.count :] if isinstance(range, LastEvents) else events
        used = self.world.counted.get((pattern, range), ()) if self.world.counted else ()
        return {event: found[event] for event in events if event not in used}
