"""The SQLite file: its format, its one owner, and how it is made, checked and copied."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Final

from msgspec import json

FILE: Final = "chronicle.db"
FORMAT: Final = 4
_APPLICATION: Final = int.from_bytes(b"CHRN")
_CHECKED_AT_START: Final = 128 << 20  # reading all of a larger file would make recovery follow its size

_SINCE_FORMAT_2: Final = """
CREATE INDEX output_by_time ON output (kind, instant) WHERE record IS NOT NULL;
CREATE INDEX output_deleted ON output (instant) WHERE record IS NULL;
CREATE TABLE undelivered (
    seq INTEGER PRIMARY KEY, kind TEXT NOT NULL, name TEXT NOT NULL, instant INTEGER NOT NULL,
    record BLOB NOT NULL);
CREATE TABLE refused (
    webhook TEXT NOT NULL, made INTEGER NOT NULL, reason TEXT NOT NULL, retrying INTEGER NOT NULL,
    seq INTEGER NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, instant INTEGER NOT NULL,
    record BLOB NOT NULL, UNIQUE (webhook, seq));
ALTER TABLE checkpoints ADD COLUMN ahead BLOB;
ALTER TABLE output ADD COLUMN space INTEGER;
ALTER TABLE output ADD COLUMN key TEXT;
DROP INDEX output_by_position;
CREATE INDEX output_by_owner ON output (space, position, key);
CREATE INDEX late_by_seq ON late (seq);
CREATE TABLE spaces (space INTEGER PRIMARY KEY, plan BLOB NOT NULL, hot BLOB);
CREATE TABLE pages (
    page INTEGER PRIMARY KEY AUTOINCREMENT, field INTEGER NOT NULL, position INTEGER NOT NULL,
    first_seq INTEGER NOT NULL, earliest INTEGER NOT NULL, latest INTEGER NOT NULL, events BLOB NOT NULL);
CREATE INDEX pages_by_earliest ON pages (earliest);
CREATE INDEX pages_by_latest ON pages (latest);
CREATE TABLE journal (
    key TEXT, field INTEGER, position INTEGER, page INTEGER, PRIMARY KEY (key, field, position, page))
    WITHOUT ROWID;
CREATE TABLE bases (
    space INTEGER NOT NULL, key TEXT NOT NULL, position INTEGER NOT NULL, lasts INTEGER NOT NULL,
    state BLOB NOT NULL, UNIQUE (space, key, position));
CREATE INDEX bases_by_position ON bases (position);
CREATE INDEX bases_by_end ON bases (lasts);
CREATE TABLE timers (
    space INTEGER, lane INTEGER, due INTEGER, key TEXT, PRIMARY KEY (space, lane, due, key)) WITHOUT ROWID;
CREATE TABLE holding (space INTEGER, key TEXT, name TEXT, began INTEGER, state BLOB);
CREATE INDEX holding_by_key ON holding (space, key);
CREATE INDEX holding_by_start ON holding (space, began);
CREATE TABLE handed (space INTEGER, key TEXT, old_space INTEGER, old_key TEXT, state BLOB);
CREATE INDEX handed_to ON handed (space, key);
CREATE INDEX handed_from ON handed (old_space, old_key);
CREATE TABLE stale (
    id INTEGER PRIMARY KEY AUTOINCREMENT, space INTEGER NOT NULL, key TEXT NOT NULL, position INTEGER NOT NULL,
    withheld INTEGER);
CREATE INDEX stale_by_key ON stale (space, key);
CREATE INDEX stale_in_turn ON stale (withheld, id);
CREATE TABLE aside (
    space INTEGER, key TEXT, name TEXT, position INTEGER, since INTEGER, until INTEGER, reason TEXT,
    PRIMARY KEY (space, key, name));
"""
# Blobs come last in their rows, so that reading the other columns does not load them.
_SCHEMA: Final = f"""
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT};
BEGIN;
CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE log (
    position INTEGER PRIMARY KEY, first_seq INTEGER NOT NULL, count INTEGER NOT NULL,
    latest INTEGER NOT NULL, floor INTEGER NOT NULL, watermark INTEGER NOT NULL, change BLOB, events BLOB);
CREATE INDEX log_changes ON log (position) WHERE change IS NOT NULL;
CREATE TABLE late (time INTEGER, seq INTEGER, event BLOB NOT NULL, PRIMARY KEY (time, seq)) WITHOUT ROWID;
CREATE TABLE retractions (seq INTEGER PRIMARY KEY, time INTEGER NOT NULL);
CREATE TABLE sources (kind TEXT, name TEXT, position INTEGER, text BLOB, UNIQUE (kind, name, position));
CREATE TABLE checkpoints (
    position INTEGER PRIMARY KEY, watermark INTEGER NOT NULL, next_seq INTEGER NOT NULL,
    made INTEGER NOT NULL, snapshot BLOB NOT NULL);
CREATE TABLE output (
    seq INTEGER PRIMARY KEY, kind TEXT NOT NULL, name TEXT NOT NULL, instant INTEGER NOT NULL, began INTEGER,
    position INTEGER NOT NULL, stands INTEGER NOT NULL, id TEXT NOT NULL, bindings BLOB, record BLOB);
