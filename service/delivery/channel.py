"""What a courier needs of a receiver: a channel words the alerts, and a transport carries the bytes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol

from ..store.output import Announcement


class PostStatus(Enum):
    TAKEN = auto()
    TOO_LARGE = auto()
    REFUSED = auto()  # this message will never be taken, but others may be
    GONE = auto()  # the receiver wants no more messages
    MISCONFIGURED = auto()  # the address or the credentials are wrong, so any other message would fail too
    UNAVAILABLE = auto()  # it is likely to pass by itself


class PostResult(NamedTuple):
    status: PostStatus
    reason: str = ""
    pause: float = 0  # the seconds that the receiver asked for


class Message(NamedTuple):
    id: str  # the same on a repeat
    body: bytes
    media_type: str = "application/json"
    # Messages about one rule and its arguments share this, so that a broker can keep them in order.
    subject: bytes = b""


class Transport(Protocol):
    """It connects when it has something to send."""

    def open(self) -> None: ...

    async def send(self, message: Message) -> PostResult: ...

    async def close(self) -> None: ...


class Channel(ABC):
    # Whether all the alerts that are waiting go out in one message.
    gathers = False
    # The least seconds between two messages to its address.
    interval = 0.0

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    @abstractmethod
    async def send(self, alerts: Sequence[Announcement]) -> PostResult:
        """One attempt."""

    def is_due(self) -> bool:
        """Whether it has something to send although there is no alert."""
        return False

    def note(self, alert: Announcement) -> Any:
        """What it needs to remember of a state while that holds, as plain data."""
        return None

    def open(self) -> None:
        self._transport.open()

    async def close(self) -> None:
        await self._transport.close()
