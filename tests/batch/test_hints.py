import pytest

import chronicle
from chronicle.batch import Run
from chronicle.batch.hints import Seen, hints
from chronicle.events.decoder import Decoder
from chronicle.readers import Stream

EVENTS = [
    {"time": 1, "type": "login", "user": "ann", "level": "high", "source": {"ip": "a"}, "n": 1},
    {"time": 2, "type": "login", "level": "low", "n": "many"},
    {"time": 3, "type": "move", "args": ["bus", "depot"]},
]


def hints_for(body, name="c", events=EVENTS):
    rules, stream = chronicle.compile(f"chronicle {name} {{\n{body}\n}}"), Stream(events, Decoder())
    run = Run(rules, stream)
    list(run)
    return hints(rules, run.engine, Seen(stream.types, lambda type: list(stream.events(frozenset([type])))))


@pytest.mark.parametrize(
    ("body", "hint"),
    [
        (
            "event(Login, T)",
            "<rules>:2: Login matched no event: no event has the type 'Login'; did you mean 'login'?",
        ),
        ("event(alarm, T)", "the types are 'login', 'move'"),
        ("event(login[usr=?u], T)", "no login event has the field 'usr'; did you mean 'user'?"),
        ("event(login[ip=?u], T)", "did you mean 'source.ip'?"),
        ("event(login[?u], T)", "has `args` to read positions from; name the field, as in login[user=?x]"),
        ("event(move[?u], T)", "has 1 `args`; they have 2"),
        ("event(move[?u, Depot], T)", "has Depot as argument 2; did you mean 'depot'?"),
        ("event(login[level=error], T)", "it has 'high', 'low'"),
        ("event(login[level=?l] where ?l = none, T)", "no event passed its `where`"),
        ("event(move[?a, ?b]:(x, y), T)", "no move event has the field 'value'"),
        ("event(login[user=?u], T)", "1 event of its type lacked 'user'"),
        ("event(login[n=?n], T) ?n + 1 > 0", "could not be computed 1 time"),
        ("event(move, T) sum(?n, login[n=?n], (T - 9, T)) > 0", "skipped 1 value"),
        ("event(move[?w, *], T) noevent(login, (T, T + 9))", "c[w='bus'] is pending until 12"),
    ],
)
def test_one_hint_names_the_cause(body, hint):
    [said] = hints_for(body)
    assert hint in said


def test_rules_that_work_get_no_hint():
    assert hints_for("event(login, T0) event(move, T1) T1 - T0 in [0, 5]") == []


def test_an_input_event_cannot_pass_for_a_recognition():
    assert "1 input event of type 'move' left out" in hints_for("event(login, T)", name="move")[0]


def test_no_events():
    assert hints_for("event(login, T)", events=[]) == ["there were no events"]


def test_another_spelling_of_a_type():
    events = [*EVENTS, {"time": 4, "type": "Login "}]
    assert hints_for("event(login, T)", events=events) == [
        "1 event of type 'Login ' did not count as 'login'"
    ]
