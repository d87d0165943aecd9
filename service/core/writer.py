"""The one thread that changes anything. Jobs that wait together share a commit, and are answered after it."""

import asyncio
import sqlite3
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from queue import Empty, SimpleQueue
from typing import Any, Final

from .. import logs
from ..refusal import Refusal
from ..settings import ServiceSettings
from ..store import Store
from . import health, resting, revision, withholding
from .ledger import Ledger
from .retention import Retention
from .rulebook import Rulebook

# Seconds between moves of the watermark. It is also the longest that one commit gathers jobs.
_TICK: Final = 0.05
# Seconds between purges, and between saves of a watermark that advances with no events.
_UPKEEP: Final = 1.0


@dataclass(frozen=True)
class Status:
    """How things stood at the last commit. Any thread may read it."""

    rulebook: Rulebook
    watermark: int
    dated: bool
    history: bool
    events: int
    announced: int
    revising: bool
    withholding: bool
    suspended: dict[str, str]
    sources: list[health.SourceReport]
    problems: list[str]
    failure: str | None = None  # why the last commit failed


@dataclass(slots=True)
class _Job:
    work: Callable[[Ledger], Any]
    answer: asyncio.Future[Any]
    writes: bool
    submitted: int  # by the wall clock
    outcome: Any = None  # its result, or its refusal


@dataclass
class Commit:
    seconds: float
    tally: Counter[tuple[str, str]]


