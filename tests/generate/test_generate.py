import json
import time

import pytest
from typer.testing import CliRunner

import chronicle
from chronicle.cli import application
from chronicle.generate import CannotGenerate, generate
from tests.service.harness import Server

PAIR = "chronicle c[?k] { event(a[k=?k], A) event(b[k=?k], B) B - A in [2, 10] }"
CONSTRUCTS = {
    "joins": "chronicle c[?u] { event(a[user=?u, ip=?i], A) event(b[user=?u, ip=?j], B) ?i != ?j B - A in ]0, 1ms] }",
    "conditions": """chronicle c[?k] { event(a[k=?k, n=?n, s=?s, ip=?ip, t=?t] where ?n in [-7, -5], A)
        ?s in {x, y} and not ?s = x  cidr(?ip, "10.1.0.0/16")  startswith(?t, "ab")
        event(b[k=?k, n=?m], B)  ?m < ?n  B - A in [1, 2] }""",
    "absences": """chronicle c[?k] { event(a[?k], A) event(b[?k, high], B) B - A in [1, 60]
        noevent(x[?k], (A, B)) noevent(a[?k], (after B, B + 90)) }""",
    "intervals": """chronicle c { event(a, (S1, E1)) event(b, (S2, E2))
        allen((S1, E1) overlaps (S2, E2)) end - start <= 20 }""",
    "neighbours": "chronicle c[?k] { event(a[k=?k], A) next(*[k=?k, type=?t], B, after A) ?t = b B - A <= 5 }",
    "counts": "chronicle c[?k] { event(a[k=?k], T) occurs(5, oo, a[k=?k], (T - 60, through T)) cooldown 1h }",
    "attributes": "chronicle c[?v] { event(v[?v]:(shut, open), T) hold(mode[?v]:auto, (T, T + 5)) }",
    "hierarchy": """chronicle inner[?k] { event(a[k=?k], A) noevent(b[k=?k], (A, A + 5)) }
        chronicle c[?k] { event(inner[?k], I) event(d[k=?k], D) D - I in [1, 3] }""",
    "states": """state on[?k] { initiated { event(up[k=?k], T) } terminated { event(down[k=?k], T) } }
        chronicle c[?k] { event(a[k=?k], T) hold(on[?k], T) }""",
    "alarms": """state hot[?k] = t[k=?k].v > 5 for 10 until t[k=?k].v < 2
        chronicle c[?k] { event(hot[?k]:(true, false), T) }""",
    "comparisons": """state over[?k] = t[k=?k].v > limit[k=?k].v and count(call[k=?k], last 60) > 2
        chronicle c[?k] { event(a[k=?k], T) hold(over[?k], T) }""",
    "working hours": """calendar office { hours "MON-FRI 09:00-17:00" }
        state slow[?k] = t[k=?k].status = open for 2h of office
        chronicle c[?k] { event(slow[?k]:(false, true), T) }""",
    "totals": """calendar office { hours "MON-FRI 09:00-17:00" }
        state slow[?k] = t[k=?k].status != waiting for 2h of office in total while t[k=?k].status != done
        chronicle c[?k] { event(slow[?k]:(false, true), T) }""",
    "last events": """chronicle c[?k] { event(a[k=?k], T) hold(t[k=?k].v > 5, T) length(?k) > 1
        max(?x, r[k=?k, v=?x], (last 3 events, T)) < 30 }""",
}


def command(*words):
    return CliRunner().invoke(application(["generate"]), ["generate", *map(str, words)])


@pytest.mark.parametrize("construct", CONSTRUCTS)
def test_labels_are_what_the_recognizer_finds_and_include_all_planted(construct):
    rules = chronicle.compile(CONSTRUCTS[construct])
    made = generate(rules, 12, keys=3, noise=0.5, only=["c"])
    found = {(one.time, *one.args) for one in chronicle.recognize(rules, made.events) if one.name == "c"}
    labelled, planted = ({tuple(one.values())[2:] for one in own} for own in (made.labels, made.planted))
    assert len(planted) == 12
    assert planted <= labelled == found


def test_a_seed_fixes_the_stream():
    rules = chronicle.compile(PAIR)
    assert generate(rules, 5, seed=1) == generate(rules, 5, seed=1) != generate(rules, 5, seed=2)


def test_near_misses_are_not_recognized_and_noise_has_its_share():
    rules = chronicle.compile(PAIR)
    quiet, noisy = (generate(rules, 50, near_misses=1, noise=noise) for noise in (0, 0.3))
    assert len(quiet.labels) == 50
    assert len(quiet.events) >= 150
    assert 1 - len(quiet.events) / len(noisy.events) == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize(
    ("body", "named"),
    [('event(cron["0 2 * * *"], T)', "cron"), ('event(a[t=?t], T) matches(?t, "^x+y$")', "matches")],
)
def test_what_cannot_be_planted_is_named(body, named):
    with pytest.raises(chronicle.RuleError, match=f"cannot plant .*`{named}`"):
        generate(chronicle.compile(f"chronicle c {{ {body} }}"))


def test_a_part_of_a_formula_that_cannot_be_planted_goes_by_its_rule():
    rules = "state many = count(door[?k]:open) > 2  chronicle c { event(many:(false, true), T) }"
    with pytest.raises(chronicle.RuleError, match="cannot plant this part of 'many'"):
        generate(chronicle.compile(rules))


@pytest.mark.parametrize("settings", [{"noise": 1}, {"count": 10**9}, {"only": ["d"]}])
def test_impossible_settings_are_refused(settings):
    with pytest.raises(CannotGenerate):
        generate(chronicle.compile(PAIR), **settings)


def test_the_command_writes_files_that_read_back(tmp_path):
    (rules := tmp_path / "c.crs").write_text(PAIR)
    events, labels = tmp_path / "events.csv", tmp_path / "labels.csv"
    assert (
        command(rules, "--count", 9, "--start", "2026-03-01", "-o", events, "--labels", labels).exit_code == 0
    )
    assert labels.read_text().startswith("chronicle,start,end,k\nc,2026-03-01T")
    assert len(chronicle.recognize(chronicle.load(rules), events)) == labels.read_text().count("\nc,") >= 9
    assert command(rules, "-o", rules).exit_code == 2


def test_a_service_gets_the_stream_at_the_chosen_rate(tmp_path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    (rules := tmp_path / "c.crs").write_text(CONSTRUCTS["absences"])
    server = Server(tmp_path / "data", rules)
    server.start()
    try:
        pauses, sleep = [], time.sleep
        monkeypatch.setattr(time, "sleep", lambda seconds: (pauses.append(seconds), sleep(seconds)))
        labels = tmp_path / "labels.jsonl"
        done = command(rules, "--count", 5, "--to", server.base_url, "--rate", 100, "--labels", labels)
        assert done.exit_code == 0
        assert len(pauses) >= int(done.stderr.split()[0]) / 5  # five events a request
        recognized = server.get("/recognitions").json()["recognitions"]
        assert {one["time"] for one in recognized} == {json.loads(line)["end"] for line in labels.open()}
    finally:
        server.close()
