"""NATS JetStream. Each connection makes a new consumer, which starts after the sequence number in the store."""

import asyncio
import re
import secrets
import time
from contextlib import suppress
from typing import Final, Literal

from nats import errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import api
from nats.js.errors import APIError, NoStreamResponseError, NotFoundError

from ..configuration import ConfigurationError
from ..delivery.channel import Message, PostResult, PostStatus
from ..delivery.routes import RouteOptions
from ..endpoint import Endpoint
from .connector import TIMEOUT, Connector, Context, Delivery, Messages, Positions, Unreachable
from .inbox import Inbox

_MOST_UNACKNOWLEDGED: Final = 100_000
_HEARTBEAT: Final = 5  # seconds
_ACKNOWLEDGED_WITHIN: Final = 3600  # seconds
_MESSAGE_TOO_LARGE: Final = 10054  # an error code of JetStream


class Options(Endpoint, kw_only=True):
    start: Literal["earliest", "latest"] = "earliest"
    token: str | None = None


class _Link:
    def __init__(self, options: Options | RouteOptions) -> None:
        self._options = options
        self._servers = [Endpoint(url=f"//{host}").address(4222) for host in options.host.split(",")]
        if not re.fullmatch(r"[^\s.]+(\.[^\s.]+)*", options.target):
            raise ConfigurationError("write the url as nats://HOST:PORT/SUBJECT")
        self.client = Client()
        self.last_error = ""

    async def connect(self) -> None:
        options, (user, password) = self._options, self._options.credentials
        self.client, self.last_error = Client(), ""
        hosts = [f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in self._servers]
        await self.client.connect(
            [f"{'tls' if options.uses_tls else 'nats'}://{host}" for host in hosts],
            name="chronicle",
            user=user,
            password=password,
            token=options.token,
            tls=options.tls_context() if options.uses_tls else None,
            error_cb=self._note,
            allow_reconnect=False,
            max_reconnect_attempts=1,
            reconnect_time_wait=0,
            connect_timeout=2,
        )

    async def close(self) -> None:
        with suppress(Exception):  # one that never connected has nothing to close
            await asyncio.wait_for(self.client.close(), TIMEOUT)

    def cause(self, error: Exception) -> str:
        return self.last_error or str(error) or type(error).__name__

    async def _note(self, error: Exception) -> None:
        self.last_error = str(error) or type(error).__name__


class Source(Connector[Options]):
    options_type = Options

    def __init__(self, options: Options, context: Context) -> None:
        super().__init__(options, context)
        self._link = _Link(options)
        self._has_wildcard = not {"*", ">"}.isdisjoint(options.target.split("."))
        self._pending = 0

    async def open(self, identity: str, positions: Positions) -> None:
        self._inbox = Inbox[Msg]()
        self._handed, self._heard = 0, time.monotonic()
        try:
            await self._link.connect()
            await self._consume(identity.replace(".", "_"), positions)
        except errors.Error as error:
            raise Unreachable(self._link.cause(error)) from None

    async def _consume(self, identity: str, positions: Positions) -> None:
        client, subject = self._link.client, self.options.target
        streams = client.jsm(timeout=TIMEOUT)
        try:
            self._stream = stream = await streams.find_stream_name_by_subject(subject)
        except NotFoundError, IndexError:
            raise Unreachable(
                f"no stream has the subject {subject!r}; make one with `nats stream add`"
            ) from None
        state = (await streams.stream_info(stream)).state
        after = positions.get(stream, state.last_seq if self.options.start == "latest" else 0)
        self._first: Delivery | None = Delivery()
        if after > state.last_seq:
            after, self._first.loss = 0, f"the stream {stream} was made anew, so it is read from its start"
        elif 0 < after < state.first_seq - 1:
            self._first.loss = (
                f"the stream {stream} has dropped its messages {after + 1} to {state.first_seq - 1}"
            )
        self._first.positions[stream] = max(after, state.first_seq - 1)
        older = [one.name for one in await streams.consumers_info(stream) if one.name[:-9] == identity]
        inbox = client.new_inbox()
        await client.subscribe(inbox, cb=self._on_message)
        consumer = api.ConsumerConfig(
            durable_name=f"{identity}-{secrets.token_hex(4)}",
            filter_subject=subject,
            deliver_subject=inbox,
            deliver_policy=api.DeliverPolicy.BY_START_SEQUENCE,
            opt_start_seq=after + 1,
            ack_policy=api.AckPolicy.ALL,
            ack_wait=_ACKNOWLEDGED_WITHIN,
            max_deliver=1,
            max_ack_pending=_MOST_UNACKNOWLEDGED,
            flow_control=True,
            idle_heartbeat=_HEARTBEAT,
        )
        self._pending = (await streams.add_consumer(stream, consumer)).num_pending or 0
        # Only now, since a stream may keep a message only while some consumer is interested in it.
        for name in older:
            await streams.delete_consumer(stream, name)

    async def _on_message(self, message: Msg) -> None:
        if message.data or message.reply.startswith("$JS.ACK."):
            self._inbox.put(message, len(message.data))
            return
        self._heard = time.monotonic()
        # The server sends no more until its flow control is answered.
        if asking := message.reply or (message.headers or {}).get(api.Header.CONSUMER_STALLED):
            await self._inbox.room()
            await self._link.client.publish(asking)

    async def receive(self, limit: int) -> Delivery | None:
        if self._first:
            first, self._first = self._first, None
            return first
        if not (arrived := await self._inbox.take(limit)):
            if not self._link.client.is_connected or time.monotonic() - self._heard > 3 * _HEARTBEAT:
                raise Unreachable("the connection to the server was lost")
            return None
        last, self._handed, self._heard = arrived[-1].metadata, self._handed + len(arrived), time.monotonic()
        if last.sequence.consumer != self._handed:
            raise Unreachable("messages were dropped on the way, and will be read again")
        self._pending = last.num_pending
        fields = [{"subject": message.subject} for message in arrived] if self._has_wildcard else None
        messages = Messages([message.data for message in arrived], fields=fields)

        async def acknowledge() -> None:
            with suppress(errors.Error, OSError):  # the next consumer starts from the store
                await arrived[-1].ack()

        return Delivery([messages], {self._stream: last.sequence.stream}, acknowledge)

    async def close(self) -> None:
        await self._link.close()

    def lag(self) -> int:
        return self._pending


class Publisher:
    """The alert's id is the message's, so the stream drops a repeat."""

    def __init__(self, options: RouteOptions) -> None:
        self._link = _Link(options)
        self._subject = options.target
        if not {"*", ">"}.isdisjoint(self._subject.split(".")):
            raise ConfigurationError("a route's subject has no wildcards")

    def open(self) -> None:
        pass

    async def send(self, message: Message) -> PostResult:
        link, headers = self._link, {"Nats-Msg-Id": message.id, "Content-Type": message.media_type}
        try:
            if not link.client.is_connected:
                await link.connect()
            await link.client.jetstream().publish(self._subject, message.body, TIMEOUT, headers=headers)
        except errors.MaxPayloadError as error:
            return PostResult(PostStatus.TOO_LARGE, str(error))
        except NoStreamResponseError:
            return PostResult(PostStatus.MISCONFIGURED, "no stream has this route's subject")
        except (errors.Error, OSError) as error:
            is_too_large = isinstance(error, APIError) and error.err_code == _MESSAGE_TOO_LARGE
            await link.close()
            return PostResult(
                PostStatus.TOO_LARGE if is_too_large else PostStatus.UNAVAILABLE, link.cause(error)
            )
        return PostResult(PostStatus.TAKEN)

    async def close(self) -> None:
        await self._link.close()
