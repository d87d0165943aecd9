"""What each part of a detection matches."""

from base64 import b64encode

import pytest
import yaml

import chronicle

from .pack import found, load, reasons, rule


def encoded(text, encoding="utf-8"):
    return b64encode(text.encode(encoding)).decode()


# A search on the field x, the values that it matches, and some that it does not. None is no field.
VALUES = [
    ("x: Abc", ["abc", "ABC", ["q", "abc"]], ["abcd", "", None]),
    ("x: Élan", ["éLAN"], ["elan"]),
    ("x: a*c?", ["acd", "a\nbcd"], ["ac", "xacd"]),
    (r"x: 'a\*[b]\?'", ["a*[b]?"], ["ax[b]?", "a*b?"]),
    (r"x: 'c:\dir\\*'", ["c:\\dir\\f"], ["c:\\dir*"]),
    ("""x: 'say "it''s" // #'""", ['say "it\'s" // #'], ["say"]),
    (r'x|contains: "a\nb"', ["-A\nB-"], ["a b"]),
    ("x: [4625, true, 1.5]", [4625, "4625", True, "True", 1.5], [4626, False]),
    ("x: [007, no, 12:30, 2026-01-01]", ["007", "No", "12:30", "2026-01-01"], [7, False]),
    ("x|contains: 46", [4625, "a46"], [4]),
    ("x|contains|all: [a, b]", ["ba"], ["a"]),
    ("x|startswith: a", ["Ab"], ["ba"]),
    ("x|endswith: a", ["bA"], ["ab"]),
    ("x|cased: [Ab, '1.0', 'C*d']", ["Ab", "1.0", "C-d"], ["ab", "Abc", "1", "c-d"]),
    ("x|contains|cased: Ab", ["-Ab-"], ["-ab-"]),
    ("x|cased|endswith: Ab", ["-Ab"], ["Ab-", "-ab"]),
    ("x: null", [None], ["a", ""]),
    ("x: ''", [""], ["a", None]),
    ("x: '*'", ["", "a"], [None]),
    ("x|re: '^$'", [""], ["a", None]),
    ("x|exists: true", ["a", "", 0, False], [None]),
    ("x|exists: false", [None], ["a", ""]),
    ("x|neq: [a, b]", ["c"], ["A", "b", None]),
    ("x|contains|windash: ' -f'", ["a -f", "a /f", "a \u2013f", "a \u2015f"], ["a +f"]),
    ("x|windash|contains: ' -a -b -c -d'", ["p /A -b \u2014c /d q"], ["p -a -b -c +d"]),
    (r"x|re: 'a\d+\*$'", ["-a12*"], ["-A12*", "a12*-"]),
    (r"x|re: '^[]$]\$$'", ["$$", "]$\n"], ["($", "$$\n\n"]),
    ("x|re|i: ['^a', 'b$']", ["Ax", "xB"], ["xax"]),
    ("x|re|m: '^b$'", ["a\nb\nc"], ["abc"]),
    ("x|re|s: 'a.b'", ["a\nb"], ["ab"]),
    ("x|base64: whoami", [encoded("whoami")], ["whoami"]),
    ("x|base64offset|contains: whoami", [encoded("-" * n + "whoami;") for n in range(3)], [encoded("who")]),
    ("x|wide|base64offset|contains: ping", [encoded("a ping b", "utf-16le")], [encoded("a ping b")]),
    ("x|utf16be|base64: ping", [encoded("ping", "utf-16be")], [encoded("ping", "utf-16le")]),
    ("x|utf16|base64: ping", [encoded("\ufeffping", "utf-16le")], [encoded("ping", "utf-16le")]),
    ("x|utf16le|contains: ab", ["-a\0b\0"], ["ab"]),
    ("x|gt: 5", [6, "10", "7."], [5, "many", None]),
    ("x|lte: -0.5", [-0.5, -1], [0]),
    ("x|cidr: [10.0.0.0/8, 'fe80::/10']", ["10.1.2.3", "FE80::1"], ["11.0.0.1", "-", "10.0.0.999", None]),
    ("x|cidr: '::/1'", ["::1%eth0.1"], ["8000::", "1::2::3", "0:1:2:3:4:5:6:7:8", "10:00:00", "1.2.3.4."]),
    ("x|minute: 7", ["2026-03-02T09:07:00Z"], ["2026-03-02T07:08:00Z", None]),
    ("x|hour|gte: 22", ["2026-03-02T22:00:00Z"], ["2026-03-02T09:22:00Z"]),
    ("x|day: 2", ["2026-03-02T09:00:00Z"], ["2026-02-03T09:00:00Z"]),
    ("x|week: 10", ["2026-03-02T09:00:00Z"], ["2026-03-01T09:00:00Z"]),
    ("x|month: 3", ["2026-03-02T09:00:00Z"], ["2026-02-03T09:00:00Z"]),
    ("x|year: 2026", ["2026-03-02T09:00:00Z"], ["2025-03-02T09:00:00Z"]),
    ("x|fieldref: other", ["AB"], ["abc", None]),
    ("x|fieldref: absent", [], ["ab", None]),
    ("x|fieldref|neq: other", ["abc"], ["AB", None]),
    ("x|fieldref|startswith: other", ["ABc"], ["cab"]),
    ("x|fieldref|contains: other", ["cABc"], ["a"]),
    ("[needle, 404]", ["a NEEDLE here", {"deep": ["needles"]}, 14040], ["need", None]),
    ("'|all': [one, two]", ["two one", ["one", "two"]], ["one"]),
]


