"""Late and retracted events, on rules and streams of the reference's generator.

A few scenarios go through a real server. Many more drive the ledger itself, where a test can choose
the moments of checkpoints, revisions and crashes.
"""

import json
import random
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest

from chronicle.engine import Budget
from chronicle.events.time import SECOND
from chronicle.service.core import history, pacing, resting, revision
from chronicle.service.core import rebuilding as rebuild
from chronicle.service.core.ledger import Ledger
from chronicle.service.store.log import LogEntry
from tests.reference import generate

from .direct import REMEMBERING, Direct, beside_a_calm_one, edits_for, end_of, time_of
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
    service.ledger.allowance.left = lambda: -1
    service.ledger.allowance.pays = lambda *_: False


@pytest.mark.parametrize("seed", range(50 * THOROUGH))
def test_results_are_what_they_would_have_been(tmp_path, monkeypatch, seed):
    scenario, rng = generate(seed), random.Random(seed)
    monkeypatch.setattr(revision, "MIN_EVENTS_TO_SKIP", 1)
    if not scenario.events:
        pytest.skip("no events")
    with beside_a_calm_one(tmp_path, scenario) as wild:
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
    monkeypatch.setattr(revision, "MIN_EVENTS_TO_SKIP", 1)
    old, new, rng = generate(1000 + seed), generate(seed), random.Random(seed)
    if len(new.events) < 4:
        pytest.skip("too few events")
    cut = len(new.events) * 2 // 3
    before, after = new.events[:cut], new.events[cut:]
    passed = time_of(before[-1]) - int(new.step * SECOND)
    held = {time for time in sorted(map(time_of, before)) if time < passed and rng.random() < 0.3}
    outcomes = []
    for name, late in (("calm", set()), ("wild", held)):
        with closing(Direct(tmp_path / name, new)) as service:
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
    monkeypatch.setattr(rebuild, "MIN_EVENTS_AFTER_SAVEPOINT", 1)
    old, new = generate(1000 + seed), generate(seed)
    if len(new.events) < 4:
        pytest.skip("too few events")
    plan, outcomes = disturbed(new, random.Random(seed)), []
    for name in ("at once", "ahead"):
        rng, decoys = random.Random(seed), []
        with closing(Direct(tmp_path / name, new)) as service:
            service.install(old)
            for number, (one, is_decoy) in enumerate(plan):
                decoys += [service.post(one)][:is_decoy]
                if decoys and number % 4 == 0:
                    service.retract(decoys.pop(0))
                if number == len(plan) * 3 // 4:
                    service.install(new)
                elif name == "at once":
                    service.ledger.rebuilds = rebuild.Rebuilds()  # no savepoints: each reading is whole
                elif number < len(plan) * 3 // 4:
                    service.read_ahead(edits_for(new), rng)
                service.ledger.checkpoint(force=True)
            outcomes.append(service.finish(end_of(new)))
    assert outcomes[0] == outcomes[1]


def test_a_revision_across_a_change_of_rules_goes_back_only_to_a_mark(tmp_path, monkeypatch):
    monkeypatch.setattr(rebuild, "MIN_EVENTS_AFTER_SAVEPOINT", 1)
    with closing(Direct(tmp_path, SimpleNamespace(text=UNANSWERED, tables={}, step=0))) as service:
        for time in range(0, 10_000, 100):
            service.post(event("up", time, k=time))
            service.ledger.checkpoint(force=True)
        service.install(SimpleNamespace(text=REMEMBERING, tables={}))
        read = []
        monkeypatch.setattr(
            LogEntry, "batch", lambda *given, batch=LogEntry.batch: read.append(1) or batch(*given)
        )
        service.post(event("down", 9750, k=100))
        assert service.ledger.progress.pending_revision is None
        assert len(read) < 20
        holding = {state.args[0] for state in service.ledger.engine.states() if state.name == "on"}
    assert holding == set(range(0, 9900, 100)) - {100}


@pytest.mark.parametrize("seed", range(20 * THOROUGH))
def test_a_few_old_late_events_and_retractions(tmp_path, monkeypatch, seed):
    """Few and far apart, so that a revision leaps over what lies between."""
    monkeypatch.setattr(revision, "MIN_EVENTS_TO_SKIP", 1)
    scenario, rng = generate(seed), random.Random(seed)
    if len(scenario.events) < 4:
        pytest.skip("too few events")
    late = {time_of(one) for one in rng.sample(scenario.events, 2)}
    with beside_a_calm_one(tmp_path, scenario) as wild:
        wild.ledger.checkpointer._thin = lambda _: None
        put_off_revisions(wild)
        doubled, decoys = rng.choice(scenario.events), []
        for one in [one for one in scenario.events if time_of(one) not in late]:
            wild.post(one)
            decoys += [wild.post(one)] if one is doubled else []
            wild.ledger.checkpoint(force=True)
        wild.post(*(one for one in scenario.events if time_of(one) in late))
        for seq in decoys:
            wild.retract(seq)
        revision.revise(wild.ledger)


