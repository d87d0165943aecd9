"""Small requests that wait together are taken as one batch, and each gets the answer to its own events."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest

from chronicle.service.core import gathering
from chronicle.service.refusal import Refusal
from chronicle.service.web.posts import Reading

from .direct import Direct
from .harness import event

RULES = "chronicle seen[?k] { event(up[k=?k], A) event(down[k=?k], B) B - A in [0, 60] }"
GOOD = [event("up", 100, k=1), [event("up", 101, k=2), event("down", 102, k=1)], event("down", 103, k=2)]


def answers(path, bodies, is_together):
    with closing(Direct(path, SimpleNamespace(text=RULES, tables={}, step=5))) as service:
        service.post(event("up", 90, k=0))
        reading, position = Reading({}, service.settings), service.ledger.progress.position
        posts = [reading.post(json.dumps(body).encode()) for body in bodies]
        groups = [posts] if is_together else [[post] for post in posts]
        found = [answer for group in groups for answer in gathering.take(service.ledger, group)]
        shown = [
            str(one) if isinstance(one, Refusal) else (one.status, json.loads(one.body)) for one in found
        ]
        return shown, service.ledger.progress.position - position


@pytest.mark.parametrize(
    ("bodies", "entries"),
    [
        (GOOD, 1),
        ([*GOOD, event("down", 1, k=0)], 4),
        ([{"type": "up", "time": "soon"}, *GOOD], 3),
        ([*GOOD, []], 3),
    ],
    ids=["good", "late", "bad", "empty"],
)
def test_each_answer_is_what_it_would_be_alone(tmp_path, bodies, entries):
    alone, _ = answers(tmp_path / "alone", bodies, False)
    assert answers(tmp_path / "together", bodies, True) == (alone, entries)


def test_racing_clients_get_their_own_recognitions(serve):
    server = serve(rules="chronicle seen[?k] { event(up[k=?k], T) }")
    with ThreadPoolExecutor(16) as clients:
        found = list(clients.map(lambda k: server.send_events({"type": "up", "k": k}), range(200)))
    assert [[one["args"] for one in answer["recognitions"]] for answer in found] == [
        [[k]] for k in range(200)
    ]
    assert [answer["recognitions"][0]["event_seqs"] for answer in found] == [
        [one["first_seq"]] for one in found
    ]
