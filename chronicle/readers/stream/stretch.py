"""All the rows of a span of time, on their way from the merge to becoming events."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from chronicle.readers.stream.intake import TYPE, Intake


@dataclass
class Stretch:
    """The next one may go on at `latest`. The three figures also cover the rows that were dropped."""

    count: int
    earliest: int
    latest: int
    parts: dict[Intake, pa.RecordBatch]  # each in order of time

    def column(self, index: int) -> pa.Array:
        """That of each part, one after another."""
        return pa.concat_arrays([rows.column(index) for rows in self.parts.values()])

    def only(self, mask: pa.Array) -> Stretch:
        parts, start = {}, 0
        for intake, rows in self.parts.items():
            parts[intake] = kept(rows, mask.slice(start, len(rows)))
            start += len(rows)
        return replace(self, parts=parts)

    def gathered(self, following: Iterator[Stretch], size: int) -> Stretch:
        """This and as many of the `following` as it takes to have `size` bytes."""
        stretches = [self]
        while (size := size - _bytes(stretches[-1].parts.values())) > 0 and (one := next(following, None)):
            stretches.append(one)
        parts: dict[Intake, list[pa.RecordBatch]] = {}
        for stretch in stretches:
            for intake, rows in stretch.parts.items():
                parts.setdefault(intake, []).append(rows)
        whole = {intake: pa.concat_batches(pieces) for intake, pieces in parts.items()}
        return Stretch(sum(one.count for one in stretches), self.earliest, stretches[-1].latest, whole)


def kept(rows: pa.RecordBatch, mask: pa.Array) -> pa.RecordBatch:
    """Twice as fast as `filter` on text, where the kept rows are scattered."""
    return rows.take(pc.indices_nonzero(mask)) if mask.false_count else rows


def stored(rows: pa.RecordBatch) -> pa.RecordBatch:
    """The payload's columns."""
    return rows.select(range(TYPE + 1, rows.num_columns))


def _bytes(parts: Iterable[pa.RecordBatch]) -> int:
    return sum(rows.nbytes for rows in parts)
