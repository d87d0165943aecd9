"""`chronicle peek`: how a file of events is read."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import Annotated

import msgspec
from typer import Argument, Option

from chronicle.cli.options import EventOptions, TimeUnit
from chronicle.cli.output import visible
from chronicle.events.error import EventError, counted, quoted
from chronicle.events.event import Event, Record, types_of
from chronicle.events.fields import value_at
from chronicle.events.time import UNITS, format_time
from chronicle.events.time_choice import choose
from chronicle.readers import Stream

# Fields are counted in this many events of each type.
_SAMPLE = 10_000
_MOST_TYPES = 50
_MOST_FIELDS = 40
_LONGEST_EVENT = 400


def peek(
    events: Annotated[list[str], Argument(metavar="EVENTS", help="Files of events; - is standard input.")],
    *,
    first: Annotated[int, Option(min=0, metavar="N", help="Show this many events.")] = 3,
    time_unit: Annotated[TimeUnit, Option(help="What a bare number counts.")] = TimeUnit.s,
    reading: EventOptions,
) -> None:
    """Show how a file is read: its format, time and type, its first events, and its types and fields."""
    for number, path in enumerate(events):
        stream = replace(reading, skip_bad=True).stream([path], UNITS[time_unit.value])
        for line in chain([""] * bool(number), _report(stream, first)):
            sys.stdout.buffer.write(f"{visible(line)}\n".encode())
            sys.stdout.flush()
        for note in stream.notes():
            print(f"note: {note}", file=sys.stderr)


def _report(stream: Stream, shown: int) -> Iterator[str]:
    source = stream.readers[0].source
    try:
        count = stream.count
    except EventError:
        # What the file holds helps to choose the option that the error asks for.
        with suppress(EventError, StopIteration):
            block = next(one for one in source.blocks(stream.readers[0].dialect) if one.places)
            yield f"{source.name}: {', '.join(stream.dialect.steps)}"
            yield from _listed("first records", block.records()[:shown])
        raise
    yield f"{source.name}: {', '.join(stream.dialect.steps)}"
    if not count:
        yield "no events"
        return
    first, last = (
        format_time(time, stream.decoder.unit, stream.dated) for time in (stream.earliest, stream.latest)
    )
    yield f"{counted(count, 'event')}, from {first} to {last}"
    earliest = list(islice(stream.events(), max(shown, 1)))
    yield from _origins(stream, earliest[0])
    yield from _listed("first events", [event.record() for event in earliest[:shown]])
    yield from _types(stream)


def _origins(stream: Stream, event: Event) -> Iterator[str]:
    """The fields that gave the `event` its time and its type."""
    decoder, record = stream.readers[0].decoder, event.record()
    layout = decoder.layout(record)
    names = [".".join(path) for path in layout.time]
    if layout.has_choice:
        with suppress(EventError):
            names = choose(record, layout, stream.readers[0].times.copy(), frozenset()).names
    yield f"time: {' and '.join(map(quoted, names))}"
    fields = (quoted(".".join(path)) for path in layout.types if value_at(record, path) is not None)
    yield f"type: {'from --type' if decoder.type else next(fields, 'none')}"


def _listed(title: str, records: list[object]) -> Iterator[str]:
    yield from ["", f"{title}:"] if records else []
    for record in records:
        text = msgspec.json.format(msgspec.json.encode(record, enc_hook=str), indent=0).decode()
        yield f"  {text[:_LONGEST_EVENT]}{'...' * (len(text) > _LONGEST_EVENT)}"


def _types(stream: Stream) -> Iterator[str]:
    types = stream.types
    commonest = dict(types.most_common(_MOST_TYPES))
    sampled: Counter[str] = Counter()
    fields: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for event in stream.events(frozenset(commonest)):
        for type in types_of(event.type):
            if type in commonest and sampled[type] < _SAMPLE:
                sampled[type] += 1
                fields[type].update(_names(event.record()))
    yield from ["", "types, and how many of their events have each field:"]
    for type, count in commonest.items():
        counts = [f"{name} {number:,}" for name, number in fields[type].most_common(_MOST_FIELDS)]
        yield f"  {type}: {counted(count, 'event')}" + f" (fields of the first {_SAMPLE:,})" * (
            count > _SAMPLE
        )
        yield f"    {', '.join(counts)}" + ", ..." * (len(fields[type]) > _MOST_FIELDS)
    if len(types) > _MOST_TYPES:
        yield f"  and {counted(len(types) - _MOST_TYPES, 'more type')}"


def _names(record: Record, above: str = "") -> Iterator[str]:
    """The fields that have a value, as a rule names them."""
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _names(value, f"{above}{name}.")
        elif value is not None and value != "":
            yield f"{above}{name}"
