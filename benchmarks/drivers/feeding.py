"""Usage: feeding.py RULES EVENTS.csv [time-order]. Times `Recognizer.feed`, not the making of its dicts."""

import csv
import json
import sys
import time
from collections.abc import Iterator
from itertools import islice
from typing import Any

import chronicle
from chronicle.compiler.planning.order import time_order

BATCH = 1000
MADE_AHEAD = 100  # batches: too many for the processor's cache, too few to hide our own peak memory


def batches(path: str) -> Iterator[list[dict[str, Any]]]:
    with open(path, newline="") as file:
        rows = csv.reader(file)
        grouped = "group" in next(rows)
        while lines := list(islice(rows, BATCH)):
            batch = [{"time": int(row[0]), "type": row[1], "key": int(row[2])} for row in lines]
            if grouped:
                batch = [record | {"group": int(row[3])} for record, row in zip(batch, lines, strict=True)]
            yield batch


def main(rules: str, events: str, plan: str = "") -> None:
    recognizer = chronicle.Recognizer(
        chronicle.load(rules), plans=time_order if plan == "time-order" else None
    )
    coming, seconds, count = batches(events), 0.0, 0
    while ready := list(islice(coming, MADE_AHEAD)):
        started = time.perf_counter()
        count += sum(len(recognizer.feed(batch)) for batch in ready)
        seconds += time.perf_counter() - started
    started = time.perf_counter()
    count += len(recognizer.finish())
    print(json.dumps({"seconds": seconds + time.perf_counter() - started, "count": count}))


if __name__ == "__main__":
    main(*sys.argv[1:])
