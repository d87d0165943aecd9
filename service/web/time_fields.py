"""Rewrites the fields that rules read as times, such as `start`, into a standard format.

What `03/04/2026` means depends on the request's options and on its other rows. Both are gone by the time that a
rule reads the field, so the value is made unambiguous before it is stored.
"""

from contextlib import suppress
from itertools import chain
from typing import Any

from chronicle.events.dates import is_in_digits
from chronicle.events.decoder import Decoder, EventError
from chronicle.events.shape import Shape
from chronicle.events.time import format_time
from chronicle.events.time_choice import choose


def any_in_digits(records: list[Any], shape: Shape | None, fields: set[str]) -> bool:
    """Whether one of `fields` holds a date such as 03/04/2026, which takes the other rows to read."""
    if shape is None:
        records = [record for record in records if isinstance(record, dict)]
    names = shape.slots.keys() if shape else set(chain.from_iterable(records))
    for field in fields:
        if (top := field if field in names else field.partition(".")[0]) in names:
            values = (shape.get(record, top) if shape else record.get(top) for record in records)
            if top != field:
                holders = (_holder({top: value}, field) for value in values)
                values = (holder.get(name) for holder, name in holders)
            if any(map(is_in_digits, values)):
                return True
    return False


def rewrite(records: list[Any], fields: set[str], sender: Decoder, service: Decoder) -> None:
    """Change each value that the `service` would not read as the `sender` means it."""
    for record in (record for record in records if isinstance(record, dict)):
        for field in fields:
            holder, name = _holder(record, field)
            if name in holder and not _is_own_time(field, record, sender):
                with suppress(EventError):
                    time, dated = sender.dated_time(holder[name])
                    if not _is_read_as(time, holder[name], service):
                        holder[name] = format_time(time, service.unit, dated)


def _holder(record: Any, field: str) -> tuple[dict[str, Any], str]:
    """The object that has a dotted `field`, and the field's name in it."""
    while isinstance(record, dict) and field not in record and "." in field:
        outer, _, field = field.partition(".")
        record = record.get(outer)
    return record if isinstance(record, dict) else {}, field


def _is_own_time(field: str, record: dict[str, Any], decoder: Decoder) -> bool:
    """The event's own time is still to be decoded, under the request's options."""
    layout = decoder.layout(record)
    if field not in map(".".join, layout.time):
        return False
    try:
        return not layout.has_choice or field in choose(record, layout, decoder.times, frozenset()).names
    except EventError:
        return True


def _is_read_as(time: int, value: object, decoder: Decoder) -> bool:
    try:
        return decoder.time(value) == time
    except EventError:
        return False
