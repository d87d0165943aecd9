import csv
import gzip
import json
import subprocess
import sys
import time

import pytest
from typer.testing import CliRunner

from chronicle.cli import application

COMMAND = [sys.executable, "-P", "-m", "chronicle.cli"]
RULES = """
chronicle answered[?k] { event(ask[key=?k], T0) event(reply[key=?k], T1) T1 - T0 in [0, 10] }
chronicle ignored[?k] { event(ask[key=?k], T) noevent(reply[key=?k], (T, T + 30)) }
"""
EVENTS = "time,type,key\n5,reply,x\n1,ask,x\n2,ask,y\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "rules.crs").write_text(RULES)
    (tmp_path / "events.csv").write_text(EVENTS)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run(*options):
    return CliRunner().invoke(application(["run"]), ["run", "rules.crs", "events.csv", *options])


def process(*arguments, input=b""):
    done = subprocess.run([*COMMAND, *arguments], input=input, capture_output=True, timeout=60)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def test_results_go_to_standard_output_and_notes_to_standard_error():
    status, out, err = process("run", "rules.crs", "-", input=gzip.compress(EVENTS.encode()))
    assert status == 0
    assert json.loads(out) == {
        "chronicle": "answered",
        "args": ["x"],
        "bindings": {"k": "x"},
        "time": 5,
        "start": 1,
        "end": 5,
        "events": [{"time": 1, "type": "ask", "key": "x"}, {"time": 5, "type": "reply", "key": "x"}],
    }
    assert "ignored[k='y'] is pending until 32" in err


@pytest.mark.parametrize(
    ("options", "counts"),
    [
        ([], '{"answered": 1, "ignored": 0}'),
        (["--until", "oo", "--plan", "time"], '{"answered": 1, "ignored": 1}'),
        (["--until", "40", "--only", "ignored"], '{"ignored": 1}'),
        (["events.csv"], '{"answered": 4, "ignored": 0}'),
        (["--id-field", "key"], '{"answered": 0, "ignored": 0}'),
    ],
)
def test_count(options, counts):
    assert run("--count", *options).stdout == counts + "\n"


def test_tables_and_time_units(folder):
    (folder / "rules.crs").write_text(
        "chronicle c[?o] { event(ask[key=?k], T0) event(reply, T1) T1 - T0 in [0, 3ms] lookup(keys[key=?k, owner=?o]) }"
    )
    (folder / "keys.csv").write_text("key;owner\nx;ann\ny;007\n")
    assert json.loads(run("--table", "keys=keys.csv", "--time-unit", "ms").stdout)["args"] == ["007"]
    assert "--table keys=FILE" in str(run().exception)


def test_csv_holds_no_formula_and_a_table_no_control_code(folder):
    keys = ["=1+1", "@x", "+a", "-2+3", "-4", "\x1b[2J"]
    (folder / "events.csv").write_text("time,type,key\n" + "".join(f"1,ask,{key}\n" for key in keys))
    rows = list(csv.DictReader(run("--until", "oo", "--format", "csv").stdout.splitlines()))
    assert [row["k"] for row in rows] == ["'=1+1", "'@x", "'+a", "'-2+3", "-4", "\x1b[2J"]
    assert (rows[0]["chronicle"], rows[0]["time"]) == ("ignored", "31")
    table = run("--until", "oo", "--format", "table").stdout.splitlines()
    assert table[-1].split() == ["31", "ignored[\\x1b[2J]", "1"]


def test_a_state_is_printed_once_an_interval(folder):
    (folder / "rules.crs").write_text(
        "state open[?k] { initiated { event(ask[key=?k], T) } terminated { event(reply[key=?k], T) } }"
    )
    rows = csv.DictReader(run("--format", "csv").stdout.splitlines())
    assert [(row["state"], row["k"], row["start"], row["end"]) for row in rows] == [
        ("open", "x", "1", "5"),
        ("open", "y", "2", ""),
    ]
    assert "still holds" in run("--format", "table").stdout


def test_an_alarm_shows_its_meta_in_the_table_and_the_report(folder):
    (folder / "rules.crs").write_text(
        'state asked[?k] = count(ask[key=?k], last 2) > 0 meta { text = "{?k} asks" }'
    )
    assert "ended  text=x asks" in run("--format", "table", "--report", "run.html").stdout
    assert "x asks" in (page := (folder / "run.html").read_text())
    assert "<li>time=2, type=ask, key=y</li>" in page


