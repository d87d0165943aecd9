"""What the files of both workloads have in common."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import TextIO

from benchmarks.streams import Record, Source


class Log(Source):
    """Compact JSON Lines, as a log shipper sends them."""

    format = "jsonl"

    def arrivals(self) -> Iterable[Record]:
        raise NotImplementedError

    def dump(self, file: TextIO) -> None:
        file.writelines(json.dumps(record, separators=(",", ":")) + "\n" for record in self.arrivals())


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
