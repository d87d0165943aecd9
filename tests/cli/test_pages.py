"""The examples in docs/events.md, docs/formats.md and docs/command-line.md do what the pages say."""

import json
import re
import shlex
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest
from typer.testing import CliRunner

from chronicle.cli import application
from chronicle.events.decoder import Decoder
from chronicle.events.error import EventError
from chronicle.events.fields import TIME_FIELDS, TYPE_FIELDS
from chronicle.events.time import to_datetime
from chronicle.readers import Stream, read_records
from tests.cli.test_run import COMMAND

ROOT = Path(__file__).parents[2]
EVENTS = (ROOT / "docs" / "events.md").read_text(encoding="utf-8")
FORMATS = (ROOT / "docs" / "formats.md").read_text(encoding="utf-8")
COMMAND_LINE = (ROOT / "docs" / "command-line.md").read_text(encoding="utf-8")
AFTERNOON = datetime(2026, 3, 14, 13, 5, tzinfo=UTC)


def example(page, start):
    """The fenced example that begins with `start`."""
    return re.search(rf"```\w*\n({re.escape(start)}.*?)```", page, re.DOTALL)[1]


def spans(start, column=0):
    """The code spans in one cell of the row of a table that begins with `start`."""
    (row,) = [line for line in (EVENTS + FORMATS).splitlines() if line.startswith(f"| {start}")]
    return re.findall("`(.*?)`", row.split(" | ")[column])


def moment(text, **options):
    return to_datetime(Decoder(**options).time(text))


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(name, text):
        Path(name).write_text(text, encoding="utf-8")
        return name

    return save


def test_the_first_events_are_read(save):
    stream = Stream(save("events", example(EVENTS, '{"type"')), Decoder())
    move, login = stream.events()
    assert (move.type, move.time) == ("move", 215 * 10**9)
    assert to_datetime(login.time) == datetime(2026, 3, 1, 7, 0, 2, 500_000, UTC)


def test_the_fields_looked_for_are_those_listed():
    assert (tuple(spans("Time |", 1)), tuple(spans("Type |", 1))) == (TIME_FIELDS, TYPE_FIELDS)


def test_times_are_read_as_the_table_says():
    assert [Decoder().time(text) for text in spans("`215`")] == [215 * 10**9, 1773493500_250_000_000]
    assert [moment(text) for text in spans("`2026-03-14T")] == [AFTERNOON.replace(hour=12), *[AFTERNOON] * 2]
    assert {moment(text) for text in spans("`2026/03/14")} == {AFTERNOON}
    assert abs(moment(*spans("`46095"), time_format="excel") - AFTERNOON).total_seconds() < 0.1
    syslog = moment(*spans("`Dec 10"), time_format=spans("`Dec 10", 1)[-1].strip("'"))
    assert syslog == datetime(2000, 12, 10, 6, 55, 46, tzinfo=UTC)


@pytest.mark.parametrize("date", spans("`03/04"))
def test_another_date_shows_the_order_of_day_and_month(date):
    events = [{"type": "a", "time": time} for time in [date, *spans("`03/04", 1)]]
    assert to_datetime(Stream(events, Decoder()).earliest) == datetime(2026, 4, 3, tzinfo=UTC)
    with pytest.raises(EventError, match="may be"):
        Stream(events[:1], Decoder()).runs()


def test_the_trace_lines_are_read(save):
    assert read_records(save("trace", "\n".join(spans("CRS trace", 1)[:4]))) == [
        {"type": "qrs", "time": 16338, "args": ["normal"]},
        {"type": "unit_a", "time": 400, "start": 200},
        {"type": "login", "time": 12, "user": "ann"},
        {"type": "valve", "time": 3, "args": ["v1"], "value": "open"},
    ]


