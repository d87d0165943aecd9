"""A state's timer bounds its forecasts."""

import random

import pytest

import chronicle
from chronicle.events.decoder import Decoder
from chronicle.forecast import Model, open_keys, train
from chronicle.forecast.history import outlined, read_history

HOUR = 3600
OFFICE = 'calendar office { hours "MON-FRI 09:00-17:00" }\n'
MONDAY = 4 * 24 * HOUR
TOTAL = "x[?k] = open for 16h of office in total while x[?k] != closed"
SLOW = "state slow[?k] = x[?k] = open for 3h\n"


def change(hour, key, value):
    return {"type": "x", "time": MONDAY + round(hour * HOUR, 3), "args": [key], "value": value}


def situations(text, records):
    rules = chronicle.compile(OFFICE + text)
    decoder = Decoder(rules.unit)
    outlines, batches = outlined(rules, ["s"], decoder, [decoder.decode(records)])
    history = read_history(
        rules, outlines, batches, 500 * HOUR * rules.unit, decoder, 10**4 * HOUR * rules.unit
    )
    return history.examples["s"]


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("state s[?k] = x[?k] = open for 3h", [3, 2, 3, 3, 3]),
        ("state s[?k] = x[?k] = open for 6h of office", [6, 5, 22, 22, 22]),
        ("state s[?k] = x[?k] = open for 5h in total while x[?k] != closed", [5, 4, 2.5, 2.5, 5]),
        (
            "state s[?k] = x[?k] = open for 5h in total while (x[?k] != closed until x[?k] = closed)",
            [5, 4, 2.5, 2.5, 5],
        ),
        (f"state s[?k] = {TOTAL}", [48, 47, 45.5, 45.5, 48]),
        ("state s[?k] = x[?k] = open for 3h until x[?k] = closed", [3, 2, 3, 3, 3]),
        ("state s[?k] = (x[?k] = open for 3h) for 1h", [4, 3, 4, 4, 4]),
        (SLOW + "state s[?j] = slow[?j] and (x[?j] != closed for 4h)", [4, 3, 3, 3, 4]),
        (SLOW + "state s[?k] = slow[?k] or (x[?k] = waiting for 2.5h)", [2.5, 2, 2.5, 2.5, 2.5]),
        (SLOW + "state s[?k] = slow[?k] or x[?k] = lost", [0] * 5),
        (SLOW + "state s[?k] = not slow[?k] and x[?k] = lost", [0] * 5),
        (SLOW + "chronicle s[?k] { event(slow[?k]:(false, true), T) }", [3, 2, 3, 3, 3]),
        (SLOW + "chronicle s[?k] { event(slow[?k]:(true, false), T) }", [0] * 5),
    ],
)
def test_the_earliest_start(text, hours):
    story = [(10, "open"), (11, "open"), (12.5, "waiting"), (13.5, "open"), (14, "closed")]
    found = situations(text, [change(hour, "a", value) for hour, value in story])
    assert [one.earliest / 10**9 / HOUR for one in found if not one.silent] == hours

    dice, hour = random.Random(0), 0.0
    values = ["open", "open", "open", "waiting", "closed", "lost"]
    records = [
        change(hour := hour + dice.randrange(9) / 2 + 0.0001, dice.randrange(3), dice.choice(values))
        for _ in range(200)
    ]
    slack = [one.wait - one.earliest for one in situations(text, records) if one.wait]
    assert min(slack) == 0 or (min(slack) > 0 and not any(hours))


def test_tickets_are_forecast_by_their_time_left_and_closed_ones_are_not_listed():
    rules, dice, history = chronicle.compile(f"{OFFICE}state overdue[?k] = {TOTAL}"), random.Random(0), []
    for key in range(80):
        hour = 168 * key + 9
        for value in ["open", "waiting", "open", "open", "closed"]:
            history.append(change(hour, key, value))
            hour += dice.uniform(1, 35)
    model = Model.loads(train(rules, history, "1d", "oo").dumps())
    events = [change(9, key, "open") for key in ("near", "paused", "done")]
    events += [change(12, "paused", "waiting"), change(13, "done", "closed"), change(33, "far", "open")]
    near, *others = open_keys(rules, events, model, MONDAY + 36 * HOUR)
    assert (near["args"], near["interval"][0]) == (["near"], MONDAY + 41 * HOUR)
    # The share of such tickets, in a simulation of this history's source.
    assert near["probability"] == pytest.approx(0.58, abs=0.15)
    driver = {"feature": "time until the timer can fire", "value": 29 * HOUR, "odds": 0}
    assert {one["args"][0]: (one["probability"], one["interval"], one["drivers"]) for one in others} == {
        key: (0, None, [driver]) for key in ("paused", "far")
    }
