"""Follows a file that grows, through rotation.

A position knows its file by content, and not by name or inode. So the file is found again after it was renamed, or
copied and truncated, also while the service was down.
"""

import asyncio
import hashlib
import os
import re
import time
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Final, Literal
from urllib.parse import unquote

from msgspec import Struct, convert, to_builtins

from chronicle.events.error import EventError
from chronicle.readers.body import read_body

from ..configuration import ConfigurationError
from ..endpoint import Endpoint
from ..settings import MEGABYTE
from .connector import PATIENCE, Connector, Context, Delivery, Messages, Positions, Unreachable

_SAMPLED: Final = 1024  # bytes, at the start of a file and before the offset
_CHUNK: Final = MEGABYTE  # also the longest line
# A rotated file is finished once nobody has written to it for this many seconds.
_SETTLED_AFTER: Final = 1
_NUMBER: Final = r"[-._]\d[\d._T-]*"
_COMPRESSED: Final = re.compile(r"\.(gz|bz2|xz|zst|zip)$")
# A quote opens a cell only at the cell's start; elsewhere it may stand for inches.
_OPEN_QUOTE: Final = re.compile(rb'(?:(?:"(?:[^"]|"")*+"|(?!"))[^,;\t]*+[,;\t])*+"(?:[^"]|"")*+')
_ZEEK_HEADER: Final = re.compile(rb"#separator .*\n(#.*\n)*")


class Options(Endpoint, kw_only=True):
    start: Literal["earliest", "latest"] = "earliest"


class _Mark(Struct):
    offset: int
    digest: str
    # When the last file of which anything was read had last been written to. Newer files are unread.
    modified: int


