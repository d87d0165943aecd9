"""Keeps one connector at work, and has what it delivers stored."""

import asyncio
import secrets
import time
from contextlib import suppress
from typing import Any, Final

from chronicle.events.time import DURATIONS

from .. import logs
from ..configuration import ConfigurationError
from ..core.ledger import Ledger
from ..core.writer import LedgerWriter
from ..refusal import Refusal
from ..web.posts import Reading
from . import messages
from .connector import Connector, Delivery, Positions, Unreachable

_FIRST_PAUSE: Final = 0.1
_LONGEST_PAUSE: Final = 10
# A delivery should keep the writer for about this many seconds, so that requests and other sources get their turns.
_TURN: Final = 0.1
_FEWEST, _MOST = 100, 10_000  # messages in a delivery


class Inlet:
    def __init__(self, connector: Connector[Any], reading: Reading) -> None:
        self.name = reading.source
        self.connector = connector
        self.is_connected = False
        self.failure = ""  # why it takes no events, if it does not
        self._reading = reading
        self._limit = 1000
        self._stopping = asyncio.Event()
        self._storing: asyncio.Task[None] | None = None
        self._in_hand = 0
        self._writer: LedgerWriter
        self._task: asyncio.Task[None]

    @property
    def lag(self) -> int:
        return self.connector.lag() + (self._in_hand if self.connector.lag_unit == "messages" else 0)

    @property
    def problem(self) -> str | None:
        return f"the source {self.name!r} takes no events: {self.failure}" if self.failure else None

    def start(self, writer: LedgerWriter) -> None:
        self._writer, self._task = writer, asyncio.create_task(self._run())

    async def stop(self) -> None:
        """What has been read is stored and acknowledged first."""
        self._stopping.set()
        await self._task

    async def _run(self) -> None:
        pause = _FIRST_PAUSE
        while not self._stopping.is_set():
            began = time.monotonic()
            try:
                await self._session()
            except Exception as error:
                self._fail(error)
            pause = _FIRST_PAUSE if time.monotonic() - began > 2 * _LONGEST_PAUSE else pause
            await self._pause(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    async def _session(self) -> None:
        """One connection, from the stored position."""
        identity, positions = await self._writer.write(self._load)
        try:
            await self.connector.open(identity, positions)
            self.is_connected, self.failure = True, ""
            logs.info("source connected", source=self.name)
            while not self._stopping.is_set():
                if delivery := await self.connector.receive(self._limit):
                    self._in_hand += _count(delivery)
                    await self._stored()
                    self._storing = asyncio.create_task(self._store(delivery))
        except Exception as error:
            self._fail(error)  # at once, since closing may take a while
        finally:
            self.is_connected = False
            try:
                await self._stored()
            finally:
                await self.connector.close()
                if delivery := self.connector.leftover():
                    await self._store(delivery)
                self._in_hand = 0

    def _load(self, ledger: Ledger) -> tuple[str, Positions]:
        if (identity := ledger.store.fact("identity", str)) is None:
            ledger.store.set_fact("identity", identity := secrets.token_hex(4))
        return f"chronicle-{identity}-{self.name}", self._positions(ledger)

    def _positions(self, ledger: Ledger) -> Positions:
        return ledger.store.fact(f"connector {self.name}", dict) or {}

    async def _stored(self) -> None:
        """Wait for the delivery that is being stored. If that failed, no later one may be."""
        storing, self._storing = self._storing, None
        if storing:
            await storing

    async def _store(self, delivery: Delivery) -> None:
        receipt, fact = secrets.token_hex(8), f"connector {self.name} receipt"

        def commit(ledger: Ledger) -> float:
            # A commit can take effect and still report a failure, as when a sync does.
            if ledger.store.fact(fact, str) == receipt:
                return _TURN
            began = time.monotonic()
            ledger.store.set_fact(fact, receipt)
            messages.take(ledger, self._reading, delivery.messages)
            if delivery.positions:
                ledger.store.set_fact(f"connector {self.name}", self._positions(ledger) | delivery.positions)
            if delivery.loss:
                text = f"the source {self.name!r} may have missed events: {delivery.loss}"
                ledger.give_notice(f"loss in {self.name}", text, DURATIONS["h"])
            return time.monotonic() - began

        while True:
            try:
                seconds = await self._writer.write(commit)
                break
            except Refusal as refusal:
                if self._stopping.is_set():
                    raise
                self._fail(refusal)
                await self._pause(1)
        if self.is_connected:
            self.failure = ""
        count = _count(delivery)
        self._in_hand -= count
        if seconds > _TURN or 2 * count > self._limit:
            self._limit = max(_FEWEST, min(int(count * _TURN / seconds), 2 * self._limit, _MOST))
        if delivery.acknowledge:
            await delivery.acknowledge()

    def _fail(self, error: Exception) -> None:
        cause = self.connector.options.without_secrets(str(error) or type(error).__name__)
        if cause != self.failure:
            is_known = isinstance(error, (Unreachable, OSError, Refusal, ConfigurationError))
            logs.error("source failed", None if is_known else error, source=self.name, cause=cause)
        self.failure = cause

    async def _pause(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), seconds)


def _count(delivery: Delivery) -> int:
    return sum(len(one.payloads) for one in delivery.messages)
