"""The constructs whose probabilities cannot be computed exactly at a reasonable cost."""

from collections.abc import Iterator

from chronicle.compiler import Rules
from chronicle.compiler import model as m
from chronicle.language.diagnostics import Findings, Place, fault

EXACT_AGGREGATES = ("count", "distinct", "min", "max", "first", "last")
_Refusal = tuple[Place, str, str]


def refuse_inexact(rules: Rules) -> None:
    """Raises RuleError, naming each of them."""
    findings = Findings()
    states = {state.name for state in rules.states}
    for rule in rules.ordered:
        refusals = [
            one for body in rule.bodies() for one in (*_of_statements(body), *_of_patterns(body, states))
        ]
        if isinstance(rule, m.State) and rule.timer and rule.timer.kind == "total":
            refusals.append((rule.place, "a total", "use `for` alone"))
        if isinstance(rule, m.State) and rule.model:
            refusals = [
                (rule.model.place, f"'{rule.model.name}'", "models and plans read only certain events")
            ]
        for place, what, fix in refusals:
            with findings:
                raise fault(place, f"{what} cannot be computed exactly from uncertain events", fix)
    findings.stop_on_errors()


def _of_statements(chronicle: m.Chronicle) -> Iterator[_Refusal]:
    if chronicle.merge:
        yield chronicle.merge.place, "`merge`", "thin the recognitions with `cooldown`, or define a state"
    if "#keys" in chronicle.variables:
        yield chronicle.place, "a count of keys", "count events over a window"
    if chronicle.consume_counted:
        yield chronicle.consume_counted, "`consume counted`", "thin the recognitions with `cooldown`"
    for point in chronicle.movable:
        yield chronicle.place, f"the movable time point {point}", f"fix it, as in {point} = T0 + 5min"
    for watch in chronicle.watches():
        if isinstance(watch, m.Aggregate) and watch.function not in EXACT_AGGREGATES:
            yield watch.place, f"`{watch.function}`", f"these can: {', '.join(EXACT_AGGREGATES)}"
        if isinstance(watch, m.Aggregate) and watch.others:
            yield watch.place, "`distinct` of several variables", "count one of them"
        if watch.range.count:
            yield watch.place, "the last events of a key", "give a range of time"
        if isinstance(watch, m.Hold) and watch.lists_keys:
            yield watch.place, "a `hold` for each key", "bind its arguments with an event"
        for inner in m.walk(watch.pattern):
            if isinstance(inner, m.Aggregate):
                yield inner.place, "an aggregate inside the `where` of a range", "bind it with `let` first"


def _of_patterns(chronicle: m.Chronicle, states: set[str]) -> Iterator[_Refusal]:
    for pattern in chronicle.patterns():
        for side in pattern.sides:
            if side.source is None and side.type in states:
                fix = f"read its changes, as in {side.type}[...]:(true, false), or use `hold`"
                yield pattern.place, f"an interval of the state '{side.type}', as an event,", fix
