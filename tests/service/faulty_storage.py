"""`chronicle`, with SQLite failing at its first call, then at its second, its third, and so on.

Once a batch is committed, it begins again. It does so while the file that FAULTS names exists,
and notes there each statement that it made fail.
A commit fails either before or after it takes effect, as when an fsync reports an error.
"""

import os
import random
import sqlite3
import threading
from functools import partial
from pathlib import Path

from chronicle.cli import main

SWITCH = Path(os.environ["FAULTS"])


class Faulty(sqlite3.Connection):
    calls, nth, logged = 0, 1, False

    def execute(self, statement, *values):
        return self.perhaps(super().execute, statement, values)

    def executemany(self, statement, *values):
        return self.perhaps(super().executemany, statement, values)

    def perhaps(self, call, statement, values):
        if threading.current_thread().name.startswith("writer") and SWITCH.exists():
            self.calls += 1
            if self.calls >= self.nth:
                self.calls, self.nth = 0, self.nth + 1
                if statement == "COMMIT" and self.logged and random.random() < 0.5:
                    call(statement)
                with SWITCH.open("a") as notes:
                    print(statement, file=notes)
                raise sqlite3.OperationalError("disk I/O error")
            if statement == "COMMIT" and self.logged:
                self.calls, self.nth = 0, 1
            self.logged = "INTO log" in statement or (self.logged and not statement.startswith("BEGIN"))
        return call(statement, *values)


if __name__ == "__main__":
    random.seed(1)
    sqlite3.connect = partial(sqlite3.connect, factory=Faulty)
    main()
