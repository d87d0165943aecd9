"""Late and retracted events, on rules and streams of the reference's generator.

A few scenarios go through a real server. Many more drive the ledger itself, where a test can choose
the moments of checkpoints, revisions and crashes.
"""

import json
import random
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest

from chronicle.compiler import compile_files
from chronicle.events.decoder import Decoder
from chronicle.events.time import SECOND
from chronicle.service.core import history, intake, revision, rulebook
from chronicle.service.core.changes import change
from chronicle.service.core.ledger import Ledger
from chronicle.service.core.retention import Retention
from chronicle.service.settings import DAY, Settings
from chronicle.service.store import Folder
from chronicle.service.store.log import Entry
from tests.reference import generate

from .harness import THOROUGH, UNANSWERED, comparable, event, undisturbed


def time_of(record):
    return Decoder().time(record["time"])


def end_of(scenario):
    return time_of(scenario.events[-1]) + int(40 * scenario.step * SECOND)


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


class Direct:
    """The service without HTTP and without its thread."""

    def __init__(self, path, scenario):
        self.folder = Folder(path)
        self.store = self.folder.writing
        self.store._db.execute("PRAGMA synchronous = OFF")
        self.settings = Settings(
            path, clock="events", lateness=int(scenario.step * SECOND), retention=9999 * DAY
        )
        self.ledger = Ledger(self.store, self.settings)
        self.install(scenario)

    def install(self, scenario):
        tables = {("table", name): json.dumps(rows) for name, rows in scenario.tables.items()}
        change(self.ledger, {("rules", "rules.crs"): scenario.text, **tables}, backfill=False)

    def post(self, *events):
        plain = self.ledger.progress.next_seq % 3 > 0  # the log has two forms
        answer = intake.take(
            self.ledger, intake.Post(lambda _: intake.Content(list(events)), Decoder(), plain)
        )
        return json.loads(answer.body)["first_seq"]

    def shake(self, rng):
        """None of this may change a result."""
        self.ledger.allowance.left = lambda: rng.choice([-1, 1])
        if rng.random() < 0.3:
            revision.revise(self.ledger)
        if rng.random() < 0.5:
            self.ledger.checkpoint(force=True)
        if rng.random() < 0.08:
            self.ledger.save()
            self.ledger = Ledger(self.store, self.settings)

    def finish(self, end):
        self.ledger.advance(end)
        revision.revise(self.ledger)
        rows = list(self.store.output.standing(0))
        assert len({id for id, *_ in rows}) == len(rows)
        return comparable(json.loads(record) for *_, record in rows)

    def close(self):
        self.folder.close()


@pytest.mark.parametrize("seed", range(50 * THOROUGH))
def test_results_are_what_they_would_have_been(tmp_path, monkeypatch, seed):
    scenario, rng = generate(seed), random.Random(seed)
    monkeypatch.setattr(revision, "WORTH_A_LEAP", 1)
    if not scenario.events:
        pytest.skip("no events")
    with (
        closing(Direct(tmp_path / "calm", scenario)) as calm,
        closing(Direct(tmp_path / "wild", scenario)) as wild,
    ):
        calm.post(*scenario.events)
        decoys = []
        for one, is_decoy in disturbed(scenario, rng):
            seq = wild.post(one)
            decoys += [seq] * is_decoy
            if decoys and rng.random() < 0.2:
                revision.retract(wild.ledger, decoys.pop(0))
            wild.shake(rng)
        for seq in decoys:
            revision.retract(wild.ledger, seq)
        assert wild.finish(end_of(scenario)) == calm.finish(end_of(scenario))
        assert [one.record() for one in history.events(wild.store)] == list(scenario.events)


