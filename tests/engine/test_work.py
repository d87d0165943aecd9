"""Work follows input plus output. It is counted in the engine's own steps, never timed."""

import random
from itertools import permutations, product

import pytest

import chronicle
from chronicle.compiler.planning.order import time_order

SEQUENCE = "chronicle s[?k] { event(a[k=?k], A) event(b[k=?k], B) event(c[k=?k], C) A < B < C  C - A <= 60 }"
PAIR = "chronicle p {{ event(a, A) event(b, B) B - A in [0, 1d] {} }}"


def run(text, events, size=500, **options):
    """The results, the steps of work, and the plans that were used."""
    live = chronicle.Recognizer(chronicle.compile(text), 0, **options)
    (matcher,) = live.engine.stages[0].matchers
    found, plans = [], []
    for at in range(0, len(events) + size, size):
        found += live.feed(events[at : at + size]) if at < len(events) else live.finish()
        plans.append(matcher.search.order)
    return found, matcher.scope.work, plans


def stream(types):
    return [{"type": type, "time": time, "k": time % 3} for time, type in enumerate(types)]


def test_the_plan_follows_the_rates_and_changes_no_result():
    rng = random.Random(1)
    events = stream(rng.choices("abc", [1, 300, 300], k=9000) + rng.choices("abc", [300, 300, 1], k=30000))
    found, work, plans = run(SEQUENCE, events)
    expected, classic_work, _ = run(SEQUENCE, events, plans=time_order)
    assert (plans[10][0], plans[-1][0]) == (0, 2)
    assert sorted(one.identity() for one in found) == sorted(one.identity() for one in expected)
    assert work * 3 < classic_work


def test_an_event_declared_rare_is_the_root():
    _, _, plans = run(SEQUENCE.replace("event(b", "rare event(b"), stream("abbbbbbc" * 100))
    assert {plan[0] for plan in plans} == {1}


@pytest.mark.parametrize("plans", [None, time_order])
@pytest.mark.parametrize(
    ("thinning", "count"), [("noevent(a, (after A, B))", 1000), ("consume", 1000), ("cooldown 40", 100)]
)
def test_thinning_cuts_the_search_in_a_long_window(thinning, count, plans):
    found, work, _ = run(PAIR.format(thinning), stream("aaab" * 1000), plans=plans)
    assert len(found) == count
    assert work < 5 * 4000


def test_consume_pairs_a_burst_at_one_instant_in_order():
    events = [{"type": type, "time": 0, "n": n} for type in "ab" for n in range(1000)]
    found, work, _ = run(PAIR.format("consume"), events, size=2000)
    assert [[one["n"] for one in pair.events] for pair in found] == [[n, n] for n in range(1000)]
    assert work < 5 * 2000


@pytest.mark.parametrize("plans", [None, time_order])
def test_a_long_chronicle_gives_up_a_root_that_cannot_complete(plans):
    events = " ".join(f"event({type}, T{at})" for at, type in enumerate("abcdefghij"))
    chain = " < ".join(f"T{at}" for at in range(10))
    text = f"chronicle long {{ {events} {chain} end - start <= 999 }}"
    swapped = "".join(type * 20 for type in "abcdfeghij") + "z" * 1000
    found, work, _ = run(text, stream(swapped), size=2000, plans=plans)
    assert found == []
    assert work < 20_000


@pytest.mark.parametrize("plans", [None, time_order])
def test_looking_ahead_loses_nothing(plans):
    text = "chronicle four { event(a, A) event(b, B) event(c, C) event(d, D) A < B < C < D  D - A <= 150 }"
    types = random.Random(2).choices("abcd", [1, 9, 9, 1], k=300)
    at = {type: [time for time, one in enumerate(types) if one == type] for type in "abcd"}
    spans = [(a, d) for a in at["a"] for d in at["d"] if 0 < d - a <= 150]
    expected = sum(a < b < c < d for a, d in spans for b in at["b"] if a < b < d for c in at["c"])
    assert len(run(text, stream(types), size=37, plans=plans)[0]) == expected


@pytest.mark.parametrize(("policy", "count"), [("cooldown 1h", 1), ("consume", 1000)])
def test_policies_cut_the_search_where_events_come_in_any_order(policy, count):
    text = f"chronicle any {{ event(a, A) event(b, B) event(d, D) end - start <= 5min {policy} }}"
    found, work, _ = run(text, stream("abd" * 1000))
    assert len(found) == count
    assert work < 5 * 3000


@pytest.mark.parametrize(
    ("statements", "count"),
    [
        ("event(a[time=?v], A) event(b[n=?w], B) B - A in [0, 1d] ?v = ?w", 1000),
        ("event(a, A) event(b, B) B - A in [0, 1d] occurs(0, 1, a, (after A, B))", 1999),
        ("event(a, A) event(b, B) abs(B - A) <= 1", 1999),
    ],
)
def test_other_spellings_of_joins_and_bounds_narrow_the_search(statements, count):
    events = [one | {"n": one["time"] - 1} for one in stream("ab" * 1000)]
    found, work, _ = run(f"chronicle c {{ {statements} }}", events)
    assert len(found) == count
    assert work < 5 * 2000


@pytest.mark.parametrize("plans", [None, time_order])
@pytest.mark.parametrize("size", [1, 500])
@pytest.mark.parametrize(
    ("modes", "count"), [(["on", "off"], 500), (["off"], 0)], ids=["it changes often", "it is never right"]
)
def test_a_hold_between_two_events_narrows_the_search(modes, count, size, plans):
    events = [one | {"value": modes[one["time"] // 3 % len(modes)]} for one in stream("mab" * 1000)]
    found, work, _ = run(PAIR.format("hold(m:on, (A, B))"), events, size, plans=plans)
    assert len(found) == count
    assert work < 5 * 3000


@pytest.mark.parametrize("test", ["noevent(c, (B - 5, B))", "hold(c.k:9, B)", "count(c, (B - 5, B)) > 9"])
def test_what_rejects_a_root_is_tried_before_its_partners(test):
    found, work, _ = run(PAIR.format(test), stream("acb" * 1000))
    assert found == []
    assert work < 5 * 3000


@pytest.mark.parametrize("block", ["initiated", "during"])
def test_a_block_of_a_state_stops_at_one_choice(block):
    found, work, _ = run(
        f"state s {{ {block} {{ event(a, A) event(b, B) B - A in [0, 1d] }} }}", stream("ab" * 1000)
    )
    assert (found[-1].start, found[-1].end) == ((0, 1999) if block == "during" else (1, None))
    assert work < 5 * 2000


def test_a_neighbour_that_never_suits_is_tried_once_for_each_instance():
    text = "chronicle fall { event(a[time=?u], A) next(b[time=?v] where ?v < ?u, B, after A) B - A <= 1d }"
    found, work, _ = run(text, stream("ab" * 200), size=1)
    assert found == []
    assert work < 2 * 200**2


def test_a_new_plan_that_joins_two_buffers_keeps_the_longer():
    text = "chronicle c { event(b[k=?k], T) event(a[k=?k], T) event(b[k=?k], U) T - U in [2, 4] }"
    orders = list(permutations(range(3)))
    for before, after in product(orders, orders):
        live = chronicle.Recognizer(chronicle.compile(text), 0, plans=lambda *_, order=before: order)
        live.feed([{"type": "b", "time": 3, "k": "q"}, {"type": "a", "time": 5, "k": "z"}])
        live.engine.replan(lambda *_, order=after: order)
        found = live.feed([{"type": "a", "time": 5, "k": "q"}, {"type": "b", "time": 5, "k": "q"}])
        assert len(found) == 1, (before, after)
