"""JSON that wraps its events, and wide tables."""

import json

import pandas as pd
import pyarrow as pa
import pytest

from chronicle.events.error import EventError
from chronicle.events.time import SECOND
from chronicle.readers import Stream, read_records

EVENTS = [{"time": 1, "type": "a"}, {"time": 2, "type": "b"}]
TRAIL = {"eventTime": "2026-03-14T09:00:00Z", "eventName": "Login"}
METRIC = {"fields": {"idle": 3}, "name": "cpu", "tags": {"host": "a"}, "timestamp": 1773478800}
OCEL = {"id": "e1", "type": "pay", "time": 1, "relationships": [{"objectId": "o1"}]}
WRAPPERS = {
    "CloudTrail": ({"Records": [TRAIL]}, [TRAIL | {"time": TRAIL["eventTime"], "type": "Login"}]),
    "CloudTrail, empty": ({"Records": []}, []),
    "Telegraf": ({"metrics": [METRIC]}, [METRIC | {"type": "cpu"}]),
    "Azure": ({"records": [{"time": 1, "operationName": "a"}]}, [{**EVENTS[0], "operationName": "a"}]),
    "Elasticsearch": (
        {"took": 3, "hits": {"hits": [{"_id": "x", "_score": 1, "_source": EVENTS[0]}]}},
        [EVENTS[0] | {"_id": "x"}],
    ),
    "one hit": ({"_index": "i", "_source": EVENTS[0]}, [EVENTS[0] | {"_index": "i"}]),
    "OCEL 2": (
        {
            "objectTypes": [{"name": "order"}],
            "objects": [{"id": "o1", "type": "order", "attributes": [{"name": "n", "time": 0, "value": 1}]}],
            "events": [
                OCEL | {"attributes": [{"name": "cost", "value": 5}, {"name": "type", "value": "card"}]}
            ],
        },
        [OCEL | {"cost": 5, "attributes.type": "card"}],
    ),
    "OTLP": (
        {
            "resourceLogs": [
                {"scopeLogs": [{"logRecords": [{"observedTimeUnixNano": 10**9, "severityNumber": 13}]}]}
            ]
        },
        [{"time": "1970-01-01T00:00:01Z", "type": "log", "severity": "WARN"}],
    ),
    "a dated export": ({"timestamp": 9, "data": {"items": EVENTS}, "links": [{"href": "x"}]}, EVENTS),
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_wrappers(events_of, name):
    wrapper, events = WRAPPERS[name]
    assert events_of(json.dumps(wrapper, indent=1)) == events_of(json.dumps([wrapper])) == events
    assert events_of(f"{json.dumps(wrapper)}\n" * 2) == [event for event in events for _ in "12"]
    assert [one.record() for one in Stream.of(wrapper, SECOND).events()] == events


@pytest.mark.parametrize(
    ("wrapper", "paths"),
    [
        ({"new": EVENTS, "old": EVENTS}, "'new' or 'old'"),
        ({"type": "export", "new": EVENTS}, "'new'"),
        ({"new": [{"t": 1}]}, "'new'"),
    ],
)
def test_a_doubtful_wrapper_takes_a_path(events_of, wrapper, paths):
    with pytest.raises(EventError, match=f"--records {paths}, "):
        events_of(json.dumps(wrapper))
    with pytest.raises(EventError, match="no list at 'nwe'; --records may name 'new'"):
        events_of(json.dumps(wrapper), records="nwe")
    options = {} if "time" in wrapper["new"][0] else {"time_field": "t", "type": "a"}
    assert events_of(json.dumps(wrapper), records="new", **options) == wrapper["new"]


def test_an_event_keeps_its_lists(events_of, stream_of, tmp_path):
    order = {"time": 5, "type": "order", "history": EVENTS}
    assert events_of(json.dumps(order)) == [order]
    stream = stream_of(json.dumps(order))
    assert (stream.count, "--records 'history'" in stream.notes()[0]) == (1, True)
    (tmp_path / "table").write_text(json.dumps({"team": "a", "history": EVENTS}))
    assert read_records(tmp_path / "table") == [{"team": "a", "history": EVENTS}]


def test_a_field_of_the_wrapper_can_be_kept(events_of, stream_of):
    text = json.dumps({"device": "d1", "readings": EVENTS})
    assert events_of(text, records="readings", keep="device") == [{"device": "d1", **one} for one in EVENTS]
    text = json.dumps({"device": "d1", "readings": [EVENTS[0], None, EVENTS[1]]})
    stream = stream_of(text, skip_bad=True, records="readings", keep="device")
    assert ([one.record()["device"] for one in stream.events()], stream.stats.skipped) == (["d1", "d1"], 1)


def test_otlp_in_other_spellings(events_of):
    def request(scopes="scopeLogs", **record):
        return json.dumps({"resourceLogs": [{scopes: [{"logRecords": [{"timeUnixNano": "1", **record}]}]}]})

    for number in (14, "14", "SEVERITY_NUMBER_WARN2"):
        [record] = events_of(request(severityNumber=number, traceId="AB"))
        assert (record["severity"], record["trace_id"], "span_id" in record) == ("WARN", "ab", False)
    with pytest.raises(EventError, match="its records are in no 'scopeLogs"):
        events_of(request("instrumentationLibraryLogs"))


WIDE = {"unpivot": "sensor,value", "keep": "line", "type": "reading"}
COLUMNS = {"time": [1, 2], "line": ["a", "b"], "inlet": [20.5, 60], "outlet": [70, None]}
LONG = [
    {"time": 1, "line": "a", "sensor": "inlet", "value": 20.5},
    {"time": 1, "line": "a", "sensor": "outlet", "value": 70},
    {"time": 2, "line": "b", "sensor": "inlet", "value": 60},
]


@pytest.mark.parametrize(
    "text",
    [
        "time,line,inlet,outlet\n1,a,20.5,70\n2,b,60, \n",
        "Plant 4\n\ntime;line;inlet;outlet;\n1;a;20,5;70;\n;;;;\n2;b;60;;\n",
        '"time","line","inlet","outlet"\n"1",1,"a",20.5,70\n"2",2,"b",60,\n',
        "time=1 line=a inlet=20.5 outlet=70\ntime=2 line=b inlet=60\n",
        json.dumps(pa.table(COLUMNS).to_pylist()),
    ],
)
def test_unpivot(events_of, text):
    assert events_of(text, **WIDE) == LONG


@pytest.mark.parametrize("table", [pa.table(COLUMNS), pd.DataFrame(COLUMNS), pa.table(COLUMNS).to_pylist()])
def test_unpivot_in_python(table):
    assert [one.record() for one in Stream.of(table, SECOND, **WIDE).events()] == LONG


@pytest.mark.parametrize("text", ["time,a\n1,2\n", '{"time": 1, "a": 2}'])
def test_cells_are_readings_unless_they_have_a_type(events_of, text):
    assert events_of(text, unpivot="k,v") == [{"time": 1, "type": "reading", "k": "a", "v": 2}]
    assert events_of(text, unpivot="type,v") == [{"time": 1, "type": "a", "v": 2}]


def test_each_cell_has_an_id_of_its_own(read):
    records = read("id,time,a,b\n7,1,2,3\n7,1,2,3\n", unpivot="k,v", type="x", id_field="id")
    assert [one["id"] for one in records] == ["7:a", "7:b"]


def test_slips_with_a_wide_table(read, stream_of):
    text = "time,line,inlet\n1,a,20\n"
    with pytest.raises(EventError, match="--keep names 'lien'"):
        read(text, **WIDE | {"keep": "lien"})
    with pytest.raises(EventError, match="--unpivot names 'line'"):
        read(text, **WIDE | {"unpivot": "line,value"})
    with pytest.raises(EventError, match="events:3: cannot read 'x'"):
        read(f"{text}x,a,20\n", **WIDE)
    with pytest.raises(EventError, match=r"--time-field .*'logged'"):
        read(text.replace("time", "logged"), **WIDE)
    with pytest.raises(EventError, match="--unpivot sensor,value"):
        read("time,inlet,outlet\n1,2,3\n")
    stream = stream_of(text, **WIDE | {"keep": None})
    assert (stream.count, "--keep 'line'" in stream.notes()[0]) == (2, True)


@pytest.mark.parametrize(
    "text",
    [
        '"time","type","n"\n"1",5,"a",7\n"2",6,"b",8\n',
        '"","time","type","n"\n"1",5,"a",7\n"2",6,"b",8\n',
        "type\ttime\tn\n1\ta\t5\t7\n2\tb\t6\t8\n",
        "time,type,n\n5,a,7,\n6,b,8,\n",
        "time,type,n\n5,a,7,x\n6,b,8,\n",
        "time,type,n,\n5,a,7,x\n6,b,8,x\n",
    ],
)
def test_columns_without_a_name(events_of, text):
    assert events_of(text) == [{"time": 5, "type": "a", "n": 7}, {"time": 6, "type": "b", "n": 8}]


def test_decimals_are_not_taken_for_a_column_without_a_name(read):
    with pytest.raises(EventError, match="the row has 4 cells"):
        read("time,type,n\n5,a,7,5\n6,b,8,25\n")
