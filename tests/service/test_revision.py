"""Late and retracted events, on rules and streams of the reference's generator.

A few scenarios go through a real server. Many more drive the ledger itself, where a test can choose
the moments of checkpoints, revisions and crashes.
"""

import json
import random
from contextlib import closing
from types import SimpleNamespace

import pytest

from chronicle.events.time import FOREVER, SECOND
from chronicle.service.core import history, revision
from chronicle.service.workers.replay import Replay
from tests.reference import generate

from .direct import REMEMBERING, Direct, beside_a_calm_one, deployment, edits_for, end_of, time_of
from .harness import PAIR, THOROUGH, UNANSWERED, event, undisturbed


def disturbed(scenario, rng):
    """(event, is_decoy) in a wild order, but for those of one instant: their order breaks ties."""
    delays = {time_of(one): rng.choice([0, 0, 3, 50]) * rng.random() for one in scenario.events}
    arrivals = sorted(
        scenario.events,
        key=lambda one: time_of(one) + int(delays[time_of(one)] * float(scenario.step) * SECOND),
    )
    plan = [(one, False) for one in arrivals]
    for _ in range(3):
        decoy = {**rng.choice(arrivals), "time": rng.choice(arrivals)["time"]}
        plan.insert(rng.randrange(len(plan)), (decoy, True))
    return plan


def put_off_revisions(service):
    service.ledger.revisions.credit = lambda: -1


@pytest.fixture
def replayed(monkeypatch):
    """How many events the workers have replayed."""
    counts = []

    def step(self, point, after, by_key, is_stored, step=Replay._step):
        counts.append(sum(map(len, by_key.values())))
        step(self, point, after, by_key, is_stored)

    monkeypatch.setattr(Replay, "_step", step)
    return counts


def hand_made(path, rules, **settings):
    return closing(Direct(path, SimpleNamespace(text=rules, tables={}, step=0), **settings))


@pytest.mark.parametrize("seed", range(50 * THOROUGH))
def test_results_are_what_they_would_have_been(tmp_path, monkeypatch, seed):
    scenario, rng = generate(seed), random.Random(seed)
    if not scenario.events:
        pytest.skip("no events")
    with beside_a_calm_one(tmp_path, scenario, **deployment(seed)) as wild:
        decoys = []
        for one, is_decoy in disturbed(scenario, rng):
            seq = wild.post(one)
            decoys += [seq] * is_decoy
            if decoys and rng.random() < 0.2:
                wild.retract(decoys.pop(0))
            wild.shake(rng)
        for seq in decoys:
            wild.retract(seq)
        assert [one.record() for one in history.events(wild.store)] == list(scenario.events)


@pytest.mark.parametrize("seed", range(20 * THOROUGH))
def test_a_revision_crosses_a_change_of_rules(tmp_path, monkeypatch, seed):
    old, new, rng = generate(1000 + seed), generate(seed), random.Random(seed)
    if len(new.events) < 4:
        pytest.skip("too few events")
    cut = len(new.events) * 2 // 3
    before, after = new.events[:cut], new.events[cut:]
    passed = time_of(before[-1]) - int(new.step * SECOND)
    held = {time for time in sorted(map(time_of, before)) if time < passed and rng.random() < 0.3}
    outcomes = []
    for name, late in (("calm", set()), ("wild", held)):
        with closing(Direct(tmp_path / name, new, **deployment(seed))) as service:
            service.install(old)
            for one in [one for one in before if time_of(one) not in late]:
                service.post(one)
                service.shake(rng)
            service.install(new)
            for one in [*after, *(one for one in before if time_of(one) in late)]:
                service.post(one)
                service.shake(rng)
            outcomes.append(service.finish(end_of(new)))
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize("seed", range(20 * THOROUGH))
def test_rules_that_read_ahead_of_their_change_find_the_same(tmp_path, monkeypatch, seed):
    """Late events and retractions come while they read, and after they have taken over."""
    old, new = generate(1000 + seed), generate(seed)
    if len(new.events) < 4:
        pytest.skip("too few events")
    plan, outcomes = disturbed(new, random.Random(seed)), []
    for name in ("at once", "ahead"):
        rng, decoys = random.Random(seed), []
        with closing(Direct(tmp_path / name, new, **deployment(seed))) as service:
            service.install(old)
            for number, (one, is_decoy) in enumerate(plan):
                decoys += [service.post(one)][:is_decoy]
                if decoys and number % 4 == 0:
                    service.retract(decoys.pop(0))
                if number == len(plan) * 3 // 4:
                    service.install(new)
                elif name == "ahead" and number < len(plan) * 3 // 4:
                    service.read_ahead(edits_for(new), rng)
                service.ledger.checkpoint()
            outcomes.append(service.finish(end_of(new)))
    assert outcomes[0] == outcomes[1]


def test_a_revision_across_a_change_of_rules_replays_one_key(tmp_path, replayed):
    with hand_made(tmp_path, UNANSWERED) as service:
        for time in range(0, 10_000, 100):
            service.post(event("up", time, k=time))
            service.ledger.checkpoint()
        service.install(SimpleNamespace(text=REMEMBERING, tables={}))
        revision.revise(service.ledger)
        replayed.clear()
        service.post(event("down", 9750, k=100))
        assert not service.ledger.revisions.pending
        assert sum(replayed) < 5
        [found] = service.ledger.ask("holding", ["on"], FOREVER, 1000)
    assert {record["args"][0] for some in found.values() for _, record in some} == set(
        range(0, 9900, 100)
    ) - {100}


