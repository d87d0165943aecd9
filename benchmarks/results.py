"""Boils a job's recognitions down, so that those of two engines can be compared."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from hashlib import blake2b


@dataclass(frozen=True)
class Results:
    count: int
    checksum: int = 0  # if the recognitions were listed

    def __str__(self) -> str:
        return f"{self.count:,}" + (f" with checksum {self.checksum:x}" if self.checksum else "")


def summarize(lines: Iterable[str]) -> Results:
    """The checksum covers each recognition's rule, arguments and time, whatever their order and spelling."""
    count = checksum = 0
    for record in map(json.loads, lines):
        if "chronicle" in record:
            meta = record.get("meta", {})  # which names a Sigma rule
            rule = meta.get("id") or meta.get("title") or record["chronicle"]
            identity = rule, record["args"], datetime.fromisoformat(record["time"]).timestamp()
            checksum += int.from_bytes(blake2b(repr(identity).encode(), digest_size=8).digest())
            count += 1
    return Results(count, checksum)
