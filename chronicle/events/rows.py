"""The loops that turn columns into events. They are apart from the readers so that they can be compiled."""

from typing import Any

from chronicle.events.event import Document, Event, Parse, Record, Row, Sheet


def looked_up(values: list[Any], codes: list[int]) -> list[Any]:
    return [values[code] for code in codes]


def rows_of(sheet: Sheet, types: list[str], times: list[int], first_seq: int, dated: bool) -> list[Event]:
    return [Row(types[i], times[i], first_seq + i, dated, sheet, i) for i in range(len(times))]


def documents_of(
    records: list[Record], types: list[str], times: list[int], first_seq: int, dated: bool
) -> list[Event]:
    return [Document(types[i], times[i], first_seq + i, dated, records[i]) for i in range(len(times))]


def lines_of(
    texts: list[bytes], parse: Parse, types: list[str], times: list[int], first_seq: int, dated: bool
) -> list[Event]:
    events: list[Event] = []
    for i in range(len(times)):
        event = Document(types[i], times[i], first_seq + i, dated, None)
        event.keep_as(texts[i], parse)
        events.append(event)
    return events


def records_of(names: list[str], columns: list[list[Any]], size: int) -> list[Record]:
    """Empty cells are left out."""
    records: list[Record] = [{} for _ in range(size)]
    for name, column in zip(names, columns, strict=True):
        for index in range(size):
            if (value := column[index]) is not None:
                records[index][name] = value
    return records


def field_of(records: list[Record], name: str) -> list[Any]:
    return [record.get(name) for record in records]
