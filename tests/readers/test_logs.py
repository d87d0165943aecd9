"""Syslog, access logs, logfmt, Zeek, and lines that take a pattern."""

from datetime import UTC, datetime, timedelta

import pytest

from chronicle.events.error import EventError
from chronicle.events.time import SECOND, to_datetime
from chronicle.readers import Stream, lines

SSHD = {"type": "sshd", "host": "gate", "program": "sshd", "pid": 41}
NINE = "2026-03-04T09:00:00"


@pytest.mark.parametrize(
    ("line", "record"),
    [
        ("Mar  4 09:00:00 gate sshd[41]: a: b[1]", {**SSHD, "time": NINE, "message": "a: b[1]"}),
        (f"{NINE}.123456+01:00 gate sshd[41]: é", {**SSHD, "time": f"{NINE}.123456+01:00", "message": "é"}),
        (f"{NINE}+0100 gate sshd[41]: 7", {**SSHD, "time": f"{NINE}+0100", "message": "7"}),
        ("Mar 04 2025 09:00:00 gate sshd[41]:", {**SSHD, "time": "2025-03-04T09:00:00"}),
        (
            "<38>Mar  4 09:00:00 gate sshd[41]: x",
            {**SSHD, "time": NINE, "message": "x", "facility": "auth", "severity": "info"},
        ),
        (
            "Mar  4 09:00:00 gate auth.warn sshd[41]: x",
            {**SSHD, "time": NINE, "message": "x", "facility": "auth", "severity": "warning"},
        ),
        (
            "Mar  4 09:00:00 gate sshd[41]: message repeated 5 times: [ x]",
            {**SSHD, "time": NINE, "message": "message repeated 5 times: [ x]", "repeats": 5},
        ),
        ("Mar  4 09:00:00 su: x y", {"time": NINE, "type": "su", "program": "su", "message": "x y"}),
        (
            "Mar  4 09:00:00 ::1 last message repeated 2 times",
            {
                "time": NINE,
                "type": "syslog",
                "host": "::1",
                "message": "last message repeated 2 times",
                "repeats": 2,
            },
        ),
        (
            rf'<165>1 {NINE}Z gate sshd 41 ID7 [a@1 ip="1" ip="2"][b][a@1 q="\"\]"] {"\ufeff"}[x] y',
            {**SSHD, "time": f"{NINE}Z", "message": "[x] y", "facility": "local4", "severity": "notice"}
            | {"msgid": "ID7", "data": {"a@1": {"ip": "1,2", "q": '"]'}, "b": {}}},
        ),
        (
            f"<0>1 {NINE}Z - - web.1 - -",
            {
                "time": f"{NINE}Z",
                "type": "syslog",
                "procid": "web.1",
                "facility": "kern",
                "severity": "emerg",
            },
        ),
    ],
)
def test_syslog(events_of, line, record):
    assert events_of(line, year=2026) == [record]


def test_one_syslog_may_mix_its_forms(events_of):
    text = f"Mar  4 08:00:00 h a: 1\n-- Boot 5c1f --\n\n\0\0<1>1 {NINE}Z h b - - - \x1b[31m2\x1b[0m\n"
    text += f"{NINE}+00:00 h c[3]: 3\r\n"
    assert [(one["type"], one["message"]) for one in events_of(text, year=2026)] == [
        *zip("abc", "123", strict=True)
    ]


def log_of(*days):
    return "".join(f"{day} 23:59:59 gate sshd[1]: {number}\n" for number, day in enumerate(days))


def test_syslog_runs_on_across_new_year(events_of):
    records = events_of(log_of("Dec 31", "Jan  1", "Dec 31", "Jan  2", "Jun  1"), year=2025)
    days = ["2025-12-31", "2025-12-31", "2026-01-01", "2026-01-02", "2026-06-01"]
    assert [one["time"][:10] for one in records] == days


@pytest.mark.parametrize("days_ago", [0, 1, 100, 360])
def test_without_a_year_no_date_is_in_the_future(stream_of, days_ago):
    day = datetime.now(UTC).date() - timedelta(days=days_ago)
    stream = stream_of(log_of(f"{day:%b %d}"))
    assert to_datetime(stream.latest).date() == day
    assert any("--year" in note for note in stream.notes()) == (days_ago > 1)


def test_a_leap_day_is_in_a_leap_year(events_of):
    assert int(events_of(log_of("Feb 29"))[0]["time"][:4]) % 4 == 0


