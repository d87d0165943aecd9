"""Intakes that receive an engine's events, but belong to none of its rules."""

from contextlib import suppress

from chronicle.engine.matching.scope import OverBudget
from chronicle.engine.persistence.snapshot import Packer, Unpacker
from chronicle.engine.routing.intake import Context, RuleInputs


def passive_intake(context: Context) -> RuleInputs:
    intake = RuleInputs(context)
    # It has no stage to run. The engine does not schedule an intake that says it is scheduled already.
    intake.scheduled = True
    return intake


def release(intake: RuleInputs, watermark: int) -> None:
    """Deliver the changes of attributes and the ticks of schedules up to the watermark."""
    # If this is past the budget, so is the rule itself, which the engine suspends and reports.
    with suppress(OverBudget):
        for feed in intake.feeds:
            feed.release(watermark)


def copy_feeds(original: RuleInputs, copy: RuleInputs) -> None:
    """Copy the values of attributes, and the next tick of each schedule."""
    for origin, feed in copy.by_origin.items():
        saved = original.by_origin[origin].save(packer := Packer())
        feed.restore(saved, Unpacker(packer.events))
