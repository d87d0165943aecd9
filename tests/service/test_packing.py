"""A replay gives events the times and types that they had on arrival, whichever version stored them."""

import json

import pytest

from chronicle.events.time import SECOND, format_time
from chronicle.service.store import packing

NINE, TEN = "2026-03-14T09:00:00Z", "2026-03-14T10:00:00Z"
# A record and options; the time and type in an entry without a version; and those in one written now.
ENTRIES = [
    ({"type": "a", "time": 0.25, "@timestamp": NINE}, {}, (0.25, "a"), (NINE, "a")),
    ({"type": "a", "Date": "2026-03-14", "Time": 100000}, {}, (100000, "a"), (TEN, "a")),
    ({"type": "a", "date": "2026-03-14", "time": "09:00"}, {}, (NINE, "a"), (NINE, "a")),
    ({"type": "a", "time": None, "ts": NINE, "end": 7}, {}, (7, "a"), (NINE, "a")),
    ({"type": "a", "time": "2026-03-14T10:00:00[Europe/Paris]"}, {}, (TEN, "a"), (NINE, "a")),
    ({"type": "a", "time": "20260314T100000[Europe/Paris]"}, {}, (TEN, "a"), (NINE, "a")),
    ({"type": "a", "time": "2026-03-14 10:00 +01:00 (CET)"}, {}, (NINE, "a"), (NINE, "a")),
    ({"type": "a", "concept:name": "b", "time": TEN, "time:timestamp": NINE}, {}, (TEN, "a"), (NINE, "b")),
    ({"type": ["b"], "event": "a", "time": 1}, {}, (1, "a"), (1, "b")),
    (
        {"d": "2026-03-14", "t": {"clock": "09:00"}, "e": {"kind": 7}},
        {"time_field": ["d", "t.clock"], "type_field": "e.kind"},
        (NINE, "7"),
        (NINE, "7"),
    ),
]


def replayed(entry, record):
    events = packing.unpack(entry, 5, None).events
    assert [(event.seq, event.record()) for event in events] == [(seq, record) for seq in range(5, 105)]
    [reading] = {(format_time(event.time, SECOND, event.dated), event.type) for event in events}
    return reading


@pytest.mark.parametrize(("record", "options", "then", "now"), ENTRIES)
def test_an_entry_keeps_its_meaning(record, options, then, now):
    body = json.dumps([record] * 100).encode()
    unversioned = json.dumps({"unit": SECOND, **options}).encode()
    assert replayed(packing.as_posted(unversioned, body), record) == then
    assert replayed(packing.as_posted(packing.preamble(SECOND, options), body), record) == now
