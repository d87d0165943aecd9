"""Rules with a stream, what the reference makes of them, and the form in which results compare."""

from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from .calendars import Calendar
from .choices import Crowded
from .chronicles import recognize
from .fitting import MESSAGES
from .rules import Chronicle, State
from .states import derive, open_hours
from .terms import Atom, Cron, In, Named, Point, Var, every, listed
from .values import canonical, instant
from .world import World

MOST_RESULTS = 50


class Recognized(NamedTuple):
    name: str
    args: tuple
    time: Decimal
    start: Decimal
    end: Decimal | None  # neither this nor the events are compared for an episode
    events: tuple  # the `id` of each input event, the time of any other
    merged: int | None


class Interval(NamedTuple):
    name: str
    args: tuple
    value: object
    start: Decimal
    end: Decimal | None


def rounded(value):
    """Canonical, and no finer than floating point can be held to."""
    value = canonical(value)
    if isinstance(value, tuple):
        return tuple(map(rounded, value))
    return round(value, 9).normalize() + 0 if isinstance(value, Decimal) else value


@dataclass(frozen=True)
class Scenario:
    rules: tuple  # each after those that it reads
    events: tuple  # records in order of time, each with an `id`
    step: Decimal  # every time and duration is a multiple of this many seconds
    tables: dict = field(default_factory=dict)
    last_tick: Decimal | None = None  # if schedules go on after the last event
    backwards: bool = False  # write each rule before those that it reads
    private: frozenset = frozenset()  # names of rules

    @cached_property
    def text(self):
        types = {atom.type for atom in every(Atom, self.rules)}
        lines = [f"message {name}[{listed(map(Var, MESSAGES[name]))}]" for name in MESSAGES if name in types]
        domains = {test.domain: test.among for test in every(In, self.rules) if test.domain}
        lines += [f"domain {name} = {{{listed(values)}}}" for name, values in domains.items()]
        lines += sorted({f"const {one.name} = {one.spelling}" for one in every(Named, self.rules)})
        lines += [
            "private " * (rule.head.type in self.private) + str(rule)
            for namesakes in self.by_name[:: -1 if self.backwards else 1]
            for rule in namesakes
        ]
        return "\n".join(lines)

    @cached_property
    def by_name(self):
        return [list(rules) for _, rules in groupby(self.rules, lambda rule: rule.head.type)]

    @cached_property
    def has_schedule(self):
        """Whether the clock makes events."""
        return bool(every((Cron, Calendar), self.rules))

    def solve(self, ties):
        world, results = World(self, ties), []
        for namesakes in self.by_name:
            name = namesakes[0].head.type
            if isinstance(namesakes[0], Calendar):
                open_hours(namesakes[0], world)
            if isinstance(namesakes[0], State):
                results += [Interval(name, *interval) for interval in derive(namesakes, world)]
            for rule in every(Chronicle, tuple(namesakes)):
                found = recognize(rule, world)
                if len(found) > MOST_RESULTS:
                    raise Crowded
                results += found
        return results

    @cached_property
    def solved(self):
        return self.solve(ties=1)

    @cached_property
    def results(self):
        return [one for one in self.solved if one.name not in self.private]

    @cached_property
    def idle(self):
        """The names of the rules that have no result."""
        names = {rule.head.type for rule in self.rules if not isinstance(rule, Calendar)}
        return names - {one.name for one in self.solved}

    @cached_property
    def expected(self):
        """What `outcome` must give for the product's records, once the watermark is at infinity."""
        return tally(self.results)

    @cached_property
    def is_settled(self):
        """False if the results hang on an order that the language leaves open, such as that of two
        recognitions at one instant."""
        try:
            return tally(self.solve(ties=-1)) == tally(self.solved)
        except Crowded:
            return False

    def outcome(self, records):
        return Counter(map(read_record, records))


def tally(results):
    outcome = Counter()
    for result in results:
        if isinstance(result, Interval):  # announced when it starts, and again when it ends
            outcome.update({result._replace(end=None), result})
        else:
            outcome[summary(result)] += 1
    return outcome


def summary(one):
    taken = () if one.merged else one.scope.taken
    events = tuple(event.fields["id"] if event.is_input else event.time for event in taken)
    end = None if one.merged else one.scope.time(Point("end"))
    return Recognized(one.name, rounded(one.args), one.time, one.start, end, events, one.merged)


def read_record(record):
    args, start = rounded(record["args"]), instant(record["start"])
    if "state" in record:
        end = None if record["end"] is None else instant(record["end"])
        return Interval(record["state"], args, rounded(record["value"]), start, end)
    merged = record.get("merged")
    events = tuple(
        event.get("id") or instant(event["time"]) for event in ([] if merged else record["events"])
    )
    end = None if merged else instant(record["end"])
    return Recognized(record["chronicle"], args, instant(record["time"]), start, end, events, merged)
