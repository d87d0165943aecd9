"""Rules for the log sources that Chronicle's own readers read."""

import re
from pathlib import Path

import pytest

import chronicle
from chronicle.events.decoder import Decoder
from chronicle.events.time import SECOND

from .pack import correlation, found, load, reasons, rule

SYSLOG = """\
Jan  5 09:00:00 gate sudo:   ann : TTY=pts/0 ; PWD=/ ; USER=root ; COMMAND=/bin/sh -c evil
Jan  5 09:00:01 gate CRON[4]: (root) CMD (evil)
Jan  5 09:00:02 gate sshd[5]: evil
Jan  5 09:00:03 gate sshd-session[6]: evil
Jan  5 09:00:04 gate an evil line of no program
<22>Jan  5 09:00:05 gate postfix[7]: evil
Jan  5 09:00:06 gate sudo: pam_unix(sudo:session): session closed for user root
Jan  5 09:00:07 gate linux: evil
"""
ACCESS = """\
192.0.2.7 - - [05/Jan/2026:09:00:00 +0000] "GET /a.jsp HTTP/1.1" 200 5 "-" "evil"
192.0.2.7 - - [05/Jan/2026:09:00:01 +0000] "POST /a.jsp?cmd=id HTTP/1.1" 404 5 "-" "-"
192.0.2.7 - - [05/Jan/2026:09:00:02 +0000] "GET /b?x=/a.jsp HTTP/1.1" 404 5 "-" "/b"
192.0.2.8 - - [05/Jan/2026:09:00:03 +0000] "junk" 400 5 "-" "-"
"""
ZEEK = """\
#separator \\x09
#path\tdns
#fields\tts\tid.orig_h\tquery\tqtype_name
1767603600.0\t10.0.0.1\tevil.example\tTXT
#path\thttp
#fields\tts\tid.orig_h\turi\tuser_agent
1767603601.0\t10.0.0.1\t/a.exe\tevil
"""
LINUX, WEB = {"product": "linux"}, {"category": "webserver"}


def service(name):
    return LINUX | {"service": name}


