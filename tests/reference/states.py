"""The value of each state at each instant at which anything happens, and from that its intervals."""

from .chronicles import as_fields, fill, recognitions
from .fitting import unify
from .formulas import assignments, grid, holds
from .rules import Chronicle, For, Total
from .terms import ANY, Atom, Attribute, Last, Point, Working, every, variables
from .values import canonical
from .world import Scope


def derive(definitions, world):
    """The intervals (args, value, start, end) of one state, which also go into `world`."""
    head = definitions[0].head
    has_inertia = any(block.keyword == "initiated" for state in definitions for block in state.blocks)
    world.states[head.type], timeline = {}, None
    # A state reads only its own past, so each round settles at least one more instant.
    while timeline != (timeline := (by_inertia if has_inertia else by_definition)(definitions, world)):
        world.states[head.type] = changes(head.type, timeline, world)
        if not any(read.atom.type == head.type for read in every(Attribute, tuple(definitions))):
            break
    intervals = []
    for args, history in world.states[head.type].items():
        for (event, _, value), end in zip(history, [e.time for e, _, _ in history[1:]] + [None], strict=True):
            if value != "false":
                intervals.append((args, value, event.time, end))
    for args, _, start, end in sorted(intervals, key=repr):  # so that `ties` alone decides their order
        if end is not None:
            world.events.append(world.make(head.type, end, start, as_fields(head, args)))
    return intervals


def changes(name, timeline, world):
    histories, before = {}, {}
    for time, now in timeline:
        for args in before | now:
            old, new = before.get(args, "false"), now.get(args, "false")
            if old != new:
                histories.setdefault(args, []).append((world.make(name, time, time, {}), old, new))
        before = now
    return histories


def fact(state):
    """The arguments, and then the value."""
    return (*state.head.args, True if state.value is None else state.value)


def filled(state, bound):
    return [term if term is ANY else canonical(term) for term in fill(fact(state), bound)]


def effects(keyword, definitions, world):
    """(definition, recognition) for each block of one kind, in the order written."""
    return [
        (state, one)
        for state in definitions
        for block in state.blocks
        if block.keyword == keyword
        for one in recognitions(Chronicle(Atom(keyword, fact(state)), block.body), world)[:: world.ties]
    ]


def by_inertia(definitions, world):
    starts, ends = (
        [
            (one.time, filled(state, one.scope.bound), state.expires)
            for state, one in effects(kind, definitions, world)
        ]
        for kind in ("initiated", "terminated")
    )
    times = {time for time, _, _ in starts + ends} | {
        time + expires for time, _, expires in starts if expires
    }
    holding, timeline = {}, []
    for now in sorted(times):
        for time, (*args, value), expires in starts:
            if time == now:
                holding[tuple(args)] = value, expires and now + expires
        for args, (value, expiry) in list(holding.items()):
            ended = any(time == now and unify(terms, [*args, value], {}) == {} for time, terms, _ in ends)
            if ended or expiry == now:
                del holding[args]
        timeline.append((now, {args: value for args, (value, _) in holding.items()}))
    return timeline


def by_definition(definitions, world):
    spans = [
        (state, one.start, one.scope.time(Point("end")), one.scope.bound)
        for state, one in effects("during", definitions, world)
    ]
    times = instants(tuple(definitions), world) | {
        time for _, start, end, _ in spans for time in (start, end)
    }
    world.joined = variables(definitions[0].head)
    possible = [
        assignments(state.formula, variables((state.head, state.value)), Scope(world))
        if state.formula
        else []
        for state in definitions
    ]
    timeline = []
    for now in sorted(times):
        values = {}
        for state, tried in zip(definitions, possible, strict=True):
            holding = [bound for own, start, end, bound in spans if own is state and start <= now < end]
            holding += [bound for bound in tried if holds(state.formula, Scope(world, bound, {"now": now}))]
            for bound in holding:
                *args, value = filled(state, bound)
                values[tuple(args)] = value
        timeline.append((now, values))
    return timeline


def instants(definitions, world):
    """Those at which a formula may change."""
    others = [histories for name, histories in world.states.items() if name != definitions[0].head.type]
    times = {event.time for event in world.events}
    times |= {event.time for histories in others for history in histories.values() for event, _, _ in history}
    times |= {time + last.seconds for last in every(Last, definitions) for time in times}
    delays = [timer.seconds for timer in every((For, Total), definitions)]
    if not (times and delays):
        return times
    last = max(times)
    for delay in reversed(delays):  # the innermost runs first
        last = (
            delay.calendar.after(last, delay.amount, world.step)
            if isinstance(delay, Working)
            else last + delay
        )
    return set(grid(min(times), last, world.step))


def open_hours(calendar, world):
    """Makes a state of a calendar, from some time before the first event."""
    instants = grid(world.dawn - 24 * world.step, world.last_tick, world.step)
    timeline = [(time, {(): "true"} if calendar.is_open(time) else {}) for time in instants]
    world.states[calendar.name] = changes(calendar.name, timeline, world)
    world.calendars[calendar.name] = calendar
