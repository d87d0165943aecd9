"""Deletes what no revision, rule change or retry can need any more, and results past their retention."""

import time
from typing import Final

from chronicle.events.time import FOREVER, INFINITY

from ..settings import LOG_KEPT_FOR_SUSPENDED
from .ledger import Ledger

_SECONDS_AT_A_TIME: Final = 0.1


class Retention:
    def __init__(self) -> None:
        self._purged: tuple[int, int] | None = None
        self._needed_from = -FOREVER  # no revision or rule change reads the log before this time
        self._ids_swept = -FOREVER

    def purge(self, ledger: Ledger) -> None:
        """Do a bounded share of the work; a later call goes on with it. No revision may be owed."""
        if ledger.rebuilds.upcoming:  # changed rules are reading the log
            return
        store, progress = ledger.store, ledger.progress
        base = self._drop_checkpoints(ledger)
        progress.known_from = max(progress.known_from, progress.revisable - ledger.rules.history)
        deadline = time.monotonic() + _SECONDS_AT_A_TIME
        while store.receipts.purge() and time.monotonic() < deadline:
            pass
        # A sweep reads every id, so it waits until a good share of them are old.
        while progress.revisable - self._ids_swept > ledger.settings.retention // 4:
            if not ledger.ids.sweep(progress.revisable):
                self._ids_swept = progress.revisable
            if time.monotonic() > deadline:
                break
        if self._purged != (base, progress.known_from):
            # A revision redoes the rule changes that it crosses, and must find what they found.
            self._needed_from = min([progress.known_from, *store.log.changes(base).values()])
            while (more := store.log.purge(base, self._needed_from)) and time.monotonic() < deadline:
                pass
            self._purged = None if more else (base, progress.known_from)
        self._purge_results(ledger, base)

    def _purge_results(self, ledger: Ledger, base: int) -> None:
        """Results have their own share of time, so that trimming a busy log does not leave them none."""
        deletion, deadline = ledger.store.deletion, time.monotonic() + _SECONDS_AT_A_TIME
        if (kept := ledger.settings.result_retention) is not None:
            while deletion.expire(ledger.progress.watermark - kept) and time.monotonic() < deadline:
                pass
        deadline += _SECONDS_AT_A_TIME
        while deletion.purge(base, self._needed_from) and time.monotonic() < deadline:
            pass

    def _drop_checkpoints(self, ledger: Ledger) -> int:
        """Drop those before the newest that can serve any revision, and return that one's position."""
        store, settings = ledger.store, ledger.settings
        # A rule that is changed is exact from a horizon after the oldest checkpoint, which it inherits from.
        run_in = ledger.rules.history if ledger.rules.remembers and ledger.rules.history < INFINITY else 0
        limit = ledger.progress.watermark - max(settings.retention, run_in)
        arrived = ledger.now - settings.retention
        oldest, *later = store.checkpoints.all()
        expired = [c for c in later if c.watermark <= limit and c.made <= arrived]
        if ledger.progress.suspended_at:
            needed = min(ledger.progress.suspended_at.values()) - ledger.rules.delay - run_in
            expired = [
                c for c in expired if c.watermark < needed or c.made <= arrived - LOG_KEPT_FOR_SUSPENDED
            ]
        base = max(expired, default=oldest)
        if base != oldest:
            store.checkpoints.remove(0, base.position - 1)
            store.sources.purge(base.position)
            ledger.progress.revisable = base.watermark
        return base.position
