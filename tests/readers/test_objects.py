"""Objects read into a learnt shape give the events that dicts give."""

import json
import random

import pytest

from chronicle.events.decoder import Decoder
from chronicle.readers.objects import ObjectReader

TIMES = [
    1,
    2.5,
    10**18,
    "7",
    "2026-03-01T08:00:00Z",
    "03/04/2026",
    "13/04/2026",
    "08:00",
    "",
    None,
    True,
    [1],
]
TYPES = ["a", "b", "é", 'a"b', "", 7, None, {"action": "c"}]
VALUES = {
    **dict.fromkeys(["time", "timestamp", "date", "end", "at"], TIMES),
    **dict.fromkeys(["type", "event", "event.action", "id", "note"], TYPES),
}
ODD_NAMES = ["Time", "TIME", " time", 'a"b', "", "field_0", "__class__"]
OPTIONS = [
    {},
    {"type": "one"},
    {"type_field": "event.action"},
    {"time_field": "at"},
    {"time_field": ["date", "time"]},
    {"time_format": "%H:%M"},
    {"id_field": "id"},
    {"id_field": "event.action"},
]


def batches(rng):
    names = rng.sample(sorted(VALUES), 3)
    for _ in range(8):
        if rng.random() < 0.3:
            names.append(rng.choice(ODD_NAMES if rng.random() < 0.3 else sorted(VALUES)))
        choices = {name: VALUES.get(name, TIMES)[: rng.choice([2, 5, 99])] for name in names}
        yield [
            {name: rng.choice(choices[name]) for name in rng.sample(names, len(names)) if rng.random() < 0.9}
            for _ in range(150)
        ]


@pytest.fixture(scope="module")
def readings():
    """Each batch as dicts, and as it was read."""
    pairs = []
    for rng in map(random.Random, range(25)):
        reader = ObjectReader()
        for records in batches(rng):
            text = json.dumps(records) if rng.random() < 0.5 else "\n".join(map(json.dumps, records))
            pairs.append((records, reader.read(text.encode())))
    return pairs


def outcome(options, records, shape=None):
    decoder = Decoder(**options)
    batch = decoder.decode(records, 1, frozenset({"a", "c", "one"}), 5, shape=shape)
    events = [(e.type, e.time, e.seq, e.dated, e.record(), e.get("note"), e.get("x")) for e in batch.events]
    rejected = [index for index, _ in batch.rejected]
    ids = decoder.ids(records, shape)
    return events, rejected, ids, batch.count, batch.earliest, batch.latest, batch.dated, batch.stamped


@pytest.mark.parametrize("options", OPTIONS)
def test_a_shape_changes_nothing(readings, options):
    shaped = [(records, objects) for records, objects in readings if objects.shape is not None]
    assert len(shaped) > 30
    for records, objects in shaped:
        assert outcome(options, *objects) == outcome(options, records)


def test_objects_without_a_shape_are_the_same_dicts(readings):
    unshaped = [(records, objects) for records, objects in readings if objects.shape is None]
    assert unshaped
    for records, objects in unshaped:
        # Unlike ==, this tells 1 from True, and one order of fields from another.
        assert repr(objects.records) == repr(records)


def test_fields_and_types_without_end_are_still_read():
    reader = ObjectReader()
    for number in range(300):
        records = [{"type": f"t{number}", "time": 1, f"f{number // 4}": "x"}] * 100
        objects = reader.read(json.dumps(records).encode())
        assert [e.record() for e in Decoder().decode(objects.records, shape=objects.shape).events] == records


@pytest.mark.parametrize(
    "bad", [b"7", b'{"a":', b'{"time":"\xff"}', b'{"time":%b}' % (b"[" * 70 + b"]" * 70)]
)
def test_what_is_not_all_objects_is_left_to_the_general_reader(bad):
    reader, good = ObjectReader(), b'{"type":"a","time":1},' * 200
    assert [bool(reader.read(b"[%b{}]" % good).shape) for _ in range(2)] == [False, True]
    assert reader.read(b"[%b%b]" % (good, bad)) is None
