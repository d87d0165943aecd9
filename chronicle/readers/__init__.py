"""Turns files, tables and request bodies into records, and puts the events of files in order of time.

    inputs -> formats -> one module a format -> wrappers, unpivot -> blocks of records
           -> stream (sorted) or live (as they come)

`body` takes a request's bytes through the same formats. `objects` is its short cut for batches of JSON.

What must stay true:

- Only `text` decodes an input's bytes, and only `json_records` says what JSON is accepted.
- A short cut gives what the plain path gives, or declines. The short cuts are `objects`, `stream.skimming`,
  `stream.times`, `xes_columns`, and Arrow's parser in `delimited`. Tests compare each with the plain path.
- No row is lost silently: it becomes a record, or a bad row that has a line and a cause.
- A file may be larger than memory.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from chronicle.readers.inputs import read_records
    from chronicle.readers.stream import Stream

__all__ = ["Stream", "read_records"]

_HOMES = {"Stream": "stream", "read_records": "inputs"}


def __getattr__(name: str) -> Any:
    """Import on first use, since Arrow is slow to load and not every format needs it."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
