"""Situations are found a batch at a time, and must not show what comes later in the batch."""

import random
from itertools import groupby
from operator import attrgetter

import pytest

import chronicle
from chronicle.engine.inspect import Outline, Source, Subject
from chronicle.events.decoder import Decoder
from chronicle.events.event import Batch
from chronicle.forecast.history import Trackers
from tests.reference import generate


def described(stretches):
    return sorted(
        ((name, one.time, repr(one.key)), one.stage, one.opens, one.answers, one.facts)
        for stretch in stretches
        for name, situations in stretch.items()
        for one in situations
    )


def trackers_of(rules):
    sources = [Source("value"), Source("args.1", numeric=True)]
    outlines = {name: Outline(sources, ["a"], Subject(rules, name).states()) for name in rules.public_names}
    return Trackers(rules, outlines, 5 * rules.unit, Decoder(rules.unit))


def at_once_and_stepwise(rules, records):
    events = Decoder(rules.unit).decode(list(records)).events
    stepwise, stretches = trackers_of(rules), []
    for time, group in groupby(events, attrgetter("time")):
        stretches += stepwise.push(list(group), time + 1)
    return described(trackers_of(rules).run([Batch(events)], None)), described(stretches)


def test_a_situation_knows_nothing_of_the_future():
    seen = 0
    for scenario in map(generate, [*range(50), 360, 2043, 2449]):  # the last have ties at one instant
        at_once, stepwise = at_once_and_stepwise(
            chronicle.compile(scenario.text, tables=scenario.tables), scenario.events
        )
        assert at_once == stepwise, scenario.text
        seen += len(at_once)
    assert seen > 100


def test_a_hold_that_has_not_started_is_not_spoilt():
    rules = chronicle.compile("chronicle x { event(a, T) hold(valve:on, (T + 2, T + 9)) }")
    types = ["a", "other", "valve", "other"]
    records = [{"type": type, "time": time, "value": "on"} for time, type in enumerate(types)]
    at_once, stepwise = at_once_and_stepwise(rules, records)
    assert (len(stepwise), stepwise) == (4, at_once)


@pytest.mark.parametrize(
    "body",
    [
        "event(a[?k], T0) event(b[?k], T1) event(c[?k], T2) T1 - T0 in [1, 9] T2 - T1 in [1, 5]",
        "event(a[?k], T0) event(b[?k], T1) T1 - T0 in [4, 12] noevent(c[?k], (T0, T1))",
        "event(a[?k], T0) next(b[?k], T1, after T0) T1 - T0 in [4, 12]",
        "event(a[?k], T) noevent(b[?k], (after T, T + 9))",
        "event(a[?k], T0) event(b[?k], T1) T1 - T0 in [1, 9] consume",
    ],
)
def test_a_key_is_described_while_the_engine_lists_an_instance_of_it(body):
    rules, dice = chronicle.compile(f"chronicle x[?k] {{ {body} }}"), random.Random(0)
    records = [
        {"type": dice.choice("abcd"), "time": time, "args": [dice.randrange(2)]} for time in range(200)
    ]
    recognizer, expected = chronicle.Recognizer(rules), []
    for record in records:
        recognizer.feed([record])
        recognizer.advance(record["time"] + 0.001)
        if any(one["bindings"]["k"] == record["args"][0] for one in recognizer.instances()):
            expected.append(record["time"] * rules.unit)
    at_once, _ = at_once_and_stepwise(rules, records)
    assert [time for (_, time, _), *_ in at_once] == expected
