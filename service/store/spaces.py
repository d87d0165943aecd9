"""Keyspaces: sets of rules that were installed together, and that find their keys in the same fields.

A keyspace never gains a rule. An edit *retires* the old version of a rule, and puts the new one in a new keyspace,
so that the state of every other rule stays as it is.
"""

import sqlite3
from functools import cached_property
from typing import Literal
from zlib import crc32

from msgspec import Struct, json

from chronicle.compiler.model import Field
from chronicle.events.time import FOREVER

from .blobs import sealed, unsealed
from .checkpoints import Checkpoint


class KeyField(Struct, frozen=True, array_like=True):
    """A field that holds a key, in the events of one type. The type None is any type."""

    type: str | None
    name: str | None
    position: int | None
    arity: int

    @property
    def field(self) -> Field:
        return Field(self.name, self.position, self.arity)

    @property
    def number(self) -> int:
        """Names the field in the journal, whatever the type."""
        return crc32(json.encode([self.name, self.position, self.arity]))


class Retirement(Struct):
    checkpoint: Checkpoint
    # For a state: the keyspace whose rule of the same name takes over what holds. With None, those states end.
    successor: int | None = None


class SpacePlan(Struct, frozen=True, dict=True):
    """Rules are named by their fingerprints."""

    id: int
    kind: Literal["keyed", "whole", "stateless"]
    # The rules whose results it announces, each with its name. It also runs its own copy of those that they read.
    public: dict[str, str]
    # The key of each rule that it runs.
    keys: dict[str, str | int | None]
    fields: list[KeyField]
    # See `Rules.types` and `Rules.history`.
    types: list[str] | None
    history: int
    # See `Keyspace.coupled`.
    coupled: bool
    # Whether its results can depend on events that are older than its windows.
    remembers: bool
    # Whether they depend on when the stream started, through `warmup` or `cron`.
    reads_start: bool
    # When it was installed.
    since: Checkpoint = Checkpoint()
    # For each name, the time from which the results before its installation are announced.
    announce_from: dict[str, int] = {}
    # The states among its rules that had been announced before.
    continued: list[str] = []
    # It knows nothing of the events before this time.
    known_from: int = -FOREVER
    # Its results up to this log position are final.
    floor: int = 0
    retired: dict[str, Retirement] = {}

    @cached_property
    def live(self) -> set[str]:
        return self.public.keys() - self.retired.keys()

    @cached_property
    def field_numbers(self) -> list[int]:
        return sorted({field.number for field in self.fields})


class Spaces:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def all(self) -> dict[int, SpacePlan]:
        rows = self._db.execute("SELECT space, plan FROM spaces ORDER BY 1")
        return {space: json.decode(unsealed(plan), type=SpacePlan) for space, plan in rows}

    def save(self, plan: SpacePlan) -> None:
        statement = "INSERT INTO spaces VALUES (?1, ?2, NULL) ON CONFLICT DO UPDATE SET plan = ?2"
        self._db.execute(statement, (plan.id, sealed(json.encode(plan))))

    def hot_keys(self, space: int) -> list[str]:
        """The keys that were in memory at the last checkpoint. Their deadlines are not among the timers."""
        [hot] = self._db.execute("SELECT hot FROM spaces WHERE space = ?", (space,)).fetchone()
        return unsealed(hot).decode().split("\n")[:-1] if hot else []

    def set_hot_keys(self, space: int, lines: bytes) -> None:
        self._db.execute("UPDATE spaces SET hot = ? WHERE space = ?", (sealed(lines), space))

    def drop_state(self, space: int) -> None:
        for table in ("bases", "timers", "holding", "stale", "aside"):
            self._db.execute(f"DELETE FROM {table} WHERE space = ?", (space,))
        self.set_hot_keys(space, b"")

    def remove(self, space: int) -> None:
        self.drop_state(space)
        for table in ("handed", "spaces"):
            self._db.execute(f"DELETE FROM {table} WHERE space = ?", (space,))
