"""A running service: its parts, started and stopped in order. This is all that a route sees."""

import asyncio
import re
import sqlite3
from collections.abc import Callable, Sequence
from time import monotonic, time_ns
from typing import Final

from chronicle.events.decoder import EventError
from chronicle.events.time import DURATIONS, FOREVER, format_time
from chronicle.events.values import number
from chronicle.language.diagnostics import did_you_mean

from . import configuration, logs
from .configuration import Configuration, ConfigurationError
from .connectors import sources
from .core import startup
from .core.changes import ChangeResult, change, read_ahead, refuse_if_in_use, runnable
from .core.indexing import Indexing
from .core.ledger import Ledger
from .core.rulebook import Rulebook
from .core.translation import as_uploaded
from .core.writer import Commit, LedgerWriter
from .delivery import dispatcher, routes, signing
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
_AGO: Final = re.compile(rf"(?:now *- *|-)?([0-9]{{1,9}}) *({'|'.join(DURATIONS)})(?: ago)?")


def routes_of(settings: ServiceSettings, file: Configuration) -> list[routes.Route]:
    """Those of the command line, and those of the file. Raises ConfigurationError."""
    secret = settings.webhook_secret
    found = [*routes.parse(settings.webhooks, secret), *routes.configured(file, secret)]
    dispatcher.check(found)
    return found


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
        self.dispatcher = dispatcher.Dispatcher(self.feed, folder, self.writer)
        self.inlets = sources.inlets(settings)
        self.metrics = Metrics()
        self._reloading = asyncio.Lock()
        self._reload_failure = ""
        self._installing = asyncio.Lock()

    async def start(self, definitions: Definitions) -> None:
        first_routes = routes_of(self.settings, self.settings.configuration)

        def begin(ledger: Ledger) -> None:
            self.dispatcher.restore(first_routes, ledger)
            startup.install(ledger, definitions)
            self.forecast_alerts.resume(ledger.store)

        try:
            await self.writer.start(begin)
        except sqlite3.Error as error:
            raise database.unusable(self.folder.file, error) from None
        self.feed.grow_to(self.writer.status.announced)
        if (secret := self.settings.webhook_secret) and not signing.base64_key(secret):
            logs.warning("--webhook-secret is not base64, so receivers must use its UTF-8 bytes as the key")
        self.dispatcher.start(first_routes)
        for inlet in self.inlets:
            inlet.start(self.writer)
        self._forecasting = asyncio.create_task(self.forecast_alerts.run())

    def close_feed(self) -> None:
        """End the event streams."""
        self.feed.grow_to(self.writer.status.announced)
        self.feed.close()

    async def stop(self) -> None:
        self._forecasting.cancel()
        await asyncio.gather(*(inlet.stop() for inlet in self.inlets))
        self.feed.close()
        async with self._reloading:
            await self.dispatcher.stop()
        await self.writer.stop()

    async def reload(self) -> None:
        """Read the routes again. If the file is wrong, those that there are go on."""
        first = self.settings.configuration
        async with self._reloading:
            if first.path is None or self.feed.closed:
                return
            try:
                file = await asyncio.to_thread(configuration.read, first.path)
                await self.dispatcher.replace(await asyncio.to_thread(routes_of, self.settings, file))
            except (ConfigurationError, Refusal) as error:
                self._reload_failure = f"the routes were not read again, and the old ones go on: {error}"
                logs.error(self._reload_failure)
                return
            self._reload_failure = ""
            if (file.options, file.sources) != (first.options, first.sources):
                logs.warning("changes to options and sources take effect at the next start")
            logs.info("routes read again", routes=list(file.routes))

    def problems(self) -> list[str]:
        """A sentence for each thing that keeps results from being right, or from getting out."""
        found = [inlet.problem for inlet in self.inlets] + [route.problem for route in self.dispatcher.routes]
        return [*self.writer.status.problems, *filter(None, [*found, self._reload_failure])]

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

    async def install(
        self,
        edits: Edits,
        backfill: bool | None = None,
        check: Callable[[Rulebook, Rulebook], None] = lambda before, after: None,
    ) -> ChangeResult:
        """Add or replace definitions. They compile on another thread, and read the log in turns with ingest.

        `check` may refuse the change. No other comes between the two.
        """
        async with self._installing:
            edits = await asyncio.to_thread(as_uploaded, self.writer.status.rulebook, edits)
            compiled = self.writer.status.rulebook.edited(edits)
            await asyncio.to_thread(check, self.writer.status.rulebook, compiled)
            await asyncio.to_thread(refuse_if_in_use, self.writer.status.rulebook, compiled, edits)
            await asyncio.to_thread(runnable, compiled, self.settings)
            indexing = await self.writer.write(lambda ledger: read_ahead(ledger, compiled, backfill))
            await self._read_in_turns(indexing)
            done = await self.writer.write(lambda ledger: change(ledger, edits, backfill, compiled, indexing))
        await self.writer.revised()
        return done

    async def remove(
        self, kind: DefinitionKind, name: str, check: Callable[[Rulebook], None] = lambda before: None
    ) -> None:
        await self.install({(kind, name): None}, check=lambda before, _: check(before))

    async def switch(self, name: str, *, off: bool) -> None:
        """Switch a rule off or on."""
        rulebook = self.writer.status.rulebook
        if name not in rulebook.off and name not in rulebook.rules.names:
            hint = did_you_mean(name, rulebook.rules.names, "GET /rules lists them")
            raise Refusal(404, f"there is no rule {name!r}; {hint}")
        if off and name not in rulebook.off and name not in rulebook.rules.public_names:
            raise Refusal(409, f"{name} is private, and announces nothing; switch off the rules that read it")
        if off != (name in rulebook.off):
            await self.install({("off", name): "off" if off else None}, backfill=False)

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

    def now(self) -> int:
        """The present of the stream: the wall clock, or where events set the time, that of the newest."""
        status = self.writer.status
        if status.history or self.settings.clock == "events":
            return max([status.watermark, *(one.newest for one in status.sources)])
        return max(status.watermark, time_ns())

    def query_time(self, name: str, value: str | None, default: int = FOREVER) -> int:
        """Like `time`, but a query may also say `now`, or how long before that."""
        if value == "now":
            return self.now()
        if value and (ago := _AGO.fullmatch(value)):
            return max(self.now() - int(ago[1]) * DURATIONS[ago[2]], -FOREVER)
        try:
            return self.time(name, value, default)
        except Refusal:
            examples = "2026-03-01T08:00:00Z, a number, now, or 15min for so long ago"
            raise Refusal(422, f"{name}: cannot read {value!r} as a time; write {examples}") from None

    def format_time(self, time: int) -> int | float | str | None:
        """Format a time as the events do: as a date or a number. A time before all events gives None."""
        dated = self.writer.status.dated or self.settings.clock == "wall"
        return None if time <= -FOREVER // 2 else format_time(time, self.settings.unit, dated)

    def _committed(self, commit: Commit) -> None:
        self.metrics.observe(commit)
        self.feed.grow_to(self.writer.status.announced)
