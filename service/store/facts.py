"""Facts: single JSON values that are stored by name, such as the progress or a webhook's position."""

import sqlite3

from msgspec import json

from .blobs import sealed, unsealed


def read[T](db: sqlite3.Connection, name: str, type: type[T]) -> T | None:
    row = db.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
    return json.decode(unsealed(row[0]), type=type) if row else None


def write(db: sqlite3.Connection, name: str, value: object) -> None:
    db.execute("REPLACE INTO facts VALUES (?, ?)", (name, sealed(json.encode(value))))
