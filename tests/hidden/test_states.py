"""Hidden atoms as states: in a run, in the service, in explanations and in rule tests."""

import json
import random
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import pytest

import chronicle
from chronicle.explain import explain
from chronicle.hidden import counts, courses
from chronicle.spark.layout import ShardLayout
from tests.cases.test_cases import cases_in, check
from tests.service.conftest import frequent_bases, serve  # noqa: F401
from tests.service.direct import beside_a_calm_one, deployment

from .worlds import STEP, Case

SAMPLES = Path(__file__).parents[2] / "docs" / "hidden"
FADING = """state on[?k] { step 1  threshold 0.4
  initiated weight 9 { event(up[k=?k], T) }  terminated weight 2 { event(down[k=?k], T) }  inertia on 5, off hard }"""


@pytest.mark.parametrize("case", cases_in(Path(__file__).parent))
def test_case(case):
    check(case)


def held(results, step, end):
    return {
        (time - step, one["state"], *one["args"], one["value"])
        for one in results
        for time in range(one["start"], min(end, one["end"] or end), step)
    }


def likely(records, threshold):
    return {
        (one["time"], one["hidden"], *one["args"], one["value"])
        for one in records
        if one["probability"] >= threshold
    }


@pytest.mark.parametrize("seed", range(100, 112))
def test_a_state_holds_after_each_step_that_reaches_the_threshold(seed):
    case = Case(seed, steps=12, people=3)
    case.seen = {(step * 4 // 3 * 2, *rest) for step, *rest in case.seen if step % 5 < 3}
    case.formulas, case.last = [(min(weight, 3), formula) for weight, formula in case.formulas], 34
    rules, end = chronicle.compile(case.text.replace("{\n", "{ threshold 0.513 ", 1)), 35 * STEP + 1
    results = chronicle.recognize(rules, [*case.events, {"type": "other", "time": 10_000}], until="oo")
    assert held(results, STEP, end) == likely(chronicle.infer(rules, case.events), 0.513)


@pytest.mark.filterwarnings("ignore:.*days from all the others")
def test_a_long_silence_ends_a_state_in_the_very_step():
    rules = chronicle.compile(FADING.replace("off hard", "off 12"))
    events = [{"type": "up", "k": 1, "time": 0}, {"type": "other", "time": 700}]
    [interval] = chronicle.recognize(rules, events, until="oo")
    assert 100 < interval["end"] < 700
    assert held([interval], 1, 701) == likely(chronicle.infer(rules, events), 0.4)
    far = [*events, {"type": "up", "k": 1, "time": 4 * 10**9}]
    assert [one["start"] for one in chronicle.recognize(rules, far, until="oo")] == [1, 4 * 10**9 + 1]


READER = " chronicle hit[?k] { event(push[k=?k], T) hold(on[?k], T) }"
TIED = """model m { step 2  forget 9  hidden all_on  hidden on[?k]  seen u[?k] = up[k=?k]  seen d[?k] = hold(low[?k])
  weight 1: on[?k] <-> previous on[?k]  weight 2: u[?k] -> on[?k]  weight 1: d[?k] -> not on[?k]  weight -0.3: on[?k]
  weight 0.6: all_on <-> on[?k]  weight 1: all_on <-> previous all_on }
  state low[?k] { initiated { event(down[k=?k], T) } expires 3 }"""
SERVED = {
    "weighted": FADING + READER,
    "independent": TIED.replace("all_on <->", "on[?k] or")
    .replace("previous all_on", "d[?k]")
    .replace("hidden all_on", "")
    + READER,
    "counted": TIED + READER,
    "sampled": TIED + READER,
    "plan": "plan p[?k] { within 9 noise 0.2 goal a = up[k=?k], more goal b = down[k=?k], more "
    "more = push[k=?k] | up[k=?k], more }",
}


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(SERVED)))
def test_restarts_and_late_events_change_nothing(kind, seed, tmp_path, monkeypatch):
    if kind == "sampled":
        monkeypatch.setattr(counts, "MOST_CELLS", 0)
        monkeypatch.setattr(courses, "MOST_EXACT", 8)
    dice = random.Random(seed)
    events = [
        {"type": dice.choice(["up", "up", "down", "push"]), "k": dice.choice("abc"), "time": time}
        for time in sorted(dice.sample(range(60), 24))
    ]
    scenario = SimpleNamespace(text=SERVED[kind], tables={}, step=1, events=events)
    shuffled = sorted(events, key=lambda one: one["time"] + (dice.random() < 0.2) * 12)
    with beside_a_calm_one(tmp_path, scenario, **deployment(seed + 1)) as wild:
        for at, event in enumerate(shuffled):
            wild.post(event)
            wild.shake(dice)
            if at == 12:
                wild.restart()
        assert wild.finish(100 * 10**9)


