"""Records from bytes in memory, such as the body of a request."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from io import BufferedReader, BytesIO
from itertools import chain, islice
from time import thread_time
from typing import Any, NamedTuple

from chronicle.events.decoder import Decoder
from chronicle.events.error import EventError, check_not_junk
from chronicle.readers import formats, json_array, wrappers
from chronicle.readers.block import BadFile, BadRow, Dialect, RecordBlock
from chronicle.readers.json_records import parse_strict
from chronicle.readers.options import FormatOptions
from chronicle.readers.text import preview

# The most that a workbook, a Parquet file or a wide table may come to in one body.
MOST_UNPACKED = 256 << 20
MOST_EXPANDED_EVENTS = 1_000_000
# The service waits while a body is read, and a costly --line-pattern could make that minutes.
MOST_SECONDS = 20
# For rows that need not be events, such as those of a lookup table.
AS_THEY_ARE = FormatOptions(records=wrappers.ITSELF)

_DELIMITED = ("text/csv", "text/tab-separated-values")
_ARRAY_OF_OBJECTS = re.compile(rb"\s*\[\s*\{")
# Junk is noticed after this many bytes of it.
_CHUNK = 1 << 18
_LONGEST_QUOTED = 40_000


class Origin(NamedTuple):
    """Where a record stands in the body, and how it is written there."""

    line: int
    text: str


class ParsedBody:
    """The records of a body. A row that cannot be parsed has an EventError in its record's place.

    `lines` has each record's line. Without it, the records are the JSON items of `data`, if there is any.
    """

    def __init__(
        self, data: bytes, records: list[Any], lines: list[int] | None = None, notes: Sequence[str] = ()
    ) -> None:
        self.records = records
        self.notes = notes
        # Whether the body may be one line of anything, since that passes for the header of an empty table.
        self.is_bare_header = False
        self._data = data
        self._lines = lines

    def origins(self, indexes: Sequence[int]) -> list[Origin | None]:
        """Where these records are. It is worked out only on demand, since few requests have a bad row."""
        if self._lines is not None:
            texts, lines = self._data.splitlines(), [self._lines[index] for index in indexes]
            return [Origin(line, preview(texts[line - 1][:_LONGEST_QUOTED])) for line in lines]
        items: list[json_array.Item] = []
        with suppress(BadFile):
            every = chain.from_iterable(json_array.split(_chunks(self._data)))
            items.extend(islice(every, max(indexes, default=0) + 1))
        return [Origin(*items[index]) if index < len(items) else None for index in indexes]


def parse_body(data: bytes, media_type: str = "") -> list[Any]:
    return read_body(data, media_type, (), Decoder(), AS_THEY_ARE).records


def are_events(first: object, count: int, decoder: Decoder, options: FormatOptions) -> bool:
    """Whether `count` items of JSON that begin with `first` are the records just as they are."""
    if options.unpivot or options.line_pattern or options.input_format not in (None, "json"):
        return False
    if options.records or not isinstance(first, dict):
        return options.records in (None, wrappers.ITSELF)
    return not wrappers.may_wrap(first, decoder, is_alone=count == 1)


def read_body(
    data: bytes,
    media_type: str,
    fields: Iterable[str],
    decoder: Decoder,
    options: FormatOptions | None = None,
) -> ParsedBody:
    """What a file of these bytes gives. A column that is one of `fields` in another letter case is renamed."""
    data, options = data.removeprefix(BOM_UTF8), options or FormatOptions()
    with suppress(ValueError, RecursionError):
        value = parse_strict(data)
        items = value if isinstance(value, list) else [value]
        if are_events(next(iter(items), None), len(items), decoder, options):
            return ParsedBody(data, items)
        del value, items
    dialect = Dialect(**options.as_dict(), decoder=decoder, most_unpacked=MOST_UNPACKED)
    try:
        blocks = list(_blocks(data, dialect, media_type.lower().startswith(_DELIMITED)))
    except BadFile as error:
        raise EventError(f"line {error.line}: {error}" if error.line else str(error)) from None
    # Cells become values only now, since the last row may show what a comma means in the first.
    names = list(fields)
    rows = [row for block in blocks for row in block.named_for(names).event_entries(decoder)]
    notes = [*dict.fromkeys(dialect.notes), *(blocks[-1].doubts(names) if blocks else [])]
    records, is_array = [record for _, record in rows], _ARRAY_OF_OBJECTS.match(data)
    if is_array and list(dialect.steps) == ["JSON"]:
        body = ParsedBody(data, records, None, notes)
    elif formats.has_lines(data, dialect):
        body = ParsedBody(data, records, [line for line, _ in rows], notes)
    else:
        body = ParsedBody(b"", records, None, notes)
    body.is_bare_header = not any(block.places for block in blocks) and not dialect.steps.keys().isdisjoint(
        {"CSV", "a CRS trace"}
    )
    return body


def _blocks(data: bytes, dialect: Dialect, is_delimited: bool) -> Iterator[RecordBlock]:
    may_expand = dialect.unpivot or not formats.has_lines(data, dialect)
    if data.startswith(formats.PARQUET):
        from chronicle.readers.tables import check_parquet_size

        check_parquet_size(BytesIO(data), dialect)
    good = size = 0
    deadline = thread_time() + MOST_SECONDS
    bad: list[BadRow] = []
    for block in formats.read(BufferedReader(BytesIO(data)), _chunks(data), dialect, is_delimited):
        good += len(block.places)
        bad += block.bad
        if bad:
            check_not_junk(len(bad), good, "line {}: {}".format(*bad[0]))
        if may_expand:
            dialect.check_unpacked(size := size + block.size())
            if good > MOST_EXPANDED_EVENTS:
                raise BadFile(f"the body makes more than {MOST_EXPANDED_EVENTS:,} events; send it in parts")
        if thread_time() > deadline:
            raise BadFile(f"reading the body takes more than {MOST_SECONDS} s; send it in parts")
        yield block


def _chunks(data: bytes) -> Iterator[bytes]:
    return (data[start : start + _CHUNK] for start in range(0, len(data), _CHUNK))
