"""Judge a change: our rates on small `shop` and `fleet`, in this environment and in others, taking turns."""

import argparse
import sys
from pathlib import Path

from benchmarks.headline import fleet, shop
from benchmarks.headline.jobs import FEED, Contest
from benchmarks.measure import Figure, Job, Label, ResultsDiffer, measure
from benchmarks.sections import row_names
from benchmarks.streams import write_missing
from benchmarks.tables import Row, Table, number, thousands


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
    parser.add_argument(
        "--against", nargs="+", type=Path, default=[], metavar="DIR", help="other installed environments"
    )
    parser.add_argument("--repeats", type=int, default=3, help="runs of every job (3)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of events (1)")
    options = parser.parse_args(arguments)
    for folder in options.against:
        if not (folder / "bin" / "chronicle").exists():
            parser.error(f"{folder} is not a virtual environment with Chronicle installed")
    if options.repeats < 1 or options.scale < 0.01:
        parser.error("--repeats is at least 1, and --scale at least 0.01")
    return options


def jobs(environments: list[Path], scale: float) -> dict[Label, Job]:
    """Labelled by row and column. Those of one row are neighbours, so that they meet the same noise."""
    workloads: dict[str, tuple[Path, shop.Shop | fleet.Fleet]] = {
        "shop": (shop.RULES, shop.Shop(round(150_000 * scale))),
        "fleet": (fleet.RULES, fleet.Fleet(round(50_000 * scale))),
    }
    found = {
        (f"{workload}: {way}", str(column)): job
        for workload, (rules, log) in workloads.items()
        for column, environment in enumerate(environments)
        for way, job in Contest(rules, log, environment).ours().items()
        if (workload, way) != ("fleet", FEED)
    }
    return dict(sorted(found.items()))


def row(name: str, figures: list[Figure]) -> Row:
    first = figures[0]
    cells = [f"{thousands(figure)} ±{figure.spread / 2:.0%}" for figure in figures]
    ratios = ["", *(f", {number(figure.rate / first.rate, 'x')}" for figure in figures[1:])]
    return [name, *(cell + ratio for cell, ratio in zip(cells, ratios, strict=True))]


def main(arguments: list[str]) -> None:
    options = parse(arguments)
    environments = [Path(sys.prefix), *options.against]
    chosen = jobs(environments, options.scale)
    write_missing(stream for job in chosen.values() for stream in job.streams)
    figures = measure(chosen, options.repeats)
    columns = [str(column) for column in range(len(environments))]
    rows = [row(name, [figures[name, column] for column in columns]) for name in row_names(figures)]
    print(Table(["thousand events a second", *map(str, environments)], rows))
    if any(figure.fault for figure in figures.values()):
        sys.exit("error: some jobs failed; their commands are above")


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except ResultsDiffer as error:
        sys.exit(f"error: the recognitions differ: {error}")
