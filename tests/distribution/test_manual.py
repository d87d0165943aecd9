"""The README's commands work, and every link of the manual leads somewhere."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import chronicle

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text(encoding="utf-8")
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("samples/*.md")])


@pytest.mark.parametrize("line", re.findall(r"^chronicle (\w+ samples.*)", README, re.MULTILINE))
def test_a_command_of_the_readme(line):
    command = [sys.executable, "-m", "chronicle.cli", *shlex.split(line)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert ("passed" if line.startswith("test") else "too_hot") in done.stdout


def test_the_rules_of_the_readme_are_served_and_its_events_raise_and_clear_the_alarm():
    sample = (ROOT / "samples/plant/alarms.crs").read_text(encoding="utf-8")
    assert re.findall(r"```\n(chronicle .*?)\n}", README, re.DOTALL)[0] in sample
    assert re.findall(r"```\n(state .*?)```", README, re.DOTALL)[0] in sample
    hot, cool = map(json.loads, re.findall(r"-d '(.*)'", README))
    [alarm] = chronicle.recognize(chronicle.compile(sample), [hot | {"time": 0}, cool | {"time": 12}])
    assert (alarm.name, alarm.start, alarm.end) == ("too_hot", 5, 12)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
