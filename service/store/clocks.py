"""What the clock knows of each source. Each source is a fact of its own, so that a request writes only one."""

import sqlite3
from typing import Final

from msgspec import json

from chronicle.runtime.source import Source

from . import facts
from .blobs import unsealed

_PREFIX: Final = "source "


class Clocks:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def all(self) -> dict[str, Source]:
        rows = self._db.execute("SELECT name, value FROM facts WHERE name GLOB ?", (f"{_PREFIX}*",))
        return {name.removeprefix(_PREFIX): json.decode(unsealed(value), type=Source) for name, value in rows}

    def save(self, name: str, source: Source | None) -> None:
        """None forgets it."""
        if source is None:
            self._db.execute("DELETE FROM facts WHERE name = ?", (_PREFIX + name,))
        else:
            facts.write(self._db, _PREFIX + name, source)
