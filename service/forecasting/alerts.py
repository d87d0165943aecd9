"""Holds the model, and announces each forecast that passes the threshold."""

import asyncio
import hashlib
import time
from collections.abc import Awaitable, Callable
from typing import Final

from msgspec import json

from chronicle.events.event import Record
from chronicle.events.time import to_column
from chronicle.forecast import Model

from .. import logs
from ..core.ledger import Ledger
from ..core.writer import LedgerWriter
from ..settings import ServiceSettings
from ..store import Store
from ..store.output import Finding
from .follower import ForecastFollower, Setup

_SETUP: Final = "forecast model"
_ABOVE: Final = "forecasts above the threshold"
# The least number of seconds between two refreshes.
_PAUSE: Final = 0.2
# The pause after a refresh is this many times its length, so forecasts take at most a fifth of the time.
_REST: Final = 4

Query = Callable[[Callable[[Store], None]], Awaitable[None]]


class ForecastAlerts:
    def __init__(self, writer: LedgerWriter, query: Query, settings: ServiceSettings) -> None:
        self._writer = writer
        self._query = query
        self._settings = settings
        self._busy = asyncio.Lock()
        self._installed = asyncio.Event()
        self._follower: ForecastFollower | None = None
        self._above: set[str] = set()
        self.setup: Setup | None = None

    def resume(self, store: Store) -> None:
        self._above = set(store.fact(_ABOVE, list[str]) or ())
        for saved in store.fact(_SETUP, list[Record]) or ():
            # Loading migrates a model of an older format.
            self.setup = Setup(
                Model.loads(json.encode(saved["model"])), saved["threshold"], saved["confidence"]
            )

    async def install(self, setup: Setup | None) -> None:
        async with self._busy:
            await self._writer.write(lambda ledger: ledger.store.set_fact(_SETUP, [setup] if setup else []))
            self.setup, self._follower = setup, None
        self._installed.set()

    async def run(self) -> None:
        """Refresh the forecasts until cancelled. While there is no model, only wait for one."""
        failure = None
        while True:
            if self.setup is None:
                self._installed.clear()
                await self._installed.wait()
            began = time.monotonic()
            try:
                await self.refresh()
                failure = None
            except Exception as error:  # forecasts go on once the store works again
                if repr(error) != failure:
                    logs.error(f"cannot forecast: {error}", error)
                failure = repr(error)
            await asyncio.sleep(_PAUSE + _REST * (time.monotonic() - began))

    async def refresh(self) -> ForecastFollower | None:
        """Bring the forecasts up to the last commit, and announce those that have reached the threshold."""
        async with self._busy:
            if self.setup is None:
                return None
            rules = self._writer.status.rulebook.rules
            follower = self._follower
            # If this call is cancelled, its thread goes on using the follower, so the next needs a new one.
            self._follower = None
            if follower is None or follower.rules is not rules:
                follower = ForecastFollower(self.setup, rules, self._settings)
            await self._query(follower.catch_up)
            self._follower = follower
            await self._announce(follower)
            return follower

    async def _announce(self, follower: ForecastFollower) -> None:
        """Announce a key once each time that its probability rises to the threshold, also across restarts."""
        above = {
            json.encode([one["chronicle"], one["args"]]).decode(): one
            for one, _ in follower.forecasts
            if one["probability"] >= follower.setup.threshold
        }
        findings = [_finding(key, one, follower.now) for key, one in above.items() if key not in self._above]

        def publish(ledger: Ledger) -> None:
            ledger.publish(findings)
            ledger.store.set_fact(_ABOVE, list(above))

        if above.keys() != self._above:
            await self._writer.write(publish)
            self._above = set(above)


def _finding(key: str, forecast: Record, now: int) -> Finding:
    """A forecast for the output. Its position is 0, before the log's first entry, so no revision retracts it."""
    id = hashlib.blake2b(f"{key} {now}".encode(), digest_size=12).hexdigest()
    record = json.encode(forecast | {"id": id})
    return Finding("forecast", forecast["chronicle"], to_column(now), None, 0, id, None, record)
