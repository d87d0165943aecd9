"""A running service: its parts, started and stopped in order. This is all that a route sees."""

import asyncio
import sqlite3
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Final

from chronicle.events.decoder import EventError
from chronicle.events.time import FOREVER, format_time
from chronicle.events.values import number

from . import logs
from .core import startup
from .core.changes import ChangeResult, change, read_ahead, refuse_if_in_use, runnable
from .core.indexing import Indexing
from .core.ledger import Ledger
from .core.translation import as_uploaded
from .core.writer import Commit, LedgerWriter
from .delivery import signing, slack, webhooks
from .delivery.courier import Courier
from .delivery.feed import OutputFeed
from .forecasting.alerts import ForecastAlerts
from .metrics import Metrics
from .refusal import Refusal
from .settings import ServiceSettings
from .store import Folder, Store, database
from .store.definitions import DefinitionKind, Definitions, Edits
from .store.deletion import ResultKind
from .workers.pool import Pool

# The limits on one turn of reading the log for new rules.
_SHORTEST_TURN: Final = 0.01  # seconds
_LONGEST_TURN: Final = 0.2


class Service:
    """The running service. Routes reach the data in three ways.

    - `writer.write(job)` changes the ledger.
    - `writer.read(job)` asks the workers.
    - `query(reading)` reads the store on another thread, and may take as long as it needs.
    """

    def __init__(self, settings: ServiceSettings, folder: Folder, pool: Pool) -> None:
        self.settings = settings
        self.folder = folder
        self.pool = pool
        self.feed = OutputFeed(folder)
        self.writer = LedgerWriter(folder.writing, settings, pool, self._committed)
        self.forecast_alerts = ForecastAlerts(self.writer, self.query, settings)
        self._webhooks = webhooks.parse(settings.webhooks)
        self.metrics = Metrics(self._webhooks)
        self.couriers = self._make_couriers()
        self._delivering: list[asyncio.Task[None]] = []
        self._installing = asyncio.Lock()

    async def start(self, definitions: Definitions) -> None:
        def begin(ledger: Ledger) -> None:
            webhooks.restore(self._webhooks, ledger.store.deliveries, ledger.progress.announced)
            startup.install(ledger, definitions)
            for webhook in self._webhooks:
                for name in sorted(set(webhook.names) - set(ledger.rules.names)):
                    logs.warning("no rule has this name yet", webhook=webhook.label, chronicle=name)
            self.forecast_alerts.resume(ledger.store)

        try:
            await self.writer.start(begin)
        except sqlite3.Error as error:
            raise database.unusable(self.folder.file, error) from None
        self.feed.grow_to(self.writer.status.announced)
        if (secret := self.settings.webhook_secret) and not signing.base64_key(secret):
            logs.warning("--webhook-secret is not base64, so receivers must use its UTF-8 bytes as the key")
        self._delivering = [asyncio.create_task(courier.run()) for courier in self.couriers]
        self._forecasting = asyncio.create_task(self.forecast_alerts.run())

    def close_feed(self) -> None:
        """End the event streams."""
        self.feed.grow_to(self.writer.status.announced)
        self.feed.close()

    async def stop(self) -> None:
        self._forecasting.cancel()
        self.feed.close()
        if self._delivering:
            _, busy = await asyncio.wait(self._delivering, timeout=1)
            for courier in busy:
                courier.cancel()
            await asyncio.wait(self._delivering)
        await self.writer.stop()

    def delivery_problems(self) -> list[str]:
        """A sentence for each webhook that is stuck or turned off."""
        return [webhook.problem for webhook in self._webhooks if webhook.problem]

    async def delete_results(self, until: int, kinds: Sequence[ResultKind], names: Sequence[str]) -> int:
        return await self.writer.write(lambda ledger: ledger.store.deletion.delete(until, kinds, names))

    async def query[T](self, reading: Callable[[Store], T]) -> T:
        """Read the store as of one commit, after the revisions that are pending."""

        def read() -> T:
            with self.folder.reading() as store:
                return reading(store)

        await self.writer.revised()
        try:
            return await asyncio.to_thread(read)
        except sqlite3.Error as error:
            raise Refusal(503, str(database.unusable(self.folder.file, error))) from None

    async def install(self, edits: Edits, backfill: bool | None = None) -> ChangeResult:
        """Add or replace definitions. They compile on another thread, and read the log in turns with ingest."""
        async with self._installing:
            edits = await asyncio.to_thread(as_uploaded, self.writer.status.rulebook, edits)
            compiled = self.writer.status.rulebook.edited(edits)
            await asyncio.to_thread(refuse_if_in_use, self.writer.status.rulebook, compiled, edits)
            await asyncio.to_thread(runnable, compiled, self.settings)
            indexing = await self.writer.write(lambda ledger: read_ahead(ledger, compiled, backfill))
            await self._read_in_turns(indexing)
            done = await self.writer.write(lambda ledger: change(ledger, edits, backfill, compiled, indexing))
        await self.writer.revised()
        return done

    async def remove(self, kind: DefinitionKind, name: str) -> None:
        async with self._installing:
            edits = await asyncio.to_thread(as_uploaded, self.writer.status.rulebook, {(kind, name): None})
            await self.writer.write(lambda ledger: change(ledger, edits))

    async def _read_in_turns(self, indexing: Indexing) -> None:
        """A turn lasts twice as long as the pause before it, so that reading catches up with ingest."""
        ended = monotonic()

        def turn(ledger: Ledger) -> bool:
            nonlocal ended
            is_done = indexing.read(
                ledger, min(max(_SHORTEST_TURN, 2 * (monotonic() - ended)), _LONGEST_TURN)
            )
            ended = monotonic()
            return is_done

        while indexing.fields and not await self.writer.write(turn):
            pass

    def time(self, name: str, value: object, default: int = FOREVER) -> int:
        """Nanoseconds for the time that a client gave as `name`."""
        if value is None:
            return default
        if isinstance(value, str) and (numeric := number(value)) is not None:
            value = numeric
        elif isinstance(value, str) and "T" in value and value[-6:-5] == " ":
            value = f"{value[:-6]}+{value[-5:]}"  # the + of an offset, left unescaped in a URL
        try:
            return self.settings.decoder.time(value)
        except EventError as error:
            raise Refusal(422, f"{name}: {error}") from None

    def format_time(self, time: int) -> int | float | str | None:
        """Format a time as the events do: as a date or a number. A time before all events gives None."""
        dated = self.writer.status.dated or self.settings.clock == "wall"
        return None if time <= -FOREVER // 2 else format_time(time, self.settings.unit, dated)

    def _make_couriers(self) -> list[Courier]:
        limits = {
            hook.url: slack.RateLimit(slack.SECONDS_BETWEEN_POSTS) for hook in self._webhooks if hook.slack
        }
        secret = self.settings.webhook_secret or ""
        return [
            Courier(
                hook, limits.get(hook.url) or slack.RateLimit(0), self.feed, self.folder, self.writer, secret
            )
            for hook in self._webhooks
        ]

    def _committed(self, commit: Commit) -> None:
        self.metrics.observe(commit)
        self.feed.grow_to(self.writer.status.announced)
