"""The generator reaches all of the language, and its scenarios are worth running."""

from collections import Counter

import pytest

from . import generate
from .choices import ALLEN, CONVERSES, free_points
from .expressions import COMPARISONS, ON_ANYTHING, ON_NUMBERS, ON_TEXT, ON_TIMES, OVER_NUMBERS, OVER_VALUES
from .generator.dice import Dice
from .generator.program import program
from .rules import Allen, Block, Chronicle, Event, For, Hold, Is, Lookup, Occurs, Policy, State
from .scenario import Recognized
from .terms import (
    ANY,
    OO,
    Aggregate,
    Atom,
    Attribute,
    Call,
    In,
    LastEvents,
    Op,
    Pattern,
    Point,
    Range,
    TimeIn,
    Var,
    Working,
    every,
    walk,
)

NODES = "Aggregate All Allen Change Cron Duration Emit Gap Last Let Not"
NODES += " Between Calendar For KeyCount NamedNumber NamedWord TimeIn Total Until"
FORMS = """event next previous interval noevent occurs hold-range hold-at hold-before hold-binds hold-movable
either where wildcard positions fields nested named-attribute optional in list domain free two-free start end
after through variable-duration unbounded head-point cooldown consume merge warmup per lookup not-lookup
initiated terminated during expires formula valued-state reads-chronicle reads-state
threshold formula-lookup hold-condition hold-compares hold-each last-events last-events-state working-hours
working-days working-delay calendar-state calendar-duration over-percentile over-slope tuples meta private"""
CONSTRUCTS = {*NODES.split(), *FORMS.split(), "consume counted"}
VOCABULARY = {*ALLEN, *CONVERSES, *COMPARISONS, *ON_NUMBERS, *ON_TEXT, *ON_TIMES, *ON_ANYTHING, "and", "or"}
VOCABULARY |= {f"over-{function}" for function in OVER_NUMBERS | OVER_VALUES}


def forms(node):
    match node:
        case Event():
            return {node.keyword: True, "interval": node.since}
        case Occurs():
            return {"occurs" if node.most else "noevent": True}
        case Hold():
            when = "range" if isinstance(node.when, Range) else "before" if node.before else "at"
            binds = isinstance(node.fact, Is) and isinstance(node.fact.value, Var)
            return {
                f"hold-{when}": True,
                "hold-binds": binds,
                "hold-movable": node.movable_start,
                "hold-each": node.members,
                "hold-compares": node.reads_variables,
                "hold-condition": not isinstance(node.fact, Is),
            }
        case Pattern():
            types = "".join(str(side.type)[:2] + " " for side in node.sides if isinstance(side, Atom))
            reads = {"reads-chronicle": "c0" in types, "reads-state": "s0" in types}
            return {"either": node.sides[1:], "where": node.where, **reads}
        case Atom():
            nested = "o.k" in dict(node.fields)
            return {
                "wildcard": node.type is ANY,
                "positions": node.args,
                "fields": node.fields,
                "nested": nested,
            }
        case Attribute():
            return {"named-attribute": node.field, "calendar-state": node.atom.type == "office"}
        case Var():
            return {"optional": node.optional}
        case In():
            return {"list" if isinstance(node.among, Var) else "in": True, "domain": node.domain}
        case Point():
            return {node.name: True, "variable-duration": isinstance(node.shift, Var)}
        case Range():
            return {"after": node.after, "through": node.through}
        case Chronicle():
            return {
                "head-point": node.at,
                "free": free_points(node.body),
                "two-free": free_points(node.body)[1:],
            }
        case Policy():
            return {node.keyword: True, "per": node.per}
        case Lookup():
            return {"not-lookup" if node.negated else "lookup": True}
        case State():
            return {
                "expires": node.expires,
                "formula": node.formula,
                "valued-state": node.value,
                "meta": node.has_meta,
                "formula-lookup": every(Lookup, node.formula),
            }
        case Op(Attribute()):
            return {"threshold": True, node.op: True}
        case LastEvents():
            return {"last-events" if node.high else "last-events-state": True}
        case Working():
            return {"working-days" if node.in_days else "working-hours": True}
        case For():
            return {"working-delay": isinstance(node.seconds, Working)}
        case TimeIn():
            return {"calendar-duration": str(node.formula) == "office"}
        case Block(word) | Call(word) | Allen(_, word) | Op(_, word):
            return {word: True}
        case Aggregate():
            return {f"over-{node.function}": True, "tuples": isinstance(node.of, tuple)}
    return {"unbounded": getattr(node, "high", 0) == OO}


def constructs(rules):
    nodes = walk(rules)
    return {type(node).__name__ for node in nodes} | {
        name for n in nodes for name, used in forms(n).items() if used
    }


@pytest.fixture(scope="module")
def sample():
    return [generate(seed) for seed in range(300)]


def test_every_function_and_relation_is_reached():
    reached = set().union(*(constructs(program(Dice(seed, 0))) for seed in range(2000)))
    assert not VOCABULARY - reached


def test_every_construct_is_in_a_rule_that_fires(sample):
    reached = set()
    for scenario in sample:
        reached |= constructs(tuple(rule for rule in scenario.rules if rule.head.type not in scenario.idle))
        reached |= {"private"} if scenario.private and not scenario.idle else set()
    assert not CONSTRUCTS - reached


def test_most_scenarios_have_results_and_ties(sample):
    counts = Counter()
    for scenario in sample:
        counts["recognitions"] += any(isinstance(result, Recognized) for result in scenario.expected)
        counts["all fire"] += not scenario.idle
        counts["ties"] += len({event["time"] for event in scenario.events}) < len(scenario.events)
    assert min(counts.values()) > 0.7 * len(sample), counts
