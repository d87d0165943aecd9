import gzip
import json

import pytest

from chronicle.events.decoder import Decoder, EventError
from chronicle.readers import xes, xes_columns
from chronicle.readers.block import Dialect
from chronicle.readers.body import parse_body, read_body
from chronicle.readers.trace import parse_line

RECORDS = [
    {"time": 1, "type": "a", "source": {"ip": "é]"}, "n": 12345678901234567890123, "ok": False},
    {"time": 2.5, "type": "b", "args": ["x" * 100, 1]},
]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
SAVED = {
    "lines": LINES,
    "untidy lines": "\ufeff// export\n" + LINES.replace("\n", "\r\n \r\n"),
    "lines with commas": LINES.replace("\n", ",\n"),
    "array": json.dumps(RECORDS, ensure_ascii=False),
    "indented array": json.dumps(RECORDS, indent=2),
    "indented objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "objects back to back": LINES.replace("\n", ""),
}


@pytest.mark.parametrize("way", SAVED)
def test_json(read, way):
    assert read(SAVED[way]) == RECORDS
    assert read(gzip.compress(SAVED[way].encode())) == RECORDS
    assert parse_body(SAVED[way].encode()) == RECORDS


def test_records_may_differ_in_their_fields(stream_of):
    text = '{"ts":3,"event":"c"}\n{"time":1,"ts":9,"type":"a"}\n{"Time":"2","type":7,"x":NaN}\n'
    assert [event.type for event in stream_of(text).events()] == ["a", "7", "c"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"time": 2, "type"', "not valid JSON"),
        ("[2]", "is an object"),
        ('{"type": "a"}', "no time"),
        ('{"time": true, "type": "a"}', "cannot read True"),
        ('{"time": 2, "type": "\\ud800"}', "surrogate"),
        pytest.param('{"a":' + "[" * 100_000, "nested more than 64 deep", id="deep"),
    ],
)
def test_a_bad_line_is_named_or_skipped(read, line, cause):
    with pytest.raises(EventError, match=f"events:4: .*{cause}"):
        read(f"{LINES}\n{line}\n{LINES}")
    assert len(read(f"{LINES}\n{line}\n{LINES}", skip_bad=True)) == 4


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[\n{"time": 1, "type": "a"},\n{"time": 2,\n type: "a"}]', "events:4: not valid JSON"),
        ('[\n{"time": 1, "type": "a"},\n{"type": "a"}]', "events:3: the event has no time"),
        ('[{"time": 1, "type": "a"}', "not closed"),
        (gzip.compress(LINES.encode())[:-12], "cut short"),
        (b"PK\x03\x04\x14\x00", "as a workbook"),
        (b"PAR1 and no more", "as Parquet"),
        ("<?xml version='1.0'?>\n<html/>", "events:2: this is XML but not XES"),
        ("<log>\n<trace>", "not valid XML"),
        ('<!DOCTYPE log [<!ENTITY a "b">]><log/>', "entity"),
        ("1 a\n2 b[\n", "events:2: .* is not a trace line"),
    ],
)
def test_faults(read, content, message):
    with pytest.raises(EventError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("line", "record"),
    [
        ("16338 qrs[normal]", {"time": 16338, "type": "qrs", "args": ["normal"]}),
        ("[200, 400] unit_a", {"start": 200, "time": 400, "type": "unit_a"}),
        ("2026-03-01 08:00:00 ping[] // up", {"time": "2026-03-01 08:00:00", "type": "ping"}),
        ('1 "log in"[007, "7", 7, "a, ]"]', {"time": 1, "type": "log in", "args": ["007", "7", 7, "a, ]"]}),
        ('1 a[user=ann, "Room No"=7]', {"time": 1, "type": "a", "user": "ann", "Room No": 7}),
        ("-0.5 valve[v1]:open", {"time": -0.5, "type": "valve", "args": ["v1"], "value": "open"}),
    ],
)
def test_trace(read, line, record):
    assert parse_line(line) == record
    assert read(f"# a comment\n{line}\n") == [record]


