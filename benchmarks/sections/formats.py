"""Each format, against JSON Lines that hold the same events."""

from dataclasses import replace

from benchmarks import drivers
from benchmarks.measure import Figures, Job, Label
from benchmarks.sections import BASELINE, row_names
from benchmarks.tables import Row, Table, Target, count, memory, rate
from benchmarks.workloads import SEQUENCE
from benchmarks.writers import Written

EVENTS = 200_000
HEADER = ["", "million events a second", "recognitions", "peak MB", "time / JSON Lines"]

# `sequence`, on the fields that each shape of event has.
RULES = {
    "plain": SEQUENCE.rules,
    "syslog": SEQUENCE.rules.replace("key=", "pid="),
    "requests": """chronicle visit[?c] {
      event(request[client=?c, path="/A"], T0)  event(request[client=?c, path="/B"], T1)
      event(request[client=?c, path="/C"], T2)  T0 < T1 < T2  T2 - T0 <= 5000 }""",
    "readings": """chronicle swing[?s] {
      event(reading[sensor=?s, value=?a] where ?a < 100, T0)
      event(reading[sensor=?s, value=?b] where ?b >= 900, T1)  T1 - T0 in ]0, 50] }""",
}
PATTERN = r"^(?P<time>\S+) \[(?P<type>\w+)\] key (?P<key>\d+) has (?P<amount>\d+)"
# For each row, the shape of its events, their format, and the options that read it.
ROWS = {
    "CSV": ("plain", "csv"),
    "Parquet": ("plain", "parquet"),
    "JSON array": ("plain", "json"),
    "wrapped JSON": ("plain", "wrapped"),
    "logfmt": ("plain", "logfmt"),
    "line pattern": ("plain", "lines", "--line-pattern", PATTERN),
    "Zeek": ("plain", "zeek"),
    "CRS trace": ("plain", "trace"),
    "XES": ("plain", "xes"),
    "xlsx": ("plain", "xlsx"),
    "OTLP logs, JSON": ("plain", "logs-json"),
    "OTLP logs, protobuf": ("plain", "logs-protobuf", "--input-format", "otlp-logs"),
    "OTLP metrics, JSON": ("plain", "metrics-json"),
    "OTLP metrics, protobuf": ("plain", "metrics-protobuf", "--input-format", "otlp-metrics"),
    "syslog, RFC 3164": ("syslog", "rfc3164", "--year", "2026"),
    "syslog, RFC 5424": ("syslog", "rfc5424"),
    "access log": ("requests", "access"),
    "wide CSV": ("readings", "wide", "--unpivot", "sensor,value"),
}


def jobs(scale: float) -> dict[Label, Job]:
    baselines: dict[Label, Job] = {(BASELINE, shape): job(scale, shape, "jsonl") for shape in RULES}
    return baselines | {(name,): job(scale, *row) for name, row in ROWS.items()}


def job(scale: float, shape: str, format: str, *options: str) -> Job:
    events = Written(shape, format, round(EVENTS * scale))
    return replace(drivers.run(RULES[shape], events, *options, question=shape), cap=20)


def tables(figures: Figures) -> list[Table]:
    rows: list[Row] = [
        [f"JSON Lines, {shape}", rate(own := figures[BASELINE, shape]), count(own), memory(own), ""]
        for shape in RULES
    ]
    return [Table(HEADER, rows + [row(figures, name) for name in row_names(figures) if name != BASELINE])]


def row(figures: Figures, name: str) -> Row:
    own, baseline = figures[name,], figures[BASELINE, ROWS[name][0]]
    return [name, rate(own), count(own), memory(own), Target(own.seconds / baseline.seconds, at_most=4)]