def test_a_revision_replays_only_until_the_difference_has_died_out(tmp_path, monkeypatch):
    monkeypatch.setattr(revision, "MIN_EVENTS_TO_SKIP", 1)
    with closing(
        Direct(tmp_path, SimpleNamespace(text=UNANSWERED + REMEMBERING, tables={}, step=0))
    ) as service:
        service.ledger.checkpointer._thin = lambda _: None
        for time in range(0, 10_000, 100):
            service.post(event("ask", time, k=time), event("up", time, k=time))
            service.ledger.checkpoint(force=True)
        read = []
        monkeypatch.setattr(
            LogEntry, "batch", lambda *given, batch=LogEntry.batch: read.append(1) or batch(*given)
        )
        service.post(event("reply", 110, k=100), event("reply", 5010, k=5000))
        assert service.ledger.progress.pending_revision is None
        assert len(read) < 10
        service.post(event("down", 250, k=200))  # this difference lasts
        assert len(read) > 90
        results = [json.loads(one) for one in service.finish(20_000 * SECOND)]
    alerts = {one["args"][0] for one in results if "chronicle" in one}
    assert alerts == set(range(0, 10_000, 100)) - {100, 5000}
    assert [(one["args"], one["end"]) for one in results if "state" in one and one["end"]] == [([200], 250)]


@contextmanager
def at_rest(path, rules=UNANSWERED, **settings):
    with closing(Direct(path, SimpleNamespace(text=rules, tables={}, step=0), **settings)) as service:
        put_off_revisions(service)
        service.ledger.strain.high = True
        service.post(event("ask", 10, k=1), event("ask", 11, k=2), event("noise", 25))
        service.post(event("reply", 20, k=1))
        assert service.answer_to(event("noise", 100))["recognized"] == 0
        yield service


def test_under_strain_results_wait_for_the_revision_and_no_false_alert_goes_out(tmp_path):
    with at_rest(tmp_path) as service:
        service.ledger.allowance.pays = lambda *_: True
        assert [one["args"] for one in service.answer_to(event("noise", 101))["recognitions"]] == [[2]]
        assert service.ledger.progress.announced == 1


@pytest.mark.parametrize("cause", ["the load eases", "the revision would be long", "a crash"])
def test_results_stop_waiting_without_a_revision(tmp_path, cause):
    with at_rest(tmp_path) as service:
        if cause == "a crash":
            service.ledger.save()
            service.ledger = Ledger(service.store, service.settings)
            put_off_revisions(service)
        elif cause == "the load eases":
            service.ledger.strain.high = False
        else:
            service.ledger.allowance.seconds_for = lambda _: 10
        assert [2] in [one["args"] for one in service.answer_to(event("noise", 101))["recognitions"]]
        assert service.ledger.progress.pending_revision is not None
        assert [json.loads(one)["args"] for one in service.finish(200 * SECOND)] == [[2]]


@pytest.mark.parametrize("finder", [revision.revise, resting.wake])
def test_a_chronicle_that_explodes_at_rest_is_suspended_from_then(tmp_path, finder):
    with at_rest(tmp_path, UNANSWERED + PAIR, budget=Budget(output=100)) as service:
        service.post(*(event(type, 200, k=1) for type in "ab" * 200), event("noise", 202))
        finder(service.ledger)
        assert service.ledger.progress.suspended_at == {"pair": 100 * SECOND}


def test_short_revisions_do_not_make_room_for_another_long_one(monkeypatch):
    monkeypatch.setattr(pacing.time, "monotonic", lambda: now)
    now = 0
    allowance = pacing.Allowance()
    for began, now in [(0, 7), (7.1, 7.2)]:
        allowance.spend(pacing.Effort(began, repeating=now - began, events=int(1e6 * (now - began))))
    now = 10
    assert allowance.left() < 0
    assert not allowance.pays(old=7_000_000, new=100_000)
    assert allowance.pays(old=20_000, new=100_000)


def test_steady_lateness_replays_little_more_than_it_reaches_back(tmp_path, monkeypatch):
    with closing(Direct(tmp_path, SimpleNamespace(text=UNANSWERED, tables={}, step=0))) as service:
        read = []
        monkeypatch.setattr(
            LogEntry, "batch", lambda *given, batch=LogEntry.batch: read.append(1) or batch(*given)
        )
        # Work is counted in entries read: a checkpoint costs one, and is not otherwise due.
        monkeypatch.setattr(pacing.time, "thread_time", lambda: len(read) * pacing._LEAST_COST)
        for time in range(100, 10_000, 100):
            before = len(read)
            service.post(event("ask", time, k=time), event("reply", time - 250, k=0))
            revision.revise(service.ledger)
            assert len(read) - before < 12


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
