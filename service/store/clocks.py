"""What the clock knows of each source. Each source is a fact of its own, so that a request writes only one."""

import sqlite3
from typing import Final

from chronicle.runtime.source import Source

from . import facts

_PREFIX: Final = "source "


class Clocks:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def all(self) -> dict[str, Source]:
        return facts.read_all(self._db, _PREFIX, Source)

    def save(self, name: str, source: Source | None) -> None:
        """None forgets it."""
        if source is None:
            facts.remove(self._db, _PREFIX + name)
        else:
            facts.write(self._db, _PREFIX + name, source)
