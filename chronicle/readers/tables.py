"""Typed tables: Parquet files, and pandas, Polars and Arrow tables in memory."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from chronicle.readers.block import BadFile, Dialect, Documents, RecordBlock
from chronicle.readers.columns import Cells, Columns, unique_names

_CELLS_A_BLOCK = 1 << 18


def read_parquet(file: IO[bytes], dialect: Dialect) -> Iterator[RecordBlock]:
    from pyarrow import parquet

    try:
        # In nanoseconds, an INT96 time such as 9999-12-31 would overflow without a word.
        opened = parquet.ParquetFile(
            file, pre_buffer=False, page_checksum_verification=True, coerce_int96_timestamp_unit="us"
        )
        schema = opened.schema_arrow
        batches = opened.iter_batches(_rows_a_block(schema))
        stored_as = [column.physical_type for column in opened.schema]
        if "INT96" in stored_as:
            in_utc = pa.schema(_int96_in_utc(pa.struct(schema), iter(stored_as)))
            batches = (batch.cast(in_utc) for batch in batches)
        yield from _blocks(batches, dialect)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise BadFile(f"cannot read it as Parquet: {' '.join(str(error).split())}") from None


def check_parquet_size(file: IO[bytes], dialect: Dialect) -> None:
    """For a file that must fit in memory. Many rows may share one long text, which the file holds only once."""
    from pyarrow import parquet

    # `read_parquet` says what is wrong with a damaged file.
    with suppress(pa.ArrowException, OSError, UnicodeError):
        metadata = parquet.read_metadata(file)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
        size = sum(chunk.total_uncompressed_size + 8 * chunk.num_values for chunk in chunks)
        dialect.check_unpacked(size)
        shared = list(
            {
                chunk.path_in_schema
                for chunk in chunks
                if chunk.physical_type == "BYTE_ARRAY" and chunk.has_dictionary_page
            }
        )
        for rows in parquet.ParquetFile(file, read_dictionary=shared).iter_batches(columns=shared):
            dialect.check_unpacked(size := size + sum(map(_decoded_size, rows.columns)))


def _decoded_size(column: pa.Array) -> int:
    if pa.types.is_dictionary(column.type):
        return int(pc.sum(pc.binary_length(column.dictionary).take(column.indices), min_count=0).as_py())
    if pa.types.is_struct(column.type):
        return sum(map(_decoded_size, column.flatten()))
    return _decoded_size(column.values) if pa.types.is_nested(column.type) else 0


def _int96_in_utc(kind: pa.DataType, stored_as: Iterator[str]) -> pa.DataType:
    """Spark's INT96 times are instants, but Arrow reads them as local. `stored_as` has a type for each leaf."""
    kind = getattr(kind, "storage_type", kind)
    if not kind.num_fields:
        return pa.timestamp("us", "UTC") if next(stored_as, "") == "INT96" else kind
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_int96_in_utc(field.type, stored_as)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(_int96_in_utc(kind.key_type, stored_as), _int96_in_utc(kind.item_type, stored_as))
    return pa.list_(_int96_in_utc(kind.value_type, stored_as))


def read_table(table: Any, dialect: Dialect) -> Iterator[RecordBlock]:
    if hasattr(table, "select_dtypes"):
        return _read_pandas(table, dialect)
    try:
        table = pa.table(table.to_arrow() if hasattr(table, "to_arrow") else table)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise BadFile(f"cannot read it as a table: {error}") from None
    return _blocks(table.to_batches(_rows_a_block(table.schema)), dialect)


def _read_pandas(frame: Any, dialect: Dialect) -> Iterator[RecordBlock]:
    has_time = not dialect.layout or dialect.layout(list(frame.columns)).time
    if frame.index.dtype.kind == "M" and frame.index.name is None:
        frame = frame.rename_axis("index" if has_time else "time")
    frame = frame.reset_index(allow_duplicates=True) if any(frame.index.names) else frame
    frame = frame.set_axis(unique_names(list(map(str, frame.columns)), dialect.notes), axis="columns")
    periods = [name for name, kind in frame.dtypes.items() if kind.name.startswith("period")]
    # Arrow would turn periods into numbers.
    frame = frame.assign(**{name: frame[name].dt.start_time for name in periods})
    try:
        table = pa.Table.from_pandas(frame, preserve_index=False)
    except pa.ArrowException, OverflowError, TypeError, UnicodeError:
        # Arrow refuses some frames, such as one with a column that mixes types.
        records = frame.astype(object).where(frame.notna(), None).to_dict("records")
        return iter([Documents(records, range(1, len(records) + 1))])
    return read_table(table, dialect)


def _rows_a_block(schema: pa.Schema) -> int:
    return max(_CELLS_A_BLOCK // (len(schema) + 1), 4000)


def _blocks(batches: Iterable[pa.RecordBatch], dialect: Dialect) -> Iterator[RecordBlock]:
    cells, first = Cells(), 1
    for batch in batches:
        names = unique_names(batch.schema.names, dialect.notes)
        rows = pa.record_batch(list(map(_readable, names, batch.columns, strict=False)), names)
        yield Columns(rows, cells, range(first, first + len(rows)))
        first += len(rows)


def _readable(name: str, column: pa.Array) -> pa.Array:
    """The column in a layout that every Arrow function takes. A fault in it must show before any result."""
    try:
        column.validate(full=True)
        column = pc.run_end_decode(column) if pa.types.is_run_end_encoded(column.type) else column
        if pa.types.is_dictionary(column.type):
            return _readable(name, column.dictionary).take(column.indices)
        column = column.cast(_plain(column.type))
        Cells().values(name, column.take(pc.indices_nonzero(column[:1000].is_valid())[:1]))
    except (pa.ArrowException, ValueError) as error:
        raise BadFile(f"cannot read the column {name!r}: {error}") from None
    return column


def _plain(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    if pa.types.is_string_view(kind) or pa.types.is_large_string(kind):
        return pa.string()
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_plain(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(_plain(kind.key_type), _plain(kind.item_type))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.list_(_plain(kind.value_type))
    return pa.binary() if pa.types.is_binary_view(kind) else kind