@pytest.mark.parametrize("seed", range(20 * THOROUGH))
def test_a_few_old_late_events_and_retractions(tmp_path, monkeypatch, seed):
    """Few and far apart, so that a revision starts from an old base."""
    scenario, rng = generate(seed), random.Random(seed)
    if len(scenario.events) < 4:
        pytest.skip("too few events")
    late = {time_of(one) for one in rng.sample(scenario.events, 2)}
    with beside_a_calm_one(tmp_path, scenario, **deployment(seed)) as wild:
        put_off_revisions(wild)
        doubled, decoys = rng.choice(scenario.events), []
        for one in [one for one in scenario.events if time_of(one) not in late]:
            wild.post(one)
            decoys += [wild.post(one)] if one is doubled else []
            wild.ledger.checkpoint()
        wild.post(*(one for one in scenario.events if time_of(one) in late))
        for seq in decoys:
            wild.retract(seq)
        revision.revise(wild.ledger)


def test_a_revision_replays_only_the_keys_that_it_concerns(tmp_path, replayed):
    with hand_made(tmp_path, UNANSWERED + REMEMBERING) as service:
        for time in range(0, 10_000, 100):
            service.post(event("ask", time, k=time), event("up", time, k=time))
            service.ledger.checkpoint()
        replayed.clear()
        service.post(event("noise", 110, k=100))
        assert not replayed
        service.post(event("reply", 110, k=100), event("reply", 5010, k=5000), event("down", 250, k=200))
        assert not service.ledger.revisions.pending
        assert sum(replayed) == 9
        results = [json.loads(one) for one in service.finish(20_000 * SECOND)]
    alerts = {one["args"][0] for one in results if "chronicle" in one}
    assert alerts == set(range(0, 10_000, 100)) - {100, 5000}
    assert [(one["args"], one["end"]) for one in results if "state" in one and one["end"]] == [([200], 250)]


def test_an_edit_replays_only_the_rule_that_changed(tmp_path, replayed):
    with hand_made(tmp_path, UNANSWERED + PAIR) as service:
        service.post(*(event(type, 1, k=k) for k in range(100) for type in ("ask", "a")))
        replayed.clear()
        service.install(SimpleNamespace(text=UNANSWERED + PAIR.replace("60", "70"), tables={}))
        revision.revise(service.ledger)
        assert sum(replayed) == 100
        assert service.answer_to(event("b", 66, k=7))["recognized"] == 101


def test_on_time_alerts_are_in_their_own_answer_while_a_revision_is_under_way(tmp_path):
    with hand_made(tmp_path, UNANSWERED + PAIR) as service:
        put_off_revisions(service)
        for time in range(0, 1000, 100):
            service.post(event("ask", time, k=1))
            service.ledger.checkpoint()
        service.post(event("reply", 20, k=1))
        revision.revise(service.ledger, seconds=0)
        assert service.ledger.revisions.running
        answer = service.answer_to(event("a", 1000, k=1), event("b", 1001, k=1))
        assert [one["chronicle"] for one in answer["recognitions"]] == ["unanswered", "pair"]
        assert len(service.finish(2000 * SECOND)) == 10


def test_steady_lateness_replays_little_more_than_it_reaches_back(tmp_path, replayed):
    with hand_made(tmp_path, UNANSWERED) as service:
        for time in range(100, 30_000, 100):
            replayed.clear()
            service.post(event("ask", time, k=0), event("reply", time - 250, k=0))
            revision.revise(service.ledger)
            service.ledger.checkpoint()
            assert sum(replayed) < 12


@pytest.mark.parametrize("seed", range(2 * THOROUGH))
def test_a_real_server_agrees_with_a_run(serve, tmp_path, seed):
    scenario = next(s for s in map(generate, range(seed * 50, 10**6)) if len(s.expected) > 5 and not s.tables)
    server = serve("--clock", "events", "--lateness", "0", rules=scenario.text)
    answers = [
        (server.send_events(one), is_decoy) for one, is_decoy in disturbed(scenario, random.Random(seed))
    ]
    assert any(answer["late"] for answer, _ in answers)
    for seq in [answer["first_seq"] for answer, is_decoy in answers if is_decoy]:
        server.ok("DELETE", f"/events/{seq}")
    end = end_of(scenario) // SECOND + 1
    server.ok("POST", "/clock", json={"time": end, "force": True})
    assert server.standing() == undisturbed(tmp_path, scenario.text, scenario.events, end)


def test_a_false_alert_is_retracted_and_comes_back(serve):
    server = serve(rules=UNANSWERED)
    server.send_events(event("ask", 10, k=1))
    assert server.clock(100)["recognized"] == 1
    reply = server.send_events(event("reply", 20, k=1))
    assert (reply["late"], server.found()) == (1, [])
    for _ in range(2):
        server.ok("DELETE", f"/events/{reply['first_seq']}")
    assert server.found() == [("unanswered", 1, 40)]
    announced = server.announcements()
    assert [kind for _, kind, _ in announced] == ["recognized", "retracted", "recognized"]
    assert len({record["id"] for *_, record in announced}) == 1
    assert server.delete("/events/3").status_code == server.delete(f"/events/{10**30}").status_code == 404

    # History in any order: the answer to a late post already has what it brings about.
    assert server.send_events(event("ask", 50, k=2), event("ask", 1, k=3))["recognized"] == 2
    assert server.found() == [("unanswered", 3, 31), ("unanswered", 1, 40), ("unanswered", 2, 80)]
    assert [one["args"] for one in server.recognitions(after=3)] == [[3], [2]]
    server.clock(8 * 86400)  # past the retention, but the log can still judge it
    assert server.send_events(event("reply", 20, k=1))["too_old"] == 0
    assert server.found() == [("unanswered", 3, 31), ("unanswered", 2, 80)]
