"""Turns the body and the options of `POST /events` into records and their ids."""

from contextlib import suppress
from typing import Any, Final
from urllib.parse import parse_qs

from msgspec import json
from starlette.datastructures import Headers

from chronicle.events.decoder import Decoder, EventError
from chronicle.events.time import UNITS, spell
from chronicle.language.diagnostics import did_you_mean
from chronicle.readers.objects import ObjectReader

from ..core.intake import Content
from ..core.rulebook import Rulebook
from ..refusal import Refusal
from ..settings import Settings
from ..store import packing
from . import cloudevents
from .bodies import records_in

OPTIONS: Final = {
    "source": "Who sends the events. Each source has a clock of its own.",
    "time_field": "The time's field; repeat it if date and time are apart.",
    "time_format": "How times are spelt, as for strptime.",
    "timezone": "The zone of times without an offset.",
    "year": "The year of dates that have none.",
    "time_unit": "What this request's numeric times count, if not the service's unit: s, ms, us or ns.",
    "type_field": "The type's field.",
    "type": "One type for all events.",
    "id_field": "An event whose value of this field was seen before is a duplicate.",
}
_NAMING_FIELDS: Final = {"time_field", "type_field", "type"}


class Reading:
    """The field options of one query string, over those that the service was started with."""

    def __init__(self, query: str, settings: Settings) -> None:
        given = parse_qs(query)
        for name in given.keys() - OPTIONS.keys():
            hint = did_you_mean(name, OPTIONS, f"there are {', '.join(OPTIONS)}")
            raise Refusal(422, f"there is no parameter {name!r}; {hint}")
        options: dict[str, Any] = dict(settings.field_options)
        if "type_field" in given:
            options.pop("type", None)
        options |= {name: values if name == "time_field" else values[-1] for name, values in given.items()}
        self.source: str = options.pop("source", "http")
        id_field = options.pop("id_field", None)  # the store remembers ids, so the decoder must not
        self._identifier = Decoder(id_field=id_field) if id_field else None
        self._own = settings.decoder
        unit = UNITS.get(options.pop("time_unit", settings.time_unit))
        if unit is None:
            raise Refusal(422, f"time_unit is one of {', '.join(UNITS)}")
        self._objects = ObjectReader()
        self.preamble = packing.preamble(unit, options) if options.keys() <= _NAMING_FIELDS else None
        self._respells = unit != settings.unit or "time_format" in options or "timezone" in options
        try:
            self.decoder = Decoder(unit, **options)
        except EventError as error:
            raise Refusal(422, str(error)) from None

    def read(self, data: bytes, media_type: str, binary: Headers | None, rulebook: Rulebook) -> Content:
        """`binary` has the headers of a CloudEvent in binary mode. Raises EventError."""
        enveloped = bool(binary) or b'"specversion"' in data
        shape = text = None
        if binary:
            records = [cloudevents.from_binary_mode(binary, data)]
        elif objects := self._objects.read(data, shaped=not (enveloped or self._respells)):
            (records, shape), text = objects, data
        else:
            records = records_in(data, media_type, rulebook.fields, self.decoder)
        ids = _spelt(self._identifier.ids(records, shape)) if self._identifier else None
        if enveloped:
            ids = ids or [None] * len(records)
            for index, record in enumerate(records):
                if cloudevents.is_envelope(record):
                    records[index], ids[index] = cloudevents.opened(record)
                    text = None
        if self._respells:
            text = None
            for record in (record for record in records if isinstance(record, dict)):
                own_time = {".".join(path) for path in self.decoder.layout(record).time}
                for field in rulebook.time_fields - own_time:
                    self._respell(record, field)
        return Content(records, shape, ids, text)

    def _respell(self, record: Any, field: str) -> None:
        """A rule reads such a field when the request's options are long gone, so it must not need them."""
        while isinstance(record, dict) and field not in record and "." in field:
            outer, _, field = field.partition(".")
            record = record.get(outer)
        if isinstance(record, dict) and field in record:
            with suppress(EventError):
                time, dated = self.decoder.times.read(record[field])
                with suppress(EventError):
                    if self._own.time(record[field]) == time:
                        return
                record[field] = spell(time, self._own.unit, dated)


def _spelt(ids: list[object]) -> list[str | None]:
    """As JSON, which keeps 7 apart from any text."""
    lines = json.Encoder().encode_lines(ids).decode().split("\n")[:-1]
    return [None if line == "null" else line for line in lines]
