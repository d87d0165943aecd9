"""Reduces the verdicts of an attempt to one for each statement that the user wrote."""

from chronicle.compiler import model as m
from chronicle.compiler.network import Constraint
from chronicle.compiler.passes.tighten import origins
from chronicle.engine.inspect.attempts.attempt import Attempt, BrokenBound, PolicyEffect, Verdict
from chronicle.engine.inspect.attempts.timing import Timing
from chronicle.language.diagnostics import Place

_SEVERITY = {"met": 0, "untried": 1, "waiting": 2, "failed": 3}


def by_statement(attempt: Attempt, timing: Timing) -> list[Verdict]:
    body = timing.body
    worst: dict[object, Verdict] = {}
    for verdict in attempt.verdicts:
        key = verdict.place if verdict.place is not body.place else id(verdict)
        if key not in worst or _SEVERITY[verdict.status] > _SEVERITY[worst[key].status]:
            worst[key] = verdict
    for place, edges in timing.written.items():
        worst.setdefault(place, _constraint(place, edges[0], attempt, timing))
    verdicts = [one for one in worst.values() if one.place is not body.place or one.status != "met"]
    # The compiler makes a `level` block from a comparison, and the user wrote only that.
    if body.kind == "level":
        verdicts = [one for one in attempt.verdicts if isinstance(one.subject, m.Test)] or verdicts
    return sorted(verdicts, key=lambda one: (isinstance(one.subject, PolicyEffect), one.place.start))


def _constraint(place: Place, edge: Constraint, attempt: Attempt, timing: Timing) -> Verdict:
    """The verdict on a time constraint that has none of its own."""
    body = timing.body
    broken = [one.subject for one in attempt.verdicts if isinstance(one.subject, BrokenBound)]
    for bound in broken:
        if place in bound.places:
            return Verdict(place, "failed", bound)
    known = timing.fixed(attempt.entries)
    direct = {edge.earlier, edge.later} <= known
    known |= {f"?{name}" for name in attempt.values} | set(body.movable if attempt.free else ())
    needed = origins(body, edge.earlier) | origins(body, edge.later)
    return Verdict(place, "met" if direct or (needed <= known and not broken) else "untried", edge)
