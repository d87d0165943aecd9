"""What becomes of the states that hold when their rule is edited."""

from msgspec import json

from chronicle.engine import Engine, Result, StateInterval, open_interval
from chronicle.events.values import canonical

from ..store.cold import Holding
from ..store.spaces import SpacePlan


def holding_of(state: StateInterval, key: str) -> Holding:
    """The start has a column of its own."""
    args, value, began, *rest = state.packed()
    return Holding(key, state.name, began, json.encode([args, value, *rest]))


def interval_of(holding: Holding, unit: int) -> StateInterval:
    args, value, *rest = json.decode(holding.state)
    return open_interval(holding.name, unit, [args, value, holding.began, *rest])


def hand_over(
    old: list[StateInterval],
    new: list[StateInterval],
    engine: Engine,
    plan: SpacePlan,
    announced: list[Result],
) -> list[Result]:
    """Return the ends of states that hold only under the old rules, and the starts of those only under the new.

    `announced` is what the new rules have announced of the time before, and is not repeated.
    """
    _redate(old, new, engine, plan)
    before = {state.identity(): state for state in old}
    after = {state.identity(): state for state in new}
    known = {one.ending(None, []).identity() for one in announced if isinstance(one, StateInterval)}
    cuts = {state.name: engine.watermark_of(state) for state in engine.rules.states}
    ends = [
        one.ending(cuts[one.name], []) for id, one in before.items() if id not in after and id not in known
    ]
    return [*ends, *(one for id, one in after.items() if id not in before and id not in known)]


def _redate(old: list[StateInterval], new: list[StateInterval], engine: Engine, plan: SpacePlan) -> None:
    """Set the starts of the new rules' states, so that they do not contradict what was announced.

    A state that also held under the old rules keeps its start. Any other starts at the change.
    """
    starts = {_subject(state): state.began for state in old}
    delays = {state.name: state.delay for state in engine.rules.states}
    for state in new:
        if state.name in plan.continued and state.began < (cut := plan.announce_from[state.name]):
            undecided = max(state.began, cut - delays[state.name])
            state.began = state.instant = starts.get(_subject(state), undecided)


def _subject(state: StateInterval) -> tuple[object, ...]:
    return state.name, canonical(state.args), canonical(state.value)
