"""Seeded streams of events. A shorter stream is a prefix of a longer one."""

import csv
import json
import random
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from operator import methodcaller
from pathlib import Path
from typing import Any, Literal, TextIO

from benchmarks.cache import path_for

Record = dict[str, Any]
NEW_YEAR = datetime(2026, 1, 1, tzinfo=UTC)

# Each variation gives the fields that it adds to a record, or replaces in it.
VARIATIONS: dict[str, Callable[[Record, random.Random], Record]] = {
    "text keys": lambda record, _: {"key": f"host-{record['key']:04d}.example.org"},
    "ISO times": lambda record, _: {"time": (NEW_YEAR + timedelta(seconds=record["time"])).isoformat()},
    "nested": lambda record, _: {"source": {"host": {"key": record.pop("key")}, "zone": "north"}},
    "hot key": lambda record, rng: {"key": 0 if rng.random() < 0.9 else record["key"]},
    "amount": lambda _, rng: {"amount": rng.randrange(1000)},
    "mode": lambda _, rng: {"mode": rng.choice(["on", "off"])},
    "start": lambda record, rng: {"start": record["time"] - rng.randrange(2000)},
    "text": lambda record, _: {"text": f"refused a call from {record.pop('key')} on port 22"},
    "loose": lambda _, rng: {"tags": rng.sample("abcdefghij", 2), "parent": rng.choice(["cron", None])},
}


class Source:
    """A file of events that is written once and kept. Its `repr` must tell all that its content depends on."""

    format: str

    @property
    def path(self) -> Path:
        return path_for(repr(self), self.format)

    def dump(self, file: TextIO) -> None:
        raise NotImplementedError

    def write(self) -> None:
        unfinished = self.path.with_suffix(".part")
        with unfinished.open("w", newline="", encoding="utf-8") as file:
            self.dump(file)
        unfinished.replace(self.path)


@dataclass(frozen=True)
class Stream(Source):
    events: int = 1_000_000
    types: tuple[str, ...] = tuple("ABCDEFGHIJ")
    weights: tuple[float, ...] = ()  # of the types; equal if left out
    keys: int = 1000
    seed: int = 1
    per_instant: int = 1
    groups: int = 0  # splits the keys: key 17 of 10 groups has the field `group` 7
    typed_groups: bool = False  # the group is part of the type instead: A7
    variations: tuple[str, ...] = ()
    order: Literal["sorted", "reversed", "shuffled"] = "sorted"
    format: Literal["csv", "jsonl"] = "csv"

    def sized(self, events: float) -> Stream:
        return replace(self, events=round(events))

    def records(self) -> Iterator[Record]:
        rng = random.Random(self.seed)
        extra = random.Random(-self.seed - 1)  # apart, so that a variation leaves the other fields alone
        thresholds = list(accumulate(self.weights or [1] * len(self.types)))
        for index in range(self.events):
            kind = rng.choices(self.types, cum_weights=thresholds)[0]
            key = rng.randrange(self.keys)
            record: Record = {"time": index // self.per_instant, "type": kind, "key": key}
            if self.typed_groups:
                record["type"] = f"{kind}{key % self.groups}"
            elif self.groups:
                record["group"] = key % self.groups
            for name in self.variations:
                record.update(VARIATIONS[name](record, extra))
            yield record

    def arrivals(self) -> Iterator[Record]:
        if self.order == "sorted":
            return self.records()
        records = list(self.records())
        if self.order == "shuffled":
            random.Random(self.seed).shuffle(records)
        return reversed(records)

    def dump(self, file: TextIO) -> None:
        if self.format == "jsonl":
            file.writelines(json.dumps(record) + "\n" for record in self.arrivals())
        else:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(next(self.records()))
            writer.writerows(record.values() for record in self.arrivals())


def write_missing(streams: Iterable[Source]) -> None:
    # In other processes: Linux counts the peak memory of this one into that of each child it starts.
    with ProcessPoolExecutor() as pool:
        list(pool.map(methodcaller("write"), {stream for stream in streams if not stream.path.exists()}))
