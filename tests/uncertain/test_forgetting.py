import json
import random

import pytest

import chronicle
from chronicle.engine import Uncertainty, engine_for
from chronicle.events.decoder import Decoder
from chronicle.events.event import Batch

# Two states that share their causes and never end for certain, a formula of both, and a chain of cooldowns.
ENTANGLED = """
state hot  { initiated { event(a, T) }  terminated { event(b, T) } }
state loud { initiated { event(a or c, T) }  terminated { event(d, T) } }
state odd = loud and not hot
chronicle alarm { event(c, T)  hold(odd, T)  cooldown 3 }
"""


def run(length, every):
    dice, rules = random.Random(1), chronicle.compile(ENTANGLED)
    records = [
        {"type": dice.choice("abcd"), "time": at, "p": dice.uniform(0.05, 0.6)} for at in range(length)
    ]
    events = Decoder(rules.unit).decode(records).events
    engine, results, sizes = engine_for(Uncertainty("p", 0), rules), [], []
    for start in range(0, length, every):
        results += engine.push(Batch(events[start : start + every]), (start + every) * rules.unit)
        snapshot = json.dumps(engine.snapshot())
        engine = engine_for(Uncertainty("p", 0), rules, snapshots=[json.loads(snapshot)])
        sizes.append(len(snapshot))
    return [one.probability for one in results if one.name == "alarm"], sizes


def test_forgetting_changes_no_probability_and_bounds_the_state():
    at_once, _ = run(600, 600)
    forgetful, sizes = run(600, 20)
    assert len(at_once) > 100
    assert forgetful == pytest.approx(at_once, abs=1e-9)
    assert max(sizes[15:]) < 1.5 * max(sizes[:15])


def test_a_range_can_hold_more_events_than_calls_may_nest():
    rules = chronicle.compile(
        "chronicle quiet { event(a, T)  noevent(b, (T, T + 5000)) }\n"
        "chronicle both { event(quiet, T)  event(a, S)  T - S in [0, 2h] }"
    )
    events = [{"type": "a", "time": 0, "p": 0.5}] + [
        {"type": "b", "time": at, "p": 1e-4} for at in range(3000)
    ]
    found = chronicle.recognize(rules, events, "oo", probability_field="p", threshold=0)
    assert [one.probability for one in found] == pytest.approx([0.5 * (1 - 1e-4) ** 3000] * 2)


def test_a_rule_that_is_too_entangled_is_suspended_by_name():
    rules = chronicle.compile("chronicle many { event(a, T)  occurs(30, 40, a, (T - 1h, T)) }")
    events = [{"type": "a", "time": at, "p": 0.5} for at in range(100)]
    with pytest.raises(RuntimeError, match=r"'many' was suspended.*exact probabilities"):
        chronicle.recognize(rules, events, probability_field="p", budget=chronicle.Budget(instances=4000))
