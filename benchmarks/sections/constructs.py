"""Expressions, aggregates, neighbours, episodes, intervals, states and alarms, with a short and a long window."""

import tomllib
from dataclasses import replace
from pathlib import Path
from string import Template
from typing import Any

from benchmarks import drivers
from benchmarks.measure import Figures, Job, Label
from benchmarks.sections import BASELINE, row_names, shapes
from benchmarks.streams import Stream, write_missing
from benchmarks.tables import Row, Table, Target

CONSTRUCTS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
SHORT, LONG = {"window": 5000, "many": 3}, {"window": 500_000, "many": 64}
TABLE = Stream(events=100, seed=3, variations=("amount",))


def jobs(scale: float) -> dict[Label, Job]:
    write_missing([TABLE])
    found: dict[Label, Job] = {(BASELINE,): shapes.sequence(Stream(), scale)}
    for name, construct in CONSTRUCTS.items():
        found[name,] = _job(construct, SHORT, scale)
        if Template(construct["rules"]).get_identifiers():
            found[name, "long"] = _job(construct, LONG, scale)
    return found


def _job(construct: dict[str, Any], sizes: dict[str, int], scale: float) -> Job:
    variations = tuple(construct.get("variations", shapes.FIELDS.variations))
    stream = Stream(variations=variations, **construct.get("stream", {}))
    options = ["--table", f"{construct['table']}={TABLE.path}"] if "table" in construct else []
    rules = Template(construct["rules"]).substitute(sizes)
    return replace(drivers.run(rules, stream.sized(stream.events * scale), *options), cap=20)


def tables(figures: Figures) -> list[Table]:
    header = [*shapes.HEADER, "time with 100x the window"]
    return [Table(header, [_row(figures, name) for name in row_names(figures)])]


def _row(figures: Figures, name: str) -> Row:
    long = figures.get((name, "long"))
    growth = Target(long.seconds / figures[name,].seconds, at_most=2) if long else ""
    return [*shapes.row(figures, name), growth]
