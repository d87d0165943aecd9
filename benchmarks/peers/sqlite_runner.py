"""Usage: sqlite_runner.py RULES EVENTS.jsonl. Runs Sigma detections with pySigma's SQLite back end.

Each core takes a share of the events into a database in memory, with a table for each type, and runs each rule's
query on it. Only the columns that rules read are loaded, and those that they compare whole get an index.
Converting the rules is not timed.
"""

import json
import multiprocessing
import os
import re
import sqlite3
import sys
import time
from collections import defaultdict
from functools import cache
from pathlib import Path

import yaml
from sigma.backends.sqlite import sqliteBackend
from sigma.collection import SigmaCollection
from sigma.exceptions import SigmaError

EVERYTHING = "all values"  # the column in which keywords are searched
ORDERED = re.compile(r"([\w.-]+)`? [<>]=? -?\d")
compiled = cache(re.compile)


def convert(folder):
    """For each type of event, the fields that are read, and each rule's meta and query."""
    backend = sqliteBackend(collate_nocase=True, fulltext_field=EVERYTHING)
    fields, queries = defaultdict(dict), defaultdict(list)
    for file in sorted(Path(folder).rglob("*.yml")):
        try:
            rules = SigmaCollection.from_dicts(list(yaml.load_all(file.read_bytes(), yaml.CSafeLoader)))
            for rule in rules:
                kind = rule.logsource.category or rule.logsource.service or rule.logsource.product
                where = " OR ".join(
                    f"({query.partition(' WHERE ')[2]})" for query in backend.convert_rule(rule)
                )
                queries[kind].append(({"id": str(rule.id)} if rule.id else {"title": rule.title}, where))
                fields[kind] |= {field.lower(): field for field in backend.required_fields(rule)}
        except SigmaError as error:
            print(f"{file}: {error}", file=sys.stderr)
    return {kind: (list(fields[kind].values()), own) for kind, own in queries.items()}


def search(pattern, text):
    """As in PCRE, which Sigma specifies, classes such as that of digits have only ASCII."""
    return text is not None and compiled(pattern, re.ASCII).search(str(text)) is not None


def cell(event, field):
    return "\n".join(map(str, event.values())) if field == EVERYTHING else event.get(field)


def hits(events, fields, queries):
    database = sqlite3.connect(":memory:")
    database.create_function("regexp", 2, search, deterministic=True)
    # The type makes 4625 equal "4625", as Sigma wants.
    ordered = {name for _, where in queries for name in ORDERED.findall(where)}
    columns = [f"`{field}` {'NUMERIC' if field in ordered else 'TEXT'} COLLATE NOCASE" for field in fields]
    database.execute(f"CREATE TABLE logs ({', '.join(columns)})")
    rows = ([cell(event, field) for field in fields] for event in events)
    database.executemany(f"INSERT INTO logs VALUES ({', '.join('?' * len(fields))})", rows)
    for number, field in enumerate(fields):
        if any(f"{field}=" in where for _, where in queries):
            database.execute(f"CREATE INDEX index{number} ON logs (`{field}`)")
    database.execute("ANALYZE")
    for meta, where in queries:
        for (row,) in database.execute(f"SELECT rowid FROM logs WHERE {where}"):
            event = events[row - 1]
            yield json.dumps(
                {"chronicle": "", "meta": meta, "args": [], "time": event["time"], "events": [event]}
            )


def share(lines):
    by_type = defaultdict(list)
    for event in map(json.loads, lines):
        by_type[event["type"]].append(event)
    return [hit for kind, events in by_type.items() if kind in RULES for hit in hits(events, *RULES[kind])]


if __name__ == "__main__":
    RULES = convert(sys.argv[1])
    cores = os.process_cpu_count()
    with multiprocessing.get_context("fork").Pool(cores) as pool:
        started = time.perf_counter()
        lines = Path(sys.argv[2]).read_bytes().splitlines()
        for found in pool.imap(share, [lines[core::cores] for core in range(cores)]):
            sys.stdout.writelines(f"{hit}\n" for hit in found)
        sys.stdout.flush()
    print(json.dumps({"seconds": time.perf_counter() - started}))
