"""Stands in for Spark's shuffle and state store, so that all the rest is tested without Java."""

import json
from collections import Counter
from itertools import groupby

from chronicle.spark.dispatch import Dispatcher
from chronicle.spark.shard import Shard


def shares(blocks):
    ordered = sorted(
        (block for some in blocks for block in some),
        key=lambda block: block[:2],
    )
    return groupby(ordered, lambda block: block.shard)


def of_files(job, paths):
    return [some for number, path in enumerate(paths) for some in Dispatcher(job, number).files([str(path)])]


def of_tables(job, tables, now=None):
    dispatched = [Dispatcher(job, number, now).table(one.to_batches()) for number, one in enumerate(tables)]
    return [some for lists in dispatched for some in lists]


def run(job, blocks):
    return [row for number, share in shares(blocks) for row in Shard(job, number).run(share)]


def step(job, blocks, saved):
    """One micro-batch. `saved` has each shard's state."""
    rows = []
    for number, share in shares(blocks):
        shard = Shard(job, number, saved.get(number))
        rows += shard.step(share)
        saved[number] = shard.save()
    return rows


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def tally(records):
    return Counter(json.dumps(record, sort_keys=True) for record in records)


def records(rows, *kinds):
    return [json.loads(row.record) for row in rows if row.kind in (kinds or ("recognized", "began", "ended"))]
