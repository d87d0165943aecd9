"""What becomes of the states that hold when the rules change."""

from chronicle.engine import Engine, Result, StateInterval
from chronicle.events.values import canonical

from ..store.log import RuleChange


def hand_over(old: Engine, new: Engine, change: RuleChange, announced: list[Result]) -> list[Result]:
    """Return the ends of states that hold only under the old rules, and the starts of those only under the new.

    `announced` is what the rebuild already announces, and is not repeated.
    """
    _redate(old, new, change)
    before = {state.identity(): state for state in old.states()}
    after = {state.identity(): state for state in new.states()}
    known = {_ending(one, None).identity() for one in announced if isinstance(one, StateInterval)}
    ends = [_ending(one, new.watermark) for id, one in before.items() if id not in after and id not in known]
    return [*ends, *(one for id, one in after.items() if id not in before and id not in known)]


def _redate(old: Engine, new: Engine, change: RuleChange) -> None:
    """Set the starts of the new engine's states, so that they do not contradict what was announced.

    A state that also held under the old rules keeps its start. Any other starts at the change.
    """
    starts = {_subject(state): state.began for state in old.states()}
    delays = {state.name: state.delay for state in new.rules.states}
    for state in new.states():
        if state.name in change.continued and state.began < (cut := change.announce_from[state.name]):
            undecided = max(state.began, cut - delays[state.name])
            state.began = state.instant = starts.get(_subject(state), undecided)


def _subject(state: StateInterval) -> tuple[object, ...]:
    return state.name, canonical(state.args), canonical(state.value)


def _ending(state: StateInterval, time: int | None) -> StateInterval:
    return StateInterval(state.name, state.args, state.value, state.began, time, state.unit, state.dated)
