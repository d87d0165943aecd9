"""What must be true of the engine on any scenario. Each property takes a scenario and a source of chance."""

import json
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

from chronicle import Recognizer
from chronicle.compiler.planning.reach import Reach
from chronicle.events.time import INFINITY, SECOND
from chronicle.runtime.spilling import SpillingEngine

from .choices import Crowded, free_points
from .chronicles import Recognition
from .driver import NANOSECOND, Run, arrivals, batches, compiled, ticks, time_of
from .generator.stream import as_number
from .rules import Event, Hold, Let, Lookup, Occurs, State
from .scenario import Interval, read_record, summary
from .terms import Aggregate, Atom, Change, Cron, LastEvents, Point, Range, TimeIn, every
from .values import canonical


def agree(found, expected):
    missing, surplus = expected - found, found - expected
    lines = [f"missing: {result}" for result in missing.elements()]
    lines += [f"surplus: {result}" for result in surplus.elements()]
    assert not lines, "\n".join(lines)


def any_plan(random):
    return lambda _, orders: random.choice(list(orders))


def one_batch(scenario, _):
    run = Run(scenario)
    run.push(scenario.events, None)
    agree(run.outcome(), scenario.expected)


def any_batches_in_any_order(scenario, random, plans=None):
    run = Run(scenario, plans)
    for batch in batches(scenario, random):
        run.push(*batch)
    agree(run.finish(), scenario.expected)


def late_within_the_lateness(scenario, random):
    lateness = random.choice([0, 2, 5]) * scenario.step
    recognizer = Recognizer(compiled(scenario), lateness=as_number(lateness))
    results = [
        result for event in arrivals(scenario, random, lateness) for result in recognizer.feed([event])
    ]
    found = scenario.outcome(result.record() for result in results + recognizer.finish())
    if not (scenario.has_schedule and scenario.events):
        return agree(found, scenario.expected)
    # `finish` lets schedules tick on for as long as a result can need them.
    last_tick = Reach(recognizer.engine.rules, recognizer.engine.context.activity.latest).last_tick
    longer = replace(scenario, last_tick=Decimal(last_tick) / SECOND)
    with suppress(Crowded):
        if longer.expected != found and longer.is_settled:
            agree(found, longer.expected)


def spelt_as_the_first_event_has_it(scenario, random):
    run = Run(scenario, any_plan(random))
    run.push(scenario.events, None)
    printed = {read_record(record): record["args"] for record in run.results}
    for one in filter(is_flat, scenario.results):
        if not every((Change, Hold, Let, Lookup), one.rule.body) and scenario.expected[summary(one)] == 1:
            found = printed[summary(one)]
            assert found == [arg if arg != "" else None for arg in one.args], f"{found} for {one.args}"


def every_plan(scenario, random):
    tried, most = 0, 1

    def nth_plan(_, orders):
        nonlocal most
        orders = list(orders)
        most = max(most, len(orders))
        return orders[tried % len(orders)]

    while tried < most:
        any_batches_in_any_order(scenario, random, nth_plan)
        tried += 1


def replanning(scenario, random):
    run = Run(scenario, any_plan(random))
    for batch in batches(scenario, random):
        run.push(*batch)
        run.engine.replan(any_plan(random))
    agree(run.finish(), scenario.expected)


def restart_after_every_event(scenario, random):
    plans = random.choice([None, any_plan(random)])
    run = Run(scenario, plans)
    for batch in batches(scenario, random, sizes=[1]):
        run.push(*batch)
        run.restart(plans)
    agree(run.finish(), scenario.expected)


def with_no_key_in_memory(scenario, random):
    run = Run(scenario)
    run.engine = SpillingEngine(0, run.rules, run.engine.context.decoder, None, any_plan(random))
    for batch in batches(scenario, random, sizes=[1, 3]):
        run.push(*batch)
    agree(run.finish(), scenario.expected)


def alarms_tell_the_same(scenario, random):
    """The `meta`, `interval` and `events` of a state depend on no batch, plan or restart."""
    if not any(state.has_meta for state in every(State, scenario.rules)):
        return
    whole, cut = Run(scenario), Run(scenario, any_plan(random))
    pushes = list(batches(scenario, random))
    # Arrival decides which of two recognitions at one instant is named, so both runs get one order.
    whole.push([record for records, _ in pushes for record in records], None)
    for batch in pushes:
        cut.push(*batch)
        if random.random() < 0.3:
            cut.restart(any_plan(random))
    cut.finish()
    alarms = [[one for one in run.results if "interval" in one] for run in (whole, cut)]
    agree(*(Counter(json.dumps(one) for one in records) for records in reversed(alarms)))
    begun = {one["interval"]: one for one in alarms[0] if one["end"] is None}
    assert len(begun) == sum(one["end"] is None for one in alarms[0])
    for one in alarms[0]:
        first = begun[one["interval"]]
        assert read_record(one)._replace(end=None) == read_record(first)
        assert one["events"][: len(first["events"])] == first["events"]
        assert one["meta"]["tags"] == ["x", "y"]
        assert canonical(one["meta"]["text"].split()[1:]) == canonical(one["args"])
        assert all(event in scenario.events for event in one["events"] if "id" in event)


