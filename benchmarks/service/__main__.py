"""python -m benchmarks.service MODE [RULES.crs EVENTS.csv]. The last line printed has the figures, as JSON.

batches  1,000 events a request, from one client
late     the same, with 1% of the events late; the time includes the last revision
iso, lines, csv, ids  the same as batches, with ISO times, as JSON Lines, as CSV, or with random ids
stored   the same requests as batches, to a route that only stores them
fed      the same, to a route that only parses them and feeds a Recognizer
single   one event a request, from 32 clients
empty    the same requests, to a route that does nothing
kafka, mqtt, nats  a broker's backlog; a third argument says how many events are in a message
queries  query and recovery times over ten million events and a million recognitions
soak     memory over ten minutes of steady ingest, late events and queries
shippers false alerts, delay and CPU for heartbeats through five shippers that are up to 58 s late
"""

import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.service import brokers, endurance, load, server
from benchmarks.service.forms import ARRAY, FORMS
from benchmarks.service.shippers import shippers

# Events a request, and clients
LOADS = dict.fromkeys(["batches", "late", "stored", "fed", *FORMS], (1000, 1)) | {
    "single": (1, 32),
    "empty": (1, 32),
}
YARDSTICKS = {"empty": "app", "stored": "storing", "fed": "feeding"}
MOST_DELAY = 10_000  # places in the stream: two windows of `sequence`


def ingest(mode: str, rules: Path, events: Path, data: Path) -> dict[str, Any]:
    records = (
        load.delayed(load.read_csv(events), 0.01, MOST_DELAY) if mode == "late" else load.read_csv(events)
    )
    size, clients = LOADS[mode]
    messages = list(load.requests(records, size, FORMS.get(mode, ARRAY)))
    if mode in YARDSTICKS:
        with server.yardstick(YARDSTICKS[mode], rules, data) as empty:
            measured = load.send(empty.port, messages, clients)
        return {"seconds": measured.seconds, **measured.percentiles()}
    end = max(record["time"] for record in load.read_csv(events)) + 1
    # The stream has an event a second, so racing clients disorder it by more than the default lateness.
    options = ["--lateness", 2 * size * clients] if clients > 1 else []
    with server.chronicle(rules, data, *options) as service:
        service.get("/health")
        began = time.perf_counter()
        measured = load.send(service.port, messages, clients)
        service.call("POST", "/clock", {"time": end})
        service.get("/recognitions?limit=1")
        seconds = time.perf_counter() - began
        late = service.metric("chronicle_late_events_total")
        return {"seconds": seconds, "count": service.recognitions(), "late": late, **measured.percentiles()}


def main(mode: str = "", *arguments: str) -> None:
    with tempfile.TemporaryDirectory(prefix="chronicle-bench-") as folder:
        if mode in LOADS and len(arguments) == 2:
            figures = ingest(mode, Path(arguments[0]), Path(arguments[1]), Path(folder))
        elif mode in brokers.BROKERS and len(arguments) == 3:
            rules, events, size = arguments
            figures = brokers.drain(mode, Path(rules), Path(events), int(size), Path(folder))
        elif mode in ("queries", "soak"):
            figures = getattr(endurance, mode)(Path(folder), *map(int, arguments))
        elif mode == "shippers":
            figures = shippers(Path(folder), *map(int, arguments))
        else:
            sys.exit(__doc__)
    print(json.dumps(figures))


main(*sys.argv[1:])
