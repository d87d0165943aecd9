import json
import re
import shlex
import shutil
import sys
from contextlib import chdir
from pathlib import Path

import pytest
from typer.testing import CliRunner

from chronicle.cli import application
from tests.forecast.test_model import REPLY, requests

ROOT = Path(__file__).parents[2]
TRAINED = ["--train=history.jsonl", "--within=1min"]


def write_inputs():
    Path("rules.crs").write_text(f"{REPLY}\nchronicle seen {{ event(ask, T) }}")
    for name, events in (("history", requests(200)), ("events", requests(40, seed=1))):
        Path(f"{name}.jsonl").write_text("\n".join(map(json.dumps, events)))


def run(*options):
    return CliRunner().invoke(application(["forecast"]), ["forecast", "rules.crs", "events.jsonl", *options])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_inputs()


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("training")):
        write_inputs()
        return run(*TRAINED, "--save-model=model.json"), Path("model.json").resolve()


@pytest.fixture
def trained(training, folder):
    """The run that saved `model.json`, of which this test gets a copy."""
    result, model = training
    assert result.exit_code == 0
    shutil.copy(model, "model.json")
    return result


def test_a_saved_model_gives_the_same_forecasts(trained):
    assert list(json.loads(trained.stdout.splitlines()[0])) == [
        "chronicle",
        "args",
        "time",
        "probability",
        "interval",
    ]
    assert "no forecast for 'seen': it never has an open instance" in trained.stderr
    assert run("--model=model.json").stdout == trained.stdout
    assert "posterior" in run("--model=model.json", "--plans").stdout
    assert "forecasts within 60" in str(run("--model=model.json", "--within=5").exception)
    assert "not a forecast model" in str(run("--model=rules.crs").exception)


def test_the_open_keys_are_listed_by_risk(trained):
    asks = [{"type": "ask", "time": time, "args": [key]} for time, key in enumerate(["old", "a", "b"])]
    asks[0]["time"] = -100
    Path("events.jsonl").write_text(
        "\n".join(map(json.dumps, [*asks, asks[1] | {"type": "reply", "time": 3}]))
    )

    def listed(*options):
        return [
            json.loads(line) for line in run("--model=model.json", "--open", *options).stdout.splitlines()
        ]

    waiting, answered = listed()
    assert [(one["args"], one["time"]) for one in (waiting, answered)] == [(["b"], 3), (["a"], 3)]
    assert answered["drivers"][0]["odds"] < 1 < waiting["drivers"][0]["odds"]
    assert [(one["args"], one["time"]) for one in listed("--now=30", "--limit=1")] == [(["b"], 30)]
    assert "not before the last event" in str(run("--model=model.json", "--open", "--now=1").exception)


def test_a_model_replaces_only_a_model(trained):
    events = Path("events.jsonl").rename("events.json").read_text()
    assert run(*TRAINED, "--save-model=events.json").exit_code == 2
    assert Path("events.json").read_text() == events
    Path("events.jsonl").write_text(events)
    assert run(*TRAINED, "--save-model=model.json").exit_code == 0


def test_tuning_and_evaluation_with_a_plot():
    result = run(*TRAINED, "--tune", "--trials=3", "--plot=calibration.svg", "--only=answered")
    assert result.stderr.startswith("note: tuned 'answered' to {\"order\":")
    assert json.loads(result.stdout).keys() >= {"model", "base_rate", "per_state"}
    assert "<svg" in Path("calibration.svg").read_text()


@pytest.mark.parametrize(
    "options",
    [
        [],
        TRAINED[:1],
        [*TRAINED, "--within=0"],
        [*TRAINED, "--plot=x.doc"],
        [*TRAINED, "--only=answerd"],
        [*TRAINED, "--now=5"],
        [*TRAINED, "--open", "--plans"],
    ],
)
def test_a_wrong_call_exits_with_2(options):
    assert run(*options).exit_code == 2


@pytest.mark.parametrize(
    ("library", "options"), [("lightgbm", []), ("optuna", ["--tune"]), ("matplotlib", ["--plot=a.png"])]
)
def test_a_missing_extra_is_named(monkeypatch, library, options):
    monkeypatch.setitem(sys.modules, library, None)
    assert f"needs {library}: in Chronicle's source folder, pip install '.[forecast]'" in str(
        run(*TRAINED, *options).exception
    )


@pytest.mark.parametrize("page", ["forecasts.md", "uncertainty.md"])
def test_the_examples_of_the_docs(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    examples = re.findall(
        r"^\$ chronicle (.*)\n((?:[^$`].*\n)+)", (ROOT / "docs" / page).read_text(), re.MULTILINE
    )
    assert examples
    for command, shown in examples:
        words = shlex.split(command)
        printed = CliRunner().invoke(application(words[:1]), words).stdout
        assert printed.startswith(shown.removesuffix("...\n"))
