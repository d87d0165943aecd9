"""python -m benchmarks.drivers.editing COUNT FILES EVENTS.jsonl. Times the edit of one of COUNT rules in a service.

The rules are dealt to so many FILES, and all read the same events of `shop`.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.drivers.posting import end_of, ingest
from benchmarks.memory import watched
from benchmarks.service import server

RULE = (
    "chronicle costly_{0}[?u] {{ event(login[user=?u], A) event(paid[user=?u, amount=?a], B)"
    " B - A in ]0, {1}min]  ?a > {2} }}\n"
)


def texts(count: int, files: int, first_limit: int) -> dict[str, str]:
    """No two rules have the same window and limit."""
    limits = [first_limit, *range(1001, 1000 + count)]
    rules = [RULE.format(number, 30 + number % 30, limit) for number, limit in enumerate(limits)]
    return {f"{number}.crs": "".join(rules[number::files]) for number in range(files)}


def main(count: int, files: int, events: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="chronicle-bench-") as folder:
        os.environ["XDG_CACHE_HOME"] = folder  # or a repeat would find the edit compiled
        rules = Path(folder, "rules")
        rules.mkdir()
        for name, text in texts(count, files, 1000).items():
            (rules / name).write_text(text, encoding="utf-8")
        with server.chronicle(rules, Path(folder, "data")) as service, watched(service.pid) as peak:
            readings = ingest(service, events, end_of(events))
            started = time.perf_counter()
            service.call("PUT", "/chronicles/0.crs", texts(count, files, 900)["0.crs"])
            readings["edit"] = time.perf_counter() - started
    print(json.dumps(readings | {"megabytes": peak.megabytes}))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
