"""xlsx, and the limits on bodies that unpack."""

import io
import zipfile
from datetime import datetime

import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import parquet
from xlsxwriter.utility import xl_col_to_name

from chronicle.events.decoder import Decoder, EventError
from chronicle.readers import body
from chronicle.readers.block import RecordBlock
from chronicle.readers.options import FormatOptions

HEADER = ["time", "type", "value"]


def workbook(**sheets):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        for name, cells in sheets.items():
            sheet = book.add_worksheet(name)
            for start, row in cells.items():
                sheet.write_row(start, row)
    return file.getvalue()


def test_a_sheet_is_read_as_csv(events_of):
    values = [22, 1e-12, 1.234, "007", True, 'a;b, "c"', None]
    rows = {f"B{5 + at}": [datetime(2026, 3, 4, 9, at), "a", value] for at, value in enumerate(values)}
    data = workbook(log={"A2": ["Plant 4"], "B4": HEADER, **rows})
    for options in [{}, {"decimal": "comma"}]:
        records = events_of(data, **options)
        assert [repr(one.get("value")) for one in records] == list(map(repr, values))
    assert records[1]["time"] == "2026-03-04 09:01:00"


def test_sheets(stream_of, read):
    data = workbook(
        one={"A1": HEADER, "A2": [1, "a", 1]}, two={"A2": HEADER, "A3": [2, "b", 2], "A4": ["x", "b", 3]}
    )
    stream = stream_of(data)
    assert (stream.types, "--sheet names one of 'one', 'two'" in stream.notes()[0]) == ({"a": 1}, True)
    with pytest.raises(EventError, match="events, row 4: cannot read 'x'"):
        read(data, sheet="TWO")
    with pytest.raises(EventError, match="no such sheet"):
        read(data, sheet="three")
    assert read(workbook(empty={})) == []
    data = workbook(
        about={"A1": ["Exported by"], "A2": ["ann"]}, empty={}, log={"A1": HEADER, "A2": [1, "a", 1]}
    )
    assert read(data) == [{"time": 1, "type": "a", "value": 1}]


def archive(parts, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as packed:
        for name, content in parts.items():
            packed.writestr(name, content)
    return file.getvalue()


def parquet_of(**columns):
    parquet.write_table(pa.table(columns), sink := io.BytesIO(), compression="zstd", store_schema=False)
    return sink.getvalue()


def edited(data, old, new):
    with zipfile.ZipFile(io.BytesIO(data)) as book:
        return archive({name: book.read(name).replace(old, new) for name in book.namelist()})


def far_workbook(**sheets):
    """Row 777 becomes the last that Excel has. To write that one, xlsxwriter would visit every row above it."""
    return edited(workbook(**sheets), b'777"', b'1048576"')


def test_a_far_cell_is_refused(read):
    with pytest.raises(EventError, match="1,048,576 rows and 16,384 columns"):
        read(far_workbook(log={"A1": HEADER, "XFD777": [1]}))
    with pytest.raises(EventError, match="zip archive, but no xlsx"):
        read(archive({"events.csv": "time,type\n"}))
    with pytest.raises(EventError, match="compressed in a way"):
        read(archive({"xl/workbook.xml": "<workbook/>"}, zipfile.ZIP_LZMA))


@pytest.mark.parametrize(
    ("stray", "extent"),
    [
        ("Z777", "1,048,576 rows and 26"),
        ("A777", "1,048,576 rows and 3"),
        ("XFD99", "99 rows and 16,384"),
    ],
)
def test_a_stray_cell_is_refused_only_in_the_sheet_that_is_read(read, stray, extent):
    data = far_workbook(draft={"A1": HEADER, stray: ["x"]}, log={"A1": HEADER, "A2": [1, "a", 1]})
    with pytest.raises(EventError, match=f"'draft' reaches over {extent} columns, most of them empty"):
        read(data)
    assert read(data, sheet="log") == [{"time": 1, "type": "a", "value": 1}]


def with_row(xml):
    return edited(workbook(log={"A1": HEADER, "A2": [1, "a", 1]}), b"</sheetData>", xml + b"</sheetData>")


def test_a_far_row_counts_if_it_has_a_value(read):
    assert len(read(with_row(b'<row r="1048576"><c r="XFD1048576" s="0"/></row>'))) == 1
    with pytest.raises(EventError, match="1,048,576 rows and 3 columns"):
        read(with_row(b'<row r="1048576"><c><v>1</v></c></row>'))


def test_a_cell_far_below_keeps_its_row(read):
    with pytest.raises(EventError, match="events, row 12000: cannot read 'x'"):
        read(workbook(log={"A1": HEADER, "A2": [1, "a", 0], "A12000": ["x", "a", 0]}))


@pytest.mark.parametrize(
    "make",
    [
        lambda: archive({"xl/workbook.xml": " " * (2 << 20)}),
        lambda: workbook(log={f"A{row}": ["x" * 30_000] for row in range(1, 100)}),
        lambda: parquet_of(time=range(100), type=["x" * 30_000] * 100),
        lambda: parquet_of(time=range(100), type=[[{"name": "x" * 30_000}]] * 100),
        lambda: parquet_of(time=pa.repeat(1, 2_000_000)),
    ],
    ids=["zip bomb", "shared text", "dictionary", "nested dictionary", "runs"],
)
def test_a_small_body_may_not_unpack_to_any_size(make, monkeypatch):
    monkeypatch.setattr(body, "MOST_UNPACKED", 1 << 20)
    # It is refused before any row is made.
    monkeypatch.delattr(RecordBlock, "__init__")
    with pytest.raises(EventError, match="takes more than 1 MB"):
        body.read_body(make(), "", (), Decoder())


def test_a_sheet_may_not_have_any_number_of_cells(monkeypatch):
    monkeypatch.setattr(body, "MOST_UNPACKED", 1 << 20)
    diagonal = {f"{xl_col_to_name(at)}{at + 1}": [1] for at in range(200)}
    with pytest.raises(EventError, match="200 rows and 200 columns; the limit is 32,768 cells"):
        body.read_body(workbook(log=diagonal), "", (), Decoder())


def test_a_wide_body_may_not_make_any_number_of_events(monkeypatch):
    monkeypatch.setattr(body, "MOST_EXPANDED_EVENTS", 3)
    with pytest.raises(EventError, match="more than 3 events"):
        body.read_body(b"time,a,b\n1,1,1\n2,2,2\n", "", (), Decoder(), FormatOptions(unpivot="k,v"))


def test_a_body_may_not_take_any_time(monkeypatch):
    monkeypatch.setattr(body, "MOST_SECONDS", -1)
    with pytest.raises(EventError, match="reading the body takes more than"):
        body.read_body(b"time=1 type=a\n", "", (), Decoder())


def test_parquet_as_a_body(events_of):
    assert events_of(parquet_of(time=[1], type=["a"], n=[{"m": 2}])) == [
        {"time": 1, "type": "a", "n": {"m": 2}}
    ]
