"""python -m benchmarks.drivers.posting RULES EVENTS.jsonl [probe] [OPTIONS]. Times a durable service taking the file.

It prints the recognitions that stand at the end. With `probe`, which is for `fleet`, it then times single
events and a restart. The options are those of `serve`.
"""

import json
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from datetime import datetime, timedelta
from itertools import batched
from pathlib import Path
from statistics import median

from benchmarks.headline import fleet
from benchmarks.memory import resident, watched
from benchmarks.service import load, server
from benchmarks.service.forms import posting
from benchmarks.service.server import Server

BATCH = 1000
# The first request after the ingest also pays for what that left undone, so one device is not enough.
PROBED = 9


def requests(events: Path) -> Iterator[bytes]:
    """Made as they are sent, since the file may not fit in memory."""
    with events.open("rb", buffering=1 << 20) as file:
        for lines in batched(file, BATCH, strict=False):
            yield posting(b"".join(lines))


def end_of(events: Path) -> datetime:
    """Just after the latest event, which need not be the last to arrive."""
    with events.open("rb") as file:
        file.seek(max(0, events.stat().st_size - (1 << 20)))
        latest = max(json.loads(line)["time"] for line in file.readlines()[1:])
    return datetime.fromisoformat(latest) + timedelta(microseconds=1)


def settled(service: Server, path: str, body: object) -> float:
    """Seconds for a POST, and for a query after it, which waits for any revision that is owed."""
    started = time.perf_counter()
    service.call("POST", path, body)
    service.get("/recognitions?limit=1")
    return time.perf_counter() - started


def ingest(service: Server, events: Path, end: datetime) -> dict[str, float]:
    # A query waits until the workers have started.
    service.get("/recognitions?limit=1")
    empty = resident(service.pid)
    sent = load.send(service.port, requests(events), 1)
    closing = settled(service, "/clock", {"time": end.isoformat()})
    return {
        "seconds": sent.seconds + closing,
        "slowest": max(*sent.latencies, closing),
        "growth": resident(service.pid) - empty,
    }


def print_recognitions(service: Server) -> None:
    after = ""
    while True:
        page = service.get(f"/recognitions?limit=1000{after}")
        sys.stdout.writelines(json.dumps(record) + "\n" for record in page["recognitions"])
        if not page["next"]:
            return
        after = f"&after={page['next']}"


def single_events(service: Server, now: float) -> dict[str, float]:
    """The late ones fall on the last day of the first devices' windows, so a fault makes a recognition."""
    late = fleet.START + fleet.WINDOW - fleet.DAY
    events = {"on time": (now, "ping"), "late, unread": (late, "ping"), "late, read": (late, "fault")}
    seconds: dict[str, list[float]] = {name: [] for name in events}
    for device in range(PROBED):
        for name, event in events.items():
            seconds[name].append(settled(service, "/events", fleet.event(*event, device)))
    return {name: median(own) for name, own in seconds.items()}


def main(rules: str, events: str, *options: str) -> None:
    probe = options[:1] == ("probe",)
    end = end_of(Path(events))
    now = end.timestamp() + 1
    with tempfile.TemporaryDirectory(prefix="chronicle-bench-") as data:

        def serving() -> AbstractContextManager[Server]:
            return server.chronicle(Path(rules), Path(data), "--retention", "60d", *options[probe:])

        with serving() as service, watched(service.pid) as peak:
            readings = ingest(service, Path(events), end)
            print_recognitions(service)
            if probe:
                readings |= single_events(service, now)
        if probe:
            started = time.perf_counter()
            with serving() as service:
                settled(service, "/events", fleet.event(now, "ping", 0))
                readings["restart"] = time.perf_counter() - started
    print(json.dumps(readings | {"megabytes": peak.megabytes}))


if __name__ == "__main__":
    main(*sys.argv[1:])
