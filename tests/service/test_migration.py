"""Changing rules, or the store's format, once the events that set states and attributes have been purged."""

import gzip
import json
import os
import random
import signal
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from chronicle.compiler import compile_files
from chronicle.events.time import SECOND
from chronicle.service.core import history, rulebook
from chronicle.service.core.changes import change
from chronicle.service.store import database
from tests.reference import generate

from .direct import REMEMBERING, Direct, beside_a_calm_one, deployment
from .harness import BRIEF_RETENTION, THOROUGH, event


@pytest.mark.parametrize(
    "seed", [11, 53, 82, 84, 117, 147, 1189, 1291, 1521, 1692, *range(1000, 1000 + 10 * THOROUGH)]
)
def test_restarting_rules_after_a_purge_changes_nothing(tmp_path, monkeypatch, seed):
    """A comment at the end makes some rules count as changed, though they mean the same."""

    def salted(files, unit, tables, earlier, **named):
        rules, salt = (
            compile_files(files, unit, tables, **named),
            files.get("rules.crs", "").partition("//salt")[2],
        )
        rng, changed = random.Random(salt), set()
        for rule in rules.ordered:
            if salt and (rng.random() < 0.6 or changed & set(rule.reads)):
                changed.add(rule)
                rule.fingerprint += salt
        return rules

    monkeypatch.setattr(rulebook, "compiled", salted)
    scenario, rng = generate(seed), random.Random(seed)
    if not scenario.events:
        pytest.skip("no events")
    with beside_a_calm_one(tmp_path, scenario, **deployment(seed)) as wild:
        wild.settings = replace(wild.settings, retention=int(2 * scenario.step * SECOND))
        wild.ledger.settings = wild.settings
        edits = None
        for number, one in enumerate(scenario.events):
            wild.post(one)
            wild.shake(rng)
            wild.ledger.checkpoint()
            wild.purge()
            if not edits and rng.random() < 0.2:
                edits = {("rules", "rules.crs"): f"{scenario.text}\n//salt{number}"}
            if edits and rng.random() < 0.5:
                wild.read_ahead(edits, rng)
            elif edits:
                wild.change(edits)
                edits = None


def test_changed_rules_remember_what_purged_events_set(tmp_path):
    with closing(Direct(tmp_path, SimpleNamespace(text=REMEMBERING, tables={}, step=0))) as service:
        service.ledger.settings = replace(service.settings, retention=100 * SECOND)
        service.post(event("up", 1, k=1), event("up", 1, k=2), event("pipe", 2, k=1, mode="open"))
        service.post(event("valve", 3, k=1, position="shut"), event("gate", 3, k=1, position="shut"))
        for one in (event("down", 200, k=2), event("tick", 400), event("tick", 600)):
            service.post(one)
            service.ledger.checkpoint()
        service.purge()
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
        service.ledger.settings = replace(service.settings, retention=100 * SECOND)
        for one in (event("up", 1, a=1, b=2), event("tick", 400), event("tick", 600)):
            service.post(one)
            service.ledger.checkpoint()
        service.purge()
        change(service.ledger, {("rules", "rules.crs"): LINK.replace(old, new)})
        service.post(event("use", 700, a=1, b=2), event("use", 700, a=2, b=1))
        results = map(json.loads, service.finish(800 * SECOND))
    assert [one["args"] for one in results if "chronicle" in one] == found


HOT = "const HIGH = 90  state hot[?k] = "
TOO_HOT = "temp[k=?k].c > HIGH"


@pytest.mark.parametrize(
    ("formula", "old", "new", "is_raised"),
    [
        (f"{TOO_HOT} for 5", "90", "100", False),
        ("temp[k=?k].c > 100 for 5", "100", "80", True),
        (f"{TOO_HOT} until temp[k=?k].c < HIGH - 10", "90", "110", False),
        (f"lookup(known[k=?k]) and {TOO_HOT} + fan[k=?k].c", "90", "100", False),
        ("fan[k=?k].c > 1 until fan[k=?k].c < 0", "< 0", "< 0 meta {}", True),
    ],
)
def test_an_edited_alarm_is_judged_by_its_new_limits(tmp_path, formula, old, new, is_raised):
    text, tables = HOT + formula, {"known": [{"k": 1}]}
    with closing(Direct(tmp_path, SimpleNamespace(text=text, tables=tables, step=0))) as service:
        service.ledger.settings = replace(service.settings, retention=100 * SECOND)
        service.post(event("temp", 1, k=1, c=95), event("fan", 1, k=1, c=2), event("fan", 2, k=1, c=0))
        for one in (event("tick", 400), event("tick", 600)):
            service.post(one)
            service.ledger.checkpoint()
        service.purge()
        change(service.ledger, {("rules", "rules.crs"): text.replace(old, new)})
        ends = [one["end"] for one in map(json.loads, service.finish(800 * SECOND))]
    assert (ends == [None]) == is_raised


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
        service.ledger.settings = replace(service.settings, retention=100 * SECOND)
        service.post(event("beat", 1, k=1), event("gate", 2, k=1, position="shut"))
        for one in (event("tick", 200), event("tick", 400), event("gate", 600, k=1, position="open")):
            service.post(one)
            service.ledger.checkpoint()
        service.post(event("tick", 650))
        service.purge()
        assert [one.type for one in history.events(service.store)] == ["tick", "gate", "tick"]
        change(service.ledger, {("rules", "rules.crs"): IDLE.replace("push", "shove")})
        service.post(event("shove", 700, k=1), event("tick", 750))
        service.post(event("tick", 640))  # a revision does the change again
        results = map(json.loads, service.finish(800 * SECOND))
    assert [(one["args"], one["time"]) for one in results if "chronicle" in one] == [([1], 700)]