class LedgerWriter:
    def __init__(self, store: Store, settings: ServiceSettings, on_commit: Callable[[Commit], None]) -> None:
        self._store = store
        self._settings = settings
        # It is called on the event loop.
        self._on_commit = on_commit
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        # Jobs that only read. They wait until no revision is pending.
        self._queries: list[_Job] = []
        self._ledger: Ledger | None = None
        self._retention = Retention()
        self._ticked = self._kept_up = self._worked = 0.0
        self._stopping = False
        self._loop = asyncio.get_running_loop()
        self._thread = ThreadPoolExecutor(1, "writer")
        self.status: Status

    async def start(self, first: Callable[[Ledger], object]) -> None:
        """Recover, and commit `first`. Whatever goes wrong in that is raised here."""
        await self._loop.run_in_executor(self._thread, self._begin, first)
        self._thread.submit(self._run)

    def write[T](self, work: Callable[[Ledger], T]) -> asyncio.Future[T]:
        """Run `work` on the writer's thread. The future is resolved after the commit."""
        return self._submit(work, writes=True)

    def read[T](self, work: Callable[[Ledger], T]) -> asyncio.Future[T]:
        """Run `work`, which must change nothing, on the writer's thread once no revision is pending."""
        return self._submit(work, writes=False)

    async def revised(self) -> None:
        if self.status.revising:
            await self.read(lambda ledger: None)

    async def completed(self) -> None:
        """Whoever asks for the results has finished posting, so what waits for a next part is announced."""
        if self.status.withholding or self.status.revising:
            await self.write(withholding.end)

    async def stop(self) -> None:
        self._jobs.put(None)
        await asyncio.to_thread(self._thread.shutdown)

    def _submit[T](self, work: Callable[[Ledger], T], writes: bool) -> asyncio.Future[T]:
        answer = self._loop.create_future()
        self._jobs.put(_Job(work, answer, writes, time.time_ns()))
        return answer

    def _begin(self, first: Callable[[Ledger], object]) -> None:
        self._ledger = ledger = Ledger(self._store, self._settings)
        with self._store.transaction():
            first(ledger)
            ledger.save()
        self.status = _status_of(ledger)

    def _run(self) -> None:
        while not self._stopping:
            idle = time.monotonic()
            first = self._next(_UPKEEP if self.status.failure else _TICK)
            if self._ledger:
                self._ledger.strain.idled(idle)
            done = [first] if first else []
            try:
                self._round(done, gather=True)
            except sqlite3.Error as error:
                self._fail(done, f"cannot use the store: {error}")
            # This is a bug. Recover and redo the jobs one by one, so that only the job that provokes it fails.
            except Exception:
                self._ledger = None
                for jobs in [[job] for job in done] or [[]]:
                    try:
                        self._round(jobs, gather=False)
                    except Exception as bug:
                        self._fail(jobs, f"internal error: {bug!r}", bug)

    def _next(self, timeout: float) -> _Job | None:
        """The next job that writes. Those that read are set aside until the commit."""
        try:
            while job := self._jobs.get(timeout=timeout):
                if job.writes:
                    return job
                self._queries.append(job)
                timeout = 0
            self._stopping = True
        except Empty:
            pass
        return None

    def _round(self, jobs: list[_Job], gather: bool) -> None:
        """Do `jobs`, and more as they come, in one transaction; then answer them."""
        ledger, store = self._recovered(), self._store
        if not jobs and ledger.progress.pending_revision is None:
            # Answer queries before anything is written, so that they work on a full disk.
            self._answer_queries(ledger)
        began, position = time.monotonic(), ledger.progress.position
        with store.transaction():
            for job in jobs:
                ledger.listen(job.submitted)
                _perform(job, ledger)
                if gather and time.monotonic() - began < _TICK and (another := self._next(0)):
                    jobs.append(another)
            self._worked = began if jobs else self._worked
            self._keep_time(ledger)
            upkeep = began - self._kept_up >= _UPKEEP and ledger.progress.pending_revision is None
            if upkeep:
                self._retention.purge(ledger)
            ledger.checkpoint(force=self._stopping)
            if jobs or upkeep or self._stopping or self.status.failure or ledger.progress.position > position:
                ledger.save()
            committing = time.monotonic()
        self.status = _status_of(ledger)
        if jobs or ledger.tally:
            commit, ledger.tally = Commit(time.monotonic() - committing, ledger.tally), Counter()
            self._loop.call_soon_threadsafe(self._deliver, list(jobs), commit)
        jobs.clear()
        if ledger.progress.pending_revision is None:
            self._answer_queries(ledger)
        if upkeep:
            self._kept_up = time.monotonic()
            store.shrink()

    def _keep_time(self, ledger: Ledger) -> None:
        """Advance the watermark with the wall clock, and make the pending revision if it is due or a query waits."""
        if time.monotonic() - self._ticked >= _TICK:
            self._ticked = time.monotonic()
            # Events in the queue arrived on time, so the clock must not pass them while they wait.
            if self._jobs.empty():
                ledger.listen(time.time_ns())
            ledger.advance(ledger.clock.watermark(ledger.now))
        awaited = self._queries and self._jobs.empty() and time.monotonic() - self._worked > 4 * _TICK
        if awaited or revision.is_due(ledger):
            revision.revise(ledger)
        elif not ledger.strain.high:
            resting.wake(ledger)

    def _answer_queries(self, ledger: Ledger) -> None:
        if self._queries:
            queries, self._queries = self._queries, []
            for job in queries:
                try:
                    _perform(job, ledger)
                except Exception as error:
                    job.outcome = error
            self._loop.call_soon_threadsafe(self._deliver, queries, None)

    def _recovered(self) -> Ledger:
        if self._ledger is None:
            self._ledger = Ledger(self._store, self._settings, self.status.rulebook)
            self._retention = Retention()
        return self._ledger

    def _fail(self, jobs: list[_Job], reason: str, bug: Exception | None = None) -> None:
        """Fail the jobs and drop the ledger, which may be ahead of the store. The next round recovers it."""
        self._ledger = None
        if reason != self.status.failure:
            logs.error(reason, bug)
        self.status = replace(self.status, failure=reason)
        jobs, self._queries = jobs + self._queries, []
        for job in jobs:
            job.outcome = Refusal(500 if bug else 503, f"{reason}")
        self._loop.call_soon_threadsafe(self._deliver, jobs, None)

    def _deliver(self, jobs: list[_Job], commit: Commit | None) -> None:
        for job in jobs:
            if job.answer.cancelled():
                continue
            if isinstance(job.outcome, Exception):
                job.answer.set_exception(job.outcome)
            else:
                job.answer.set_result(job.outcome)
        if commit:
            # Queue this behind the answers, so that it does not delay them.
            self._loop.call_soon(self._on_commit, commit)


def _perform(job: _Job, ledger: Ledger) -> None:
    try:
        job.outcome = job.work(ledger)
    except Refusal as refusal:
        job.outcome = refusal


def _status_of(ledger: Ledger) -> Status:
    at, sources = ledger.progress, health.sources(ledger)
    return Status(
        ledger.head.rulebook,
        at.watermark,
        at.dated,
        ledger.clock.is_history(ledger.now),
        at.next_seq - 1,
        at.announced,
        at.pending_revision is not None,
        at.withheld is not None,
        dict(ledger.engine.suspended),
        sources,
        health.problems(ledger, sources),
    )
