"""Plans against sums over their derivations."""

from itertools import product

import pytest

import chronicle

GRAMMAR = {
    "a": [(0.5, "x r"), (0.5, "r y")],
    "b": [(1.0, "l x")],
    "r": [(0.3, "x r y"), (0.7, "y")],
    "l": [(0.2, "l y"), (0.8, "x")],
}
GOALS = {"a": 0.4, "b": 0.6}


def prefix(symbols, events, depth=0):
    """The probability that what the symbols derive starts with the events."""
    if not events or not symbols or depth > 30:
        return float(not events)
    if symbols[0] not in GRAMMAR:
        return prefix(symbols[1:], events[1:]) if symbols[0] == events[0] else 0
    return sum(
        share * prefix(way.split() + symbols[1:], events, depth + 1) for share, way in GRAMMAR[symbols[0]]
    )


def rules(more=""):
    def ways(name):
        return " | ".join(f"{share} {way.replace(' ', ', ')}" for share, way in GRAMMAR[name])

    lines = [
        f"goal {name} {GOALS[name]} = {ways(name)}" if name in GOALS else f"{name} = {ways(name)}"
        for name in GRAMMAR
    ]
    return chronicle.compile(f"plan p {{ {more}\n" + "\n".join(lines) + "}")


def last_records(plan, types):
    records = chronicle.infer(plan, [{"type": type, "time": at} for at, type in enumerate(types)])
    return [one for one in records if one["time"] == len(types) - 1]


@pytest.mark.parametrize("noise", [0, 0.2])
def test_goals_agree_with_all_derivations(noise):
    plan = rules(f"noise {noise}")
    for types in [*product("xy", repeat=3), "xxyyy", "xyyx"]:
        weights = dict.fromkeys(GOALS, 0)
        for goal, kept in product(GOALS, product([False, True], repeat=len(types))):
            meant = [type for type, keep in zip(types, kept, strict=True) if keep]
            chance = (1 - noise) ** len(meant) * (noise / 2) ** (len(types) - len(meant))
            weights[goal] += GOALS[goal] * chance * prefix([goal], meant)
        total = sum(weights.values())
        expected = {goal: weight / total for goal, weight in weights.items()} if total else {None: 1}
        assert {one["goal"]: one["probability"] for one in last_records(plan, types)} == pytest.approx(
            expected
        )


def test_the_next_events_and_the_parse():
    record = last_records(rules(), "xxy")[0]
    assert record["parse"] == "a(x, r(x, r(y)"
    assert record["next"] == [{"event": "y", "probability": pytest.approx(1)}]


def test_within_starts_a_new_attempt():
    assert [one["goal"] for one in last_records(rules(), "yyy")] == [None]
    assert [one["probability"] for one in last_records(rules("within 2"), "yyy")] == [1, 0]
