"""Reads a whole column of times in Arrow. It gives what `TimeReader` gives, and leaves it the rest."""

from collections.abc import Callable
from datetime import timezone
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from chronicle.events.error import EventError
from chronicle.events.time import LIMIT, SECOND, to_datetime
from chronicle.events.time_reader import TimeReader
from chronicle.readers.columns import text_of

_NAIVE = pa.timestamp("ns")
_AWARE = pa.timestamp("ns", "UTC")
_TIME_OF_DAY = r"^ *\d?\d:[0-5]\d(:[0-5]\d([.,]\d+)?)?( ?[AP]M)? ?(Z|[-+]\d\d:?\d\d)? *$"
_SIX_DIGITS = r"^([01]\d|2[0-3])([0-5]\d)([0-5]\d)$"
_MODEST_NUMBER = r"^-?(\d{1,19}(\.\d{1,18})?|\d(\.\d{1,17})?e\+1[0-8])$"
_CLOCK = (
    r"^(?P<hour>.*?\b\d?\d:)(?P<minutes>[0-5]\d)"
    r"(?:(?P<colon>:)(?P<seconds>[0-5]\d)(?:(?P<mark>[.,])(?P<fraction>\d{1,9}))?)?(?P<rest>(?:[^\d:.,\n].*)?)$"
)


def with_day(times: pa.Array, days: pa.Array, reader: TimeReader) -> pa.Array:
    """`times`, with the day put before each one that is a time of day."""
    if pa.types.is_time(times.type):
        return joined_columns([days, times])
    if not pa.types.is_string(times.type):
        return times
    is_clock, clocks = pc.match_substring_regex(times, _TIME_OF_DAY), times
    if (is_packed := pc.match_substring_regex(times, _SIX_DIGITS)).true_count:
        if reader.pattern is None:
            clocks = pc.replace_substring_regex(times, _SIX_DIGITS, r"\1:\2:\3")
        if reader.pattern is None or "%H%M" in reader.pattern:
            is_clock = pc.or_(is_clock, is_packed)
    return pc.if_else(is_clock, joined_columns([days, clocks]), times) if is_clock.true_count else times


def joined_columns(parts: list[pa.Array]) -> pa.Array:
    """Null where only the decoder can put the time together."""
    # A time of day that is an integer may have lost its leading zeros.
    if pa.types.is_integer(parts[-1].type):
        return pa.nulls(len(parts[0]), pa.string())
    try:
        return pc.binary_join_element_wise(*[_trimmed(part.cast(pa.string())) for part in parts], " ")
    except pa.ArrowException:
        # Some types, such as lists, cannot be cast to text.
        return pa.nulls(len(parts[0]), pa.string())


def read_times(column: pa.Array, reader: TimeReader) -> tuple[pa.Array, bool]:
    """Nanoseconds for each cell, null where it cannot be read, and whether any was a date."""
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        # A float counts as its shortest decimal form.
        column = column.cast(pa.string())
    if column.null_count == len(column):
        return pa.nulls(len(column), pa.int64()), False
    if (read := _in_arrow(column, reader)) is not None:
        return read
    if pa.types.is_string(column.type):
        column = _trimmed(column)
        if column.null_count < len(column) and (read := _in_arrow(column, reader)) is not None:
            return read
    elif not pa.types.is_integer(column.type):
        return pa.nulls(len(column), pa.int64()), False
    return _one_by_one(column, reader)


def _trimmed(texts: pa.Array) -> pa.Array:
    """Null where nothing is left."""
    texts = pc.utf8_trim_whitespace(texts)
    return pc.if_else(pc.equal(texts, ""), None, texts)


def _in_arrow(column: pa.Array, reader: TimeReader) -> tuple[pa.Array, bool] | None:
    probe = (column.drop_null() if column.null_count else column)[:1]
    for way, dated in _ways(column.type, reader):
        try:
            # Try one value first, since Arrow is slow to fail on a whole column.
            # Reading a date with no year moves the count of years, so a copy tries them all first.
            way(*((column, reader.copy()) if reader.lacks_year else (probe, reader)))
            times = way(column, reader)
            # The least integer is NumPy's NaT, which is no time.
            return None if pc.min(times).as_py() == -LIMIT else (times, dated)
        except pa.ArrowException, OverflowError:
            continue
    return None


def _ways(kind: pa.DataType, reader: TimeReader) -> list[tuple[Callable[[Any, TimeReader], Any], bool]]:
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return [(_with_offset if getattr(kind, "tz", None) else _local, True)]
    if pa.types.is_duration(kind):
        return [(lambda column, _: column.cast(pa.duration("ns")).cast(pa.int64()), False)]
    if pa.types.is_integer(kind) and not reader.pattern:
        return [(_whole, reader.is_epoch)]
    if not pa.types.is_string(kind):
        return []
    if reader.pattern:
        return [(_by_the_hour, True)]
    return [
        (_whole, reader.is_epoch),
        (_decimal, reader.is_epoch),
        (_with_offset, True),
        (_local, True),
        (_by_the_hour, True),
    ]


