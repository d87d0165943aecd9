"""Excel's xlsx. calamine reads one sheet, which is then read as the CSV that it would be saved as."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import pyarrow as pa
import pyarrow.csv
import re2
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from chronicle.events.error import quoted
from chronicle.readers import delimited
from chronicle.readers.block import BadFile, Dialect, RecordBlock
from chronicle.readers.columns import Columns

_MOST_PARTS = 10_000
_MOST_TRIED = 10
# calamine holds a sheet as a full rectangle, with this many bytes for each cell, even an empty one.
_BYTES_A_CELL = 32
# So a sheet of more cells than this is refused if empty rows and columns make it many times as large.
_FEW_CELLS = 520_000
_MOST_PADDING = 10
_REFERENCE = rb"""\sr\s*=\s*["']([A-Za-z]*+)(\d++)"""
# calamine leaves out a cell that has only a style, such as <c r="B7" s="1"/>.
_FILLED_CELL = _REFERENCE + rb"""(?!"(?: \w="\w*+"){0,2} ?/>)"""
# A cell that may not say where it is, and then follows the last reference.
_UNPLACED_CELL = rb"<(?:\w+:)?c(?:[>/]|\s[^r]|\sr[^=])"
_STAND_IN = '<worksheet><sheetData><row><c t="str"><v>{}</v></c></row></sheetData></worksheet>'
_SHARED_CELL = re.compile(rb"""t\s*=\s*["']s["'][^>]*+>\s*<(?:\w+:)?v>\s*(\d{1,9})""")
_ARROW_TYPES = {
    str: (pa.string(), pa.string()),
    float: (pa.float64(), pa.int64()),
    datetime: (pa.timestamp("us"), pa.timestamp("s")),
}


def read(file: IO[bytes], dialect: Dialect) -> Iterator[RecordBlock]:
    try:
        with TemporaryDirectory(prefix="chronicle-") as folder:
            refusals = _unpack(file, copy := Path(folder, "book.xlsx"), dialect)
            with CalamineWorkbook.from_path(copy) as book:
                sheet = _chosen(book, refusals, dialect)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise (
            error if isinstance(error, BadFile) else BadFile(f"cannot read it as a workbook: {error}")
        ) from None
    return _blocks(sheet, dialect)


def _blocks(sheet: CalamineSheet, dialect: Dialect) -> Iterator[Columns]:
    rows = sheet.iter_rows() if sheet.height else ()
    return delimited.read(_as_csv(rows, dialect.decimal == "comma"), dialect, separators=",")


def _unpack(file: IO[bytes], copy: Path, dialect: Dialect) -> list[str]:
    """Write the archive again without compression, so that calamine gets no byte that was not counted.

    A sheet that is too large is no fault unless it is read. It is written as one cell that holds the reason,
    and those reasons are returned.
    """
    refusals = []
    with zipfile.ZipFile(file) as packed, zipfile.ZipFile(copy, "w") as plain:
        parts = {
            part.filename: part for part in packed.infolist() if part.filename.endswith((".xml", ".rels"))
        }
        if "xl/workbook.xml" not in parts or len(parts) > _MOST_PARTS:
            raise BadFile("this is a zip archive, but no xlsx workbook; unpack it, or save it as xlsx or CSV")
        if {part.compress_type for part in parts.values()} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            raise BadFile("cannot read it as a workbook: it is compressed in a way that xlsx does not allow")
        dialect.check_unpacked(sum(part.file_size for part in parts.values()))
        strings = [name for name in parts if name.lower().endswith("sharedstrings.xml")]
        shared = b"".join(_content(packed, parts[name]) for name in strings)
        lengths = list(map(len, re.split(rb"<(?:\w+:)?si\b", shared)[1:]))
        for name, part in parts.items():
            if b"sheetData" in (xml := _content(packed, part)):
                _check_shared(xml, lengths, dialect)
                if refusal := _too_large(xml, dialect.most_unpacked // _BYTES_A_CELL):
                    refusals.append(refusal)
                    xml = _STAND_IN.format(refusal).encode()
            plain.writestr(name, xml)
    return refusals


def _content(packed: zipfile.ZipFile, part: zipfile.ZipInfo) -> bytes:
    with packed.open(part) as opened:
        return opened.read(part.file_size)


def _too_large(xml: bytes, most_cells: int) -> str | None:
    """Why a sheet cannot be held as a rectangle: one far cell makes a small file large in memory."""
    if _is_compact(xml, most_cells):
        return None
    rows = re.split(rb"<(?:\w+:)?row\b", xml)[1:]
    longest = max((row.count(b"<c") + row.count(b":c") for row in rows), default=0)
    columns, numbers = set(), set()
    is_placed = not re2.search(_UNPLACED_CELL, xml)
    for letters, digits in map(re.Match.groups, re.finditer(_FILLED_CELL if is_placed else _REFERENCE, xml)):
        if letters or not is_placed:
            columns.add(letters[:8].upper())
            numbers.add(int(digits[:12]))
    height, width = max([len(rows), *numbers]), max([longest, *map(_column_number, columns)])
    used = max(len(rows), len(numbers)) * max(longest, len(columns))
    extent = f"reaches over {height:,} rows and {width:,} columns"
    if height * width > max(_FEW_CELLS, _MOST_PADDING * used):
        return f"{extent}, most of them empty; delete the stray cells in its last row or column"
    return f"{extent}; the limit is {most_cells:,} cells" if height * width > most_cells else None


def _is_compact(xml: bytes, most_cells: int) -> bool:
    """A quick test for the usual sheet: it lies within columns A to Z, and has few gaps between its rows."""
    height = max(2 * xml.count(b"row>"), _FEW_CELLS // 26)
    first, digits = str(height)[0], len(str(height))
    far_row = rf"[{first}-9]\d{{{digits - 1}}}|\d{{{digits + 1}}}".encode()
    far = rb"""\sr\s*=\s*["'](?:[A-Za-z]{2}|[A-Za-z]?(?:%b))|%b""" % (far_row, _UNPLACED_CELL)
    return 26 * height <= most_cells and not re2.search(far, xml)


def _check_shared(xml: bytes, shared_lengths: list[int], dialect: Dialect) -> None:
    """A long text that many cells share also makes a small file large in memory."""
    if max(shared_lengths, default=0) * (len(xml) // 20) > dialect.most_unpacked:
        indices = map(int, _SHARED_CELL.findall(xml))
        dialect.check_unpacked(sum(shared_lengths[index] for index in indices if index < len(shared_lengths)))


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _loaded(book: CalamineWorkbook, refusals: list[str], name: str) -> CalamineSheet:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    if sheet.height == sheet.width == 1 and (text := sheet.to_python()[0][0]) in refusals:
        raise BadFile(f"the sheet {quoted(name)} {text}")
    return sheet


def _chosen(book: CalamineWorkbook, refusals: list[str], dialect: Dialect) -> CalamineSheet:
    """The sheet that is named, or else the first that has a column of times."""
    sheets = [one for one in book.sheets_metadata if one.typ == SheetTypeEnum.WorkSheet]
    names = ", ".join(quoted(one.name) for one in sheets[:12])
    wanted = [one.name for one in sheets if one.visible == SheetVisibleEnum.Visible]
    if dialect.sheet is not None:
        wanted = [one.name for one in sheets if one.name.casefold() == dialect.sheet.casefold()]
    if not wanted:
        raise BadFile(f"the workbook has no such sheet; --sheet names one of {names}")
    load = partial(_loaded, book, refusals)
    if len(wanted) == 1:
        return load(wanted[0])
    timed = (
        sheet for sheet in map(load, wanted[:_MOST_TRIED]) if _has_time(sheet, replace(dialect, notes=[]))
    )
    sheet = next(timed, None) or load(wanted[0])
    dialect.notes.append(f"only the sheet {quoted(sheet.name)} was read; --sheet names one of {names}")
    return sheet


def _has_time(sheet: CalamineSheet, dialect: Dialect) -> bool:
    with suppress(BadFile):
        for block in _blocks(sheet, dialect):
            return not dialect.layout or bool(dialect.layout(block.rows.schema.names).time)
    return False


def _as_csv(rows: Iterable[Sequence[Any]], has_decimal_comma: bool) -> Iterator[bytes]:
    for some in batched(rows, 5000, strict=False):
        # One stray cell may stand below many empty rows.
        if some.count([""] * len(some[0])) == len(some):
            yield b"\n" * len(some)
            continue
        columns = [_written(column, has_decimal_comma) for column in zip(*some, strict=True)]
        table = pa.record_batch(columns, [""] * len(columns))
        pyarrow.csv.write_csv(table, text := io.BytesIO(), pyarrow.csv.WriteOptions(include_header=False))
        yield text.getvalue()


def _written(column: Sequence[Any], has_decimal_comma: bool) -> pa.Array:
    """Arrow writes a column of texts, whole numbers or whole seconds as `_text` would."""
    kinds = set(map(type, column))
    with suppress(pa.ArrowInvalid):
        if len(kinds) == 1 and (types := _ARROW_TYPES.get(kinds.pop())):
            return pa.array(column, types[0]).cast(types[1])
    return pa.array([_text(cell, has_decimal_comma) for cell in column], pa.string())


def _text(cell: object, has_decimal_comma: bool) -> str:
    number = cell.total_seconds() if isinstance(cell, timedelta) else cell
    if not isinstance(number, float):
        return str(cell)
    # Excel has only floats, and nobody wrote a port as 22.0.
    text = str(int(number) if number.is_integer() else number)
    return text.replace(".", ",") if has_decimal_comma else text
