"""Rewrites what rules say in working hours.

    T + 4h of office   ->   T + ?wait,  with  let ?wait = (the calendar's answer) - T  and a bound on ?wait

A calendar is a function of time wherever that will do. As a state, it would tie all of a rule's keys together.
"""

from chronicle.compiler.passes.declare import declared_once
from chronicle.compiler.passes.joins import MIRRORED
from chronicle.compiler.resolution.linear import conjuncts, linear
from chronicle.compiler.resolution.survey import duration_limits
from chronicle.compiler.rewriting.windows import NOW, truth
from chronicle.events.time import INFINITY
from chronicle.events.values import FALSE, TRUE
from chronicle.language import syntax as s
from chronicle.language import traverse
from chronicle.language.diagnostics import Findings, Place, did_you_mean, fault

_MIRRORED = MIRRORED | {"=": "="}


class Calendars:
    def __init__(self, declarations: list[s.Node], unit: int, findings: Findings) -> None:
        self.unit = unit
        self.by_name: dict[str, s.Calendar] = {}
        rules = {one.head.name: one for one in declarations if isinstance(one, (s.Chronicle, s.State))}
        for node in declarations:
            if isinstance(node, s.Calendar):
                with findings:
                    declared_once(self.by_name.setdefault(node.name, node), node)
                    if rule := rules.get(node.name):
                        raise fault(rule.head.place, f"'{node.name}' is a calendar", "rename one of them")

    def rewrite(self, owner: s.Chronicle | s.State, body: list[s.Node]) -> list[s.Node]:
        if not self.by_name and not traverse.find(s.WorkingTime, body):
            return body
        return _Body(self, owner, body).rewritten()

    def named(self, name: s.Name) -> s.Calendar:
        if name.text not in self.by_name:
            usual = f'declare it: calendar {name.text} {{ hours "MON-FRI 09:00-17:00" }}'
            raise fault(
                name.place,
                f"there is no calendar '{name.text}'",
                did_you_mean(name.text, self.by_name, usual),
            )
        return self.by_name[name.text]

    def states(self, declarations: list[s.Node]) -> list[s.State]:
        """One for each calendar that is read as a state. It is tried whenever its schedule ticks."""
        read = {".".join(side.path or ()) for side in traverse.find(s.Side, self.by_name and declarations)}
        states = []
        for calendar in (one for name, one in self.by_name.items() if name in read):
            place = calendar.place
            now, ticks = s.Name(place, NOW), s.Side(place, [calendar.name], [], schedule=calendar.hours)
            is_open = s.Operation(place, "is_open", [s.Constant(place, calendar.hours), now])
            block = s.Block(
                place, "level", [s.Event(place, s.Pattern(place, [ticks]), now), truth(place, [is_open])]
            )
            states.append(
                s.State(place, s.Head(calendar.title, calendar.name, []), [block], None, None, private=True)
            )
        return states


