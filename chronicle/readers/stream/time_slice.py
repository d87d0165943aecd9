"""All the rows of a span of time, on their way from the merge to becoming events."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from chronicle.readers.stream.input_reader import TYPE, InputReader


@dataclass
class TimeSlice:
    """`count`, `earliest` and `latest` also cover the rows that were dropped.

    The next slice may have more rows at the time `latest`.
    """

    count: int
    earliest: int
    latest: int
    # The rows of each input, in order of time.
    parts: dict[InputReader, pa.RecordBatch]

    def column(self, index: int) -> pa.Array:
        """One column of all the parts, joined end to end."""
        return pa.concat_arrays([rows.column(index) for rows in self.parts.values()])

    def only(self, mask: pa.Array) -> TimeSlice:
        parts, start = {}, 0
        for reader, rows in self.parts.items():
            parts[reader] = kept(rows, mask.slice(start, len(rows)))
            start += len(rows)
        return replace(self, parts=parts)

    def gathered(self, following: Iterator[TimeSlice], size: int) -> TimeSlice:
        """This and as many of the `following` as it takes to have `size` bytes."""
        slices = [self]
        while (size := size - _bytes(slices[-1].parts.values())) > 0 and (one := next(following, None)):
            slices.append(one)
        parts: dict[InputReader, list[pa.RecordBatch]] = {}
        for time_slice in slices:
            for reader, rows in time_slice.parts.items():
                parts.setdefault(reader, []).append(rows)
        whole = {reader: pa.concat_batches(pieces) for reader, pieces in parts.items()}
        return TimeSlice(sum(one.count for one in slices), self.earliest, slices[-1].latest, whole)


def kept(rows: pa.RecordBatch, mask: pa.Array) -> pa.RecordBatch:
    """Twice as fast as `filter` on text, where the kept rows are scattered."""
    return rows.take(pc.indices_nonzero(mask)) if mask.false_count else rows


def stored(rows: pa.RecordBatch) -> pa.RecordBatch:
    """The payload's columns."""
    return rows.select(range(TYPE + 1, rows.num_columns))


def _bytes(parts: Iterable[pa.RecordBatch]) -> int:
    return sum(rows.nbytes for rows in parts)
