"""What an explanation says, construct by construct."""

# ruff: noqa: E501

import pytest

import chronicle
from chronicle.events.event import Batch
from chronicle.explain import QuestionError, explain, rerun
from chronicle.readers import Stream
from chronicle.readers.trace import parse_line

ACCESS = """chronicle c[?u] {
  event(ask[user=?u], T0)
  event(grant[user=?u, ok=true, n=?n] where ?n > 3, T1)
  T1 - T0 in [1, 60]
  noevent(cancel[user=?u], (T0, T1)) }"""
ASK, GRANT = "1000 ask[user=ann]", "grant[user=ann, ok=true, n=5]"
UP = "state up[?k] { initiated { event(on[?k], T) } terminated { event(off[?k], T) } expires 50 }\n"
TABLES = {"hosts": [{"name": "h1", "owner": "ann"}]}


def why(rules, trace, name=None, **question):
    events = [parse_line(line.strip()) for line in trace.split(";") if line]
    compiled = chronicle.compile(rules, tables=TABLES)
    return explain(compiled, events, name or compiled.names[-1], **{"until": "oo", **question})


def one(body):
    return f"chronicle c {{ {body} }}"


# fmt: off
MISSES = [
    (ACCESS, f"{ASK}; 1173 {GRANT}", "`grant` came 173 s after `ask`; line 4 allows 60 s"),
    (ACCESS, f"{ASK}; 1000 {GRANT}", "`grant` came at the same time as `ask`; line 4 needs at least 1 s"),
    (ACCESS, f"{ASK}; 5000 {GRANT}", "came 1 h 6 min 40 s after `ask`; line 4 allows 1 min"),
    (ACCESS, f"{ASK}; 1017 cancel[user=ann]; 1020 {GRANT}", "spoilt by `cancel` at 1017"),
    (ACCESS, f"{ASK}; 1005 grant[user=bob, ok=true, n=5]", "its `user` is bob, but ?u is ann"),
    (ACCESS, f"{ASK}; 1005 grant[user=ann, ok=false, n=5]", "its `ok` is false, not true"),
    (ACCESS, f"{ASK}; 1005 grant[user=ann, ok=true, n=2]", "it fails `?n > 3`, as ?n is 2"),
    (ACCESS, f"{ASK}; 1005 grant[usr=ann, ok=true, n=5]", "it has no `user` (did you mean usr?)"),
    (ACCESS, f"1005 {GRANT}", "no event has the type `ask`"),
    (ACCESS, "1 Ask[user=ann]", "(did you mean Ask?)"),
    (ACCESS, "", "no event has the type `ask`"),
    (one("event(a[?x, ?y], T)"), "1 a[p]", "it has 1 `args`, not 2"),
    (one("event(a[?x], T)"), "1 a[k=p]", "it has no `args`"),
    (one("event(a[x=?v, y=?v], T)"), "1 a[x=1, y=2]", "its `y` is 2, but ?v is 1"),
    (one("event(a[x=1] or b[x=2], T)"), "1 b[x=3]", "its `x` is 3, not 2"),
    (one("event(a, T) event(a, U) U - T in [0, 5]"), "1 a", "no other `a` between 1 and 6"),
    (one("event(a, T) event(b, T)"), "1 a; 3 b", "needs it at the same time"),
    (one("event(a, T) event(b, U) T < U <= Due\nDue = T + 5 noevent(x, (T, Due))"), "1 a; 9 b", "lines 1 and 2 allow 5 s"),
    (one("event(a, (S, E)) E - S in [5, 9]"), "[1, 3] a", "`a` came 2 s after the start of `a`"),
    (one("event(a, T) next(*, U, after T) U - T <= 5"), "1 a; 9 b", "`b` came 8 s after `a`; line 1 allows 5 s"),
    (one("event(a, T) previous(b[?x], U, before T) T - U <= 5 ?x = 1"), "1 b[1]; 2 b[2]; 3 a", "?x is 2"),
    (one("event(a, T) occurs(2, 3, b, (T - 5, T))"), "7 b; 9 a; 9 b", "1 `b` between 4 and 9; line 1 needs 2"),
    (one("event(a, T) occurs(2, 3, b, (T - 5, T))"), "7 b; 9 a; 9 b", "an end without `through` leaves it out"),
    (one("event(a, T) occurs(0, 1, b, (T - 5, T))"), "7 b; 8 b; 9 a", "2 `b` between 4 and 9; line 1 allows 1"),
    (one("event(a, T) F - T in [3, 6] noevent(b, (T, F))"), "1 a; 2 b", "no value of F will do: spoilt by `b` at 2"),
    (one("event(a, T) F - T in [3, 6] hold(v:on, (T, F))"), "0 v:on; 1 a; 2 v:off", "became off at 2"),
    (one("event(a[?x, ?y], T) ?x / ?y > 2"), "1 a[1, 0]", "?x is 1, ?y is 0, so it cannot be computed"),
    (one("event(a, T) sum(?v, b[?v], (T - 5, T)) > 9"), "1 b[2]; 2 b[3]; 4 a", "(T - 5, T)) is 5"),
    (one("event(a[?x], T) let ?y = ?x * 2 ?y > 9"), "1 a[4]", "?y is 8, ?x is 4"),
    (one("event(a[?s], T) event(b, U) ?s <= 60 T < U <= T + ?s"), "1 a[3]; 9 b", "U is 9, T + ?s is 4"),
    (one("event(a[?h], T) lookup(hosts[name=?h])"), "1 a[h2]", "`hosts` has no row with name=h2"),
    (one('event(a[?h], T) lookup(hosts[name=?h, owner=?o] where ?o = "ann")'), "1 a[h2]", "`hosts` has no row with name=h2 that passes"),
    (one("event(a[?h], T) not lookup(hosts[name=?h, owner=?o])"), "1 a[h1]", "`hosts` has a row with name=h1, owner=ann"),
    (one("event(a, T) hold(v[p]:on, T)"), "1 v[p]:off; 5 a", "`v[p]` was off at 5 (since 1), not on"),
    (one("event(a, T) hold(v[p]:on, T)"), "5 a; 6 v[p]:on", "had no value yet at 5"),
    (one("event(a, T) hold(v[k=p]:on, T)"), "1 v[k=p, mode=on]; 5 a", "1 `v` lacked `value`"),
    (one("event(a, T) hold(v:on, (T, T + 9))"), "1 v:on; 5 a; 7 v:off", "`v` was on, but became off at 7"),
    (one("event(v[?k]:(x, y), T)"), "1 v[p]:w; 3 v[p]:y", "its old value is w, not x"),
    (one('event(cron["0 * * * *"], T) noevent(b, (T - 60, T))'), "3590 b; 3700 x", "spoilt by `b` at 3590"),
    (one("event(a, T) cooldown 10"), "1 a; 5 a", "dropped by `cooldown`: it came 4 s after the recognition at 1"),
    ("chronicle c[?v] { event(a[?x], T) let ?v = ?x cooldown 10 }", "1 a[7]; 5 a[8]", "dropped by `cooldown`: it came 4 s after the recognition at 1"),
    (one("event(a, T) event(b, U) U - T in [0, 9] consume"), "1 a; 2 b; 3 b", "the recognition at 2 took `a` at 1"),
    (one("event(a, T) warmup 10"), "1 x; 5 a", "dropped by `warmup`: the stream was only 4 s old"),
    ("chronicle low[?k] { event(x[?k, ?n], T) ?n > 5 }\n" + one("event(z[?j], T) event(low[?j], T)"),
     "9 x[p, 2]; 9 x[q, 3]; 9 z[p]", "| Missed at 9 for k=p: ?n is 2"),
    ("chronicle low { event(x[?n], T) ?n > 5 when recognized { emit event(said, T) } }\n" + one("event(said, T)"),
     "9 x[2]", "| Missed at 9 for n=2: ?n is 2"),
    (UP + one("event(z[?j], T) hold(up[?j], T)"), "1 on[p]; 5 off[p]; 9 z[p]", "| Held from 1 to 5 for k=p"),
]
STATES = [
    (UP, "1 on[p]; 5 off[p]", None, ["`up` held once.", "began it at 1", "ended it at 5"]),
    (UP, "1 on[p]; 9 on[p]", 70, ["did not hold at 70", "ended it at 59; it was last initiated at 9"]),
    (UP, "1 on[p]; 1 off[p]", None, ["never held", "terminated at the instant of its initiation"]),
    ("state s:?v { initiated { event(a[?v], T) } }", "1 a[x]; 4 a[y]", 2, ["ended it at 4, with the value y"]),
    ("state s { during { event(a, (S, E)) E - S <= 5 } }", "[1, 4] a; [10, 19] a", 12, ["line 1 allows 5 s"]),
    ("state s = count(a, last 10) > 1", "1 a; 4 a", 5, ["began it at 4: count(a, last 10) is 2", "ended it at 11"]),
    ("state s = count(a, last 10) > 2", "1 a; 4 a; 30 a", None, ["never held", "count(a, last 10) is 2"]),
    (UP + "state s[?k] = up[?k] and not p[?k]:yes", "1 on[a]; 3 p[a]:yes", 5, ["`p[?k]:yes` with k=a has held since 3"]),
    ("state s[?r] = all(on[?b]:?r, ok[?b]:yes)", "1 on[b1]:r; 1 on[b2]:r; 2 ok[b1]:yes", 5,
     ["an exception to `all(", "`ok[?b]:yes` with b=b2 has not held"]),
]
PENDING = [
    (ACCESS, f"{ASK}; 1001 grant[user=bob]", "still pending until 1060; so far, no matching `grant` with u=ann"),
    (one("event(a, T) noevent(b, (T, T + 5min))"), "2026-03-01T12:00:00Z a", "pending until 2026-03-01T12:05:00Z"),
    (one("event(a, T) occurs(2, oo, b, (T, T + 9))"), "1 a; 2 b", "until 10; so far, 1 `b` between 1 and 10"),
    (one("event(a, T) merge 10"), "1 a; 3 a", "still pending until 13"),
]
# fmt: on


