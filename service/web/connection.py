"""One HTTP connection. Uvicorn sets no limit on the time or the size of a request's headers."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ..settings import MAX_HEADERS, MAX_HEADERS_WAIT


class Connection(HttpToolsProtocol):
    _overdue: asyncio.TimerHandle | None = None
    _header_bytes: int | None = None  # so far, while headers are being read

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_waiting()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        super().data_received(data)
        if self._header_bytes is not None:
            self._header_bytes += len(data)
            if self._header_bytes > MAX_HEADERS:
                self.send_400_response("The request's headers are too large.")
        if self._overdue is None and self.cycle.response_complete:
            self._start_waiting()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        if self._header_bytes is not None and self._overdue is None and self.cycle.response_complete:
            self._start_waiting()  # the next request has begun

    def on_message_begin(self) -> None:
        self._header_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._header_bytes = None
        super().on_headers_complete()
        self._stop_waiting()

    def _start_waiting(self) -> None:
        self._overdue = self.loop.call_later(MAX_HEADERS_WAIT, self.transport.close)

    def _stop_waiting(self) -> None:
        if self._overdue is not None:
            self._overdue.cancel()
            self._overdue = None
