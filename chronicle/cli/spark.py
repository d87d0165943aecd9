"""`chronicle run --spark`: starts a session, has the executors read the files, and prints in order."""

import json
import os
import re
import shutil
import stat
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from itertools import groupby
from typing import TYPE_CHECKING, Any, cast

import msgspec
from typer import BadParameter

from chronicle.batch.hints import briefly
from chronicle.cli.options import EventOptions, Fault, FieldOptions
from chronicle.cli.output import OutputOptions, ResultWriter
from chronicle.cli.progress import NoteOptions, note
from chronicle.compiler import Rules
from chronicle.engine import Budget, Result
from chronicle.events.event import Record
from chronicle.extras import need

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_LOOPBACK = "127.0.0.1"
_ON_THIS_MACHINE = re.compile(r"local(\[.*\])?|spark://(localhost|127\.0\.0\.1):\d+")
_CAUSE = re.compile(r"^[\w.]*(?:Error|Exception|Suspended|BadFile): (.*)", re.MULTILINE)
_AT_ONCE = 10_000
_PATIENCE = 30  # seconds


@dataclass
class _Printed:
    """As much of a result as a writer reads."""

    name: str
    text: str

    def record(self) -> Record:
        record: Record = msgspec.json.decode(self.text)
        return record


def run_on_spark(
    master: str,
    rules: Rules,
    paths: list[str],
    reading: EventOptions,
    until: str | None,
    budget: Budget,
    printing: OutputOptions,
    noting: NoteOptions,
) -> None:
    _check(master, paths)
    from chronicle.spark import frames
    from chronicle.spark.job import Job

    with _session(master) as session:
        job = Job.of(
            rules,
            _cores(session),
            until,
            fields={field.name: getattr(reading, field.name) for field in fields(FieldOptions)},
            format=reading.format(),
            skip_bad=reading.skip_bad,
            budget=budget,
            printed=True,
        )
        found = frames.recognized_in_files(job, session, list(map(os.path.abspath, paths))).persist()
        # Collect the notes first, so that an error comes before any output.
        notes = _notes(found.where("name is null").collect())
        _print(found.where("name is not null"), printing.writer(rules))
    noting.note(*notes)


def _check(master: str, paths: list[str]) -> None:
    for path in paths:
        if path == "-" or not stat.S_ISREG(os.stat(path).st_mode):
            raise BadParameter(f"the executors read files, and {path!r} is not one", param_hint="--spark")
    if not (_ON_THIS_MACHINE.fullmatch(master) or os.environ.get("SPARK_LOCAL_IP")):
        raise BadParameter(
            "write local[N] or spark://HOST:PORT; for a cluster on other machines, also set SPARK_LOCAL_IP "
            "to the address at which they reach this one, since Spark then listens there",
            param_hint="--spark",
        )
    need("spark", "pyspark", "pandas")
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        raise Fault("--spark needs Java 17 or later; install it, or set JAVA_HOME")


@contextmanager
def _session(master: str) -> Iterator[SparkSession]:
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException
    from pyspark.sql import SparkSession

    address = os.environ.setdefault("SPARK_LOCAL_IP", _LOOPBACK)
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    # pyspark warns of pandas 3, here and on each worker, though no data of a batch goes through pandas.
    os.environ.setdefault("PYTHONWARNINGS", "ignore::FutureWarning")
    warnings.simplefilter("ignore", FutureWarning)
    settings: dict[str, Any] = {
        "spark.driver.host": address,
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": sys.stderr.isatty(),
        "spark.log.level": "OFF",
    }
    builder = SparkSession.builder.master(master).appName("chronicle").config(map=settings)
    try:
        with builder.getOrCreate() as session:
            yield session
    except (PySparkException, Py4JError) as error:
        causes = _CAUSE.findall(str(error))
        raise Fault(causes[-1] if causes else f"Spark failed: {str(error).splitlines()[0]}") from None


def _cores(session: SparkSession) -> int:
    """Executors count only once they have joined, which a first job waits for."""
    reminder = threading.Timer(_PATIENCE, note, ["waiting for the cluster to give this job an executor"])
    reminder.start()
    try:
        session.range(1).collect()
    finally:
        reminder.cancel()
    return int(session.sparkContext.defaultParallelism)


def _print(found: DataFrame, writer: ResultWriter) -> None:
    results = found.selectExpr("kind = 'began' as open", "unix_micros(time) as time", "name", "id", "record")
    if writer.shows_order:
        results = results.orderBy("open", "time")
    held: list[_Printed] = []
    for _, group in groupby(results.toLocalIterator(prefetchPartitions=True), lambda row: row[:2]):
        tied = list(group)
        if len(tied) > 1 and writer.shows_order:
            tied.sort(key=lambda row: json.loads(row[3]))
        held += [_Printed(row[2], row[4]) for row in tied]
        if len(held) >= _AT_ONCE:
            writer.write(cast(list[Result], held))
            held = []
    writer.write(cast(list[Result], held))
    writer.close()


def _notes(remarks: Iterable[Any]) -> list[str]:
    said = [(row.kind, json.loads(row.record)) for row in remarks]
    notes = [record for kind, record in said if kind == "note"]
    reports = [record for kind, record in said if kind == "report"]
    matched = {pattern for report in reports for pattern, did in report.items() if did}
    notes += briefly(
        f"{pattern} matched no event; a run without --spark, on a sample, tells why"
        for report in reports
        for pattern in report
        if pattern not in matched
    )
    return list(dict.fromkeys(notes)) if reports else ["there were no events"]
