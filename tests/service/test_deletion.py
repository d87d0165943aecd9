"""Deleting results, by a call or by their retention."""

import sqlite3
from contextlib import closing

from chronicle.service.store import Folder
from chronicle.service.store.output import Finding

from .harness import BRIEF_RETENTION, event, eventually

RULES = """
chronicle loud[?k] { event(shout[k=?k], T) }
state on[?k] { initiated { event(up[k=?k], T) } terminated { event(down[k=?k], T) } }
"""


def rows(server, query):
    with closing(sqlite3.connect(server.data / "chronicle.db")) as db:
        return db.execute(query).fetchall()


def kept(server):
    return rows(server, "SELECT kind, name FROM output WHERE record IS NOT NULL ORDER BY kind, name")


def intervals(server):
    return [(one["start"], one["end"]) for one in server.ok("GET", "/states?since=0")["states"]]


def announced(server):
    server.recognitions()  # waits for revisions
    return server.ok("GET", "/health")["announced"]


def test_each_kind_is_deleted_with_its_retractions_and_not_announced_again(serve):
    server = serve(rules=RULES)
    times = {"shout": [1, 2], "up": [3, 5, 7], "down": [4, 6]}
    server.send_events(*(event(type, time, k=1) for type in times for time in times[type]))
    server.clock(50)
    server.ok("DELETE", "/events/1")  # the first shout
    server.ok("DELETE", "/events/3")  # the first interval
    assert intervals(server) == [(5, 6), (7, None)]
    before = announced(server)

    assert server.ok("DELETE", "/results?until=9&name=other") == {"deleted": 0}
    assert server.ok("DELETE", "/results?until=9&kind=state") == {"deleted": 1}
    assert kept(server) == [("recognized", "loud"), ("recognized", "loud"), ("retracted", "loud")]
    assert (intervals(server), server.found()) == ([(7, None)], [("loud", 1, 2)])
    assert server.ok("DELETE", "/results?until=9") == {"deleted": 1}
    server.send_events(event("noise", 0))
    assert (announced(server), kept(server)) == (before, [])
    assert server.delete("/results?until=9&kind=states").status_code == 422
    assert server.ok("DELETE", "/results?until=oo&name=other") == {"deleted": 0}


def test_results_expire_but_reach_their_webhook_and_then_leave_the_disk(serve, receiver):
    receiver.status = 503
    server = serve("--result-retention=20", *BRIEF_RETENTION, f"--webhook={receiver.url}", rules=RULES)
    server.send_events(
        *(event(type, 3 * n + i, k=1) for n in range(10) for i, type in enumerate(["shout", "up", "down"]))
    )
    server.send_events(event("up", 24, k="lasting"))
    server.clock(45)
    eventually(lambda: server.found() == [("loud", 1, 27)])
    assert intervals(server) == [(24, None), (25, 26), (28, 29)]
    server.send_events(event("noise", 0))
    assert announced(server) == 31

    def trickle(times=iter(range(1000, 10**6, 20))):  # noqa: B008
        server.send_events(*[event("tick", next(times))] * 300)  # enough work to call for checkpoints
        return rows(server, "SELECT name, record FROM output ORDER BY name") == [("loud", None), ("on", None)]

    eventually(trickle)
    edited = RULES.replace("(shout[k=?k], T)", "(shout[k=?k], T) cooldown 1").replace("} }", "} expires 9d }")
    server.upload(edited, backfill=True)
    assert announced(server) == 31
    receiver.status = 200
    server.ok("POST", "/webhooks/1/resume")
    eventually(lambda: not rows(server, "SELECT seq FROM undelivered"))
    assert [body["seq"] for body in receiver.bodies("/")] == list(range(1, 32))


def test_a_deleted_row_stays_while_a_revision_or_a_backfill_could_find_it(tmp_path):
    with closing(Folder(tmp_path)) as folder:
        store = folder.writing
        findings = [
            Finding("forecast", "a", 1, None, 0, "forecast", None, b"{}"),
            Finding("recognized", "a", 2, None, 1, "old", None, b"{}"),
            Finding("recognized", "a", 3, None, 9, "revisable", None, b"{}"),
            Finding("recognized", "a", 6, None, 2, "in the log", None, b"{}"),
            Finding("recognized", "a", 7, None, 3, "latest", None, b"{}"),
        ]
        store.output.append(1, findings)
        assert store.deletion.delete(9, ["forecast"], []) == 1
        assert store.deletion.delete(9, [], []) == 4
        store.deletion.purge(through=5, before=5)
        assert [one.id for one in findings if store.output.place_of(one)] == [
            "revisable",
            "in the log",
            "latest",
        ]
