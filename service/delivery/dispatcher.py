"""Keeps a courier at work for each route, while routes come and go."""

import asyncio
from collections.abc import Callable, Sequence

from chronicle import Rules
from chronicle.extras import MissingExtra, need

from .. import logs
from ..configuration import ConfigurationError
from ..connectors import sources
from ..core.ledger import Ledger
from ..core.writer import LedgerWriter
from ..store import Folder
from . import alertmanager
from .alarms import Alarms
from .channel import Channel, Transport
from .courier import Courier
from .feed import OutputFeed
from .posting import Poster
from .rate_limit import RateLimit
from .records import CloudEvents, Records
from .routes import FORMATS, Route, RouteOptions
from .slack import Slack

_SECONDS_TO_FINISH = 1


class Dispatcher:
    def __init__(self, feed: OutputFeed, folder: Folder, writer: LedgerWriter) -> None:
        self._feed = feed
        self._folder = folder
        self._writer = writer
        self._limits: dict[tuple[str, float], RateLimit] = {}
        self._running: dict[Courier, asyncio.Task[None]] = {}
        self.couriers: list[Courier] = []

    @property
    def routes(self) -> list[Route]:
        return [courier.route for courier in self.couriers]

    def restore(self, routes: Sequence[Route], ledger: Ledger) -> None:
        """Give each route its place in the output. Results are kept for these routes from now on."""
        ledger.store.deliveries.configure([route.key for route in routes])
        known = [courier.route for courier in self._running]
        for route in [route for route in routes if not any(route is one for one in known)]:
            route.restore(ledger.store.deliveries, ledger.progress.announced)

    def start(self, routes: Sequence[Route]) -> None:
        """The routes must have been restored."""
        running = {id(courier.route): courier for courier in self._running}
        self.couriers = [running.get(id(route)) or self._start(route) for route in routes]

    async def replace(self, routes: Sequence[Route]) -> None:
        """A route that has not changed goes on undisturbed. Raises Refusal if the store fails."""
        old = {route.key: route for route in self.routes}
        wanted = [
            old[one.key] if one.key in old and old[one.key].options == one.options else one for one in routes
        ]
        await self._stop([one for one in self._running if not any(one.route is route for route in wanted)], 0)
        try:
            await self._writer.write(lambda ledger: self.restore(wanted, ledger))
        except BaseException:
            self.start(self.routes)
            raise
        self.start(wanted)

    async def stop(self) -> None:
        """The feed must have been closed."""
        await self._stop(list(self._running), _SECONDS_TO_FINISH)

    def _rules(self) -> Rules:
        return self._writer.status.rulebook.rules

    def _start(self, route: Route) -> Courier:
        for name in sorted(set(route.options.names) - set(self._rules().public_names)):
            logs.warning("no rule has this name yet", webhook=route.label, chronicle=name)
        alarms = Alarms(route)
        channel = _channel(route.options, alarms, self._rules)
        limit = self._limits.setdefault((route.options.url, channel.interval), RateLimit(channel.interval))
        courier = Courier(
            route,
            channel,
            alarms,
            limit if channel.interval else RateLimit(0),
            self._feed,
            self._folder,
            self._writer,
        )
        self._running[courier] = asyncio.create_task(courier.run())
        return courier

    async def _stop(self, couriers: list[Courier], patience: float) -> None:
        if tasks := [self._running.pop(courier) for courier in couriers]:
            _, busy = await asyncio.wait(tasks, timeout=patience)
            for task in busy:
                task.cancel()
            await asyncio.wait(tasks)


def check(routes: Sequence[Route]) -> None:
    """Raise ConfigurationError for a route that could never deliver. Nothing is connected to."""
    for route in routes:
        try:
            _channel(route.options, Alarms(route), lambda: Rules([], 1, {}, [], {}))
        except (ValueError, MissingExtra) as error:
            place = f"webhook {route.number}" if route.number else f"routes.{route.name}"
            raise ConfigurationError(f"{place}: {error}") from None


def _channel(options: RouteOptions, alarms: Alarms, rules: Callable[[], Rules]) -> Channel:
    match options.format:
        case "json":
            return Records(_transport(options))
        case "cloudevents":
            return CloudEvents(_transport(options))
        case "slack":
            return Slack(Poster(options))
        case "alertmanager":
            return alertmanager.Alertmanager(Poster(options, alertmanager.PATH), options, alarms, rules)
        case "apprise":
            need("apprise", "apprise")
            from .notifying import Notifications

            return Notifications(options.url)
    raise ConfigurationError(f"the format is one of {', '.join(FORMATS)}")


def _transport(options: RouteOptions) -> Transport:
    return sources.publisher(options) if options.scheme in sources.BROKERS else Poster(options)
