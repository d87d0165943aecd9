"""Figures and targets as Markdown tables, which also read well on a terminal."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks.measure import Figure

NONE, MET, MISSED = "-", "met", "**missed**"


@dataclass(frozen=True)
class Target:
    """A measured value, and the bound that it should keep."""

    value: float
    at_least: float = -math.inf
    at_most: float = math.inf
    unit: str = "x"

    @property
    def met(self) -> bool:
        return self.at_least <= self.value <= self.at_most

    def __str__(self) -> str:
        bound = f"≥ {self.at_least:g}" if self.at_most == math.inf else f"≤ {self.at_most:g}"
        return f"{number(self.value, self.unit)} ({bound}: {MET if self.met else MISSED})"


Row = list[str | Target]


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[Row]

    def __str__(self) -> str:
        lines = [self.header, *([str(cell) for cell in row] for row in self.rows)]
        widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        return "\n".join(f"| {' | '.join(map(str.ljust, line, widths, strict=False))} |" for line in lines)


def targets(markdown: str) -> Iterator[tuple[str, bool]]:
    """Each target in printed tables, named by its row and its column, and whether it is met."""
    for paragraph in markdown.split("\n\n"):
        lines = [line.strip("|").split("|") for line in paragraph.splitlines() if line.startswith("|")]
        rows = [[cell.strip() for cell in line] for line in lines]
        for row in rows[1:]:
            for column, cell in zip(rows[0], row, strict=True):
                if cell.endswith((f": {MET})", f": {MISSED})")):
                    yield f"{row[0]}: {column}: {cell}", MISSED not in cell


def lead(ours: Figure, *peers: Figure) -> float:
    """Our rate over that of the fastest peer. It is unknown if any of them gave no figure."""
    return math.nan if any(peer.fault for peer in peers) else ours.rate / max(peer.rate for peer in peers)


def number(value: float, unit: str = "") -> str:
    if math.isnan(value):
        return NONE
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2 if value >= 0.1 else 3}f}{unit}"


def thousands(figure: Figure) -> str:
    """Of events a second."""
    return figure.fault or number(figure.rate * 1000)


def rate(figure: Figure) -> str:
    return figure.fault or number(figure.rate)


def seconds(figure: Figure) -> str:
    return figure.fault or number(figure.seconds)


def memory(figure: Figure) -> str:
    return NONE if figure.fault else f"{figure.megabytes:.0f}"


def count(figure: Figure) -> str:
    return NONE if figure.count is None else f"{figure.count:,}"
