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

from chronicle.events.time import SECOND

from .. import logs
from ..refusal import Refusal
from ..settings import ServiceSettings
from ..store import Store
from ..store.aside import Aside
from ..workers.pool import Pool, WorkerLost
from . import health, revision, withholding
from .ledger import Ledger, News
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
    set_aside: list[Aside]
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
    # For a query: the last mark of a stale key that there was when it first had to wait.
    awaits: int | None = None


@dataclass
class Commit:
    seconds: float
    tally: Counter[tuple[str, str]]


class LedgerWriter:
    def __init__(
        self, store: Store, settings: ServiceSettings, pool: Pool, on_commit: Callable[[Commit], None]
    ) -> None:
        self._store = store
        self._settings = settings
        self._pool = pool
        # It is called on the event loop.
        self._on_commit = on_commit
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        # Jobs that only read. They wait for the revisions that are pending.
        self._queries: list[_Job] = []
        self._ledger: Ledger | None = None
        self._retention = Retention()
        self._ticked = self._kept_up = self._worked = self._revised = 0.0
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
        """Run `work`, which must change nothing, on the writer's thread, after the revisions that are pending."""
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
        self._ledger = ledger = Ledger(self._store, self._settings, self._pool)
        with self._store.transaction():
            first(ledger)
            ledger.save()
        self.status = _status_of(ledger)

    def _run(self) -> None:
        while not self._stopping:
            is_busy = self.status.revising and self._is_idle()
            first = self._next(_UPKEEP if self.status.failure else 0 if is_busy else _TICK)
            done = [first] if first else []
            try:
                self._round(done, gather=True)
            except sqlite3.Error as error:
                self._fail(done, f"cannot use the store: {error}")
            # Recover and redo the jobs one by one, so that only a job that provokes the failure fails.
            except Exception as error:
                logs.warning(f"starting again from the store: {error}", kind=type(error).__name__)
                self._ledger = None
                for jobs in [[job] for job in done] or [[]]:
                    try:
                        self._round(jobs, gather=False)
                    except Exception as bug:
                        self._fail(jobs, f"internal error: {bug!r}", bug)

    def _is_idle(self) -> bool:
        """Whether revisions may have all the time: a query waits for them, or no request has come for a while."""
        return self._jobs.empty() and (bool(self._queries) or time.monotonic() - self._worked > _TICK)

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
        if not jobs:
            # Answer queries before anything is written, so that they work on a full disk.
            self._answer_queries(ledger)
        began, changes = time.monotonic(), store.changes
        with store.transaction():
            for job in jobs:
                ledger.listen(job.submitted)
                ledger.news = News()
                _perform(job, ledger)
                if gather and time.monotonic() - began < _TICK and (another := self._next(0)):
                    jobs.append(another)
            self._worked = time.monotonic() if jobs else self._worked
            self._keep_time(ledger)
            if not jobs or not self._jobs.empty() or time.monotonic() - self._revised > 4 * _TICK:
                self._revised = time.monotonic()
                revision.revise_in_turn(ledger, not jobs and self._is_idle())
            upkeep = began - self._kept_up >= _UPKEEP and not ledger.revisions.pending
            is_behind = upkeep and self._retention.purge(ledger)
            if self._stopping:
                ledger.checkpoint(evicts=True)
                ledger.file_journal()
            else:
                ledger.checkpoint_if_due()
            if jobs or upkeep or self._stopping or self.status.failure or store.changes > changes:
                ledger.save()
            committing = time.monotonic()
        self.status = _status_of(ledger)
        if jobs or ledger.tally:
            commit, ledger.tally = Commit(time.monotonic() - committing, ledger.tally), Counter()
            self._loop.call_soon_threadsafe(self._deliver, list(jobs), commit)
        jobs.clear()
        self._answer_queries(ledger)
        if upkeep:
            self._kept_up = time.monotonic() - (0.8 * _UPKEEP if is_behind else 0)
            store.shrink()

    def _keep_time(self, ledger: Ledger) -> None:
        """Advance the watermark with the wall clock."""
        if time.monotonic() - self._ticked >= _TICK:
            self._ticked = time.monotonic()
            # Events in the queue arrived on time, so the clock must not pass them while they wait.
            if self._jobs.empty():
                ledger.listen(time.time_ns())
            ledger.advance(ledger.clock.watermarks(ledger.now))

    def _answer_queries(self, ledger: Ledger) -> None:
        if queries := [job for job in self._queries if _may_run(job, ledger)]:
            for job in queries:
                try:
                    _perform(job, ledger)
                except WorkerLost:
                    raise
                except Exception as error:
                    job.outcome = error
            self._queries = [job for job in self._queries if not any(job is one for one in queries)]
            self._loop.call_soon_threadsafe(self._deliver, queries, None)

    def _recovered(self) -> Ledger:
        if self._ledger is None:
            self._ledger = Ledger(self._store, self._settings, self._pool, self.status.rulebook)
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
            job.outcome = Refusal(429 if isinstance(bug, MemoryError) else 500 if bug else 503, reason)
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


def _may_run(query: _Job, ledger: Ledger) -> bool:
    """Under steady lateness some revision is always pending, so after a second only the older ones count."""
    if (span := ledger.revisions.span) is None:
        return True
    query.awaits = query.awaits or span[1]
    return span[0] > query.awaits and time.time_ns() - query.submitted > SECOND


def _perform(job: _Job, ledger: Ledger) -> None:
    try:
        job.outcome = job.work(ledger)
    except Refusal as refusal:
        job.outcome = refusal


def _status_of(ledger: Ledger) -> Status:
    at, sources = ledger.progress, health.sources(ledger)
    return Status(
        ledger.spaces.rulebook,
        at.watermark,
        at.dated,
        ledger.clock.is_history(ledger.now),
        at.next_seq - 1,
        at.announced,
        ledger.revisions.pending,
        ledger.revisions.withholding,
        health.suspended(ledger),
        health.set_aside(ledger),
        sources,
        health.problems(ledger, sources),
    )
