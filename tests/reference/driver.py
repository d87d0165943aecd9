"""Feeds a scenario to the product's engine."""

import json
import math
from decimal import Decimal
from functools import lru_cache

import chronicle
from chronicle.engine import Engine
from chronicle.events.decoder import Decoder
from chronicle.events.time import FOREVER, SECOND

from .values import instant

NANOSECOND = Decimal(1) / SECOND


def compiled(scenario):
    return compile_text(scenario.text, json.dumps(scenario.tables))


@lru_cache(maxsize=2000)
def compile_text(text, tables):
    return chronicle.compile(text, tables=json.loads(tables))


def time_of(record):
    return instant(record["time"])


def arrivals(scenario, random, lateness):
    """The events, each up to `lateness` seconds late. Those of one instant keep their order."""
    times = sorted(map(time_of, scenario.events), key=lambda time: time + lateness * Decimal(random.random()))
    queues = {time: [event for event in scenario.events if time_of(event) == time] for time in times}
    return [queues[time].pop(0) for time in times]


def batches(scenario, random, lateness=None, sizes=(1, 1, 2, 3, 8)):
    """(records, watermark) pairs. The watermark lags at random, and never passes an event still to come."""
    lateness = random.choice([0, 2, 5, 30]) if lateness is None else lateness
    waiting = arrivals(scenario, random, lateness * scenario.step)
    while waiting:
        size = random.choice(sizes)
        records, waiting = waiting[:size], waiting[size:]
        safe = min(map(time_of, waiting), default=time_of(scenario.events[-1]) + NANOSECOND)
        yield records, safe - random.choice([0, 0, 0, 1, 3]) * scenario.step


def ticks(scenario, random, lateness):
    """One event at a time, and in between the watermark alone, on and just past every step."""
    watermark = -math.inf
    for records, goal in batches(scenario, random, lateness, sizes=[1]):
        watermark = max(watermark, min(goal, time_of(scenario.events[0])))
        yield records, watermark
        for watermark in stops(scenario, watermark, goal):  # noqa: B020
            yield [], watermark
    if scenario.events and not scenario.has_schedule:  # the clock would make more events
        yield from (([], stop) for stop in stops(scenario, watermark, watermark + 20 * scenario.step))


def stops(scenario, since, until):
    grid = [
        n * scenario.step
        for n in range(math.floor(since / scenario.step), math.floor(until / scenario.step) + 1)
    ]
    return [stop for time in grid for stop in (time, time + NANOSECOND) if since < stop <= until]


class Run:
    def __init__(self, scenario, plans=None):
        self.scenario, self.rules, self.decoder = scenario, compiled(scenario), Decoder(SECOND)
        self.engine = Engine(self.rules, self.decoder, plans=plans)
        self.seq, self.results = 0, []

    def push(self, records, watermark):
        batch = self.decoder.decode(records, self.seq, self.rules.types)
        assert not batch.rejected
        self.seq += len(records)
        nanoseconds = FOREVER if watermark is None else int(watermark * SECOND)
        self.results += [result.record() for result in self.engine.push(batch, nanoseconds)]

    def restart(self, plans=None):
        snapshot = json.loads(json.dumps(self.engine.snapshot(), allow_nan=False))
        self.engine = Engine(self.rules, self.decoder, plans=plans, snapshots=[snapshot])

    def outcome(self):
        return self.scenario.outcome(self.results)

    def finish(self):
        self.push([], None)
        return self.outcome()
