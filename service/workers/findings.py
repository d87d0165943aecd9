"""Turns the engine's results into what is stored and announced."""

from typing import Any, Final

from msgspec import json

from chronicle.engine import Result, StateInterval
from chronicle.events.time import to_column

from ..store.output import Finding, searchable


def record_of(result: Result, id: str | None = None) -> dict[str, Any]:
    record = result.record()
    record["id"] = id or result.identity()
    if not isinstance(result, StateInterval):
        record["event_seqs"] = result.event_seqs
    return record


def finding_of(result: Result, position: int, id: str, space: int, key: str) -> Finding:
    record, instant = record_of(result, id), to_column(result.instant)
    text = json.encode(record)
    if isinstance(result, StateInterval):
        kind: Final = "started" if result.ended is None else "ended"
        began = to_column(result.began)
        return Finding(kind, result.name, instant, began, position, id, None, text, space, key)
    bindings, arrival = searchable(record["bindings"]), max(record["event_seqs"], default=0)
    return Finding(
        "recognized", result.name, instant, None, position, id, bindings, text, space, key, arrival
    )
