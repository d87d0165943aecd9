"""A standby, kept by the real Litestream beside a real service."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing, contextmanager

import pytest

from chronicle.service.store import database

from .harness import MIXED, UNANSWERED, event, eventually, pieces, stream, undisturbed

pytestmark = pytest.mark.skipif(not shutil.which("litestream"), reason="needs Litestream on the PATH")

# Litestream takes the store's write lock each time that it checkpoints the WAL.
MANY_CHECKPOINTS = {"min-checkpoint-page-count": 1}
# Litestream 0.5.10 loses a commit that comes just before one of its checkpoints, whichever program made it.
NO_CHECKPOINTS = {"min-checkpoint-page-count": 10**9, "truncate-page-n": 0, "checkpoint-interval": "0s"}


@contextmanager
def replicating(server, options):
    """Gives the replica's URL, once the replica has begun."""
    replica, config = server.data.with_name("replica"), server.data.with_name("litestream.yml")
    entry = {
        "path": str(server.data / database.FILE),
        "monitor-interval": "20ms",
        "replica": {"url": replica.as_uri(), "sync-interval": "20ms"},
    }
    config.write_text(json.dumps({"dbs": [entry | options]}))
    with subprocess.Popen(["litestream", "replicate", "-config", config]) as process:
        try:
            eventually(lambda: any(replica.rglob("*.ltx")))
            yield replica.as_uri()
        finally:
            process.kill()


def value_in(file, query):
    with closing(sqlite3.connect(file)) as db:
        return db.execute(query).fetchone()[0]


def test_every_post_is_taken_while_litestream_writes_to_the_store(serve):
    server = serve(rules=MIXED)
    checkpoints = "SELECT total(seq) FROM _litestream_seq"
    batches, statuses = iter(pieces(stream(50_000), 5)), []

    def post():
        statuses.append(server.post("/events", json=next(batches)).status_code)
        return len(statuses) >= 100 and value_in(server.data / database.FILE, checkpoints) >= 20

    with replicating(server, MANY_CHECKPOINTS):
        eventually(post)
    assert set(statuses) == {200}
    assert server.ok("GET", "/health")["events"] == 5 * len(statuses)


def test_a_standby_goes_on_from_the_replica_of_a_killed_service(serve, tmp_path):
    rules, options = MIXED + UNANSWERED, ("--id-field=n", "--workers=2")
    server = serve(*options, rules=rules)
    before = [
        *stream(500),
        event("ask", 500, k="open"),
        event("ask", 500, k="met"),
        event("a", 500, k="open"),
    ]
    after = [event("b", 502, k="open"), event("reply", 503, k="met")]
    copy = tmp_path / "data1" / database.FILE

    def has_caught_up():
        shutil.rmtree(copy.parent, ignore_errors=True)
        restore = subprocess.run(["litestream", "restore", "-o", copy, replica], check=False)
        return restore.returncode == 0 and value_in(copy, "SELECT total(count) FROM log") == len(before)

    with replicating(server, NO_CHECKPOINTS) as replica:
        for batch in pieces(before, 10):
            server.send_events(*batch)
        announced = server.announcements()
        server.kill()
        eventually(has_caught_up)
    shutil.rmtree(server.data)

    standby = serve(*options)
    assert standby.announcements() == announced
    assert standby.send_events(*before[490:500])["duplicates"] == 10
    standby.send_events(*after)
    standby.clock(600)
    assert standby.found(chronicle="unanswered") == [("unanswered", "open", 530)]
    assert ("pair", "open", 502) in standby.found()
    assert standby.standing() == undisturbed(tmp_path, rules, before + after, 600)
