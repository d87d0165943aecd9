"""Events as they come down a pipe, and the watermark that they and the wall clock give."""

import os
import time
from collections.abc import Callable, Iterator
from queue import Empty, Queue
from threading import Thread
from typing import Any

from chronicle.events.dates import ORDERS
from chronicle.events.decoder import Decoder
from chronicle.events.error import EventError
from chronicle.events.event import Batch, Event
from chronicle.events.time import FOREVER, format_time
from chronicle.readers.block import Dialect, RecordBlock
from chronicle.readers.inputs import FileInput
from chronicle.runtime.clock import Clock

# Seconds of silence between two looks at the wall clock.
_TICK = 0.1


class LiveStream:
    """Batches in order of arrival. Each file is one of the clock's sources.

    Each "bad row" and "late event" is left out, and goes to `report`.
    """

    def __init__(
        self,
        paths: list[str],
        decoder: Decoder,
        dialect: Dialect,
        clock: Clock,
        fields: list[str],
        report: Callable[[str, EventError], None],
    ) -> None:
        self.decoder = decoder
        self.latest = self.watermark = -FOREVER
        # The number of events read, including the late ones.
        self.count = 0
        decoder.times.counts_years = True
        self._files = [FileInput(path, live=True) for path in paths]
        # Each file has a decoder, since it has its own order of rows and its own format of times.
        self._decoders: dict[FileInput, Decoder] = {}
        self._notes: dict[str, None] = {}
        self._last_blocks: dict[FileInput, RecordBlock] = {}
        self._dialect = dialect
        self._clock = clock
        self._fields = fields
        self._report = report
        # Bad and late rows wait here until the good events before them have been given out.
        self._faults: list[tuple[str, EventError]] = []
        # Each block comes with the time at which it was read, so that waiting here does not make it late.
        self._arrivals: Queue[tuple[FileInput, RecordBlock | Exception | None, int]] = Queue(4)

    def __iter__(self) -> Iterator[Batch]:
        """Each batch moves `watermark`. In silence the batches are empty."""
        clock, reading = self._clock, len(self._files)
        # A stored file is all there, so one that is read ahead of it must not make its events late.
        stored = {file: -FOREVER for file in self._files if os.path.isfile(file.path)}
        for file in self._files:
            Thread(target=self._read, args=[file], daemon=True).start()
        while reading:
            events: list[Event] = []
            try:
                file, arrival, now = self._arrivals.get(timeout=_TICK)
            except Empty:
                now = time.time_ns()
            else:
                if isinstance(arrival, Exception):
                    raise arrival
                reading -= arrival is None
                events = self._on_time(file, arrival, now) if arrival else []
                if file in stored:
                    stored[file] = max([stored[file], *(e.time for e in events)]) if arrival else FOREVER
            batch = Batch(events)
            self.latest = max(self.latest, batch.latest)
            unread = min(stored.values(), default=FOREVER) - clock.lateness.margin
            self.watermark = max(self.watermark, min(clock.watermark(now), unread))
            yield batch
            self._report_faults()
        for file, block in self._last_blocks.items():
            self._note(file, block.doubts(self._fields))
        self._dialect.notes.extend([*self._notes, *self.decoder.notes()])

    def _note(self, file: FileInput, notes: list[str]) -> None:
        self._notes |= dict.fromkeys(f"{file.name}: {note}" for note in notes)

    def _report_faults(self) -> None:
        faults, self._faults = self._faults, []
        for kind, error in faults:
            self._report(kind, error)

    def _read(self, file: FileInput) -> None:
        try:
            for block in file.blocks(self._dialect):
                self._arrivals.put((file, block, time.time_ns()))
            self._arrivals.put((file, None, time.time_ns()))
        except Exception as error:
            self._arrivals.put((file, error, 0))

    def _decoded(self, file: FileInput, records: list[Any]) -> Batch:
        if len(self._files) == 1:
            return self.decoder.decode(records, self.count)
        if file not in self._decoders:
            names = list({name: None for one in records if isinstance(one, dict) for name in one})
            self._decoders[file] = self.decoder.copy().for_fields(names)
        batch = (decoder := self._decoders[file]).decode(records, self.count)
        self.decoder.duplicates = sum(one.duplicates for one in self._decoders.values())
        others = [one.times.shown for one in self._decoders.values()]
        self.decoder.find_orders = lambda: ORDERS.intersection(decoder.settled(records).orders, *others)
        return batch

    def _on_time(self, file: FileInput, block: RecordBlock, now: int) -> list[Event]:
        self._last_blocks[file] = block.named_for(self._fields)
        if not (entries := block.event_entries(self._decoders.get(file, self.decoder))):
            return []
        records = [record for _, record in entries]
        batch = self._decoded(file, records)
        # Even --skip-bad stops here, since skipping such rows would drop good events.
        if batch.ambiguous:
            raise file.error(entries[batch.ambiguous[0]][0], batch.ambiguous[1])
        self._note(file, batch.notes)
        self._clock.observe(file.name, batch, now)
        faults = [(index, "bad row", cause) for index, cause in batch.rejected]
        events = [event for event in batch.events if event.time >= self.watermark]
        index = -1
        for late in (event for event in batch.events if event.time < self.watermark):
            watermark = format_time(self.watermark, self.decoder.unit, late.dated)
            cause = f"late, since the watermark is at {watermark}; a greater --lateness would keep it"
            faults.append((index := records.index(late.record(), index + 1), "late event", cause))
        self._faults += [(kind, file.error(entries[at][0], cause)) for at, kind, cause in sorted(faults)]
        self.count += batch.count
        return events