@pytest.mark.parametrize("names", [("new", "old"), ("old", "new")])
@pytest.mark.parametrize("year", [None, 2026])
def test_rotated_logs_may_be_named_in_any_order(tmp_path, names, year):
    (tmp_path / "old").write_text(log_of("Dec 30", "Dec 31"))
    (tmp_path / "new").write_text(log_of("Jan  1", "Jan  2"))
    stream = Stream.of([tmp_path / name for name in names], SECOND, year=year)
    assert stream.latest - stream.earliest == 3 * 86_400 * SECOND


def test_syslog_is_in_the_given_zone_and_format(stream_of):
    for options in [{}, {"time_format": "%b %d %H:%M:%S"}]:
        stream = stream_of(log_of("Jul  1"), year=2026, timezone="Europe/Paris", **options)
        assert to_datetime(stream.latest) == datetime(2026, 7, 1, 21, 59, 59, tzinfo=UTC)


WHEN = "[04/Mar/2026:09:00:00 -0700]"
REQUEST = {"time": f"{NINE}-07:00", "type": "request", "client": "::1", "status": 200, "bytes": 0}
GET = {**REQUEST, "method": "GET", "path": "/", "protocol": "HTTP/1.1"}


@pytest.mark.parametrize(
    ("line", "record"),
    [
        (f'::1 - - {WHEN} "GET / HTTP/1.1" 200 -', GET),
        (f'::1 - "" {WHEN} "GET / HTTP/1.1" 200 0 "-" "-"', GET),
        (
            f'::1 - ann b {WHEN} "GET /a b?c HTTP/1.1" 200 5',
            GET | {"user": "ann b", "path": "/a b?c", "bytes": 5},
        ),
        (
            rf'::1 - - {WHEN} "GET / HTTP/1.1" 200 0 "\\" "a \"b\""',
            GET | {"referrer": "\\", "agent": 'a "b"'},
        ),
        (f'::1 - - {WHEN} "GET / HTTP/1.1" 200 0 "-" "-" "10.0.0.1" 0.2', GET | {"extra": '"10.0.0.1" 0.2'}),
        (f'::1 - - {WHEN} "GET / HTTP/1.1" 200 0 "r" 0.2 "x"', GET | {"referrer": "r", "extra": '0.2 "x"'}),
        (f'::1 - - {WHEN} "GET / HTTP/1.1" 200 0 rt="1" ct="2" x', GET | {"extra": 'rt="1" ct="2" x'}),
        (f'shop.example:443 ::1 - - {WHEN} "GET / HTTP/1.1" 200 0', GET | {"host": "shop.example:443"}),
        (f'::1, 10.0.0.1 - - {WHEN} "GET / HTTP/1.1" 200 0', GET),
        (rf'::1 - - {WHEN} "\x16\x03 x" 200 0 "-" "-"', REQUEST | {"request": r"\x16\x03 x"}),
        (f'::1 - - {WHEN} "-" 200 0.0', REQUEST),
    ],
)
def test_access_log(events_of, line, record):
    assert events_of(line) == [record]


def test_logfmt(events_of):
    text = (
        'time=1 type=a msg="x=\\"y\\"\\n\\\\" n=-3 id=007 f=1.5 text="7" ok=false url=/a?b=c&d flag none=\n'
        '# a comment\n  time=1773478800.123456789\ttype=b dir=C:\\new\\ quoted="C:\\users é" empty=""\n'
    )
    first = {
        "time": 1,
        "type": "a",
        "msg": 'x="y"\n\\',
        "n": -3,
        "id": "007",
        "f": 1.5,
        "text": "7",
        "ok": False,
    }
    assert events_of(text) == [
        first | {"url": "/a?b=c&d", "flag": True, "none": ""},
        {
            "time": "1773478800.123456789",
            "type": "b",
            "dir": "C:\\new\\",
            "quoted": "C:\\users é",
            "empty": "",
        },
    ]


def zeek(path, fields, types, *rows):
    head = ["#set_separator ,", "#empty_field (empty)", "#unset_field -", f"#path {path}"]
    table = [*head, f"#fields {fields}", f"#types {types}", *rows, "#close 2026-03-04-10-00-00"]
    return "#separator \\x09\n" + "".join(line.replace(" ", "\t") + "\n" for line in table)


def test_zeek_logs_that_were_joined(events_of):
    conn = zeek(
        "conn",
        "ts id.orig_p duration local tags sizes",
        "time port interval bool set[string] vector[count]",
        '1772614800.000100 22 0.250000 T a,"b\\x09 1,-,2',
        "1772614801.000000 - - F (empty) -",
    )
    assert events_of(conn + zeek("intel", "ts type query", "time string string", "1772614802.5 007 -")) == [
        {"type": "conn", "ts": f"{NINE}.0001Z", "id.orig_p": 22, "duration": 0.25, "local": True}
        | {"tags": ["a", '"b\\x09'], "sizes": [1, None, 2]},
        {"type": "conn", "ts": "2026-03-04T09:00:01Z", "local": False, "tags": []},
        {"type": "intel", "ts": "2026-03-04T09:00:02.5Z", "type_2": "007"},
    ]


