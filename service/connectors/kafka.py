"""Kafka. All partitions are assigned by hand, from the offsets in the store; the group only shows how far that is."""

import asyncio
import logging
import time
from bisect import bisect_right
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any, Final, Literal

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicPartition,
)

from ..configuration import ConfigurationError
from ..delivery import channel
from ..delivery.channel import PostResult, PostStatus
from ..delivery.routes import RouteOptions
from ..endpoint import Endpoint
from ..settings import MEGABYTE
from .connector import PATIENCE, TIMEOUT, Connector, Context, Delivery, Messages, Positions, Unreachable

_LOOK_EVERY: Final = 10  # seconds between looks for new partitions
# A partition with a backlog holds up the others, but not if it has given nothing for this many seconds.
_LONGEST_WAIT: Final = 2
# A partition that is this far ahead of the others is paused.
_MOST_AHEAD: Final = 50_000
_MOST_BYTES_AHEAD: Final = 8 * MEGABYTE
# The promise of exactly once rests on these.
_FIXED: Final = {
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
}
# Error codes: those that a consumer deals with, and those that no retry of an alert would mend.
_EXPECTED: Final = (0, KafkaError._PARTITION_EOF, KafkaError._AUTO_OFFSET_RESET)
_REFUSED: Final = (KafkaError.INVALID_RECORD, KafkaError.POLICY_VIOLATION)

# Failures reach the log through the inlet or the courier, once each and without secrets.
_LOG: Final = logging.Logger("librdkafka", logging.CRITICAL + 1)


class Options(Endpoint, kw_only=True):
    start: Literal["earliest", "latest"] = "earliest"
    # Properties of librdkafka.
    client: dict[str, str | int | float | bool] | None = None


class _Client:
    """What a consumer and a producer share. The library blocks, so each has a thread."""

    def __init__(self, options: Endpoint, properties: dict[str, Any] | None) -> None:
        self.topics = [topic for topic in options.target.split(",") if topic]
        if not (options.host and self.topics):
            raise ConfigurationError("write the url as kafka://HOST:PORT/TOPIC")
        for host in options.host.split(","):
            Endpoint(url=f"//{host}").address(9092)
        user, password = options.credentials
        given = {
            "bootstrap.servers": options.host,
            "client.id": "chronicle",
            "security.protocol": ("sasl_" if user else "") + ("ssl" if options.uses_tls else "plaintext"),
            "sasl.mechanism": user and "PLAIN",
            "sasl.username": user,
            "sasl.password": password,
            "ssl.ca.location": options.ca_file or ("probe" if options.uses_tls else None),
            "ssl.certificate.location": options.cert_file,
            "ssl.key.location": options.key_file,
        }
        self._options = options
        self._given = {name: value for name, value in given.items() if value}
        self._properties = properties or {}
        self._thread = ThreadPoolExecutor(1, "kafka")
        self.last_error: KafkaError | None = None
        self.is_down = False
        try:
            Producer(self.settings({}) | {"bootstrap.servers": ""})
        except KafkaException as error:
            raise ConfigurationError(self.cause(error)) from None

    def settings(self, defaults: dict[str, Any]) -> dict[str, Any]:
        self.last_error, self.is_down = None, False
        return defaults | self._given | self._properties | {"logger": _LOG, "error_cb": self._note}

    async def call[T](self, work: Callable[..., T], *arguments: object) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)
        except KafkaException as error:
            raise Unreachable(self.cause(error)) from None

    def cause(self, error: KafkaException) -> str:
        """A failed call only says that it timed out. The last error before it says why."""
        secrets = [
            str(one) for name, one in self._properties.items() if "password" in name or "secret" in name
        ]
        text = (self.last_error or error.args[0]).str().partition(" (after ")[0]
        return self._options.without_secrets(text, secrets)

    def _note(self, error: KafkaError) -> None:
        if error.code() == KafkaError._ALL_BROKERS_DOWN:
            self.is_down = True
        else:
            self.last_error = error


@dataclass
class _Partition:
    topic: str
    number: int
    waiting: list[Message] = field(default_factory=list)
    size: int = 0
    offset: int = OFFSET_BEGINNING  # of the next message to hand out
    lag: int = 0
    is_at_end: bool = False
    is_paused: bool = False
    heard: float = field(default_factory=time.monotonic)

    def at(self, offset: int = OFFSET_BEGINNING) -> TopicPartition:
        return TopicPartition(self.topic, self.number, offset)