# Written by Chronicle 0.1.0 with BRIEF_RETENTION and the rules REMEMBERING, PAIR and UNANSWERED.
# - Purged, and so known only to a checkpoint: keys 1 and 2 are up, and 1 has its pipe open and its valve and gate shut.
# - At 610, REMEMBERING's variables were renamed. In a second edit, UNANSWERED's window became 40.
# - Then one pair was made by a late event, and another undone by retracting its `a`.
# - At 640, "open" had an `a` and an `ask`, and "met" an `ask`. Then the service was killed.
PURGED_FORMAT_2 = Path(__file__).with_name("format-2-purged.db.gz")
GOING_ON = [
    event("b", 642, k="open"),
    event("b", 642, k="retracted"),
    event("reply", 643, k="met"),
    event("push", 650, k=1),
    event("gate", 660, k=1, position="open"),
    event("down", 670, k=1),
]
# What 0.1.0 had announced, and what it announces when given GOING_ON.
ANNOUNCED_BEFORE = [
    ("started", "on", [1], "dedca5639f298edb98a65abf"),
    ("started", "on", [2], "4ca6041ba1ea5c266d7d3383"),
    ("started", "flowing", [1], "56ab9d5490e58f3cf4f12bae"),
    ("recognized", "unanswered", ["past"], "7b44d4e4b79f491a0a628118"),
    ("recognized", "pair", ["retracted"], "e8f034566b75b211c55644ef"),
    ("recognized", "pair", ["late"], "655d90bff77fc4225b1a59b2"),
    ("retracted", "pair", ["retracted"], "e8f034566b75b211c55644ef"),
]
ANNOUNCED_AFTER = [
    ("recognized", "pair", ["open"], "d292a53a478d42f9bce22913"),
    ("recognized", "blocked", [1], "c3fc8589b7e247c2aedfe0d2"),
    ("recognized", "forced", [1], "74c7f6fefd737198d358c500"),
    ("ended", "on", [1], "20964ad50940b8d97cb20a6f"),
    ("ended", "flowing", [1], "fedd308c122f9fbe2215cd3d"),
    ("recognized", "unanswered", ["open"], "f551f9c4be2b3d7ba1785f52"),
]

# `chronicle`, which gets SIGKILL as it begins a statement that has the words in KILL_AT.
DOOMED = """
import os, signal
from chronicle.cli import main
from chronicle.service.store import database

def trace(statement):
    if os.environ["KILL_AT"] in statement:
        os.kill(os.getpid(), signal.SIGKILL)

def connect(path, *, write=False, connect=database.connect):
    db = connect(path, write=write)
    if write:
        db.execute("PRAGMA cache_size = 1")  # so that uncommitted pages reach the disk, as in a large store
        db.set_trace_callback(trace)
    return db

database.connect = connect
main()
"""


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
@pytest.mark.parametrize(
    ("workers", "moments"),
    [
        pytest.param(1, [], id="never"),
        pytest.param(1, ["CREATE TABLE refused", "CREATE TABLE bases"], id="in each change of the schema"),
        pytest.param(2, ["INTO pages", "INTO bases", "UPDATE output", "COMMIT"], id="as the keys are stored"),
    ],
)
def test_a_store_of_format_2_opens_whole_after_kills_in_its_upgrade(serve, tmp_path, workers, moments):
    data, options = tmp_path / "data0", [*BRIEF_RETENTION, "--clock=events", f"--workers={workers}"]
    data.mkdir()
    (data / database.FILE).write_bytes(gzip.decompress(PURGED_FORMAT_2.read_bytes()))
    for moment in moments:
        doomed = subprocess.run(
            [sys.executable, "-c", DOOMED, "serve", "--data", data, "--port=0", *options],
            env={**os.environ, "KILL_AT": moment},
            capture_output=True,
            timeout=60,
        )
        assert (doomed.returncode, doomed.stdout) == (-signal.SIGKILL, b""), doomed.stderr

    def announced():
        return [
            (kind, one.get("state") or one["chronicle"], one["args"], one["id"])
            for _, kind, one in server.announcements()
        ]

    server = serve(*options)
    assert server.logged("upgrading the store")
    server.restart()
    assert announced() == ANNOUNCED_BEFORE
    server.send_events(*GOING_ON)
    server.clock(700)
    assert sorted(announced()) == sorted(ANNOUNCED_BEFORE + ANNOUNCED_AFTER)


def test_late_events_are_judged_by_the_chronicles_that_a_store_of_format_2_had_then(serve, tmp_path):
    (tmp_path / "data0").mkdir()
    (tmp_path / "data0" / database.FILE).write_bytes(gzip.decompress(PURGED_FORMAT_2.read_bytes()))
    server = serve(*BRIEF_RETENTION, "--clock=events")
    late = event("ask", 550, k="old"), event("push", 590, k=1), event("ask", 590, k="new")
    first = server.send_events(*late)["first_seq"]
    lasting = [("blocked", 1, 590), ("pair", "late", 625), ("unanswered", "new", 630)]
    assert server.found(since=500) == [("unanswered", "old", 580), *lasting]
    server.restart()
    server.ok("DELETE", f"/events/{first}")
    assert server.found(since=500) == lasting
