"""The service without HTTP, so that a test can choose the moments of checkpoints, revisions and crashes."""

import json

from chronicle.events.decoder import Decoder
from chronicle.events.time import SECOND
from chronicle.service.core import intake, revision
from chronicle.service.core.changes import change
from chronicle.service.core.ledger import Ledger
from chronicle.service.settings import DAY, Settings
from chronicle.service.store import Folder

from .harness import comparable

REMEMBERING = """
state on[?k] { initiated { event(up[k=?k], T) } terminated { event(down[k=?k], T) } }
state flowing[?k] = on[?k] and pipe[k=?k].mode:open
chronicle blocked[?k] { event(push[k=?k], T) hold(valve[k=?k].position:shut, T) hold(on[?k]:true, T) }
chronicle forced[?k] { event(gate[k=?k].position:(shut, open), T) }
"""


def time_of(record):
    return Decoder().time(record["time"])


def end_of(scenario):
    return time_of(scenario.events[-1]) + int(40 * scenario.step * SECOND)


class Direct:
    def __init__(self, path, scenario):
        self.folder = Folder(path)
        self.store = self.folder.writing
        self.store._db.execute("PRAGMA synchronous = OFF")
        self.settings = Settings(
            path, clock="events", lateness=int(scenario.step * SECOND), retention=9999 * DAY
        )
        self.ledger = Ledger(self.store, self.settings)
        self.install(scenario)

    def install(self, scenario):
        tables = {("table", name): json.dumps(rows) for name, rows in scenario.tables.items()}
        change(self.ledger, {("rules", "rules.crs"): scenario.text, **tables}, backfill=False)

    def post(self, *events):
        plain = self.ledger.progress.next_seq % 3 > 0  # the log has two forms
        answer = intake.take(
            self.ledger, intake.Post(lambda _: intake.Content(list(events)), Decoder(), plain)
        )
        return json.loads(answer.body)["first_seq"]

    def shake(self, rng):
        """None of this may change a result."""
        self.ledger.allowance.left = lambda: rng.choice([-1, 1])
        if rng.random() < 0.3:
            revision.revise(self.ledger)
        if rng.random() < 0.5:
            self.ledger.checkpoint(force=True)
        if rng.random() < 0.08:
            self.ledger.save()
            self.ledger = Ledger(self.store, self.settings)

    def finish(self, end):
        self.ledger.advance(end)
        revision.revise(self.ledger)
        rows = list(self.store.output.standing(0))
        assert len({id for id, *_ in rows}) == len(rows)
        return comparable(json.loads(record) for *_, record in rows)

    def close(self):
        self.folder.close()