class Source(Connector[Options]):
    options_type = Options

    def __init__(self, options: Options, context: Context) -> None:
        super().__init__(options, context)
        self._client = _Client(options, options.client)
        self._partitions: dict[tuple[str | None, int | None], _Partition] = {}
        self._consumer: Any = None
        self._committed: deque[list[TopicPartition]] = deque(maxlen=1000)

    async def open(self, identity: str, positions: Positions) -> None:
        self._stored, self._next = positions, Delivery()
        await self._client.call(self._open, identity)

    async def receive(self, limit: int) -> Delivery | None:
        return await self._client.call(self._receive, limit)

    async def close(self) -> None:
        await self._client.call(self._close)

    def lag(self) -> int:
        return sum(one.lag for one in self._partitions.values())

    def _open(self, identity: str) -> None:
        defaults = {
            "group.id": identity,
            "auto.commit.interval.ms": 1000,
            # These bound how long closing waits for the group's last offsets to be taken.
            "session.timeout.ms": 1000,
            "heartbeat.interval.ms": 300,
            "socket.timeout.ms": 2 * TIMEOUT * 1000,
            "queued.max.messages.kbytes": 16_384,
            "fetch.queue.backoff.ms": 10,  # the default idles for a second whenever the queue has been full
        }
        self._consumer = Consumer(self._client.settings(defaults) | _FIXED)
        self._partitions = {}
        self._committed.clear()
        self._assign()

    def _close(self) -> None:
        consumer, self._consumer = self._consumer, None
        if consumer is not None:
            self._acknowledge(consumer)
            consumer.close()

    def _assign(self) -> None:
        """Take on the partitions that are new. With `start = "latest"`, only those of the first look skip any."""
        for topic in self._client.topics:
            try:
                cluster = self._consumer.list_topics(topic, TIMEOUT)
            except KafkaException:
                self._consumer.poll(0)  # brings the cause; the consumer is not used again
                raise
            if error := cluster.topics[topic].error:
                raise Unreachable(f"the topic {topic!r}: {error.str()}")
            self._cluster = cluster.cluster_id
            is_known = any(key.startswith(f"{self._cluster} {topic} ") for key in self._stored)
            for number in cluster.topics[topic].partitions:
                if (topic, number) not in self._partitions:
                    one = _Partition(topic, number)
                    if self.options.start == "latest" and not is_known:
                        _, end = self._consumer.get_watermark_offsets(one.at(), TIMEOUT)
                        self._stored[self._key(one)] = self._next.positions[self._key(one)] = end
                    one.offset = self._stored.get(self._key(one), OFFSET_BEGINNING)
                    self._consumer.incremental_assign([one.at(one.offset)])
                    self._partitions = self._partitions | {(topic, number): one}
        self._looked, self._client.last_error = time.monotonic(), None

    def _key(self, partition: _Partition) -> str:
        """Offsets mean nothing in another cluster."""
        return f"{self._cluster} {partition.topic} {partition.number}"

    def _receive(self, limit: int) -> Delivery | None:
        consumer = self._consumer
        self._acknowledge(consumer)
        if self._client.is_down or time.monotonic() - self._looked > _LOOK_EVERY:
            self._client.is_down = False
            self._assign()
        if not any(shares := self._ready(limit)) and not self._next.positions:
            self._sort(consumer.consume(1, PATIENCE))
        if sum(shares) < limit:
            self._sort(consumer.consume(limit, 0))
        delivery, self._next = self._next, Delivery()
        offsets = []
        for one, count in zip(self._partitions.values(), self._ready(limit), strict=True):
            if count:
                delivery.messages.append(self._hand_out(one, count))
                delivery.positions[self._key(one)] = one.offset
                offsets.append(one.at(one.offset))
            self._pace(one)
        delivery.acknowledge = partial(self._note_commit, offsets)
        return delivery if delivery.positions or delivery.loss else None

    def _sort(self, messages: list[Message]) -> None:
        """Put each with its partition. A fetch brings long runs of one partition, with its errors between them."""
        for topic, of_topic in groupby(messages, Message.topic):
            for number, of_partition in groupby(of_topic, Message.partition):
                for code, alike in groupby(of_partition, _error_code):
                    run, one = list(alike), self._partitions.get((topic, number))
                    if one is None or code not in _EXPECTED:
                        raise KafkaException(run[0].error())
                    one.heard, one.is_at_end = time.monotonic(), code == KafkaError._PARTITION_EOF
                    if not code:
                        one.waiting += run
                        one.size += sum(map(len, run))
                    elif code == KafkaError._AUTO_OFFSET_RESET:
                        self._restart(one)

    def _restart(self, one: _Partition) -> None:
        self._next.loss = (
            f"Kafka no longer has its offset in {one.topic}/{one.number}, so it reads from the oldest"
        )
        self._consumer.incremental_unassign([one.at()])
        self._consumer.incremental_assign([one.at(OFFSET_BEGINNING)])
        one.is_paused = False

    def _ready(self, limit: int) -> list[int]:
        """How many messages each partition may hand out. They advance together, by Kafka's timestamps.

        Otherwise a short backlog would reach the present first, and make the events of a long one late.
        """
        partitions, now = self._partitions.values(), time.monotonic()
        if any(not (one.waiting or one.is_at_end) and now - one.heard < _LONGEST_WAIT for one in partitions):
            return [0] * len(partitions)
        share = max(1, limit // max(1, sum(bool(one.waiting) for one in partitions)))
        lasts = {
            id(one): _timestamp(one.waiting[:share][-1])
            for one in partitions
            if len(one.waiting) > share or (one.waiting and not one.is_at_end)
        }
        until = min(lasts.values(), default=float("inf"))
        return [
            min(share, len(one.waiting))
            if lasts.get(id(one)) == until
            else bisect_right(one.waiting, until, hi=min(share, len(one.waiting)), key=_timestamp)
            for one in partitions
        ]

    def _hand_out(self, one: _Partition, count: int) -> Messages:
        messages, one.waiting[:count] = one.waiting[:count], []
        payloads = [message.value() or b"" for message in messages]
        one.size, one.offset = one.size - sum(map(len, payloads)), (messages[-1].offset() or 0) + 1
        one.heard = time.monotonic()
        if len(self._client.topics) == 1:
            return Messages(payloads, str(one.number))
        return Messages(payloads, f"{one.topic}/{one.number}", [{"topic": one.topic}] * count)

    def _pace(self, one: _Partition) -> None:
        ahead = max(len(one.waiting) / _MOST_AHEAD, one.size / _MOST_BYTES_AHEAD)
        if ahead < 0.5 if one.is_paused else ahead > 1:
            (self._consumer.resume if one.is_paused else self._consumer.pause)([one.at()])
            one.is_paused = not one.is_paused
        _, end = self._consumer.get_watermark_offsets(one.at(), cached=True)
        first = one.waiting[0].offset() or 0 if one.waiting else one.offset
        one.lag = len(one.waiting) if one.is_at_end or first < 0 else max(0, end - first)

    async def _note_commit(self, offsets: list[TopicPartition]) -> None:
        self._committed.append(offsets)

    def _acknowledge(self, consumer: Any) -> None:
        while self._committed:
            if offsets := self._committed.popleft():
                with suppress(KafkaException):
                    consumer.store_offsets(offsets=offsets)


def _error_code(message: Message) -> int:
    return 0 if (error := message.error()) is None else error.code()


def _timestamp(message: Message) -> int:
    return message.timestamp()[1]


class Publisher:
    """The key of a message is the rule with its arguments, so that the start and end of an alarm stay in order."""

    def __init__(self, options: RouteOptions) -> None:
        self._client = _Client(options, options.client)
        if len(self._client.topics) > 1:
            raise ConfigurationError("a route leads to one topic")
        self._producer: Any = None

    def open(self) -> None:
        defaults = {"enable.idempotence": True, "linger.ms": 0, "message.timeout.ms": TIMEOUT * 1000}
        self._producer = Producer(self._client.settings(defaults))

    async def send(self, message: channel.Message) -> PostResult:
        return await self._client.call(self._send, message)

    async def close(self) -> None:
        self._producer = None

    def _send(self, message: channel.Message) -> PostResult:
        outcomes: list[KafkaError | None] = []
        producer, headers = self._producer, {"id": message.id, "content-type": message.media_type}
        try:
            producer.produce(
                *(self._client.topics[0], message.body, message.subject),
                headers=headers,
                on_delivery=lambda error, _: outcomes.append(error),
            )
        except KafkaException as failure:
            outcomes.append(failure.args[0])
        while not outcomes and self._producer is producer:
            producer.poll(PATIENCE)
        if not outcomes:
            return PostResult(PostStatus.UNAVAILABLE, "the route was closed")
        if (error := outcomes[0]) is None:
            self._client.last_error = None
            return PostResult(PostStatus.TAKEN)
        if error.code() == KafkaError.MSG_SIZE_TOO_LARGE:
            return PostResult(PostStatus.TOO_LARGE, error.str())
        if error.code() in _REFUSED:
            return PostResult(PostStatus.REFUSED, error.str())
        cause = self._client.cause(KafkaException(error))
        self.open()  # after some errors, an idempotent producer takes nothing more
        return PostResult(PostStatus.UNAVAILABLE, cause)
