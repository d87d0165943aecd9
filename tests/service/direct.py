"""The service without HTTP, so that a test can choose the moments of checkpoints, revisions and crashes."""

import json
import time
from contextlib import closing, contextmanager

from chronicle.events.decoder import Decoder
from chronicle.events.time import SECOND
from chronicle.service.core import intake, resting, retraction, revision
from chronicle.service.core.changes import change, read_ahead
from chronicle.service.core.ledger import Ledger
from chronicle.service.core.retention import Retention
from chronicle.service.settings import DAY, ServiceSettings
from chronicle.service.store import Folder
from chronicle.service.store.packing import preamble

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


def edits_for(scenario):
    tables = {("table", name): json.dumps(rows) for name, rows in scenario.tables.items()}
    return {("rules", "rules.crs"): scenario.text, **tables}


@contextmanager
def beside_a_calm_one(path, scenario):
    """A service to disturb. It must end with the results of one that was given all the events at once."""
    with closing(Direct(path / "calm", scenario)) as calm, closing(Direct(path / "wild", scenario)) as wild:
        calm.post(*scenario.events)
        yield wild
        assert wild.finish(end_of(scenario)) == calm.finish(end_of(scenario))


class Direct:
    def __init__(self, path, scenario, **settings):
        self.folder = Folder(path)
        self.store = self.folder.writing
        self.store._db.execute("PRAGMA synchronous = OFF")
        self.settings = ServiceSettings(
            path, clock="events", lateness=int(scenario.step * SECOND), retention=9999 * DAY, **settings
        )
        self.ledger = Ledger(self.store, self.settings)
        self.install(scenario)

    def install(self, scenario):
        change(self.ledger, edits_for(scenario), backfill=False)

    def read_ahead(self, edits, rng):
        """Let rules that are about to be installed read a few entries of the log."""
        compiled = self.ledger.head.rulebook.edited(edits)
        for _ in range(rng.choice([0, 1, 4])):
            read_ahead(self.ledger, compiled, backfill=False, seconds=0)

    def post(self, *events):
        return self.answer_to(*events)["first_seq"]

    def answer_to(self, *events):
        plain = preamble(SECOND, {}) if self.ledger.progress.next_seq % 3 else None  # the log has two forms
        answer = intake.take(
            self.ledger, intake.Post(lambda _: intake.Content(list(events)), Decoder(), plain)
        )
        return json.loads(answer.body)

    def retract(self, seq):
        retraction.retract(self.ledger, seq, seq)

    def purge(self):
        """As if all had arrived long ago."""
        self.ledger.now = time.time_ns() + self.ledger.settings.retention
        Retention().purge(self.ledger)

    def shake(self, rng):
        """None of this may change a result."""
        self.ledger.allowance.left = lambda: rng.choice([-1, 1])
        self.ledger.allowance.pays = lambda *_: rng.random() < 0.2
        self.ledger.strain.high = rng.random() < 0.6
        if rng.random() < 0.5:
            resting.rest_or_wake(self.ledger)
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
