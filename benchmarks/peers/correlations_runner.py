"""Usage: correlations_runner.py RULES EVENTS.jsonl. Runs Sigma correlations with pySigma's SQLite back end.

Each file of RULES reads the events whose type is its name. The alerts of its last document are printed.
"""

import json
import sqlite3
import sys
from collections import defaultdict
from pathlib import Path

from sigma.backends.sqlite import sqliteBackend
from sigma.collection import SigmaCollection


def alerts(file, events):
    fields = sorted(set().union(*events))
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    database.execute(f"CREATE TABLE logs ({', '.join(fields)})")
    rows = ([event.get(field) for field in fields] for event in events)
    database.executemany(f"INSERT INTO logs VALUES ({', '.join('?' * len(fields))})", rows)
    backend = sqliteBackend(timestamp_field="time", timestamp_format="unix")
    rules = SigmaCollection.from_yaml(file.read_text())
    for row in database.execute(backend.convert(rules)[-1]):
        yield dict(row) | {"chronicle": rules[-1].title, "group_keys": json.loads(row["group_keys"])}


if __name__ == "__main__":
    by_type = defaultdict(list)
    for event in map(json.loads, Path(sys.argv[2]).read_bytes().splitlines()):
        by_type[event["type"]].append(event)
    for file in Path(sys.argv[1]).glob("*.yml"):
        for alert in alerts(file, by_type[file.stem]):
            print(json.dumps(alert))
