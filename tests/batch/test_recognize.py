import random

import pandas as pd
import pytest

import chronicle
from chronicle.batch import Suspended
from chronicle.engine import Budget
from chronicle.readers import inputs

RULES = chronicle.compile("""
chronicle answered[?k] { event(ask[key=?k], T0) event(reply[key=?k], T1) T1 - T0 in [0, 10] }
chronicle ignored[?k](T) { event(ask[key=?k], T) noevent(reply[key=?k], (T, T + 30)) }
state open[?k] { initiated { event(ask[key=?k], T) } terminated { event(reply[key=?k], T) } }
""")
EVENTS = [
    {"time": 5, "type": "reply", "key": "x"},
    {"time": 1, "type": "ask", "key": "x"},
    {"time": 2, "type": "ask", "key": "y"},
]


def test_every_kind_of_source_gives_the_same(tmp_path):
    frame = pd.DataFrame(EVENTS)
    frame.to_csv(tmp_path / "events.csv", index=False)
    frame.to_parquet(tmp_path / "events.parquet")
    sources = [EVENTS, iter(EVENTS), frame, *tmp_path.iterdir(), [frame[:1], EVENTS[1:]]]
    first, *others = [[found.record() for found in chronicle.recognize(RULES, one)] for one in sources]
    assert sorted((record.get("chronicle", "open"), record["start"], record["end"]) for record in first) == [
        ("answered", 1, 5),
        ("open", 1, 5),
        ("open", 2, None),
    ]
    assert all(other == first for other in others)


@pytest.mark.parametrize(("until", "count"), [(None, 0), (31, 0), (32, 1), ("oo", 1)])
def test_an_absence_waits_for_until(until, count):
    assert [found.name for found in chronicle.recognize(RULES, EVENTS, until)].count("ignored") == count


def test_results_are_in_order_of_time_whatever_the_batches(monkeypatch):
    rng = random.Random(1)
    events = [
        {"time": t // 2, "type": rng.choice(["ask", "reply"]), "key": rng.randrange(30)} for t in range(900)
    ]
    whole = chronicle.recognize(RULES, events)
    monkeypatch.setattr(inputs, "_RECORDS_A_BLOCK", 70)
    monkeypatch.setattr("chronicle.runtime.pushing._EVENTS_A_PUSH", 7)
    monkeypatch.setattr("chronicle.runtime.pushing._EVENTS_A_RULE", 1)
    pieces = chronicle.recognize(RULES, events)
    assert [found.record() for found in pieces] == [found.record() for found in whole]
    decided = [found.instant for found in whole if found.record()["end"] is not None]
    assert len(decided) > 300
    assert decided == sorted(decided)


def test_incomplete_results_are_never_returned():
    events = [{"time": 1, "type": type, "key": "x"} for type in ["ask", "reply"] * 300]
    with pytest.raises(Suspended, match="answered"):
        chronicle.recognize(RULES, events, budget=Budget(output=1))


@pytest.mark.parametrize("body", ["{ initiated { event(a, T) } }", "= a[n=*].v > 0", "= a[n=?n].v > 0"])
def test_the_events_of_an_alarm_do_not_depend_on_their_arrival(body):
    rules = chronicle.compile(f"state s {body} meta {{}}")
    events = [{"time": 0, "type": "a", "n": n, "v": 1} for n in (1, 2)]
    for order in (events, events[::-1]):
        assert [one["events"] for one in chronicle.recognize(rules, order)] == [events[:1]]
