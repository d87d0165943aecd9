"""What every request passes first: who it is from, and whether there is room for it."""

import hmac
import ipaddress
from functools import lru_cache
from typing import Final

from starlette.types import ASGIApp, Receive, Scope, Send

from ..refusal import Refusal
from ..settings import MAX_REQUESTS, Tokens
from .answers import problem

OPEN: Final = {"health", "openapi.json", "", "console"}  # GET needs no token under these
INGEST: Final = {"/events", "/v1/logs", "/v1/metrics"}


class Guard:
    """It notes in the scope of each request whether that `may_read` and `may_change` what the service holds."""

    def __init__(self, app: ASGIApp, tokens: Tokens) -> None:
        self._app = app
        roles = {"admin": tokens.admin, "ingest": tokens.ingest, "read": tokens.read}
        self._tokens = [(role, token.encode()) for role, token in roles.items() if token]
        self._in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            self._admit(scope)
        except Refusal as refusal:
            return await problem(refusal)(scope, receive, send)
        self._in_flight += 1
        try:
            await self._app(scope, receive, send)
        finally:
            self._in_flight -= 1

    def _admit(self, scope: Scope) -> None:
        headers = dict(scope["headers"])
        host, origin = headers.get(b"host", b"").lower(), headers.get(b"origin")
        if origin is not None and origin.lower() not in (b"http://" + host, b"https://" + host):
            raise Refusal(403, "a page from another origin may not call this service")
        scope["may_read"] = scope["may_change"] = not self._tokens
        if self._tokens:
            self._authorize(scope, headers.get(b"authorization", b""))
        elif host and not _names_loopback(host):
            raise Refusal(403, "without --token, the Host must be localhost, 127.0.0.1 or [::1]")
        if self._in_flight >= MAX_REQUESTS and scope["path"] != "/health":
            raise Refusal(503, f"{MAX_REQUESTS} requests are under way; try again")

    def _authorize(self, scope: Scope, authorization: bytes) -> None:
        scheme, _, given = authorization.partition(b" ")
        given = given.strip() if scheme.lower() == b"bearer" else b""
        roles = [role for role, token in self._tokens if hmac.compare_digest(token, given)]
        reads = scope["method"] in ("GET", "HEAD")
        scope["may_read"] = "admin" in roles or "read" in roles
        scope["may_change"] = "admin" in roles
        if "admin" in roles or (reads and ("read" in roles or scope["path"][1:].partition("/")[0] in OPEN)):
            return
        if "ingest" in roles and scope["path"] in INGEST and scope["method"] in ("POST", "OPTIONS"):
            return
        if roles:
            raise Refusal(403, f"this token may only {'read' if 'read' in roles else 'post events'}")
        raise Refusal(401, "send a valid token, as Authorization: Bearer TOKEN")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@lru_cache(maxsize=16)
def _names_loopback(header: bytes) -> bool:
    """A web page that rebinds its own name to this machine still sends that name as the Host."""
    name, colon, port = header.decode("latin-1").rpartition(":")
    return is_loopback((name if colon and port.isdigit() else name + colon + port).strip("[]"))
