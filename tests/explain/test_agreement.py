"""An explanation never disagrees with a run. CHRONICLE_SCENARIOS=5000 goes deeper."""

import json
import os
from collections import Counter
from dataclasses import replace
from random import Random

import pytest

from chronicle import RuleError, recognize
from chronicle.engine import Engine, Recognition
from chronicle.engine.evaluation.choices import event_key
from chronicle.events.decoder import Decoder
from chronicle.events.event import Batch
from chronicle.events.time import FOREVER, SECOND
from chronicle.events.values import canonical
from chronicle.explain import explain
from chronicle.explain.hierarchy import answer_question
from chronicle.explain.question import History, ask, named, resumable_from
from chronicle.explain.rerun import Rerun
from tests.reference import generate
from tests.reference.driver import compiled
from tests.uncertain.worlds import with_doubts

pytestmark = pytest.mark.filterwarnings("ignore:no event that the rules use has the field")

COUNT = int(os.environ.get("CHRONICLE_SCENARIOS", 160))


def history_of(scenario, rules, count, forever):
    """The first `count` events, in two batches."""
    decoder, events = Decoder(SECOND), list(scenario.events[:count])

    def steps(types):
        latest = -FOREVER
        for first, last in ((0, count // 2), (count // 2, count)):
            batch = decoder.decode(events[first:last], first, types)
            latest = max(latest, batch.latest)
            yield batch, latest
        yield Batch(), FOREVER if forever else latest + 1

    return History(rules, decoder, steps, {event["type"] for event in events})


def run(history):
    engine = Engine(history.rules, history.decoder)
    results = [result for step in history.steps(history.rules.types) for result in engine.push(*step)]
    return [one for one in results if isinstance(one, Recognition) or one.ended is not None] + engine.states()


def check_verdicts(history, name, whole=None):
    """`whole` is what this gave for the same history, with nothing more to come."""
    rerun = Rerun(history, ask(history.rules, name, {}, None, 3))
    for at, analysis in enumerate(rerun.analyses):
        for recognition in analysis.recognitions:
            attempt = analysis.retry(recognition)
            assert {verdict.status for verdict in attempt.verdicts} == {"met"}
            assert attempt.instant == recognition.instant
        later = whole.analyses[at].recognitions if whole else []
        for attempt in analysis.near_misses(FOREVER).attempts:
            assert attempt.obstacle is not None
            assert whole or attempt.outcome != "pending"
            if attempt.outcome != "pending":
                assert attempt.entries.count(None) or not any(
                    [(event_key(entry), entry.side) for entry in one.entries]
                    == [(event_key(entry), entry.side) for entry in attempt.entries]
                    for one in later
                )
    return rerun


def check_answers(history, name, random):
    results = [result for result in run(history) if result.name == name]
    explanation = answer_question(lambda _: history, ask(history.rules, name, {}, None, 50))
    assert explanation.count == len(results)
    assert Counter((one.start, one.time) for one in explanation.results) <= Counter(
        (one.start, one.time if isinstance(one, Recognition) else one.end) for one in results
    )
    assert all(row.detail for miss in explanation.misses for row in miss.statements if row.status == "failed")
    for one in explanation.results if len(history.rules.ordered) == 1 else ():
        assert one.outcome != "held" or not any("another definition" in row.detail for row in one.statements)
    assert str(explanation) and json.dumps(explanation.to_dict())
    if results and isinstance(results[0], Recognition) and results[0].bindings:
        variable, value = random.choice(list(results[0].bindings.items()))
        same = [one for one in results if canonical(one.bindings.get(variable)) == canonical(value)]
        narrowed = answer_question(lambda _: history, ask(history.rules, name, {variable: value}, None, 50))
        assert value is None or narrowed.count == len(same)
        assert all(miss.outcome != "recognized" for miss in narrowed.misses)
        assert all(row.status == "met" for one in narrowed.results for row in one.statements)
    at = random.choice([result.instant for result in results] + [random.randrange(20) * SECOND])
    summary = answer_question(lambda _: history, ask(history.rules, name, {}, at, 3)).summary
    if results and isinstance(results[0], Recognition):
        assert ("not recognized" not in summary) == any(result.instant == at for result in results)
    elif "not yet decided" not in summary:
        holds = any(one.began <= at and (one.ended is None or at < one.ended) for one in results)
        assert (" held at" in summary) == holds


def is_public(rules, name):
    return not named(rules, name)[0].private


def check(seed):
    scenario, random = generate(seed), Random(seed)
    rules, times = compiled(scenario), [event["time"] for event in scenario.events]
    count = times.index(random.choice(times)) if times else 0
    whole = history_of(scenario, rules, len(scenario.events), forever=True)
    cut = history_of(scenario, rules, count, forever=False)
    for name in rules.names:
        check_verdicts(cut, name, check_verdicts(whole, name))
        if is_public(rules, name):
            check_answers(random.choice([whole, cut]), name, random)


def check_resumed(seed):
    """A history that starts from a snapshot tells the later recognitions as the whole one does."""
    scenario = generate(seed)
    rules = compiled(scenario)
    whole = history_of(scenario, rules, len(scenario.events), forever=True)
    engine, cut = Engine(rules, whole.decoder), len(scenario.events) // 4
    first, rest = (
        whole.decoder.decode(scenario.events[:cut]),
        whole.decoder.decode(scenario.events[cut:], cut),
    )
    engine.push(first, (first.earliest + first.latest) // 2 if cut else -FOREVER)  # some events are ahead
    snapshots = [json.loads(json.dumps(engine.snapshot()))]
    for name in rules.names:
        if (since := resumable_from(rules, name, snapshots)) == FOREVER:
            continue
        resumed = replace(whole, steps=lambda _: iter([(rest, FOREVER)]), since=since, snapshots=snapshots)
        for at in (None, rest.latest):
            question = ask(rules, name, {}, at, 10_000)
            told, again = (answer_question(lambda _, one=one: one, question) for one in (whole, resumed))
            assert {one.summary for one in again.results} <= {one.summary for one in told.results}
            recognized = {essence(one) for one in again.results if one.outcome == "recognized"}
            assert recognized <= {essence(one) for one in told.results}
            assert all(miss.outcome != "recognized" for miss in again.misses)
            if at is not None and at >= since and "held at" in told.summary + again.summary:
                assert again.summary == told.summary
            if at is not None and at >= since and not named(rules, name)[0].bodies():  # a state of formulas
                assert formulas(again) == formulas(told)


def formulas(explanation):
    return [[row.status for row in miss.statements] for miss in explanation.misses]


def essence(account):
    return account.summary, *((row.status, *(one.text for one in row.events)) for row in account.statements)


def check_one_key(seed):
    """The answer from the events of one key is that from all events."""
    scenario, random = generate(seed), Random(seed)
    rules = compiled(scenario)
    selecting = history_of(scenario, rules, len(scenario.events), forever=random.random() < 0.5)
    whole = replace(selecting)
    whole.selection = lambda question: None
    results = run(whole)
    times = [result.instant for result in results] + [None, None, random.randrange(20) * SECOND]
    for name in rules.names:
        rule = named(rules, name)[0]
        key = rule.fields[rule.key] if isinstance(rule.key, int) else rule.key
        values = [one for result in results for one in result.args] + [1, "1", "a"]
        if key:
            question = ask(rules, name, {key: random.choice(values)}, random.choice(times), 3)
            told, again = (answer_question(lambda _, one=one: one, question) for one in (whole, selecting))
            assert again.to_dict() == told.to_dict()


def check_uncertain(seed):
    scenario = generate(seed)
    rules, events = compiled(scenario), with_doubts(scenario.events, seed, 4)
    try:
        results = recognize(rules, events, "oo", probability_field="p")
    except RuleError:
        return
    for name in (name for name in rules.names if is_public(rules, name)):
        why = explain(rules, events, name, until="oo", limit=500, probability_field="p")
        expected = sorted(one.probability for one in results if one.name == name)
        assert why.count == len(expected)
        assert why.count > 500 or sorted(one.probability for one in why.results) == pytest.approx(expected)
        assert all(one.probability is None or one.probability < 0.5 for one in why.misses)
        recognized = [one for one in why.results if one.outcome == "recognized"]
        assert all(row.status == "met" for one in recognized for row in one.statements)


SEEDS = {check: COUNT, check_resumed: COUNT // 4, check_one_key: COUNT // 8, check_uncertain: COUNT // 4}


@pytest.mark.parametrize("quarter", range(4))
def test_explanations_agree_with_the_engine(quarter):
    """Making a scenario costs more than checking it, so one process does all its checks."""
    for seed in range(quarter, COUNT, 4):
        try:
            for one, seeds in SEEDS.items():
                if seed < seeds:
                    one(seed)
        except Exception as error:
            error.add_note(f"scenario {seed}:\n{generate(seed).text}")
            raise