@pytest.mark.parametrize(("search", "hits", "misses"), VALUES, ids=[case[0] for case in VALUES])
def test_a_search_and_its_negation(tmp_path, search, hits, misses):
    documents = [
        f"title: {title}\nlogsource: {{category: log}}\ndetection:\n  s:\n    {search}\n  condition: {condition}\n"
        for title, condition in (("hit", "s"), ("miss", "not s"))
    ]
    (tmp_path / "rules.yml").write_text("---\n".join(documents), encoding="utf-8")
    rules = chronicle.load(tmp_path)
    events = [{"other": "ab"} | ({} if value is None else {"x": value}) for value in hits + misses]
    assert reasons(rules) == []
    assert found(rules, *events) == [("hit" if n < len(hits) else "miss", n) for n in range(len(events))]


@pytest.mark.parametrize(
    ("condition", "times"),
    [
        ("1 of s_*", [0, 1, 2]),
        ("all of s_*", [2]),
        ("all of them", [2]),
        ("s_a and not (s_b or _c)", [0]),
        ("_c or s_a and s_b", [2, 3]),
        (["_c", "s_b"], [1, 2, 3]),
    ],
)
def test_conditions(tmp_path, condition, times):
    detection = {"s_a": {"a": 1}, "s_b": [{"b": 1}, {"b": 2, "d": 1}], "_c": {"c": 1}, "condition": condition}
    events = [{"a": 1, "b": 2}, {"b": 1}, {"a": 1, "b": 2, "d": 1}, {"c": 1}]
    assert found(load(tmp_path, rule("r", detection=detection)), *events) == [("r", time) for time in times]


def test_odd_names_stay_names(tmp_path):
    search = {"cs-uri": "a", "cs_uri": "b", "not": "c", "a.b c": "d", 'q"]': "e", "1st": "f", "all": "g"}
    odd = rule("r", search, logsource={"product": "p", "service": "cron"}, title='a "}\n{?all}', tags=["x.y"])
    rules = load(tmp_path, odd | {"id": "no uuid", "date": "once", "level": "high"})
    event = search | {"time": 0, "type": "cron", "a": {"b c": "d"}}
    del event["a.b c"]
    [result] = chronicle.recognize(rules, [event])
    assert result.to_dict()["meta"] == {
        "id": "no uuid",
        "title": 'a "} { ?all}',
        "level": "high",
        "tags": ["x.y"],
    }


def test_a_filter_joins_the_rules_that_it_names(tmp_path):
    def excluding(user, rules, category="log"):
        section = {"rules": rules, "selection": {"user": user}, "condition": "not selection"}
        return {"title": user, "logsource": {"category": category}, "filter": section}

    filters = excluding("ann", ["AB-1"]), excluding("bo", "any"), excluding("cy", "any", "other")
    rules = load(tmp_path, rule("a", {"x": 1}, id="ab-1"), rule("b", {"x": 1}), *filters)
    events = [{"x": 1, "user": user} for user in ("ann", "bo", "cy")]
    assert found(rules, *events) == [("a", 2), ("b", 0), ("b", 2)]
    assert [reason.partition(":")[0] for reason in reasons(rules)] == ["'cy' is skipped"]


def test_the_sysmon_pipeline_picks_events_by_their_id(tmp_path):
    launch = rule("r", {"Image": "a"}, logsource={"category": "process_creation", "product": "windows"})
    rules = load(tmp_path, launch, sigma_pipeline="sysmon")
    assert found(rules, {"EventID": 1, "Image": "a"}, {"EventID": 3, "Image": "a"}) == [("r", 0)]


def test_a_pipeline_file_renames_fills_and_drops(tmp_path):
    dropping = {
        "type": "drop_detection_item",
        "field_name_conditions": [{"type": "include_fields", "fields": ["y"]}],
    }
    steps = [
        {"type": "value_placeholders"},
        {"type": "field_name_mapping", "mapping": {"x": "who"}},
        dropping,
    ]
    pipeline = tmp_path / "pipeline.yml"
    for admins, times in ((["root", "adm_*"], [0]), (["ann"], [1])):
        pipeline.write_text(yaml.safe_dump({"vars": {"admins": admins}, "transformations": steps}))
        rules = load(tmp_path, rule("r", {"x|expand": "%admins%", "y": 1}), sigma_pipeline=[pipeline])
        events = {"who": "adm_1"}, {"who": "ann"}, {"who": "root", "type": "other"}
        assert found(rules, *events) == [("r", time) for time in times]


def test_a_pipeline_reads_no_file(tmp_path):
    (tmp_path / "values.txt").write_text("root\n")
    step = {"type": "file_placeholders", "path": str(tmp_path / "values.txt"), "allow_external_sources": True}
    (tmp_path / "pipeline.yml").write_text(yaml.safe_dump({"transformations": [step]}))
    with pytest.raises(chronicle.RuleError, match=r"(?i)external"):
        load(tmp_path, rule("r", {"x|expand": "%admins%"}), sigma_pipeline=tmp_path / "pipeline.yml")


def test_an_unknown_pipeline_is_an_error(tmp_path):
    with pytest.raises(chronicle.RuleError, match=r"(?s)no Sigma pipeline 'sysmno'.*sysmon"):
        load(tmp_path, rule("r"), sigma_pipeline="sysmno")
