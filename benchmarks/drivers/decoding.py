"""Usage: decoding.py EVENTS.jsonl [RULES]. Times reading the lines and decoding them to dicts.

With RULES, it also feeds them to a Recognizer, and prints the results.
"""

import json
import sys
import time
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from itertools import batched
from typing import Any

import msgspec

import chronicle

BATCH = 1000


def batches(path: str) -> Iterator[list[dict[str, Any]]]:
    decoder = msgspec.json.Decoder()
    with open(path, "rb", buffering=1 << 20) as file:
        for lines in batched(file, BATCH, strict=False):
            yield list(map(decoder.decode, lines))


def write(results: Iterable[Any]) -> None:
    sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines([result.to_dict() for result in results]))


def main(events: str, rules: str = "") -> None:
    recognizer = chronicle.Recognizer(chronicle.load(rules)) if rules else None
    started = time.perf_counter()
    for batch in batches(events):
        if recognizer:
            write(recognizer.feed(batch))
    if recognizer:
        # As in `chronicle run`, what the last event leaves undecided stays so.
        last = datetime.fromisoformat(batch[-1]["time"])
        write(recognizer.advance((last + timedelta(microseconds=1)).isoformat()))
    sys.stdout.flush()
    print(json.dumps({"seconds": time.perf_counter() - started}))


if __name__ == "__main__":
    main(*sys.argv[1:])
