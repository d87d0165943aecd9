"""The Python interface to a live stream."""

from datetime import timedelta
from decimal import Decimal

import pytest

import chronicle
from chronicle.engine import Engine
from chronicle.events.event import Batch

PAIR = (
    'chronicle pair[?k] { event(a[k=?k], T0) event(b[k=?k], T1) T1 - T0 in ]0, 10] meta { text = "{?k}!" } }'
)
SILENCE = "chronicle silent[?k] { event(a[k=?k], T) noevent(b[k=?k], (T, T + 90)) }"


def recognizer(text, lateness=0, **options):
    return chronicle.Recognizer(chronicle.compile(text), lateness, **options)


def event(type, time, k="x", **fields):
    return {"type": type, "time": time, "k": k, **fields}


def test_events_alone_are_recognized_when_the_last_arrives_in_any_order():
    live = recognizer(PAIR, lateness=100)
    assert live.feed([event("b", 7, "42")]) == []
    (found,) = live.feed([event("a", 3, 42.0)])
    assert found.record() == {
        "chronicle": "pair",
        "args": [42.0],
        "bindings": {"k": 42.0},
        "time": 7,
        "start": 3,
        "end": 7,
        "events": [event("a", 3, 42.0), event("b", 7, "42")],
        "meta": {"text": "42.0!"},
    }


def test_an_absence_fires_on_the_clock_alone_and_not_before():
    live = recognizer(SILENCE)
    live.feed([event("a", 10)])
    assert live.advance(99.999) == []
    assert [(one["bindings"], one["deadline"]) for one in live.pending()] == [({"k": "x"}, 100)]
    assert [one.time for one in live.advance(100)] == [100]
    live.advance(1000)
    assert live.engine.held() == 0


def test_open_instances_say_what_they_wait_for_whatever_the_plan():
    live = recognizer(PAIR)
    live.feed([event("a", 3)])
    wanted = {"statement": "event(b[k=?k], T1)", "line": 1, "from": 3, "until": 13}
    assert [(one["events"], one["waiting_for"]) for one in live.instances()] == [([event("a", 3)], [wanted])]
    live.advance(14)
    assert live.instances() == []


def test_counted_gives_the_count_and_the_last_twenty():
    live = recognizer("chronicle c { event(b, T) occurs(1, oo, a, (T - 99, T)) }")
    found = live.feed([event("a", time) for time in range(30)] + [event("b", 30)])
    ((counted,),) = [one.counted for one in found]
    assert (counted["count"], [one["time"] for one in counted["events"]]) == (30, list(range(10, 30)))


def test_a_late_event_is_set_aside_with_a_warning():
    live = recognizer(PAIR, lateness=timedelta(seconds=2))
    live.feed([event("a", 10)])
    with pytest.warns(chronicle.LateEventWarning):
        found = live.feed([event("a", 7), event("a", 8), event("b", 11)])
    assert sorted(one.start for one in found) == [8, 10]
    assert live.late == [event("a", 7)]


def test_a_batch_with_a_bad_event_is_refused_whole_and_can_be_sent_again():
    live = recognizer(PAIR, id_field="n")
    good = [event("a", 1, n=1), event("b", 2, n=2)]
    with pytest.raises(chronicle.EventError, match=r"event 2: .*time"):
        live.feed([*good, {"type": "a"}])
    assert len(live.feed(good)) == 1
    assert live.feed(good) == []


def test_a_dict_that_the_caller_reuses_is_safe():
    live, reused = recognizer(PAIR), event("a", 1)
    live.feed([reused])
    reused.update(type="b", time=2)
    assert live.feed([reused])[0].events == [event("a", 1), event("b", 2)]


def test_an_exploding_chronicle_and_its_readers_are_suspended_while_others_go_on():
    wild = "chronicle wild { event(a, A) event(a, B) end - start <= 999 }"
    reader = "chronicle calm { event(b, T) noevent(wild, (T - 5, T)) }"
    live = recognizer(wild + reader + PAIR, budget=chronicle.Budget(instances=1000))
    with pytest.warns(chronicle.SuspensionWarning):
        found = live.feed([event("a", time) for time in range(100)] + [event("b", 100)])
    assert {one.name for one in found + live.finish()} == {"pair"}
    assert {one.name for one in live.set_aside} == {"wild", "calm"}


