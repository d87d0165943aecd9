"""The whole stream at once, with all that rules have derived from it, and what patterns find there."""

import math
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import product

from .expressions import evaluate
from .terms import ANY, Atom, Change, Cron, Last, Var, variables
from .values import canonical, elements, instant, joins

MESSAGES = {"m": ("k", "x")}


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


def read(fields, path):
    if path in fields or "." not in path:
        return fields.get(path)
    outer, inner = path.split(".", 1)
    return read(fields.get(outer) or {}, inner)


def unify(terms, values, bound):
    """`bound` with the variables of `terms` added, or None if `values` do not fit."""
    if bound is None or len(terms) != len(values):
        return None
    for term, value in zip(terms, values, strict=True):
        if isinstance(term, Var) and term.name not in bound:
            if canonical(value) is None and not term.optional:
                return None
            bound = bound | {term.name: value}
        elif term is not ANY and not joins(bound[term.name] if isinstance(term, Var) else term, value):
            return None
    return bound


def fit(atom, fields, bound):
    positions = MESSAGES.get(atom.type, ())
    if atom.args:
        return unify(atom.args, fields.get("args") or [fields.get(name) for name in positions], bound)
    fields = dict(zip(positions, fields.get("args", ()), strict=False)) | fields
    for path, term in atom.fields:
        value = read(fields, path)
        bound = None if term is ANY and canonical(value) is None else unify([term], [value], bound)
    return bound


def opened(atom, fields, bound, joined):
    """The fields once for each choice of elements from the lists that `atom` joins on or compares."""
    terms = [term for _, term in atom.fields] or atom.args

    def options(term, value):
        whole = term is ANY or (
            isinstance(term, Var) and term.name not in (*bound, *joined) and terms.count(term) == 1
        )
        return [value] if whole else elements(value)

    args = fields.get("args") or [fields.get(name) for name in MESSAGES.get(atom.type, ())]
    if atom.args and len(args) == len(terms):
        return [fields | {"args": list(one)} for one in product(*map(options, terms, args, strict=True))]
    if atom.args:
        return [fields]
    fields = dict(zip(MESSAGES.get(atom.type, ()), fields.get("args", ()), strict=False)) | fields
    paths = [path for path, _ in atom.fields]
    choices = product(*(options(term, read(fields, path)) for path, term in atom.fields))
    return [fields | dict(zip(paths, one, strict=True)) for one in choices]


def identity_terms(attribute):
    return attribute.atom.args or tuple(term for _, term in attribute.atom.fields)


class World:
    """`ties` is 1 or -1: which way to take an order that the language leaves open."""

    def __init__(self, scenario, ties):
        self.step, self.tables, self.ties = scenario.step, scenario.tables, ties
        self.last_tick = scenario.last_tick
        self.events = []
        for index, record in enumerate(scenario.events):
            time = instant(record["time"])
            start = instant(record.get("start", record["time"]))
            self.events.append(Occurrence(record["type"], time, start, record, (0, index), is_input=True))
        self.events.sort(key=lambda event: event.order)
        self.inputs = list(self.events)
        self.rule_names = {rule.head.type for rule in scenario.rules}
        self.states = {}  # name -> arguments -> [(event, old value, new value)]
        self.ticks = {}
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
            end = self.inputs[-1].time if self.last_tick is None else self.last_tick
            first, last = math.ceil(self.inputs[0].time / period), math.floor(end / period)
            times = [Decimal(n * period) for n in range(first, last + 1)]
            self.ticks[cron] = [self.make("cron", time, time, {}) for time in times]
        return self.ticks.get(cron, [])

    def changes(self, attribute):
        """For each identity, its changes in order: (event, old value, new value)."""
        atom = attribute.atom
        if atom.type in self.states:
            return self.states[atom.type]
        histories = {}
        for event in self.of_type(atom.type):
            named = [read(event.fields, path) for path, _ in atom.fields]
            identity = canonical(named or event.fields.get("args", ()))
            new = canonical(event.fields.get(attribute.field or "value"))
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
        return base + point.shift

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
        """The variables of each event in `range` that matches, in order. An event counts once."""
        found = {}
        for event, _, bound in self.world.matches(pattern, self.bound):
            if self.covers(range, event.time) and self.satisfies(pattern.where, bound):
                found.setdefault(event, bound)
        return [found[event] for event in sorted(found, key=lambda event: event.order)]
