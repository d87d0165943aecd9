"""MQTT at QoS 1, in a session that outlasts the connection."""

import asyncio
import re
import time
from contextlib import suppress
from functools import lru_cache
from typing import Any, Final, NamedTuple

from msgspec import json
from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from chronicle.events.values import number

from ..configuration import ConfigurationError
from ..delivery.channel import Message, PostResult, PostStatus
from ..delivery.routes import RouteOptions
from ..endpoint import Endpoint
from .connector import TIMEOUT, Connector, Context, Delivery, Messages, Positions, Unreachable
from .inbox import Inbox
from .mqtt_client import Client

_KEEPALIVE: Final = 15  # seconds
_SESSION_LASTS: Final = 30 * 86_400  # seconds
_MOST_UNACKNOWLEDGED: Final = 10_000
_NAMED_LEVEL: Final = re.compile(r"\{(\w+)(?:=([^#+{}]+))?\}")
_BARE_VALUE: Final = re.compile(rb"\s*([\w.+-]{1,100})\s*")


class Options(Endpoint, kw_only=True):
    version: str | int = "5"
    client_id: str | None = None


class _Arrival(NamedTuple):
    """What is kept of a message. The library's own object takes several kilobytes."""

    topic: str
    payload: bytes
    id: int
    qos: int
    is_retained: bool


class _Link:
    """One connection. The library has a thread for it, whose news come to the event loop through `answer`."""

    def __init__(self, options: Endpoint, version: object, client_id: str = "") -> None:
        self._options = options
        self._loop = asyncio.get_running_loop()
        self._answers: asyncio.Queue[Any] = asyncio.Queue()
        self._is_lasting, self._is_five = bool(client_id), str(version) == "5"
        self.failure = ""
        self.is_resumed = False
        self.client = client = Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if self._is_five else not self._is_lasting,
            protocol=paho.MQTTv5 if self._is_five else paho.MQTTv311,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        client.connect_timeout = TIMEOUT
        client.username_pw_set(*options.credentials)
        if options.uses_tls:
            client.tls_set_context(options.tls_context())
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_subscribe = self._on_subscribe
        client.on_publish = lambda _client, _data, _id, reason, _more: self._tell(reason)

    async def connect(self) -> None:
        more: dict[str, Any] = {}
        if self._is_five and self._is_lasting:
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.SessionExpiryInterval, properties.ReceiveMaximum = _SESSION_LASTS, _MOST_UNACKNOWLEDGED
            more = {"clean_start": False, "properties": properties}
        await asyncio.to_thread(self.client.connect, *_address(self._options), _KEEPALIVE, **more)
        self.client.loop_start()
        if (reason := await self.answer()).is_failure:
            raise Unreachable(f"the broker refused the connection: {reason}")

    def deliver_to(self, inbox: Inbox[_Arrival]) -> None:
        """The first message counts as the answer to a subscription.

        The real answer comes behind a session's backlog, which may be more than the inbox holds.
        """
        is_first = True

        def on_message(_client: object, _data: object, message: paho.MQTTMessage) -> None:
            nonlocal is_first
            if is_first:
                is_first = False
                self._tell(True)
            while inbox.is_full and not self.failure:
                time.sleep(0.01)
            arrival = _Arrival(
                message.topic, bytes(message.payload), message.mid, message.qos, message.retain
            )
            inbox.put(arrival, len(arrival.topic) + len(arrival.payload))

        self.client.on_message = on_message

    async def answer(self) -> Any:
        """The reason code of the broker's next answer."""
        try:
            reason = await asyncio.wait_for(self._answers.get(), TIMEOUT)
        except TimeoutError:
            raise Unreachable("the broker does not answer") from None
        if reason is None:
            raise Unreachable(self.failure)
        return reason

    async def close(self) -> None:
        self.failure = self.failure or "closed"
        self.client.disconnect()
        await asyncio.to_thread(self.client.loop_stop)

    def _on_connect(self, _client: object, _data: object, flags: Any, reason: object, _more: object) -> None:
        self.is_resumed = flags.session_present
        self._tell(reason)

    def _on_subscribe(self, _client: object, _data: object, _id: int, reasons: Any, _more: object) -> None:
        if reasons[0].is_failure:
            self.failure = f"the broker refused the subscription: {reasons[0]}"
        self._tell(None if self.failure else reasons[0])

    def _on_disconnect(
        self, _client: object, _data: object, _flags: object, reason: object, _more: object
    ) -> None:
        self.failure = self.failure or f"the connection to the broker was lost: {reason}"
        self._tell(None)

    def _tell(self, reason: object) -> None:
        self._loop.call_soon_threadsafe(self._answers.put_nowait, reason)


def _address(options: Endpoint) -> tuple[str, int]:
    return options.address(8883 if options.uses_tls else 1883)