def test_the_profile_counts_an_interval_that_still_holds(folder):
    (folder / "rules.crs").write_text("state asked[?k] { initiated { event(ask[key=?k], T) } }")
    [row] = [line for line in run("--profile").stderr.splitlines() if line.startswith("asked")]
    assert row.split()[-1] == "2"


def test_check_looks_through_the_parts_of_an_alarm(folder):
    (folder / "rules.crs").write_text("state on = a:on  state late = on for 90 until b:on")
    described = CliRunner().invoke(application(["check"]), ["check", "rules.crs"]).stdout
    assert "horizon 90, delay 0\n  reads on\n" in described
    assert "#" not in described


def test_skipped_rows_and_doubtful_cells_are_reported(folder):
    (folder / "events.csv").write_text(EVENTS + 'soon,ask,z\n9,ask,"4,5"\n')
    said = run("--skip-bad").stderr
    assert "skipped 1 bad row" in said
    assert "events.csv:5" in said
    assert "--decimal" in said


@pytest.mark.parametrize(
    "options", [["--only", "answerd"], ["--until", "soon"], ["--timezone", "Mars"], ["--table", "x"]]
)
def test_a_wrong_call_exits_2(options):
    assert run(*options).exit_code == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rules.crs", "none.csv"], "none.csv: error: No such file"),
        (["events.csv", "events.csv"], "events.csv:1:1: error"),
        (["rules.crs", "-", "--format", "csv"], "<stdin>:5: cannot read 'soon'"),
    ],
)
def test_a_fault_exits_1_with_its_place(arguments, message):
    status, out, err = process("run", *arguments, input=(EVENTS + "soon,ask,z\n").encode())
    assert (status, out) == (1, "")
    assert message in err
    assert "Traceback" not in err


def test_a_suspended_chronicle_is_a_fault(folder, monkeypatch):
    from chronicle.cli.run import EngineOptions
    from chronicle.engine import Budget

    monkeypatch.setattr(EngineOptions, "limits", lambda self: Budget(output=1))
    (folder / "events.csv").write_text("time,type,key\n" + "1,ask,x\n1,reply,x\n" * 300)
    assert "'answered' was suspended" in str(run("--count").exception)


def test_version_says_which_build():
    status, out, _ = process("--version")
    assert status == 0
    assert out.startswith("chronicle 0.")
    assert "compiled)" in out


def test_follow_answers_while_the_pipe_is_open_and_reports_late_lines():
    command = [*COMMAND, "run", "rules.crs", "-", "--follow"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as following:

        def answer_to(lines):
            following.stdin.write(lines)
            following.stdin.flush()
            return json.loads(following.stdout.readline())

        assert answer_to("time,type,KEY\n1,ask,x\n5,reply,x\n")["chronicle"] == "answered"
        assert answer_to("6,ask,y\n100,other,\n")["time"] == 36
        assert answer_to(f"7,ask,late\n{time.time() - 59},ask,z\n{time.time() - 24.5},other,\n")["args"] == [
            "z"
        ]
        out, err = following.communicate(timeout=60)
    assert (following.returncode, out) == (0, "")
    assert "<stdin>:6: late" in err
    assert "left out 1 late event" in err


@pytest.mark.parametrize(("last", "until"), [("Dec 31", "Jan  2"), ("Jan  1", "Jan  2")])
@pytest.mark.parametrize("options", [[], ["--follow"]])
def test_until_without_a_year_follows_the_last_event(folder, last, until, options):
    (folder / "events.csv").write_text(f"time,type,key\nDec 30 10:00,ask,x\n{last} 10:00,ask,y\n")
    result = run("--time-format", "%b %d %H:%M", "--until", f"{until} 00:00", "--count", *options)
    assert json.loads(result.stdout)["ignored"] == 2


def test_a_folder_of_events_is_refused_by_name(folder):
    (folder / "parts").mkdir()
    assert "parts: this is a folder" in str(run("parts").exception)


def test_the_year_gives_weekdays_and_the_length_of_february(folder):
    (folder / "events.csv").write_text("time,type,key\nFeb 28 23:59:58,ask,x\nMar  1 00:00:02,reply,x\n")
    options = "--time-format", "%b %d %H:%M:%S", "--count"
    assert "--year" in run(*options).stderr
    (folder / "rules.crs").write_text(RULES + "chronicle sunday { event(reply, T) weekday(T) = 7 }")
    assert "needs the year" in str(run(*options).exception)
    assert json.loads(run(*options, "--year", "2026").stdout) == {"answered": 1, "ignored": 0, "sunday": 1}


def test_a_plain_log_is_told_what_it_needs(folder):
    (folder / "events.csv").write_text("2026-12-29 00:00:20 WARN failed password for root\n" * 3)
    assert "plain log" in str(run().exception)


def test_quiet_drops_the_notes_and_nothing_else():
    plain, quiet = run(), run("--quiet")
    assert "pending" in plain.stderr
    assert (quiet.exit_code, quiet.stdout, quiet.stderr) == (0, plain.stdout, "")


@pytest.mark.parametrize("command", ["score", "learn", "forecast", "generate"])
def test_the_other_commands_that_print_notes_can_be_quiet(command, folder):
    (folder / "labels.csv").write_text("chronicle,start,end,key\nanswered,1,5,x\n")
    arguments = {
        "score": "rules.crs events.csv --labels labels.csv",
        "learn": "events.csv --key key",
        "forecast": "rules.crs events.csv --train events.csv --within 10",
        "generate": "rules.crs --count 1",
    }[command].split()
    app = application([command])
    plain, quiet = (CliRunner().invoke(app, [command, *arguments, *more]) for more in ([], ["--quiet"]))
    assert plain.stderr
    assert (quiet.exit_code, quiet.stdout, quiet.stderr) == (0, plain.stdout, "")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "At,start,key\n2026-03-14 10:00:00,2026-03-14 09:59:00,x\n"),
        ("a.jsonl", '{"At": "2026-03-14 10:00:00", "start": "2026-03-14 09:59:00", "key": "x"}\n'),
    ],
)
def test_a_file_can_have_options_of_its_own(folder, name, text):
    (folder / "events.csv").write_text("time,type,key\n2026-03-14 09:00:05,reply,x\n")
    (folder / name).write_text(text)
    assert f"write it as '{name}#time_field=" in str(run(name).exception)
    [found] = map(json.loads, run(f"{name}#type=ask&time-field=At&timezone=Europe/Paris").stdout.splitlines())
    assert (found["chronicle"], found["time"]) == ("answered", "2026-03-14T09:00:05Z")
    assert found["events"][0]["start"] == "2026-03-14T08:59:00Z"


