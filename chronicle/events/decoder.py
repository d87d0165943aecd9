"""Turns records into events: finds the time and the type, and says what is wrong with a bad one."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC
from typing import Any, Final, cast

from mypy_extensions import i64

from chronicle.events.error import EventError, quoted
from chronicle.events.event import Batch, Document, Event, Record
from chronicle.events.fields import Layout, value_at
from chronicle.events.shape import Place, Shape, Shaped
from chronicle.events.spelling import AmbiguousDate, TimeReader, is_time_of_day, zone_named
from chronicle.events.time import FOREVER, LIMIT, SECOND, spell
from chronicle.events.values import canonical

__all__ = ["Decoder", "EventError", "as_list", "as_record", "type_name"]

_LATEST: Final = LIMIT - 1
_MOST_LAYOUTS: Final = 1000
_YEARS: Final = frozenset([str(year) for year in range(1678, 2262)])


class Decoder:
    def __init__(
        self,
        unit: int = SECOND,
        time_field: str | Sequence[str] | None = None,
        type_field: str | None = None,
        type: str | None = None,
        time_format: str | None = None,
        timezone: str | None = None,
        id_field: str | None = None,
        year: int | str | None = None,
    ) -> None:
        if year is not None and str(year) not in _YEARS:
            raise EventError(f"a year is a number from 1678 to 2261, not {quoted(year)}")
        zone = zone_named(timezone) if timezone else UTC
        self.unit = unit
        self.time_fields = [time_field] if isinstance(time_field, str) else list(time_field or ())
        self.type_field = type_field
        self.type = type
        self.id_field = id_field
        self.times = TimeReader(unit, time_format, zone, year=None if year is None else int(year))
        self.duplicates = 0  # events left out because their id had been seen
        self._seen: set[object] = set()
        self._layouts: dict[tuple[Any, ...], Layout] = {}
        self._plain = not (time_field or type_field or type or time_format or id_field)

    def time(self, value: object) -> int:
        """Nanoseconds for any spelling of a time."""
        return self.times.read(value)[0]

    def need_year(self, who: str) -> None:
        if self.times.guesses_year:
            raise EventError(
                f"{who} needs the year, and the dates have none; give that of the first with --year"
            )

    def given_time(self, value: object) -> int:
        """Nanoseconds for a time in an option, which need not follow the events' --time-format."""
        try:
            return self.time(value)
        except EventError:
            return TimeReader(self.unit, None, self.times.zone).read(value)[0]

    def decode(
        self,
        records: Iterable[Any],
        first_seq: int = 0,
        types: frozenset[str] | None = None,
        stamp: int | None = None,
        *,
        late_before: int = -FOREVER,
        shared: bool = True,
        shape: Shape | None = None,
    ) -> Batch:
        """Number the good records from `first_seq`, and keep as events the late ones and the wanted `types`.

        A record that has no time gets the time `stamp`, if one is given. Records that are `shared` with a
        caller, who may change them afterwards, are copied. With a `shape`, all the records have it.
        """
        listed = as_list(records)
        batch = Batch()
        events: list[Event] = batch.events
        times = self.times
        unit: i64 = self.unit
        bound, plain = times.small, self._plain and shape is None
        time_place, type_place = self._places(shape)
        earliest: i64 = _LATEST
        latest: i64 = -_LATEST
        floor: i64 = min(max(late_before, -_LATEST), _LATEST)
        seq = first_seq
        for index, record in enumerate(listed):
            kind: object = None
            value: object = None
            if time_place is not None:
                kind = self.type if type_place is None else type_place.read(record)
                value = time_place.read(record)
            elif plain and type(record) is dict:
                fields: Record = record
                kind, value = fields.get("type"), fields.get("time")
            time: i64
            named = isinstance(kind, str) and len(kind) > 0
            if type(value) is int and -bound < value < bound and named:
                time, dated = value, False
                time *= unit
            elif named and value is not None and (reading := _plainly(times, value)) is not None:
                time, dated = reading
            else:
                try:
                    record = fields = as_record(record) if shape is None else shape.record(record)
                    layout = self.layout(fields)
                    if stamp is not None and not (layout.time or self.time_fields):
                        record = fields = {**fields, "time": spell(stamp, self.unit, True)}
                        time, dated, batch.stamped = stamp, True, True
                    else:
                        try:
                            time, dated = times.read(self.time_in(fields, layout))
                        except AmbiguousDate:
                            times = self.settled(listed, shape) if times is self.times else times
                            time, dated = times.read(self.time_in(fields, layout))
                    kind = self.type_in(fields, layout)
                except EventError as error:
                    batch.rejected.append((index, str(error)))
                    continue
                if layout.id is not None and self.is_duplicate(self.id(fields)):
                    continue
            if types is None or kind in types or time < floor:
                name = cast(str, kind)
                if shape is None or type(record) is dict:
                    fields = record
                    events.append(Document(name, time, seq, dated, fields.copy() if shared else fields))
                else:
                    events.append(Shaped(name, time, seq, dated, shape, record))
            batch.times.append(time)
            if dated:
                batch.dated = True
            if time < earliest:
                earliest = time
            if time > latest:
                latest = time
            seq += 1
        batch.count = seq - first_seq
        if batch.count:
            batch.earliest, batch.latest = earliest, latest
        return batch

    def _places(self, shape: Shape | None) -> tuple[Place | None, Place | None]:
        """The foremost time and type of a shape. A record that has good values there needs no other look."""
        if shape is None or self.times.format or self.id_field:
            return None, None
        layout = self.layout(shape.slots)
        type_place = Place(shape, layout.types[0]) if layout.types and not self.type else None
        return Place(shape, layout.time[0]) if len(layout.time) == 1 else None, type_place

    def layout(self, names: Iterable[Any]) -> Layout:
        """Where records with these field `names` keep their time, type and identity."""
        key = tuple(names)
        layout = self._layouts.get(key)
        if layout is None:
            if len(self._layouts) >= _MOST_LAYOUTS:
                self._layouts.clear()
            layout = self._layouts[key] = Layout(key, self.time_fields, self.type_field, self.id_field)
        return layout

    def time_in(self, record: Record, layout: Layout) -> object:
        """The record's time as it is spelt there."""
        if len(layout.time) > 1:
            parts = [value_at(record, path) for path in layout.time]
            if all([part is not None for part in parts]):
                return " ".join([str(part) for part in parts])
        elif layout.time:
            value = value_at(record, layout.time[0])
            if layout.date is not None and is_time_of_day(value):
                return f"{value_at(record, layout.date) or ''} {value}"
            if value is not None or (value := value_at(record, layout.end)) is not None:
                return value
        raise layout.no_time()

    def type_in(self, record: Record, layout: Layout) -> str:
        if self.type:
            return self.type
        for path in layout.types:
            if (name := type_name(value_at(record, path))) is not None:
                return name
        raise layout.no_type()

    def id(self, record: Record) -> object:
        """The canonical value of the record's id field, or None."""
        return canonical(value_at(record, self.layout(record).id))

    def ids(self, records: list[Any], shape: Shape | None = None) -> list[object]:
        """The same for each of many. What is no record has no id."""
        if shape is not None and "." not in (self.id_field or ""):
            if (path := self.layout(shape.slots).id) is None:
                return [None] * len(records)
            place = Place(shape, path)
            return [canonical(place.read(record)) for record in records]
        return [self.id(record) if isinstance(record, dict) else None for record in _as_dicts(records, shape)]

    def is_duplicate(self, id: object) -> bool:
        """Whether an event with this `id` came before. From now on, one has."""
        key = canonical(id)
        if key in self._seen:
            self.duplicates += 1
            return True
        if key is not None:
            self._seen.add(key)
        return False

    def settled(self, records: Iterable[Any], shape: Shape | None = None) -> TimeReader:
        """A reader of times that knows what these records show about the order of day and month."""
        times = TimeReader(self.unit, self.times.format, self.times.zone, self.times.orders, self.times.year)
        for record in _as_dicts(records, shape):
            try:
                fields = as_record(record)
                times = times.settled_by(self.time_in(fields, self.layout(fields)))
            except EventError:
                continue  # decoding reports it
        return times


def _plainly(times: TimeReader, value: object) -> tuple[int, bool] | None:
    """None for a time that only other fields or other records can settle, or a bad one."""
    try:
        return times.read(value)
    except EventError:
        return None


def type_name(value: object) -> str | None:
    """The type that a field's value names, if it can name one."""
    if isinstance(value, str):
        return value or None
    name = canonical(value)
    return None if name is None or isinstance(name, tuple) else str(name)


def as_list(records: Iterable[Any]) -> list[Any]:
    """The records as they are when yielded: a generator may fill one dict again and again."""
    if isinstance(records, list):
        return records
    if isinstance(records, Mapping):
        return [records]
    return [record.copy() if type(record) is dict else record for record in records]


def _as_dicts(records: Iterable[Any], shape: Shape | None) -> Iterable[Any]:
    return records if shape is None else [shape.record(record) for record in records]


def as_record(record: object) -> Record:
    if type(record) is dict:
        return record
    if isinstance(record, EventError):  # a reader's word on a line that it could not parse
        raise EventError(str(record))
    if isinstance(record, Mapping):
        return dict(record)
    raise EventError(f"an event is an object with a type and a time, not {quoted(record)}")