def test_xes(read):
    text = """<?xml version="1.0"?>
    <log xmlns="http://www.xes-standard.org/">
      <global scope="event"><string key="concept:name" value="default"/></global>
      <trace>
        <event>
          <string key="concept:name" value="Open"><string key="about" value="the name"/></string>
          <date key="time:timestamp" value="2026-03-01T08:00:00+01:00"/>
          <int key="n" value="3"/><float key="cost" value="1.5"/><boolean key="paid" value="false"/>
          <list key="tags"><values><string key="tag" value="x"/></values></list>
        </event>
        <string key="concept:name" value="007"/>
      </trace>
    </log>"""
    event = {"concept:name": "Open", "time:timestamp": "2026-03-01T08:00:00+01:00", "n": 3, "cost": 1.5}
    assert read(text) == [{**event, "paid": False, "tags": ["x"], "case:concept:name": "007"}]


def test_a_body_keeps_bad_lines_in_their_place():
    deep = '{"a": ["]", ' * 40 + "1" + ', "["]}' * 40
    for bad in ("{oops", deep):
        first, second, third = parse_body(f'{{"n": 1}}\n{bad}\n{{"n": 3}}'.encode())
        assert (first, type(second), third) == ({"n": 1}, EventError, {"n": 3})


def test_a_bad_item_of_an_array_costs_no_other(read):
    good, half, deep = '{"time": 1, "type": "a"}', '{"a": "\\ud800"}', '{"a": ' * 65 + "1" + "}" * 65
    text = f"[{half}, {good}, {deep}, {half}, {good}]"
    body = read_body(text.encode(), "", (), Decoder())
    assert list(map(type, body.records)) == [EventError, dict, EventError, EventError, dict]
    assert body.origins([2, 3]) == [(1, deep), (1, half)]
    assert read(text, skip_bad=True) == [json.loads(good)] * 2


def test_a_body_of_csv():
    first, second = read_body(b"time;type;USER\n1,5;a;007\n\n2;b\n", "text/csv", ["user"], Decoder()).records
    assert first == {"time": 1.5, "type": "a", "user": "007"}
    assert "2 cells" in str(second)


XES_ATTRIBUTES = [
    '<string key="a b" value="é &amp;lt; &quot;\\n"/>',
    '<string key="s" value="&#65;"/>',
    '<string key="s" value="a\tb"/>',
    '<int key="n" value="-3" />',
    '<int key="n" value="007"/>',
    '<float key="f" value="1.5E3"/>',
    '<float key="f" value="nan"/>',
    '<boolean key="b" value="True"/>',
    '<id value="x" key="i"/>',
    '<list key="l"><values><int key="n" value="1"/></values></list>',
    '<!-- </trace><trace><string key="a" value="b"/> -->',
    "</event><event>",
]


@pytest.mark.parametrize("end", ["\n", "\r\n", ""])
@pytest.mark.parametrize("attribute", XES_ATTRIBUTES)
def test_the_short_cut_for_xes_agrees_with_the_parser(attribute, end, monkeypatch):
    event = f'<event>{end}<date key="time" value="1"/>{attribute}{end}</event>{end}'
    trace = f'<trace>{end}<string key="n" value="c"/>{end}{event}{event}</trace>{end}'
    text = f"<log>{end}{trace * 3}".encode(), f"{trace}<event/></log>".encode()

    def entries():
        return [entry for block in xes.read(text, Dialect()) for entry in block.entries()]

    short = entries()
    is_regular = xes_columns.as_json_lines(trace.strip().encode(), 1, 1000) is not None
    assert is_regular == (XES_ATTRIBUTES.index(attribute) in (0, 3, 5, 6, 7))
    monkeypatch.setattr(xes_columns, "as_json_lines", lambda *_: None)
    assert short == entries()
