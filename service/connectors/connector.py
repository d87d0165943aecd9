"""What every connector gives, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Final, NamedTuple

from chronicle.events.decoder import Decoder
from chronicle.readers.options import FormatOptions

from ..configuration import Configuration
from ..endpoint import Endpoint

# The seconds for which `receive` waits, and so the longest that a stop waits for it.
PATIENCE: Final = 0.2
# The seconds in which a broker must answer.
TIMEOUT: Final = 5

# How far a source has been read, as plain data. Each connector has its own keys.
type Positions = dict[str, Any]


class Unreachable(Exception):
    """The connection failed. The message says why, for an operator."""


@dataclass(slots=True)
class Messages:
    """Some that share a clock, in order."""

    payloads: Sequence[bytes]
    # Tells this clock from the source's others, as a partition's number does.
    part: str = ""
    # For each message, the fields that its events get unless they have them.
    fields: Sequence[dict[str, Any]] | None = None
    # Only for the lines of a file: what stands before them, such as the header of a table.
    header: bytes | None = None


@dataclass(slots=True)
class Delivery:
    messages: list[Messages] = field(default_factory=list)
    # Those that have moved.
    positions: Positions = field(default_factory=dict)
    acknowledge: Callable[[], Awaitable[object]] | None = None
    # Events that can no longer be had, in words.
    loss: str = ""


class Context(NamedTuple):
    configuration: Configuration
    format: FormatOptions
    decoder: Decoder


class Connector[Options: Endpoint](ABC):
    """It is opened again after each failure. Making one checks its options, and connects to nothing."""

    options_type: ClassVar[type[Endpoint]] = Endpoint
    # The reading options that go with the protocol.
    reading: ClassVar[dict[str, str]] = {}
    lag_unit: ClassVar[str] = "messages"

    def __init__(self, options: Options, context: Context) -> None:
        self.options = options

    @abstractmethod
    async def open(self, identity: str, positions: Positions) -> None:
        """`identity` names this source of this store, for what a broker remembers of its clients."""

    @abstractmethod
    async def receive(self, limit: int) -> Delivery | None:
        """About `limit` messages at most, as soon as there is one."""

    @abstractmethod
    async def close(self) -> None:
        """It is called after every `open`, also one that failed."""

    @abstractmethod
    def lag(self) -> int:
        """How much is known to be waiting."""

    def leftover(self) -> Delivery | None:
        """After `close`: what has arrived, if nobody would send it again."""
        return None
