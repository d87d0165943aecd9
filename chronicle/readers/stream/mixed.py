"""Files of events that have reading options of their own, written as `auth.log#timezone=Europe/Paris&year=2026`."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa
from typer import BadParameter

from chronicle.cli.options import EventOptions, own_options
from chronicle.cli.progress import ProgressLine
from chronicle.compiler import Rules
from chronicle.events.decoder import Decoder
from chronicle.events.error import EventError
from chronicle.events.event import Document, Event, Record, Row, Sheet
from chronicle.events.fields import START_FIELDS
from chronicle.events.time import format_time
from chronicle.language import syntax
from chronicle.readers.block import Dialect
from chronicle.readers.stream import Stream
from chronicle.readers.stream.input_reader import InputReader
from chronicle.readers.stream.sorting import SortedRun

_OF_TIMES = {"timezone", "time_format", "year"}


def stream_of(given: list[str], reading: EventOptions, unit: int, rules: Rules | None = None) -> Stream:
    """The events of the files, merged by time. A file's own options go before those of `reading`."""
    files = list(map(own_options, given))
    for path, options in files:
        if rules and _OF_TIMES & options.keys() and _reads_times(rules):
            cause = (
                "a rule reads a field with time(...), so the zone, format and year must be those of all files"
            )
            raise BadParameter(cause, param_hint=path)
    stream = _MixedStream(files, reading, unit)
    stream.progress = ProgressLine()
    return stream


def _reads_times(rules: Rules) -> bool:
    nodes = (node for rule in rules.ordered for body in rule.bodies() for node in body.nodes())
    return any(isinstance(node, syntax.Operation) and node.operator == "time" for node in nodes)


class _MixedStream(Stream):
    def __init__(self, files: list[tuple[str, dict[str, Any]]], reading: EventOptions, unit: int) -> None:
        super().__init__(
            [path for path, _ in files], reading.decoder(unit), reading.skip_bad, reading.format()
        )
        self._with_own_times: set[InputReader] = set()
        for at, (_, options) in enumerate(files):
            if options:
                self.readers[at] = self._own_reader(self.readers[at], reading, options)

    def _own_reader(self, common: InputReader, reading: EventOptions, options: dict[str, Any]) -> InputReader:
        # The command's --type would win over the file's type_field.
        displaced: dict[str, Any] = {"type": None} if "type_field" in options else {}
        own = replace(reading, **displaced | options)
        decoder = own.decoder(self.decoder.unit)
        decoder.times.counts_years = True
        if decoder.times.guesses_year:
            raise BadParameter("its dates have no year, so add year=YEAR", param_hint=common.source.name)
        dialect = Dialect.of(own.format(), decoder)
        dialect = replace(dialect, notes=self.dialect.notes, steps=self.dialect.steps)
        may_lack_time_field = len(self.readers) > 1 and "time_field" not in options
        reader = InputReader(common.source, decoder, dialect, self.stats, may_lack_time_field)
        decoder.find_orders = reader.date_orders
        if _OF_TIMES & options.keys():
            self._with_own_times.add(reader)
        return reader

    def _sorted(self, reader: InputReader) -> list[SortedRun]:
        try:
            return super()._sorted(reader)
        except EventError as error:
            # The option that the error advises would also change how the other files are read.
            if len(self.readers) == 1 or " --" not in str(error):
                raise
            example = shlex.quote(f"{reader.source.name}#time_field=NAME&type=NAME")
            raise EventError(f"{error}\nto give options for this file alone, write it as {example}") from None

    def notes(self, fields: Sequence[str] = ()) -> list[str]:
        own = [one.decoder for one in self.readers if one.decoder is not self.decoder]
        notes = [note for decoder in own for note in [*decoder.notes(), *self.stats.notes(decoder)]]
        return list(dict.fromkeys([*super().notes(fields), *notes]))

    def _events(self, rows: pa.RecordBatch, reader: InputReader, seq: int) -> list[Event]:
        events = super()._events(rows, reader, seq)
        if reader in self._with_own_times and events:
            _standardize_starts(events, reader.decoder)
        return events


def _standardize_starts(events: list[Event], decoder: Decoder) -> None:
    """The engine reads an event's start under the command's options, so it must not depend on the file's."""

    def standard(record: Record) -> Record:
        starts = {}
        for name in record.keys() & START_FIELDS:
            with suppress(EventError):
                time, dated = decoder.dated_time(record[name])
                starts[name] = format_time(time, decoder.unit, dated)
        return record | starts

    def column(name: str) -> list[Any] | None:
        values = old.column(name)
        if values is None or name not in START_FIELDS:
            return values
        return [standard({name: value})[name] for value in values]

    if isinstance(first := events[0], Row):
        old = first.sheet
        sheet = Sheet(old.names, len(events), column, lambda at: standard(old.record(at)))
    for at, event in enumerate(events):
        if isinstance(event, Row):
            event.sheet = sheet
        elif event.written_start() is not None:
            events[at] = Document(event.type, event.time, event.seq, event.dated, standard(event.record()))
