"""Runs the service until it is told to stop."""

import asyncio
import gc
import secrets
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from types import FrameType
from typing import Any

import uvicorn

from . import logs
from .connectors import sources
from .delivery import signing
from .greeting import greeting
from .refusal import Refusal
from .running import Service, routes_of
from .settings import MAX_CONNECTIONS, ServiceSettings, Tokens
from .store import Folder
from .store.database import StoreError
from .store.definitions import Definitions
from .web.app import application
from .web.connection import Connection
from .web.guard import is_loopback
from .workers.pool import Pool

if sys.platform == "win32":
    from asyncio import run
else:
    import resource

    from uvloop import run

__all__ = ["Refusal", "StoreError", "configure", "serve"]

_SECONDS_TO_FINISH = 5  # for requests under way, after a signal


class _Server(uvicorn.Server):
    def __init__(self, service: Service) -> None:
        config = uvicorn.Config(
            application(service),
            lifespan="off",
            http=Connection,
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            limit_concurrency=MAX_CONNECTIONS,
            timeout_keep_alive=75,  # longer than clients keep an idle connection, so that they close it first
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        super().__init__(config)
        self._service = service

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Unlike uvicorn's own, this does not raise the signal again: a clean stop exits with 0."""
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, self._on_signal)
        yield

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        self.force_exit, self.should_exit = self.should_exit, True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._service.close_feed()  # event streams never end by themselves
        await super().shutdown(sockets)


def configure(tokens: list[str | None], **given: Any) -> ServiceSettings:
    """Settings from the command line's values. Raises ValueError for a source, a route or a secret that is wrong."""
    settings = ServiceSettings(tokens=Tokens(*tokens), **given)
    signing.signing_key(settings.webhook_secret or "")
    routes_of(settings, settings.configuration)
    sources.inlets(settings)
    return settings


def serve(settings: ServiceSettings, definitions: Definitions, pool: Pool) -> None:
    """Run until a signal. `definitions` come from the command line. Raises StoreError, Refusal or OSError."""
    logs.start()
    with closing(Folder(settings.data)) as folder, closing(_listen(settings)) as listener:
        run(_serve(replace(settings, tokens=tokens_for(settings)), folder, pool, listener, definitions))


async def _serve(
    settings: ServiceSettings, folder: Folder, pool: Pool, listener: socket.socket, definitions: Definitions
) -> None:
    service = Service(settings, folder, pool)
    server = _Server(service)
    hung_up = asyncio.Event()
    if settings.configuration.path and sys.platform != "win32":
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, hung_up.set)
    with server.capture_signals():
        await service.start(definitions)
    reloading = asyncio.create_task(_reload_on(hung_up, service))
    try:
        _spare_the_collector()
        _allow_connections()
        listener.listen(MAX_CONNECTIONS)
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        url = f"http://{host}:{listener.getsockname()[1]}"
        status = service.writer.status
        logs.info(
            "serving", url=url, data=settings.data, events=status.events, rules=list(status.rulebook.files)
        )
        print(greeting(url, service), flush=True)
        await server.serve([listener])
    finally:
        await asyncio.shield(service.stop())
        reloading.cancel()
        logs.info("stopped")


async def _reload_on(asked: asyncio.Event, service: Service) -> None:
    while await asked.wait():
        asked.clear()
        await service.reload()


def _listen(settings: ServiceSettings) -> socket.socket:
    """Take the port before anything is changed. Connections are refused until recovery is done."""
    listener = socket.socket(
        socket.AF_INET6 if ":" in settings.host else socket.AF_INET, proto=socket.IPPROTO_TCP
    )
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, sys.platform != "win32")
    try:
        listener.bind((settings.host, settings.port))
    except OSError as error:
        listener.close()
        cause = f"cannot listen on {settings.host}:{settings.port}: {error.strerror}; see --host and --port"
        raise OSError(error.errno, cause) from None
    return listener


def tokens_for(settings: ServiceSettings) -> Tokens:
    """Make the main token if there is none, and the host or a narrower token calls for one."""
    tokens = settings.tokens
    if tokens.admin or (is_loopback(settings.host) and not tokens.ingest and not tokens.read):
        return tokens
    return replace(tokens, admin=_stored_token(settings.data / "token"))


def _stored_token(file: Path) -> str:
    file.touch(mode=0o600)
    if token := file.read_text().strip():
        logs.info("using the stored token", file=file)
    else:
        file.write_text(token := secrets.token_urlsafe(32))
        print(f"Token (shown once; kept in {file}): {token}", flush=True)
    return token


def _allow_connections() -> None:
    """Raise the limit on open files. At the usual 1,024, connections would leave none for the store."""
    if sys.platform != "win32":
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 2 * MAX_CONNECTIONS if hard == resource.RLIM_INFINITY else min(hard, 2 * MAX_CONNECTIONS)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _spare_the_collector() -> None:
    """Collect garbage seldom. Events form no cycles, and the default threshold would cost a third of the time."""
    gc.freeze()
    gc.set_threshold(100_000, 20, 100)
