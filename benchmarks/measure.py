"""Runs jobs in turn, each in a process of its own, and takes the median of their repeats."""

import json
import math
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict, deque
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from statistics import median
from typing import IO

from benchmarks.memory import watched
from benchmarks.results import Results, summarize
from benchmarks.streams import Source

MAXRSS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10
FAILED, UNAVAILABLE = "failed", "not installed"
Label = tuple[str, ...]


@dataclass(frozen=True)
class Job:
    """A command that ends by printing `{"seconds": ..., "count": ...}`, unless it is timed `whole`.

    Any other numbers on that line are its figure's `readings`. A client gives its server's peak as `megabytes`.
    """

    command: tuple[object, ...]  # a Source stands for its file
    events: int = 0
    question: Hashable = None  # jobs that ask the same one must find the same recognitions
    whole: bool = False  # time the process from start to exit
    lists: bool = False  # it prints its recognitions as JSON Lines, so more than their count is compared
    available: bool = True
    repeats: int = 3
    cap: float = 300  # seconds

    @property
    def streams(self) -> list[Source]:
        return [word for word in self.command if isinstance(word, Source)]

    @property
    def words(self) -> list[str]:
        return [str(word.path if isinstance(word, Source) else word) for word in self.command]


@dataclass(frozen=True)
class Figure:
    """What a job took. Seconds and memory are NaN if it did not finish, so that it meets no target."""

    events: int
    seconds: float = math.nan
    megabytes: float = math.nan
    results: Results | None = None
    fault: str = ""
    readings: Mapping[str, float] = field(default_factory=dict)
    spread: float = 0  # from the fastest repeat to the slowest, as a share of the median

    @property
    def count(self) -> int | None:
        return self.results.count if self.results else None

    def reading(self, name: str) -> float:
        return self.readings.get(name, math.nan)

    @property
    def rate(self) -> float:
        """Millions of events a second."""
        return self.events / self.seconds / 1e6


Figures = Mapping[Label, Figure]


class ResultsDiffer(Exception):
    """Two runs that should have found the same recognitions did not."""


def measure(jobs: Mapping[Label, Job], repeats: int | None = None) -> Figures:
    """Alternate between the jobs, so that a noisy spell falls on all of them."""
    samples: dict[Label, list[Figure]] = {label: [] for label in jobs}
    for turn in range(repeats or max(job.repeats for job in jobs.values())):
        for label, job in jobs.items():
            if turn < (repeats or job.repeats) and not any(figure.fault for figure in samples[label]):
                samples[label].append(sample(job))
    _check_results(jobs, samples)
    return {label: _median(taken) for label, taken in samples.items()}


def sample(job: Job) -> Figure:
    if not job.available:
        return Figure(job.events, fault=UNAVAILABLE)
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        status, seconds, megabytes = _execute(job, output, errors)
        if status != 0:
            fault = f"over {job.cap:g} s" if seconds >= job.cap else FAILED
            print(f"{fault}: {shlex.join(job.words)}", *_last_lines(errors, 8), sep="\n", file=sys.stderr)
            return Figure(job.events, fault=fault)
        if not job.events:
            return Figure(0, seconds, megabytes)
        return _read(job, output, Figure(job.events, seconds, megabytes))


def _read(job: Job, output: IO[str], process: Figure) -> Figure:
    """The figure of the whole process, amended by what the job printed."""
    if job.lists:
        output.seek(0)
        process = replace(process, results=summarize(output))
        if job.whole:
            return process
    answer = json.loads(_last_lines(output, 1)[0])
    if job.whole:
        return replace(process, results=Results(sum(answer.values())))
    results = process.results or (Results(answer["count"]) if "count" in answer else None)
    megabytes = answer.get("megabytes", process.megabytes)
    return replace(process, seconds=answer["seconds"], megabytes=megabytes, results=results, readings=answer)


def _execute(job: Job, output: IO[str], errors: IO[str]) -> tuple[int, float, float]:
    """The exit status, seconds and peak megabytes of the job's process."""
    started = time.perf_counter()
    process = subprocess.Popen(job.words, stdout=output, stderr=errors, process_group=0)
    deadline = threading.Timer(job.cap, os.killpg, (process.pid, signal.SIGKILL))
    deadline.start()
    try:
        with watched(process.pid) as peak:
            _, process.returncode, usage = os.wait4(process.pid, 0)
    except KeyboardInterrupt:
        os.killpg(process.pid, signal.SIGKILL)
        raise
    finally:
        deadline.cancel()
    megabytes = max(peak.megabytes, usage.ru_maxrss / MAXRSS_PER_MB)
    return process.returncode, time.perf_counter() - started, megabytes


def _last_lines(file: IO[str], count: int) -> list[str]:
    file.seek(0)
    return [line.rstrip("\n") for line in deque(file, count)]


def _check_results(jobs: Mapping[Label, Job], samples: Mapping[Label, list[Figure]]) -> None:
    answers: dict[Hashable, dict[Results, Label]] = defaultdict(dict)
    for label, job in jobs.items():
        for figure in samples[label]:
            if figure.results:
                answers[job.question or label][figure.results] = label
    for found in answers.values():
        if len(found) > 1:
            raise ResultsDiffer("; ".join(f"{', '.join(label)}: {own}" for own, label in found.items()))


def _median(samples: list[Figure]) -> Figure:
    last = samples[-1]
    if last.fault:
        return last
    times = [figure.seconds for figure in samples]
    return replace(
        last,
        seconds=median(times),
        megabytes=max(figure.megabytes for figure in samples),
        readings={name: median(figure.readings[name] for figure in samples) for name in last.readings},
        spread=(max(times) - min(times)) / median(times),
    )
