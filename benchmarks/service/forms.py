"""The same events, as the bodies that clients send."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

Record = dict[str, Any]
_ids = random.Random(1)


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def _csv(records: list[Record]) -> str:
    return "".join(",".join(map(str, row)) + "\n" for row in (records[0], *map(dict.values, records)))


def _dated(record: Record) -> Record:
    return record | {"time": datetime.fromtimestamp(record["time"], UTC).isoformat()}


def _with_id(record: Record) -> Record:
    return record | {"id": _ids.randbytes(16).hex()}


def posting(body: bytes, query: str = "") -> bytes:
    head = f"POST /events{query} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


@dataclass(frozen=True)
class Form:
    text: Callable[[list[Record]], str] = lambda records: _json(records if records[1:] else records[0])
    record: Callable[[Record], Record] = dict
    query: str = ""

    def request(self, records: list[Record]) -> bytes:
        return posting(self.text(list(map(self.record, records))).encode(), self.query)


ARRAY = Form()
FORMS = {
    "iso": Form(record=_dated),
    "lines": Form(lambda records: "\n".join(map(_json, records))),
    "csv": Form(_csv),
    "ids": Form(record=_with_id, query="?id_field=id"),
}
