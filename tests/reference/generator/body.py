"""A random body of statements. Its constraints are drawn around one timing that meets them all."""

from dataclasses import replace

from ..choices import ALLEN, CONVERSES, related
from ..expressions import COMPARISONS
from ..rules import Allen, Event, For, Gap, Hold, Is, Let, Lookup, Occurs
from ..terms import (
    ANY,
    OO,
    Aggregate,
    Atom,
    Attribute,
    Between,
    Call,
    Cron,
    Duration,
    LastEvents,
    Not,
    Op,
    Pattern,
    Point,
    Range,
    TimeIn,
    Var,
    Working,
    every,
    variables,
)
from ..world import Scope
from .aggregates import aggregate
from .conditions import about_field, arithmetic, condition
from .formulas import about, against, same, situation
from .patterns import Variables, derived, fact, input_side, pattern, side

START, END = Point("start"), Point("end")


class Body:
    def __init__(self, dice, keys=(), first=None, size=None, loose=False):
        """The first event binds `keys`, or has the pattern `first`. A `loose` body may have no horizon."""
        self.dice, self.loose = dice, loose
        self.seen = Variables({key.name: "key" for key in keys})
        self.timing, self.events, self.others, self.story = {}, [], [], []
        self.movable, self.shifts = [], []
        self.members = []  # the variables that a `hold` takes each key for
        self.due = None  # a point that is some working time away
        self.has_neighbours = dice.wants("neighbour", 0.8)
        for _ in range(
            size
            or max(1 + (self.has_neighbours or dice.tries("between")), dice.pick(1, 1, 2, 2, 2, 2, 3, 3, 4))
        ):
            self.add_event(first or (self.binding(keys) if keys else None))
            first = keys = None
        if (
            self.seen.kinds and not self.has_neighbours and dice.wants("where", 0.4)
        ):  # reads later events' variables
            first = self.events[0]
            self.events[0] = replace(first, pattern=replace(first.pattern, where=condition(dice, self.seen)))
        dice.stories.append(self.story)
        self.fixed = list(self.timing)
        self.add_constraints()
        self.add_predicates()
        if dice.has_extras and dice.odds(0.4 if size else 1):
            self.add_extras()

    @property
    def counts(self):
        return [one for one in every((Occurs, Aggregate), tuple(self.others)) if getattr(one, "most", 1)]

    def statements(self):
        others = self.dice.sample(self.others, len(self.others))
        cut = 0 if self.has_neighbours or self.dice.odds(0.7) else self.dice.randint(0, len(others))
        return (*others[:cut], *self.events, *others[cut:])

    def binding(self, keys):
        dice = self.dice
        fitting = [
            name for name, args in dice.events.items() if [kind for _, kind in args] == ["key"] * len(keys)
        ]
        if fitting and dice.odds(0.6):
            return Atom(dice.choice(fitting), tuple(keys))
        return Atom(dice.pick("a", "b", "c-d"), fields=tuple((key.name, key) for key in keys))

    def add_event(self, atom):
        dice, count = self.dice, len(self.events)
        at, since, keyword, anchor = Point(f"T{count}"), None, "event", None
        earlier = dice.choice(self.events).at if count else None
        time = self.timing[earlier] + dice.steps(-2, 4) if count else 0 * dice.step
        if count and self.has_neighbours and dice.odds(0.7):
            keyword, anchor = "next" if time >= self.timing[earlier] else "previous", earlier
            made = [name for name in dice.events if name not in dice.states]
            atom = derived(dice, self.seen, dice.choice(made)) if made else input_side(dice, self.seen)
        elif not atom and "cron" in dice.favoured and dice.odds(0.4):
            atom = Cron(dice.pick(1, 2))
        elif count and not self.has_neighbours and dice.odds(0.1):
            at, time = earlier, self.timing[earlier]
        atom = self.with_special_fields(atom or side(dice, self.seen), at)
        is_new, self.timing[at] = at not in self.timing, time
        if count and is_new:
            self.bound(at, earlier)
        if (
            isinstance(atom, Atom)
            and not anchor
            and (atom.type in dice.states or dice.wants("interval", 0.95))
        ):
            since = Point(f"S{count}")
            self.timing[since] = time - dice.steps(1, 4)
            self.others.append(Gap(at, since, dice.pick(0, 0, 1) * dice.step, dice.steps(4, 8)))
        chosen = Pattern((atom,)) if isinstance(atom, Cron) else pattern(dice, self.seen, atom)
        self.events.append(Event(chosen, since, at, keyword, anchor))
        self.story.append((getattr(atom, "type", None), self.timing[since or at], time))

    def with_special_fields(self, atom, at):
        dice, extra = self.dice, []
        if not isinstance(atom, Atom) or atom.type not in ("a", "b", "c-d"):
            return atom
        if dice.wants("optional") and "j" not in dict(atom.fields):
            extra.append(("j", replace(self.seen.new(dice.pick("optional", "key")), optional=True)))
        if dice.wants("duration"):
            self.shifts.append(self.seen.new("duration"))
            extra.append(("s", self.shifts[-1]))
            self.others.append(Op(self.shifts[-1], dice.pick("<", "<="), dice.steps(3, 5)))
        if dice.tries("library", 0.2) and "j" not in dict(atom.fields + tuple(extra)):
            extra.append(("j", Var(self.seen.inner().new("optional").name, optional=True)))
            self.others.append(dice.pick(Not, same)(Call("exists", (Var(extra[-1][1].name),))))
        if dice.wants("function"):
            field = dice.pick("text", "text", "text", "tags", "ip", "due")
            extra.append((field, self.seen.new(field)))
            self.others.append(about_field(dice, field, extra[-1][1], at))
        return replace(atom, fields=atom.fields + tuple(extra))

    def bound(self, later, earlier, slack=3):
        dice, gap = self.dice, self.timing[later] - self.timing[earlier]
        low, high = gap - dice.steps(0, slack), gap + dice.steps(0, slack)
        low, high = (max(low, 0 * gap), high) if gap >= 0 and dice.odds(0.5) else (low, high)
        high = OO if self.loose and dice.odds(0.6) else high
        low = -OO if self.loose and dice.odds(0.2) and high < OO else low
        opens = low < gap and dice.odds(0.3), high > gap and dice.odds(0.3)
        self.others.append(Gap(later, earlier, low, high, *opens, dice.pick("square", "round", "compared")))

    def add_constraints(self):
        dice = self.dice
        if len(self.fixed) > 2 and dice.odds(0.3):
            self.bound(*dice.sample(self.fixed, 2), slack=4)
        lasting = [(event.since, event.at) for event in self.events if event.since]
        if len(lasting) > 1 and dice.odds(0.8):
            first, second = dice.sample(lasting, 2)
            times = [[self.timing[point] for point in ends] for ends in (first, second)]
            self.others += [
                Allen(first, name, second) for name in [*ALLEN, *CONVERSES] if related(name, *times)
            ]
        if len(self.fixed) > 1 and (dice.wants("condition", 0.3) or dice.wants("duration", 0.4)):
            later, earlier = dice.sample(self.fixed, 2)
            gap = Op(later, "-", earlier)
            scaled = Op(Op(gap, "/", Duration(dice.step)), dice.choice(COMPARISONS), dice.pick(2, 3))
            self.others.append(Op(gap, "<=", dice.choice(self.shifts)) if self.shifts else scaled)
        self.has_extremes = dice.wants("extremes", 0.9)
        if self.has_extremes and dice.odds(0.6):
            span = max(self.timing.values()) - min(self.timing.values())
            low = max(0 * span, span - dice.steps(0, 5))
            self.others.append(
                Gap(END, START, low, span + dice.steps(0, 2), style=dice.pick("square", "compared"))
            )

    def add_predicates(self):
        dice, seen = self.dice, self.seen
        joinable = seen.of("mode")
        if dice.wants("table", 0.9):
            self.add_lookup()
        for _ in range(2):
            if dice.wants("hold", 0.5) or dice.wants("free", 0.25) or (dice.states and dice.odds(0.35)):
                self.add_hold(fact(dice, seen, joinable and [joinable.pop()]))
        for _ in range(2):
            if dice.wants("aggregate", 0.55):
                self.add_aggregate()
        if seen.of("number") and dice.wants("let", 0.9):
            value = arithmetic(dice, seen.of("number")[:1])
            bound = [v for v in seen.of("number")[1:] if v.name in variables(tuple(self.events))]
            self.others.append(Let(bound[0] if bound and dice.odds(0.3) else seen.new("number"), value))
        for _ in range(2):
            if dice.wants("absence", 0.5) or dice.wants("free", 0.2) or dice.wants("duration", 0.3):
                self.add_absence(pattern(dice, seen.inner()), self.range())
            elif dice.wants("occurs", 0.5) or dice.wants("free", 0.4) or dice.wants("extremes", 0.3):
                limits = dice.pick((0, 1), (1, 1), (1, 2), (1, OO), (2, 3), (2, OO))
                self.others.append(Occurs(*limits, pattern(dice, seen.inner()), self.range()))
        if seen.kinds and dice.wants("condition", 0.8):
            self.others.append(condition(dice, seen))

    def add_extras(self):
        dice, seen = self.dice, self.seen
        key = dice.choice(seen.of("key") or ["p"]) if {"held", "time-in"} & set(dice.favoured) else None
        numbers = seen.of("number")
        if dice.tries("held"):
            held = (
                against(dice, key, dice.choice(numbers))
                if numbers and dice.odds(0.6)
                else situation(dice, key)
            )
            timed = dice.odds(0.2) and not dice.calendar
            self.add_hold(For(situation(dice, key), dice.steps(1, 2)) if timed else held)
        if dice.tries("each"):
            self.members.append(member := seen.inner().new("key"))
            self.add_hold(dice.pick(about, about, situation)(dice, member), [], (member,))
        if dice.tries("time-in"):
            self.measure(TimeIn(situation(dice, key), self.range(movable=[])), dice.steps(1, 2))
        if dice.tries("last-events"):
            at = Point(dice.choice(self.fixed).name, dice.steps(-2, 2) * dice.odds(0.25))
            self.measure(aggregate(dice, seen, LastEvents(dice.randint(1, 3), at, dice.odds(0.5))), 2)
        if dice.tries("statistics"):
            self.add_aggregate()
        if dice.tries("counted", 0.6):
            last = self.events[-1]
            recent = Range(Point(last.at.name, -dice.steps(2, 6)), last.at, dice.odds(0.4), dice.odds(0.8))
            counted = replace(last.pattern, where=None) if dice.odds(0.5) else pattern(dice, seen.inner())
            self.others.append(Occurs(dice.pick(1, 2), dice.pick(2, OO, OO), counted, recent))
        elif dice.tries("counted"):
            self.add_aggregate()
        if dice.tries("between"):
            self.add_between()
        if dice.tries("calendar"):
            self.add_working_time()

    def measure(self, amount, limit):
        if self.dice.odds(0.8):
            self.others.append(Let(self.seen.new("total"), amount))
        else:
            self.others.append(Op(amount, self.dice.choice(COMPARISONS), limit))

    def add_between(self):
        dice, points = self.dice, [event.at for event in self.events]
        if len(own := [point for point in points if points.count(point) == 1]) < 2:
            return
        range = Between(*sorted(dice.sample(own, 2), key=self.timing.get), after=True, through=True)
        if dice.odds(0.3):
            self.measure(aggregate(dice, self.seen, range), 1)
        else:
            own = dice.choice(self.events).pattern
            counted = own if dice.odds(0.3) and not own.where else pattern(dice, self.seen.inner())
            self.others.append(Occurs(*dice.pick((0, 0), (0, 0), (1, OO), (1, 1)), counted, range))

    def add_working_time(self):
        dice, anchor, office = self.dice, self.dice.choice(self.fixed), Is(Attribute(self.dice.calendar.head))
        amount = (
            Working(dice.pick(1, 2), dice.calendar, True)
            if dice.odds(0.25)
            else Working(dice.steps(1, 3), dice.calendar)
        )
        later, earlier = (Point(anchor.name, amount, sign) for sign in (1, -1))
        range = Range(*dice.pick((anchor, later), (earlier, anchor)), dice.odds(0.4), dice.odds(0.4))
        match dice.pick("range", "range", "due", "bound", "hold", "duration"):
            case "range":
                self.others.append(
                    Occurs(*dice.pick((0, 1), (1, OO)), pattern(dice, self.seen.inner()), range)
                )
            case "due" if not self.has_extremes:
                self.due = Point("Due")
                self.others.append(Occurs(0, 2, pattern(dice, self.seen.inner()), Range(anchor, self.due)))
                self.others.append(Gap(self.due, later, 0 * dice.step, 0 * dice.step, style="compared"))
            case "bound" if len(self.fixed) > 1:
                other = dice.choice([point for point in self.fixed if point != anchor])
                self.others.append(Op(other, dice.pick("<", "<="), later))
            case "hold":
                self.add_hold(replace(office, value=dice.pick(None, False)))
            case _:
                self.measure(TimeIn(office, self.range(movable=[])), dice.step)

    def add_absence(self, absent, range):
        """An absence of the body's own event might be a compile error, so that one event is allowed."""
        times = {point.name: time for point, time in self.timing.items()}
        scope = Scope(None, {shift.name: self.dice.step for shift in self.shifts}, times)
        types = {atom.type for atom in every(Atom, absent)}
        covered = tuple(event.pattern for event in self.events if scope.covers(range, self.timing[event.at]))
        is_own = any(atom.type in types or ANY in types for atom in every(Atom, covered))
        self.others.append(Occurs(0, int(is_own), absent, range))

    def add_lookup(self):
        dice, keys, negated = self.dice, self.seen.of("key"), self.dice.odds(0.3)
        seen = self.seen.inner() if negated else self.seen
        fields = (
            ("name", dice.choice(keys or ["p"])),
            ("owner", seen.new("key")),
            ("size", seen.new("number")),
        )
        where = condition(dice, seen) if dice.odds(0.5) else None
        self.others.append(Lookup(Pattern((Atom("hosts", fields=fields),), where), negated))

    def add_hold(self, held, movable=("start", "end"), members=()):
        dice = self.dice
        if dice.odds(0.1 if "free" in dice.favoured else 0.45):
            at = Point(dice.choice(self.fixed).name, dice.steps(-2, 2) * dice.odds(0.25))
            self.others.append(Hold(held, at, before=dice.odds(0.4), members=members))
        else:  # the compiler refuses to bind a value at a movable start
            binds = isinstance(held.value, Var) if isinstance(held, Is) else Hold(held, None).reads_variables
            range = self.range(movable[binds:])
            self.others.append(Hold(held, range, False, Point(range.low.name) in self.movable, members))

    def add_aggregate(self):
        dice, range = self.dice, self.range(movable=[])
        over = aggregate(dice, self.seen, range)
        if dice.odds(0.6):
            self.others.append(Let(self.seen.new("total"), over))
        else:
            self.others.append(
                Op(over, dice.choice(COMPARISONS), dice.pick(1, 2, 2, *self.seen.of("number")[:1]))
            )

    def range(self, movable=("start", "end")):
        dice = self.dice
        ends = self.fixed + [START, END] * (2 * self.has_extremes)
        low, high = dice.choice(ends), dice.choice(ends)
        if low in self.timing and high in self.timing:
            low, high = sorted([low, high], key=self.timing.get)
        if not self.has_extremes and len(self.movable) < 2 and dice.wants("free", 0.8):
            forward = dice.odds(0.5)
            may_move = ("end" if forward else "start") in movable
            free = self.free_point(low if forward else high, 1 if forward else -1, may_move)
            low, high = (low, free) if forward else (free, high)
        elif self.shifts and dice.odds(0.8):
            shift = dice.choice(self.shifts)
            low, high = dice.pick((low, Point(high.name, shift)), (Point(low.name, shift, -1), high))
        elif low == high or dice.odds(0.4):
            back, ahead = dice.pick((4, 0), (3, 0), (0, 3), (0, 5), (2, 2), (-1, 3), (5, -1), (1, 0))
            low, high = Point(low.name, -back * dice.step), Point(high.name, ahead * dice.step)
        return Range(low, high, after=dice.odds(0.4), through=dice.odds(0.4))

    def free_point(self, anchor, direction, may_move):
        dice = self.dice
        if self.movable and may_move and dice.odds(0.3):
            return Point(self.movable[0].name, dice.steps(-1, 1))
        free = Point(f"F{len(self.timing)}")
        self.timing[free] = self.timing[anchor] + direction * dice.steps(1, 4)
        loose, self.loose = self.loose, False
        self.bound(free, anchor, slack=3 if may_move and dice.odds(0.8) else 0)
        if self.others[-1].low < self.others[-1].high:
            if dice.odds(0.4):
                self.bound(free, dice.choice(self.movable or self.fixed))
            self.movable.append(free)
        self.loose = loose
        return free
