"""Keeps the results of slow functions between runs, by the content of their arguments."""

import hashlib
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Final

from msgspec import DecodeError, json

from chronicle.cache import cache_folder

_MOST_ENTRIES: Final = 100_000  # a rule takes two


class Cache:
    """An SQLite file in the user's cache folder. If that cannot be used, everything is computed."""

    def __init__(self) -> None:
        self._new: dict[bytes, bytes] = {}
        self._db: sqlite3.Connection | None = None
        with suppress(OSError, sqlite3.Error):
            self._db = sqlite3.connect(cache_folder() / "sigma.db")
            self._db.execute("CREATE TABLE IF NOT EXISTS entries (key BLOB UNIQUE, value BLOB)")

    def get[T](self, function: Callable[..., T], kind: type[T], *arguments: object) -> T:
        key = hashlib.sha256(_translator() + ascii((function.__name__, arguments)).encode()).digest()
        if self._db:
            with suppress(sqlite3.Error, DecodeError):
                for (value,) in self._db.execute(
                    "SELECT value FROM entries WHERE key = ?", (key,)
                ).fetchall():
                    return json.decode(value, type=kind)
        if key not in self._new:
            self._new[key] = json.encode(function(*arguments))
        return json.decode(self._new[key], type=kind)

    def close(self) -> None:
        if not self._db:
            return
        if self._new:
            with suppress(sqlite3.Error), self._db:
                self._db.executemany("REPLACE INTO entries VALUES (?, ?)", self._new.items())
                oldest = "DELETE FROM entries WHERE rowid <= (SELECT max(rowid) FROM entries) - ?"
                self._db.execute(oldest, (_MOST_ENTRIES,))
        self._db.close()


@cache
def _translator() -> bytes:
    """Changes with all the code that a translation depends on."""
    from importlib.metadata import distributions, version

    import sigma  # only a namespace, which loads nothing

    installed = distributions(path=sorted({str(Path(folder).parent) for folder in sigma.__path__}))
    libraries = sorted((one.name, one.version) for one in installed if "sigma" in (one.name or "").lower())
    own = [file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))]
    return hashlib.sha256(ascii((version("chronicle-recognition"), libraries, own)).encode()).digest()
