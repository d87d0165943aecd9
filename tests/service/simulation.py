"""The service with default settings, on a wall clock that the test moves. All times are in seconds."""

import json
from types import SimpleNamespace

from chronicle.events.decoder import Decoder
from chronicle.events.time import SECOND
from chronicle.events.watermarks import Watermarks
from chronicle.service.core import health, intake, ledger, revision
from chronicle.service.core.changes import change
from chronicle.service.core.retention import Retention
from chronicle.service.settings import ServiceSettings
from chronicle.service.store import Folder
from chronicle.service.store.packing import preamble
from chronicle.service.workers.pool import Pool

from .direct import standing

START = 1_800_000_000
MARGIN = 5
TIMEOUT = 25
SILENT = (
    f"chronicle silent[?h] {{ event(beat[host=?h], T) noevent(beat[host=?h], (after T, T + {TIMEOUT})) }}\n"
)


def beat(time, host):
    return {"type": "beat", "time": time, "host": host}


class Simulation:
    def __init__(self, path, monkeypatch, rules=SILENT, **settings):
        self.now = START
        wall = SimpleNamespace(time_ns=lambda: round(self.now * SECOND))
        monkeypatch.setattr(ledger, "time", wall)
        self.folder = Folder(path)
        self.store = self.folder.writing
        self.store._db.execute("PRAGMA synchronous = OFF")
        self.ledger = ledger.Ledger(self.store, ServiceSettings(path, **settings), Pool(2))
        self.heard = []  # when each announcement was made, its kind, and its record
        self.upload(rules)

    def upload(self, text, file="rules.crs", backfill=None):
        change(self.ledger, {("rules", file): text}, backfill)
        self._commit()

    def post(self, *events, source="http"):
        post = intake.Post(
            lambda _: intake.Content(list(events)), Decoder(), preamble(SECOND, {}), source=source
        )
        answer = json.loads(intake.take(self.ledger, post).body)
        self._commit()
        return answer

    def wait(self, seconds):
        for _ in range(seconds):
            self.now += 1
            self.ledger.listen(round(self.now * SECOND))
            self.ledger.advance(self.ledger.clock.watermarks(self.ledger.now))
            self._commit()
            if self.now % 20 == 0:
                self.ledger.checkpoint()

    def move_clock(self, time):
        self.ledger.progress.settled = time * SECOND
        self.ledger.advance(Watermarks.at(time * SECOND))
        self._commit()

    def restart(self, downtime):
        self.ledger.save()
        self.now += downtime
        self.ledger = ledger.Ledger(
            self.store, self.ledger.settings, self.ledger.pool, self.ledger.spaces.rulebook
        )

    def purge(self):
        Retention().purge(self.ledger)

    def _commit(self):
        revision.revise(self.ledger)
        if self.ledger.progress.announced > len(self.heard):
            news = self.store.output.after(len(self.heard), 10**9)
            self.heard += [(self.now, one.kind, json.loads(one.record)) for one in news]

    def alerts(self, kind="recognized"):
        """The seconds since the start at which each was announced, and its arguments."""
        return [(when - START, *record["args"]) for when, of, record in self.heard if of == kind]

    def standing(self):
        return standing(self.store)

    def sources(self):
        return {one.name: one for one in health.sources(self.ledger)}

    def problems(self):
        return health.problems(self.ledger, health.sources(self.ledger))