def test_the_service_answers_over_its_history(serve):  # noqa: F811
    rules, events = (SAMPLES / name for name in ("outbreak.crs", "outbreak.csv"))
    server = serve("--workers", "0", rules=rules.read_text())
    server.ok("POST", "/events", content=events.read_bytes(), headers={"content-type": "text/csv"})
    expected = chronicle.infer(chronicle.load(rules), events, hindsight=True)
    assert server.ok("GET", "/infer?hindsight=true")["records"] == expected
    assert server.ok("GET", "/infer?hindsight=true&arg=ann&since=2026-02-05")["records"] == [
        one for one in expected if one["args"] == ["ann"] and one["time"] > "2026-02-05"
    ]
    assert server.get("/infer?query=sick[zoe] at 2026-02-05").status_code == 422
    assert "epidemic" in json.dumps(server.ok("GET", "/states"))
    assert "log odds" in json.dumps(server.ok("GET", "/explain?chronicle=epidemic"))


def test_an_explanation_weighs_formulas_and_observations():
    rules = chronicle.load(SAMPLES / "takeover.crs")
    events = SAMPLES / "takeover.csv"
    [account] = explain(rules, events, "taken_over", where={"a": "ann"}).results
    shifts = defaultdict(
        str, {row.statement.split(" = ")[0].split(" :")[0]: row.detail for row in account.statements}
    )
    assert "was seen, which moved the log odds by +2.00" in shifts["seen abroad[?a]"]
    assert "was not seen, which moved the log odds by -2.00" in shifts["seen new_mail[?a]"]
    assert "by -0.50" in shifts["weight -0.5"]
    chance = next(one for one in chronicle.infer(rules, events) if one["probability"] > 0.5)["probability"]
    assert f"its probability was {chance:.3g}" in account.statements[0].detail
    assert "Not likely enough" in str(explain(rules, events, "taken_over", where={"a": "bob"}))
    assert "its probability was" in str(explain(rules, events, "risky_payout", where={"a": "bob"}))
    assert "buy(find(" in str(explain(chronicle.load(SAMPLES / "visit.crs"), SAMPLES / "visit.csv", "visit"))


def test_where_a_model_cannot_work_it_is_refused_by_name():
    rules = chronicle.compile(FADING)
    with pytest.raises(chronicle.RuleError, match="'on' cannot run on Spark"):
        ShardLayout(rules, 2)
    with pytest.raises(chronicle.RuleError, match="'on' cannot be computed exactly from uncertain events"):
        chronicle.recognize(rules, [{"type": "up", "k": 1, "time": 0}], probability_field="p")


def test_impossible_observations_are_told_of():
    rules = chronicle.compile("model m { step 1 hidden a seen x = x weight hard: not x or (a and not a) }")
    with pytest.warns(UserWarning, match="hard formulas of 'm' forbid what was seen in 1 step"):
        chronicle.recognize(rules, [{"type": "x", "time": 0}], until=5)


def test_rules_without_a_model_load_no_inference():
    script = """import sys, chronicle
chronicle.Recognizer(chronicle.compile("state s[?k] { initiated { event(a[k=?k], T) } }"))
print([name for name in sys.modules if name.startswith(("chronicle.hidden", "scipy"))])"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"