class _Body:
    def __init__(self, calendars: Calendars, owner: s.Chronicle | s.State, body: list[s.Node]) -> None:
        self.calendars = calendars
        self.owner = owner
        self.body = body
        self.added: list[s.Node] = []
        self.conditions = [
            part for one in body if isinstance(one, s.Assertion) for part in conjuncts(one.condition)
        ]
        self.points = {
            name.text for one in body if isinstance(one, s.Event) for name in traverse.find(s.Name, one.when)
        }

    def rewritten(self) -> list[s.Node]:
        body: list[s.Node] = traverse.rewritten(self.body, self._replaced)
        for left in traverse.find(s.WorkingTime, body):
            fix = f"write T + {left.place.text}, or B - A <= {left.place.text}"
            raise fault(left.place, "working time is counted from a time point", fix)
        return body + self.added

    def _call(self, place: Place, function: str, name: s.Name, *operands: s.Node) -> s.Operation:
        calendar = self.calendars.named(name)
        self.owner.uses = [*self.owner.uses, calendar.place]
        return s.Operation(place, function, [s.Constant(name.place, calendar.hours), *operands])

    def _replaced(self, node: s.Node) -> s.Node:
        match node:
            case s.Operation(operator="+" | "-" as sign, operands=[point, s.WorkingTime() as amount]):
                return self._shifted(node.place, point, sign, amount)
            case s.Operation(operator="+", operands=[s.WorkingTime() as amount, point]):
                return self._shifted(node.place, point, "+", amount)
            case s.Operation(operator=sign, operands=[s.WorkingTime() as amount, gap]) if sign in _MIRRORED:
                return self._replaced(s.Operation(node.place, _MIRRORED[sign], [gap, amount]))
            case s.Operation(
                operator=sign, operands=[s.Operation(operator="-") as gap, s.WorkingTime() as amount]
            ):
                return self._compared(node.place, gap, sign, amount) if sign in _MIRRORED else node
            case s.Reading(
                is_hold=False, formula=s.Side(path=[name], values=()), when=s.Range(count=None) as span
            ):
                if name in self.calendars.by_name:
                    self.added.append(span)
                    worked = self._call(
                        node.place, "worked", s.Name(node.formula.place, name), span.first, span.last
                    )
                    return s.Operation(node.place, "max", [worked, s.Duration(node.place, 0)])
            case s.Hold(
                pattern=s.Pattern(sides=[s.Side(path=[name]) as side], where=None), when=s.Name() as point
            ):
                if name in self.calendars.by_name and point.text in self.points:
                    return self._held(node, side, point) or node
        return node

    def _held(self, node: s.Hold, side: s.Side, point: s.Name) -> s.Assertion | None:
        place, values = node.place, [getattr(one, "value", None) for one in side.values]
        if side.arguments or values not in ([], [TRUE], [FALSE]):
            return None
        time = s.Operation(place, "-", [point, s.Duration(place, 1)]) if node.before else point
        is_open = self._call(place, "is_open", s.Name(side.place, ".".join(side.path or ())), time)
        return s.Assertion(place, s.Operation(place, "not", [is_open]) if values == [FALSE] else is_open)

    def _shifted(self, place: Place, point: s.Node, sign: str, amount: s.WorkingTime) -> s.Node:
        at, function = amount.place, "days_after" if amount.in_days else "after"
        signed = amount.amount if sign == "+" else s.Operation(at, "negate", [amount.amount])
        reached = self._call(at, function, amount.calendar, point, signed)
        wait = s.Variable(at, f"#wait{len(self.added)}")
        distance = s.Operation(at, "-", [reached, point] if sign == "+" else [point, reached])
        bounds = [(">=", 0), ("<=", self._longest(amount))]
        self.added.append(s.Let(at, wait, distance))
        self.added += [
            s.Assertion(at, s.Operation(at, how, [wait, s.Duration(at, bound)])) for how, bound in bounds
        ]
        return s.Operation(place, sign, [point, wait])

    def _compared(self, place: Place, gap: s.Operation, sign: str, amount: s.WorkingTime) -> s.Node:
        later, earlier = gap.operands
        if amount.in_days:
            return s.Operation(place, sign, [later, self._shifted(place, earlier, "+", amount)])
        worked = self._call(gap.place, "worked", amount.calendar, earlier, later)
        comparison = s.Operation(place, sign, [worked, amount.amount])
        if sign not in ("<", "<=", "="):
            return comparison
        # The network needs a bound in plain time.
        bound = s.Operation(place, "<=", [gap, s.Duration(place, self._longest(amount))])
        return s.Operation(place, "and", [comparison, bound])

    def _longest(self, node: s.WorkingTime) -> int:
        unit, hours = self.calendars.unit, self.calendars.named(node.calendar).hours
        total = linear(node.amount, unit)
        if (
            not total
            or total.points
            or total.infinite
            or (total.variables and not isinstance(node.amount, s.Variable))
        ):
            raise fault(node.place, "working time is a fixed amount, or a variable", "as in 4h of office")
        most = total.constant
        for name in total.variables:
            most = duration_limits(self.conditions, unit).get(name, (0, INFINITY))[1]
            if most >= INFINITY:
                limit = "30" if node.in_days else "500h"
                raise fault(
                    node.place, f"nothing limits ?{name}", f"add a condition such as ?{name} <= {limit}"
                )
        if most < 0 or (node.in_days and (most % unit or isinstance(node.amount, s.Duration))):
            raise fault(node.place, "working time is not negative, and working days are a whole number")
        if (
            longest := hours.longest_days(most // unit) if node.in_days else hours.longest(most)
        ) > INFINITY // 4:
            raise fault(node.place, "this is longer than times can span")
        return longest