CREATE INDEX output_by_position ON output (position);
CREATE INDEX output_by_name ON output (name, instant);
CREATE INDEX output_intervals ON output (instant, began) WHERE kind = 'ended';
CREATE TABLE ids (id TEXT PRIMARY KEY, time INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE new_ids (row INTEGER PRIMARY KEY, time INTEGER NOT NULL, ids BLOB NOT NULL);
CREATE TABLE answers (key TEXT UNIQUE, made INTEGER, request BLOB, status INTEGER, body BLOB);
CREATE TABLE rejected (seq INTEGER PRIMARY KEY, made INTEGER, reason TEXT, event TEXT);
{_SINCE_FORMAT_2}
COMMIT;
PRAGMA journal_mode = WAL;
"""
# What takes a store from each older format to this one. Blobs stay as they were written.
# `core/upgrade.py` then fills the tables of format 4.
_UPGRADES: Final = {2: f"DROP INDEX output_by_time; {_SINCE_FORMAT_2}"}
_FOR_WRITING: Final = """
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;  -- on macOS, a plain sync does not survive a power cut
PRAGMA journal_size_limit = 33554432;
PRAGMA wal_autocheckpoint = 4000;  -- pages; one that is written again and again is copied once
PRAGMA cache_size = -32768;  -- in KiB; looking up a random id reads a page
"""


class StoreError(Exception):
    """The store cannot be used. The message names it and says why."""


def as_parameter(value: object) -> str:
    """JSON, for `json_each`."""
    return json.encode(value).decode()


def own(folder: Path) -> sqlite3.Connection:
    """Become the folder's one owner, until the returned lock is closed or the process ends."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        lock = sqlite3.connect(folder / "lock", timeout=1, isolation_level=None, check_same_thread=False)
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise StoreError(f"{folder} is in use by another service; stop it, or choose --data") from None
        raise StoreError(f"cannot write in {folder}: {error}") from None
    return lock


def create(path: Path) -> None:
    draft = _draft(path)
    with closing(sqlite3.connect(draft, isolation_level=None)) as db:
        db.executescript(_SCHEMA)
    _publish(draft, path)


def connect(path: Path, *, write: bool = False) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?mode={'rw' if write else 'ro'}"
    db = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
    if write:
        db.executescript(_FOR_WRITING)
    return db


def check(db: sqlite3.Connection, path: Path, *, wholly: bool = False) -> None:
    """Refuse a file that is not a store of a format that it reads, or whose structure is damaged."""
    if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
        raise StoreError(f"{path} is damaged, or is not a Chronicle store; it was left untouched")
    if (found := _format_of(db)) != FORMAT and found not in _UPGRADES:
        age = "a newer" if found > FORMAT else "an older"
        advice = "" if found > FORMAT else "; CHANGELOG.md says how to upgrade it"
        raise StoreError(
            f"{path} has format {found}, from {age} Chronicle; this one reads format {FORMAT}. "
            f"It was left untouched{advice}"
        )
    if wholly or path.stat().st_size <= _CHECKED_AT_START:
        [verdict] = db.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise sqlite3.DatabaseError(verdict.splitlines()[-1])


def upgrade(db: sqlite3.Connection) -> None:
    if (found := _format_of(db)) != FORMAT:
        db.executescript(f"BEGIN IMMEDIATE; {_UPGRADES[found]} PRAGMA user_version = {FORMAT}; COMMIT")


def _format_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def unusable(path: Path, error: sqlite3.Error) -> StoreError:
    if isinstance(error, sqlite3.OperationalError):
        return StoreError(f"cannot use {path}: {error}")
    return StoreError(f"{path} is damaged ({error}); it was left untouched. Restore a backup")


def back_up(folder: Path, target: Path) -> Path:
    """Copy the store, as of one commit, into the folder `target`. A service may be writing to it."""
    original, copy = folder / FILE, target / FILE
    if not original.is_file():
        raise StoreError(f"there is no store in {folder}; name the service's folder with --data")
    if copy.exists():
        raise StoreError(f"{copy} exists already; choose another folder")
    target.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = _draft(copy)
    try:
        with closing(connect(original)) as db, closing(sqlite3.connect(draft)) as into:
            check(db, original)
            db.backup(into)
            check(into, original, wholly=True)
    except sqlite3.Error as error:
        draft.unlink(missing_ok=True)
        if isinstance(error, sqlite3.OperationalError):
            raise StoreError(f"cannot copy {original} to {copy}: {error}") from None
        raise unusable(original, error) from None
    _publish(draft, copy)
    return copy


def _draft(path: Path) -> Path:
    """Where a store is made, so that a crash never leaves half of one under its name."""
    draft = path.with_suffix(".new")
    draft.unlink(missing_ok=True)
    draft.touch(mode=0o600)
    return draft


def _publish(draft: Path, path: Path) -> None:
    for left_over in ("-wal", "-shm"):  # of a store that was deleted; SQLite would apply them to this one
        path.with_name(path.name + left_over).unlink(missing_ok=True)
    draft.replace(path)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)
