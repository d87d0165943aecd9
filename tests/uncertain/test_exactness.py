from functools import cache

import pytest

import chronicle
from benchmarks.inference import event_calculus
from chronicle.engine import refuse_inexact
from tests.reference import generate
from tests.uncertain.worlds import computed, enumerated, with_doubts

pytestmark = pytest.mark.filterwarnings("ignore:no event that the rules use has the field")


@cache
def exact_scenarios():
    return list(_exact_scenarios())


def _exact_scenarios():
    for seed in range(50):
        scenario = generate(seed)
        rules = chronicle.compile(scenario.text, tables=scenario.tables)
        try:
            refuse_inexact(rules)
        except chronicle.RuleError:
            continue
        if scenario.events:
            yield scenario, rules, with_doubts(scenario.events, seed, 4)


def test_probabilities_are_those_of_the_possible_worlds():
    doubtful = 0
    for scenario, rules, events in exact_scenarios():
        expected = enumerated(rules, events)
        doubtful += any(0.001 < probability < 0.999 for probability in expected.values())
        assert computed(rules, events) == pytest.approx(expected, abs=1e-9), scenario.text
        assert computed(rules, events, restarts=True) == pytest.approx(expected, abs=1e-9), scenario.text
    assert doubtful > 10


def test_a_threshold_only_hides():
    for scenario, rules, events in exact_scenarios():
        everything = chronicle.recognize(rules, events, "oo", probability_field="p", threshold=0)
        likely = chronicle.recognize(rules, events, "oo", probability_field="p", threshold=0.3)
        expected = [one for one in everything if "chronicle" in one.record() and one.probability >= 0.3]
        assert [one for one in likely if "chronicle" in one.record()] == expected, scenario.text


def test_certain_events_give_the_plain_results():
    for scenario, rules, _ in exact_scenarios():
        plain = chronicle.recognize(rules, list(scenario.events), "oo")
        results = chronicle.recognize(rules, list(scenario.events), "oo", probability_field="p")
        assert all(one.probability == 1 for one in results)
        assert [one.identity() for one in results] == [one.identity() for one in plain], scenario.text


def test_problog_agrees_on_the_event_calculus():
    events = event_calculus.scene(12)
    assert event_calculus.ours(events) == pytest.approx(event_calculus.problogs(events), abs=1e-9)
