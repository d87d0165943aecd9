"""Each outcome here follows from one thing that a forecast should see."""

import random

import lightgbm
import numpy as np
import pytest

import chronicle
from chronicle.forecast import Forecaster, Model, forecast, open_keys, train
from chronicle.forecast.predictor import Node
from chronicle.forecast.trees import plain, roots

LATE = "chronicle late[?k] { event(ask[k=?k], T) noevent(reply[k=?k], (T, T + 60)) }"
VIP = "private state vip[?who] { initiated { event(upgrade[k=?who], T) } terminated { event(downgrade[k=?who], T) } }"
HOUR = 3600


def event(type, time, key, **fields):
    return {"type": type, "time": time, "k": key, **fields}


def requests(lead_up, gap=100):
    """`lead_up` gives the events before a reply, which comes unless the case is `slow`."""
    dice, events = random.Random(0), []
    for key in range(150):
        slow, time = dice.random() < 0.4, gap * key
        events += lead_up(dice, slow, time, key) + [event("reply", time + 5, key)] * (not slow)
    return events


def by_text(dice, slow, time, key):
    return [event("ask", time, key, about={"team": dice.choice("ab" if slow else "cde")})]


def by_number(dice, slow, time, key):
    return [event("ask", time, key, amount=dice.uniform(0, 40) + 60 * slow)]


def by_trend(dice, slow, time, key):
    last, step = dice.uniform(0, 1000), 1 if slow else -1
    readings = [event("load", time - back, key, value=last - step * back) for back in (6, 4, 2)]
    return [*readings, event("ask", time, key)]


def by_one_of_several_sensors(dice, slow, time, key):
    heat = event("reading", time - 2, key, sensor="heat", value=dice.random() + 2 * slow)
    return [
        heat,
        event("reading", time - 1, key, sensor="rpm", value=dice.gauss(900, 50)),
        event("ask", time, key),
    ]


def by_state(dice, slow, time, key):
    """It lies too far back to be among the key's recent events."""
    return [event("upgrade", time - 5000, key)] * (not slow) + [event("ask", time, key)]


@pytest.mark.parametrize(
    ("lead_up", "feature"),
    [
        (by_text, "about.team"),
        (by_number, "amount"),
        (by_trend, "of load.value"),
        (by_one_of_several_sensors, "reading[sensor=heat].value"),
        (by_state, "state vip"),
    ],
)
def test_a_forecast_uses_and_names(lead_up, feature):
    rules, dice = chronicle.compile(f"{LATE}\n{VIP}"), random.Random(1)
    model = Model.loads(train(rules, requests(lead_up), 60, "oo").dumps())
    slow, quick = open_keys(rules, lead_up(dice, False, 0, "quick") + lead_up(dice, True, 0, "slow"), model)
    assert (slow["args"], slow["probability"] > 0.85, quick["probability"] < 0.15) == (["slow"], True, True)
    assert slow["drivers"][0]["feature"].endswith(feature)
    assert quick["drivers"][0]["odds"] < 1 < slow["drivers"][0]["odds"]
    changed = Forecaster(chronicle.compile(f"{LATE}\n{VIP.replace('downgrade', 'left')}"), model)
    assert ("uses the state 'vip'" in changed.reasons.get("late", "")) == (lead_up is by_state)


def test_the_hour_is_read_in_the_zone_of_the_training():
    rules, times = chronicle.compile(LATE), [key * 7 * HOUR for key in range(200)]
    events = [event("ask", time, time) for time in times]
    events += [event("reply", time + 5, time) for time in times if 9 <= (time // HOUR + 9) % 24 < 17]
    model = train(rules, events, 60, "oo", timezone="Asia/Tokyo")
    (noon,), (night,) = (open_keys(rules, [event("ask", at * HOUR, "x")], model) for at in (3, 12))
    assert (noon["probability"] < 0.15, night["probability"] > 0.85) == (True, True)
    assert (night["drivers"][0]["feature"][:4], int(night["drivers"][0]["value"])) == ("hour", 21)


def test_an_ignored_field_is_not_used_and_a_misspelt_one_is_refused():
    rules = chronicle.compile(LATE)
    assert b"amount" not in train(rules, requests(by_number), 60, ignore=["amount"]).dumps()
    with pytest.raises(chronicle.EventError, match="no field 'amont'"):
        train(rules, requests(by_number), 60, ignore=["amont"])


@pytest.mark.parametrize(("before", "after", "change"), [(0.9, 0.1, 700), (0.9, 0.1, 900), (0.6, 0.35, 700)])
def test_after_a_lasting_change_the_newest_rate_is_forecast(before, after, change):
    rules, dice = chronicle.compile(LATE), random.Random(0)
    answered = [key for key in range(1000) if dice.random() < 1 - (before, after)[key > change]]
    events = [event("ask", 100 * key, key) for key in range(1000)]
    model = train(rules, events + [event("reply", 100 * key + 50, key) for key in answered], 60)
    then, now = forecast(rules, [event("ask", 100 * (change - 50), "x"), event("ask", 10**6, "y")], model)
    since = 1 - sum(key > change for key in answered) / (999 - change)
    assert [then["probability"], now["probability"]] == pytest.approx([before, since], abs=0.05)
    assert abs(now["probability"] - after) < 0.1


def test_an_alarm_is_forecast_from_its_reading_and_timed_by_its_delay():
    rules = chronicle.compile(
        """
        state high[?k] = x[?k] > 5 for 10min
        chronicle raised[?k] { event(high[?k]:(false, true), T) }
        """
    )

    def readings(key, values, start=0):
        return [
            {"type": "x", "time": start + 120 * at, "args": [key], "value": one}
            for at, one in enumerate(values)
        ]

    stories = [[1, 4] + [9] * 7 + [1], [1, 2, 6, 6, 2, 1, 1], [1, 2, 1, 2, 1]]
    history = [one for key in range(90) for one in readings(key, stories[key % 3], 1000 * key)]
    model = train(rules, history, "15min", "oo")
    events = readings("up", [1, 4, 9]) + readings("blip", [1, 2, 6]) + readings("calm", [1, 2, 1])
    events += readings("on", [9] * 8, -600)
    ranked = open_keys(rules, events, model)
    for name in ("high", "raised"):
        found = {one["args"][0]: one for one in ranked if one["chronicle"] == name}
        assert (
            found["up"]["probability"]
            > 0.85
            > 0.15
            > max(found[key]["probability"] for key in ("blip", "calm"))
        )
        assert (found["up"]["interval"], "on" in found) == ([840, 840], name == "raised")


def test_saved_trees_give_what_lightgbm_gives():
    dice = np.random.default_rng(0)
    rows = np.column_stack([dice.normal(size=(600, 2)), dice.integers(9, size=600)])
    rows[::5, 0] = rows[::7, 2] = np.nan
    labels = np.nan_to_num(rows, nan=2) @ [1, 1, 0] + rows[:, 2] % 3 > 1
    data = lightgbm.Dataset(rows, labels, categorical_feature=[2])
    booster = lightgbm.train({"num_threads": 1, "verbosity": -1, "min_data_per_group": 5}, data, 5)
    rows[::3, 1] = np.nan  # a column that had no gaps in training
    trees = [Node(plain(root)) for root in roots(booster)]
    ours = [sum(tree.leaf(row) for tree in trees) for row in rows.tolist()]
    assert ours == pytest.approx(booster.predict(rows, num_threads=1), abs=1e-5)
