"""Listens for syslog messages: over UDP, and over TCP in both framings of RFC 6587."""

import asyncio
import re
import socket
import ssl
from contextlib import suppress
from typing import Any, ClassVar, Final

from ..configuration import ConfigurationError
from ..endpoint import Endpoint
from ..settings import MEGABYTE
from .connector import Connector, Context, Delivery, Messages, Positions
from .inbox import Inbox

_LONGEST: Final = 128 << 10  # bytes in a message
_MOST_CONNECTIONS: Final = 1024
_COUNTED: Final = re.compile(rb"([1-9]\d{0,8}) (?=<)")


class Source(Connector[Endpoint]):
    reading: ClassVar[dict[str, str]] = {"input_format": "syslog"}

    def __init__(self, options: Endpoint, context: Context) -> None:
        super().__init__(options, context)
        self._address = options.address(6514 if options.uses_tls else 5514)
        if any(options.credentials):
            raise ConfigurationError("syslog has no passwords; with a ca_file, senders need a certificate")
        if options.uses_tls and not options.cert_file:
            raise ConfigurationError("to listen with TLS, give a cert_file")
        self._tls = options.tls_context(ssl.Purpose.CLIENT_AUTH) if options.uses_tls else None
        if self._tls and options.ca_file:
            self._tls.verify_mode = ssl.CERT_REQUIRED
        self._inbox: Inbox[bytes] | None = None
        self._listeners: list[Any] = []
        self._senders: dict[asyncio.StreamWriter, asyncio.Task[Any] | None] = {}
        self._loss = ""

    async def open(self, identity: str, positions: Positions) -> None:
        self._inbox = Inbox()
        self._listeners.append(await asyncio.start_server(self._read, *self._address, ssl=self._tls))
        if not self._tls:
            transport, _ = await asyncio.get_running_loop().create_datagram_endpoint(
                lambda: _Datagrams(self), self._address
            )
            self._listeners.append(transport)
            with suppress(OSError):  # a burst waits here while the event loop is busy
                transport.get_extra_info("socket").setsockopt(
                    socket.SOL_SOCKET, socket.SO_RCVBUF, 8 * MEGABYTE
                )

    async def receive(self, limit: int) -> Delivery | None:
        assert self._inbox is not None
        return self._delivery(await self._inbox.take(limit))

    async def close(self) -> None:
        reading = list(filter(None, self._senders.values()))
        for one in [*self._listeners, *self._senders]:
            one.close()
        self._listeners = []
        if reading:
            await asyncio.wait(reading, timeout=1)

    def lag(self) -> int:
        return len(self._inbox or ())

    def leftover(self) -> Delivery | None:
        return self._delivery(self._inbox.drain()) if self._inbox else None

    def on_datagram(self, data: bytes) -> None:
        assert self._inbox is not None
        if self._inbox.is_full:
            self._loss = "messages came over UDP faster than they could be stored; TCP makes senders wait"
        else:
            self._put(data)

    def _delivery(self, lines: list[bytes]) -> Delivery | None:
        loss, self._loss = self._loss, ""
        return Delivery([Messages(lines)] if lines else [], loss=loss) if lines or loss else None

    def _put(self, message: bytes) -> None:
        """A message is one line. Its own line breaks are written as rsyslog writes them."""
        assert self._inbox is not None
        if line := message[:_LONGEST].strip(b"\r\n\0").replace(b"\n", b"#012").replace(b"\r", b"#015"):
            self._inbox.put(line, len(line))

    async def _read(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        assert self._inbox is not None
        frames, self._senders[writer] = _Frames(), asyncio.current_task()
        try:
            with suppress(OSError):
                while len(self._senders) <= _MOST_CONNECTIONS and (data := await reader.read(1 << 16)):
                    for message in frames.cut(data):
                        self._put(message)
                    if self._listeners:
                        await self._inbox.room()
            self._put(frames.rest())
        finally:
            del self._senders[writer]
            writer.close()


class _Datagrams(asyncio.DatagramProtocol):
    def __init__(self, source: Source) -> None:
        self._source = source

    def datagram_received(self, data: bytes, addr: object) -> None:
        self._source.on_datagram(data)


class _Frames:
    """Cuts a stream into messages. Each has its length before it, or a line break after it."""

    def __init__(self) -> None:
        self._buffer = b""
        # Of a message that is too long, the rest is skipped: so many bytes, or up to a line break.
        self._bytes_to_skip = 0
        self._skips_line = False

    def cut(self, data: bytes) -> list[bytes]:
        buffer, start, messages = self._buffer + data, self._bytes_to_skip, []
        while start < len(buffer):
            if not self._skips_line and (counted := _COUNTED.match(buffer, start)):
                kept = counted.end() + min(int(counted[1]), _LONGEST)
                if kept > len(buffer):
                    break
                messages.append(buffer[counted.end() : kept])
                start = counted.end() + int(counted[1])
                continue
            end = buffer.find(b"\n", start)
            if end < 0 and len(buffer) - start <= _LONGEST:
                break
            if not self._skips_line:
                messages.append(buffer[start:] if end < 0 else buffer[start:end])
            start, self._skips_line = len(buffer) if end < 0 else end + 1, end < 0
        self._buffer, self._bytes_to_skip = buffer[start:], max(0, start - len(buffer))
        return messages

    def rest(self) -> bytes:
        """At the end of the stream. A sender that died within a counted message will send it again."""
        return b"" if self._skips_line or _COUNTED.match(self._buffer) else self._buffer
