"""Facts: single JSON values that are stored by name, such as the progress or a webhook's position."""

import sqlite3

from msgspec import json

from .blobs import sealed, unsealed


def read[T](db: sqlite3.Connection, name: str, type: type[T]) -> T | None:
    row = db.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
    return json.decode(unsealed(row[0]), type=type) if row else None


def read_all[T](db: sqlite3.Connection, prefix: str, type: type[T]) -> dict[str, T]:
    """Those whose names start with a prefix, by the rest of their names."""
    rows = db.execute("SELECT name, value FROM facts WHERE name >= ? AND name < ?", _range(prefix))
    return {name.removeprefix(prefix): json.decode(unsealed(value), type=type) for name, value in rows}


def remove(db: sqlite3.Connection, name: str) -> None:
    db.execute("DELETE FROM facts WHERE name = ?", (name,))


def remove_all(db: sqlite3.Connection, prefix: str) -> None:
    db.execute("DELETE FROM facts WHERE name >= ? AND name < ?", _range(prefix))


def _range(prefix: str) -> tuple[str, str]:
    return prefix, prefix[:-1] + chr(ord(prefix[-1]) + 1)


def write(db: sqlite3.Connection, name: str, value: object) -> None:
    db.execute("REPLACE INTO facts VALUES (?, ?)", (name, sealed(json.encode(value))))
