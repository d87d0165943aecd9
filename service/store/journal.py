"""The journal: a second copy of the events that keyed rules read, found by key.

A *page* holds the events of a few keys, from a stretch of the log, and is never changed. The table `journal` says
which pages have a key. All keyspaces that find their keys in the same field share its pages.
"""

import sqlite3
from typing import NamedTuple

from chronicle.events.time import to_column

from .database import as_parameter


class Page(NamedTuple):
    field: int
    # Its events arrived at or before this log position, and none before `first_seq`.
    position: int
    first_seq: int
    earliest: int
    latest: int
    # Packed text: a line for each key, with the key, a tab, and its events.
    events: bytes


class Mention(NamedTuple):
    """A page that has events of a key."""

    key: str
    page: int
    first_seq: int
    earliest: int


class Journal:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def add(self, pages: list[tuple[Page, str]]) -> None:
        """Each page comes with its keys, as a JSON list."""
        for page, keys in pages:
            number = self._db.execute("INSERT INTO pages VALUES (NULL, ?, ?, ?, ?, ?, ?)", page).lastrowid
            self._db.execute(
                "INSERT INTO journal SELECT value, ?, ?, ? FROM json_each(?)",
                (page.field, page.position, number, keys),
            )

    def mentions(self, fields: list[int], keys: list[str], after: int) -> list[Mention]:
        """The pages of these keys that reach beyond a log position."""
        query = (
            "SELECT journal.key, page, first_seq, earliest FROM json_each(?) AS wanted"
            " CROSS JOIN journal ON journal.key = wanted.value AND journal.field = ? AND journal.position > ?"
            " CROSS JOIN pages USING (page)"
        )
        wanted = as_parameter(keys)
        return [Mention(*row) for field in fields for row in self._db.execute(query, (wanted, field, after))]

    def read(self, pages: list[int]) -> list[bytes]:
        query = "SELECT events FROM json_each(?) CROSS JOIN pages ON page = value"
        return [events for [events] in self._db.execute(query, (as_parameter(pages),))]

    def since(self, fields: list[int], since: int, before: int) -> list[tuple[int, bytes]]:
        """Some pages that have events from a time on, each with its number. They go down from the number `before`."""
        return self._db.execute(
            "SELECT page, events FROM pages NOT INDEXED WHERE page < ? AND latest >= ?"
            " AND field IN (SELECT value FROM json_each(?)) ORDER BY page DESC LIMIT 20",
            (before, to_column(since), as_parameter(fields)),
        ).fetchall()

    def expired(self, through: int, before: int, limit: int) -> list[tuple[int, Page]]:
        """Some pages that lie before both a position and a time, each with its number."""
        query = "SELECT * FROM pages INDEXED BY pages_by_latest WHERE latest < ? AND position <= ? LIMIT ?"
        return [
            (row[0], Page(*row[1:])) for row in self._db.execute(query, (to_column(before), through, limit))
        ]

    def remove(self, number: int, page: Page, keys: list[str]) -> None:
        self._db.execute("DELETE FROM pages WHERE page = ?", (number,))
        self._db.execute(
            "DELETE FROM journal WHERE key IN (SELECT value FROM json_each(?))"
            " AND field = ? AND position = ? AND page = ?",
            (as_parameter(keys), page.field, page.position, number),
        )
