"""Reads request bodies, within their limits."""

import asyncio
import gzip
import io
import re
import zlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Final

from fastapi import Request

from chronicle.events.decoder import Decoder, EventError
from chronicle.readers.body import AS_THEY_ARE, ParsedBody, read_body
from chronicle.readers.options import FormatOptions
from chronicle.readers.text import NOT_UTF8, rule_text

from ..refusal import Refusal
from ..settings import MAX_BODY_PAUSE, MAX_RULE_FILE, MEGABYTE

if TYPE_CHECKING:
    from ..running import Service

_GZIP: Final = b"\x1f\x8b"
_PIECE: Final = MEGABYTE
_NOTHING: Final = re.compile(rb"(\xef\xbb\xbf)?\s*+(\[\s*+]\s*+)?")
_ONLY_A_COMMENT: Final = re.compile(r"\s*+((//|#)[^\r\n]*+)?")
_CURL: Final = "with curl, use --data-binary @FILE, since -d strips line breaks"


class Body:
    """`async with Body(request, limit) as data`. Its bytes count as in flight until the block ends."""

    _in_flight: ClassVar[int] = 0

    def __init__(self, request: Request, limit: int, service: Service | None = None) -> None:
        self._request = request
        self._limit = limit
        self._held = 0
        self._allowed = (service or request.app.state.service).settings.bytes_in_flight

    async def __aenter__(self) -> bytes:
        try:
            return await self._read()
        except BaseException:
            await self.__aexit__()
            raise

    async def __aexit__(self, *error: object) -> None:
        Body._in_flight -= self._held

    async def _read(self) -> bytes:
        headers = dict(self._request.scope["headers"])
        encoding = headers.get(b"content-encoding", b"").lower()
        if encoding not in (b"", b"identity", b"gzip", b"x-gzip"):
            raise Refusal(415, f"the body is compressed with {encoding.decode('latin-1')}; use gzip")
        self._check(int(headers.get(b"content-length", 0)))
        data = await self._received()
        # A CloudEvent's data may itself be gzip.
        is_payload = b"ce-specversion" in headers and not encoding
        return await self._unzipped(data) if data.startswith(_GZIP) and not is_payload else data

    async def _received(self) -> bytes:
        pieces, more = [], True
        while more:
            try:
                async with asyncio.timeout(MAX_BODY_PAUSE):
                    message = await self._request.receive()
            except TimeoutError:
                raise Refusal(408, f"no byte of the body came for {MAX_BODY_PAUSE} s") from None
            if message["type"] != "http.request":
                raise Refusal(400, "the body was cut short")
            self._hold(len(message["body"]))
            pieces.append(message["body"])
            more = message.get("more_body", False)
        return b"".join(pieces)

    async def _unzipped(self, data: bytes) -> bytes:
        self._hold(-self._held)
        pieces = []
        try:
            with gzip.open(io.BytesIO(data)) as file:
                while piece := await asyncio.to_thread(file.read, _PIECE):
                    self._hold(len(piece))
                    pieces.append(piece)
        except (OSError, EOFError, zlib.error) as error:
            raise Refusal(400, f"the gzipped body is damaged: {error}") from None
        return b"".join(pieces)

    def _hold(self, size: int) -> None:
        self._held += size
        Body._in_flight += size
        self._check(self._held)
        if size > 0 and Body._in_flight > self._allowed:
            raise Refusal(429, "too many bytes are waiting to be stored; try again")

    def _check(self, size: int) -> None:
        if size > self._limit:
            raise Refusal(
                413, f"the body is over {self._limit // MEGABYTE} MB, decompressed; send it in parts"
            )


async def rule_file(request: Request) -> str:
    async with Body(request, MAX_RULE_FILE) as data:
        return rule_text(data)


def refuse_if_ruleless(text: str) -> None:
    """Installing such a slip would silently remove the file's rules."""
    if _ONLY_A_COMMENT.fullmatch(text):
        raise Refusal(422, f"the body holds no rule; {_CURL}")


def records_in(data: bytes, media_type: str) -> list[Any]:
    """The rows of a table, whose route has no options. Raises EventError."""
    try:
        return parsed(data, media_type, (), Decoder(), AS_THEY_ARE).records
    except EventError as error:
        raise EventError(str(error).replace(NOT_UTF8, "the text is not UTF-8")) from None


def parsed(
    data: bytes, media_type: str, fields: Sequence[str], decoder: Decoder, options: FormatOptions
) -> ParsedBody:
    """Raises EventError, also for a lone line, which would pass for the header of an empty CSV file."""
    body = read_body(data, media_type, fields, decoder, options)
    if (
        not body.is_bare_header
        or _NOTHING.fullmatch(data)
        or (media_type == "text/csv" and data.endswith(b"\n"))
    ):
        return body
    raise EventError(f"the body holds no event or row; send JSON, JSON Lines, or CSV with a header; {_CURL}")


def media_type_of(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()