def _whole(column: pa.Array, reader: TimeReader) -> pa.Array:
    if pa.types.is_string(column.type) and b"x" in text_of(column).lower():
        # Arrow would read 0x10 as a number.
        raise pa.ArrowInvalid
    return pc.multiply_checked(column.cast(pa.int64()), reader.number_unit)


def _decimal(column: pa.Array, reader: TimeReader) -> pa.Array:
    if pc.match_substring_regex(column, _MODEST_NUMBER).false_count:
        # Arrow would let a longer number overflow silently.
        raise pa.ArrowInvalid
    places = len(str(reader.number_unit)) - 1
    # Digits finer than a nanosecond are rounded.
    if pc.match_substring_regex(column, rf"\.\d{{{places + 1}}}").true_count:
        column = pc.round(column.cast(pa.decimal128(38, 18)), places, "half_to_even")
    return column.cast(pa.decimal128(38, places)).view(pa.decimal128(38, 0)).cast(pa.int64())


def _with_offset(column: pa.Array, reader: TimeReader) -> pa.Array:
    return column.cast(_AWARE).cast(pa.int64())


def _local(column: pa.Array, reader: TimeReader) -> pa.Array:
    wall = column.cast(_NAIVE).cast(pa.int64())
    if isinstance(reader.zone, timezone):
        return pc.subtract_checked(wall, round(reader.zone.utcoffset(None).total_seconds()) * SECOND)
    # Zones change their offset only on a quarter hour.
    quarters = pc.floor_temporal(wall.cast(_NAIVE), 15, "minute").cast(pa.int64()).dictionary_encode()
    starts = quarters.dictionary.to_pylist()
    offsets = [start - reader.read(to_datetime(start).replace(tzinfo=None))[0] for start in starts]
    return pc.subtract_checked(wall, pa.array(offsets, pa.int64()).take(quarters.indices))


def _by_the_hour(column: pa.Array, reader: TimeReader) -> pa.Array:
    """Any format that has a clock: Python reads each distinct hour, and Arrow the time into it."""
    parts = pc.extract_regex(column, _CLOCK)
    if parts.null_count > column.null_count:
        raise pa.ArrowInvalid
    hour, minutes, colon, seconds, mark, fraction, rest = parts.flatten()
    hours = pc.binary_join_element_wise(hour, colon, mark, rest, "\n")
    hours = _encoded(hours, reader)
    # A date without a year depends on the dates before it, so it must not be cached.
    start_of = _start_of.__wrapped__ if reader.lacks_year else _start_of
    times = pa.array([start_of(one, reader) for one in hours.dictionary.to_pylist()], pa.int64())
    times = times.take(hours.indices)
    for digits, width, unit in ((minutes, 2, 60 * SECOND), (seconds, 2, SECOND), (fraction, 9, 1)):
        times = pc.add_checked(times, pc.multiply(pc.ascii_rpad(digits, width, "0").cast(pa.int64()), unit))
    return times


@lru_cache(maxsize=1 << 16)
def _start_of(parts: str, reader: TimeReader) -> int:
    """Reading the hour's end too shows that the digits were minutes and seconds, and that no clock changed."""
    hour, colon, mark, rest = parts.split("\n")
    first, _ = _read(f"{hour}00{colon and ':00'}{mark and mark + '0'}{rest}", reader)
    last, _ = _read(f"{hour}59{colon and ':58'}{mark and mark + '5'}{rest}", reader)
    length = 59 * 60 * SECOND + bool(colon) * 58 * SECOND + bool(mark) * SECOND // 2
    if first is None or last != first + length:
        raise pa.ArrowInvalid
    return first


def _encoded(column: pa.Array, reader: TimeReader) -> pa.DictionaryArray:
    """Each value once. A date with no year may be another when it comes again, so then each run of one."""
    if not reader.lacks_year:
        return column.dictionary_encode()
    runs = pc.run_end_encode(column)
    numbers = pc.if_else(
        runs.values.is_valid(), pc.cumulative_sum(runs.values.is_valid().cast(pa.int32()), -1), None
    )
    indices = pc.run_end_decode(pa.RunEndEncodedArray.from_arrays(runs.run_ends, numbers))
    return pa.DictionaryArray.from_arrays(indices, runs.values.drop_null())


def _one_by_one(column: pa.Array, reader: TimeReader) -> tuple[pa.Array, bool]:
    encoded = _encoded(column, reader)
    read = [_read(value, reader) for value in encoded.dictionary.to_pylist()]
    times = pa.array([time for time, _ in read], pa.int64())
    return times.take(encoded.indices), any(dated for _, dated in read)


def _read(value: object, reader: TimeReader) -> tuple[int | None, bool]:
    try:
        return reader.read(value)
    except EventError:
        return None, False
