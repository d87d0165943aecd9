"""The service's side of its workers: it calls them all at once, and serves their requests until they are done."""

import multiprocessing
import socket
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any, Final

from ..settings import ServiceSettings
from . import process
from .gateway import WRITES, Gateway
from .worker import Moment, Worker

# Room for a usual request, so that sending it to a busy worker does not keep the others waiting.
_SOCKET_BUFFER: Final = 2 << 20


type _Process = tuple[Any, Connection[Any, Any]]


class WorkerLost(Exception):
    """A worker process has died. The pool starts another when it is next reset."""


class Pool:
    """Workers in this process, one after another. It is what `--workers 0` gives."""

    def __init__(self, size: int = 1) -> None:
        self.size = size
        self._workers: list[Worker] = []

    def reset(self, gateway: Gateway, settings: ServiceSettings) -> None:
        """Have every worker forget all, and ask this gateway from now on."""
        self._workers = [Worker(gateway, settings, number, self.size) for number in range(self.size)]

    def call(
        self,
        method: str,
        moment: Moment,
        arguments: Sequence[tuple[Any, ...]],
        meanwhile: Callable[[], object],
    ) -> list[Any]:
        """Call each worker with its own arguments. `meanwhile` runs before any of their requests is served."""
        meanwhile()
        results = [
            worker.call(method, moment, *own) for worker, own in zip(self._workers, arguments, strict=True)
        ]
        for worker in self._workers:
            worker.tidy()
        return results

    def process_ids(self) -> list[int]:
        return []

    def close(self) -> None:
        self._workers = []


class ProcessPool(Pool):
    def __init__(self, size: int) -> None:
        """Make it before any thread or file is opened. Then the workers can be forked, with their code loaded."""
        super().__init__(size)
        self._processes: list[_Process] = []
        for _ in range(size):
            self._processes.append(self._started(forks=sys.platform == "linux"))
        self._gateway: Gateway | None = None

    def reset(self, gateway: Gateway, settings: ServiceSettings) -> None:
        self._gateway = gateway
        self._processes = [
            one if one[0].is_alive() else self._started(forks=False) for one in self._processes
        ]
        self._exchange(
            [(process.START, (settings, number, self.size)) for number in range(self.size)], lambda: None
        )

    def call(
        self,
        method: str,
        moment: Moment,
        arguments: Sequence[tuple[Any, ...]],
        meanwhile: Callable[[], object],
    ) -> list[Any]:
        return self._exchange([(method, (moment, *own)) for own in arguments], meanwhile)

    def _exchange(self, calls: list[tuple[str, Any]], meanwhile: Callable[[], object]) -> list[Any]:
        """Whatever fails, this returns or raises only when every living worker waits for a new call."""
        busy = {connection: number for number, (_, connection) in enumerate(self._processes)}
        results: list[Any] = [None] * self.size
        errors: list[Exception] = []
        for connection, call in zip(busy, calls, strict=True):
            # A worker that has died shows below, when it does not answer.
            with suppress(OSError):
                connection.send(call)
        self._serve(meanwhile, (), errors)
        while busy:
            for connection in wait(busy):  # type: ignore[assignment]
                try:
                    method, value = connection.recv()
                    if method in (process.DONE, process.FAILED):
                        results[busy.pop(connection)] = value
                        errors += [value] * (method == process.FAILED)
                    else:
                        answer = self._serve(getattr(self._gateway, method), value, errors)
                        if method not in WRITES:
                            connection.send(answer)
                except EOFError, OSError:
                    lost, _ = self._processes[busy.pop(connection)]
                    lost.kill()
                    lost.join()
                    errors.append(
                        WorkerLost(f"the worker process {lost.pid} ended with status {lost.exitcode}")
                    )
        if errors:
            raise errors[0]
        return results

    @staticmethod
    def _serve(request: Callable[..., object], arguments: tuple[Any, ...], errors: list[Exception]) -> object:
        """After one failure the transaction is lost, so nothing more is done in it."""
        if not errors:
            try:
                return request(*arguments)
            except Exception as error:
                errors.append(error)
        return RuntimeError("the service has given up this call")

    def process_ids(self) -> list[int]:
        return [one.pid for one, _ in self._processes]

    def close(self) -> None:
        for one, connection in self._processes:
            connection.close()
            one.kill()
            one.join()

    def _started(self, *, forks: bool) -> _Process:
        ends = socket.socketpair()
        for end in ends:
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BUFFER)
        ours, theirs = (Connection(end.detach()) for end in ends)
        inherited = [ours, *(connection for _, connection in self._processes)] if forks else []
        context: Any = multiprocessing.get_context("fork" if forks else "spawn")
        worker = context.Process(target=process.main, args=(theirs, inherited), daemon=True)
        worker.start()
        theirs.close()
        return worker, ours
