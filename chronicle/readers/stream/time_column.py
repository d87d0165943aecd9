"""Gives each row of a source its time, a column at a time where Arrow can tell what the decoder would say."""

from collections.abc import Iterator
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from chronicle.events.decoder import Decoder, as_record
from chronicle.events.event import Record
from chronicle.events.fields import FieldLayout, Path
from chronicle.events.repeated_hour import RepeatedHour
from chronicle.events.time import DURATIONS, SECOND
from chronicle.events.time_choice import MIDNIGHT, NO_YEAR, RECENT, SAMPLE, SMALL
from chronicle.events.time_reader import TimeReader
from chronicle.readers.columns import integers
from chronicle.readers.stream.times import joined_columns, read_times, with_day
from chronicle.readers.stream.views import DAY_OR_MONTH, View

_SMALL_NUMBER = r"^\s*-?\d{1,8}(\.\d+)?\s*$"
# Matches a time as syslog writes it, or a text with no digit.
_NO_YEAR = rf"^(\D*$|{NO_YEAR})"
# This many rows at the end of a block show the order in which the next block's rows run.
_LEAD_IN = 2000


class TimeColumn:
    def __init__(self, decoder: Decoder, may_use_other_names: bool) -> None:
        self.decoder = decoder
        self._may_use_other_names = may_use_other_names
        self._has_begun = False
        self.reader = decoder.times
        self.dated = False
        self._durations: frozenset[str] = frozenset()
        self._choice_notes: list[str] = []
        self._hour = RepeatedHour()

    def _begin(self, view: View) -> None:
        """Learn from the source's first rows where its time is."""
        self._has_begun = True
        if self._may_use_other_names:
            named, self.decoder = self.decoder.time_fields, self.decoder.for_fields(view.names)
            if named and not self.decoder.time_fields:
                self._choice_notes.append(
                    "it has no field that --time-field names, so the usual names were tried"
                )
        if self.decoder.layout(view.names).has_choice:
            survey = self.decoder.survey(view.records(pa.arange(0, min(len(view), SAMPLE))))
            self._durations = survey.durations
            self._choice_notes += survey.notes

    def read(self, view: View) -> pa.Array:
        """Null for the rows that `read_one` has to look at."""
        if len(view) and not self._has_begun:
            self._begin(view)
        layout = self.decoder.layout(view.names)
        if not layout.time or not len(view) or (self._durations and not layout.has_choice):
            return pa.nulls(len(view), pa.int64())
        if layout.has_choice:
            return self._chosen(view, layout)
        parts = [view.normalized(path) for path in layout.time]
        times, dated = read_times(joined_columns(parts) if parts[1:] else parts[0], self.reader)
        self.dated |= dated
        return times

    def read_one(self, record: Record, layout: FieldLayout) -> int:
        time, dated = self.decoder.time_in(record, layout, self.reader, self._durations)
        self.dated |= dated
        return time

    def written_days(self, view: View) -> Iterator[str]:
        """The distinct times that may show the order of day and month, with their clocks all set alike."""
        layout = self.decoder.layout(view.names)
        columns = [view.normalized(path) for path in layout.time]
        for column in [joined_columns(columns)] if columns[1:] and not layout.has_choice else columns:
            if pa.types.is_string(column.type):
                undecided = column.filter(
                    pc.match_substring_regex(column, rf"^(\D*{DAY_OR_MONTH}|\d{{6}}\b)")
                )
                days = pc.replace_substring_regex(undecided, r"\d?\d:\d\d:\d\d([.,]\d+)?", "0:00")
                yield from days.unique().to_pylist()

    def layout_of(self, view: View, record: Record) -> FieldLayout:
        return self.decoder.layout(view.names if view.has_header else record)

    def _chosen(self, view: View, layout: FieldLayout) -> pa.Array:
        """The first full time of each row, as long as the fields before it plainly hold none."""
        chosen = pa.nulls(len(view), pa.int64())
        undecided = pa.repeat(True, len(view))
        paths = [path for path in layout.time if path != layout.end]
        for path in paths:
            days = view.normalized(layout.date) if layout.date and path != layout.date else None
            column = (
                view.normalized(path) if days is None else with_day(view.normalized(path), days, self.reader)
            )
            # These rows hold a kind of value that only the decoder reads.
            is_unknown = pc.and_(column.is_null(), _filled(view, path))
            # A number beside a day may be a time of day.
            if days is not None:
                is_unknown = pc.or_(is_unknown, pc.and_(_is_small(column), _may_be_day(days)))
            passed = pc.and_not(_is_no_date(column, self.reader), is_unknown)
            wanted = pc.and_not(undecided, passed)
            if wanted.true_count:
                times, dated = read_times(pc.if_else(wanted, column, None), self.reader)
                # Against `end` alone, a bare day wins too.
                is_date = pc.greater_equal(times, SMALL * SECOND).fill_null(False)
                is_taken = _is_full(column, times, self.reader) if paths[1:] else is_date
                chosen = pc.if_else(is_taken, times, chosen)
                self.dated |= dated and bool(is_taken.true_count)
            undecided = pc.and_(undecided, passed)
            if not undecided.true_count:
                return chosen
        return pc.coalesce(chosen, self._small_numbers(view, layout))

    def _small_numbers(self, view: View, layout: FieldLayout) -> pa.Array:
        """The first field, in rows that have nothing but small numbers, such as a `time` and an `end`."""
        if self._durations or self.reader.format or layout.date:
            return pa.nulls(len(view), pa.int64())
        first, *others = layout.time
        masks = [pc.or_(_is_small(view.normalized(path)), pc.invert(_filled(view, path))) for path in others]
        column = view.normalized(first)
        return read_times(pc.if_else(reduce(pc.and_, masks, _is_small(column)), column, None), self.reader)[0]

    def resolved(self, view: View, times: pa.Array) -> pa.Array:
        """`times`, with those moved on that belong to the second pass through an hour that repeats."""
        days = self.reader.repeated_days
        if not days and self.reader.zone.utcoffset(None) is not None:
            return times
        # Arrow rounds toward zero, so the number of a day before 1970 is one too high.
        bounds = pc.divide(times, DURATIONS["d"])
        near = pc.is_in(bounds, pa.array({*days, *(day + 1 for day in days if day < 0)}, pa.int64()))
        if not near.true_count:
            for time in integers(times.drop_null()[-_LEAD_IN:]):
                self._hour.resolve(time, 0)
            return times
        indices = pc.indices_nonzero(near)
        overlaps = dict(zip(indices.to_pylist(), self._overlaps(view, indices), strict=True))
        return pa.array(
            [
                None if time is None else self._hour.resolve(time, overlaps.get(index, 0))
                for index, time in enumerate(times.to_pylist())
            ],
            pa.int64(),
        )

    def _overlaps(self, view: View, indices: pa.Array) -> Iterator[int]:
        for record in map(as_record, view.records(indices)):
            self.read_one(record, self.layout_of(view, record))
            yield self.reader.overlap

    def notes(self) -> list[str]:
        return [*self._choice_notes, *self._hour.notes()]


