"""`explain` says why an alarm is or is not raised, and how long it has to go."""

import pytest

import chronicle
from chronicle.explain import explain

RULES = chronicle.compile("""
state stuffy[?r] = reading[room=?r].co2 > 1000 for 15min until reading[room=?r].co2 < 900 for 60
state paged[?r] = (reading[room=?r].co2 > 1000 for 15min) and not shelved[?r]:true
private state active[?c] { initiated { event(opened[id=?c], T) } }
state breached[?c] = active[?c] and not status[?c]:waiting for 100 in total while active[?c]
chronicle thrice[?u] { event(fail[u=?u], T) occurs(3, oo, fail[u=?u], (T - 60, through T)) consume counted }
calendar office { hours "MON-FRI 09:00-17:00" }
chronicle overdue[?c] { event(opened[id=?c], T) noevent(closed[id=?c], (T, T + 4h of office)) }
chronicle warm[?r] { event(tick, T) hold(reading[room=?r].co2 > 1000, (T - 10min, T)) }
""")
READINGS = [
    (0, "a", 1100),
    (1600, "a", 500),
    (0, "b", 1100),
    (600, "b", 900),
    (1500, "b", 1100),
    (5, "c", 400),
]
EVENTS = [
    *({"time": time, "type": "reading", "room": room, "co2": co2} for time, room, co2 in READINGS),
    *({"time": time, "type": "fail", "u": "x"} for time in range(1, 6)),
    {"time": 0, "type": "opened", "id": 1},
    {"time": 30, "type": "status", "args": [1], "value": "waiting"},
    {"time": 1700, "type": "tick"},
]


@pytest.mark.parametrize(
    ("name", "where", "at", "words"),
    [
        ("stuffy", {"r": "a"}, None, ["it had held that long at 900", "cleared at 1660"]),
        ("stuffy", {"r": "a"}, 1630, ["not yet cleared", "30 s to go"]),
        ("stuffy", {"r": "b"}, 400, ["Pending at 400", "8 min 20 s to go, until 900"]),
        ("stuffy", {"r": "b"}, 700, ["Not raised at 700", "it last held for 10 min", "is 900, since 600"]),
        ("stuffy", {}, None, ["Pending in the end for r=b", "11 min 40 s to go, until 2400"]),
        ("stuffy", {"r": "c"}, None, ["has not held; its value is 400, since 5"]),
        ("stuffy", {"r": "d"}, None, ["it has no value"]),
        ("paged", {"r": "b"}, 400, ["8 min 20 s to go"]),
        ("breached", {"c": 1}, None, ["Pending", "30 s in total", "70 s to go, and the clock is paused"]),
        ("active", {"c": 1}, None, ["Held from 0 on"]),
        ("thrice", {}, 5, ["2 `fail`", "that no earlier recognition had counted", "needs 3"]),
        ("overdue", {}, None, ["still pending until 46800"]),
        ("warm", {"r": "b"}, None, ["`reading[room=?r].co2 > 1000` was false"]),
    ],
)
def test_words(name, where, at, words):
    text = str(explain(RULES, EVENTS, name, where=where, at=at))
    assert [one for one in words if one not in text] == [], text
    assert "#" not in text


def test_working_time_is_not_counted_to_the_end_of_time():
    rules = chronicle.compile("""
        calendar office { hours "MON-FRI 09:00-17:00" }
        state late[?id] = ticket[id=?id].status:open for 3h of office until ticket[id=?id].status:open
    """)
    events = [{"time": "2026-05-04 10:00", "type": "ticket", "id": 1, "status": "open"}]
    assert "and nothing ends it" in str(explain(rules, events, "late", until="oo"))