def never_late(scenario, random):
    run, arrived = Run(scenario, any_plan(random)), set()
    delay = Decimal(run.rules.delay) / SECOND
    own = [(summary(one), *deadline(one)) for one in scenario.results if is_flat(one)]
    out, seen = Counter(), 0
    for records, watermark in ticks(scenario, random, lateness=random.choice([0, 0, 4])):
        run.push(records, watermark)
        arrived |= {record["id"] for record in records}
        out.update(scenario.outcome(run.results[seen:]))
        seen = len(run.results)
        due = Counter(result for result, ids, time in own if ids <= arrived and watermark >= time)
        due |= {result: n for result, n in scenario.expected.items() if date(result) < watermark - delay}
        assert due <= out, f"not out at watermark {watermark} (delay {delay}): {list(due - out)}"
    agree(run.finish(), scenario.expected)


def date(result):
    if isinstance(result, Interval):
        return result.start if result.end is None else result.end
    return result.time


def is_flat(one):
    """Whether only input events bear on it, and no other recognition can displace it."""
    if not isinstance(one, Recognition):
        return False
    types = {atom.type for atom in every(Atom, one.rule.body)}
    reads_rules = any(str(type).startswith(tuple(one.scope.world.rule_names)) for type in types)
    return not reads_rules and not one.rule.policies


def deadline(one):
    """The input events that it needs, and the watermark at which nothing can spoil it any more."""
    body, scope = one.rule.body, one.scope
    ids = {event.fields["id"] for event in scope.taken if event.is_input}
    spoilable = every((Occurs, Hold, Aggregate, TimeIn, Change, Cron), body) or any(
        e.anchor for e in every(Event, body)
    )
    if not spoilable and not free_points(body):
        return ids, -INFINITY
    ends = [scope.time(range.high) + NANOSECOND * range.through for range in every(Range, body)]
    ends += [scope.time(range.high) + NANOSECOND for range in every(LastEvents, body) if range.high]
    ends += [scope.time(range.low) + NANOSECOND for range in every(Range, body)]
    ends += [scope.time(hold.when) + NANOSECOND for hold in every(Hold, body) if isinstance(hold.when, Point)]
    return ids, max([scope.time(Point("end")) + NANOSECOND, *ends]) + 3 * NANOSECOND * bool(free_points(body))


def never_early(scenario, random):
    """What is out at some watermark stands whether silence follows, or everything at once."""
    run, arrived = Run(scenario, any_plan(random)), []
    pushes = list(batches(scenario, random))
    watermark = None
    for records, stop in pushes[: random.randint(1, len(pushes) - 1)] if len(pushes) > 1 else []:
        run.push(records, stop)
        arrived += records
        watermark = stop if watermark is None else max(watermark, stop)
    if not arrived or isinstance(arrived[0]["time"], str):
        return
    now = {"time": as_number(watermark)}
    silence = [{"id": "end", "type": "noise", **now}]
    flood = [
        {k: v for k, v in event.items() if k != "start"} | now
        for event in scenario.events
        if event not in arrived
    ]
    for future in (silence, flood[:6]):
        other = replace(scenario, events=tuple(sorted(arrived + future, key=time_of)))
        with suppress(Crowded):
            early = run.outcome() - other.expected
            assert not early or not other.is_settled, (
                f"out at {watermark}, but spoilt by {future}: {list(early)}"
            )


def holds_nothing_in_the_end(scenario, random):
    run = Run(scenario, any_plan(random))
    for batch in batches(scenario, random):
        run.push(*batch)
    is_endless = run.rules.history >= INFINITY or scenario.has_schedule or not scenario.events
    run.push([], None if is_endless else time_of(scenario.events[-1]) + 500 * scenario.step)
    # The last events of a key never grow too old.
    assert run.engine.held() == 0 or every(LastEvents, scenario.rules), f"holds {run.engine.held()}"
    agree(run.outcome(), scenario.expected)


PROPERTIES = [
    one_batch,
    any_batches_in_any_order,
    late_within_the_lateness,
    spelt_as_the_first_event_has_it,
    every_plan,
    replanning,
    restart_after_every_event,
    with_no_key_in_memory,
    alarms_tell_the_same,
    never_late,
    never_early,
    holds_nothing_in_the_end,
]
