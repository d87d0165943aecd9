"""Pass: point out what is legal but is probably not what was meant, or can never hold."""

from collections import Counter, defaultdict
from itertools import combinations

from chronicle.compiler import model as m
from chronicle.compiler.network import Moment
from chronicle.events.time import INFINITY
from chronicle.language import syntax as s
from chronicle.language import traverse
from chronicle.language.diagnostics import Findings, did_you_mean, fault


def lint_names(node: s.Chronicle, findings: Findings) -> None:
    statements = [statement for statement in node.body if not isinstance(statement, s.Variable)]
    variables = list(traverse.find(s.Variable, node.head, statements))
    uses = Counter(variable.name for variable in variables)
    in_events = traverse.variables([one.pattern.sides for one in statements if isinstance(one, s.Event)])
    in_meta = " ".join(one.place.text for one in statements if isinstance(one, s.Meta))
    computed = [one.variable.name for one in statements if isinstance(one, s.Let)]
    for variable in traverse.find(s.Variable, statements):
        name = variable.name
        if (
            uses[name] == 1
            and name[0] != "#"
            and name not in (*in_events, *computed)
            and f"?{name}" not in in_meta
        ):
            fix = did_you_mean(f"?{name}", [f"?{other}" for other in uses], "write * if any value will do")
            findings.warn(variable.place, f"?{name} is used only once, so it matches anything", fix)
    terms = [*node.head.arguments, *(argument.term for argument in traverse.find(s.Argument, statements))]
    for term in terms:
        if isinstance(term, s.Constant) and (word := term.place.text) in uses:
            fix = f'write ?{word} for the variable, or "{word}" for the text'
            findings.warn(term.place, f"{word} is a constant, though there is a variable ?{word}", fix)


def lint_missing(node: s.Chronicle, findings: Findings) -> None:
    """SQL's habits: `null` is text here, and empty text is a missing value, which equals nothing."""
    tests = [one.operands for one in traverse.find(s.Operation, node) if one.operator in ("=", "!=")]
    terms = [argument.term for argument in traverse.find(s.Argument, node)]
    for term in [*terms, *(operand for operands in tests for operand in operands)]:
        if term.place.text.lower() in ("null", '""', "''"):
            problem = f"{term.place.text} does not test for a missing field"
            findings.warn(
                term.place, problem, "bind the field with ??x: then ?x != ?x holds only if it is missing"
            )


def lint_ranges(chronicle: m.Chronicle, findings: Findings) -> None:
    for watch in chronicle.watches():
        length = chronicle.network.reach(watch.range.first, watch.range.last)
        closed = watch.range.through and not watch.range.after
        is_by_events = watch.range.count or (watch.range.between and length >= 0)
        if not (isinstance(watch, m.Hold) or is_by_events) and (length < 0 or (length == 0 and not closed)):
            findings.warn(
                watch.place, "this range is always empty", "a range goes from its earlier end to its later"
            )
        for event in chronicle.events:
            if isinstance(watch, m.Hold) or not _covers(watch.pattern, event.pattern):
                continue
            first, last, point = watch.range.first, watch.range.last, event.point
            absence = isinstance(watch, m.Count) and watch.most == 0
            if absence and _always_inside(chronicle, point, watch.range):
                fix = (
                    f"write (after {point}, ...) to leave that instant out"
                    if first == Moment(point)
                    else None
                )
                fix = fix or f"end the range at {point}, or start it `after {point}`"
                problem = f"this can never hold: the event at {point} itself lies in the range"
                raise fault(watch.place, problem, fix, [event.place])
            counts = isinstance(watch, m.Count) or watch.function in ("count", "distinct")
            if (
                counts
                and not absence
                and last == Moment(point)
                and not (watch.range.through or watch.range.between)
            ):
                problem = f"the range stops just short of {point}, so the event at {point} is not counted"
                findings.warn(watch.place, problem, f"write `through {point}` to count it")


def _always_inside(chronicle: m.Chronicle, point: str, range: m.Range) -> bool:
    first, last, network = range.first, range.last, chronicle.network
    earliest = network.window(first.point, point)[0] - first.offset - first.most
    latest = network.window(last.point, point)[1] - last.offset - last.least
    return earliest >= range.after and latest < range.through