def test_an_instance_is_listed_whichever_event_came_first():
    live = recognizer("chronicle c { event(a, A) event(b, B) event(d, D) end - start <= 5 }")
    live.feed([event("d", 1)])
    (instance,) = live.instances()
    assert [one["statement"] for one in instance["waiting_for"]] == ["event(a, A)", "event(b, B)"]


@pytest.mark.parametrize("spoilt", ["noevent(x, (A - 5, A))", "hold(mode:on, (A, B))"])
def test_an_instance_that_can_no_longer_complete_is_not_listed(spoilt):
    live = recognizer(f"chronicle c {{ event(a, A) event(b, B) B - A in [1, 50] {spoilt} }}")
    live.feed([event("x", 0), event("mode", 0, value="on"), event("a", 1), event("mode", 2, value="off")])
    live.feed([event("mode", 8, value="on"), event("a", 9), event("z", 10)])
    assert [one["events"] for one in live.instances()] == [[event("a", 9)]]


def test_meta_text_is_copied_as_written():
    live = recognizer('chronicle c { event(a, T) meta { version = "1.0", empty = "", level = 3 } }')
    assert live.feed([event("a", 1)])[0].meta == {"version": "1.0", "empty": "", "level": 3}


def test_a_head_variable_named_like_a_field_of_the_record_keeps_both():
    live = recognizer("chronicle i[?type] { event(a[k=?type], T) } chronicle o[?t] { event(i[type=?t], T) }")
    _, outer = live.feed([event("a", 1, "y")])
    assert (outer.args, outer.events[0]["type"]) == (["y"], "i")


@pytest.mark.parametrize(
    ("one", "other", "joins"),
    [
        ("2e1", 20, False),
        ("1e-07", 1e-7, True),
        (Decimal("1.50"), 1.5, True),
        (Decimal("NaN"), Decimal("NaN"), False),
    ],
)
def test_which_spellings_join(one, other, joins):
    assert bool(recognizer(PAIR).feed([event("a", 1, one), event("b", 2, other)])) == joins


def test_the_missing_values_of_pandas_never_join():
    pandas = pytest.importorskip("pandas")
    events = [event(type, time, gap) for gap in (pandas.NA, pandas.NaT) for time, type in enumerate("ab")]
    assert recognizer(PAIR).feed(events) == []


def test_an_instance_dies_with_the_first_window_that_closes():
    live = recognizer("chronicle c { event(a, A) event(b, B) event(d, D) B - A in [1, 9] D - B in [0, 5] }")
    live.feed([event("a", 32)])
    live.advance(43)
    assert live.instances() == []


def test_a_snapshot_needs_no_trip_through_json():
    live = recognizer(SILENCE)
    live.feed([event("a", 10)])
    restored = Engine(live.engine.rules, snapshots=[live.engine.snapshot()])
    assert restored.push(Batch(), 100 * 10**9) == live.advance(100) != []


def test_ids_tell_alternatives_apart_and_survive_a_new_one():
    def ids(text):
        return [one.identity() for one in recognizer(text).feed([event("a", 1)])]

    rule = "chronicle c { event(a, T) }"
    assert ids("chronicle c { event(b, T) }" + rule) == ids(rule)
    assert len(set(ids(rule + "chronicle c { event(*, T) }" + rule))) == 3


@pytest.mark.parametrize(("start", "end"), [("start", "end"), ("Start", "End"), ("START", "END")])
def test_an_interval_is_read_in_any_letter_case(start, end):
    live = chronicle.Recognizer(chronicle.compile("chronicle long { event(job, (S, E)) E - S in [5, 9] }"))
    found = live.feed([{"type": "job", start: 1, end: 7}]) + live.finish()
    assert [(one.start, one.end) for one in found] == [(1, 7)]


def test_a_table_that_lacks_a_column_is_refused():
    text = "chronicle stranger[?h] { event(login[host=?h], T) not lookup(allowed[host=?h]) }"
    with pytest.raises(chronicle.RuleError, match=r"(?s)no row of the table 'allowed' has a 'host'.*hosts"):
        chronicle.compile(text, tables={"allowed": [{"hosts": "db1"}]})
    for rows in ([], [{"Host": "db1"}], [{"note": "none"}, {"host": "db1"}]):
        assert chronicle.compile(text, tables={"allowed": rows}).names == ["stranger"]
