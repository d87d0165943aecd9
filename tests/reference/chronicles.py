"""From choices to recognitions: their times, duplicates, policies, and the events they become."""

from dataclasses import dataclass, replace
from decimal import Decimal

from .choices import Crowded, choices
from .rules import Event, Hold, Let, Occurs
from .terms import ANY, Aggregate, Call, LastEvents, Op, Pattern, Point, Range, TimeIn, Var, every, variables
from .values import canonical, number
from .world import Scope

MOST_RECOUNTS = 25


@dataclass
class Recognition:
    rule: object
    scope: Scope
    args: list
    time: Decimal
    start: Decimal
    merged: int | None = None

    @property
    def name(self):
        return self.rule.head.type

    @property
    def order(self):
        taken = self.scope.taken
        return self.time, [e.time for e in taken], [e.arrival for e in taken], self.scope.sides


def fill(terms, bound):
    """`terms` with values for their variables, and ANY for those that have none."""
    return [bound.get(term.name, ANY) if isinstance(term, Var) else term for term in terms]


def as_fields(head, args):
    named = {term.name: value for term, value in zip(head.args, args, strict=True) if isinstance(term, Var)}
    return named | {"args": list(args)}


def story_end(body, scope):
    ends = [range.high for range in every((Range, LastEvents), body) if range.high]
    ends += [hold.when for hold in every(Hold, body) if isinstance(hold.when, Point)]
    return max(map(scope.time, [Point("end"), *ends]))


def joined(rule):
    """The variables that take each element of a list in turn."""
    patterns = [variables(pattern.sides) for pattern in every(Pattern, rule.body)]
    patterns += [variables((hold.fact,)) for hold in every(Hold, rule.body)]
    patterns += [variables(spent.formula) for spent in every(TimeIn, rule.body)]
    names = {
        name for name in variables(tuple(every(Event, rule.body))) if sum(name in one for one in patterns) > 1
    }
    conditions = [*rule.body, *(event.pattern.where for event in every(Event, rule.body) if not event.anchor)]
    while conditions:
        match conditions.pop():
            case Op(left, "and", right):
                conditions += [left, right]
            case Op(Var() as left, "=" | "==", Var() as right):
                names |= {left.name, right.name}
    is_block = rule.head.type in ("initiated", "terminated", "during")
    return names | variables(rule.head.args[:-1] if is_block else ())


def recognitions(rule, world):
    """Before any policy, in the order in which policies go through them."""
    found = []
    world.joined = joined(rule)
    for scope in choices(rule.body, world, rule.at):
        time = scope.time(rule.at) if rule.at else story_end(rule.body, scope)
        args = fill(rule.head.args, scope.bound)
        found.append(Recognition(rule, scope, args, time, scope.time(Point("start"))))
    distinct = {}
    for one in sorted(found[:: world.ties], key=lambda one: one.order):
        args = canonical([arg for arg in one.args if arg is not ANY])
        distinct.setdefault((frozenset(one.scope.taken), args, one.time), one)
    return list(distinct.values())


def recognize(rule, world):
    kept = thin(rule, world)
    for one in kept:
        world.events.append(world.make(rule.head.type, one.time, one.start, as_fields(rule.head, one.args)))
        for emit in rule.emits:
            time, args = one.scope.time(emit.at), fill(emit.atom.args, one.scope.bound)
            world.events.append(world.make(emit.atom.type, time, time, {"args": args}))
    return kept


def counted_afresh(rule, world):
    """The recognitions in order, each from what those before it have left to count."""
    bound_by_events, tried, reached = variables(tuple(every(Event, rule.body))), set(), ()

    given = set()

    def choice(one):
        keys = [arg for arg, term in zip(one.args, rule.head.args, strict=True) if term not in totals]
        return one.scope.taken, one.scope.sides, one.time, canonical(keys)

    totals = [let.variable for let in every(Let, rule.body) if let.variable.name not in bound_by_events]
    while left := [
        one for one in recognitions(rule, world) if one.order >= reached and choice(one) not in tried
    ]:
        if len(tried) > MOST_RECOUNTS:
            raise Crowded
        tried.add(choice(left[0]))
        reached = left[0].order
        if (twin := (frozenset(left[0].scope.taken), left[0].time, canonical(left[0].args))) not in given:
            given.add(twin)
            yield left[0]
    world.counted = {}


def use_up(one, world):
    statements = every((Occurs, Aggregate), one.rule.body)
    found = {(each.pattern, each.range): one.scope.within(each.pattern, each.range) for each in statements}
    for statement, events in found.items():
        world.counted.setdefault(statement, set()).update(events)


def thin(rule, world):
    policies = {policy.keyword: policy for policy in rule.policies}
    kept = []
    for one in (counted_afresh if "consume counted" in policies else recognitions)(rule, world):
        if "warmup" in policies and one.time - world.inputs[0].time < policies["warmup"].seconds:
            continue
        if "consume" in policies and any(set(one.scope.taken) & set(other.scope.taken) for other in kept):
            continue
        cooldown = policies.get("cooldown")
        if cooldown and any(one.time - other.time < cooldown.seconds for other in kin(one, kept, cooldown)):
            continue
        kept.append(one)
        if "consume counted" in policies:
            use_up(one, world)
    return merge(kept, policies["merge"]) if "merge" in policies else kept


def kin(one, others, policy):
    """Those of `others` that have the same key under `policy`."""
    body = one.rule.body
    measured = {let.variable.name for let in every(Let, body) if not gives_text(let.expression)}
    computed = measured - variables(tuple(every(Event, body)))
    picked = {let.variable.name for let in every(Let, body) if picks_a_value(let.expression)} & computed

    def key(recognition):
        bound = recognition.scope.bound
        names = [v for v in every(Var, one.rule.head) if v.name not in computed]
        texts = [bound[v.name] for v in every(Var, one.rule.head) if v.name in picked]
        texts = [text if number(text) is None else None for text in texts]
        return canonical(fill([policy.per], bound) if policy.per else fill(names, bound) + texts)

    return [other for other in others if key(other) == key(one)]


def picks_a_value(expression):
    return isinstance(expression, Var) or (
        isinstance(expression, Aggregate) and expression.function in ("first", "last")
    )


def gives_text(expression):
    return isinstance(expression, Call) and expression.function in ("lower", "extract")


def merge(found, policy):
    episodes = []
    for one in found:
        near = [other for other in kin(one, episodes, policy) if one.start - other.time <= policy.seconds]
        episodes = [other for other in episodes if not any(other is joined for joined in near)]
        start, count = min(other.start for other in [*near, one]), 1 + sum(other.merged for other in near)
        episodes.append(replace([*near, one][0], start=start, time=one.time, merged=count))
    return episodes
