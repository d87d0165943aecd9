"""Events as they come down a pipe, and the watermark that they and the wall clock give."""

import os
import time
from collections.abc import Callable, Iterator
from queue import Empty, Queue
from threading import Thread

from chronicle.events.decoder import Decoder
from chronicle.events.error import EventError
from chronicle.events.event import Batch, Event
from chronicle.events.time import FOREVER, SECOND, spell
from chronicle.readers.block import Block, Dialect, Documents
from chronicle.readers.source import File

NEARLY_NOW = 60 * SECOND
_TICK = 0.1  # seconds of silence between two looks at the wall clock


class Clock:
    """The latest event time. While that is about now, it runs on through silence."""

    def __init__(self, wall: Callable[[], int] = time.time_ns) -> None:
        self._wall = wall
        self.latest = -FOREVER
        self._lag: int | None = None  # of the latest event behind the wall clock, if the stream is live

    def see(self, times: list[int]) -> None:
        now = self._wall()
        # One wrong clock must not make all the other events late.
        latest = max([time for time in times if time <= now + NEARLY_NOW], default=-FOREVER)
        if latest > self.latest:
            self.latest = latest
            self._lag = max(now - latest, 0) if now - latest <= NEARLY_NOW else None

    def now(self) -> int:
        return self.latest if self._lag is None else self._wall() - self._lag


class Feed:
    """Batches in order of arrival. Each "bad row" and "late event" is left out, and goes to `report`."""

    def __init__(
        self,
        paths: list[str],
        decoder: Decoder,
        dialect: Dialect,
        lateness: int,
        fields: list[str],
        report: Callable[[str, EventError], None],
    ) -> None:
        self.decoder = decoder
        self.latest = self.watermark = -FOREVER
        self.count = 0  # of the events, with the late ones
        decoder.times.counts_years = True
        self._files = [File(path, live=True) for path in paths]
        self._dialect = dialect
        self._lateness = lateness
        self._fields = fields
        self._report = report
        self._faults: list[tuple[str, EventError]] = []  # reported once the good events before them are out
        self._arrivals: Queue[tuple[File, Block | Exception | None]] = Queue(4)

    def __iter__(self) -> Iterator[Batch]:
        """Each batch moves `watermark`. In silence the batches are empty."""
        clock, reading = Clock(), len(self._files)
        # A stored file is all there, so one that is read ahead of it must not make its events late.
        stored = {file: -FOREVER for file in self._files if os.path.isfile(file.path)}
        for file in self._files:
            Thread(target=self._read, args=[file], daemon=True).start()
        while reading:
            events: list[Event] = []
            is_silent = False
            try:
                file, arrival = self._arrivals.get(timeout=_TICK)
            except Empty:
                is_silent = True
            else:
                if isinstance(arrival, Exception):
                    raise arrival
                reading -= arrival is None
                events = self._on_time(file, arrival) if arrival else []
                if file in stored:
                    stored[file] = max([stored[file], *(e.time for e in events)]) if arrival else FOREVER
            batch = Batch(events)
            clock.see([event.time for event in events])
            self.latest = max(self.latest, batch.latest)
            # After a stall, what waits to be read is not late: the wall clock counts only in silence.
            now = clock.now() if is_silent else clock.latest
            self.watermark = max(self.watermark, min([now, *stored.values()]) - self._lateness)
            yield batch
            self._report_faults()

    def _report_faults(self) -> None:
        faults, self._faults = self._faults, []
        for kind, error in faults:
            self._report(kind, error)

    def _read(self, file: File) -> None:
        try:
            for block in file.blocks(self._dialect):
                self._arrivals.put((file, block))
            self._arrivals.put((file, None))
        except Exception as error:
            self._arrivals.put((file, error))

    def _on_time(self, file: File, block: Block) -> list[Event]:
        entries = block.named_for(self._fields).entries()
        if not isinstance(block, Documents):
            entries = [(place, record) for place, record in entries if record]  # not the empty rows
        records, times = [record for _, record in entries], self.decoder.times
        if len(times.orders) > 1 and not (self.count or times.format):
            self.decoder.times = self.decoder.settled(records)
        batch = self.decoder.decode(records, self.count)
        faults = [(index, "bad row", cause) for index, cause in batch.rejected]
        events = [event for event in batch.events if event.time >= self.watermark]
        index = -1
        for late in (event for event in batch.events if event.time < self.watermark):
            watermark = spell(self.watermark, self.decoder.unit, late.dated)
            cause = f"late, since the watermark is at {watermark}; a greater --lateness would keep it"
            faults.append((index := records.index(late.record(), index + 1), "late event", cause))
        self._faults += [(kind, file.error(entries[at][0], cause)) for at, kind, cause in sorted(faults)]
        self.count += batch.count
        return events
