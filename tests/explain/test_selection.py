"""Explaining one key runs the rules on that key's events, and still tells of other keys' slips."""

import pytest

import chronicle
from chronicle.engine.inspect import Recorder
from chronicle.explain import explain, selection

RULES = """
calendar office { hours "MON-SUN 00:00-23:00" }
state active[?id] {
  initiated { event( opened[id=?id], T ) }
  terminated { event( closed[id=?id], T ) }
}
state overdue[?id] = active[?id] for 1h of office in total while active[?id]
state staffed[?id] = active[?id] and office
chronicle quick[?id] { event( opened[id=?id], T ) event( closed[id=?id], U ) U - T in [0, 5] }
chronicle settled[?id] { event( opened[id=?id], T ) warmup 100 }
chronicle paired[?id] { event( opened[id=?id], T ) event( closed[id=?id], U ) T < U consume }
"""
EVENTS = [
    {"time": 10 * id + after, "type": type, "id": id}
    for id in range(200)
    for after, type in [(0, "opened"), (1, "closed")]
]


@pytest.fixture
def pushed(monkeypatch):
    """The ids in the events that any rerun was given."""
    ids, push = [], Recorder.push

    def counting(self, batch, *rest):
        ids.extend(event.get("id") for event in batch.events)
        return push(self, batch, *rest)

    monkeypatch.setattr(Recorder, "push", counting)
    return ids


@pytest.mark.parametrize("kept", [0, 1000])
@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("overdue", "never held"),
        ("staffed", "held once"),
        ("quick", "was recognized once"),
        ("settled", "was recognized once"),
    ],
)
def test_only_the_events_of_the_key_are_run(pushed, monkeypatch, name, verdict, kept):
    monkeypatch.setattr(selection, "_MOST_KEPT", kept)
    events = [*EVENTS[:84], {**EVENTS[84], "id": "42"}, *EVENTS[85:]]
    assert verdict in explain(chronicle.compile(RULES), events, name, where={"id": 42}).summary
    assert set(map(str, pushed)) == {"42"}


def test_a_near_match_is_sought_among_all_keys():
    events = [{"time": 0, "type": "opened", "id": "ab"}, {"time": 1, "type": "closed", "id": "AB"}, *EVENTS]
    why = explain(chronicle.compile(RULES), events, "quick", where={"id": "ab"})
    assert "Mind the spelling: `closed` at 1 has the `id` AB, not ab" in why.summary
    assert "its `id` is AB, but ?id is ab" in str(why)


def test_a_list_lets_another_key_take_the_event():
    steps = [("opened", 1), ("opened", 2), ("closed", [1, 2])]
    events = [{"time": at, "type": type, "id": id} for at, (type, id) in enumerate(steps)]
    rules = chronicle.compile(RULES)
    assert [explain(rules, events, "paired", where={"id": id}, until="oo").count for id in (1, 2)] == [1, 0]


def test_under_a_policy_no_miss_starts_from_an_event_that_another_key_took():
    rules = chronicle.compile(
        "chronicle back[?u] { event(pay[to=?u], T) event(pay[by=?u], U) U - T in [1, 5] cooldown 9 }"
    )
    events = [{"time": at, "type": "pay", "by": by, "to": to} for at, by, to in [(0, 1, 2), (1, 2, 3)]]
    why = explain(rules, events, where={"u": 3}, until="oo")
    assert [row.status for miss in why.misses for row in miss.statements].count("met") == 0