@pytest.mark.parametrize("seed", range(20 * THOROUGH))
def test_a_revision_crosses_a_change_of_rules(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(revision, "WORTH_A_LEAP", 1)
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
def test_a_few_old_late_events_and_retractions(tmp_path, monkeypatch, seed):
    """Few and far apart, so that a revision leaps over what lies between."""
    monkeypatch.setattr(revision, "WORTH_A_LEAP", 1)
    scenario, rng = generate(seed), random.Random(seed)
    if len(scenario.events) < 4:
        pytest.skip("too few events")
    late = {time_of(one) for one in rng.sample(scenario.events, 2)}
    with (
        closing(Direct(tmp_path / "calm", scenario)) as calm,
        closing(Direct(tmp_path / "wild", scenario)) as wild,
    ):
        calm.post(*scenario.events)
        wild.ledger.checkpointer._thin = lambda _: None
        wild.ledger.allowance.left = lambda: -1
        doubled, decoys = rng.choice(scenario.events), []
        for one in [one for one in scenario.events if time_of(one) not in late]:
            wild.post(one)
            decoys += [wild.post(one)] if one is doubled else []
            wild.ledger.checkpoint(force=True)
        wild.post(*(one for one in scenario.events if time_of(one) in late))
        for seq in decoys:
            revision.retract(wild.ledger, seq)
        revision.revise(wild.ledger)
        assert wild.finish(end_of(scenario)) == calm.finish(end_of(scenario))


def test_a_revision_replays_only_until_the_difference_has_died_out(tmp_path, monkeypatch):
    monkeypatch.setattr(revision, "WORTH_A_LEAP", 1)
    with closing(
        Direct(tmp_path, SimpleNamespace(text=UNANSWERED + REMEMBERING, tables={}, step=0))
    ) as service:
        service.ledger.checkpointer._thin = lambda _: None
        for time in range(0, 10_000, 100):
            service.post(event("ask", time, k=time), event("up", time, k=time))
            service.ledger.checkpoint(force=True)
        read = []
        monkeypatch.setattr(Entry, "batch", lambda *given, batch=Entry.batch: read.append(1) or batch(*given))
        service.post(event("reply", 110, k=100), event("reply", 5010, k=5000))
        assert service.ledger.progress.debt is None
        assert len(read) < 10
        service.post(event("down", 250, k=200))  # this difference lasts
        assert len(read) > 90
        results = [json.loads(one) for one in service.finish(20_000 * SECOND)]
    alerts = {one["args"][0] for one in results if "chronicle" in one}
    assert alerts == set(range(0, 10_000, 100)) - {100, 5000}
    assert [(one["args"], one["end"]) for one in results if "state" in one and one["end"]] == [([200], 250)]


@pytest.mark.parametrize("seed", [11, 53, 82, 84, 117, 147, *range(1000, 1000 + 10 * THOROUGH)])
def test_restarting_rules_after_a_purge_changes_nothing(tmp_path, monkeypatch, seed):
    """A comment at the end makes some rules count as changed, though they mean the same."""

    def salted(files, *options, **named):
        rules, salt = (
            compile_files(files, *options, **named),
            files.get("rules.crs", "").partition("//salt")[2],
        )
        rng, changed = random.Random(salt), set()
        for rule in rules.ordered:
            if salt and (rng.random() < 0.6 or changed & set(rule.reads)):
                changed.add(rule)
                rule.fingerprint += salt
        return rules

    monkeypatch.setattr(rulebook, "compile_files", salted)
    scenario, rng = generate(seed), random.Random(seed)
    if not scenario.events:
        pytest.skip("no events")
    with (
        closing(Direct(tmp_path / "calm", scenario)) as calm,
        closing(Direct(tmp_path / "wild", scenario)) as wild,
    ):
        calm.post(*scenario.events)
        wild.settings = replace(wild.settings, retention=int(2 * scenario.step * SECOND), grace=0)
        wild.ledger.settings = wild.settings
        for number, one in enumerate(scenario.events):
            wild.post(one)
            wild.shake(rng)
            wild.ledger.checkpoint(force=True)
            Retention().purge(wild.ledger)
            if rng.random() < 0.15:
                change(wild.ledger, {("rules", "rules.crs"): f"{scenario.text}\n//salt{number}"})
        assert wild.finish(end_of(scenario)) == calm.finish(end_of(scenario))


REMEMBERING = """
state on[?k] { initiated { event(up[k=?k], T) } terminated { event(down[k=?k], T) } }
state flowing[?k] = on[?k] and pipe[k=?k].mode:open
chronicle blocked[?k] { event(push[k=?k], T) hold(valve[k=?k].position:shut, T) hold(on[?k]:true, T) }
chronicle forced[?k] { event(gate[k=?k].position:(shut, open), T) }
"""


def test_changed_rules_remember_what_purged_events_set(tmp_path):
    with closing(Direct(tmp_path, SimpleNamespace(text=REMEMBERING, tables={}, step=0))) as service:
        service.ledger.settings = replace(service.settings, retention=100 * SECOND, grace=0)
        service.post(event("up", 1, k=1), event("up", 1, k=2), event("pipe", 2, k=1, mode="open"))
        service.post(event("valve", 3, k=1, position="shut"), event("gate", 3, k=1, position="shut"))
        for one in (event("down", 200, k=2), event("tick", 400), event("tick", 600)):
            service.post(one)
            service.ledger.checkpoint(force=True)
        Retention().purge(service.ledger)
        assert [one.type for one in history.events(service.store)] == ["tick", "tick"]
        change(service.ledger, {("rules", "rules.crs"): REMEMBERING.replace("?k", "?key")})
        service.post(event("push", 700, k=1), event("gate", 710, k=1, position="open"))
        service.post(event("down", 720, k=1))
        results = map(json.loads, service.finish(800 * SECOND))
    ended = [
        (one.get("state") or one["chronicle"], *one["args"], one["start"], one["end"]) for one in results
    ]
    assert sorted(one for one in ended if one[-1]) == [
        ("blocked", 1, 700, 700),
        ("flowing", 1, 2, 720),
        ("forced", 1, 710, 710),
        ("on", 1, 1, 720),
        ("on", 2, 1, 200),
    ]


LINK = """
state link[?a, ?b]:on { initiated { event(up[a=?a, b=?b], T) } terminated { event(down[a=?a, b=?b], T) } }
chronicle used[?a, ?b, ?v] { event(use[a=?a, b=?b], T) hold(link[?a, ?b]:?v, T) ?v != false }
"""


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        ("T) } }", "T) } expires 1000 }", [[1, 2, "on"]]),
        ("T) } }", "T) } expires 50 }", []),
        (":on", ":working", []),
        ("link[?a, ?b]", "link[?b, ?a]", []),
    ],
)
def test_a_state_inherits_only_what_its_new_text_allows(tmp_path, old, new, found):
    with closing(Direct(tmp_path, SimpleNamespace(text=LINK, tables={}, step=0))) as service:
        service.ledger.settings = replace(service.settings, retention=100 * SECOND, grace=0)
        for one in (event("up", 1, a=1, b=2), event("tick", 400), event("tick", 600)):
            service.post(one)
            service.ledger.checkpoint(force=True)
        Retention().purge(service.ledger)
        change(service.ledger, {("rules", "rules.crs"): LINK.replace(old, new)})
        service.post(event("use", 700, a=1, b=2), event("use", 700, a=2, b=1))
        results = map(json.loads, service.finish(800 * SECOND))
    assert [one["args"] for one in results if "chronicle" in one] == found


