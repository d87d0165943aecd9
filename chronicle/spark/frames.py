"""Ties dispatchers and shards into Spark's plans."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, groupby
from typing import Any

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame, SparkSession, functions
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.streaming.state import GroupState, GroupStateTimeout

from chronicle.spark import rows, shuffle
from chronicle.spark.dispatch import Dispatcher
from chronicle.spark.job import Job
from chronicle.spark.shard import Shard
from chronicle.spark.shuffle import ShuffleBlock

_SHUFFLE_BLOCKS = from_arrow_schema(shuffle.SCHEMA)
_ROWS = from_arrow_schema(rows.SCHEMA)
_NOW = "chronicle: now"

Batches = Iterable[pa.RecordBatch]


def default_shards(events: DataFrame) -> int:
    """The cluster's size; but a stream's shards can never change, and Spark Connect hides that size."""
    session = events.sparkSession
    if events.isStreaming or not hasattr(session, "sparkContext"):
        return int(session.conf.get("spark.sql.shuffle.partitions") or 1)
    return int(session.sparkContext.defaultParallelism)


def recognized(job: Job, events: DataFrame) -> DataFrame:
    if not events.isStreaming:
        return _shuffled(job, events.mapInArrow(partial(_dispatch_batch, job), _SHUFFLE_BLOCKS))
    # In a stream this is the micro-batch's time, which a replay repeats.
    stamped = events.withColumn(_NOW, functions.unix_micros(functions.current_timestamp()))
    shards = stamped.mapInArrow(partial(_dispatch_stream, job), _SHUFFLE_BLOCKS).groupBy("shard")
    # With a timeout by event time, Spark would drop late rows. Every shard hears of every micro-batch anyway.
    return shards.applyInPandasWithState(
        partial(_step, job), _ROWS, "engine binary", "append", GroupStateTimeout.NoTimeout
    )


def recognized_in_files(job: Job, session: SparkSession, paths: list[str]) -> DataFrame:
    """Each file is a task, unless duplicates must be found across them."""
    lots = [paths] if job.fields.get("id_field") else [[path] for path in paths]
    numbers = session.range(len(lots), numPartitions=len(lots))
    return _shuffled(job, numbers.mapInArrow(partial(_dispatch_files, job, lots), _SHUFFLE_BLOCKS))


def _shuffled(job: Job, packed: DataFrame) -> DataFrame:
    dealt = packed.repartitionById(max(len(job.layout().shards), 1), "shard")
    return dealt.sortWithinPartitions("shard", "place").mapInArrow(partial(_run, job), _ROWS)


def _partition() -> int:
    context = TaskContext.get()
    assert context is not None
    return int(context.partitionId())


def _dispatch_batch(job: Job, batches: Batches) -> Batches:
    return map(shuffle.to_arrow, Dispatcher(job, _partition()).table(batches))


def _dispatch_stream(job: Job, batches: Batches) -> Batches:
    filled = filter(len, batches)
    if (first := next(filled, None)) is not None:
        dispatcher = Dispatcher(job, _partition(), first.column(_NOW)[0].as_py() * 1000)
        events = (batch.drop_columns([_NOW]) for batch in chain([first], filled))
        yield from map(shuffle.to_arrow, dispatcher.table(events))


def _dispatch_files(job: Job, lots: list[list[str]], batches: Batches) -> Batches:
    for number in [number for batch in batches for number in batch.column(0).to_pylist()]:
        yield from map(shuffle.to_arrow, Dispatcher(job, number).files(lots[number]))


def _run(job: Job, batches: Batches) -> Batches:
    for number, share in groupby(shuffle.from_arrow(batches), lambda block: block.shard):
        yield from rows.to_arrow(Shard(job, number).run(share))


def _step(job: Job, key: Any, frames: Iterable[Any], state: GroupState) -> Iterator[Any]:
    shard = Shard(job, int(key[0]), state.get[0] if state.exists else None)
    share = (ShuffleBlock(*fields) for frame in frames for fields in frame.itertuples(index=False))
    for batch in rows.to_arrow(shard.step(share)):
        yield batch.to_pandas()
    state.update((shard.save(),))
