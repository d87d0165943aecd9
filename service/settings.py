"""The operator's options, and the fixed limits."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

from chronicle.engine import Budget, Uncertainty
from chronicle.events.decoder import Decoder
from chronicle.events.time import DURATIONS, SECOND, UNITS
from chronicle.runtime.clock import ClockMode

DAY: Final = 86_400 * SECOND
MEGABYTE: Final = 1 << 20

MAX_BODY: Final = 32 * MEGABYTE  # events or a table, decompressed
MAX_RULE_FILE: Final = MEGABYTE
MAX_BYTES_IN_FLIGHT: Final = 256 * MEGABYTE  # all bodies being read or waiting for the writer
MAX_BODY_PAUSE: Final = 30  # seconds without a byte
MAX_HEADERS: Final = MEGABYTE
MAX_HEADERS_WAIT: Final = 30  # seconds
MAX_REQUESTS: Final = 1_024
MAX_STREAMS: Final = 256
MAX_CONNECTIONS: Final = 4_096
MAX_BACKTESTS: Final = 2
MAX_PAGE: Final = 10_000
MAX_REJECTED: Final = 10_000  # listed in one answer, and kept for GET /rejected
MAX_REFUSED: Final = 10_000  # alerts set aside, for each webhook
MAX_REFUSED_BYTES: Final = 256 * MEGABYTE
MAX_RECOGNITIONS_ANSWERED: Final = 100
IDEMPOTENCY_KEY_LIFE: Final = DAY
LOG_KEPT_FOR_SUSPENDED: Final = 30 * DAY  # beyond the retention, so that the rule can catch up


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
    uncertainty: Uncertainty | None = None
    budget: Budget = field(default_factory=Budget)
    field_options: dict[str, str | list[str]] = field(default_factory=dict)  # defaults for POST /events

    @property
    def unit(self) -> int:
        return UNITS[self.time_unit]

    @property
    def longest_gap(self) -> int:
        """A longer gap between events is a break in the stream."""
        return max(self.retention, DURATIONS["h"])

    @property
    def decoder(self) -> Decoder:
        """Reads the times in queries, and those in fields that rules read."""
        return Decoder(self.unit, timezone=str(self.field_options.get("timezone", "UTC")))
