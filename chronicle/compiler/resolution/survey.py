"""What must be known of a whole chronicle before any statement is resolved, since statements come in any order."""

from chronicle.compiler.network import END, START
from chronicle.compiler.resolution.linear import at_most_zero
from chronicle.events.time import INFINITY
from chronicle.language import syntax as s
from chronicle.language import traverse
from chronicle.language.builder import INFINITIES
from chronicle.language.diagnostics import fault


def ends_of(event: s.Event) -> tuple[str | None, str]:
    """The start point, if it has one, and the time point of an event."""
    when = event.when
    ends = (
        [when.first, when.last]
        if isinstance(when, s.Range) and not (when.after or when.through or when.count)
        else [when]
    )
    names = [end.text for end in ends if isinstance(end, s.Name)]
    if len(names) < len(ends):
        raise fault(
            when.place, "an event happens at a named time point", "name one, and constrain it: T1 = T0 + 5"
        )
    if reserved := [name for name in names if name in (START, END, *INFINITIES)]:
        raise fault(
            when.place, f"'{reserved[0]}' has a meaning of its own, and cannot name a time point", "try T0"
        )
    return (names[0] if names[1:] else None), names[-1]


def time_points(node: s.Chronicle, unit: int) -> list[str]:
    """Those of the events, and then the free ones."""
    fixed = [end for event in node.body if isinstance(event, s.Event) for end in ends_of(event) if end]
    uses = [one.when for one in node.body if isinstance(one, (s.Hold, s.Emit))]
    uses += [one for one in node.body if isinstance(one, s.Range)]
    watches: list[s.Occurs | s.Aggregate] = [
        *traverse.find(s.Occurs, node.body),
        *traverse.find(s.Aggregate, node.body),
    ]
    used = {
        name.text for name in traverse.find(s.Name, node.head.point, uses, [one.range for one in watches])
    }
    free = [name.text for name in traverse.find(s.Name, node) if name.text in used]
    return [point for point in dict.fromkeys([*fixed, *free]) if point not in (START, END, *INFINITIES)]


def binders_of(body: list[s.Node], assertions: list[s.Node], head: list[s.Term]) -> dict[str, s.Node]:
    """The statement that gives each variable its value. One of the `head` may take each key that a `hold` finds."""
    offers: list[tuple[s.Node, object]] = [
        (one, one.pattern.sides) for one in body if isinstance(one, s.Event)
    ]
    offers += [(one, one.pattern.sides[0].values) for one in body if isinstance(one, s.Hold)]
    offers += [(one, one.variable) for one in body if isinstance(one, s.Let)]
    offers += [(one, one.pattern.sides) for one in assertions if isinstance(one, s.Lookup)]
    wanted = traverse.variables(head)
    for hold in (one for one in body if isinstance(one, s.Hold)):
        keys = traverse.find(s.Variable, hold.pattern.sides[0].arguments)
        offers.append((hold, [key for key in keys if key.name in wanted]))
    binders: dict[str, s.Node] = {}
    for statement, part in offers:
        for name in traverse.variables(part):
            binders.setdefault(name, statement)
    return binders


def duration_limits(assertions: list[s.Node], unit: int) -> dict[str, tuple[int, int]]:
    """The bounds that conditions such as `?sla <= 90d` put on variables, read as durations."""
    limits: dict[str, tuple[int, int]] = {}
    for assertion in assertions:
        for total, _ in at_most_zero(assertion, unit):
            if not total.points and list(total.variables.values()) in ([1], [-1]) and not total.infinite:
                ((name, sign),) = total.variables.items()
                least, most = limits.get(name, (-INFINITY, INFINITY))
                limits[name] = (
                    (least, min(most, -total.constant)) if sign > 0 else (max(least, total.constant), most)
                )
    return limits
