import json

import pytest
from typer.testing import CliRunner

import chronicle
from chronicle.cli import application

RULES = """
chronicle answered[?k] { event(ask[key=?k], T0)  event(reply[key=?k], T1)  T1 - T0 in [0, 10] }
chronicle ignored[?k] { event(ask[key=?k], T)  noevent(reply[key=?k], (T, T + 10)) }
"""
EVENTS = "time,type,key,p\n1,ask,x,0.9\n5,reply,x,0.6\n20,ask,y,\n"
SMOKE = "state fire { initiated { event(smoke, T) }  terminated { event(clear, T) } }"
READINGS = [("smoke", 0.4), ("smoke", 0.4), ("smoke", 0.5), ("clear", 0.25), ("clear", 0.5)]
SMOKY = [{"type": type, "time": at, "p": p} for at, (type, p) in enumerate(READINGS)]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*options, rules=RULES, events=EVENTS):
        (tmp_path / "rules.crs").write_text(rules)
        (tmp_path / "events.csv").write_text(events)
        return CliRunner().invoke(
            application(["run"]), ["run", "rules.crs", "events.csv", "--until=oo", *options]
        )

    return run


def probabilities(result):
    return [(one["chronicle"], one["probability"]) for one in map(json.loads, result.stdout.splitlines())]


def test_run_adds_probabilities_and_hides_the_improbable(run):
    assert probabilities(run("--probability-field=p")) == [("answered", 0.54), ("ignored", 1)]
    assert probabilities(run("--probability-field=p", "--threshold=0.36"))[1] == ("ignored", 0.36)
    assert 'answered,5,1,5,"[""x""]",0.54,x' in run("--probability-field=p", "--format=csv").stdout
    assert "probability=0.54" in run("--probability-field=p", "--format=table").stdout
    assert "probability" not in run().stdout


@pytest.mark.parametrize("options", [["--threshold=0.3"], ["--probability-field=p", "--threshold=30"]])
def test_a_wrong_threshold_is_a_wrong_call(run, options):
    assert run(*options).exit_code == 2


def test_a_field_that_no_event_has_is_named(run):
    assert "has the field 'prob', so all were taken as certain" in run("--probability-field=prob").stderr
    with pytest.warns(UserWarning, match="has the field 'prob'"):
        chronicle.recognize(chronicle.compile(SMOKE), SMOKY, probability_field="prob")


@pytest.mark.parametrize("bad", ["90", "-0.1", "high", "true", "60%"])
def test_a_bad_probability_is_named(run, bad):
    events = EVENTS.replace("0.6", bad)
    fault = run("--probability-field=p", events=events).exception
    assert "the 'reply' event at time 5: 'p' is a probability from 0 to 1, not" in str(fault)
    skipped = run("--probability-field=p", "--skip-bad", events=events)
    assert probabilities(skipped) == [("ignored", 0.9), ("ignored", 1)]
    assert "is no probability: 1" in skipped.stderr


@pytest.mark.parametrize(
    ("body", "name"),
    [
        ("event(a, T)  merge 5", "`merge`"),
        ("event(a, T)  avg(?x, b[?x], (T - 5, T)) > 1", "`avg`"),
        ("event(a, T)  noevent(b, (T, U))  U - T in [1, 5]", "the movable time point U"),
        ("event(fire, (S, E))", "an interval of the state 'fire'"),
    ],
)
def test_what_cannot_be_exact_is_refused_by_name(body, name):
    rules = chronicle.compile(f"{SMOKE}\nchronicle c {{ {body} }}")
    with pytest.raises(chronicle.RuleError) as refusal:
        chronicle.Recognizer(rules, probability_field="p")
    assert [(one.line, one.message.startswith(name)) for one in refusal.value.diagnostics] == [(2, True)]


def test_initiations_raise_a_state_and_terminations_lower_it():
    rules = chronicle.compile(SMOKE)
    timeline = chronicle.state_probabilities(rules, SMOKY, "p")
    assert [one["probability"] for one in timeline] == [0.4, 0.64, 0.82, 0.615, 0.3075]
    (interval,) = chronicle.recognize(rules, SMOKY, probability_field="p")
    assert (interval.start, interval.end, interval["probability"]) == (1, 4, 0.82)


def test_a_refused_batch_changes_nothing():
    recognizer = chronicle.Recognizer(chronicle.compile(RULES), probability_field="odds.p", id_field="id")
    ask = {"type": "ask", "time": 1, "key": "x", "id": 1, "odds": {"p": 0.8}}
    reply = {"type": "reply", "time": 2, "key": "x", "id": 2}
    with pytest.raises(chronicle.EventError):
        recognizer.feed([ask, reply | {"odds": {"p": [1]}}])
    assert [one.probability for one in recognizer.feed([ask, reply])] == [0.8]
