"""Turns the body and the options of `POST /events` into records and their ids."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Final

from msgspec import json
from starlette.datastructures import Headers

from chronicle.events.decoder import Decoder, EventError
from chronicle.events.event import Record
from chronicle.events.options import READING_OPTIONS, ReadingOption
from chronicle.events.shape import Shape
from chronicle.events.time import UNITS
from chronicle.language.diagnostics import did_you_mean
from chronicle.readers.body import ParsedBody, are_events
from chronicle.readers.formats import PARQUET, ZIP
from chronicle.readers.objects import ObjectReader
from chronicle.readers.options import FormatOptions
from chronicle.readers.text import as_utf8

from ..core.intake import Content, Post
from ..core.rejections import in_parameters
from ..core.rulebook import Rulebook
from ..refusal import Refusal
from ..settings import ServiceSettings
from ..store import packing
from . import cloudevents, time_fields
from .bodies import parsed

OPTIONS: Final = {
    "source": ReadingOption("NAME", "Who sends the events. Each source has a clock of its own."),
    "time_unit": ReadingOption(
        "UNIT", "What numeric times count, if not the service's unit: s, ms, us or ns."
    ),
    **READING_OPTIONS,
}
_NAMING_FIELDS: Final = {"time_field", "type_field", "type"}
_LONGEST_SOURCE: Final = 200
_JSON: Final = re.compile(rb"(\xef\xbb\xbf)?\s*[\[{]")


class Reading:
    """How one sender's bodies are read: the `given` OPTIONS, over its source's, over the service's.

    A value is a text or a list of them, as a query string or a configuration has it. Raises Refusal.
    """

    def __init__(self, given: Mapping[str, Any], settings: ServiceSettings) -> None:
        for name in given.keys() - OPTIONS.keys():
            hint = did_you_mean(name, OPTIONS, f"there are {', '.join(OPTIONS)}")
            raise Refusal(422, f"there is no parameter {name!r}; {hint}")
        given = _as_options(given)
        configured = settings.configuration.sources.get(given.get("source", "http"), {})
        given = _over(_as_options(configured), given)
        options = _over(settings.field_options, given)
        self.source: str = options.pop("source", "http")
        if len(self.source) > _LONGEST_SOURCE or not self.source.isprintable():
            raise Refusal(422, f"a source's name is up to {_LONGEST_SOURCE} printable characters")
        try:
            self.format, options = FormatOptions.split(options)
        except EventError as error:
            raise Refusal(422, in_parameters(str(error))) from None
        # The store remembers ids, so the decoder must not.
        id_field = options.pop("id_field", None)
        self._identifier = Decoder(id_field=id_field) if id_field else None
        # The service's --time-field is for all its sources, and some may use a usual name.
        self._may_use_other_names = "time_field" in options and "time_field" not in given
        self._own = settings.decoder
        unit = UNITS.get(options.pop("time_unit", settings.time_unit))
        if unit is None:
            raise Refusal(422, f"time_unit is one of {', '.join(UNITS)}")
        self._objects = ObjectReader()
        self.preamble = packing.preamble(unit, options) if options.keys() <= _NAMING_FIELDS else None
        self._changes_times = unit != settings.unit or "time_format" in options or "timezone" in options
        try:
            self.decoder = Decoder(unit, **options).stateless()
        except EventError as error:
            raise Refusal(422, str(error)) from None

    @property
    def is_of_lines(self) -> bool:
        """Whether the options name a format in which each line stands alone."""
        return bool(self.format.line_pattern) or self.format.input_format in ("syslog", "access", "logfmt")

    def post(self, data: bytes, media_type: str = "", binary: Headers | None = None) -> Post:
        """A body in any format, ready for `intake.take`."""
        is_json = (
            _JSON.match(data) and not self.format.line_pattern and self.format.input_format in (None, "json")
        )
        read = partial(self.read, data, media_type, binary)
        return Post(read, self.decoder, self.preamble, columns=not (binary or is_json), source=self.source)

    def read(self, data: bytes, media_type: str, binary: Headers | None, rulebook: Rulebook) -> Content:
        """`binary` has the headers of a CloudEvent in binary mode. Raises EventError."""
        format = self.format
        if format.encoding and not data.startswith((PARQUET, ZIP)):
            data, format = b"".join(as_utf8([data], format.encoding)), replace(format, encoding="utf-8")
        enveloped = bool(binary) or b'"specversion"' in data
        shape = text = None
        objects = None if binary else self._objects.read(data, shaped=not (enveloped or self._changes_times))
        if binary:
            body = ParsedBody(b"", [cloudevents.from_binary_mode(binary, data)])
        elif objects and are_events(_first(*objects), len(objects.records), self.decoder, format):
            body, shape, text = ParsedBody(data, objects.records), objects.shape, data
        else:
            body = parsed(data, media_type, rulebook.fields, self.decoder, format)
        records, notes = body.records, body.notes
        ids = _as_json(self._identifier.ids(records, shape)) if self._identifier else None
        if enveloped:
            ids = ids or [None] * len(records)
            for index, record in enumerate(records):
                if cloudevents.is_envelope(record):
                    records[index], ids[index] = cloudevents.opened(record)
                    text = None
        decoder = (
            self.decoder.for_fields(list(_first(records, shape)))
            if self._may_use_other_names
            else self.decoder
        )
        if self._changes_times or time_fields.any_in_digits(records, shape, rulebook.time_fields):
            records, shape, text = list(map(shape.record, records)) if shape else records, None, None
            decoder = decoder.copy()
            if not decoder.times.pattern:
                decoder.times = decoder.settled(records)
            time_fields.rewrite(records, rulebook.time_fields, decoder, self._own)
            notes = [*notes, *decoder.notes()]
        return Content(records, shape, ids, text, body, notes, None if decoder is self.decoder else decoder)


def _as_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are OPTIONS, each as a text, or as a list of them if it repeats."""
    texts = {name: list(map(str, one if isinstance(one, list) else [one])) for name, one in given.items()}
    return {
        name: values if OPTIONS[name].repeats else values[-1]
        for name, values in texts.items()
        if name in OPTIONS and values
    }


def _over(defaults: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """A `type_field` also displaces a `type`, which would otherwise win."""
    kept = {name: value for name, value in defaults.items() if name != "type" or "type_field" not in given}
    return {**kept, **given}


def _first(records: list[Any], shape: Shape | None) -> Record:
    """The first record, if it is one. A shape may have other fields too, from earlier requests."""
    first = shape.record(records[0]) if shape and records else next(iter(records), None)
    return first if isinstance(first, dict) else {}


def _as_json(ids: list[object]) -> list[str | None]:
    """As JSON, which keeps 7 apart from any text."""
    lines = json.Encoder().encode_lines(ids).decode().split("\n")[:-1]
    return [None if line == "null" else line for line in lines]