def seconds(folder, rules, log, **options):
    assert reasons(rules) == []
    (folder / "log").write_text(log)
    results = chronicle.recognize(rules, folder / "log", year=2026, **options)
    return [Decoder().time(one.to_dict()["time"]) // SECOND % 60 for one in results]


@pytest.mark.parametrize(
    ("source", "search", "log", "hits"),
    [
        (LINUX, ["evil"], SYSLOG, [0, 1, 2, 3, 4, 5, 7]),
        (LINUX, {"|all": ["sudo", "evil"]}, SYSLOG, [0]),
        (LINUX, ["evil"], ACCESS, []),
        (service("syslog"), ["evil"], SYSLOG, [0, 1, 2, 3, 4, 5, 7]),
        (service("auth"), ["evil"], SYSLOG, [0, 1, 2, 3, 7]),
        (service("cron"), ["evil"], SYSLOG, [1]),
        (service("sshd"), ["evil"], SYSLOG, [2, 3]),
        (service("sudo"), ["evil"], SYSLOG, [0]),
        (service("sudo"), {"USER": "root", "COMMAND|endswith": "evil"}, SYSLOG, [0]),
        (service("sudo"), {"USER|neq": "ann"}, SYSLOG, [0]),
        (service("auditd"), ["evil"], SYSLOG, []),
        ({"product": "okta", "service": "auth"}, ["evil"], SYSLOG, []),
        (WEB, ["evil"], ACCESS, [0]),
        (WEB, {"cs-method": "GET", "sc-status": 404}, ACCESS, [2]),
        (WEB, {"cs-uri-stem|endswith": ".jsp"}, ACCESS, [0, 1]),
        (WEB, {"cs-uri-stem|re": "^/b$"}, ACCESS, [2]),
        (WEB, {"cs-user-agent|fieldref": "cs-uri-stem"}, ACCESS, [2]),
        (WEB, {"cs-uri-query|contains": "/a.jsp"}, ACCESS, [0, 1, 2]),
        (WEB, {"cs-uri-query|startswith": "cmd="}, ACCESS, [1]),
        (WEB, {"cs-uri-query": None}, ACCESS, [0, 3]),
        (WEB, {"cs-uri-query": "*"}, ACCESS, [1, 2]),
        ({"category": "proxy"}, ["evil"], ACCESS, []),
        ({"product": "zeek", "service": "dns"}, {"query|startswith": "evil"}, ZEEK, [0]),
        ({"category": "dns"}, {"record_type": "TXT"}, ZEEK, [0]),
        ({"product": "zeek", "service": "http"}, {"c-uri|endswith": ".exe"}, ZEEK, [1]),
    ],
    ids=lambda value: "log" if isinstance(value, str) else None,
)
def test_a_rule_fires_on_its_readers_events(tmp_path, source, search, log, hits):
    assert seconds(tmp_path, load(tmp_path, rule("r", search, logsource=source)), log) == hits


def test_not_holds_where_a_part_is_missing(tmp_path):
    detection = {"filter": {"cs-uri-query|startswith": "cmd="}, "condition": "not filter"}
    assert seconds(tmp_path, load(tmp_path, rule("r", logsource=WEB, detection=detection)), ACCESS) == [
        0,
        2,
        3,
    ]


@pytest.mark.parametrize(
    ("source", "search", "log", "hits"),
    [(LINUX, ["CMD"], SYSLOG, [1]), (WEB, {"cs-method": "POST"}, ACCESS, [1])],
    ids=["linux", "webserver"],
)
def test_a_log_that_is_given_the_sources_type_fires_once(tmp_path, source, search, log, hits):
    rules = load(tmp_path, rule("r", search, logsource=source))
    assert seconds(tmp_path, rules, log, type=next(iter(source.values()))) == hits


def test_sigmas_own_fields_still_fire_and_lookalikes_do_not(tmp_path):
    rules = load(
        tmp_path,
        rule("request", {"cs-method": "GET"}, logsource=WEB, id="1"),
        rule("shell", ["evil"], logsource=LINUX),
    )
    events = [
        {"type": "webserver", "cs-method": "GET"},
        {"type": "linux", "line": "evil"},
        {"type": "request", "method": "GET"},
        {"type": "launch", "program": "apollo", "message": "evil"},
    ]
    assert found(rules, *events) == [("request_1", 0), ("shell", 1)]


def test_a_correlation_reads_a_readers_fields(tmp_path):
    condition = {"field": "cs-uri-stem", "gte": 2}
    paths = correlation("r", "value_count", "a", condition=condition, **{"group-by": "c-ip"})
    assert seconds(
        tmp_path, load(tmp_path, rule("a", {"sc-status|gte": 200}, logsource=WEB), paths), ACCESS
    ) == [2]


def test_a_line_of_several_log_sources_counts_once(tmp_path):
    sources = {
        "a": service("sshd"),
        "b": LINUX,
        "c": service("syslog"),
        "d": {"product": "bsd", "service": "sshd"},
    }
    counting = correlation("r", "event_count", [*sources], condition={"eq": 6}, **{"group-by": "host"})
    rules = load(tmp_path, *(rule(name, ["evil"], logsource=one) for name, one in sources.items()), counting)
    assert seconds(tmp_path, rules, SYSLOG) == [5]


def test_the_pages_pipeline_gives_proxy_rules_to_zeek(tmp_path):
    page = (Path(__file__).parents[2] / "docs/sigma.md").read_text()
    (pipeline := tmp_path / "pipeline.yml").write_text(
        re.search(r"# zeek-proxy.yml\n(.*?)```", page, re.DOTALL)[1]
    )
    proxy = rule("r", {"c-useragent": "evil"}, logsource={"category": "proxy"})
    assert seconds(tmp_path, load(tmp_path, proxy, sigma_pipeline=pipeline), ZEEK) == [1]
