"""The store: one SQLite file in WAL mode, fully synced. All of the service's SQL is in this package.

Its main parts are the `log` of inputs, the `definitions` (rule files and tables) and the `output`. The state of a key
is one of its `bases`, and its events in the `journal` after that.
A *position* numbers the log's entries. A *seq* numbers events, and separately the output.

What must stay true:

- One connection writes. Readers have their own, see one commit, and never hold up the writer.
- The names of tables, columns, facts and stored JSON fields are the format. Changing one needs a new
  `database.FORMAT` and an upgrade.
- A file that is damaged or of a newer format is refused and left untouched.
"""

import sqlite3
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue

from chronicle.events.time import FOREVER, to_column

from . import database, facts
from .aside import AsideKeys
from .bases import Bases
from .blobs import unsealed
from .checkpoints import Checkpoint, Checkpoints
from .clocks import Clocks
from .cold import ColdKeys
from .definitions import DefinitionVersions
from .deletion import Deletion
from .deliveries import Deliveries
from .handed import Handed
from .ids import Ids
from .journal import Journal
from .log import InputLog
from .output import Output
from .receipts import Receipts
from .spaces import Spaces
from .stale import StaleKeys


class Store:
    """One connection's view of the store."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.log = InputLog(db)
        self.definitions = DefinitionVersions(db)
        self.checkpoints = Checkpoints(db)
        self.spaces = Spaces(db)
        self.journal = Journal(db)
        self.bases = Bases(db)
        self.cold = ColdKeys(db)
        self.stale = StaleKeys(db)
        self.handed = Handed(db)
        self.aside = AsideKeys(db)
        self.clocks = Clocks(db)
        self.output = Output(db)
        self.deliveries = Deliveries(db)
        self.deletion = Deletion(db, self.deliveries)
        self.receipts = Receipts(db)

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        """A writer takes its lock at once. SQLite would not wait for it later, if a program such as Litestream had
        written in between.
        """
        self._db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        try:
            yield
            self._db.execute("COMMIT")
        finally:
            self._db.rollback()

    @property
    def changes(self) -> int:
        """How many rows this connection has written."""
        return self._db.total_changes

    def read_ids(self) -> Ids:
        return Ids(self._db)

    def fact[T](self, name: str, type: type[T]) -> T | None:
        return facts.read(self._db, name, type)

    def set_fact(self, name: str, value: object) -> None:
        facts.write(self._db, name, value)

    def shrink(self) -> None:
        """Give free pages back to the disk, unless they are few and about to be used again."""
        [free] = self._db.execute("PRAGMA freelist_count").fetchone()
        [pages] = self._db.execute("PRAGMA page_count").fetchone()
        if free > max(64, pages // 8):
            self._db.executescript(
                "PRAGMA incremental_vacuum(16384); PRAGMA busy_timeout = 0;"
                "PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = 5000"
            )

    def close(self) -> None:
        self._db.close()


class Folder:
    """The data folder, owned by this process. It hands out the one writer's store, and any readers'."""

    def __init__(self, path: Path) -> None:
        self.file = path / database.FILE
        self._lock = database.own(path)
        self._readers: SimpleQueue[Store] = SimpleQueue()
        try:
            if self.file.exists():
                self._verify()
            else:
                database.create(self.file)
            db = database.connect(self.file, write=True)
            database.upgrade(db)
            self.writing = Store(db)
            if not self.writing.checkpoints.all():
                self.writing.checkpoints.add(Checkpoint())
        except sqlite3.Error as error:
            raise database.unusable(self.file, error) from None

    @contextmanager
    def reading(self) -> Iterator[Store]:
        """The store as of its last commit, however long the reader takes. It never holds up the writer."""
        try:
            store = self._readers.get_nowait()
        except Empty:
            store = Store(database.connect(self.file))
        try:
            with store.transaction(write=False):
                yield store
        finally:
            self._readers.put(store)

    def size(self) -> int:
        return sum(path.stat().st_size for path in self.file.parent.glob(f"{database.FILE}*"))

    def close(self) -> None:
        while not self._readers.empty():
            self._readers.get().close()
        self.writing.close()
        self._lock.close()

    def _verify(self) -> None:
        """Read all that recovery will, through a connection that cannot write."""
        with closing(database.connect(self.file)) as db:
            database.check(db, self.file)
            store = Store(db)
            for [value] in db.execute("SELECT value FROM facts"):
                unsealed(value)
            for [newest] in db.execute("SELECT position FROM checkpoints ORDER BY 1 DESC LIMIT 1").fetchall():
                store.definitions.at(to_column(FOREVER))
                deque(store.log.entries(newest, to_column(FOREVER), -FOREVER), 0)