def test_odd_headers_of_zeek(events_of):
    assert events_of(zeek("a", "ts x", f"count set{']' * 2000}", "1 b,c"))[0]["x"] == ["b", "c"]
    for mark in ("\t", "\\", '"'):
        with pytest.raises(EventError, match="separators may not"):
            events_of(zeek("a", "ts x", "count set[string]", "1 b").replace("\t,", f"\t{mark}\t,"))


@pytest.mark.parametrize("title", ["site=a unit=b", "Mar  4 09:00:00 export of plant 4"])
def test_a_title_is_no_log(events_of, title):
    assert events_of(f"{title}\ntime,type\n1,a\n") == [{"time": 1, "type": "a"}]


def test_a_line_pattern(events_of):
    pattern = r"^\[(?P<time>[^]()]+)\] (?<type>\w+)( \((?P<ms>\d+) ms\))?"
    assert events_of(f"[{NINE}] done (12 ms)\n\n[{NINE}] idle\n", line_pattern=pattern) == [
        {"time": NINE, "type": "done", "ms": 12},
        {"time": NINE, "type": "idle"},
    ]


GOOD_LINES = {
    "not a syslog line": (f"{NINE}Z gate sshd[41]: x\n", {}),
    "not a line of an access log": (f'::1 - - {WHEN} "GET / HTTP/1.1" 200 0\n', {}),
    "not logfmt": ("time=1 type=a\n", {}),
    "2 cells of #fields": ("#fields\ttime\ttype\n1\ta\n", {}),
    "does not match --line-pattern": ("1 a\n", {"line_pattern": r"^(?P<time>\d) (?P<type>a)"}),
}


@pytest.mark.parametrize("cause", GOOD_LINES)
def test_a_bad_line_costs_no_other(read, cause, monkeypatch):
    good, options = GOOD_LINES[cause]
    line = good.count("\n") + 1
    for bad, message in [(b'at "x\n', cause), (b"\xff\n", "not UTF-8")]:
        data = good.encode() + bad + good.encode()
        with pytest.raises(EventError, match=f"events:{line}: .*{message}"):
            read(data, **options)
        assert len(read(data, skip_bad=True, **options)) == 2
    monkeypatch.setattr(lines, "LONGEST_RECORD", 1000)
    with pytest.raises(EventError, match="longer than"):
        read(good + "x" * 3000, skip_bad=True, **options)


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (
            "2026-03-04 09:00:00,123 INFO main: up\n\tat a.b\n",
            r"plain log; .* --line-pattern '\^\(\?P<time>\\S\+ \+",
        ),
        (f"{NINE}Z INFO main: up and away\n", "plain log"),
        ("[2026-03-04 09:00:00,325] INFO up\n", "plain log"),
        ("[Sun Dec 04 04:47:44 2005] [notice] up\n", "plain log"),
        ("2026-03-04 09:00:00,a,1\n2026-03-04 09:00:01,b,2\n", "CSV with no header"),
        ("#Software: IIS\n#Fields: date time\n2026-03-04 09:00:00\n", "W3C log"),
        ("CEF:0|a|b|1|2|c|3|src=10.0.0.1\n", "CEF"),
        ("cpu,host=a idle=3 1772614800000000000\n", "InfluxDB"),
        ("- time: 1\n  type: a\n", "YAML"),
        ("<events>\n<event/></events>", "XML but not XES"),
        (b"SQLite format 3\0\x10", "SQLite"),
        (b"ElfFile\0\0", "Windows event log"),
        (b"\xd0\xcf\x11\xe0\xa1", "save it as xlsx"),
        (b"\n\x2a\n\x10\n\x0e\n\x04name\x12\x06", "--input-format otlp-logs"),
    ],
)
def test_other_input_is_named(read, content, advice):
    with pytest.raises(EventError, match=advice):
        read(content)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"line_pattern": r"(\d+)"}, "names from 1 to 100 fields"),
        ({"line_pattern": "(?P<a>"}, "not a regular expression"),
        ({"line_pattern": "(?P<a>x)(?P<a>y)"}, "one name"),
        ({"input_format": "yaml"}, "is one of json, csv"),
        ({"unpivot": "sensor"}, "names two fields"),
        ({"keep": "line"}, "goes with --unpivot"),
        ({"records": "items"}, "is for JSON"),
    ],
)
def test_bad_options(read, options, message):
    with pytest.raises(EventError, match=message):
        read("time,type\n1,a\n", **options)
