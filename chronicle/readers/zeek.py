"""Zeek's TSV logs. `#path` is the type, and `#types` says what each column holds.

Arrow rewrites the rows as JSON Lines, since logs that were joined differ in their columns.
"""

import re
from collections.abc import Iterable, Iterator

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from chronicle.readers.block import BadFile, Dialect, Documents
from chronicle.readers.columns import iso_times, text_of, unique_names
from chronicle.readers.log_lines import LogLines, documents, log_lines

MOST_COLUMNS = 1000

_NUMBER = r"-?(?:0|[1-9]\d{0,19})(?:\.\d+)?(?:e[-+]?\d\d?)?"
_NUMERIC = {"count", "int", "port", "double", "interval"}
_DEFAULTS = {"separator": ["\t"], "set_separator": [","], "empty_field": ["(empty)"], "unset_field": ["-"]}


def read(chunks: Iterable[bytes], dialect: Dialect) -> Iterator[Documents]:
    header = dict(_DEFAULTS)
    for lines in log_lines(chunks):
        start = 0
        for end in [*pc.indices_nonzero(pc.starts_with(lines.texts, "#")).to_pylist(), len(lines.texts)]:
            if start < end:
                yield _rows(LogLines(lines.texts[start:end], lines.places[start:end]), header, dialect)
            if end < len(lines.texts):
                header = _amended(header, lines.texts[end].as_py()[1:].rstrip())
            start = end + 1
        if lines.bad:
            yield Documents([], [], lines.bad)


def _amended(header: dict[str, list[str]], line: str) -> dict[str, list[str]]:
    if line.startswith(("separator ", "separator\t")):
        separator = re.sub(
            r"\\x([0-7][0-9a-fA-F])", lambda code: chr(int(code[1], 16)), line[len("separator ") :]
        )
        return _DEFAULTS | {"separator": [separator]}
    name, *values = line.split(header["separator"][0])
    return header | {name: values} if values and name in (*_DEFAULTS, "path", "fields", "types") else header


def _rows(lines: LogLines, header: dict[str, list[str]], dialect: Dialect) -> Documents:
    names, separator = header.get("fields", []), header["separator"][0]
    if not 0 < len(names) <= MOST_COLUMNS:
        raise BadFile(
            f"Zeek's rows need a line #fields above them, with up to {MOST_COLUMNS:,} names", lines.places[0]
        )
    if not all(re.fullmatch(r'[^"\\]+', header[name][0]) for name in ("separator", "set_separator")):
        raise BadFile("Zeek's separators may not be empty, or hold a quote or a backslash", lines.places[0])
    fits = pc.equal(pc.count_substring(lines.texts, separator), len(names) - 1)
    lines.keep(fits, f"does not have the {len(names)} cells of #fields")
    texts = pc.ascii_rtrim(lines.texts, " ")
    for mark in '\\"':
        texts = pc.replace_substring(texts, mark, f"\\{mark}") if mark.encode() in text_of(texts) else texts
    cells = pc.split_pattern(texts, separator)
    members = [f'"type":{_json(header["path"][0])}'] if "path" in header else []
    names = unique_names(["type"] * len(members) + names, dialect.notes)[len(members) :]
    kinds = header.get("types", []) + ["string"] * len(names)
    for at, (name, kind) in enumerate(zip(names, kinds, strict=False)):
        column = pc.list_element(cells, at)
        column = pc.if_else(pc.equal(column, header["unset_field"][0]), None, column)
        if column.null_count < len(column):
            members.append(pc.binary_join_element_wise(f"{_json(name)}:", _values(column, kind, header), ""))
    # The empty text makes this a column, even if no cell is set.
    members = [pc.binary_join_element_wise(",", member, "") for member in members]
    joined = pc.binary_join_element_wise(pa.repeat("", len(texts)), *members, "", null_handling="replace")
    return documents(lines, pc.ascii_ltrim(joined, ","), dialect)


def _values(column: pa.Array, kind: str, header: dict[str, list[str]]) -> pa.Array:
    """Each cell as JSON. One that is not of its `kind` stays text."""
    is_empty = pc.equal(column, header["empty_field"][0])
    if kind.endswith("]"):
        items = pc.split_pattern(column, header["set_separator"][0])
        values = _values(items.values, kind.rstrip("]").rpartition("[")[2], header)
        values = pc.if_else(pc.equal(items.values, header["unset_field"][0]), "null", values)
        joined = pc.binary_join(pa.ListArray.from_arrays(items.offsets, values), ",")
        return pc.if_else(is_empty, "[]", pc.binary_join_element_wise("[", joined, "]", ""))
    column = pc.if_else(is_empty, "", column) if is_empty.true_count else column
    texts = pc.binary_join_element_wise('"', _as_iso(column) if kind == "time" else column, '"', "")
    if kind == "bool":
        return pc.coalesce(pa.array(["true", "false"]).take(pc.index_in(column, pa.array(["T", "F"]))), texts)
    return (
        pc.if_else(pc.match_substring_regex(column, f"^{_NUMBER}$"), column, texts)
        if kind in _NUMERIC
        else texts
    )


def _as_iso(column: pa.Array) -> pa.Array:
    seconds = pc.if_else(pc.match_substring_regex(column, r"^\d{1,10}(?:\.\d{1,6})?$"), column, None)
    micros = seconds.cast(pa.decimal128(18, 6)).view(pa.decimal128(18, 0)).cast(pa.int64())
    return pc.coalesce(iso_times(micros.cast(pa.timestamp("us"))), column)


def _json(text: str) -> str:
    return msgspec.json.encode(text).decode()