IDLE = """
state silent[?k] = count(beat[k=?k], last 10) < 1
state open[?k] {
  initiated { event(gate[k=?k].position:(shut, open), T) }
  terminated { event(gate[k=?k].position:(open, shut), T) }
}
chronicle entered[?k] { event(push[k=?k], T) hold(open[?k]:true, T) hold(silent[?k]:true, T) }
"""


def test_an_edit_keeps_what_idle_keys_hold(tmp_path):
    with closing(Direct(tmp_path, SimpleNamespace(text=IDLE, tables={}, step=0))) as service:
        service.ledger.settings = replace(service.settings, retention=100 * SECOND, grace=0)
        service.post(event("beat", 1, k=1), event("gate", 2, k=1, position="shut"))
        for one in (event("tick", 200), event("tick", 400), event("gate", 600, k=1, position="open")):
            service.post(one)
            service.ledger.checkpoint(force=True)
        service.post(event("tick", 650))
        Retention().purge(service.ledger)
        assert [one.type for one in history.events(service.store)] == ["tick", "gate", "tick"]
        change(service.ledger, {("rules", "rules.crs"): IDLE.replace("push", "shove")})
        service.post(event("shove", 700, k=1), event("tick", 750))
        service.post(event("tick", 640))  # a revision does the change again
        results = map(json.loads, service.finish(800 * SECOND))
    assert [(one["args"], one["time"]) for one in results if "chronicle" in one] == [([1], 700)]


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
    server.clock(8 * 86400)
    assert "retention" in server.post("/events", json=event("reply", 20, k=1)).json()["detail"]
    assert server.delete("/events/1").status_code == 410
