"""Nothing leaks, nothing is announced twice, and nothing is missed without a word."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from chronicle.engine import Budget, format_2_identities
from chronicle.engine.results import recognition as results
from chronicle.events.time import SECOND
from chronicle.service.core import revision
from chronicle.service.core.changes import change
from chronicle.service.core.progress import Format2Clock
from chronicle.service.settings import DAY

from .direct import Direct
from .harness import PAIR, event, eventually
from .simulation import Simulation

A, B = "event(a[k=?k], T0)", "event(b[k=?k], T1)"
EMITS = ["emit event(x[?k], T0)", "emit event(y[?k], T1)"]
WILD = "chronicle wild { event(x, T0) event(x, T1) event(x, T2) T0 < T1 < T2  T2 - T0 <= 900 }\n"


def rules(statements=(A, B), emits=EMITS, limits=("?k < 3", "?k > 1")):
    return f"""
    chronicle pair[?k] {{ {" ".join(statements)} T1 - T0 in [-60, 60] when recognized {{ {" ".join(emits)} }} }}
    chronicle above[?k] {{ event(pair[?k], T) }}
    chronicle emitted[?k] {{ event(x[?k], T) }}
    """ + "".join(f"chronicle either {{ event(a[k=?k], T) {limit} }}\n" for limit in limits)


EVENTS = [event(type, 10 * k + at, k=k) for k in range(5) for at, type in enumerate("ab" if k % 2 else "ba")]
EDITS = [rules(statements=(B, A)), rules(emits=EMITS[::-1]), rules(limits=("?k > 1", "?k < 3"))]


def test_an_edit_that_cannot_change_a_result_changes_no_id(serve):
    server, other = serve(rules=rules()), serve(rules=rules((B, A), EMITS[::-1]))
    for one in (server, other):
        one.send_events(*EVENTS)
    ids = {one["id"] for one in server.recognitions()}
    assert len(ids) == 21
    assert {one["id"] for one in other.recognitions()} == ids
    for edit in EDITS:
        assert server.upload(edit, backfill=True)["recognized"] == 0
    server.restart()
    server.send_events(event("noise", 0))  # a revision makes each edit again
    assert sorted(record["id"] for *_, record in server.announcements()) == sorted(ids)


def test_ids_of_format_2_stay_as_they_are(tmp_path, monkeypatch):
    with closing(Direct(tmp_path, SimpleNamespace(text=rules(), tables={}, step=0))) as service:
        if results.__file__.endswith(".py"):  # compiled code cannot be patched; its ids are of this format
            monkeypatch.setattr(results, "identity_of", lambda rank: next(format_2_identities(rank)))
        service.post(*EVENTS)
        monkeypatch.undo()
        service.ledger.progress.clock = Format2Clock(41 * SECOND)
        service.restart()
        for edit in EDITS:
            change(service.ledger, {("rules", "rules.crs"): edit}, backfill=True)
            service.post(event("noise", 0))
            revision.revise(service.ledger)
        assert service.ledger.progress.announced == 21


def test_an_ingest_token_gets_counts_only(serve):
    server = serve("--token=all", "--ingest-token=in")
    server.headers["authorization"] = "Bearer all"
    server.upload(PAIR)
    server.send_events(event("a", 1, k=1, secret="reset-link"))
    request = {"json": event("b", 2, k=1), "headers": {"idempotency-key": "one"}}
    assert "reset-link" in server.post("/events", **request).text
    server.headers["authorization"] = "Bearer in"
    for answer in (server.ok("POST", "/events", **request), server.send_events(event("b", 3, k=1))):
        assert (answer["recognized"], answer["recognitions"]) == (1, [])


def test_a_refusal_is_not_replayed_under_its_key(serve):
    server, key = serve(), {"idempotency-key": "one"}
    assert server.post("/events", json={"kind": "a", "time": 1}, headers=key).status_code == 422
    server.options += ["--type-field", "kind"]
    server.restart()
    for _ in range(2):
        assert server.ok("POST", "/events", json={"kind": "a", "time": 1}, headers=key)["first_seq"] == 1


def test_a_restart_with_a_higher_budget_lifts_a_suspension(serve):
    server = serve("--budget=0.001", rules=WILD)
    server.send_events(*(event("x", time) for time in range(10)))
    server.send_events(*(event("x", time) for time in range(10, 30)))
    for options in (["--budget=0.001"], []):
        assert server.ok("GET", "/health")["problems"][0].startswith("wild is suspended")
        server.stop()
        server.options = options
        server.start()
    assert (server.ok("GET", "/health")["status"], len(server.standing())) == ("ok", 30 * 29 * 28 // 6)


def test_a_stuck_receiver_degrades_health(serve, receiver):
    receiver.status = 410
    server = serve("--webhook", receiver.url, rules=PAIR)
    server.send_events(event("a", 1, k=1), event("b", 2, k=1))
    assert "410" in eventually(lambda: server.ok("GET", "/health")["problems"])[0]


@pytest.mark.parametrize(("retention", "alerts"), [(DAY, 40), (60 * SECOND, 16)])
def test_a_rule_that_is_corrected_while_suspended_catches_up_or_the_loss_is_told(
    tmp_path, monkeypatch, retention, alerts
):
    service = Simulation(tmp_path, monkeypatch, WILD, retention=retention, budget=Budget().times(0.001))
    with closing(service.folder):
        for _ in range(40):
            service.post(*(event("x", service.now - n / 100) for n in range(40)))
            service.wait(60)
            service.post(event("y", service.now))
        service.wait(40)
        service.purge()
        service.upload("chronicle wild { event(y, T) }")
        assert len(service.alerts()) == alerts  # the old rule's horizon is still in the log
        assert any("may have missed results" in problem for problem in service.problems()) == (alerts < 40)
