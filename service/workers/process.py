"""The main function of a worker process.

The service sends `(method, arguments)`. The worker sends `(method, arguments)` for each thing that it asks of the
`Gateway`, and ends with `(DONE, result)` or `(FAILED, error)`. It exits when the service does.
"""

import gc
import signal
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, Final, cast

from .gateway import WRITES, Gateway
from .worker import Worker

DONE: Final = "done"
FAILED: Final = "failed"
# Makes a new `Worker`, which forgets all that the old one had.
START: Final = "start"


class _RemoteGateway:
    def __init__(self, connection: Connection[Any, Any]) -> None:
        self._connection = connection

    def __getattr__(self, method: str) -> Any:
        def ask(*arguments: Any) -> Any:
            self._connection.send((method, arguments))
            answer = None if method in WRITES else self._connection.recv()
            if isinstance(answer, Exception):
                raise answer
            return answer

        return ask


def main(connection: Connection[Any, Any], inherited: list[Connection[Any, Any]]) -> None:
    # With the service's ends open here too, no worker would notice that the service has gone.
    for end in inherited:
        end.close()
    # A terminal or an init system signals the whole group. The service needs its workers in order to stop well.
    for name in signal.Signals.__members__.keys() & ("SIGINT", "SIGTERM", "SIGHUP"):
        signal.signal(signal.Signals[name], signal.SIG_IGN)
    # Events form no cycles, and the default threshold would cost a third of the time.
    gc.freeze()
    gc.set_threshold(500_000, 20, 100)
    gateway, worker = cast(Gateway, _RemoteGateway(connection)), None
    with suppress(EOFError, OSError):
        while True:
            method, arguments = connection.recv()
            try:
                if method == START or worker is None:
                    worker, result = Worker(gateway, *arguments), None
                else:
                    result = worker.call(method, *arguments)
            except Exception as error:
                error.add_note(traceback.format_exc())
                connection.send((FAILED, error))
            else:
                connection.send((DONE, result))
                worker.tidy()