class Source(Connector[Options]):
    options_type = Options
    lag_unit = "bytes"

    def __init__(self, options: Options, context: Context) -> None:
        super().__init__(options, context)
        name = unquote(options.url.partition(":")[2])
        if not name or (name.startswith("//") and not name.startswith("///")):
            raise ConfigurationError(
                "write the url as file:///var/log/auth.log, or as file:relative/path.log"
            )
        if "*" in name:
            raise ConfigurationError("a source follows one file, so its url has no wildcards")
        self._path = path = Path(context.configuration.located(name.removeprefix("//")))
        stem, suffix = re.escape(path.stem), re.escape(path.suffix)
        self._rotated = re.compile(rf"({stem}{suffix}{_NUMBER}|{stem}{_NUMBER}{suffix})(\.\w+)?")
        named = context.format.input_format or context.format.line_pattern
        self._is_table = named == "csv" if named else path.suffix.lower() in (".csv", ".tsv")
        self._context = context
        self._starts_at_end = options.start == "latest"
        self._head = self._table_header = b""
        self._file: BinaryIO | None = None
        self._mark = _Mark(0, "", 0)
        self._loss = ""
        self._lag = 0

    async def open(self, identity: str, positions: Positions) -> None:
        await asyncio.to_thread(self._open, positions.get(str(self._path)))

    async def receive(self, limit: int) -> Delivery | None:
        if (delivery := await asyncio.to_thread(self._read, limit)) is None:
            await asyncio.sleep(PATIENCE / 2)
        return delivery

    async def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None

    def lag(self) -> int:
        return self._lag

    def _open(self, stored: object) -> None:
        self._saved = None if stored is None else convert(stored, _Mark)
        if self._saved:
            self._mark = self._saved
            self._find()
            return
        try:
            file = self._begin(self._path, max([0, *(written for written, _ in self._series())]))
        except FileNotFoundError:
            self._starts_at_end = False  # all of a file that appears later is new
            raise
        if self._starts_at_end:
            start = max(0, os.fstat(file.fileno()).st_size - _CHUNK)
            if end := start + _bytes_at(file, start, _CHUNK).rfind(b"\n") + 1:
                self._mark = _mark_at(file, end)

    def _begin(self, path: Path, after: int) -> BinaryIO:
        file = path.open("rb", buffering=0)
        if self._file:
            self._file.close()
        self._file, self._mark = file, _Mark(0, _digest(file, 0), after)
        return file

    def _find(self) -> None:
        """Go on in whichever file has what was read last. If none has, go on with the oldest that is newer."""
        mark, series = self._mark, self._series()
        for path in [self._path, *(path for _, path in reversed(series))] if mark.offset else []:
            with suppress(FileNotFoundError), path.open("rb", buffering=0) as file:
                if _has(file, mark):
                    self._begin(path, 0)
                    self._mark = mark
                    return
        if mark.offset:
            self._loss = (
                f"{self._path.name} was emptied, removed or compressed, perhaps before its end was read"
            )
        self._begin_after(mark.modified)

    def _begin_after(self, modified: int) -> None:
        newer = [path for written, path in self._series() if written > modified]
        while newer and _COMPRESSED.search(newer[0].name):
            self._loss = f"{newer.pop(0).name} was compressed before it was read"
        self._begin(newer[0] if newer else self._path, modified)

    def _series(self) -> list[tuple[int, Path]]:
        """The rotated files, oldest first, each with the time when it was last written to."""
        found = []
        for path in self._path.parent.iterdir():
            with suppress(FileNotFoundError):
                if self._rotated.fullmatch(path.name):
                    found.append((path.stat().st_mtime_ns, path))
        return sorted(found)

    def _read(self, limit: int) -> Delivery | None:
        file = self._file
        assert file is not None
        before, is_finished = self._mark, self._is_finished(file)
        data = _bytes_at(file, before.offset, _CHUNK)
        header = self._header(file) if data else b""
        skipped = max(0, len(header) - before.offset)
        lines, size = self._lines(data[skipped:], limit, is_finished)
        read = data[: skipped + size]
        after = _mark_at(file, before.offset + len(read)) if read else before
        # Check after all the reading, since the file may be truncated and written anew at any moment.
        if not _has(file, before, read):
            self._find()
            return self._delivery([])
        if not data and is_finished:
            self._begin_after(os.fstat(file.fileno()).st_mtime_ns)
            return self._delivery([])
        self._mark = after
        self._lag = os.fstat(file.fileno()).st_size - self._mark.offset
        lines = [line for line in lines if line.strip()]
        return self._delivery([Messages(lines, header=header)] if lines else [])

    def _delivery(self, messages: list[Messages]) -> Delivery | None:
        if self._mark == self._saved and not self._loss:
            return None
        self._saved, loss, self._loss = self._mark, self._loss, ""
        return Delivery(messages, {str(self._path): to_builtins(self._mark)}, loss=loss)

    def _is_finished(self, file: BinaryIO) -> bool:
        """Whether its writer has moved on to a new file."""
        own = os.fstat(file.fileno())
        try:
            current = self._path.stat()
        except FileNotFoundError:
            return False
        if os.path.samestat(own, current) or 0 <= time.time() - own.st_mtime < _SETTLED_AFTER:
            return False
        return current.st_size > 0 or any(modified > own.st_mtime_ns for modified, _ in self._series())

    def _header(self, file: BinaryIO) -> bytes:
        head = _bytes_at(file, 0, 1 << 16)
        if head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
            raise Unreachable(f"{self._path.name} is in UTF-16, which cannot be followed line by line")
        if zeek := _ZEEK_HEADER.match(head):
            return zeek[0]
        return self._before_rows(head[: head.rfind(b"\n") + 1]) if self._is_table else b""

    def _before_rows(self, head: bytes) -> bytes:
        """A table's header, with any title above it, as the reader finds them."""
        if head != self._head:
            lines, count = head.splitlines(keepends=True), 1
            with suppress(EventError):
                body = read_body(head, "text/csv", (), self._context.decoder, self._context.format)
                if body.records and (first := body.origins([0])[0]):
                    count = first.line - 1
            self._head, self._table_header = head, b"".join(lines[:count])
        return self._table_header

    def _lines(self, data: bytes, limit: int, is_finished: bool) -> tuple[list[bytes], int]:
        """The first whole lines, and their size. A line that is too long is cut into pieces, which are rejected."""
        *lines, rest = data.split(b"\n", limit)
        size = len(data) - len(rest)
        if self._is_table and b'"' in data:
            rows = _rows(lines)
            # A quote that never closes must not hold up the rest of the file.
            if rows or not (is_finished or len(lines) >= limit or len(data) == _CHUNK):
                lines, size = rows, sum(map(len, rows)) + len(rows)
            else:
                lines, size = lines[:1], sum(len(line) + 1 for line in lines[:1])
        if not lines and data and (is_finished or len(data) == _CHUNK):
            return [data], len(data)
        return lines, size


def _rows(lines: list[bytes]) -> list[bytes]:
    """A quoted cell may have line breaks in it. A last row whose quote is still open is left out."""
    rows, begun = [], b""
    for line in lines:
        row = begun + line
        begun = row + b"\n" if _OPEN_QUOTE.fullmatch(row) else b""
        if not begun:
            rows.append(row)
    return rows


def _bytes_at(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)


def _mark_at(file: BinaryIO, offset: int) -> _Mark:
    return _Mark(offset, _digest(file, offset), os.fstat(file.fileno()).st_mtime_ns)


def _has(file: BinaryIO, mark: _Mark, following: bytes = b"") -> bool:
    """Whether it has what was read up to the mark, and then `following`."""
    return (
        _digest(file, mark.offset) == mark.digest
        and _bytes_at(file, mark.offset, len(following)) == following
    )


def _digest(file: BinaryIO, offset: int) -> str:
    size = min(offset, _SAMPLED)
    return hashlib.sha256(_bytes_at(file, 0, size) + _bytes_at(file, offset - size, size)).hexdigest()[:32]
