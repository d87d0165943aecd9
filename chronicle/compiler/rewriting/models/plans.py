"""Resolves a plan into a stochastic grammar."""

from dataclasses import replace

from chronicle.compiler.beliefs import Plan
from chronicle.compiler.rewriting.models.carrier import Carrier, variables_of
from chronicle.compiler.rewriting.models.parameters import Parameters, number
from chronicle.language import syntax as s
from chronicle.language.diagnostics import Place, fault

# Lets three shares be 0.33 each.
_ROUNDING = 0.011


def plan_states(node: s.Model, unit: int) -> list[s.State]:
    head = node.head
    parameters = Parameters(node.body, ("noise", "within", "threshold"), "a plan", unit)
    threshold, noise = parameters.probability("threshold", 0.5), parameters.probability("noise", 0)
    plan = Plan(head.place, head.name, variables_of(head), threshold, noise, parameters.duration("within"))
    carrier = Carrier(node, plan)
    subplans: dict[str, s.Subplan] = {}
    for one in (one for one in node.body if isinstance(one, s.Subplan)):
        if subplans.setdefault(one.name, one) is not one:
            fix = "join its alternatives with |"
            raise fault(one.place, f"'{one.name}' is declared twice", fix, [subplans[one.name].place])
    if not (goals := [one for one in subplans.values() if one.goal]):
        raise fault(head.place, f"'{head.name}' has no goal", "add one, as in goal buy 0.3 = search, pay")
    shares = _shares([goal.share for goal in goals], head.place, "goals")
    plan.goals = {goal.name: share for goal, share in zip(goals, shares, strict=True)}
    positions: dict[str, int] = {}

    def symbol(pattern: s.Pattern) -> str | int:
        if pattern.place.text in subplans:
            return pattern.place.text
        if (words := "".join(pattern.place.text.split())) not in positions:
            positions[words] = len(plan.patterns)
            plan.patterns.append(pattern.place.one_line)
            carrier.add_pattern(pattern)
        return positions[words]

    for name, subplan in subplans.items():
        shares = _shares([way.share for way in subplan.ways], subplan.place, "alternatives")
        sequences = [tuple(map(symbol, way.parts)) for way in subplan.ways]
        plan.ways[name] = [way for way in zip(shares, sequences, strict=True) if way[0]]
    _refuse_endless_starts(plan, subplans)
    for at, goal in enumerate(goals):
        carrier.add_outcome(replace(head, value=s.Constant(goal.place, goal.name)), at)
    return carrier.states


def _shares(written: list[s.Node | None], place: Place, what: str) -> list[float]:
    """Those that are left out divide the rest equally."""
    given = [number(one) for one in written if one]
    total, missing = sum(filter(None, given)), len(written) - len(given)
    if None in given or (total >= 1 if missing else abs(total - 1) > _ROUNDING):
        raise fault(
            place, f"the probabilities of these {what} must add up to 1, and those given make {total:g}"
        )
    shares = [number(one) or 0.0 if one else (1 - total) / missing for one in written]
    return [share / sum(shares) for share in shares]


def _refuse_endless_starts(plan: Plan, subplans: dict[str, s.Subplan]) -> None:
    waiting = dict(plan.ways)
    while able := [name for name, ways in waiting.items() if any(way[0] not in waiting for _, way in ways)]:
        waiting = {name: ways for name, ways in waiting.items() if name not in able}
    for name in waiting:
        raise fault(
            subplans[name].place,
            f"'{name}' never comes to an event",
            "add an alternative that starts with one",
        )
