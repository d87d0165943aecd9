"""Where records come from: a file, a pipe, a table in memory, or any iterable of dicts."""

import gzip
import os
import shutil
import stat
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from io import BufferedReader
from typing import Any, cast

from chronicle.events.decoder import as_list
from chronicle.events.error import EventError, quoted
from chronicle.events.event import Record
from chronicle.readers import formats, wrappers
from chronicle.readers.block import BadFile, Dialect, Documents, RecordBlock

CHUNK = 1 << 20
_RECORDS_A_BLOCK = 1 << 14


class Input:
    """Something that holds records. Its blocks can be read any number of times."""

    name = "<events>"
    has_lines = False

    def blocks(self, dialect: Dialect) -> Iterator[RecordBlock]:
        raise NotImplementedError

    def error(self, place: int | None, cause: object) -> EventError:
        where = "" if place is None else f":{place}" if self.has_lines else f", row {place}"
        return EventError(f"{self.name}{where}: {cause}")


class FileInput(Input):
    """A path, or "-" for standard input. A pipe is copied to disk first, unless it is read `live`."""

    has_lines = True

    def __init__(self, path: str | os.PathLike[str], live: bool = False) -> None:
        self.path = os.fspath(path)
        self.name = "<stdin>" if self.path == "-" else self.path
        self.live = live
        self._copy: str | None = None

    def blocks(self, dialect: Dialect) -> Iterator[RecordBlock]:
        try:
            with ExitStack() as opened:
                file = opened.enter_context(self._open())
                if file.peek(2).startswith(b"\x1f\x8b"):
                    file = cast(BufferedReader, opened.enter_context(gzip.GzipFile(fileobj=file)))
                yield from self._read(file, dialect)
        except IsADirectoryError:
            advice = "name its files, or read a partitioned Parquet data set as one table"
            raise self.error(None, f"this is a folder; {advice}") from None
        except BadFile as error:
            raise self.error(error.line, error) from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise self.error(None, f"the gzip file is damaged or cut short ({error})") from None

    def _read(self, file: BufferedReader, dialect: Dialect) -> Iterator[RecordBlock]:
        self.has_lines = formats.has_lines(file.peek(4), dialect)
        chunks = iter(partial(file.read1 if self.live else file.read, CHUNK), b"")
        return formats.read(
            file, chunks, dialect, self.path.lower().removesuffix(".gz").endswith((".csv", ".tsv"))
        )

    def _open(self) -> BufferedReader:
        if self._copy is None:
            file = open(sys.stdin.fileno() if self.path == "-" else self.path, "rb", closefd=self.path != "-")  # noqa: SIM115
            if self.live or (self.path != "-" and stat.S_ISREG(os.fstat(file.fileno()).st_mode)):
                return file
            # The copy is closed before it is read, since Windows would not open it a second time.
            with file, tempfile.NamedTemporaryFile(prefix="chronicle-", delete=False) as copy:
                self._copy = copy.name
                weakref.finalize(self, _remove, copy.name)
                shutil.copyfileobj(file, copy)
        return open(self._copy, "rb")


def _remove(path: str) -> None:
    # Windows refuses while a reader that was given up still has it open.
    with suppress(OSError):
        os.remove(path)


class TableInput(Input):
    name = "<table>"

    def __init__(self, table: Any) -> None:
        self.table = table

    def blocks(self, dialect: Dialect) -> Iterator[RecordBlock]:
        from chronicle.readers.tables import read_table

        return formats.reshaped(read_table(self.table, dialect), dialect)


class ListInput(Input):
    def __init__(self, records: list[Any]) -> None:
        self.records = records

    def blocks(self, dialect: Dialect) -> Iterator[RecordBlock]:
        return formats.reshaped(wrappers.unwrapped(self._documents(), dialect), dialect)

    def _documents(self) -> Iterator[Documents]:
        for start in range(0, len(self.records), _RECORDS_A_BLOCK):
            records = self.records[start : start + _RECORDS_A_BLOCK]
            yield Documents(records, range(start + 1, start + 1 + len(records)))


def input_of(given: Any) -> Input:
    if isinstance(given, (str, os.PathLike)):
        return FileInput(given)
    # This is a lazy frame of Polars.
    if hasattr(given, "collect_schema") and hasattr(given, "collect"):
        return TableInput(given.collect())
    # This is a reader of Arrow, which can be read only once.
    if hasattr(given, "read_all"):
        return TableInput(given.read_all())
    if is_table(given):
        return TableInput(given)
    return ListInput(as_list(given))


def is_table(given: object) -> bool:
    return hasattr(given, "__arrow_c_stream__") or hasattr(given, "columns")


def read_records(given: Any, dialect: Dialect | None = None) -> list[Record]:
    """All the records of a file or table whose rows need not be events, such as a lookup table."""
    source, records = input_of(given), []
    for block in list(source.blocks(dialect or Dialect())):
        for place, record in block.entries():
            if not isinstance(record, dict):
                unfit = f"a record is an object, not {quoted(record)}"
                raise source.error(place, record if isinstance(record, EventError) else unfit)
            if record:
                records.append(record)
    return records
