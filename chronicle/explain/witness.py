"""Stand-ins that make the engine give out what it would keep to itself."""

from copy import deepcopy
from dataclasses import replace

from chronicle.compiler import model as m
from chronicle.engine.matching.matcher import Matcher
from chronicle.engine.persistence.snapshot import Packer, Unpacker
from chronicle.engine.routing.intake import Intake
from chronicle.language.syntax import Operation


def unhidden(rule: m.Rule) -> m.Rule:
    return replace(rule, hidden=False) if isinstance(rule, m.State) and rule.hidden else rule


def witness_of(body: m.Chronicle, rule: m.Rule) -> m.Chronicle:
    """A chronicle whose recognitions are those of a state's block, or those that `merge` joins."""
    if body is rule and not body.merge:
        return body
    witness = replace(
        body, name=f"#{id(body)}", fingerprint="", merge=None, emits=[], recursive=False, reads=[]
    )
    if body.kind == "level":
        witness.tests = [_as_condition(test) for test in body.tests]
    if body.recursive:  # from outside, the state's own past is as late as any other rule's
        witness = deepcopy(witness)
        for pattern in witness.patterns():
            pattern.keep += rule.delay + 1
            pattern.lag = rule.delay if pattern.sides[0].type == rule.name else pattern.lag
    witness.reads = rule.reads
    return witness


def follow(witness: Matcher, block: Matcher, watermark: int) -> None:
    """Have a new witness go on from where its block is."""
    saved = block.save(packer := Packer())
    witness.restore(saved, Unpacker(packer.events), watermark)
    copy_feeds(block.intake, witness.intake)


def copy_feeds(subscription: Intake, target: Intake) -> None:
    """The values of attributes, and the next tick of schedules."""
    for origin, feed in target.by_origin.items():
        saved = subscription.by_origin[origin].save(packer := Packer())
        feed.restore(saved, Unpacker(packer.events))


def _as_condition(test: m.Test) -> m.Test:
    if not (isinstance(test, m.Let) and isinstance(test.expression, Operation)):
        return test
    comparison = test.expression.operands[0]
    return m.Condition(test.place, comparison, needs=test.needs, points=test.points, waits=test.waits)
