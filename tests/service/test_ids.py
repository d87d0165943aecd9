"""Ids are remembered wherever they stand: in memory, on their way into the index, or in it."""

import random
from contextlib import closing

import pytest

from chronicle.events.time import SECOND
from chronicle.service.store import Folder, ids

from .harness import BRIEF_RETENTION, THOROUGH, event, eventually


@pytest.mark.parametrize("seed", range(10 * THOROUGH))
def test_they_agree_with_a_dict_through_rollbacks_and_sweeps(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(ids, "MOST_UNFILED", 4000)
    monkeypatch.setattr(ids, "SWEPT_AT_A_TIME", 7)
    rng, model, since = random.Random(seed), {}, 0
    names = [rng.choice(["é", "\U0001f600", '"', "\\u0000"]) + str(number) for number in range(600)]
    with closing(Folder(tmp_path)) as folder:
        store = folder.writing
        store._db.execute("PRAGMA synchronous = OFF")
        known = store.read_ids()
        for now in range(200):
            asked = set(rng.sample(names, rng.choice([1, 5, 30])))
            seen = known.seen(asked, since)
            assert seen == {id for id in asked if model.get(id, -1) >= since}
            store._db.execute("BEGIN")
            if new := sorted(asked - seen):
                known.add(new, now)
            known.sweep(since)
            if rng.random() < 0.05:
                store._db.rollback()
                known = store.read_ids()
            else:
                store._db.commit()
                model |= dict.fromkeys(new, now)
                since = max(since, now - rng.choice([40, 60]))
        assert store._db.execute("SELECT count(*) FROM ids").fetchone()[0] > 0
        for _ in range(2):  # the first only ends the sweep that was under way
            while known.sweep(1000):
                pass
        assert store._db.execute("SELECT count(*) FROM ids").fetchone()[0] == 0


def test_frequent_restarts_do_not_keep_ids_from_the_index(tmp_path, monkeypatch):
    monkeypatch.setattr(ids, "MOST_UNFILED", 10_000)  # about 100 ids
    rng = random.Random(1)
    with closing(Folder(tmp_path)) as folder, folder.writing.transaction():
        for _ in range(100):
            folder.writing.read_ids().add([rng.randbytes(5).hex() for _ in range(10)], 0)
        assert folder.writing._db.execute("SELECT count(*) FROM new_ids").fetchone()[0] <= 20


def test_a_retry_is_known_after_hundreds_of_thousands_of_ids_and_a_crash(serve):
    server, rng = serve("--id-field", "id"), random.Random(1)
    batches = [[event("x", n, id=rng.randbytes(100).hex()) for _ in range(20_000)] for n in range(6)]
    for batch in batches:
        assert server.send_events(*batch)["accepted"] == len(batch)
    server.restart()
    again = [one | {"time": 7} for batch in batches for one in batch[::50]]
    answer = server.send_events(*again, event("x", 7, id="new"))
    assert (answer["duplicates"], answer["accepted"]) == (len(again), 1)


def test_an_id_is_forgotten_after_the_retention(serve):
    server = serve("--id-field", "id", *BRIEF_RETENTION)
    server.send_events(event("x", 1, id="a"))
    assert server.send_events(event("x", 90, id="a"))["duplicates"] == 1
    times = iter(range(100, SECOND, 20))
    eventually(
        lambda: server.send_events(event("x", now := next(times)), event("x", now, id="a"))["accepted"] == 2
    )
