"""Keeps a forecaster up to date with the log."""

from typing import Final

from msgspec import Struct

from chronicle import Rules
from chronicle.compiler.model import argument_names
from chronicle.engine.inspect import Situation
from chronicle.events.event import Event, Record
from chronicle.events.time import FOREVER
from chronicle.forecast import Forecaster, Model

from ..core import history
from ..core.progress import LedgerProgress
from ..settings import ServiceSettings
from ..store import Store
from .training import batches

# Starting again is always cheap if it replays no more events than this.
_FEW: Final = 10_000
# The nanoseconds that each replayed event costs, with its share of the pause after the refresh.
_LAG_AN_EVENT: Final = 50_000
# New events are held in memory together. With more than this it starts again, which reads them in batches.
_MOST_AT_ONCE: Final = 1_000_000


class Setup(Struct):
    """The stored model, and the options that it is used with."""

    model: Model
    threshold: float  # a forecast is announced when it reaches this
    confidence: float


class ForecastFollower:
    """Feeds the log to a forecaster, ahead of the watermark, so that an event counts as soon as it is stored.

    The price is that an event out of order makes it start again from the log. If that would take longer than the
    watermark's own lag, it follows the watermark instead.
    """

    def __init__(self, setup: Setup, rules: Rules, settings: ServiceSettings) -> None:
        self.setup = setup
        self.rules = rules
        self._settings = settings
        self.forecaster = self._new_forecaster()
        self.forecasts: list[tuple[Record, Situation]] = []  # the most probable first
        # Whether an event has come out of order, though not behind the watermark.
        self._disordered = False
        # The position of the last entry that it has read.
        self._position: int | None = None
        self._watermark = -FOREVER
        # How many events it replayed when it last started again.
        self._replayed = 0
        self._retracted: set[int] = set()
        self._heads = {rule.name: argument_names(rule) for rule in rules.ordered}

    @property
    def now(self) -> int:
        return self.forecaster.trackers.watermark - 1

    def _new_forecaster(self) -> Forecaster:
        setup = self.setup
        return Forecaster(
            self.rules, setup.model, confidence=setup.confidence, decoder=self._settings.decoder
        )

    def catch_up(self, store: Store) -> None:
        progress = LedgerProgress.load(store)
        retracted = store.log.retracted(progress.known_from)
        events = self._new_events(store, progress) if retracted <= self._retracted else None
        if events == [] and self._clock(progress) <= self.now:
            return
        self._position = None  # should this fail, the next call starts again
        if events is None:
            self._start_again(store, progress)
        self.forecaster.trackers.skim(events or [], self._clock(progress) + 1)
        self._position, self._watermark, self._retracted = progress.position, progress.watermark, retracted
        self.forecasts = [
            (self._with_bindings(one), situation) for one, situation in self.forecaster.ranked()
        ]

    def _clock(self, progress: LedgerProgress) -> int:
        """The time to forecast at: normally that of the newest event, or the watermark if that is later."""
        if self._disordered and self._replayed > max(_FEW, self._settings.lateness // _LAG_AN_EVENT):
            return progress.watermark - 1
        return max(progress.watermark, min(progress.newest, progress.watermark + self._settings.lateness))

    def _new_events(self, store: Store, progress: LedgerProgress) -> list[Event] | None:
        """The events since the last call, or None if the forecaster must start again from the log."""
        if self._position is None or progress.watermark < self._watermark:  # a rewind
            return None
        events: list[Event] = []
        for entry in store.log.entries(self._position, progress.position, -FOREVER):
            batch = entry.batch()
            events += batch.events
            self._disordered |= entry.floor <= batch.earliest <= self.now
            if batch.earliest <= self.now or len(events) > _MOST_AT_ONCE:
                return None
        return events

    def _start_again(self, store: Store, progress: LedgerProgress) -> None:
        self.forecaster, self._replayed = self._new_forecaster(), 0
        trackers = self.forecaster.trackers
        since = max(progress.known_from, progress.watermark - trackers.reach)
        for batch in batches(history.events(store, since)):
            trackers.skim(batch.events, min(progress.watermark, batch.latest))
            self._replayed += batch.count

    def _with_bindings(self, forecast: Record) -> Record:
        pairs = zip(self._heads[forecast["chronicle"]], forecast["args"], strict=True)
        known = {name: value for name, value in pairs if name and value is not None}
        return forecast | {"bindings": known}
