"""Pass: tighten a chronicle's network, and find out where each of its free time points stands.

    B - A in [0, 10]  C - B in [0, 5]  C - A <= 3   ->   B - A in [0, 3]  C - B in [0, 3]  C - A in [0, 3]

It fills in `pinned`, `movable` and `time`, and drops the tests that the network already expresses.
"""

from dataclasses import replace

from chronicle.compiler import model as m
from chronicle.compiler.network import END, FINE, START, Constraint, Moment
from chronicle.events.time import INFINITY
from chronicle.language import syntax as s
from chronicle.language.diagnostics import did_you_mean, fault


def tighten(chronicle: m.Chronicle, unit: int) -> None:
    network = chronicle.network
    _assume_durations_positive(chronicle)
    network.tighten(chronicle.name, unit)
    if _name_extremes(chronicle):
        network.tighten(chronicle.name, unit)
    _pin_free_points(chronicle)
    chronicle.tests = [test for test in chronicle.tests if not _in_network(test, chronicle)]
    chronicle.time = _time(chronicle)
    _check_movable(chronicle)


def _assume_durations_positive(chronicle: m.Chronicle) -> None:
    """Where a negative duration from the data would leave the horizon unbounded, it fails the rule."""

    def positive(moment: Moment) -> Moment:
        if moment.variable is None or moment.most - moment.least < INFINITY // 2:
            return moment
        place = chronicle.place
        at_least_zero = s.Operation(place, ">=", [s.Variable(place, moment.variable), s.Constant(place, 0)])
        chronicle.tests.append(m.Condition(place, at_least_zero))
        return replace(moment, least=0) if moment.sign > 0 else replace(moment, most=0)

    for watch in chronicle.watches():
        first, last = watch.range.first, watch.range.last
        watch.range.first = positive(first) if first.sign > 0 or isinstance(watch, m.Hold) else first
        watch.range.last = positive(last) if last.sign < 0 else last
    for emit in chronicle.emits:
        emit.moment = positive(emit.moment)
    for point, moment in chronicle.pinned.items():
        moment = chronicle.pinned[point] = positive(moment)
        chronicle.network.constraints += [
            Constraint(moment.point, point, (moment.offset + moment.most) * FINE, chronicle.place),
            Constraint(point, moment.point, -(moment.offset + moment.least) * FINE, chronicle.place),
        ]


def _name_extremes(chronicle: m.Chronicle) -> bool:
    """Where the order is fixed, `start` and `end` are particular points. Tells whether that adds anything."""
    network = chronicle.network
    mentioned = {end for edge in network.constraints if edge.place for end in (edge.earlier, edge.later)}
    known = len(network.constraints)
    for which in (START, END):
        if which in mentioned and len(points := network.extremes(which)) == 1:
            network.constraints += [Constraint(which, points[0], 0), Constraint(points[0], which, 0)]
    return len(network.constraints) > known


def _pin_free_points(chronicle: m.Chronicle) -> None:
    network, pinned = chronicle.network, chronicle.pinned
    fixed = [point for event in chronicle.events for point in (event.point, event.start) if point] + list(
        pinned
    )
    for point in network.points:
        if point not in fixed:
            windows = [(other, *network.window(other, point)) for other in fixed]
            if exact := [Moment(other, low) for other, low, high in windows if low == high]:
                pinned[point] = exact[0]
            else:
                chronicle.movable.append(point)
    for which in (START, END):
        if len(points := network.extremes(which)) == 1:
            pinned[which] = Moment(points[0])


def origins(chronicle: m.Chronicle, point: str) -> set[str]:
    """The events' points, movable points and `?variables` that the value of `point` comes from."""
    if moment := chronicle.pinned.get(point):
        return origins(chronicle, moment.point) | ({f"?{moment.variable}"} if moment.variable else set())
    if point in (START, END):
        return {origin for other in chronicle.network.extremes(point) for origin in origins(chronicle, other)}
    return {point}


def moves(chronicle: m.Chronicle, point: str) -> bool:
    return not origins(chronicle, point).isdisjoint(chronicle.movable)


def _in_network(test: m.Test, chronicle: m.Chronicle) -> bool:
    """Whether the windows of the events already enforce a time constraint."""
    if not isinstance(test, m.Bound):
        return False
    edges = [edge for edge in chronicle.network.constraints if edge.place is test.place]
    for edge in edges:
        either = (edge.earlier == END and END not in chronicle.pinned) or (
            edge.later == START and START not in chronicle.pinned
        )
        from_data = any(
            one[0] == "?" for end in (edge.earlier, edge.later) for one in origins(chronicle, end)
        )
        if either or from_data:
            return False
    return True


def _time(chronicle: m.Chronicle) -> list[Moment]:
    """So far `time` has the ends of the ranges in which only a calendar is read."""
    if chronicle.point and chronicle.kind != "during":
        return [Moment(chronicle.point)]
    network = chronicle.network
    ends = [Moment(point) for point in network.extremes(END)]
    latest: list[Moment] = []
    for moment in ends + chronicle.time + [watch.range.last for watch in chronicle.watches()]:
        if all(network.reach(other, moment) > 0 for other in latest):
            latest = [other for other in latest if network.reach(moment, other) > 0] + [moment]
    return latest


def _check_movable(chronicle: m.Chronicle) -> None:
    if not chronicle.movable:
        return
    network = chronicle.network
    for watch in chronicle.watches():
        ends = [end.point for end in (watch.range.first, watch.range.last) if moves(chronicle, end.point)]
        if not ends:
            continue
        pin = did_you_mean(ends[0], network.points) or f"fix it, as in {ends[0]} = T0 + 5min"
        if len(ends) == 2:
            raise fault(watch.place, "a range needs one end at a fixed distance from an event", pin)
        if ends[0] in (START, END) and ends[0] not in chronicle.pinned:
            fix = "order the time points, or name the one that you mean"
            raise fault(watch.place, f"`{ends[0]}` may or may not be a movable time point here", fix)
        if isinstance(watch, m.Aggregate):
            raise fault(
                watch.place, f"`{watch.function}` cannot be taken over the movable time point {ends[0]}", pin
            )
        if isinstance(watch, m.Hold) and watch.binds and moves(chronicle, watch.range.first.point):
            raise fault(
                watch.place, f"a `hold` that binds its value cannot start at the movable point {ends[0]}", pin
            )
    for statement in (*chronicle.events, *chronicle.tests):
        for node in m.walk(statement):
            if isinstance(node, m.Instant) and moves(chronicle, node.point):
                fix = "only a bound on its distance from another named point can, as in T1 - T0 <= 60"
                raise fault(
                    node.place,
                    f"a condition cannot use {node.point}, which depends on a movable time point",
                    fix,
                )
    constrained = {end for edge in network.constraints if edge.place for end in (edge.earlier, edge.later)}
    for point in chronicle.movable:
        ranged = [
            one for one in chronicle.watches() if point in (one.range.first.point, one.range.last.point)
        ]
        if point not in constrained and not any(isinstance(one, m.Count) and one.least for one in ranged):
            place = next(
                iter([*ranged, *(one for one in chronicle.emits if one.moment.point == point)]), chronicle
            ).place
            tie = f"constrain it, as in {point} = {network.points[0]} + 5min"
            problem = f"nothing ties the time point {point} to the events"
            raise fault(place, problem, did_you_mean(point, network.points, tie))
