"""Turns records into events: finds the time and the type, and says what is wrong with a bad one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC
from typing import Any, Final, cast

from mypy_extensions import i64

from chronicle.events.dates import ORDERS, orders_shown
from chronicle.events.error import EventError, check_not_junk, quoted
from chronicle.events.event import TYPE_SEPARATOR, Batch, Document, Event, Record, is_wanted
from chronicle.events.fields import XES_TIME, XES_TYPE, FieldLayout, path_of, value_at
from chronicle.events.repeated_hour import RepeatedHour
from chronicle.events.shape import Shape, SlotReader
from chronicle.events.time import FOREVER, LIMIT, SECOND, format_time
from chronicle.events.time_choice import RECENT, SAMPLE, TimeFieldSurvey, choose, joined, no_full_time
from chronicle.events.time_reader import AmbiguousDate, TimeReader, doubts_on_numbers, zone_named
from chronicle.events.values import canonical

__all__ = ["Decoder", "EventError", "as_list", "as_record", "type_name"]

_LATEST: Final = LIMIT - 1
_MOST_LAYOUTS: Final = 1000
_YEARS: Final = frozenset([str(year) for year in range(1678, 2262)])


class Decoder:
    """The calls of `decode` continue one source, so what earlier records showed helps to read later ones."""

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
        # How many events were left out because their id had been seen.
        self.duplicates = 0
        # Gives the orders of day and month that the input shows. It is asked only when a rule meets such a date.
        self.find_orders: Callable[[], frozenset[str]] | None = None
        # The error for the first date that a rule asked for, and whose day and month could not be told apart.
        self._unread_date = ""
        self._stateless = False
        self._seen: set[object] = set()
        self._layouts: dict[tuple[Any, ...], FieldLayout] = {}
        self._plain = not (time_field or type_field or type or self.times.pattern or id_field)
        # `time`, and the names seen beside it that cannot hold a time themselves.
        self._plain_names: set[Any] = set()
        self._durations: frozenset[str] = frozenset()
        self._hour = RepeatedHour()
        # The latest records, kept until their dates have been searched for the order of day and month.
        self._unsearched: list[Any] = []

    def stateless(self) -> Decoder:
        """A copy that takes each call of `decode` as a whole file, and raises EventError for a file of junk.

        It reads the same records the same way every time, as a replay needs.
        """
        other = self.copy()
        other._stateless = True
        return other

    def copy(self, time_fields: Sequence[str] | None = None) -> Decoder:
        """One with the same options for another source. The two share the ids that they have seen."""
        fields = self.time_fields if time_fields is None else time_fields
        other = Decoder(
            self.unit,
            fields,
            self.type_field,
            self.type,
            self.times.format,
            id_field=self.id_field,
        )
        other.times, other._seen, other._stateless = self.times.copy(), self._seen, self._stateless
        other.times.counts_years = self.times.counts_years
        return other

    def for_fields(self, names: Sequence[Any]) -> Decoder:
        """For one of several files, which may call its time otherwise: it keeps the time fields in `names`."""
        if not self.time_fields or self.layout(names).time:
            return self
        parts = [part.strip() for name in self.time_fields for part in name.split(",")]
        own = self.copy([part for part in parts if path_of(part, names)])
        own.times = self.times
        return own if own.layout(names).time else self

    def time(self, value: object) -> int:
        """Nanoseconds for a time in any format, such as that in a field which a rule reads."""
        return self.dated_time(value)[0]

    def dated_time(self, value: object) -> tuple[int, bool]:
        """The same, and whether `value` is a date rather than a number."""
        try:
            return self.times.read(value)
        except AmbiguousDate:
            self._learn_orders()
        except EventError:
            # The format is that of the events' own times. A date in another field may be written otherwise.
            if (
                self.times.pattern
                and (reading := _plainly(self.times.without_pattern(), value))
                and reading[1]
            ):
                return reading
            raise
        try:
            return self.times.read(value)
        except AmbiguousDate as error:
            self._unread_date = self._unread_date or str(error)
            raise

    def notes(self) -> list[str]:
        """What the user should know about the times read so far."""
        unread = [f"a rule could not read a date: {self._unread_date}"] if self._unread_date else []
        return unread + self._hour.notes()

    def _learn_orders(self) -> None:
        find, self.find_orders = self.find_orders, None
        if find is not None:
            self.times = self.times.narrowed(find())
        elif self._unsearched:
            self.times, self._unsearched = self.settled(self._unsearched), []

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
        # As in a file, January after December is in the next year.
        if self._stateless and times.lacks_year:
            times = times.copy()
            times.counts_years = True
        unit: i64 = times.number_unit
        bound, is_epoch, plain = times.small, times.is_epoch, self._plain and shape is None
        time_slot, type_slot = self._slots(shape)
        survey = self._survey_of(listed, shape)
        durations = self._durations if survey is None else survey.durations
        is_only_time = shape is not None and not self.layout(shape.slots).has_choice
        # Whether `time` is the only likely field in the first records.
        starts_plain = shape is None and survey is None and not durations
        plain_names = set() if durations else self._plain_names
        # The first likely field is known not to be the time, and failing to read it is slow.
        if survey is not None and survey.passes_first:
            plain, time_slot = False, None
        hour = RepeatedHour() if self._stateless else self._hour
        # Whether clocks may go back, so that an hour repeats.
        is_local = times.zone.utcoffset(None) is None or bool(times.repeated_days)
        is_settled = False
        recent: i64 = RECENT
        earliest: i64 = _LATEST
        latest: i64 = -_LATEST
        floor: i64 = min(max(late_before, -_LATEST), _LATEST)
        seq = first_seq
        for index, record in enumerate(listed):
            # 1. Try the usual fields, which is enough for nearly every record.
            kind: object = None
            value: object = None
            if time_slot is not None:
                kind = self.type if type_slot is None else type_slot.read(record)
                value = time_slot.read(record)
            elif plain and type(record) is dict:
                fields: Record = record
                if starts_plain or (XES_TYPE not in fields and XES_TIME not in fields):
                    kind, value = fields.get("type"), fields.get("time")
            time: i64 = 0
            dated = is_read = False
            if isinstance(kind, str) and len(kind) > 0:
                if type(value) is int and -bound < value < bound:
                    time, dated, is_read = value, is_epoch, True
                    time *= unit
                    times.overlap = 0
                elif value is not None and (reading := _plainly(times, value)) is not None:
                    time, dated = reading
                    is_read = True
            # Anything but a full time may have to yield to another field, unless all times so far were small.
            if is_read and not is_only_time and not (starts_plain and latest < recent):
                is_full = time >= recent and (
                    ":" in value if isinstance(value, str) else is_epoch or not dated
                )
                is_read = is_full or (shape is None and plain_names.issuperset(record))
            # 2. Otherwise look at all the record's fields, and reject it if they give no time or type.
            if not is_read:
                try:
                    record = fields = as_record(record) if shape is None else shape.record(record)
                    layout = self.layout(fields)
                    if stamp is not None and not (layout.time or self.time_fields):
                        record = fields = {**fields, "time": format_time(stamp, self.unit, True)}
                        time, dated, batch.stamped, times.overlap = stamp, True, True, 0
                    else:
                        try:
                            time, dated = self.time_in(fields, layout, times, durations)
                        except AmbiguousDate:
                            if not is_settled:
                                times, is_settled = self.settled(listed, shape), True
                            time, dated = self.time_in(fields, layout, times, durations)
                    kind = self.type_in(fields, layout)
                except EventError as error:
                    batch.rejected.append((index, str(error)))
                    if isinstance(error, AmbiguousDate) and batch.ambiguous is None:
                        batch.ambiguous = batch.rejected[-1]
                    if self._stateless:
                        check_not_junk(len(batch.rejected), seq - first_seq, batch.rejected[0][1])
                    continue
                if layout.id is not None and self.is_duplicate(self.id(fields)):
                    continue
            if is_local or times.overlap:
                time, is_local = hour.resolve(time, times.overlap), True
            # 3. Count every event, but make an object only of those that are wanted or late.
            name = cast(str, kind)
            if types is None or name in types or time < floor or (not is_read and is_wanted(name, types)):
                fields = record if shape is None or type(record) is dict else shape.record(record)
                events.append(Document(name, time, seq, dated, fields.copy() if shared else fields))
            batch.times.append(time)
            batch.types.add(name)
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
        if survey is not None:
            batch.notes += survey.notes
        if self._stateless:
            batch.notes += hour.notes()
            if batch.count and not batch.dated and latest < recent:
                batch.notes += doubts_on_numbers(earliest, latest, self.unit)
        else:
            self.times, self._durations = times, durations
            self._unsearched = listed if shape is None else []
        return batch

    def _survey_of(self, records: list[Any], shape: Shape | None) -> TimeFieldSurvey | None:
        """None where there is nothing to learn, as when the records have one likely field."""
        if self._durations or self.time_fields or (shape and not self.layout(shape.slots).has_choice):
            return None
        sample = records[:SAMPLE]
        if shape is None:
            sample = [one for one in sample if type(one) is dict and not self._plain_names.issuperset(one)]
        return self.survey(_as_dicts(sample, shape)) if sample else None

    def survey(self, records: Iterable[Any]) -> TimeFieldSurvey:
        laid_out = [(record, self.layout(record)) for record in records if isinstance(record, dict)]
        # A reader of its own, since one that counts years must see each date once and in order.
        return TimeFieldSurvey([pair for pair in laid_out if pair[1].has_choice], self.times.copy())

    def _slots(self, shape: Shape | None) -> tuple[SlotReader | None, SlotReader | None]:
        """The slots of a shape's likeliest time and type. A record with good values there needs no other look."""
        if shape is None or self.times.pattern or self.id_field:
            return None, None
        layout = self.layout(shape.slots)
        type_slot = SlotReader(shape, layout.types[0]) if layout.types and not self.type else None
        is_one_field = len(layout.time) == 1 or layout.has_choice
        return SlotReader(shape, layout.time[0]) if is_one_field else None, type_slot

    def layout(self, names: Iterable[Any]) -> FieldLayout:
        """Where records with these field `names` keep their time, type and identity."""
        key = tuple(names)
        layout = self._layouts.get(key)
        if layout is None:
            if len(self._layouts) >= _MOST_LAYOUTS:
                self._layouts.clear()
                self._plain_names.clear()
            layout = self._layouts[key] = FieldLayout(key, self.time_fields, self.type_field, self.id_field)
            if layout.time == [("time",)] and XES_TYPE not in key:
                self._plain_names.update(key)
        return layout

    def time_in(
        self, record: Record, layout: FieldLayout, times: TimeReader, durations: frozenset[str] = frozenset()
    ) -> tuple[int, bool]:
        """The record's time, and whether it is written as a date."""
        if not layout.has_choice:
            time, dated = times.read(self._written_time(record, layout, times))
            if durations and time < RECENT and layout.time[0][0] in durations:
                raise no_full_time(layout.time[0][0])
            return time, dated
        chosen = choose(record, layout, times, durations)
        try:
            return times.read(chosen.value)
        except AmbiguousDate as error:
            raise AmbiguousDate(f"in {chosen.label}, {error}") from None

    def _written_time(self, record: Record, layout: FieldLayout, times: TimeReader) -> object:
        if layout.has_choice:
            return choose(record, layout, times, frozenset()).value
        if len(layout.time) > 1:
            parts = [value_at(record, path) for path in layout.time]
            if all([part is not None for part in parts]):
                return joined(parts, times)
        elif layout.time and (value := value_at(record, layout.time[0])) is not None:
            return value
        raise layout.no_time()

    def type_in(self, record: Record, layout: FieldLayout) -> str:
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
            slot = SlotReader(shape, path)
            return [canonical(slot.read(record)) for record in records]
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
        """A reader of times that knows what these records show about the order of day and month.

        Their own times come first, and then the dates in their other fields.
        """
        times = self.times.narrowed(ORDERS if self._stateless else self.times.shown)
        dicts = [record for record in _as_dicts(records, shape) if isinstance(record, Mapping)]
        trial = times.copy()
        for record in dicts:
            try:
                fields = as_record(record)
                times = times.settled_by(self._written_time(fields, self.layout(fields), trial))
            except EventError:
                # `decode` reports this record.
                continue
            if len(times.orders) == 1:
                return times
        return times.narrowed(orders_shown(dicts))


def _plainly(times: TimeReader, value: object) -> tuple[int, bool] | None:
    """None for a time that only other fields or other records can settle, or a bad one."""
    try:
        return times.read(value)
    except EventError:
        return None


def type_name(value: object) -> str | None:
    """The type that a field's value names, if it can name one. A list names all its elements."""
    if isinstance(value, str):
        return value or None
    if isinstance(value, (list, tuple)):
        names = [name for item in value if (name := type_name(item)) is not None]
        return TYPE_SEPARATOR.join(dict.fromkeys(TYPE_SEPARATOR.join(names).split(TYPE_SEPARATOR))) or None
    plain = canonical(value)
    return None if plain is None or isinstance(plain, tuple) else str(plain)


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
    # A reader puts an error in the place of a line that it could not parse.
    if isinstance(record, EventError):
        raise EventError(str(record))
    if isinstance(record, Mapping):
        return dict(record)
    raise EventError(f"an event is an object with a type and a time, not {quoted(record)}")
