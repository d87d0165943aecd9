"""Puts rows in order of time in bounded memory: Arrow sorts runs, which wait on disk and are merged.

Every step is stable, so rows of one instant keep the order in which they were read.
"""

import mmap
import tempfile
import weakref
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from chronicle.readers.columns import integers

# The index of the column that rows are sorted by.
TIME = 0

# Blocks stay in memory up to this size in all. The rest go to disk.
KEPT_BYTES = 32 << 20
RUN_BYTES = 16 << 20
BLOCKS_A_RUN = 32
WIDEST_MERGE = 64


@dataclass
class SortedBlock:
    """Sorted rows, or the offset and size at which the store has them."""

    earliest: int
    latest: int
    stored: pa.RecordBatch | tuple[int, int]


# Each block of a run begins no earlier than the one before it ends.
SortedRun = list[SortedBlock]


class SpillStore:
    """Keeps sorted blocks: the first in memory, the rest in a temporary file that has no name."""

    def __init__(self) -> None:
        self._room = KEPT_BYTES
        self._file: IO[bytes] | None = None

    def put(self, rows: pa.RecordBatch) -> SortedBlock:
        times = integers(rows.column(TIME))
        self._room -= rows.nbytes
        return SortedBlock(times[0], times[-1], rows if self._room >= 0 else self._write(rows))

    def get(self, block: SortedBlock) -> pa.RecordBatch:
        if not isinstance(block.stored, tuple) or self._file is None:
            return block.stored
        offset, size = block.stored
        self._file.flush()
        # Forked processes share the file's position, so a read must not use it.
        with mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) as view:
            return pa.ipc.open_stream(view[offset : offset + size]).read_next_batch()

    def _write(self, rows: pa.RecordBatch) -> tuple[int, int]:
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        offset = self._file.seek(0, 2)
        try:
            with pa.ipc.new_stream(self._file, rows.schema) as writer:
                writer.write_batch(rows)
        except OSError as error:
            cause = f"{error.strerror or error} while sorting; point TMPDIR at a disk with more room"
            raise OSError(error.errno, cause, tempfile.gettempdir()) from None
        return offset, self._file.tell() - offset


class Sorter:
    """Turns one source's blocks into a few sorted runs. A source that is in order is never sorted."""

    def __init__(self, store: SpillStore) -> None:
        self._store = store
        self._runs: list[SortedRun] = []
        self._unsorted: list[pa.RecordBatch] = []
        self._unsorted_bytes = 0

    def add(self, rows: pa.RecordBatch) -> None:
        if not self._unsorted and _is_sorted(rows) and self._continues(rows):
            self._append([rows])
            return
        self._unsorted.append(rows)
        self._unsorted_bytes += rows.nbytes
        if self._unsorted_bytes >= RUN_BYTES:
            self._sort()

    def runs(self) -> list[SortedRun]:
        self._sort()
        runs = self._runs
        while len(runs) > WIDEST_MERGE:
            groups = [runs[start : start + WIDEST_MERGE] for start in range(0, len(runs), WIDEST_MERGE)]
            runs = [self._merged(group) for group in groups]
        return runs

    def _continues(self, rows: pa.RecordBatch) -> bool:
        return not self._runs or self._runs[-1][-1].latest <= integers(rows.column(TIME))[0]

    def _sort(self) -> None:
        if self._unsorted:
            rows = pa.concat_batches(self._unsorted)
            self._unsorted, self._unsorted_bytes = [], 0
            order = pc.array_sort_indices(rows.column(TIME))
            size = max(len(rows) * RUN_BYTES // BLOCKS_A_RUN // rows.nbytes, 1)
            self._append([rows.take(order[start : start + size]) for start in range(0, len(rows), size)])

    def _append(self, blocks: list[pa.RecordBatch]) -> None:
        if not self._runs or not self._continues(blocks[0]):
            self._runs.append([])
        self._runs[-1] += map(self._store.put, blocks)

    def _merged(self, runs: list[SortedRun]) -> SortedRun:
        return [self._store.put(joined([rows for _, rows in parts])) for parts in merge(runs, self._store)]


def merge(runs: list[SortedRun], store: SpillStore) -> Iterator[list[tuple[int, pa.RecordBatch]]]:
    """Slices of time in order, each as the rows that each run, given by its index, has in it."""
    ahead = {index: run[::-1] for index, run in enumerate(runs)}
    # What is left of each run's current block.
    begun: dict[int, pa.RecordBatch] = {}
    while ahead:
        bound, leader = min((blocks[-1].latest, index) for index, blocks in ahead.items())
        parts = []
        for index, blocks in list(ahead.items()):
            if (blocks[-1].earliest, index) > (bound, leader):
                continue
            rows = begun.pop(index) if index in begun else store.get(blocks[-1])
            # The leader's next block may go on at `bound`, so later runs keep that instant back.
            cut = (bisect_right if index <= leader else bisect_left)(integers(rows.column(TIME)), bound)
            if cut:
                parts.append((index, rows[:cut]))
            if cut < len(rows):
                begun[index] = rows[cut:]
            elif blocks.pop() and not blocks:
                del ahead[index]
        yield parts


def joined(parts: list[pa.RecordBatch]) -> pa.RecordBatch:
    """Sorted parts as one sorted whole."""
    if len(parts) == 1:
        return parts[0]
    rows = pa.concat_batches(parts)
    return rows.take(pc.array_sort_indices(rows.column(TIME)))


def _is_sorted(rows: pa.RecordBatch) -> bool:
    times = rows.column(TIME)
    return not pc.greater(times[:-1], times[1:]).true_count
