"""Tells from the order of the rows whether a time such as `1.200` is 1200: after `950`, it is."""

import re

import pyarrow as pa

from chronicle.readers.columns import text_of

_GROUPED = re.compile(r"0|[1-9][0-9]{0,2}(([.,])[0-9]{3}(\2[0-9]{3})*)?")


class GroupedTimes:
    """Follows one column of times, up to the first block in which a cell has a point or a comma."""

    def __init__(self) -> None:
        # The mark that groups digits, if the column showed one.
        self.grouping = ""
        # A cell that may be grouped, where the order of the rows does not say.
        self.doubtful = ""
        # The last cell so far, or None once there is nothing more to learn.
        self._before: list[str] | None = []

    def survey(self, column: pa.Array) -> None:
        if self._before is None or not len(column):
            return
        cells = self._before
        self._before = None
        if not _GROUPED.fullmatch(column[0].as_py().strip() or "0"):
            return
        cells += filter(None, map(str.strip, column.to_pylist()))
        marks = [mark for mark in ".," if mark.encode() in text_of(column)]
        if len(marks) > 1 or not all(map(_GROUPED.fullmatch, cells)):
            return
        if marks:
            self._decide(cells, marks[0])
        else:
            self._before = cells[-1:]

    def _decide(self, cells: list[str], mark: str) -> None:
        if any(cell.count(mark) > 1 for cell in cells):
            self.grouping = mark
        elif not _is_ordered([float(cell.replace(mark, ".")) for cell in cells]):
            if _is_ordered([float(cell.replace(mark, "")) for cell in cells]):
                self.grouping = mark
            elif any(mark not in cell for cell in cells):
                self.doubtful = next((cell for cell in cells if mark in cell), "")


def _is_ordered(numbers: list[float]) -> bool:
    """Oldest first, or newest first. Two rows are always one or the other, so for them only the former counts."""
    return numbers == sorted(numbers) or (len(numbers) > 2 and numbers == sorted(numbers, reverse=True))
