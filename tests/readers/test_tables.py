import gzip
from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

from chronicle.events.decoder import Decoder, EventError
from chronicle.readers import Stream

COLUMNS = {
    "time": [datetime(1970, 1, 1, 0, 0, 2), datetime(1970, 1, 1, 0, 0, 1)],
    "type": ["b", "a"],
    "user": [None, "007"],
    "level": [float("nan"), 0.1],
    "source": [{"ip": "y"}, {"ip": "x"}],
    "args": [[2], [1]],
}
EXPECTED = [("a", 10**9, "007", 0.1, {"ip": "x"}, [1]), ("b", 2 * 10**9, None, None, {"ip": "y"}, [2])]
TABLES = {
    "arrow": lambda: pa.table(COLUMNS),
    "arrow reader": lambda: pa.table(COLUMNS).to_reader(),
    "pandas": lambda: pd.DataFrame(COLUMNS),
    "pandas by time": lambda: pd.DataFrame(COLUMNS).set_index("time"),
    "pandas categories": lambda: pd.DataFrame(COLUMNS).astype({"type": "category", "level": "float32"}),
    "pandas mixed": lambda: pd.DataFrame({**COLUMNS, "mixed": [1, "x"]}),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "polars lazy": lambda: pl.DataFrame(COLUMNS).cast({"type": pl.Categorical}).lazy(),
}


def summary(stream):
    return [(e.type, e.time, *map(e.get, ["user", "level", "source", "args"])) for e in stream.events()]


@pytest.mark.parametrize("kind", TABLES)
def test_tables(kind):
    assert summary(Stream(TABLES[kind](), Decoder())) == EXPECTED


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_parquet(stream_of, pack):
    parquet.write_table(pa.table(COLUMNS), sink := pa.BufferOutputStream())
    assert summary(stream_of(pack(sink.getvalue().to_pybytes()))) == EXPECTED


def test_typed_cells_become_what_json_would_hold():
    table = pa.table(
        {
            "time": pa.array([1_000_000_001], pa.timestamp("ns", "Europe/Paris")),
            "type": [7],
            "price": [Decimal("4.50")],
            "free": [Decimal("0.00")],
            "labels": pa.array([[("k", "v")]], pa.map_(pa.string(), pa.string())),
        }
    )
    [event] = Stream(table, Decoder()).events()
    assert (event.type, event.time) == ("7", 1_000_000_001)
    assert Decoder().time(event.get("time")) == event.time
    assert [repr(event.get(name)) for name in ("price", "free", "labels")] == ["4.5", "0", "{'k': 'v'}"]


def test_a_bad_row_is_named():
    with pytest.raises(EventError, match="<table>, row 2: the event has no time"):
        Stream(pd.DataFrame({"time": [1, None], "type": ["a", "b"]}), Decoder()).runs()


@pytest.mark.parametrize(
    ("column", "value"),
    [
        (pa.array([{"at": date(2026, 3, 1), "price": Decimal("1.50")}]), {"at": "2026-03-01", "price": 1.5}),
        (pa.array([[float("nan"), 1.5]]), [None, 1.5]),
        (pa.array([[b"x"]], pa.list_(pa.binary_view())), ["x"]),
        (pa.array([[(1, "a")]], pa.map_(pa.int8(), pa.string_view())), {"1": "a"}),
        (pa.array([10**12], pa.duration("s")), 10**12),
        (pa.RunEndEncodedArray.from_arrays([1], ["x"]), "x"),
    ],
)
def test_so_do_cells_inside_cells(column, value):
    [event] = Stream(pa.table({"time": [1], "type": ["a"], "v": column}), Decoder()).events()
    assert event.get("v") == value


@pytest.mark.parametrize(
    "column", [pa.array([b"\xff"]).view(pa.string()), pa.array([1], pa.timestamp("s", "Mars"))]
)
def test_a_bad_column_is_named_before_any_event(column):
    with pytest.raises(EventError, match="cannot read the column 'v'"):
        Stream(pa.table({"time": [1], "type": ["a"], "v": column}), Decoder()).runs()


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"type": "a"}, index=pd.to_datetime(["1970-01-02"])),
        pd.DataFrame({"type": "a", "time": pd.period_range("1970-01-02", periods=1)}),
        pd.DataFrame({"type": "a", "date": pd.to_datetime(["1970-01-02"]), "time": "0:00"}),
        pd.DataFrame([["a", 86_400, 1, 2]], columns=["type", "time", 0, 0]).set_index("time", drop=False),
    ],
)
def test_where_pandas_keeps_times(frame):
    assert Stream(frame, Decoder()).earliest == 86_400 * 10**9