@pytest.mark.parametrize(("rules", "trace", "words"), MISSES)
def test_a_miss_names_its_cause(rules, trace, words):
    explanation = why(rules, trace)
    assert words in str(explanation)
    assert {miss.outcome for miss in explanation.misses} <= {"missed", "dropped"}


@pytest.mark.parametrize(("rules", "trace", "at", "phrases"), STATES)
def test_a_state_is_told_by_what_began_and_ended_it(rules, trace, at, phrases):
    text = str(why(rules, trace, at=at))
    assert [phrase for phrase in phrases if phrase not in text] == []


@pytest.mark.parametrize(("rules", "trace", "words"), PENDING)
def test_what_is_undecided_is_pending(rules, trace, words):
    (miss,) = why(rules, trace, until=None).misses
    assert miss.outcome == "pending"
    assert words in miss.summary


def test_a_recognition_shows_how_each_statement_was_met():
    (result,) = why(ACCESS, f"{ASK}; 1012 {GRANT}").results
    assert [(row.line, row.status, row.detail) for row in result.statements] == [
        (2, "met", ""),
        (3, "met", ""),
        (4, "met", "T1 - T0 is 12 s"),
        (5, "met", "no `cancel` with u=ann between 1000 and 1012; no event has the type `cancel`"),
    ]
    assert result.statements[0].events[0].event["user"] == "ann"
    assert result.statements[1].window == (1001, 1060)