def _covers(wide: m.Pattern, narrow: m.Pattern) -> bool:
    """Whether every event that `narrow` takes also matches `wide`."""
    if wide.filters or wide.conditions:
        return False
    return all(any(_side_covers(one, other, wide.keys) for one in wide.sides) for other in narrow.sides)


def _side_covers(wide: m.Selector, narrow: m.Selector, keys: list[str]) -> bool:
    same_events = (wide.type, wide.source) == (narrow.type, narrow.source) and wide.arity in (
        None,
        narrow.arity,
    )
    names = [name for name in m.names([term for _, term in wide.slots]) if name not in keys]
    terms = dict(narrow.slots)

    def implied(field: m.Field, term: s.Term) -> bool:
        other = terms.get(field)
        if isinstance(term, s.Anything) and field.position is not None:
            return True
        if other is None or getattr(other, "optional", False):
            return False
        if isinstance(term, s.Constant):
            return isinstance(other, s.Constant) and other.value == term.value
        if isinstance(term, s.Variable) and term.name in keys:
            return isinstance(other, s.Variable) and other.name == term.name
        return field.position is None or not isinstance(other, s.Anything)

    return same_events and len(set(names)) == len(names) and all(implied(*slot) for slot in wide.slots)


def lint_repetition(chronicle: m.Chronicle, findings: Findings) -> None:
    absences = [test for test in chronicle.tests if isinstance(test, m.Count) and test.most == 0]
    if chronicle.consume or chronicle.cooldown or chronicle.merge or absences:
        return
    alike = defaultdict(list)
    for event in chronicle.events:
        if event.anchor is None:
            alike["".join(event.pattern.place.text.split())].append(event)
    for events in alike.values():
        if len(events) >= 3:
            text, count = events[0].pattern.place.text, len(events)
            problem = f"every choice of {count} events that match {text} is a recognition of its own"
            fix = (
                f"to count them, write: event({text}, T)  occurs({count}, oo, {text}, (T - 1min, through T))"
            )
            findings.warn(events[2].place, problem, fix)


def lint_counting(chronicle: m.Chronicle, findings: Findings) -> None:
    counted = [one for one in chronicle.watches() if m.counts(one)]
    if place := chronicle.consume_counted:
        if not counted:
            raise fault(
                place, "this chronicle counts nothing", "write `consume`, for the events that it takes"
            )
        if chronicle.movable or chronicle.kind != "chronicle":
            raise fault(place, "`consume counted` is for a chronicle with no movable time point")
    elif chronicle.consume and counted and len(chronicle.events) == 1:
        problem = "`consume` uses up only the event that a chronicle takes, so the others are counted again"
        findings.warn(counted[0].place, problem, "to start counting afresh, write `consume counted`")


def lint_steady(chronicle: m.Chronicle, findings: Findings) -> None:
    for hold in (
        one for one in chronicle.tests if isinstance(one, m.Hold) and one.range.first != one.range.last
    ):
        conditions = [
            *hold.pattern.conditions,
            *(one.expression for one in chronicle.tests if isinstance(one, m.Condition)),
        ]
        orders = [
            one
            for node in conditions
            for one in m.walk(node)
            if getattr(one, "operator", "")[:1] in ("<", ">")
        ]
        if hold.binds & set(traverse.variables(orders)):
            fix = "for any values beyond a limit, write hold(ATTRIBUTE > LIMIT, RANGE), or a state with `for`"
            findings.warn(hold.place, "this demands one unchanging value all through the range", fix)


def lint_state(state: m.State, findings: Findings) -> None:
    if not state.literals() and all(block.kind == "terminated" for block in state.bodies()):
        findings.warn(
            state.place, f"'{state.name}' never holds", "give it an `initiated` or a `during` block"
        )


def lint_horizon(chronicle: m.Chronicle, findings: Findings) -> None:
    if chronicle.horizon < INFINITY:
        return
    network = chronicle.network
    pairs = [pair for two in combinations(network.points, 2) for pair in (two, two[::-1])]
    loose = [(one, other) for one, other in pairs if network.reach(Moment(one), Moment(other)) >= INFINITY]
    fix = "bound the rule that it reads"
    if loose:
        bound = f"{loose[0][1]} - {loose[0][0]}" if len(loose) == 1 else "end - start"
        fix = f"a bound such as `{bound} <= 1h` would let them go"
    findings.warn(
        chronicle.place, f"'{chronicle.name}' has no finite horizon, so it keeps its events for ever", fix
    )
