"""One attempt to post a message, and what the receiver's answer means."""

import asyncio
import re
import time
from datetime import UTC
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Final, NamedTuple
from urllib.parse import unquote

import httpx

from . import signing, slack
from .webhooks import Webhook

_TIMEOUT: Final = 30  # seconds; Standard Webhooks asks for 15 to 30
_LONGEST_PAUSE_ASKED: Final = 3600
_ANSWER_KEPT: Final = 8192  # bytes
_LONGEST_REASON: Final = 200  # characters
_SHORTEST_SECRET: Final = 6  # shorter parts of a URL, such as "v1" or "hook", are left in a reason


class PostStatus(Enum):
    TAKEN = auto()
    TOO_LARGE = auto()
    REFUSED = auto()  # this message will never be taken, but others may be
    GONE = auto()  # the receiver wants no more messages
    MISCONFIGURED = auto()  # the address or the credentials are wrong, so any other message would fail too
    UNAVAILABLE = auto()  # it is likely to pass by itself


class PostResult(NamedTuple):
    status: PostStatus
    reason: str = ""
    pause: float = 0  # the seconds that the receiver asked for


async def post(client: httpx.AsyncClient, webhook: Webhook, secret: str, id: str, body: bytes) -> PostResult:
    headers = {
        "content-type": "application/json",
        "accept-encoding": "identity",  # the answer is read raw, so that it cannot unpack to any size
        **signing.headers(signing.signing_key(secret), id, body),
    }
    answer = b""
    try:
        async with (
            asyncio.timeout(_TIMEOUT),
            client.stream("POST", webhook.url, content=body, headers=headers) as response,
        ):
            async for chunk in response.aiter_raw():  # to the end, so that the connection can be used again
                answer += chunk[: _ANSWER_KEPT - len(answer)]
    except (httpx.HTTPError, TimeoutError) as error:
        return PostResult(PostStatus.UNAVAILABLE, type(error).__name__)
    if response.is_success:
        return PostResult(PostStatus.TAKEN)
    code, text = response.status_code, " ".join(answer.decode(errors="replace").split())
    status = (
        PostStatus.MISCONFIGURED
        if webhook.slack and code == 400 and text in slack.SETUP_ERRORS
        else _status_for(code)
    )
    said = _without_secrets(text, webhook.url, secret)[:_LONGEST_REASON]
    reason = f"status {code}: {said}" if said else f"status {code}"
    return PostResult(status, reason, retry_after(response.headers.get("retry-after", ""), time.time()))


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


def _without_secrets(text: str, url: httpx.URL, secret: str) -> str:
    """Error pages often quote the path, as in "Cannot POST /hooks/abc123", and that is often the password."""
    target = url.raw_path.decode()
    parts = [part for part in re.split("[/?&=]", target) if len(part) >= _SHORTEST_SECRET]
    hidden = {target, url.path, *parts, *map(unquote, parts), url.password, secret} - {"", "/"}
    for word in sorted(hidden, key=len, reverse=True):
        text = text.replace(word, "***")
    return text