def test_the_narrowest_miss_comes_first_unless_a_time_is_asked_about():
    trace = "; ".join(
        f"{start} a[{start}]; {start + late} b[{start}]" for start, late in ((0, 90), (200, 11), (400, 50))
    )
    rules = one("event(a[?k], T) event(b[?k], U) U - T in [0, 10]")
    assert [miss.start for miss in why(rules, trace).misses] == [200, 400, 0]
    assert [miss.start for miss in why(rules, trace, at=20).misses] == [0, 200, 400]
    assert [(reason.line, reason.count) for reason in why(rules, trace).reasons] == [(1, 3)]


def test_where_takes_a_variable_or_its_field():
    trace = f"{ASK}; 1001 ask[user=7]; 1012 {GRANT}"
    assert [why(ACCESS, trace, where={name: "ann"}).count for name in ("u", "?u", "user", "1")] == [1] * 4
    assert why(ACCESS, trace, where={"u": "7"}).misses[0].bindings == {"u": 7}
    with pytest.raises(QuestionError, match="did you mean user"):
        why(ACCESS, trace, where={"usr": "ann"})
    with pytest.raises(QuestionError, match="no chronicle or state 'nothing'; the rules are c"):
        why(ACCESS, trace, "nothing")


def test_event_text_cannot_disturb_a_terminal():
    events = [{"time": 1, "type": "a\x1b[2J", "k": "x\x1b[31m\n\u202e", "\x07": 1}]
    text = str(explain(chronicle.compile(one("event(*[k=?k], T) ?k = 1")), events))
    assert "\\u001b[31m" in text
    assert all(line.isprintable() for line in text.split("\n"))


@pytest.mark.parametrize("at", [None, 5, 1005])
def test_past_its_memory_it_keeps_the_events_around_the_time_asked_about(at, monkeypatch):
    def few_at_a_time(stream, types, batches=Stream.batches):
        events = [event for batch in batches(stream, types) for event in batch.events]
        return (Batch(events[first : first + 10]) for first in range(0, len(events), 10))

    monkeypatch.setattr(rerun, "MOST_EVENTS", 60)
    monkeypatch.setattr(Stream, "batches", few_at_a_time)
    trace = "; ".join(
        f"{time} a; {time + 2} b" if time % 20 == 0 else f"{time} a" for time in range(0, 2000, 10)
    )
    explanation = why(one("event(a, T) noevent(b, (T, T + 5))"), trace, at=at, limit=200)
    assert explanation.count == 100
    assert "only the events" in explanation.notes[0]
    assert {miss.start % 20 for miss in explanation.misses} == {0}
    assert explanation.misses[0].start == (1980 if at is None else at - 5)
