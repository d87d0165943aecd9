"""What the end of the events decides, and what it is said to leave undecided."""

import pytest

import chronicle
from chronicle.runtime.ending import PendingWarning

HOUR, DAY = 3600, 86400
DURING = "state rain[?k] { during { event(shower[k=?k], (S, E)) E - S <= 100 } }\n"
UNPAID = "chronicle unpaid[?k](T) { event(bill[k=?k], T) noevent(paid[k=?k], (T, T + 30)) }\n"
UNSHIPPED = """chronicle late[?k] {
  event(order[k=?k], A) next(cron["0 17 * * *"], T, after A) noevent(shipped[k=?k], (A, T))
}"""
SILENT = 'chronicle silent { event(cron["0 9 * * *"], T) noevent(report, (T - 1h, T)) }\n'


def event(time, type, **fields):
    return {"time": time, "type": type, "k": "x", **fields}


def recognized(text, events, until=None, **options):
    return chronicle.recognize(chronicle.compile(text), events, until, **options)


@pytest.mark.parametrize(
    ("text", "events", "waiting"),
    [
        (DURING, [event(30, "shower", start=0)], [("rain", 130)]),
        (DURING, [event(30, "shower", start=0), event(120, "other")], [("rain", 130)]),
        (
            DURING + "state wet[?k] = rain[?k]",
            [event(30, "shower", start=0)],
            [("rain", 130), ("wet", 130)],
        ),
        ("chronicle visit[?k] { event(click[k=?k], T) merge 30 }", [event(5, "click")], [("visit", 35)]),
        (
            UNPAID + "state on[?k] { initiated { event(up[k=?k], T) } terminated { event(unpaid[?k], T) } }",
            [event(5, "up")],
            [("on", 35)],
        ),
        ("state idle[?k] = count(ping[k=?k], last 60) = 0", [event(5, "ping")], [("idle", 65)]),
        (
            "state on[?k] { initiated { event(up[k=?k], T) } expires 60 }\n"
            "chronicle off[?k] { event(on[?k]:(true, false), T) }",
            [event(5, "up")],
            [("off", 65)],
        ),
        (DURING + UNPAID, [event(5, "bill")], [("unpaid", 35)]),
        (UNSHIPPED, [event(16 * HOUR, "order")], [("late", 17 * HOUR)]),
    ],
)
def test_what_is_held_back_is_said(text, events, waiting):
    with pytest.warns(PendingWarning, match="pending") as caught:
        recognized(text, events)
    [warning] = [one.message for one in caught]
    assert [(one["chronicle"], one["deadline"]) for one in warning.pending] == waiting
    assert all(one["bindings"] == {"k": "x"} for one in warning.pending)


def test_an_uncertain_state_is_said_to_be_pending():
    with pytest.warns(PendingWarning, match=r"rain\[k='x'\] is pending until 130"):
        recognized(DURING, [event(30, "shower", start=0, p=0.9)], probability_field="p")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("text", "events", "count"),
    [
        (DURING, [event(30, "shower", start=0), event(131, "other")], 1),
        ("state on[?k] { initiated { event(up[k=?k], T) } expires 60 }", [event(5, "up")], 1),
        (SILENT + UNSHIPPED, [event(8 * HOUR, "report"), event(10 * HOUR, "other")], 0),
    ],
)
def test_nothing_is_said_when_nothing_is_held_back(text, events, count):
    assert len(recognized(text, events)) == count


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("text", "times"),
    [
        (UNSHIPPED, [17 * HOUR]),
        ('chronicle c { event(order, A) event(cron["0 0 * * *"], T) T - A in ]0, 2d] }', [DAY, 2 * DAY]),
        ('chronicle c { event(order, A) noevent(cron["0 17 * * *"], (A, A + 2h)) }', []),
        ('chronicle c { event(cron["0 0 * * *"], T) occurs(1, oo, order, (T - 1d, T)) }', [DAY]),
        ('state s { initiated { event(order, T) } terminated { event(cron["0 0 * * *"], T) } }', [DAY]),
        (
            UNSHIPPED + 'chronicle again { event(late[*], A) next(cron["0 9 * * *"], T, after A) }',
            [17 * HOUR, DAY + 9 * HOUR],
        ),
    ],
)
def test_for_ever_includes_the_ticks_that_settle_a_result(text, times):
    assert [one.instant // 10**9 for one in recognized(text, [event(16 * HOUR, "order")], "oo")] == times


@pytest.mark.parametrize(
    ("text", "times", "stop"),
    [
        (SILENT, [9 * HOUR], 16 * HOUR),
        (
            'chronicle c { event(cron["0 0 * * *"], T) let ?n = count(order, (T - 1d, T)) }',
            [DAY],
            DAY + 16 * HOUR,
        ),
        ('chronicle c { event(order, A) event(cron["0 0 * * *"], T) A < T }', [], 16 * HOUR),
    ],
)
def test_rules_that_could_tick_for_ever_are_named(text, times, stop):
    with pytest.warns(PendingWarning, match=f"of '(silent|c)' for ever; its ticks stop at {stop};"):
        found = recognized(text, [event(HOUR, "boot"), event(16 * HOUR, "order")], "oo")
    assert [one.time for one in found] == times


@pytest.mark.parametrize(
    ("events", "note"),
    [
        ([event(20260105, "a"), event(20260106, "a")], "if these times are dates"),
        ([event(1, "a"), event(2, "c")], "1 input event of type 'c' left out"),
    ],
)
def test_python_is_told_of_doubts_in_the_input(events, note):
    with pytest.warns(UserWarning, match=note):
        recognized("chronicle c { event(a, T) }", events)


OFFICE = 'calendar office { hours "MON-FRI 09:00-17:00" }'
FRIDAY = [{"time": "2026-05-08T16:00:00Z", "type": "job", "value": "open"}]


@pytest.mark.filterwarnings("error")
def test_a_total_in_working_hours_runs_out_once():
    rules = chronicle.compile(f"{OFFICE} state late = job:open for 10h of office")
    assert [one.start for one in chronicle.recognize(rules, FRIDAY, until="oo")] == ["2026-05-12T10:00:00Z"]
    with pytest.warns(chronicle.PendingWarning, match="late.* is pending until 2026-05-12T10:00:00Z"):
        assert not chronicle.recognize(rules, FRIDAY)


def test_a_calendar_that_goes_on_switching_a_state_is_named():
    rules = chronicle.compile(f"{OFFICE} state worked = job:open and office")
    with pytest.warns(chronicle.PendingWarning, match="a calendar could give results of 'worked' for ever"):
        chronicle.recognize(rules, FRIDAY, until="oo")


@pytest.mark.parametrize(
    "formula",
    ["job:open and office for 90h", "job:open and not office for 400h in total while job:open"],
)
def test_no_timer_runs_on_after_the_last_tick(formula):
    rules = chronicle.compile(f"{OFFICE} state late = {formula}")
    with pytest.warns(chronicle.PendingWarning, match="a calendar could give results of 'late' for ever"):
        found = chronicle.recognize(rules, FRIDAY, until="oo")
    assert found in ([], chronicle.recognize(rules, FRIDAY, until="2026-07-01T00:00:00Z"))
