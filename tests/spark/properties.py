"""A generated scenario gives on shards, to the last field, what it gives in one process."""

import json
from itertools import pairwise

import chronicle
from chronicle.engine import Engine
from chronicle.events.decoder import Decoder
from chronicle.spark.job import Job
from tests.reference import driver

from . import shuffling
from .shuffling import records, tally, write_lines


def in_one_process(rules, events, watermark):
    """As a live run gives them: a state both when it starts and when it ends."""
    batch = Decoder(rules.unit).decode(events)
    return [result.record() for result in Engine(rules).push(batch, watermark)]


def batch_agrees(scenario, random, folder):
    rules, until = driver.compiled(scenario), random.choice([None, "oo"])
    events = random.sample(scenario.events, len(scenario.events))
    paths = [write_lines(folder / f"{part}.jsonl", events[part::2]) for part in range(2)]
    job = Job.of(rules, random.choice([2, 3, 5]), until, printed=True)
    rows = [row for row in shuffling.run(job, shuffling.of_files(job, paths)) if row.name]
    rows.sort(key=lambda row: (row.kind == "began", json.loads(row.id)))
    assert records(rows) == [result.record() for result in chronicle.recognize(rules, paths, until)]


def stream_agrees(scenario, random, folder):
    rules, lateness = driver.compiled(scenario), random.choice([0, 3]) * scenario.step
    events = driver.arrivals(scenario, random, lateness)
    job, saved, rows = Job.of(rules, random.choice([2, 3]), lateness=lateness), {}, []
    cuts = sorted(random.choices(range(len(events) + 1), k=2))
    for first, last in pairwise([0, *cuts, len(events)]):
        path = write_lines(folder / "events.jsonl", events[first:last])
        rows += shuffling.step(job, shuffling.of_files(job, [path]), saved)
    if events:
        watermark = Decoder(rules.unit).decode(events).latest - job.lateness.margin
        in_order = sorted(events, key=driver.time_of)
        assert tally(records(rows)) == tally(in_one_process(rules, in_order, watermark))
    assert records(rows, "late") == []
