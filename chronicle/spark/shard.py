"""One shard: an engine, its share of the events, and the results that it owns."""

import json
import zlib
from collections.abc import Iterable, Iterator

import msgspec

from chronicle.batch.prefilter import prefilter_for
from chronicle.engine import Engine, Result
from chronicle.events.event import Batch
from chronicle.events.time import FOREVER
from chronicle.readers.stream import Prefilter
from chronicle.runtime.clock import Clock
from chronicle.runtime.ending import last_watermarks, undecided
from chronicle.runtime.pushing import Push, all_results, pushes, refuse_if_suspended
from chronicle.runtime.source import Source
from chronicle.spark import rows
from chronicle.spark.arrivals import Arrivals
from chronicle.spark.job import Job
from chronicle.spark.rows import OutputRow
from chronicle.spark.shuffle import ShuffleBlock, StreamExtent

_UNDECIDED = "the end of the events may leave results undecided; give a time with --until to decide them"


class Shard:
    """In a stream, it goes on from `saved`, which `save` gave after the last micro-batch."""

    def __init__(self, job: Job, number: int, saved: bytes | None = None) -> None:
        state = json.loads(zlib.decompress(saved)) if saved else {}
        if state and state["stamp"] != job.stamp():
            raise ValueError(
                f"the checkpoint is of other rules or tables, or of shards={state['shards']} "
                f"(now {job.shards}); go back to those, or start with a new checkpoint"
            )
        self._job = job
        self._number = number
        self._team = job.layout().shards[number]
        self._turn: int = state.get("turn", 0)
        self._sources = msgspec.convert(state.get("sources", {}), dict[str, Source])
        self._decoder = job.decoder()
        self._engine = Engine(self._team.rules, self._decoder, job.budget, None, state.get("snapshots", ()))

    def run(self, blocks: Iterable[ShuffleBlock]) -> Iterator[OutputRow]:
        """Take all the events of a batch. A state's interval comes out once."""
        arrivals = self._arrivals(blocks)
        yield from _passed_on(arrivals)
        if arrivals.extent.earliest <= arrivals.extent.latest:
            prefilter = prefilter_for(self._team.rules, arrivals)
            watermarks = last_watermarks(self._job.layout().rules, arrivals.extent.latest, self._job.until)
            yield from self._owned(all_results(self._engine, self._pushes(arrivals, watermarks, prefilter)))
        if self._job.printed:
            if undecided(self._engine):
                yield rows.of_remark("note", _UNDECIDED)
            yield rows.of_remark("report", self._report())

    def step(self, blocks: Iterable[ShuffleBlock]) -> Iterator[OutputRow]:
        """Take a stream's micro-batch."""
        arrivals = self._arrivals(sorted(blocks, key=lambda block: block.place))
        self._turn += 1
        yield from _passed_on(arrivals)
        for push in self._pushes(arrivals, [self._watermark(arrivals.extent)], None):
            yield from self._owned(self._engine.push(*push))

    def _watermark(self, extent: StreamExtent) -> int:
        """Every shard keeps a clock, and all agree because they hear of the same times."""
        clock = Clock("events" if extent.now is None else "auto", self._job.lateness, self._sources)
        clock.observe("stream", _covering(extent, -FOREVER), extent.now or 0)
        self._sources = clock.sources
        return clock.watermark(extent.now or 0)

    def save(self) -> bytes:
        state = {"stamp": self._job.stamp(), "shards": self._job.shards, "turn": self._turn}
        state |= {"sources": msgspec.to_builtins(self._sources), "snapshots": [self._engine.snapshot()]}
        return zlib.compress(json.dumps(state, default=str).encode(), 1)

    def _arrivals(self, blocks: Iterable[ShuffleBlock]) -> Arrivals:
        times = self._decoder.times
        arrivals = Arrivals(blocks, self._decoder, self._engine.watermark, self._turn)
        self._decoder.times = times.narrowed(arrivals.extent.orders)
        return arrivals

    def _pushes(
        self, arrivals: Arrivals, watermarks: list[int], prefilter: Prefilter | None
    ) -> Iterator[Push]:
        engine = self._engine
        yield _covering(arrivals.extent, engine.watermark), engine.watermark
        yield from pushes(engine.rules, arrivals.batches(None, prefilter), watermarks)
        refuse_if_suspended(engine)

    def _owned(self, results: Iterable[Result]) -> Iterator[OutputRow]:
        for result in results:
            if self._team.owner(result) == self._number:
                yield rows.of_result(result, self._job.printed)

    def _report(self) -> dict[str, bool]:
        """For each pattern, whether it matched here."""
        matched: dict[str, bool] = {}
        for pattern, count, _ in (one for report in self._engine.report() for one in report.patterns):
            where = f"{pattern.place.file}:{pattern.place.line}: {pattern.place.one_line}"
            matched[where] = matched.get(where, False) or count > 0
        return matched


def _covering(extent: StreamExtent, watermark: int) -> Batch:
    """A batch with no events, which tells the engine when the whole stream starts and ends."""
    batch = Batch()
    batch.count = len(extent.times) if extent.latest >= max(extent.earliest, watermark) else 0
    batch.earliest, batch.latest, batch.dated = max(extent.earliest, watermark), extent.latest, extent.dated
    batch.times = extent.times
    return batch


def _passed_on(arrivals: Arrivals) -> Iterator[OutputRow]:
    yield from (rows.of_remark(one.kind, record) for one in arrivals.remarks for record in one.records)
    yield from map(rows.of_late, arrivals.late)
