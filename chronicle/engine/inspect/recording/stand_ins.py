"""Rules that are added to a run, so that results which the engine would keep to itself come out."""

from copy import deepcopy
from dataclasses import replace

from chronicle.compiler import model as m
from chronicle.engine.inspect.intakes import copy_feeds
from chronicle.engine.matching.matcher import Matcher
from chronicle.engine.persistence.snapshot import Packer, Unpacker
from chronicle.language.syntax import Operation


def unhidden(rule: m.Rule) -> m.Rule:
    if isinstance(rule, m.State):
        return replace(rule, hidden=False, private=False) if rule.private else rule
    return rule


def stand_in_for(body: m.Chronicle, rule: m.Rule) -> m.Chronicle:
    """A chronicle whose recognitions are those of a state's block or a private chronicle, or those that `merge` joins.

    Any other chronicle stands for itself.
    """
    if body is rule and not (body.merge or body.private):
        return body
    stand_in = replace(
        body,
        name=f"#{id(body)}",
        fingerprint="",
        merge=None,
        emits=[],
        recursive=False,
        reads=[],
        private=False,
    )
    if body.kind == "level":
        stand_in.tests = [_as_condition(test) for test in body.tests]
    # The stand-in reads the state from outside, so the state's changes reach it as late as they reach any rule.
    if body.recursive:
        stand_in = deepcopy(stand_in)
        for pattern in stand_in.patterns():
            pattern.keep += rule.delay + 1
            pattern.lag = rule.delay if pattern.sides[0].type == rule.name else pattern.lag
    stand_in.reads = rule.reads
    return stand_in


def catch_up(stand_in: Matcher, block: Matcher, watermark: int) -> None:
    """Have a new stand-in go on from where its block is."""
    saved = block.save(packer := Packer())
    stand_in.restore(saved, Unpacker(packer.events), watermark)
    copy_feeds(block.intake, stand_in.intake)


def _as_condition(test: m.Test) -> m.Test:
    if not (isinstance(test, m.Let) and isinstance(test.expression, Operation)):
        return test
    comparison = test.expression.operands[0]
    return m.Condition(test.place, comparison, needs=test.needs, points=test.points, waits=test.waits)
