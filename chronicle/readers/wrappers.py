"""JSON that wraps its events in a list, as CloudTrail, Telegraf, Azure, Elasticsearch and OCEL 2 do.

An input's first record shows whether its records are events or wrappers.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import msgspec

from chronicle.events.decoder import Decoder
from chronicle.events.error import EventError, quoted
from chronicle.events.event import Record
from chronicle.readers.block import BadFile, Dialect, Documents, RecordBlock

# As the path of the records, this says that each object is itself an event.
ITSELF = "."

_USUAL = {"Records", "records", "metrics", "hits.hits", "events"}
_OTLP = {"resourceLogs", "resourceMetrics"}
_DEEPEST = 4
_TIME_WORD = re.compile(r"(?i:time|(?<![a-z])date)|Date|_at$|[a-z]At$")
_RECORDS_A_BLOCK = 1 << 13

Opener = Callable[[Record], list[Any]]


def unwrapped(blocks: Iterable[RecordBlock], dialect: Dialect) -> Iterator[RecordBlock]:
    blocks = iter(blocks)
    for block in blocks:
        if not block.places:
            yield block
            continue
        try:
            opener = _opener(block.first(), dialect, len(block.places) == 1)
        except EventError as error:
            raise BadFile(str(error), block.places[0]) from None
        for one in chain([block], blocks):
            yield from [one] if opener is None else opened(one.entries(), partial(_if_object, opener))


def may_wrap(record: Record, decoder: Decoder, is_alone: bool) -> bool:
    """False if `unwrapped` would leave such a first record as it is, and have nothing to note."""
    notes: list[str] = []
    try:
        is_known = _is_hit(record, decoder) or not _OTLP.isdisjoint(record)
        return is_known or bool(_only_path(record, decoder, notes, is_alone) or notes)
    except EventError:
        return True


def opened(wrappers: Iterable[tuple[int, Any]], opener: Callable[[Any], list[Any]]) -> Iterator[Documents]:
    """The events of `wrappers`, each in the place of its own. An EventError stands for a bad row."""
    block = Documents([], places := list[int]())
    for place, wrapper in wrappers:
        try:
            if isinstance(wrapper, EventError):
                raise EventError(str(wrapper))
            block.values += opener(wrapper)
            places += [place] * (len(block.values) - len(places))
        except BadFile as error:
            raise BadFile(str(error), place) from None
        except EventError as error:
            block.bad.append((place, str(error)))
        if len(places) >= _RECORDS_A_BLOCK:
            yield block
            block = Documents([], places := [])
    yield block


def _if_object(opener: Opener, record: object) -> list[Any]:
    return opener(record) if isinstance(record, dict) else [record]


def _opener(first: object, dialect: Dialect, is_alone: bool) -> Opener | None:
    """What takes the events out of records such as `first`. None if it is an event itself."""
    decoder = dialect.decoder
    if not isinstance(first, dict) or decoder is None or dialect.records == ITSELF:
        return None
    if not dialect.records and not _OTLP.isdisjoint(first):
        from chronicle.readers import otlp

        dialect.steps["OTLP"] = None
        return lambda request: otlp.events_in(msgspec.json.encode(request), dialect)
    if not dialect.records and _is_hit(first, decoder):
        dialect.steps["the events in '_source'"] = None
        return lambda record: [_hit(record)]
    path = dialect.records or _only_path(first, decoder, dialect.notes, is_alone)
    if path is None:
        return None
    opener = partial(_events_at, path, dialect, decoder)
    # A path that the first record lacks is a slip, and no bad row.
    _list_at(path, first)
    dialect.steps[f"the events in {quoted(path)}"] = None
    return opener


def _only_path(record: Record, decoder: Decoder, notes: list[str], is_alone: bool) -> str | None:
    """The path of the one list that can be meant, or None for an event. Raises EventError if that is in doubt."""
    if "specversion" in record or not (lists := dict(_lists(record))):
        return None
    firsts = {path: _hit(items[0]) for path, items in lists.items() if items}
    timed = [path for path, item in firsts.items() if _has_time(item, decoder)]
    has_time, has_type = _has_time(record, decoder), _has_type(record, decoder)
    if has_time and has_type:
        timed = timed if is_alone else []
        for path in [path for path in timed if len(lists[path]) > 1 and _has_type(firsts[path], decoder)][:1]:
            notes.append(
                f"this was read as one event; if the events are in its list, say --records {quoted(path)}"
            )
        return None
    names_type = bool(decoder.layout(record).types)
    if not (timed or has_time or names_type):
        timed = [path for path, item in firsts.items() if any(map(_TIME_WORD.search, item))]
        timed = timed or [path for path in lists if path in _USUAL and not lists[path]][:1]
    if len(timed) == 1 and not names_type:
        if timed[0] not in _USUAL:
            notes.append(f"the events were taken from {quoted(timed[0])}; --records names another list")
        return timed[0]
    if timed or (firsts and not has_time and not has_type):
        paths = " or ".join(map(quoted, (timed or list(firsts))[:5]))
        raise EventError(
            f"this JSON may wrap its events; name their list with --records {paths}, "
            f"or say --records {ITSELF!r} if the object is itself an event"
        )
    return None


def _lists(record: Record, above: str = "", depth: int = 1) -> Iterator[tuple[str, list[Any]]]:
    """The lists that may hold events, with their paths."""
    for name, value in record.items():
        if type(value) is list and (type(value[0]) is dict if value else f"{above}{name}" in _USUAL):
            yield f"{above}{name}", value
        elif type(value) is dict and depth < _DEEPEST:
            yield from _lists(value, f"{above}{name}.", depth + 1)


def _list_at(path: str, record: Record) -> list[Any]:
    value: Any = record
    rest = path
    while isinstance(value, dict) and rest not in value and "." in rest:
        name, _, rest = rest.partition(".")
        value = value.get(name)
    if not isinstance(items := value.get(rest) if isinstance(value, dict) else None, list):
        others = ", ".join(quoted(path) for path, _ in list(_lists(record))[:5])
        raise EventError(
            f"there is no list at {quoted(path)}" + f"; --records may name {others}" * bool(others)
        )
    return items


def _events_at(path: str, dialect: Dialect, decoder: Decoder, wrapper: Record) -> list[Any]:
    items = _list_at(path, wrapper)
    objects = [item for item in items if type(item) is dict]
    events = _opened_items(objects, wrapper, decoder) if objects else []
    if kept := {name: wrapper[name] for name in dialect.keep if name in wrapper}:
        dialect.check_unpacked(len(msgspec.json.encode(kept)) * len(events))
        events = [kept | event for event in events]
    if len(events) == len(items):
        return events
    # The other items become bad rows in their places.
    each = iter(events)
    return [next(each) if type(item) is dict else item for item in items]


def _opened_items(items: list[Record], wrapper: Record, decoder: Decoder) -> list[Record]:
    """The events, with a `time` and a `type` where a well-known producer calls them otherwise."""
    if "_source" in items[0]:
        items = list(map(_hit, items))
    elif "objectTypes" in wrapper:
        items = list(map(_ocel_event, items))
    usual = {} if _has_time(items[0], decoder) else {"eventTime": "time"}
    if not _has_type(items[0], decoder):
        usual |= dict.fromkeys(["eventName", "operationName"] + ["name"] * ("fields" in items[0]), "type")
    for name, own in usual.items():
        if name in items[0]:
            items = [{own: item.get(name), **item} for item in items]
    return items


def _is_hit(record: Record, decoder: Decoder) -> bool:
    """Whether it is a document as Elasticsearch gives it out."""
    return isinstance(record.get("_source"), dict) and not _has_time(record, decoder)


def _hit(item: Record) -> Record:
    if not isinstance(source := item.get("_source"), dict):
        return item
    return source | {name: item[name] for name in ("_id", "_index") if name in item}


def _ocel_event(item: Record) -> Record:
    """Its attributes become fields."""
    attributes = item.get("attributes")
    if not isinstance(attributes, list) or not all(type(one) is dict and "name" in one for one in attributes):
        return item
    own = {name: value for name, value in item.items() if name != "attributes"}
    return with_attributes(own, {str(one["name"]): one.get("value") for one in attributes})


def with_attributes(own: Record, attributes: Record) -> Record:
    """An attribute that has the name of one of the event's `own` fields is `attributes.NAME`."""
    event = own | attributes
    if len(event) == len(own) + len(attributes):
        return event
    return own | {f"attributes.{name}" if name in own else name: value for name, value in attributes.items()}


def _has_time(record: Record, decoder: Decoder) -> bool:
    return bool(decoder.for_fields(tuple(record)).layout(record).time)


def _has_type(record: Record, decoder: Decoder) -> bool:
    return bool(decoder.type or decoder.layout(record).types)
