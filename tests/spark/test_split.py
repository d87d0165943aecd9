"""How rules split, and for each reason not to, a stream on which a wrong split would show."""

import random

import pytest

import chronicle
from chronicle.compiler.planning.split import split
from chronicle.spark import layout
from chronicle.spark.job import Job

from . import shuffling
from .shuffling import records, tally, write_lines

PAIR = "event(a[k=?k], T0) event(b[k=?k], T1) T1 - T0 in [0, 5]"
LATCH = "initiated { event(a[k=?k], T) }"
CASES = [
    (f"chronicle r[?k] {{ {PAIR} consume cooldown 3 }}", "splits by ?k"),
    (f"chronicle r {{ {PAIR} noevent(c, (T0, T1)) }}", "splits by ?k; every shard gets all of c"),
    ("chronicle r[?k] { event(a[k=?k], T0) event(a[j=?k], T1) T1 - T0 in [0, 5] }", "splits by ?k"),
    ("chronicle r[?j] { event(a[k=?k, j=?j], T) noevent(b[k=?k], (T, T + 3)) }", "splits by ?k"),
    ("chronicle r[?k] { event(*[k=?k], T0) next(*[k=?k], T1, after T0) }", "splits by ?k"),
    ("chronicle r[?k] { event(a[in.k=?k], T) occurs(1, oo, b[?k, *], (T, T + 3)) }", "splits by ?k"),
    ("chronicle r[?k] { event(a[maybe=??k], T) cooldown 4 }", "splits by ?k"),
    ("chronicle r[?k] { event(a[k=?k], T) noevent(a[k=?k], (T - 9, T)) warmup 7 }", "splits by ?k"),
    (
        'chronicle r[?k] { event(cron["* * * * *"], T) event(a[k=?k], T0) T - T0 in [0, 30] }',
        "splits by ?k",
    ),
    ("chronicle r[?k] { event(a[k=?k], T) hold(b[k=?k].j:2, T) }", "splits by ?k"),
    (
        "chronicle r[?k] { event(a[k=?k], T) hold(b[j=2].k:?k, T) }",
        "splits by ?k; every shard gets all of b",
    ),
    (
        "chronicle r[?k] { event(a, T0) next(b[k=?k], T1, after T0) event(c[k=?k], T2) T2 - T1 in [0, 4] }",
        "splits by ?k; every shard gets all of a, b",
    ),
    (f"state r[?k] {{ {LATCH} terminated {{ event(c, T) }} }}", "splits by ?k; every shard gets all of c"),
    (
        f"state s[?k] {{ {LATCH} expires 3 }} chronicle r[?x] {{ event(b[j=?x], T) hold(s[?x], T) }}",
        "splits by ?x",
    ),
    (
        "chronicle s[?j, ?k] { event(a[k=?k, j=?j], T) } chronicle r[?k] { event(s[*, ?k], T) cooldown 5 }",
        "splits by ?k",
    ),
    (
        "chronicle s[?k] { event(a[k=?k], T) } chronicle r[?k] { event(b[k=?k], T) noevent(s, (T, T + 1)) }",
        "splits by ?k",
    ),
    (
        "chronicle r { event(a, T) noevent(b, (T - 1, T + 1)) warmup 9 }",
        "splits by time, with an overlap of 2: 'r' has no variable to split by",
    ),
    (
        "chronicle s { event(a, T) when recognized { emit event(e, T + 4) } }"
        "chronicle r(T) { event(b, T) noevent(e, (T - 1, T)) }",
        "splits by time, with an overlap of 5: 'r' has no variable to split by",
    ),
    (
        'chronicle r { event(cron["* * * * *"], T) occurs(1, oo, a, (T - 4, T)) }',
        "splits by time, with an overlap of 4: 'r' has no variable to split by",
    ),
    (
        "chronicle r { event(a[k=?k], T) event(a[j=?k], T) }",
        "splits by time, with an overlap of 0: in 'r', different values of ?k can take the same events",
    ),
    (
        "chronicle r[?k] { event(a[k=?k], T) noevent(a, (T - 1, T)) }",
        "splits by time, with an overlap of 1: the patterns share no key",
    ),
    (f"chronicle r {{ {PAIR} cooldown 5 }}", "runs as one task: in 'r', its `cooldown` is not per ?k"),
    (f"chronicle r {{ {PAIR} merge 1 }}", "runs as one task: in 'r', its `merge` is not per ?k"),
    (
        "chronicle r[?k] { event(a[k=?k], T0) event(b, T1) T1 - T0 in [0, 5] consume }",
        "runs as one task: in 'r', `consume` makes different values of ?k compete for an event",
    ),
    (
        "chronicle r[?k] { event(a[k=?k], T0) event(a[j=?k], T1) T1 - T0 in [0, 5] consume }",
        "runs as one task: in 'r', `consume` makes different values of ?k compete for an event",
    ),
    (
        "chronicle r { event(a, T) sum(?x, c[k=?x], (last 3 events, through T)) > 2 }",
        "runs as one task: 'r' has no variable to split by, and the last events that 'r' reads",
    ),
    (
        "chronicle r { event(a, T) occurs(3, oo, a, (T - 4, through T)) consume counted }",
        "runs as one task: 'r' has no variable to split by, and `consume counted`",
    ),
    (
        "chronicle r[?k] { event(a[k=?k], T) occurs(2, oo, b, (T - 9, T)) consume counted }",
        "runs as one task: in 'r', `consume counted` makes different values of ?k compete",
    ),
    (
        "chronicle r[?k] { event(a.k:(*, ?k), T) }",
        "runs as one task: the patterns share no key, and the value of 'a' can date from any time",
    ),
    (
        "state r[?k] { initiated { event(a[k=?k], T) noevent(r[*]:(false, true), (T - 3, T)) } expires 4 }",
        "runs as one task: the patterns share no key, and the state 'r' can date from any time",
    ),
    (
        "chronicle r { event(a, T0) next(b, T1, after T0) }",
        "runs as one task: 'r' has no variable to split by, and its events can lie too far apart in time",
    ),
]


