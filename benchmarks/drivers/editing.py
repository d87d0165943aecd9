"""python -m benchmarks.drivers.editing COUNT EVENTS.jsonl. Times the edit of one of COUNT rules in a service.

The rules are in one file, and all read the same events of `shop`.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.drivers.posting import end_of, ingest
from benchmarks.memory import watched
from benchmarks.service import server

FILE = "rules.crs"
RULE = (
    "chronicle costly_{0}[?u] {{ event(login[user=?u], A) event(paid[user=?u, amount=?a], B)"
    " B - A in ]0, {1}min]  ?a > {2} }}\n"
)


def rules(count: int, first_limit: int) -> str:
    """No two have the same window and limit."""
    limits = [first_limit, *range(1001, 1000 + count)]
    return "".join(RULE.format(number, 30 + number % 30, limit) for number, limit in enumerate(limits))


def main(count: str, events: str) -> None:
    with tempfile.TemporaryDirectory(prefix="chronicle-bench-") as folder:
        file = Path(folder, FILE)
        file.write_text(rules(int(count), 1000), encoding="utf-8")
        with server.chronicle(file, Path(folder, "data")) as service, watched(service.pid) as peak:
            readings = ingest(service, Path(events), end_of(Path(events)))
            started = time.perf_counter()
            service.call("PUT", f"/chronicles/{FILE}", rules(int(count), 900))
            readings["edit"] = time.perf_counter() - started
    print(json.dumps(readings | {"megabytes": peak.megabytes}))


if __name__ == "__main__":
    main(*sys.argv[1:])
