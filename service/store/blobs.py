"""How a text is kept in the store: behind a checksum, and compressed if it is long."""

import sqlite3
import zlib
from compression import zstd
from functools import cache
from typing import Any, Final

_ZSTD: Final = zstd.ZstdCompressor(
    options={zstd.CompressionParameter.compression_level: 1, zstd.CompressionParameter.checksum_flag: 1}
)
# This byte starts no UTF-8 text. After it come four bytes of length, and an LZ4 frame.
_COMPRESSED: Final = b"\xff"
# A text that fits in one page of SQLite is not compressed.
_WORTH_COMPRESSING: Final = 4096


@cache
def _lz4() -> Any:
    """Arrow is large, and worker processes do without it."""
    import pyarrow as pa

    return pa.Codec("lz4")


def packed(text: bytes) -> bytes:
    """How workers keep a text. A Zstandard frame has its own checksum."""
    return _ZSTD.compress(text, _ZSTD.FLUSH_FRAME)


def unpacked(blob: bytes) -> bytes:
    try:
        return zstd.decompress(blob)
    except zstd.ZstdError:
        raise sqlite3.DatabaseError("a record fails its checksum") from None


def sealed(text: bytes) -> bytes:
    """SQLite checks its own pages' structure, but not what they hold."""
    if len(text) > _WORTH_COMPRESSING:
        text = _COMPRESSED + len(text).to_bytes(4) + _lz4().compress(text, asbytes=True)
    return zlib.crc32(text).to_bytes(4) + text


def unsealed(blob: bytes) -> bytes:
    content = memoryview(blob)[4:]
    if zlib.crc32(content) != int.from_bytes(blob[:4]):
        raise sqlite3.DatabaseError("a record fails its checksum")
    if blob[4:5] != _COMPRESSED:
        return bytes(content)
    text: bytes = _lz4().decompress(content[5:], int.from_bytes(content[1:5]), asbytes=True)
    return text
