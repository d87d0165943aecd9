"""Runs the examples of the language's pages: each `crs` block with the `test` block that follows it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from chronicle.testing import parse_script, run_case

DOCS = Path(__file__).parents[2] / "docs"
PAGES = ["language.md", "expressions.md", "states.md", "idioms.md", "alarms.md", "calendars.md"]


def blocks(page):
    text = (DOCS / page).read_text(encoding="utf-8")
    fenced = re.finditer(r"^```(\w+)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    return [(found[1], found[2], text.count("\n", 0, found.start()) + 1) for found in fenced]


def examples():
    for page in PAGES:
        ours = [block for block in blocks(page) if block[0] in ("crs", "test")]
        for (first, rules, line), (second, test, _) in zip(ours[::2], ours[1::2], strict=True):
            assert (first, second) == ("crs", "test"), f"{page}:{line}"
            yield pytest.param(rules, test, id=f"{page}:{line}")


def check(script, path):
    for case in parse_script(script, path):
        outcome = run_case(case)
        assert outcome.status == "passed", outcome.report


@pytest.mark.parametrize(("rules", "test"), list(examples()))
def test_example(rules, test, tmp_path):
    (tmp_path / "example.crs").write_text(rules, encoding="utf-8")
    check(f"warnings none\ntest example\n{test}", tmp_path / "example.test")


def test_the_page_on_testing(tmp_path):
    rules, test, console, *others = [text for _, text, _ in blocks("testing.md")]
    (tmp_path / "fridge.crs").write_text(rules)
    (tmp_path / "fridge.test").write_text(test)
    command, _, printed = console.partition("\n")
    call = [sys.executable, "-m", "chronicle.cli", *command.split()[2:]]
    done = subprocess.run(call, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, printed)
    assert others
    for script in others:
        check(script, tmp_path / "other.test")
