"""Posts a message over HTTP, and says what the receiver's answer means."""

import asyncio
import re
import time
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Final
from urllib.parse import unquote

import httpx

from ..configuration import ConfigurationError
from . import signing
from .channel import Message, PostResult, PostStatus
from .routes import RouteOptions

_TIMEOUT: Final = 30  # seconds; Standard Webhooks asks for 15 to 30
_LONGEST_PAUSE_ASKED: Final = 3600
_ANSWER_KEPT: Final = 8192  # bytes
_LONGEST_REASON: Final = 200  # characters
_SHORTEST_SECRET: Final = 6  # shorter parts of a URL, such as "v1" or "hook", are left in a reason
_HEADER: Final = re.compile(r"[\w-]+: [!-~]([ -~]*[!-~])?", re.ASCII)


class Poster:
    def __init__(self, options: RouteOptions, path: str = "") -> None:
        """`path` is added to the URL's own, unless that ends with it. Raises ValueError."""
        try:
            url = httpx.URL(options.url)
        except httpx.InvalidURL:
            raise ConfigurationError("the url cannot be read") from None
        if url.scheme not in ("http", "https") or not url.host:
            raise ConfigurationError("the url must start with http:// or https://")
        if options.uses_tls and url.scheme != "https":
            raise ConfigurationError("for TLS, the url must start with https://")
        if not 0 <= (url.port or 0) <= 65535:
            raise ConfigurationError(f"there is no port {url.port}")
        for name, value in options.headers.items():
            if not _HEADER.fullmatch(f"{name}: {value}"):
                raise ConfigurationError(f"the header {name!r} must be one line of ASCII")
        self._options = options
        self._url = url.copy_with(path=url.path.rstrip("/").removesuffix(path) + path) if path else url
        self._key = signing.signing_key(options.secret or "")
        self._tls = options.tls_context() if options.uses_tls else True
        self._client: httpx.AsyncClient | None = None

    def open(self) -> None:
        user, password = self._options.credentials
        auth = (user or "", password or "") if user or password else None
        self._client = httpx.AsyncClient(
            timeout=None, verify=self._tls, auth=auth, headers=self._options.headers
        )

    async def send(self, message: Message) -> PostResult:
        assert self._client is not None
        headers = {
            "content-type": message.media_type,
            "accept-encoding": "identity",  # the answer is read raw, so that it cannot unpack to any size
            **signing.headers(self._key, message.id, message.body),
        }
        answer = b""
        try:
            async with (
                asyncio.timeout(_TIMEOUT),
                self._client.stream("POST", self._url, content=message.body, headers=headers) as response,
            ):
                async for (
                    chunk
                ) in response.aiter_raw():  # to the end, so that the connection can be used again
                    answer += chunk[: _ANSWER_KEPT - len(answer)]
        except (httpx.HTTPError, TimeoutError) as error:
            return PostResult(PostStatus.UNAVAILABLE, type(error).__name__)
        if response.is_success:
            return PostResult(PostStatus.TAKEN)
        code, text = response.status_code, " ".join(answer.decode(errors="replace").split())
        said = self._options.without_secrets(text, self._secrets())[:_LONGEST_REASON]
        reason = f"status {code}: {said}" if said else f"status {code}"
        pause = retry_after(response.headers.get("retry-after", ""), time.time())
        return PostResult(_status_for(code), reason, pause)

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.aclose()

    def _secrets(self) -> list[str]:
        """Error pages often quote the path, as in "Cannot POST /hooks/abc123", and that is often the password."""
        url, options = httpx.URL(self._options.url), self._options
        target = url.raw_path.decode()
        words = re.split("[/?&= ]", " ".join([target, *options.headers.values()]))
        parts = [word for word in words if len(word) >= _SHORTEST_SECRET]
        return [target, url.path, *parts, *map(unquote, parts), options.secret or ""]


def _status_for(code: int) -> PostStatus:
    match code:
        case 413:
            return PostStatus.TOO_LARGE
        case 400 | 409 | 422:
            return PostStatus.REFUSED
        case 410:
            return PostStatus.GONE
        case 408 | 425 | 429:
            return PostStatus.UNAVAILABLE
    return PostStatus.MISCONFIGURED if code < 500 else PostStatus.UNAVAILABLE


def retry_after(header: str, now: float) -> float:
    """The seconds that a `Retry-After` asks for. It is a number of them, or a date."""
    try:
        if header.isdecimal():
            seconds = float(header)
        else:
            date = parsedate_to_datetime(header)
            seconds = date.replace(tzinfo=date.tzinfo or UTC).timestamp() - now
    except ValueError, OverflowError:
        return 0
    return min(max(seconds, 0), _LONGEST_PAUSE_ASKED)
