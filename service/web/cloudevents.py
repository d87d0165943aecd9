"""CloudEvents 1.0 over HTTP, in the binary, structured and batched modes."""

import re
from base64 import b64decode
from contextlib import suppress
from typing import Any, Final
from urllib.parse import unquote_to_bytes

from msgspec import DecodeError, json
from starlette.datastructures import Headers

from chronicle.events.decoder import EventError
from chronicle.readers.body import parse_body

_QUOTED: Final = re.compile(r'"((?:[^"\\]|\\.)*+)"')
_ESCAPED: Final = re.compile(r"\\(.)")


def from_binary_mode(headers: Headers, data: bytes) -> Any:
    """The structured form of an event whose attributes are headers. Raises EventError."""
    content_type = headers.get("content-type", "")
    if content_type.lower().startswith("application/cloudevents"):
        return _value(data, content_type)  # a structured event may repeat its attributes as headers
    envelope = {name[3:]: _attribute(name, value) for name, value in headers.items() if name[:3] == "ce-"}
    if content_type:
        envelope["datacontenttype"] = content_type
    return envelope | {"data": _value(data, content_type)} if data else envelope


def _attribute(header: str, value: str) -> str:
    if quoted := _QUOTED.fullmatch(value):
        value = _ESCAPED.sub(r"\1", quoted[1])
    try:
        return unquote_to_bytes(value.encode("latin-1")).decode()
    except UnicodeDecodeError:
        raise EventError(f"the header {header} is not percent-encoded UTF-8") from None


def _value(data: bytes, content_type: str) -> Any:
    """JSON if it is that, and otherwise text."""
    try:
        json.decode(data, type=object)
    except RecursionError:
        raise EventError("the event's data is nested too deeply") from None
    except (DecodeError, UnicodeDecodeError) as error:
        if "json" in content_type.lower():
            raise EventError(f"the event's data is not JSON: {error}") from None
        return data.decode(errors="replace")
    [wrapped] = parse_body(b'{"data":%b}' % data, "application/json")
    if isinstance(wrapped, EventError):
        raise wrapped
    return wrapped["data"]


def is_envelope(record: object) -> bool:
    return isinstance(record, dict) and "specversion" in record


def opened(envelope: dict[str, Any]) -> tuple[Any, str | None]:
    """The event, in which the fields of `data` are also at the top; and its identity."""
    for name in ("id", "source", "type"):
        if envelope.get(name) in (None, ""):
            return EventError(f"the CloudEvent has no {name}"), None
    attributes = {name: value for name, value in envelope.items() if value is not None}
    if "data_base64" in attributes and "data" not in attributes:
        with suppress(EventError, TypeError, ValueError):  # what is not JSON stays in base64
            attributes["data"] = _value(b64decode(attributes["data_base64"]), "application/json")
    data = attributes.get("data")
    identity = json.encode([envelope["source"], envelope["id"]]).decode()
    return (data | attributes if isinstance(data, dict) else attributes), identity