@pytest.mark.parametrize(
    ("row", "separator", "values"),
    [
        ("`12,5`", "\t", [12.5, 1234.5, 1234.5]),
        ("`1,234.5`", "\t", [1234.5, 1234567]),
        ("`1,234` ", ";", [1.234]),
        ("`1,234` ", "\t", ["1,234"]),
    ],
)
def test_commas_in_numbers_are_read_as_the_table_says(save, row, separator, values):
    text = "".join(f"{time}{separator}{cell}\n" for time, cell in [("time", "level"), *enumerate(spans(row))])
    assert [record["level"] for record in read_records(save("levels.csv", text))] == values


def test_the_sample_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    done = CliRunner().invoke(application(["run"]), shlex.split(example(COMMAND_LINE, "chronicle run"))[1:])
    assert done.exit_code == 0
    assert "overheated" in [json.loads(line).get("chronicle") for line in done.stdout.splitlines()]


def test_the_note_is_printed(save):
    rules = save("rules.crs", "chronicle seen[?u] {\n  event(login[usr=?u], T)\n}")
    events = save("events", example(EVENTS, '{"type"'))
    done = CliRunner().invoke(application(["run"]), ["run", rules, events])
    assert done.stderr == example(COMMAND_LINE, "note:")


def test_a_growing_file_is_followed(save):
    save("rules.crs", "chronicle seen { event(a, T) }")
    save("app.jsonl", '{"type": "a", "time": 1}\n{"type": "b", "time": 60}\n')
    first, second = map(shlex.split, example(COMMAND_LINE, "tail").split("|"))
    with (
        subprocess.Popen(first, stdout=subprocess.PIPE) as tail,
        subprocess.Popen([*COMMAND, *second[1:]], stdin=tail.stdout, stdout=subprocess.PIPE) as run,
    ):
        try:
            assert json.loads(run.stdout.readline())["time"] == 1
        finally:
            tail.terminate()
    assert run.returncode == 0


def command(line, **how):
    words = shlex.split(line)[1:]
    return CliRunner().invoke(application(words[:1]), words, **how)


def alerts(line):
    return [(one["chronicle"], *one["args"]) for one in map(json.loads, command(line).stdout.splitlines())]


@pytest.mark.parametrize("way", ["", " --follow"])
def test_a_first_alert_from_auth_log(save, way):
    save("guessing.crs", example(FORMATS, "private chronicle failure"))
    classic = example(FORMATS, "Dec 31")
    iso = re.sub(r"^Dec 31 (\S+)", r"2025-12-31T\1.000001+01:00", classic, flags=re.MULTILINE)
    iso = re.sub(r"^Jan  1 (\S+)", r"2026-01-01T\1.000001+01:00", iso, flags=re.MULTILINE)
    for text in [classic, iso.replace("sshd", "sshd-session")]:
        save("auth.log", text)
        assert alerts(example(FORMATS, "chronicle run guessing") + way) == [("guessing", "192.0.2.7")]


@pytest.mark.parametrize("way", ["", " --follow"])
def test_a_first_alert_from_a_wide_table(save, way):
    save("hot.crs", example(FORMATS, "chronicle hot"))
    save("plant.csv", example(FORMATS, "time,line"))
    assert alerts(example(FORMATS, "chronicle run hot") + way) == [("hot", "a", "outlet")]


def test_peek_prints_what_is_shown(save):
    save("auth.log", example(FORMATS, "Dec 31"))
    line, _, shown = example(COMMAND_LINE, "$ chronicle peek").partition("\n")
    assert command(line.removeprefix("$ ")).stdout == shown


def test_peek_helps_with_a_file_that_makes_no_event(save):
    done = command(f"chronicle peek {save('e.csv', 'logged;what\n1;a\x1b\n')}")
    assert done.stdout.splitlines() == [
        "e.csv: CSV",
        "",
        "first records:",
        '  {"logged": 1, "what": "a\\u001b"}',
    ]
    assert "--time-field" in str(done.exception)
    done = command(f"chronicle peek {save('e.csv', 'date,time,event\n2026-03-14,09:00:00,a\nx\n')}")
    assert "time: 'date' and 'time'\ntype: 'event'" in done.stdout
    assert "skipped 1 bad row" in done.stderr
