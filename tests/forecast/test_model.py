import random
from itertools import product

import pytest

import chronicle
from benchmarks.inference import markov
from chronicle.forecast import (
    Forecaster,
    Model,
    ModelError,
    Settings,
    evaluate,
    forecast,
    recognize_plans,
    train,
)

REPLY = "chronicle answered[?k] { event(ask[?k], T0) event(reply[?k], T1) T1 - T0 in [0, 60] }"
SILENCE = "chronicle ignored[?k] { event(ask[?k], T) noevent(reply[?k], (T, T + 60)) }"

# No leaf is large enough to split, so nothing is boosted. Intervals and plans do not come from those trees.
UNBOOSTED = Settings(least=10**6)


def event(type, time, key):
    return {"type": type, "time": time, "args": [key]}


def requests(count, seed=0):
    """A reply comes after an exponential wait, of 60 seconds on average."""
    dice = random.Random(seed)
    pairs = [(key, 10 * key, dice.expovariate(1 / 60)) for key in range(count)]
    return [one for key, at, wait in pairs for one in (event("ask", at, key), event("reply", at + wait, key))]


@pytest.fixture(scope="module")
def rules():
    return chronicle.compile(f"{REPLY}\n{SILENCE}")


@pytest.fixture(scope="module")
def model(rules):
    return Model.loads(train(rules, requests(2500), 60).dumps())


@pytest.mark.parametrize("order", range(4))
def test_forecasts_of_a_markov_source_are_near_the_truth(order):
    assert markov.mean_error(order, seed=order, length=15_000) < 0.025


def test_the_wait_is_1_with_probability_a_quarter_and_2_with_three_sixteenths():
    rules = chronicle.compile("chronicle done[?k] { event(go[?k], T0) event(b[?k], T1) T1 - T0 in [1, 2] }")
    stories = list(product("aaab", repeat=2)) * 40  # b has probability 0.25, whatever came before
    history = [
        event(type, 10 * key + at, key)
        for key, story in enumerate(stories)
        for at, type in enumerate(["go", *story])
    ]
    model = train(rules, history, 2, "oo")
    waits = model.chronicles["done"].timings["0:1"].waits
    assert {wait / rules.unit for one in waits for wait in one.rate.edges} == {1, 2}
    (record,) = forecast(rules, [event("go", 0, "new")], model)
    assert record.pop("probability") == pytest.approx(0.4375, abs=1e-3)
    assert record == {"chronicle": "done", "args": ["new"], "time": 0, "interval": [1, 2]}
    assert forecast(rules, [event("go", 0, "new")], model, confidence=0.5)[0]["interval"] == [1, 1]


def test_a_closing_window_lowers_a_forecast_and_an_absence_is_discounted(rules, model):
    forecaster = Forecaster(rules, model)
    forecaster.feed([event("ask", 1000, "x")])
    for elapsed in (0, 20, 40, 55):
        forecaster.advance(1000 + elapsed)
        answered, ignored = forecaster.current()
        survives = 2.718282 ** -(1 - elapsed / 60)
        assert answered["probability"] == pytest.approx(1 - survives, abs=0.08)
        assert ignored["probability"] == pytest.approx(survives, abs=0.08)
        assert 1000 + elapsed <= answered["interval"][0] < answered["interval"][1] <= 1060
        assert ignored["interval"] == [1060, 1060]
    forecaster.feed([event("reply", 1056, "x")])
    assert [one["chronicle"] for one in forecaster.advance(1056)] == ["answered"]  # another reply could come
    forecaster.advance(1060)
    assert forecaster.current() == []


def test_a_refused_batch_can_be_fed_again(rules, model):
    forecaster, ask = Forecaster(rules, model, id_field="id"), event("ask", 1000, "x") | {"id": 1}
    with pytest.raises(chronicle.EventError):
        forecaster.feed([ask, {"type": "ask"}])
    forecaster.feed([ask])
    assert [one["args"] for one in forecaster.advance(1000)] == [["x"], ["x"]]


def test_evaluation_scores_the_model_beside_the_baselines(rules, model):
    answered, ignored = evaluate(rules, requests(800, seed=1), model)
    assert answered["model"]["brier"] < 0.7 * answered["base_rate"]["brier"]
    assert 0.85 < answered["model"]["coverage"] < 0.95
    assert all(abs(one["expected"] - one["observed"]) < 0.06 for one in answered["model"]["calibration"])
    assert ignored["per_state"]["brier"] == pytest.approx(0.368 * 0.632, abs=0.02)
    assert (ignored["model"]["coverage"], ignored["model"]["width"]) == (1, 0)


def test_intervals_widen_for_keys_that_were_not_trained_on():
    """Each key has a wait of its own, so a long history of few keys shows few waits."""
    rules, coverages = chronicle.compile(REPLY), []
    for seed in range(6):
        dice = random.Random(seed)
        waits = {key: dice.uniform(1, 50) for key in range(130)}
        pairs = [(key, 100 * turn, waits[key]) for key in waits for turn in range(5)]
        events = [one for k, at, wait in pairs for one in (event("ask", at, k), event("reply", at + wait, k))]
        model = train(rules, events[:300], 60, "oo", settings=UNBOOSTED)
        coverages += [
            one["model"]["coverage"] for one in evaluate(rules, events[300:], model, "oo", confidence=0.7)
        ]
    assert 0.65 < sum(coverages) / len(coverages) < 0.85


def test_too_little_history_or_a_changed_rule_gives_a_reason(rules, model):
    scant = train(rules, requests(10), 60)
    assert "too little history" in scant.reasons["answered"]
    assert forecast(rules, requests(10), scant) == []
    changed = Forecaster(chronicle.compile(f"{REPLY.replace('60', '90')}\n{SILENCE}"), model)
    assert changed.reasons == {"answered": "it has changed since the model was trained"}


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:-9],
        lambda text: text.replace(b'"edges":[', b'"edges":[1,'),
        lambda text: text.replace(b'"trees":[[', b'"trees":[[99'),
        lambda text: text.replace(b'"name":"', b'"name":"no '),
    ],
)
def test_a_damaged_model_is_refused(model, damage):
    with pytest.raises(ModelError):
        Model.loads(damage(model.dumps()))


def test_plans_compete_for_a_key():
    rules = chronicle.compile(
        """
        chronicle tea[?k] { event(boil[?k], T0) event(bag[?k], T1) event(pour[?k], T2) T0 < T1 < T2 T2 - T0 < 9 }
        chronicle soup[?k] { event(boil[?k], T0) event(salt[?k], T1) event(pour[?k], T2) T0 < T1 < T2 T2 - T0 < 9 }
        """
    )
    stories = [["boil", "bag", "pour"]] * 6 + [["boil", "salt", "pour"]] * 3 + [["boil"]]
    history = [
        event(type, 20 * key + at, key) for key in range(300) for at, type in enumerate(stories[key % 10])
    ]
    model = train(rules, history, 10, "oo", settings=UNBOOSTED, with_plans=True)
    boiled, salted = recognize_plans(rules, [event("boil", 0, "x"), event("salt", 1, "x")], model)
    assert {**boiled["posterior"], "": boiled["none"]} == pytest.approx(
        {"tea": 0.6, "soup": 0.3, "": 0.1}, abs=0.01
    )
    assert [one["type"] for one in boiled["next"][:2]] == ["bag", "salt"]
    assert salted["posterior"]["soup"] > 0.99
    assert (salted["next"][0]["type"], salted["next"][0]["probability"] > 0.99) == ("pour", True)
