"""Runs the engine inside Apache Spark, which schedules, shuffles, keeps state and recovers.

    events ─ dispatch ─ shuffle blocks ─ Spark's shuffle ─ shard ─ result rows

A *shard* is one engine, which runs some of the rules on some of the keys or slices of time. `layout` says
which shards need an event, and which one owns a result.

What must stay true: the results are those of `chronicle run`, for any number of shards. Only `frames`
imports pyspark, so that the rest can be tested without Java.
"""

from datetime import timedelta
from typing import TYPE_CHECKING, Any

from chronicle.compiler import Rules
from chronicle.engine import Budget

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

__all__ = ["recognize"]


def recognize(
    rules: Rules,
    events: DataFrame,
    until: object = None,
    *,
    lateness: float | str | timedelta = "5s",
    max_lateness: float | str | timedelta = "2min",
    shards: int | None = None,
    skip_bad: bool | None = None,
    budget: Budget | None = None,
    **field_options: Any,
) -> DataFrame:
    """The results in a DataFrame of events, as one of `kind`, `name`, `args`, `time`, `id` and `record`.

    `until` is for a batch, as in `chronicle.recognize`. `lateness` and `max_lateness` are for a stream, as in
    a `Recognizer`. With `skip_bad`, which is a stream's default, a bad row comes out as `rejected`
    and does not stop the job. `field_options` are the decoder's.
    """
    from chronicle.spark import frames
    from chronicle.spark.job import Job

    if "id_field" in field_options:
        raise ValueError("no shard sees every id; call dropDuplicates on the DataFrame instead")
    if events.isStreaming and until is not None:
        raise ValueError("a stream has no end; send an event of any type to move its time")
    job = Job.of(
        rules,
        frames.default_shards(events) if shards is None else shards,
        until,
        lateness,
        max_lateness,
        fields=field_options,
        skip_bad=events.isStreaming if skip_bad is None else skip_bad,
        budget=budget or Budget(),
    )
    return frames.recognized(job, events)
