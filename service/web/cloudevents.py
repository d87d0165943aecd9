"""CloudEvents 1.0 over HTTP, in the binary, structured and batched modes."""

import re
from base64 import b64decode, b64encode
from contextlib import suppress
from email.message import Message
from typing import Any, Final
from urllib.parse import unquote_to_bytes

from msgspec import Raw, json
from starlette.datastructures import Headers

from chronicle.events.decoder import EventError
from chronicle.events.fields import TIME_FIELDS
from chronicle.readers.json_records import parse_strict
from chronicle.readers.nesting import TOO_DEEP

_QUOTED: Final = re.compile(r'"((?:[^"\\]|\\.)*+)"')
_ESCAPED: Final = re.compile(r"\\(.)")
_CHARSETS: Final = re.compile(r"utf-?(8|16|32)(-?[bl]e)?|(us-)?ascii|iso-8859-\d+|latin-?1|windows-125\d")
# Content types that say nothing. The second is what curl sends by default.
_UNDECLARED: Final = ("", "application/x-www-form-urlencoded")


class _Binary(ValueError):
    """The data is neither JSON nor text."""


def from_binary_mode(headers: Headers, data: bytes) -> Any:
    """The structured form of an event whose attributes are headers. Raises EventError."""
    content_type = headers.get("content-type", "")
    if content_type.lower().startswith("application/cloudevents"):
        # A structured event may repeat its attributes as headers.
        return _json(data)
    envelope = {name[3:]: _attribute(name, value) for name, value in headers.items() if name[:3] == "ce-"}
    if content_type:
        envelope["datacontenttype"] = content_type
    if data:
        try:
            envelope["data"] = _value(data, content_type)
        except _Binary:
            envelope["data_base64"] = b64encode(data).decode()
    return envelope


def _attribute(header: str, value: str) -> str:
    if quoted := _QUOTED.fullmatch(value):
        value = _ESCAPED.sub(r"\1", quoted[1])
    try:
        return unquote_to_bytes(value.encode("latin-1")).decode()
    except UnicodeDecodeError:
        raise EventError(f"the header {header} is not percent-encoded UTF-8") from None


def _value(data: bytes, content_type: str) -> Any:
    """JSON or text, as the content type says. Raises EventError for bad JSON; for binary data, `_Binary`."""
    media_type = content_type.partition(";")[0].strip().lower()
    if media_type.endswith(("/json", "+json")):
        return _json(data)
    if media_type in _UNDECLARED:
        with suppress(EventError):
            return _json(data)
    header = Message()
    header["content-type"] = content_type
    charset = header.get_content_charset()
    textual = (
        media_type in _UNDECLARED or media_type.startswith("text/") or media_type.endswith(("/xml", "+xml"))
    )
    if (textual and not charset) or _CHARSETS.fullmatch(charset or ""):
        with suppress(UnicodeError, LookupError):
            return data.decode(charset or "utf-8")
    raise _Binary


def _json(data: bytes) -> Any:
    try:
        # Inside the event, the data is one level deeper.
        return parse_strict(b"[%b]" % json.decode(data, type=Raw))[0]
    except RecursionError:
        raise EventError(TOO_DEEP) from None
    except ValueError as error:
        raise EventError(f"the event's data is not JSON: {error}") from None


def is_envelope(record: object) -> bool:
    return isinstance(record, dict) and "specversion" in record


def opened(envelope: dict[str, Any]) -> tuple[Any, str | None]:
    """The event, in which the fields of `data` are also at the top; and its identity."""
    for name in ("id", "source", "type"):
        if envelope.get(name) in (None, ""):
            return EventError(f"the CloudEvent has no {name}"), None
    attributes = {name: value for name, value in envelope.items() if value is not None}
    if "data_base64" in attributes and "data" not in attributes:
        content_type = str(attributes.get("datacontenttype", "application/json"))
        # Data that is neither JSON nor text stays in base64.
        with suppress(EventError, TypeError, ValueError):
            attributes["data"] = _value(b64decode(attributes["data_base64"]), content_type)
    data = attributes.get("data")
    fields = data if isinstance(data, dict) else {}
    if "time" not in attributes:
        # At the top, one of these would be taken for the event's time. They can still be read under `data`.
        fields = {name: value for name, value in fields.items() if name.strip().casefold() not in TIME_FIELDS}
    identity = json.encode([envelope["source"], envelope["id"]]).decode()
    return fields | attributes, identity
