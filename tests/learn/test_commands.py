import json
import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

import chronicle
from chronicle.cli import application
from chronicle.generate import generate
from chronicle.learn import Score, score
from chronicle.learn.drafts import Draft
from chronicle.learn.summaries import Summary, summaries_in

ROOT = Path(__file__).parents[2]
PING = chronicle.compile("chronicle c[?who] { event(ping[user=?who], T) }")
EVENTS = [
    {"type": "ping", "time": time, "user": user} for time, user in [(1, "a"), (2, "a"), (5, "a"), (5, "b")]
]


def label(start, end, user="a", **more):
    return {"chronicle": "c", "start": start, "end": end, "user": user} | more


def test_recognitions_and_episodes_are_counted_by_key_with_both_ends_inside():
    labels = [label(1, 2), label(2, 3), label(6, 9), label(1, 2, "b", note="not a key")]
    assert score(PING, EVENTS, labels) == {"c": Score(right=2, recognized=4, found=2, labelled=4)}


def test_each_name_is_scored_by_the_key_that_its_labels_have():
    rules = chronicle.compile(
        "chronicle c[?u] { event(a[user=?u], T) } chronicle d[?h] { event(b[?h], T) } chronicle e { event(x, T) }"
    )
    made = generate(rules, 5)
    assert {name: one.f1 for name, one in score(rules, made.events, made.labels).items()} == dict.fromkeys(
        "cde", 1
    )


def test_labels_that_no_rule_could_find_are_named():
    notes = []
    scores = score(PING, EVENTS, [label(1, 2), label(1, 2, "a\xa0"), label(50, 60)], note=notes.append)
    assert (scores["c"].found, scores["c"].labelled) == (1, 3)
    assert notes == [
        "counted 1 label with a key that no event has, such as 'a\\xa0'",
        "counted 1 label outside the time of the events",
    ]


def test_labels_are_read_in_the_encoding_of_the_events(tmp_path):
    (labels := tmp_path / "labels.csv").write_text("chronicle;start;end;user\nc;0,5;1,5;Zoë\n", "cp1252")
    events = [{"type": "ping", "time": 1, "user": "Zoë"}]
    assert score(PING, events, labels, encoding="cp1252")["c"].f1 == 1


def test_a_misspelt_field_to_ignore_is_noted():
    (note,) = chronicle.learn.discover(EVENTS * 9, "user", ignore=["User", "usr"]).notes[:1]
    assert note.startswith("no event has the field 'usr' to ignore; did you mean user?")
    assert chronicle.learn.discover(EVENTS * 9, "user", ignore="usr").notes[0] == note


@pytest.mark.parametrize(("option", "message"), [("-o=x.csv.gz", ".jsonl"), ("--start=soon", "2026-01-31")])
def test_generate_refuses_what_it_cannot_write(tmp_path, monkeypatch, option, message):
    monkeypatch.chdir(tmp_path)
    words = ["generate", str(ROOT / "samples/plant/alarms.crs"), option]
    done = CliRunner().invoke(application(words[:1]), words)
    assert message in done.output + str(done.exception)
    assert not list(tmp_path.iterdir())


def test_a_state_is_scored_by_time():
    rules = chronicle.compile("state c[?u] { initiated { event(ping[user=?u], T) } expires 1 }")
    (held,) = score(rules, EVENTS, [label(2, 4)]).values()
    assert (held.precision, held.recall) == (0.5, 0.5)


@pytest.mark.parametrize(
    ("labels", "key", "message"),
    [
        ([label(3, 1)], "user", "label 1: it ends at 1, before"),
        ([label("soon", 1)], "user", "label 1: cannot read 'soon'"),
        ([label(1, 2)], "host", "no column 'host'"),
        ([label(1, 2, host="h")], "host", "no event has the key 'host'"),
        ([label(1, 2, "z")], "user", "no label has the key of an event"),
        ([label(1000, 2000)], "user", "no label lies in the time of the events"),
        ([label(1, 2, chronicle="two\nlines")], "user", "cannot be written in a rule"),
        ([], "user", "there are no labels"),
    ],
)
def test_labels_that_do_not_fit_get_a_reason(labels, key, message):
    with pytest.raises(chronicle.EventError, match=message):
        chronicle.learn.learn(EVENTS, labels, key)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"revise": "state c { initiated { event(ping, T) } }"}, "'c' is a state in the rules"),
        ({"revise": "chronicle c { event(ping, T) }", "states": True}, "'c' is a chronicle in the rules"),
    ],
)
def test_a_rule_that_its_labels_cannot_revise_gets_a_reason(options, message):
    with pytest.raises(chronicle.EventError, match=message):
        chronicle.learn.learn(EVENTS, [label(1, 2)], "user", **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"within": 0}, "more than 0"),
        ({"within": -1}, "more than 0"),
        ({"most": -1}, "starts at 1"),
        ({"support": 1}, "`support` at 2"),
        ({"time_unit": "week"}, "the time unit is one of"),
    ],
)
def test_a_wrong_option_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        chronicle.learn.discover(EVENTS, "user", **options)


def test_a_private_rule_is_neither_scored_nor_revised():
    text = "private chronicle c[?who] { event(ping[user=?who], T) }\n"
    with pytest.warns(UserWarning, match="'c' is private"):
        score(chronicle.compile(text), EVENTS, [label(1, 2)])
    revised = chronicle.learn.learn(EVENTS, [label(1, 2)], "user", revise=text)
    assert (revised.text, revised.scores) == (text, {})
    assert revised.notes == ["'c' is private and has no results, so it was kept as it is"]


def test_a_summary_keeps_any_character():
    summary = Summary("\u2028 \U000e0001", Draft(()))
    assert summary.line().isprintable()
    assert summaries_in(summary.line()) == [summary]


def test_the_manuals_commands_work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "samples").symlink_to(ROOT / "samples")
    page = (ROOT / "docs" / "learning.md").read_text()
    for line in re.search(r"```sh\n(chronicle generate.*?)```", page, re.DOTALL)[1].splitlines():
        words, _, file = line.removeprefix("chronicle ").partition(" > ")
        done = CliRunner().invoke(application(words.split()[:1]), shlex.split(words))
        assert done.exit_code == 0, done.output
        if file:
            Path(file).write_text(done.stdout)
    assert re.search(r"```crs\n(.*?)```", page, re.DOTALL)[1] in Path("learnt.crs").read_text()
    assert json.loads(done.stdout)["f1"] >= 0.95
