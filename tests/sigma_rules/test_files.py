"""Folders, names, faults and the cache."""

import json
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import chronicle
from chronicle.cli import application
from chronicle.generate import generate

from .pack import correlation, found, load, reasons, rule, text

DOCS = Path(__file__).parents[2] / "docs"
LAUGHS = "a0: &a0 {k: v}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60))
FAULTS = [
    (text(rule("r", {"x|re": "a(?=b)"})), "RE2 cannot read"),
    (text(rule("r", {"x|expand": "%admins%"})), "placeholder %admins%"),
    (text(rule("r", {"x|wrong": 1})), "Unknown modifier"),
    (text(rule("r", {"x": {"y": 1}})), "Unsupported type"),
    (text(rule("r", {"x\ny": 1})), "control character"),
    (text(rule("r", logsource=None)), "needs a `logsource`"),
    (text(rule("r", detection={"s": {"x": 1}, "condition": "t"})), "'t', which it does not define"),
    (text(rule("r", detection={"s": {"x": 1}, "condition": "s | count() > 1"})), "pipe syntax"),
    (text(rule("r", detection={"s": {"x": 1}, "condition": "(" * 999 + "s" + ")" * 999})), "too deep"),
    (text(correlation("r", "temporal", ["absent"])), "no rules have the id or name 'absent'"),
    (text(correlation("r", "temporal", ["r"])), "reads itself"),
    (text(correlation("r", "event_count", ["good"], generate=True)), "`condition` needs"),
    (text(correlation("r", "temporal", ["good"], generate=True, timespan="999999d")), "584 years"),
    (text(rule("r")) + "title: again\n", "Duplicate key"),
    (text(rule("r")) + "x: [\n", "bad YAML"),
    (text(rule("r")) + "x: !!python/object/apply:os.getcwd []\n", "bad YAML"),
    (text(rule("r")) + "x: &x [*x]\n", "holds itself"),
    (text(rule("r")) + "x: " + "[" * 100_000, "nesting depth"),
    (text(rule("r")) + "x: " + "[" * 60 + "]" * 60, "nested more than"),
    (text(rule("r")) + LAUGHS, "written out"),
    (text(rule("r")) + "x: \udce9\n", "not UTF-8"),
]


@pytest.mark.parametrize(("written", "reason"), FAULTS, ids=[reason for _, reason in FAULTS])
def test_a_bad_rule_is_named_and_the_others_load(tmp_path, written, reason):
    (tmp_path / "good.yml").write_text(text(rule("good")))
    (tmp_path / "bad.yml").write_text(written, errors="surrogateescape")
    rules = chronicle.load(tmp_path)
    [warning] = rules.warnings
    assert (rules.names, Path(warning.file).name) == (["good"], "bad.yml")
    assert reason in warning.message
    with pytest.raises(chronicle.RuleError):
        chronicle.load(tmp_path / "bad.yml")


def test_a_skipped_correlation_does_not_silence_its_rules(tmp_path):
    broken = correlation("r", "temporal", ["a", "b"])
    rules = load(tmp_path, rule("a"), rule("b", {"x|wrong": 1}), broken)
    assert rules.names == ["a"]
    assert "'r' is skipped: it reads 'b': Unknown modifier" in reasons(rules)[1]


def test_a_mixed_folder(tmp_path):
    def titled(title, id):
        return rule("a", name=None, id=id) | {"title": title}

    (tmp_path / "a.yml").write_text(text(titled("Odd thing", "1"), titled("Log", "3"), titled("Ours", "4")))
    (tmp_path / "b.YAML").write_text(text(titled("odd-thing!", "2"), titled("7 up", "5")))
    (tmp_path / "compose.yml").write_text("services: {{ not even YAML")
    (tmp_path / "c.crs").write_text("chronicle ours { event(rule_7_up, T) }")
    rules = chronicle.load(tmp_path)
    assert reasons(rules) == []
    names = ["log_3", "odd_thing_1", "odd_thing_2", "ours", "ours_4", "rule_7_up"]
    assert found(rules, {"step": "a"}) == [(name, 0) for name in names]


def test_a_global_document_gives_its_parts_to_the_others(tmp_path):
    shared = {"action": "global", "logsource": {"category": "log"}, "detection": {"condition": "s"}}
    first = {"title": "a", "detection": {"s": {"x": 1}}}
    rules = load(tmp_path, shared, first, {"action": "repeat", "title": "b", "detection": {"s": {"y": 1}}})
    assert found(rules, {"x": 1}, {"x": 1, "y": 1}) == [("a", 0), ("a", 1), ("b", 1)]


def test_a_second_load_does_not_import_pysigma(tmp_path):
    load(tmp_path, rule("a"), rule("b", {"x|wrong": 1}))
    code = "import chronicle, sys; print(chronicle.load(sys.argv[1]), 'sigma.rule' in sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True)
    assert printed == "<Rules: a> False\n"


def test_a_damaged_cache_is_done_without(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "chronicle").mkdir()
    (tmp_path / "chronicle" / "sigma.db").write_text("damaged" * 100)
    assert load(tmp_path, rule("a")).names == ["a"]


def command(name, path):
    return CliRunner().invoke(application([name]), [name, str(path)], catch_exceptions=False)


def test_a_detection_can_be_planted(tmp_path):
    rules = load(tmp_path, rule("a", {"x|endswith": ".e?e", "x|contains|all": ["[1]", "b"], "y": 4625}))
    events = [json.loads(line) for line in command("generate", tmp_path).stdout.splitlines()]
    assert found(rules, *events)


def test_a_detection_that_also_reads_a_readers_events_can_be_planted(tmp_path):
    web = rule("a", {"cs-uri-stem|endswith": ".jsp"}, logsource={"category": "webserver"})
    rules = load(tmp_path, web, rule("b", {"answer": "x"}, logsource={"category": "dns"}))
    assert {name for name, _ in found(rules, *generate(rules, 2).events)} == {"a", "b"}


def test_the_sample_and_its_page():
    assert command("test", DOCS / "sigma" / "logins.yml").exit_code == 0
    printed = command("import", DOCS / "sigma").stdout
    assert chronicle.compile(printed).public_names == ["password_guessing", "encoded_powershell"]
    assert printed[printed.index("chronicle encoded_powershell") :] in (DOCS / "sigma.md").read_text()


def test_a_damaged_rule_runs_or_is_skipped_and_costs_no_other(tmp_path):
    rng, words = random.Random(1), re.split(r"(\w+)", (DOCS / "sigma" / "logins.yml").read_text())
    splinters = [
        *words,
        "",
        "~",
        "[]",
        "{}",
        "0",
        "1.5",
        "'*'",
        "x|re",
        "'\"'",
        "&a",
        "*a",
        "!!set",
        "9" * 30,
    ]
    (tmp_path / "good.yml").write_text(text(rule("good")))
    for _ in range(15):
        damaged = list(words)
        for at in rng.sample(range(1, len(words), 2), 2):
            damaged[at] = rng.choice(splinters)
        (tmp_path / "damaged.yml").write_text("".join(damaged))
        assert found(chronicle.load(tmp_path), {"step": "good"}) == [("good", 0)], "".join(damaged)
