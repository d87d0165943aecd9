"""DuckDB on all cores, with a join tuned by hand. Times loading the CSV and the query."""

import json
import sys
import time

import duckdb

LOAD = """CREATE TABLE events AS
  FROM read_csv($path, header = true, columns = {time: 'BIGINT', type: 'VARCHAR', key: 'INTEGER'})"""

# Time is cut into slots one window long. What follows an A lies in its slot or the next, so each later
# event is filed under both, and the joins become equalities.
TUNED = """
WITH filed AS NOT MATERIALIZED (
  SELECT type, key, time, time // {window} - shift AS slot FROM events, (VALUES (0), (1)) shifts(shift)),
spans AS MATERIALIZED (
  SELECT a.key, c.slot, a.time AS opened, c.time AS closed
  FROM events a JOIN filed c
    ON c.key = a.key AND c.slot = a.time // {window} AND c.time > a.time AND c.time <= a.time + {window}
  WHERE a.type = 'A' AND c.type = 'C')
SELECT count(*) FROM spans {join} (FROM filed WHERE type = 'B') b
  ON b.key = spans.key AND b.slot = spans.slot AND b.time > opened AND b.time < closed"""


def recognize(middle, window, path):
    query = TUNED.format(window=int(window), join={"present": "JOIN", "absent": "ANTI JOIN"}[middle])
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    database.execute("SET enable_progress_bar = false")
    started = time.perf_counter()
    database.execute(LOAD, {"path": path})
    [(count,)] = database.execute(query).fetchall()
    return {"seconds": time.perf_counter() - started, "count": count}


if __name__ == "__main__":
    print(json.dumps(recognize(*sys.argv[1:])))
