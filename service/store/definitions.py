"""Definitions, which are rule files and tables, in every version that a replay may need.

Their SQL table is called `sources`. It has nothing to do with the sources of events, which are in `clocks.py`.
"""

import sqlite3
from typing import Final, Literal

from .blobs import sealed, unsealed

DefinitionKind = Literal["rules", "table", "serials", "sigma", "pipelines", "off"]
# By kind and name: a rule file's text, a table's rows as JSON, or the mark of a rule that is switched off.
# A Sigma file is there twice: as it was written, under `sigma`, and translated, under `rules`.
Definitions = dict[tuple[DefinitionKind, str], str]
# The same, where None removes the definition.
Edits = dict[tuple[DefinitionKind, str], str | None]
PIPELINES: Final[tuple[DefinitionKind, str]] = ("pipelines", "")  # those of Sigma, as JSON


class DefinitionVersions:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def at(self, position: int) -> Definitions:
        rows = self._db.execute(
            "SELECT kind, name, text, max(position) FROM sources WHERE position <= ? GROUP BY kind, name",
            (position,),
        )
        return {(kind, name): unsealed(text).decode() for kind, name, text, _ in rows if text}

    def edit(self, position: int, edits: Edits) -> None:
        for (kind, name), text in edits.items():
            row = kind, name, position, None if text is None else sealed(text.encode())
            self._db.execute("INSERT INTO sources VALUES (?, ?, ?, ?)", row)

    def purge(self, through: int) -> None:
        """Delete the versions that had been replaced by that position."""
        self._db.execute(
            "DELETE FROM sources AS old WHERE position < (SELECT max(position) FROM sources"
            " WHERE kind = old.kind AND name = old.name AND position <= ?)",
            (through,),
        )
