"""How a text is kept in the store: behind a checksum, and compressed if it is long."""

import sqlite3
import zlib
from typing import Final

import pyarrow as pa

_CODEC: Final = pa.Codec("lz4")
# This byte starts no UTF-8 text. After it come four bytes of length, and an LZ4 frame.
_COMPRESSED: Final = b"\xff"
# A text that fits in one page of SQLite is not compressed.
_WORTH_COMPRESSING: Final = 4096


def sealed(text: bytes) -> bytes:
    """SQLite checks its own pages' structure, but not what they hold."""
    if len(text) > _WORTH_COMPRESSING:
        text = _COMPRESSED + len(text).to_bytes(4) + _CODEC.compress(text, asbytes=True)
    return zlib.crc32(text).to_bytes(4) + text


def unsealed(blob: bytes) -> bytes:
    content = memoryview(blob)[4:]
    if zlib.crc32(content) != int.from_bytes(blob[:4]):
        raise sqlite3.DatabaseError("a record fails its checksum")
    if blob[4:5] != _COMPRESSED:
        return bytes(content)
    text: bytes = _CODEC.decompress(content[5:], int.from_bytes(content[1:5]), asbytes=True)
    return text
