"""Turns the body and the options of `POST /events` into records and their ids."""

from typing import Any, Final
from urllib.parse import parse_qs

from msgspec import json
from starlette.datastructures import Headers

from chronicle.events.decoder import Decoder, EventError
from chronicle.events.shape import Shape
from chronicle.events.time import UNITS
from chronicle.language.diagnostics import did_you_mean
from chronicle.readers.body import ParsedBody
from chronicle.readers.objects import ObjectReader
from chronicle.readers.text import as_utf8

from ..core.intake import Content
from ..core.rulebook import Rulebook
from ..refusal import Refusal
from ..settings import ServiceSettings
from ..store import packing
from . import cloudevents, time_fields
from .bodies import parsed

OPTIONS: Final = {
    "source": "Who sends the events. Each source has a clock of its own.",
    "time_field": "The time's field; repeat it if date and time are apart.",
    "time_format": "How times are written: strptime codes, epoch_ms and the like, dmy, mdy, or excel.",
    "timezone": "The zone of times without an offset.",
    "year": "The year of dates that have none.",
    "time_unit": "What this request's numeric times count, if not the service's unit: s, ms, us or ns.",
    "type_field": "The type's field.",
    "type": "One type for all events.",
    "id_field": "An event whose value of this field was seen before is a duplicate.",
    "decimal": "The decimal mark in CSV cells: comma or point.",
    "encoding": "The body's encoding, if not UTF-8.",
}
_NAMING_FIELDS: Final = {"time_field", "type_field", "type"}


class Reading:
    """The field options of one query string, over those that the service was started with."""

    def __init__(self, query: str, settings: ServiceSettings) -> None:
        given = parse_qs(query)
        for name in given.keys() - OPTIONS.keys():
            hint = did_you_mean(name, OPTIONS, f"there are {', '.join(OPTIONS)}")
            raise Refusal(422, f"there is no parameter {name!r}; {hint}")
        options: dict[str, Any] = dict(settings.field_options)
        if "type_field" in given:
            options.pop("type", None)
        options |= {name: values if name == "time_field" else values[-1] for name, values in given.items()}
        self.source: str = options.pop("source", "http")
        # The store remembers ids, so the decoder must not.
        id_field = options.pop("id_field", None)
        self._identifier = Decoder(id_field=id_field) if id_field else None
        self._encoding: str | None = options.pop("encoding", None)
        self._decimal: str | None = options.pop("decimal", None)
        if self._decimal not in (None, "comma", "point"):
            raise Refusal(422, "decimal is comma or point")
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

    def read(self, data: bytes, media_type: str, binary: Headers | None, rulebook: Rulebook) -> Content:
        """`binary` has the headers of a CloudEvent in binary mode. Raises EventError."""
        if self._encoding:
            data = b"".join(as_utf8([data], self._encoding))
        enveloped = bool(binary) or b'"specversion"' in data
        shape = text = None
        if binary:
            body = ParsedBody(b"", [cloudevents.from_binary_mode(binary, data)])
        elif objects := self._objects.read(data, shaped=not (enveloped or self._changes_times)):
            body, shape, text = ParsedBody(data, objects.records), objects.shape, data
        else:
            body = parsed(data, media_type, rulebook.fields, self.decoder, self._decimal)
        records, notes = body.records, body.notes
        ids = _as_json(self._identifier.ids(records, shape)) if self._identifier else None
        if enveloped:
            ids = ids or [None] * len(records)
            for index, record in enumerate(records):
                if cloudevents.is_envelope(record):
                    records[index], ids[index] = cloudevents.opened(record)
                    text = None
        decoder = (
            self.decoder.for_fields(_names(records, shape)) if self._may_use_other_names else self.decoder
        )
        if self._changes_times or time_fields.any_in_digits(records, shape, rulebook.time_fields):
            records, shape, text = list(map(shape.record, records)) if shape else records, None, None
            decoder = decoder.copy()
            if not decoder.times.pattern:
                decoder.times = decoder.settled(records)
            time_fields.rewrite(records, rulebook.time_fields, decoder, self._own)
            notes = [*notes, *decoder.notes()]
        return Content(records, shape, ids, text, body, notes, None if decoder is self.decoder else decoder)


def _names(records: list[Any], shape: Shape | None) -> list[str]:
    """The fields of the first record. A shape may have others too, from earlier requests."""
    first = shape.record(records[0]) if shape and records else next(iter(records), None)
    return list(first) if isinstance(first, dict) else []


def _as_json(ids: list[object]) -> list[str | None]:
    """As JSON, which keeps 7 apart from any text."""
    lines = json.Encoder().encode_lines(ids).decode().split("\n")[:-1]
    return [None if line == "null" else line for line in lines]
