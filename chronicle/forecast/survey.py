"""Chooses, from the first events of a history, the fields and types that a model may use."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise
from random import Random
from typing import Any, Final

from chronicle.engine.inspect import NameReader, Outline, Source, field_names
from chronicle.events.decoder import Decoder
from chronicle.events.error import EventError, quoted
from chronicle.events.event import Event
from chronicle.events.values import number

_MOST_SOURCES: Final = 50
_MOST_TYPES: Final = 20
# A number that more types of event have is taken to mean the same in all of them.
_FEW_TYPES: Final = 8
_SAMPLE: Final = 5000
# The events that have a field, in order of time, each with its value.
Cells = dict[Event, Any]


def survey(events: list[Event], decoder: Decoder, ignore: Collection[str]) -> Outline:
    names = field_names(events, decoder)
    for name in set(ignore) - set(names) if events else ():
        raise EventError(f"there is no field {quoted(name)} to ignore; there are {', '.join(names[:20])}")
    chosen = sorted(Random(0).sample(range(len(events)), min(_SAMPLE, len(events))))
    sample = [events[at] for at in chosen]
    columns = {
        name: _cells(name, sample) for name in [name for name in names if name not in ignore][:_MOST_SOURCES]
    }
    texts = {name: cells for name, cells in columns.items() if _is_text(cells)}
    sources = [source for name, cells in columns.items() for source in _sources(name, cells, texts)]
    types = Counter(event.type for event in events).most_common(_MOST_TYPES)
    return Outline(sources[:_MOST_SOURCES], [type for type, _ in types if len(types) > 1])


def _cells(name: str, events: list[Event]) -> Cells:
    read = NameReader(name).read
    return {event: value for event in events if (value := read(event)) is not None}


def _numbers(cells: Cells) -> dict[Event, float]:
    numbers: Cells = {event: number(value) for event, value in cells.items()}
    return {event: float(one) for event, one in numbers.items() if one is not None and abs(one) < 1e100}


def _is_text(cells: Cells) -> bool:
    return len(_numbers(cells)) < 0.8 * len(cells)


def _sources(name: str, cells: Cells, texts: dict[str, Cells]) -> Iterator[Source]:
    """`value` is an attribute's value, so it means something else in each type."""
    by_type: dict[str | None, Cells] = defaultdict(dict)
    for event, value in cells.items():
        by_type[event.type][event] = value
    if name != "value" and (name in texts or not 1 < len(by_type) <= _FEW_TYPES):
        by_type = {None: cells}
    for type, own in by_type.items():
        if _is_text(own):
            # Names that never recur, such as ids, tell nothing.
            yield from [Source(name, False, type)] * (
                len(set(own.values())) < 0.9 * len(own) or len(own) < 30
            )
        elif own and not _is_counter(numbers := _numbers(own)):
            yield Source(name, True, type)
            yield from (Source(name, True, type, where) for where in _sensors(numbers, texts))


def _is_counter(numbers: dict[Event, float]) -> bool:
    """Whether it only grows with time, as a row number or a second clock does."""
    changes = [later - earlier for earlier, later in pairwise(numbers.values())]
    return sum(change > 0 for change in changes) > 50 * (1 + sum(change < 0 for change in changes))


def _sensors(numbers: dict[Event, float], texts: dict[str, Cells]) -> list[tuple[str, str]]:
    """In a long table another field says what is measured, and so explains nearly all of the number's scatter."""
    whole = _scatter(numbers.values())
    for name, cells in texts.items():
        groups = defaultdict(list)
        for event, value in numbers.items():
            groups[cells.get(event)].append(value)
        if (
            len(groups) <= min(_MOST_TYPES, len(numbers) / 10)
            and sum(map(_scatter, groups.values())) < whole / 5
        ):
            return [(name, value) for value in groups if isinstance(value, str)]
    return []


def _scatter(numbers: Iterable[float]) -> float:
    values = list(numbers)
    mean = sum(values) / len(values)
    return sum((value - mean) ** 2 for value in values)
