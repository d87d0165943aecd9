"""A state that is still open is scored as far as its own key's record goes."""

import pytest

import chronicle
from chronicle.learn import score

BY_FIELD = "state on[?k] { initiated { event(up[k=?k], T) } terminated { event(down[k=?k], T) } }"
BY_POSITION = BY_FIELD.replace("k=", "")
ROWS = [(0, "up", "a"), (40, "up", "a"), (900, "up", "b"), (1000, "down", "b")]


def scored(text, labels, rows=ROWS):
    events = [
        {"time": time, "type": type, **({"k": key} if "k=" in text else {"args": [key]})}
        for time, type, key in rows
    ]
    labels = [{"state": "on", "k": key, "start": start, "end": end} for key, start, end in labels]
    one = score(chronicle.compile(text), events, labels)["on"]
    return [count // 10**9 for count in (one.right, one.recognized, one.labelled)]


@pytest.mark.parametrize("text", [BY_FIELD, BY_POSITION])
@pytest.mark.parametrize(
    ("end", "counts"),
    [(40, [140, 140, 140]), (10, [110, 140, 110]), (70, [170, 170, 170]), (None, [140, 140, 140])],
)
def test_an_open_state_ends_with_its_key(text, end, counts):
    assert scored(text, [("a", 0, end), ("b", 900, 1000)]) == counts


def test_an_event_that_no_rule_reads_prolongs_the_record():
    assert scored(BY_FIELD, [("a", 0, 40), ("b", 900, 1000)], [*ROWS, (60, "noise", "a")]) == [140, 160, 140]


def test_an_expiry_counts_in_full():
    text = "state on[?k] { initiated { event(up[k=?k], T) } expires 50 }"
    assert scored(text, [("a", 0, 40)]) == [40, 140, 40]


def test_intervals_that_are_pending_are_said_to_be():
    text = "state on[?k] { during { event(up[k=?k], S) event(*[k=?k], E) E - S in ]0, 500] } }"
    with pytest.warns(UserWarning, match="pending"):
        scored(text, [("a", 0, 540)])


def test_a_pair_is_scored_until_the_last_event_of_either():
    rules = chronicle.compile("state met[?a, ?b] { initiated { event(up[k=?a], T) event(down[k=?b], T) } }")
    rows = [(0, "up", "a"), (0, "down", "b"), (30, "down", "b"), (1000, "up", "c")]
    events = [{"time": time, "type": type, "k": key} for time, type, key in rows]
    one = score(rules, events, [{"state": "met", "a": "a", "b": "b", "start": 0, "end": 15}])["met"]
    assert (one.precision, one.recall) == (0.5, 1)
