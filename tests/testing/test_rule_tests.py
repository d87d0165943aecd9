"""`chronicle test` must fail when it should, and say why."""

from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from chronicle.cli import application
from chronicle.cli.options import Fault
from chronicle.testing import run_file

RULES = """
chronicle seen[?k] { event(a[?k], T) meta { text = "saw {?k}" } }
chronicle quiet { event(b, T) noevent(c, (T, T + 10)) }
state mode[?k]:eco { initiated { event(up[?k], T) } terminated { event(down[?k], T) } }
"""


@pytest.fixture
def outcome(tmp_path):
    def run(script):
        (tmp_path / "x.crs").write_text(RULES)
        (tmp_path / "x.test").write_bytes(script if isinstance(script, bytes) else script.encode())
        [only] = run_file(tmp_path / "x.test")
        return only

    return run


def script(events, expect, settings=""):
    return f"test t\nevents\n  {events}\nexpect\n  {expect}\n{settings}"


@pytest.mark.parametrize(
    ("events", "expect", "report"),
    [
        ("1 a[x]", "2 seen[x]", ["unexpected  1 seen[x]", "missing     2 seen[x]    (line 5)"]),
        ("1 a[x]; 1 a[x]", "1 seen[x]", ["unexpected  1 seen[x]"]),
        ("1 a[x]", "1 seen[x]; 1 seen[x]", ["missing     1 seen[x]    (line 5)"]),
        ("1 a[007]", "1 seen[7]", ["missing     1 seen[7]    (line 5)", 'unexpected  1 seen["007"]']),
        ("1 a[true]", "1 seen[1]", ["missing     1 seen[1]    (line 5)", "unexpected  1 seen[true]"]),
        ("1 b", "[0, 11] quiet", ["missing     [0, 11] quiet    (line 5)", "unexpected  [1, 11] quiet"]),
        (
            "1 up[m]",
            "[1, oo] mode[m]",
            ["missing     [1, oo] mode[m]    (line 5)", "unexpected  [1, oo] mode[m]:eco"],
        ),
        (
            "1 a[x]",
            "1 seen[x] with meta.text=no",
            [
                "missing     1 seen[x] with meta.text=no    (line 5)",
                'unexpected  1 seen[x] with meta.text="saw x"',
            ],
        ),
    ],
)
def test_a_wrong_expectation_fails_with_a_diff(outcome, events, expect, report):
    found = outcome(script(events, expect))
    assert found.status == "failed"
    assert [row for row in found.report.split("\n") if not row.startswith("note")] == report


@pytest.mark.parametrize("value", ['"a; b"', '"x with y=1"', r'"say \"hi\""', '"a, [b]:c"', "été", "-1.5"])
def test_an_unexpected_line_can_be_pasted_under_expect(outcome, value):
    events = f"1 a[{value}]; 2 up[{value}]; 3 down[{value}]"
    report = outcome(f"test t\nevents\n  {events}\nexpect nothing").report
    pasted = [row.removeprefix("unexpected") for row in report.split("\n")]
    assert len(pasted) == 2
    assert outcome(script(events, "\n".join(pasted))).status == "passed"