def _filled(view: View, path: Path) -> pa.Array:
    if view.has_header:
        column = view.stored.column(path[0])
        return pc.not_equal(column, "").fill_null(False) if column.type == pa.string() else column.is_valid()
    return pa.array([value is not None for value in view.values(path)], pa.bool_())


def _is_small(column: pa.Array) -> pa.Array:
    if pa.types.is_string(column.type):
        return pc.match_substring_regex(column, _SMALL_NUMBER).fill_null(False)
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return pc.less(column.cast(pa.float64(), safe=False), float(SMALL)).fill_null(False)
    return pa.repeat(False, len(column))


def _may_be_day(column: pa.Array) -> pa.Array:
    if not pa.types.is_string(column.type):
        return pc.or_(_is_small(column), pa.types.is_temporal(column.type))
    return pc.match_substring_regex(column, f"^[^:]+$|{MIDNIGHT}").fill_null(False)


def _is_no_date(column: pa.Array, reader: TimeReader) -> pa.Array:
    """Cells that cannot be a full time."""
    # Only trying the format shows which cells fit it.
    if reader.pattern:
        return pa.repeat(False, len(column))
    masks = [column.is_null(), _is_small(column)]
    if pa.types.is_string(column.type):
        masks.append(pc.match_substring_regex(column, _NO_YEAR).fill_null(False))
    return reduce(pc.or_, masks)


def _is_full(column: pa.Array, times: pa.Array, reader: TimeReader) -> pa.Array:
    if reader.pattern or pa.types.is_date(column.type):
        return pc.and_(times.is_valid(), bool(reader.pattern))
    if not (pa.types.is_string(column.type) or pa.types.is_timestamp(column.type)):
        return pc.greater_equal(times, RECENT).fill_null(False)
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.string())
    is_number = pc.and_(pc.match_substring_regex(column, r"^[\d.]{9,}$"), pc.greater_equal(times, RECENT))
    has_clock = pc.and_not(pc.match_substring(column, ":"), pc.match_substring_regex(column, MIDNIGHT))
    return pc.and_(times.is_valid(), pc.or_(has_clock, is_number)).fill_null(False)
