"""The service without HTTP, so that a test can choose the moments of checkpoints, revisions and crashes."""

import json
import time
from collections import Counter
from contextlib import closing, contextmanager

from chronicle.events.decoder import Decoder
from chronicle.events.time import SECOND
from chronicle.events.watermarks import Watermarks
from chronicle.service.core import intake, retraction, revision
from chronicle.service.core.changes import change, read_ahead
from chronicle.service.core.ledger import Ledger
from chronicle.service.core.retention import Retention
from chronicle.service.settings import DAY, ServiceSettings
from chronicle.service.store import Folder
from chronicle.service.store.packing import preamble
from chronicle.service.workers.pool import Pool

from .harness import comparable

REMEMBERING = """
state on[?k] { initiated { event(up[k=?k], T) } terminated { event(down[k=?k], T) } }
state flowing[?k] = on[?k] and pipe[k=?k].mode:open
chronicle blocked[?k] { event(push[k=?k], T) hold(valve[k=?k].position:shut, T) hold(on[?k]:true, T) }
chronicle forced[?k] { event(gate[k=?k].position:(shut, open), T) }
"""


def standing(store):
    return [json.loads(record) for [record] in store._db.execute("SELECT record FROM output WHERE stands")]


def time_of(record):
    return Decoder().time(record["time"])


def end_of(scenario):
    return time_of(scenario.events[-1]) + int(40 * scenario.step * SECOND)


def edits_for(scenario):
    tables = {("table", name): json.dumps(rows) for name, rows in scenario.tables.items()}
    return {("rules", "rules.crs"): scenario.text, **tables}


def deployment(seed):
    """One worker or several, with room for every key or for none."""
    return {"workers": 1 + seed % 3, **({"memory": 1} if seed % 2 else {})}


@contextmanager
def beside_a_calm_one(path, scenario, **settings):
    """A service to disturb. It must end with the results of one that was given all the events at once."""
    with (
        closing(Direct(path / "calm", scenario)) as calm,
        closing(Direct(path / "wild", scenario, **settings)) as wild,
    ):
        calm.post(*scenario.events)
        yield wild
        found, expected = (Counter(one.finish(end_of(scenario))) for one in (wild, calm))
        assert found == expected, f"surplus: {list(found - expected)}\nmissing: {list(expected - found)}"


class Direct:
    def __init__(self, path, scenario, **settings):
        self.folder = Folder(path)
        self.store = self.folder.writing
        self.store._db.execute("PRAGMA synchronous = OFF")
        self.settings = ServiceSettings(
            path,
            clock="events",
            lateness=int(scenario.step * SECOND),
            **{"retention": 9999 * DAY, **settings},
        )
        self.pool = Pool(max(1, self.settings.workers))
        self.ledger = Ledger(self.store, self.settings, self.pool)
        self.indexing = None
        self.install(scenario)

    def install(self, scenario):
        self.change(edits_for(scenario), backfill=False)

    def change(self, edits, backfill=None):
        indexing, self.indexing = self.indexing, None
        change(self.ledger, edits, backfill, indexing=indexing)

    def restart(self):
        self.ledger.save()
        self.ledger = Ledger(self.store, self.settings, self.pool)
        self.ledger.spaces.is_indexing = self.indexing is not None

    def read_ahead(self, edits, rng):
        """Let rules that are about to be installed read a few entries of the log."""
        compiled = self.ledger.spaces.rulebook.edited(edits)
        self.indexing = self.indexing or read_ahead(self.ledger, compiled, backfill=False)
        for _ in range(rng.choice([0, 1, 4])):
            self.indexing.read(self.ledger, seconds=0)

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
        revision.revise(self.ledger)
        self.ledger.now = time.time_ns() + self.ledger.settings.retention
        while Retention().purge(self.ledger):
            pass

    def shake(self, rng):
        """None of this may change a result."""
        self.ledger.revisions.credit = lambda: rng.choice([-1, -1, 1])
        if rng.random() < 0.4:
            revision.revise(self.ledger, seconds=0)  # one step of each
        if rng.random() < 0.2:
            revision.revise(self.ledger)
        if rng.random() < 0.5:
            self.ledger.checkpoint(evicts=rng.random() < 0.2)
        if rng.random() < 0.08:
            self.restart()

    def finish(self, end):
        self.ledger.advance(Watermarks.at(end))
        revision.revise(self.ledger)
        records = standing(self.store)
        assert len({record["id"] for record in records}) == len(records)
        return comparable(records)

    def close(self):
        self.folder.close()
