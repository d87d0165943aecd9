"""Where one file has days first and another months, no one order can read the dates that rules ask for.

So each file's dates such as `03/04/2026` are handed to the rules as ISO 8601.
"""

from functools import partial
from typing import Any

from chronicle.events.dates import with_iso_dates
from chronicle.events.event import Document, Event, Row, Sheet


def rewrite_dates(events: list[Event], orders: frozenset[str]) -> None:
    """`events` were just made from one block of a source whose dates have these `orders`."""
    rewritten: Any = partial(with_iso_dates, orders=orders)
    if isinstance(first := events[0], Row):
        old = first.sheet
        sheet = Sheet(
            old.names,
            len(events),
            lambda name: rewritten(old.column(name)),
            lambda at: rewritten(old.record(at)),
        )
    for at, event in enumerate(events):
        if isinstance(event, Row):
            event.sheet = sheet
        else:
            events[at] = Document(event.type, event.time, event.seq, event.dated, rewritten(event.record()))
