"""Plan recognition: of the chronicles that have an open instance for a key, which will be recognized first?

The prior is each one's base rate. It is updated by what history shows in ever narrower contexts: these
chronicles being open, at these stages, after this event, and the one before it, and so on.
"""

import json
from collections.abc import Iterator
from math import prod
from typing import Final

from chronicle.engine.inspect import Situation
from chronicle.forecast.history import Dataset, Situations
from chronicle.forecast.model import Model, PlanCounts
from chronicle.forecast.rates import ANY_STAGE
from chronicle.forecast.situation import SYMBOLS

NONE: Final = ""
_ORDER: Final = 3
# How many examples a context borrows from the wider one.
_BORROWED: Final = 5.0
_FEWEST: Final = 3
# The situations of one key at one time, by chronicle.
OpenPlans = dict[str, Situation]


def open_plans(situations: Situations) -> list[OpenPlans]:
    """In order of time."""
    found: dict[tuple[int, object], OpenPlans] = {}
    for name in sorted(situations):
        for situation in situations[name]:
            if situation.has_instance and not situation.silent:
                found.setdefault((situation.time, situation.key), {})[name] = situation
    return [found[key] for key in sorted(found, key=lambda key: key[0])]


def _contexts(plans: OpenPlans) -> Iterator[str]:
    context = json.dumps(list(plans))
    yield context
    context += " ".join(situation.stage for situation in plans.values())
    yield context
    for symbols in list(zip(*(one.answers[SYMBOLS:] for one in plans.values()), strict=True))[:_ORDER]:
        context += json.dumps(list(dict.fromkeys(symbols)))
        yield context


def count_plans(model: Model, history: Dataset) -> dict[str, PlanCounts]:
    tallies: dict[str, PlanCounts] = {}
    for plans in open_plans({name: history.examples[name] for name in model.chronicles}):
        waits = {name: one.wait for name, one in plans.items() if one.wait is not None}
        winners = [name for name, wait in waits.items() if wait == min(waits.values())] or [NONE]
        following = next(iter(plans.values())).next or NONE
        for context in _contexts(plans):
            counts = tallies.get(context) or tallies.setdefault(context, PlanCounts())
            counts.nexts[following] = counts.nexts.get(following, 0) + 1
            for winner in winners:
                counts.firsts[winner] = counts.firsts.get(winner, 0) + 1 / len(winners)
    return {context: counts for context, counts in tallies.items() if sum(counts.nexts.values()) >= _FEWEST}


def posterior(model: Model, plans: OpenPlans) -> PlanCounts:
    """The probability that each chronicle is the first, and that each type of event is the next."""
    firsts = {name: model.chronicles[name].rates[ANY_STAGE].probability for name in plans}
    firsts[NONE] = prod(1 - rate for rate in firsts.values())
    belief = PlanCounts(_updated({}, firsts))
    for context in _contexts(plans):
        if (counts := model.plans.get(context)) is None:
            break
        belief = PlanCounts(_updated(belief.firsts, counts.firsts), _updated(belief.nexts, counts.nexts))
    return belief


def _updated(prior: dict[str, float], counts: dict[str, float]) -> dict[str, float]:
    weights = {name: _BORROWED * prior.get(name, 0) + counts.get(name, 0) for name in prior | counts}
    total = sum(weights.values()) or 1
    return {name: weight / total for name, weight in weights.items()}