@pytest.fixture(scope="module")
def stream(tmp_path_factory):
    """Keys are written in several ways that join, and many events share an instant."""
    dice = random.Random(1)

    def key():
        return dice.choice([int, float, str, "{}.0".format])(dice.randrange(4))

    events = [
        {"time": 35 + dice.randrange(100), "type": dice.choice("aaabbbc"), "k": key(), "j": key()}
        | {"in": {"k": key()}, "args": [key(), 0], "maybe": dice.choice([None, key()])}
        for _ in range(160)
    ]
    return write_lines(tmp_path_factory.mktemp("split") / "events.jsonl", events)


@pytest.mark.parametrize(("text", "expected"), CASES)
def test_rules_split_only_where_that_changes_no_result(text, expected, stream, monkeypatch):
    monkeypatch.setattr(layout, "OVERLAPS_A_SLICE", 1)
    rules = chronicle.compile(text)
    (group,) = split(rules)
    described = group.describe(rules.ordered[-1], rules.unit)
    assert described == expected or (":" in expected and described.startswith(expected))
    job = Job.of(rules, 3, "oo")
    alone = [result.record() for result in chronicle.recognize(rules, stream, "oo")]
    assert tally(records(shuffling.run(job, shuffling.of_files(job, [stream])))) == tally(alone)
    assert any("r" in (record.get("chronicle"), record.get("state")) for record in alone)


def test_groups_with_the_same_key_share_their_events():
    same = [f"chronicle r{number}[?k] {{ {PAIR} }}" for number in range(5)]
    rules = chronicle.compile("\n".join([*same, "chronicle other[?j] { event(a[j=?j], T) }"]))
    assert [len(team.rules.ordered) for team in Job.of(rules, 4).layout().teams] == [5, 1]
