"""Figures and targets as Markdown tables, which also read well on a terminal."""

import math
from dataclasses import dataclass

from benchmarks.measure import Figure

NONE = "-"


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
        value = NONE if math.isnan(self.value) else number(self.value) + self.unit
        return f"{value} ({bound}: {'met' if self.met else '**missed**'})"


Row = list[str | Target]


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[Row]

    @property
    def targets(self) -> list[tuple[str, Target]]:
        """Each target, named by its row and its column."""
        return [
            (f"{row[0]}: {column}", cell)
            for row in self.rows
            for column, cell in zip(self.header, row, strict=True)
            if isinstance(cell, Target)
        ]

    def __str__(self) -> str:
        lines = [self.header, *([str(cell) for cell in row] for row in self.rows)]
        widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        return "\n".join(f"| {' | '.join(map(str.ljust, line, widths, strict=False))} |" for line in lines)


def number(value: float) -> str:
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2 if value >= 0.1 else 3}f}"


def rate(figure: Figure) -> str:
    return figure.fault or number(figure.rate)


def seconds(figure: Figure) -> str:
    return figure.fault or number(figure.seconds)


def memory(figure: Figure) -> str:
    return NONE if figure.fault else f"{figure.megabytes:.0f}"


def count(figure: Figure) -> str:
    return NONE if figure.count is None else f"{figure.count:,}"
