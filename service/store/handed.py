"""The states that held when their rule was edited. The new version continues or ends each of them."""

import sqlite3

from msgspec import json

from .cold import Holding
from .database import as_parameter


class Handed:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def replace(
        self, space: int, old_space: int, old_keys: list[str], states: list[tuple[str, Holding]]
    ) -> set[str]:
        """Say what some keys of the old keyspace hand over, each state with its new key.

        Returns the new keys for which that is a change.
        """
        before = self._db.execute(
            "DELETE FROM handed WHERE old_space = ? AND old_key IN (SELECT value FROM json_each(?)) AND +space = ?"
            " RETURNING key, state",
            (old_space, as_parameter(old_keys), space),
        ).fetchall()
        rows = [(space, key, old_space, one.key, json.encode(one)) for key, one in states]
        self._db.executemany("INSERT INTO handed VALUES (?, ?, ?, ?, ?)", rows)
        return {key for key, _ in set(before) ^ {(row[1], row[4]) for row in rows}}

    def to(self, space: int, keys: list[str]) -> list[tuple[str, Holding]]:
        query = "SELECT key, state FROM handed WHERE space = ? AND key IN (SELECT value FROM json_each(?))"
        rows = self._db.execute(query, (space, as_parameter(keys)))
        return [(key, json.decode(state, type=Holding)) for key, state in rows]

    def give_one_key(self, space: int, key: str) -> None:
        self._db.execute("UPDATE handed SET key = ? WHERE space = ?", (key, space))
        self._db.execute("UPDATE handed SET old_key = ? WHERE old_space = ?", (key, space))
