"""The engine's short cuts, which start only at dozens or hundreds of entries of one key."""

import os
from decimal import Decimal
from random import Random

import pytest

from . import choices, properties, scenario
from .driver import Run, batches
from .expressions import ORDERS
from .rules import Chronicle, Event, Gap, Let, Occurs, Policy, State
from .terms import (
    OO,
    Aggregate,
    Atom,
    Attribute,
    Between,
    Call,
    LastEvents,
    Op,
    Pattern,
    Point,
    Range,
    TimeIn,
    Var,
)

ROUNDS = int(os.environ.get("CHRONICLE_SCENARIOS", 300)) // 150
LENGTH = 400  # seconds
K, X, Y, N = map(Var, "kxyn")
A, B = Point("T0"), Point("T1")


def about(type, value=None, where=None):
    return Pattern((Atom(type, fields=(("k", K), *[("x", value)] * bool(value))),), where)


def back(dice):
    return Range(Point(A.name, Decimal(-dice.randint(60, 300))), A, dice.random() < 0.5, dice.random() < 0.5)


def stream(dice, count, value, asked=14):
    """Many `b`, and a few `a` and `c` that look at them. Nearly all have one key."""
    types = dice.sample("b" * count + "a" * asked + "c" * 5, count + asked + 5)
    times = sorted(dice.choices(range(LENGTH), k=len(types)))
    return tuple(
        {"id": f"e{at}", "type": type, "time": time, "k": dice.choice("p" * 19 + "q"), "x": value(type)}
        for at, (type, time) in enumerate(zip(types, times, strict=True))
    )


def words(dice, usual):
    """Long runs of one word, so that there is something to jump over."""
    rare = [
        "ann",
        "ANN",
        "Bo",
        "bo",
        1,
        "1",
        "01",
        True,
        "TRUE",
        *[["ann", "Bo"], ["cy"]] * (dice.random() < 0.4),
    ]
    return lambda type: dice.choice(rare) if dice.random() < (0.08 if type == "b" else usual) else "cy"


def numbers(dice):
    odd = dice.choice([[], [], ["2.50", "007"], ["NA"], [[1, 900]]])
    return lambda _: dice.choice(odd) if odd and dice.random() < 0.01 else dice.randrange(4000) / 4


def lowered(variable):
    return Call("lower", (variable,))


def join(dice, condition, usual):
    low = Decimal(-dice.randint(60, 200))
    body = Event(about("a", X), None, A), Event(about("b", Y), None, B), condition
    gap = Gap(B, A, low, dice.choice([Decimal(0), -low]))
    policies = dice.choice([(), (), (Policy("consume"),), (Policy("cooldown", Decimal(7)),)])
    return [Chronicle(Atom("r", (K,)), (*body, gap), None, policies)], stream(dice, 250, words(dice, usual))


def unequal_join(dice):
    return join(dice, dice.choice([Op(X, "!=", Y), Op(lowered(X), "!=", lowered(Y))]), 0.1)


def join_in_lower_case(dice):
    return join(dice, dice.choice([Op(lowered(X), "=", lowered(Y)), Op(X, "=", lowered(Y))]), 0.9)


def measuring(*amounts):
    """A rule for each, since one that has no value would hide the others."""
    return [
        Chronicle(Atom(f"r{at}", (K, N)), (Event(about("a", X), None, A), Let(N, amount)))
        for at, amount in enumerate(amounts)
    ]


def comparison_in_a_range(dice):
    tests = Op(Y, "!=", X), Op(Y, "=", X), Op(lowered(Y), "=", lowered(X))
    absent = Occurs(*dice.choice([(0, 0), (2, OO)]), about("b", Y, dice.choice(tests)), back(dice))
    rules = measuring(Aggregate("count", None, about("b", Y, dice.choice(tests)), back(dice)))
    rules.append(Chronicle(Atom("absent"), (Event(about("a", X), None, A), absent)))
    return rules, stream(dice, 250, words(dice, 0.5))


def partial_sums(dice):
    def part(function):
        where = Op(Y, dice.choice([*ORDERS, "!="]), X)
        return Aggregate(function, None if function == "count" else Y, about("b", Y, where), back(dice))

    return measuring(*map(part, dice.sample(["count", "sum", "avg"], 2))), stream(dice, 700, numbers(dice), 8)


def several_tallies(dice):
    """Each pair of events has a range of its own."""
    function = dice.choice(["sum", "stddev", "max", "median", "distinct", "slope", "percentile"])
    range = dice.choice([Range(A, B), Between(A, B, True, True)])
    amount = Aggregate(function, Y, about("b", Y), range, 90 if function == "percentile" else None)
    body = Event(about("a"), None, A), Event(about("c"), None, B), Gap(B, A, Decimal(0), Decimal(200))
    return [Chronicle(Atom("r", (K, N)), (*body, Let(N, amount)))], stream(dice, 300, numbers(dice))


def last_events(dice):
    def last(high):
        window = LastEvents(dice.choice([2, 20, 50]), high, dice.random() < 0.5)
        return Aggregate(dice.choice(["avg", "min", "median", "first"]), Y, about("b", Y), window)

    high = State(Atom("high", (K,)), formula=Op(last(None), ">", 450))
    return [*measuring(last(A), last(Point(A.name, Decimal(-30)))), high], stream(dice, 90, numbers(dice))


def time_in_a_state(dice):
    high = Op(Attribute(Atom("b", fields=(("k", K),)), "x"), ">", 500)
    return measuring(TimeIn(high, back(dice))), stream(dice, 200, lambda _: dice.randrange(1000))


def with_some_restarts(made, random):
    run = Run(made, properties.any_plan(random))
    for batch in batches(made, random, sizes=[1, 5, 40]):
        run.push(*batch)
        if random.random() < 0.15:
            run.restart()
    properties.agree(run.finish(), made.expected)


@pytest.mark.parametrize(
    "make",
    [
        *[unequal_join, join_in_lower_case, comparison_in_a_range, partial_sums, several_tallies],
        *[last_events, time_in_a_state],
    ],
)
def test_long_series(make, monkeypatch):
    monkeypatch.setattr(choices, "MOST_CHOICES", 10_000)
    monkeypatch.setattr(scenario, "MOST_RESULTS", 10_000)
    found = 0
    for seed in range(ROUNDS):
        rules, events = make(dice := Random(seed))
        made = scenario.Scenario(tuple(rules), events, Decimal(1))
        found += len(made.expected)
        try:
            properties.one_batch(made, dice)
            with_some_restarts(made, dice)
            dice.choice([properties.any_batches_in_any_order, properties.with_no_key_in_memory])(made, dice)
        except AssertionError as error:
            error.add_note(f"seed {seed}:\n{made.text}")
            raise
    assert found > 5 * ROUNDS
