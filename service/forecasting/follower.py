"""Keeps a forecaster up to date with the log."""

from typing import Final

from msgspec import Struct

from chronicle import Rules
from chronicle.events.event import Event, Record
from chronicle.events.time import FOREVER
from chronicle.forecast import Forecaster, Model
from chronicle.language.syntax import Variable

from ..core import history
from ..core.progress import Progress
from ..settings import Settings
from ..store import Store
from .training import batches

_FEW: Final = 10_000  # events, from which it is always cheap to start again
_LAG_AN_EVENT: Final = 50_000  # nanoseconds that each adds to a start, with the rest that follows
_MOST_AT_ONCE: Final = 1_000_000


class Setup(Struct):
    """What is stored."""

    model: Model
    threshold: float  # a forecast is announced when it reaches this
    confidence: float


class ForecastFollower:
    """It runs ahead of the watermark, so that an event counts the moment it is stored.

    The price is that it starts again from the log after an event that is out of order. Where that would leave
    it further behind than the watermark is, it waits for the watermark instead.
    """

    def __init__(self, setup: Setup, rules: Rules, settings: Settings) -> None:
        self.setup = setup
        self.rules = rules
        self._settings = settings
        self.forecaster = self._new_forecaster()
        self.forecasts: list[Record] = []  # the most probable first
        self._disordered = False  # an event has come out of order, and yet in time
        self._position: int | None = None  # of the last entry that it has taken
        self._watermark = -FOREVER
        self._replayed = 0  # events, when it last started again
        self._retracted: set[int] = set()
        self._heads = {chronicle.name: chronicle.head for chronicle in rules.chronicles}

    @property
    def now(self) -> int:
        return self.forecaster.trackers.watermark - 1

    def _new_forecaster(self) -> Forecaster:
        setup = self.setup
        return Forecaster(
            self.rules, setup.model, confidence=setup.confidence, decoder=self._settings.decoder
        )

    def catch_up(self, store: Store) -> None:
        progress = store.fact("progress", Progress) or Progress()
        retracted = store.log.retracted(progress.known_from)
        events = self._new_events(store, progress) if retracted <= self._retracted else None
        if events == [] and self._clock(progress) <= self.now:
            return
        self._position = None  # should this fail, the next call starts again
        if events is None:
            self._start_again(store, progress)
        self.forecaster.trackers.skim(events or [], self._clock(progress) + 1)
        self._position, self._watermark, self._retracted = progress.position, progress.watermark, retracted
        self.forecasts = [self._with_bindings(one) for one in self.forecaster.current()]
        self.forecasts.sort(key=lambda forecast: -forecast["probability"])

    def _clock(self, progress: Progress) -> int:
        """Unless it waits: the time of the newest event, or the watermark once that has passed it."""
        if self._disordered and self._replayed > max(_FEW, self._settings.lateness // _LAG_AN_EVENT):
            return progress.watermark - 1
        return max(progress.watermark, min(progress.newest, progress.watermark + self._settings.lateness))

    def _new_events(self, store: Store, progress: Progress) -> list[Event] | None:
        """None if the forecaster cannot simply go on with them."""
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

    def _start_again(self, store: Store, progress: Progress) -> None:
        self.forecaster, self._replayed = self._new_forecaster(), 0
        trackers = self.forecaster.trackers
        since = max(progress.known_from, progress.watermark - trackers.reach)
        for batch in batches(history.events(store, since)):
            trackers.skim(batch.events, min(progress.watermark, batch.latest))
            self._replayed += batch.count

    def _with_bindings(self, forecast: Record) -> Record:
        pairs = zip(self._heads[forecast["chronicle"]], forecast["args"], strict=True)
        known = {
            term.name: value for term, value in pairs if isinstance(term, Variable) and value is not None
        }
        return forecast | {"bindings": known}
