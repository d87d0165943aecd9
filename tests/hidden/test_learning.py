"""Learnt weights, and the commands."""

import json
import random
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import chronicle
from chronicle.cli import application
from chronicle.hidden.learning import learn_weights
from tests.cli.test_run import COMMAND

from .worlds import STEP, Case

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("seed", range(60, 66))
def test_the_weights_maximise_the_likelihood_that_enumeration_gives(seed):
    case, dice = Case(seed, forgetful=False), random.Random(seed)
    case.formulas = [(0.5, formula) for _, formula in case.formulas]
    labelled = {one: dice.randrange(2) for one in case.unknowns(case.last) if one[1].name == "a"}
    labelled[0, case.atoms[0], "p0"] = 1
    labels = [
        {"state": "a", "who": who, "value": atom.values[1], "start": step * STEP, "end": (step + 1) * STEP}
        for (step, atom, who), value in labelled.items()
        if value
    ]
    text = learn_weights(chronicle.compile(case.text), case.events, labels).text
    learnt = np.array([float(one) for one in re.findall(r"weight (\S+)", text)])

    def objective(weights):
        case.formulas = [
            (weight, formula) for weight, (_, formula) in zip(weights, case.formulas, strict=True)
        ]
        worlds, logs = case.enumerated(case.last)
        fits = np.all([worlds[one] == value for one, value in labelled.items()], axis=0)
        return np.logaddexp.reduce(logs[fits]) - np.logaddexp.reduce(logs) - weights @ weights / 18

    assert objective(learnt) > max(
        objective(learnt + sign * move) for move in np.eye(6) / 20 for sign in (1, -1)
    )


def test_weights_that_count_on_hindsight_give_way_to_those_that_fit_filtering():
    text = """model m {{ step 1  hidden bad[?k]  seen strong[?k] = strong[k=?k]  seen weak[?k] = weak[k=?k]
      weight {} : bad[?k]  weight {} : bad[?k] <-> previous bad[?k]
      weight {} : strong[?k] -> bad[?k]  weight {} : weak[?k] -> bad[?k] }}"""
    events = [{"type": "weak", "k": key, "time": 0} for key in range(40)] + [{"type": "other", "time": 15}]
    events += [{"type": "strong", "k": key, "time": 0} for key in range(0, 40, 2)]
    labels = [{"state": "bad", "k": key, "start": 0, "end": 5} for key in range(0, 40, 2)]
    learnt = learn_weights(chronicle.compile(text.format(-0.5, 4, 3, 2)), events, labels)
    weights = np.array([float(one) for one in re.findall(r"weight (\S+)", learnt.text)])

    def objective(tried):
        records = chronicle.infer(chronicle.compile(text.format(*tried.round(4))), events)
        wrong = [abs((one["args"][0] % 2 == 0 and one["time"] < 5) - one["probability"]) for one in records]
        return np.log1p(-np.array(wrong)).sum() - tried @ tried / 18

    assert learnt.scores[0]["f1"] == 1
    assert objective(weights) > max(objective(weights + move) for move in [*np.eye(4) / 20, *np.eye(4) / -20])


def test_the_command_learns_which_block_to_trust(tmp_path):
    dice, events, labels = random.Random(1), [], []
    for key in range(16):
        start = dice.randrange(3, 12)
        times = {"alarm": start, "clear": start + 6, "rumour": dice.randrange(20), "other": 25}
        events += [{"type": type, "time": time, "k": key} for type, time in times.items()]
        labels.append({"state": "on", "k": key, "start": start, "end": start + 6})
    rules = """state on[?k] { step 1  // kept
      initiated weight 0 { event(alarm[k=?k], T) }  initiated weight 2 { event(rumour[k=?k], T) }
      terminated weight 0 { event(clear[k=?k], T) } }"""
    paths = [tmp_path / name for name in ("rules.crs", "events.json", "labels.json")]
    for path, text in zip(paths, (rules, json.dumps(events), json.dumps(labels)), strict=True):
        path.write_text(text)
    done = CliRunner().invoke(
        application(["learn"]), ["learn", "--weights", *map(str, paths[:2]), "--labels", str(paths[2])]
    )
    alarm, rumour, clear = map(float, re.findall(r"weight (\S+)", done.stdout))
    assert rumour < 0 < 2 < min(alarm, clear)
    assert "// kept" in done.stdout
    assert "on 4 keys held out: F1 1.000" in done.stderr


def test_the_commands_of_the_page_print_what_it_shows(monkeypatch):
    monkeypatch.chdir(ROOT)
    page = (ROOT / "docs" / "hidden.md").read_text(encoding="utf-8")
    sessions = re.findall(r"^\$ chronicle (.*)\n((?:[^$`\n].*\n|\n)*)", page, re.MULTILINE)
    assert len(sessions) > 3
    for command, shown in sessions:
        words = shlex.split(command)
        # `run` starts without NumPy, and must still find it.
        is_apart = words[0] == "run"
        done = (
            subprocess.run([*COMMAND, *words], capture_output=True, text=True)
            if is_apart
            else CliRunner().invoke(application(words[:1]), words)
        )
        assert all(part.strip() in done.stdout for part in shown.split("...")), done.stdout
