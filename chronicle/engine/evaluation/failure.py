"""Whether a statement about a range has failed for good, so that no event still to come could save it.

Only two can fail before their range is over: a count that has too many events, and a `hold` whose value is lost.
"""

from chronicle.engine.evaluation.checks import Check, Count
from chronicle.engine.evaluation.holds import Hold
from chronicle.engine.matching.buffer import first_from
from chronicle.engine.matching.scope import Scope
from chronicle.events.time import FOREVER


def has_failed(check: Check, scope: Scope) -> bool:
    """Whether it has, for the choice in the scope and at the scope's watermark."""
    if isinstance(check, Hold):
        # Until the watermark passes the start of the range, the attribute can still get the right value.
        started = check.watch.span.first.at(scope) + check.watch.lag < scope.watermark
        return started and not check.passes(scope)
    return isinstance(check, Count) and check.exceeded(scope)


def failure_time(check: Check, scope: Scope) -> int:
    """When the events so far make it fail, or FOREVER. For a `hold` that has not started, this can still change."""
    if isinstance(check, Count) and check.exceeded(scope):
        watch = check.watch
        return watch.found[watch.first + check.most].time + watch.lag
    if isinstance(check, Hold) and not check.passes(scope):
        return _value_lost(check, scope) + check.watch.lag
    return FOREVER


def _value_lost(hold: Hold, scope: Scope) -> int:
    """When the last attribute that could satisfy a `hold` changed; or its start, if none could."""
    first = latest = hold.watch.span.first.at(scope)
    for series in hold.candidates(scope):
        index = first_from(series, first + 1)
        if index < len(series) and hold.value_before(scope, series, index) is not None:
            latest = max(latest, series[index].time)
    return latest