def test_options_of_a_file_are_checked(folder):
    (folder / "run#type=1.csv").write_text(EVENTS)
    assert run("run#type=1.csv").exit_code == 0
    assert "no option 'typ'" in run("events.csv#typ=ask").stderr
    assert "with --follow" in run("events.csv#type=ask", "--follow").stderr
    (folder / "rules.crs").write_text("chronicle late { event(ask[due=?d], T) time(?d) < T }")
    assert "with time(...)" in run("events.csv#timezone=Europe/Paris").stderr


MODEL = (
    "model m { step 10min  hidden on[?k]  seen asked[?k] = ask[key=?k]  weight 2 : asked[?k] -> on[?k] }\n"
)


@pytest.mark.parametrize(
    "call",
    [
        "forecast rules.crs {0} --train {0} --within 1min --only answered",
        "infer rules.crs {0}",
        "learn {0} --key key --labels labels.csv --revise rules.crs",
        "learn {0} --key key --labels states.csv --weights rules.crs",
        "learn {0} --key key",
    ],
)
def test_other_commands_take_a_files_own_times(folder, call):
    def outcome(events):
        arguments = call.format(events).split()
        return CliRunner().invoke(application(arguments), arguments)

    rows = [(f"{n:02}:01", "ask", n % 4) for n in range(60)]
    rows += [(f"{n:02}:05", "reply", n % 4) for n in range(0, 60, 3)]
    for name, hour in [("utc", "2026-05-04T10"), ("local", "04.05.2026 12")]:
        text = "".join(f"{hour}:{time},{type},{key}\n" for time, type, key in rows)
        (folder / name).write_text(f"time,type,key\n{text}")
    for name, label in [("labels", "answered"), ("states", "on")]:
        text = f"chronicle,start,end,key\n{label},2026-05-04T10:00:00,2026-05-04T10:30:00,0\n"
        (folder / f"{name}.csv").write_text(text)
    (folder / "rules.crs").write_text(rules := RULES + MODEL)
    local = "local#timezone=Europe/Paris&time-format=dmy"
    expected, found = outcome("utc"), outcome(local)
    assert expected.stdout
    assert (found.exit_code, found.stdout) == (0, expected.stdout)
    if "rules.crs" in call:
        (folder / "rules.crs").write_text(rules + "chronicle due { event(ask[by=?by], T) time(?by) > 0 }")
        assert "must be those of all files" in " ".join(outcome(local).stderr.replace("│", "").split())