def test_a_vague_expectation_leaves_the_precise_one_its_result(outcome):
    events = "1 a[x, n=1]; 1 a[x, n=2]"
    assert outcome(script(events, "1 seen[x]; 1 seen[x] with events.0.n=1")).status == "passed"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (script("1 a[x]", "1 sen[x]"), "did you mean seen?"),
        (script("1 a[k=x]", "1 seen[x]"), "has `args`"),
        (script("1 b", "11 quiet", "until end"), "pending"),
        ("test t\nerrors\n  line 1", "missing error     line 1"),
        ("test t\nrules\n  chronicle c[?x] { event(a, T) }\nerrors\n  line 2", "unexpected error  line 1:"),
        ("test t\nrules\n  chronicle c[?x] { event(a, T) }\nerrors\n  line 1: other", "missing error"),
        ("test t\nrules\n  chronicle c[?x] { event(a, T) }\nwarnings none", "x.test:3:15: error"),
        ("test t\nrules\n  chronicle c { event(a, A) event(b, B) }\nwarnings none", "unexpected warning"),
    ],
)
def test_a_failure_says_why(outcome, text, words):
    found = outcome(text)
    assert found.status == "failed"
    assert words in found.report


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("", 1, "no test"),
        ("  1 a", 1, "in no section"),
        ("test t\nevnts\n  1 a", 2, "did you mean events?"),
        ("test t\nevents\n1 a", 3, "indent"),
        ("test t\n  events", 2, "margin"),
        ("test\n", 1, "needs a name"),
        ("test t\nevents\n  1 a", 1, "checks nothing"),
        ("test t\nevents\n  1 a\nexpect", 4, "expect nothing"),
        ("test t\nevents\n  1 a\nexpect 1 seen", 4, "indented"),
        ("test t\nexpect nothing", 1, "no `events`"),
        ("test t\nevents gone.csv\nexpect nothing", 2, "gone.csv"),
        ("test t\nevents\n  1 a\nevents\n  2 a", 4, "already given on line 2"),
        ("test t\nevents\n\n# note\n  soon a\nexpect nothing", 5, "soon"),
        (script('{"time": 1', "1 seen[x]"), 3, "JSON"),
        (script("1 a[x]", "seen[x]"), 5, "a result is written"),
        (script("1 a[x]", "1 seen[k=x]"), 5, "bindings.k"),
        (script("1 a[x]", "1 seen[x]", "until never"), 6, "`until` takes"),
        (script("1 a[x]", "1 seen[x]", "only sen"), 6, "did you mean seen?"),
        (script("1 a[x]", "1 seen[x]", "time-unit days"), 6, "ms"),
        (script("1 a[x]", "1 seen[x]", "timezone Mars"), 6, "Mars"),
        (script("1 a[x]", "1 seen[x]", "year soon"), 6, "a year is a number"),
        (script("1 a[x]", "1 seen[x]", "timezone UTC\nyear 99999"), 7, "a year is a number"),
        (script("1 a[x]", "1 seen[x]", "encoding utf-8\ndecimal dot"), 7, "comma or point"),
        (script("1 a[x]", "1 seen[x]", "line-pattern '(a'"), 6, "--line-pattern"),
        (script("1 a[x]", "1 seen[x]", "sheet one\nsheet two"), 7, "already given on line 6"),
        ("test t\nevents x.crs#shet=one\nexpect nothing", 2, "did you mean sheet?"),
        ("test t\nevents gone.csv#sheet=one\nexpect nothing", 2, "gone.csv;"),
        (script("1 a", "1 c", "rules\n  chronicle c { event(a, T) lookup(t[k=1]) }"), 1, "table t FILE"),
        ("test é".encode("utf-16"), 1, "UTF-8"),
    ],
)
def test_a_mistake_in_the_test_names_its_line(outcome, text, line, words):
    found = outcome(text)
    assert found.status == "broken"
    assert f"x.test:{line}: error" in found.report
    assert words in found.report


def test_a_file_saved_on_windows(outcome):
    text = script("1 a[x]", "1 seen[x]").replace("\n", "\r\n").replace("  ", "\t")
    assert outcome(text.encode("utf-8-sig")).status == "passed"


def test_files_and_field_options(outcome, tmp_path):
    (tmp_path / "my log.csv").write_text("When;What;who\n03/04/2026 10:00;in;ann\n")
    (tmp_path / "staff.csv").write_text("name,desk\nann,4\n")
    (tmp_path / "desk.crs").write_text(
        "chronicle at[?d] { event(in[who=?w], T) lookup(staff[name=?w, desk=?d]) }"
    )
    text = """
rules desk.crs
table staff staff.csv
time-field When
time-format %d/%m/%Y %H:%M
timezone Europe/Paris
type-field What
test t
events "my log.csv"
expect
  2026-04-03T08:00:00Z at[4]
"""
    assert outcome(text).status == "passed"


