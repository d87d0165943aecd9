"""Reading many records at once gives what reading each alone does."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chronicle.events.error import EventError
from chronicle.readers import inputs, trace
from chronicle.readers.block import Dialect

GOOD = [json.dumps({"time": time, "type": "a", "of": {"n": [{"time": time}]}}).encode() for time in range(40)]
LAYOUTS = {
    "lines": lambda texts: b"\n".join(texts),
    "array": lambda texts: b"[" + b",\n".join(texts) + b"]",
}


@pytest.fixture(params=LAYOUTS)
def among_others(request, stream_of, monkeypatch):
    """Opens a file whose line 31 is the given one, well after the names of the others have been learnt."""
    monkeypatch.setattr(inputs, "CHUNK", min(inputs.CHUNK, 500))
    return lambda text, **options: stream_of(
        LAYOUTS[request.param]([*GOOD[:30], text, *GOOD[30:]]), **options
    )


@pytest.mark.parametrize(
    ("text", "record"),
    [
        (b'{"time": 99, "type": "b", "of": [1e999]}', {"time": 99, "type": "b", "of": [None]}),
        (b'{"time": 99, "type": "b", "of": NaN}', {"time": 99, "type": "b", "of": None}),
        (b'{"time": 99, "type": "b", "of": %b}' % (b"9" * 5000), {"time": 99, "type": "b", "of": "9" * 5000}),
        (b'{"time": 99, "Type": "b", "event": "c"}', {"time": 99, "Type": "b", "event": "c"}),
        (b'{"TS": 99, "Event": "b"}', {"TS": 99, "Event": "b"}),
        (b'{"time": 99, "type": "b", "a\\"b": 1}', {"time": 99, "type": "b", 'a"b': 1}),
        (b'{"time": "99", "type": 7}', {"time": "99", "type": 7}),
    ],
    ids=lambda value: str(value)[:40],
)
def test_an_unusual_record_is_read(among_others, text, record):
    assert [event.record() for event in among_others(text).events()] == [*map(json.loads, GOOD), record]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b'{"time": 99, "type": "b", "of": "\xff"}', "not UTF-8"),
        (b'{"time": 99, "type": "b", "of": "\\ud800"}', "surrogate"),
        (b'{"time": 99, "type": "b", "of": [1,]}', "not valid JSON"),
        (b'{"time": 99, "type": "b", "of": ' + b"[" * 64 + b"]" * 64 + b"}", "nested more than 64"),
        (b'{"type": "b"}', "has no time; name its field"),
        (b'{"time": null, "type": "b"}', "'time' is empty"),
        (b"true", "an event is an object"),
    ],
    ids=lambda value: value[:40],
)
def test_a_fault_in_any_field_is_named_with_its_line(among_others, text, cause):
    with pytest.raises(EventError, match=f"events:31: .*{cause}"):
        among_others(text).runs()


def test_options_may_name_any_field(stream_of):
    lines = [{"On": "2026-03-01", "at": f"08:{n:02}", "Is": {"a": "b"}, "no": n // 2} for n in range(20)]
    options = {"time_field": "on, at", "type_field": "is.a", "id_field": "NO"}
    events = list(stream_of("\n".join(map(json.dumps, lines)), **options).events())
    assert [(event.type, event.record()) for event in events] == [("b", line) for line in lines[::2]]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.sampled_from(["0", "12", "007", "-3", "1.5", "1.50", "1e-7", "2026-03-01", "[1, 2]"]),
    st.sampled_from(["a", " a", "a[1, x]", "a[k=5%s]:%b", "'a,\"time\":0'", "08:00 a", "a[time=1]", "é["]),
)
def test_a_trace_line_means_the_same_in_a_file(time, rest):
    (block,) = trace.read([f"{time} {rest}\n".encode()], Dialect())
    try:
        expected = trace.parse_line(f"{time} {rest}")
    except EventError as error:
        assert block.bad == [(1, str(error))]
    else:
        assert block.records() == [expected]
