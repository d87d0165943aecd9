"""The operator's options, and the fixed limits."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

from chronicle.engine import Budget, Uncertainty
from chronicle.events.decoder import Decoder
from chronicle.events.time import DURATIONS, SECOND, UNITS
from chronicle.runtime.clock import ClockMode
from chronicle.runtime.memory import MEGABYTE as MEGABYTE
from chronicle.runtime.memory import room_for_state, size_in_bytes

from .configuration import Configuration

DAY: Final = 86_400 * SECOND

MAX_BODY: Final = 32 * MEGABYTE  # events or a table, decompressed
MAX_RULE_FILE: Final = MEGABYTE
MAX_BUNDLED_FILES: Final = 50_000  # in one upload
MAX_BYTES_IN_FLIGHT: Final = 256 * MEGABYTE
MAX_BODY_PAUSE: Final = 30  # seconds without a byte
MAX_HEADERS: Final = MEGABYTE
MAX_HEADERS_WAIT: Final = 30  # seconds
MAX_REQUESTS: Final = 1_024
MAX_STREAMS: Final = 256
MAX_CONNECTIONS: Final = 4_096
MAX_BACKTESTS: Final = 2
MAX_PAGE: Final = 10_000
MAX_REJECTED: Final = 10_000  # listed in one answer, and kept for GET /rejected
MAX_REFUSED: Final = 10_000  # alerts set aside, for each route
MAX_REFUSED_BYTES: Final = 256 * MEGABYTE
MAX_RECOGNITIONS_ANSWERED: Final = 100
MAX_SET_ASIDE_NAMED: Final = 100  # in /health and the metrics
IDEMPOTENCY_KEY_LIFE: Final = DAY


# The memory that the service needs apart from state, and that each worker does.
_OF_THE_SERVICE: Final = 250 * MEGABYTE
_OF_A_WORKER: Final = 120 * MEGABYTE


@dataclass(frozen=True)
class Tokens:
    admin: str | None = None
    ingest: str | None = None  # may only post events
    read: str | None = None  # may only GET


@dataclass(frozen=True)
class ServiceSettings:
    """Durations are in nanoseconds."""

    data: Path
    host: str = "127.0.0.1"
    port: int = 8000
    time_unit: str = "s"
    clock: ClockMode = "auto"
    lateness: int = 5 * SECOND
    max_lateness: int = 120 * SECOND
    grace: int = 30 * SECOND  # after a start, for the backlogs of live sources
    retention: int = 7 * DAY  # behind the watermark, and since arrival
    result_retention: int | None = None  # None keeps results until they are deleted
    tokens: Tokens = Tokens()
    webhooks: tuple[str, ...] = ()
    webhook_secret: str | None = None
    configuration: Configuration = field(default_factory=Configuration)  # as it was at the start
    uncertainty: Uncertainty | None = None
    budget: Budget = field(default_factory=Budget)
    memory: int = field(default_factory=lambda: size_in_bytes(None))  # bytes, for all processes together
    workers: int = 0  # processes; with none, recognition runs in the service's own
    field_options: dict[str, str | list[str]] = field(default_factory=dict)  # defaults for POST /events

    @property
    def unit(self) -> int:
        return UNITS[self.time_unit]

    @property
    def room_of_a_worker(self) -> int:
        """The bytes of state that it may hold."""
        workers = max(1, self.workers)
        return room_for_state(self.memory, _OF_THE_SERVICE + workers * _OF_A_WORKER) // workers

    @property
    def bytes_in_flight(self) -> int:
        """For all bodies that are being read, or that wait for the writer."""
        return min(MAX_BYTES_IN_FLIGHT, max(2 * MAX_BODY, self.memory // 16))

    @property
    def longest_gap(self) -> int:
        """A longer gap between events is a break in the stream."""
        return max(self.retention, DURATIONS["h"])

    @property
    def decoder(self) -> Decoder:
        """Reads the times in queries, and those in fields that rules read."""
        return Decoder(self.unit, timezone=str(self.field_options.get("timezone", "UTC")))