@pytest.mark.parametrize(
    ("sections", "content"),
    [
        ("events data\nencoding cp1252\ndecimal comma", 'time,type,k,v\n7,a,é,"1,5"'.encode("cp1252")),
        ("events data\ninput-format logfmt", "time=7 type=a k=é v=1.5"),
        (
            r"""line-pattern '(?P<time>\d+) #(?P<type>\w) "(?P<k>.)" (?P<v>\S+)'  # ours""" "\nevents data",
            '7 #a "é" 1.5',
        ),
        ("events data\nrecords log.rows\ntype a", '{"log": {"rows": [{"time": 7, "k": "é", "v": 1.5}]}}'),
        ("events data\nunpivot type,v\nkeep k\nkeep site", "time,k,site,a\n7,é,north,1.5"),
        ('events\n  {"time": 7, "k": "é", "a": 1.5}\nunpivot type,v\nkeep k', ""),
        ("events data#time-field=at&time-format=epoch_ms", "at,type,k,v\n7000,a,é,1.5"),
    ],
)
def test_format_options(outcome, tmp_path, sections, content):
    (tmp_path / "data").write_bytes(content if isinstance(content, bytes) else content.encode())
    rules = "rules\n  chronicle c[?k, ?v] { event(*[k=?k, v=?v], T) }"
    found = outcome(f"test t\n{rules}\n{sections}\nexpect\n  7 c[é, 1.5]")
    assert (found.status, found.report) == ("passed", "")


def call(*arguments):
    return CliRunner().invoke(application(["test"]), ["test", *map(str, arguments)])


def test_the_command_counts_filters_and_writes_junit(tmp_path):
    (tmp_path / "x.crs").write_text(RULES)
    (tmp_path / "x.test").write_text(
        "events\n  1 a[x]\ntest good\nexpect\n  1 seen[x]\ntest <bad> \x07\nexpect nothing\ntest empty\n"
    )
    done = call(tmp_path, "--junit", tmp_path / "out" / "junit.xml")
    assert (done.exit_code, done.stdout.splitlines()[-1]) == (1, "1 passed, 1 failed, 1 broken")
    suite = ElementTree.parse(tmp_path / "out" / "junit.xml").find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert suite[1].get("name") == "<bad> ?"
    assert "unexpected  1 seen[x]" in suite[1].find("failure").text

    done = call(tmp_path / "x.crs", "-k", "GOOD")
    assert (done.exit_code, done.stdout) == (0, "1 passed\n")


def test_running_no_test_is_a_fault(tmp_path):
    assert isinstance(call(tmp_path).exception, Fault)
    assert call(tmp_path / "gone.test").exit_code == 1


def test_each_case_gets_its_own_rules_and_tables(tmp_path):
    (tmp_path / "x.crs").write_text("chronicle c[?v] { event(a, T) lookup(t[v=?v]) }")
    cases = [f"test t\ntable t\n  v\n  {value}\nexpect\n  1 c[{value}]\n" for value in "pq"]
    (tmp_path / "x.test").write_text("events\n  1 a\n" + "".join(cases) + "test t\nrules empty\nerrors none")
    (tmp_path / "empty").mkdir()
    *passed, broken = run_file(tmp_path / "x.test")
    assert [one.status for one in passed] == ["passed", "passed"]
    assert "there is no .crs file" in broken.report


def test_the_command_leaves_other_files_alone(tmp_path):
    (tmp_path / "x.crs").write_text(RULES)
    (tmp_path / "x.test").write_text(text := script("1 a[k]", "1 seen[k]"))
    (tmp_path / ".venv").mkdir()
    (tmp_path / ".venv" / "other.test").write_text("of another tool")
    assert call(tmp_path).stdout == "1 passed\n"
    assert call(tmp_path, "--junit", tmp_path / "x.test").exit_code == 2
    assert (tmp_path / "x.test").read_text() == text
