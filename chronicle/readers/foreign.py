"""Names what an input looks like if it is in no format that is read, and says what to do about it."""

import re

from chronicle.readers.block import BadFile
from chronicle.readers.text import preview

_EXPORT = "export it as CSV, JSON Lines or Parquet"
_BY_FIRST_BYTES = {
    (b"\xd0\xcf\x11\xe0",): "this is an old Excel workbook, or one with a password; save it as xlsx or CSV",
    (b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh91AY", b"7z\xbc\xaf", b"\x04\x22\x4d\x18"): (
        "only gzip is read as it is; unpack this file first"
    ),
    (b"SQLite format 3\0",): f"this is a SQLite database; {_EXPORT}",
    (b"Obj\x01",): f"this is an Avro file; {_EXPORT}",
    (b"ARROW1\0",): f"this is an Arrow file; {_EXPORT}, or give it to `recognize` as a table",
    (b"%PDF-",): "this is a PDF document, which holds no events",
    (b"ElfFile\0",): "this is a Windows event log; export it as JSON Lines, as `evtx_dump -o jsonl` does",
    (b"LPKSHHRH",): "this is systemd's journal; pipe in `journalctl -o short-iso-precise`",
    (
        b"\xd4\xc3\xb2\xa1",
        b"\xa1\xb2\xc3\xd4",
        b"\x4d\x3c\xb2\xa1",
    ): "this is a packet capture; read Zeek's logs of it",
}
_PROTOBUF = re.compile(rb"(?:\0...)?\n[\x80-\xff]*[\0-\x7f][\n\x12].{0,12}[\0-\x08\x12]", re.DOTALL)
_CLOCK = re.compile(
    r"(?<![\d:])\d\d?:\d\d:\d\d(?![\d:])|\d{4}-\d\d-\d\d[T ]\d\d:\d\d|^\d{6,8} \d{6}\b|\b1\d{9}(?:\d{3}){0,3}\b"
)
# A first cell, and a separator that is not the comma before milliseconds.
_ROW = re.compile(r'"?[^ ,;\t\[]+(?: [\d:.]+)?"?[,;\t](?!\d{3}[ \]]| )')
_NAME_THE_FIELDS = "name their fields with --line-pattern"
_BY_FIRST_LINE = {
    r"#(?:Software|Version|Fields):": f"this looks like a W3C log, as IIS writes; {_NAME_THE_FIELDS}",
    r"(?:CEF|LEEF):\d": f"these lines look like CEF or LEEF; {_NAME_THE_FIELDS}",
    r"# (?:HELP|TYPE) ": "this looks like Prometheus's text format; send such metrics as OTLP",
    r"---\s*$|- \w+: ": f"this looks like YAML; {_EXPORT}",
    r"[\w.]+(?:,\w+=\S+)? \w+=\S+ \d{10,19}$": "this looks like InfluxDB's line protocol; have Telegraf send JSON",
}


def refuse_binary(head: bytes) -> None:
    for marks, cause in _BY_FIRST_BYTES.items():
        if head.startswith(marks):
            raise BadFile(cause)
    if head[257:262] == b"ustar" and b"\0" in head[:257]:
        raise BadFile("this is a tar archive; unpack it first")
    if _PROTOBUF.match(head):
        raise BadFile("this looks like protobuf; if it is OTLP, say --input-format otlp-logs or otlp-metrics")


def refuse_text(lines: list[bytes], header_line: int) -> None:
    """For a text that was taken for CSV, but whose header names no time."""
    first = next(filter(None, (preview(line[:1000]).strip() for line in lines)), "")
    for pattern, cause in _BY_FIRST_LINE.items():
        if re.match(pattern, first):
            raise BadFile(cause)
    header = preview(lines[header_line - 1][:1000]).strip()
    if not (clock := _CLOCK.search(header)):
        return
    if _ROW.match(header):
        raise BadFile(
            f"these look like rows of CSV with no header; add one, or {_NAME_THE_FIELDS}", header_line
        )
    words = min(len(header[: clock.end()].split()), 6)
    time = r"\[(?P<time>[^]]+)\]" if header[0] == "[" else f"(?P<time>{' +'.join([r'\S+'] * words)})"
    example = rf"'^{time} +(?P<type>\S+) +(?P<message>.*)'"
    raise BadFile(f"these look like lines of a plain log; {_NAME_THE_FIELDS} {example}", header_line)
