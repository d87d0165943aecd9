"""Rules about measurements must be ones that a person would write."""

import re
from random import Random

import pytest

import chronicle
from chronicle.learn import discover, learn, score


def readings(seed=0, keys=6):
    """`heat` wanders. `load` has only three values, as a coarse sensor does."""
    rng, events = Random(seed), []
    for key in range(keys):
        heat = 70
        for at in range(300):
            heat += 0.1 * (74 - heat) + rng.gauss(0, 4)
            load = rng.choice([0.054711, 0.382638, 0.710565])
            events.append({"type": "t", "time": 10 * at, "k": key, "heat": round(heat, 4), "the load": load})
    return events


def held(formula, events):
    results = chronicle.recognize(chronicle.compile(f"state s[?k] = {formula}"), events)
    ends = {(one.args[0], one.start): one.end for one in results}
    return [{"state": "s", "k": key, "start": start, "end": end} for (key, start), end in ends.items()]


@pytest.mark.parametrize(
    "formula",
    [
        "t[k=?k].heat > 80 for 30",
        "t[k=?k].heat > 85 until t[k=?k].heat < 70",
        "t[k=?k].heat < 70 for 20 until t[k=?k].heat > 75 for 20",
        't[k=?k].heat > 80 and t[k=?k]."the load" > 0.5',
    ],
)
def test_an_alarm_is_learnt_back(formula):
    learnt = learn(readings(), held(formula, readings()), "k")
    fresh = readings(seed=1)
    assert score(learnt.rules, fresh, held(formula, fresh))["s"].f1 > 0.99
    assert re.findall(r" (for|until) ", learnt.text.partition("state")[2]) == re.findall(
        r" (for|until) ", formula
    )
    assert not learnt.rules.warnings


def test_a_chronicle_can_be_the_start_of_an_alarm_and_survives_revision():
    events = readings()
    starts = [(one["k"], one["start"]) for one in held("t[k=?k].heat > 80 for 30", events)]
    labels = [{"chronicle": "c", "k": key, "start": start, "end": start} for key, start in starts]
    learnt = learn(events, labels, "k")
    assert "private state c_alarm[?k] = t[k=?k].heat > 80 for 30" in learnt.text
    assert learnt.scores["c"].f1 == 1
    assert learn(events, labels, "k", revise=learnt.text).text == learnt.text


def test_an_alarm_needs_no_key():
    events = readings(keys=1)
    labels = [
        {name: one[name] for name in ("state", "start", "end")}
        for one in held("t[k=?k].heat > 80 for 20", events)
    ]
    assert "state s = t[].heat > 80 for 20" in learn(events, labels).text


def test_a_measurement_gets_a_round_threshold_and_no_equality():
    events = readings()
    ends = [one for one in events if one["the load"] == 0.710565 and one["heat"] > 79.9871]
    labels = [{"chronicle": "c", "k": one["k"], "start": one["time"], "end": one["time"]} for one in ends]
    learnt = learn(events, labels, "k")
    assert "?heat >= 80\n" in learnt.text
    assert re.search(r"\?the_load >= 0\.\d\n", learnt.text)


def test_a_gap_that_never_varies_still_gets_room():
    rng = Random(0)
    starts = [100 * at + rng.randrange(50) for at in range(60)]
    events = [{"type": type, "time": start + wait} for start in starts for type, wait in (("a", 0), ("b", 7))]
    rules = discover(events).rules
    assert len(chronicle.recognize(rules, [{"type": "a", "time": 0}, {"type": "b", "time": 7.3}])) == 1


def test_no_learnt_rule_draws_a_warning():
    rng = Random(0)
    stories = [(100 * at, rng.choice([3, 3, 2, 1])) for at in range(60)]
    events = [{"type": "a", "time": start + 5 * step} for start, size in stories for step in range(size)]
    labels = [{"chronicle": "c", "start": start, "end": start + 10} for start, size in stories if size == 3]
    learnt = learn(events, labels)
    assert (learnt.scores["c"].f1, learnt.rules.warnings, discover(events).rules.warnings) == (1, [], [])
