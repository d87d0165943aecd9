"""The options that say how events are read. The command line, Python, tests and the service take them from here."""

from typing import NamedTuple

# Each format that can be named, and what it is called in messages.
FORMATS = {
    "json": "JSON",
    "csv": "CSV",
    "syslog": "syslog",
    "access": "an access log",
    "logfmt": "logfmt",
    "zeek": "Zeek's TSV",
    "xes": "XES",
    "trace": "a CRS trace",
    "otlp-logs": "OTLP logs in protobuf",
    "otlp-metrics": "OTLP metrics in protobuf",
}


class ReadingOption(NamedTuple):
    metavar: str
    help: str
    # Whether it may be given several times, so that its value is a list.
    repeats: bool = False


# Where a record has its time, type and id. These are the arguments of `Decoder`.
FIELD_OPTIONS = {
    "time_field": ReadingOption("NAME", "The time's field; several if date and time are apart.", True),
    "time_format": ReadingOption("FORMAT", "How times are written: strptime codes, epoch_ms, dmy, excel."),
    "timezone": ReadingOption("ZONE", "The zone of times without an offset (UTC)."),
    "year": ReadingOption("YEAR", "That of the first date, if dates have none."),
    "type_field": ReadingOption("NAME", "The type's field."),
    "type": ReadingOption("NAME", "One type for all events."),
    "id_field": ReadingOption("NAME", "Leave out events whose id was seen before."),
}
# How bytes become records. These are the fields of the readers' `FormatOptions`.
FORMAT_OPTIONS = {
    "encoding": ReadingOption("NAME", "The text's encoding (UTF-8)."),
    "decimal": ReadingOption("comma|point", "The decimal mark in CSV cells."),
    "input_format": ReadingOption("NAME", f"If the content does not show it: {', '.join(FORMATS)}."),
    "line_pattern": ReadingOption("REGEX", "Read each line with this; its named groups are the fields."),
    "records": ReadingOption("PATH", "Where JSON keeps its list of events, such as data.items."),
    "sheet": ReadingOption("NAME", "The sheet of a workbook."),
    "unpivot": ReadingOption("NAME,VALUE", "Make an event of each cell, with these two fields."),
    "keep": ReadingOption("NAME", "A field that stays with each event of --unpivot or --records.", True),
}
READING_OPTIONS = FIELD_OPTIONS | FORMAT_OPTIONS
