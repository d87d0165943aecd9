"""Lists as types and in cells, and dotted names whose parent is no object."""

import json

import pytest

from chronicle.batch.masks import Masks
from chronicle.events.decoder import Decoder
from chronicle.events.event import types_of

PARENTS = [
    {"kind": ["a", "b", "a"]},
    {"kind": ["b"]},
    [{"kind": "c"}, {"kind": "a"}],
    "text",
    [1],
    {"kind": []},
]
RECORDS = [{"time": n, "event": parent} for n, parent in enumerate(PARENTS)]
TEXT = "\n".join(map(json.dumps, RECORDS))


def test_an_event_has_each_type_in_its_list_and_counts_once(stream_of):
    stream = stream_of(TEXT, type_field="event.kind", skip_bad=True)
    stream.only = frozenset("a")
    batch = Decoder(type_field="event.kind").decode(RECORDS, types=stream.only)
    for events in (stream.events(stream.only), batch.events):
        assert [types_of(event.type) for event in events if event.time != 10**9] == [["a", "b"], ["c", "a"]]
    assert (stream.count, stream.types, stream.stats.skipped) == (3, {"a": 2, "b": 2, "c": 1}, 3)
    assert (batch.count, len(batch.events), len(batch.rejected)) == (3, 2, 3)


def test_the_prefilter_sees_each_type(stream_of):
    stream = stream_of(TEXT, type_field="event.kind", skip_bad=True)
    masks = [Masks(time_slice, stream.stats.codes).of_types(["a"]) for time_slice in stream.slices()]
    assert [kept for mask in masks for kept in mask.to_pylist()] == [True, False, True]


@pytest.mark.parametrize("option", ["time_field", "type_field"])
def test_a_cell_has_nothing_below_it(stream_of, option):
    stream = stream_of(
        'time,type,of\n1,a,text\n2,a,"[1]"\n3,a,"[{""x"": 7}]"\n', skip_bad=True, **{option: "of.x"}
    )
    assert (stream.count, stream.stats.skipped) == (1, 2)


def test_a_cell_may_hold_a_list(read):
    rows = read('time,type,v\n1,a,"[""x"", 2]"\n2,a,[INFO]\n3,a,[]\n')
    assert [row["v"] for row in rows] == [["x", 2], "[INFO]", []]