def _check(options: Options | RouteOptions) -> None:
    _address(options)
    if not options.target:
        raise ConfigurationError("write the url as mqtt://HOST:PORT/TOPIC")
    if str(options.version) not in ("5", "3.1.1"):
        raise ConfigurationError('the version is "5" or "3.1.1"')


class Source(Connector[Options]):
    options_type = Options

    def __init__(self, options: Options, context: Context) -> None:
        super().__init__(options, context)
        _check(options)
        levels = options.target.split("/")
        named = {}
        for at, level in enumerate(levels):
            if found := _NAMED_LEVEL.fullmatch(level):
                named[at], levels[at] = found[1], found[2] or "+"
        if "#" in levels[:-1] or any(
            re.search("[#+{}]", level) for level in levels if level not in ("#", "+")
        ):
            raise ConfigurationError(
                "in a topic, +, {name} or {name=value} is a whole level, and # is the last"
            )
        self._filter = "/".join(levels)
        # The messages of $share/GROUP/FILTER come under topics that fit FILTER.
        skipped = 2 if levels[0] == "$share" else 0

        @lru_cache(maxsize=10_000)
        def fields_of(topic: str) -> dict[str, Any] | None:
            if not paho.topic_matches_sub("/".join(levels[skipped:]), topic):
                return None
            parts = topic.split("/")
            return {"topic": topic} | {name: parts[at - skipped] for at, name in named.items()}

        self._fields_of = fields_of
        self._link: _Link | None = None
        self._inbox: Inbox[_Arrival] | None = None

    async def open(self, identity: str, positions: Positions) -> None:
        self._link = link = _Link(self.options, self.options.version, self.options.client_id or identity)
        self._inbox = Inbox()
        link.deliver_to(self._inbox)
        await link.connect()
        old = positions.get("filter", self._filter)
        if old != self._filter:
            link.client.unsubscribe(old)
        # Every subscription brings the retained messages again, and only the first time are they news.
        self._takes_retained = not link.is_resumed or old != self._filter
        self._moved = {} if positions.get("filter") == self._filter else {"filter": self._filter}
        link.client.subscribe(self._filter, qos=1)
        await link.answer()

    async def receive(self, limit: int) -> Delivery | None:
        link, inbox = self._link, self._inbox
        assert link is not None and inbox is not None
        if link.failure:
            raise Unreachable(link.failure)
        arrived = await inbox.take(limit)
        moved, self._moved = self._moved, {}

        async def acknowledge() -> None:
            for message in arrived:
                link.client.ack(message.id, message.qos)

        return Delivery(self._messages(arrived), moved, acknowledge) if arrived or moved else None

    async def close(self) -> None:
        link, self._link = self._link, None
        if link:
            await link.close()

    def lag(self) -> int:
        return len(self._inbox or ())

    def leftover(self) -> Delivery | None:
        """The broker sends again what was not acknowledged, but nothing of QoS 0."""
        arrived = [message for message in self._inbox.drain() if not message.qos] if self._inbox else []
        return Delivery(self._messages(arrived)) if arrived else None

    def _messages(self, arrived: list[_Arrival]) -> list[Messages]:
        payloads, fields = [], []
        for message in arrived:
            if (own := self._fields_of(message.topic)) and (self._takes_retained or not message.is_retained):
                payloads.append(_as_object(message.payload))
                fields.append(own)
        return [Messages(payloads, fields=fields)] if payloads else []


def _as_object(payload: bytes) -> bytes:
    """Many sensors publish only their reading, as `21.5` or `ON`."""
    if not (bare := _BARE_VALUE.fullmatch(payload)):
        return payload
    word = bare[1].decode()
    value = number(word)
    return json.encode({"value": {"true": True, "false": False}.get(word, word) if value is None else value})


class Publisher:
    def __init__(self, options: RouteOptions) -> None:
        _check(options)
        if re.search("[#+]", options.target):
            raise ConfigurationError("a route's topic has no wildcards")
        self._options = options
        self._link: _Link | None = None

    def open(self) -> None:
        pass

    async def send(self, message: Message) -> PostResult:
        try:
            if self._link is None or self._link.failure:
                await self.close()
                self._link = _Link(self._options, self._options.version)
                await self._link.connect()
            self._link.client.publish(self._options.target, message.body, qos=1)
            reason = await self._link.answer()
        except (Unreachable, OSError) as error:
            await self.close()
            return PostResult(PostStatus.UNAVAILABLE, str(error))
        return (
            PostResult(PostStatus.MISCONFIGURED, str(reason))
            if reason.is_failure
            else PostResult(PostStatus.TAKEN)
        )

    async def close(self) -> None:
        link, self._link = self._link, None
        if link:
            with suppress(OSError):
                await link.close()
