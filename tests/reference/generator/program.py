"""Random chronicles and states, each of which may read those before it."""

from dataclasses import replace
from datetime import date

from ..calendars import Calendar
from ..rules import Block, Chronicle, Emit, Event, Hold, Is, Let, Policy, State
from ..terms import ANY, Atom, Attribute, Change, Pattern, Point, Range, Var, every
from .aggregates import aggregate
from .body import Body
from .formulas import J, K, alarm, formula, over_window
from .patterns import Variables


def program(dice):
    if dice.dense:
        return (full_windows(dice),)
    kinds = {"inertia": inertial, "during": defined, "formula": defined, "window": defined, "alarm": defined}
    states = [kind for kind in dice.favoured if kind in kinds]
    states += ["window"] * dice.tries("last-events", 0.4) + ["alarm"] * dice.tries("calendar", 0.3)
    makers = states + ["chronicle"] * (dice.odds(0.7) or "alarm" in states if states else 1)
    if {"hierarchy", "emit"} & set(dice.favoured):
        makers = ["chronicle"] * dice.pick(1, 1, 2) + makers
    rules = [office(dice)] if "calendar" in dice.favoured else []
    for index, kind in enumerate(makers):
        if kind in kinds:
            has_meta = dice.tries("meta")
            rules += [replace(one, has_meta=has_meta) for one in kinds[kind](dice, f"s{index}", kind)]
        else:
            rules += chronicles(dice, f"c{index}", is_last=index == len(makers) - 1)
    return tuple(rules)


def private(dice, rules):
    names = dict.fromkeys(rule.head.type for rule in rules if not isinstance(rule, Calendar))
    return frozenset(name for name in list(names)[:-1] if dice.tries("private"))


def office(dice):
    """Its shifts are short, so that a stream of a few hours meets several."""
    ends = sorted(dice.sample(range(24), 2 * dice.randint(2, 5)))
    ends = [*ends[1:], ends[0] + 24] if dice.odds(0.5) else ends
    shifts = tuple((60 * opens, 60 * closes) for opens, closes in zip(ends[::2], ends[1::2], strict=True))
    days = dice.pick(range(7), range(7), range(5), (0, 2, 3, 4, 6))
    zone, closed = (
        dice.pick("UTC", "Europe/Brussels", "Europe/Brussels"),
        (date(2026, 5, 9),) * dice.odds(0.3),
    )
    dice.calendar = Calendar("office", zone, tuple(days), shifts, closed, dice.pick(None, None, "BE"))
    return dice.calendar


def full_windows(dice):
    seen, at = Variables({K.name: "key"}), Point("T0")
    event = Event(Pattern((Atom("c-d", fields=(("k", K),)),)), None, at)
    lets = []
    for _ in range(4):
        window = Range(
            Point(at.name, -dice.steps(5, 9)), Point(at.name, dice.steps(0, 2)), through=dice.odds(0.5)
        )
        lets.append(Let(seen.new("total"), aggregate(dice, seen, window)))
    return Chronicle(Atom("c0", (K, *seen.of("total"))), (event, *lets))


def chronicles(dice, name, is_last):
    loose = is_last and dice.wants("unbounded", 0.9)
    size = 1 if dice.tries("alarm", 0.9) else None if is_last else dice.pick(1, 2)
    body = Body(dice, loose=loose, size=size)
    bound = body.seen.of("key", "number", "mode", "optional")
    args = [arg for arg in bound if dice.odds(0.5)][:3] + body.seen.of("total") + body.members
    signature = [(arg, body.seen.kinds.get(arg.name, "key")) for arg in args]
    if not dice.wants("namesake", 0.9):
        rules = [chronicle(dice, Atom(name, tuple(args)), body)]
    else:
        # The second may read the first: a constant tells them apart, so that is no cycle.
        first, second = Body(dice, [K], size=dice.pick(1, 2)), dice.pick(None, Atom(name, (K, "one")))
        bodies = {"one": first, "two": Body(dice, [K], second, size=dice.pick(1, 2))}
        tags = {"one": "one", "two": "two" if second else dice.pick("one", "two")}
        rules = [chronicle(dice, Atom(name, (K, tags[tag])), body) for tag, body in bodies.items()]
        signature = [(K, "key"), (dice.pick("one", tags["two"]), "constant")]
    dice.events[name] = signature
    for emit in (emit for rule in rules for emit in rule.emits):
        dice.events[emit.atom.type] = [(None, "key")]
    return rules


def chronicle(dice, head, body):
    keys = body.seen.of("key")
    policies = []
    for keyword in ("cooldown", "consume", "merge", "warmup"):
        if not body.loose and dice.wants(keyword, 0.8):
            per = dice.choice(keys) if keyword in ("cooldown", "merge") and keys and dice.odds(0.3) else None
            policies.append(Policy(keyword, None if keyword == "consume" else dice.steps(1, 5), per))
    if body.counts and not body.loose and not body.movable and dice.tries("counted", 0.9):
        policies = [one for one in policies if one.keyword != "consume"] + [Policy("consume counted")]
    emits = ()
    if dice.wants("emit", 0.8) and "merge" not in [policy.keyword for policy in policies] and not body.loose:
        emits = (
            Emit(Atom(f"{head.type}_said", (dice.choice(keys or ["p"]),)), dice.choice(list(body.timing))),
        )
    at = dice.choice(list(body.timing)) if dice.odds(0.35) else None
    at = body.due if body.due and dice.odds(0.7) else at
    at = dice.choice(body.movable) if body.movable and dice.odds(0.4) else at
    return Chronicle(head, body.statements(), at, tuple(policies), emits)


def register(dice, head, values):
    dice.states[head.type] = len(head.args), values
    dice.events[head.type] = [(arg, "key") for arg in head.args]


def inertial(dice, name, _):
    head = Atom(name, dice.pick((), (K,), (K,), (K,), (K, J)))
    values = dice.pick([True], [True], ["on", "off"])

    def block(keyword, keys):
        body = Body(dice, keys, size=dice.pick(1, 1, 1, 2))
        statements = body.statements()
        if keys == head.args and len(body.timing) == 1 and not every(Range, statements) and dice.odds(0.4):
            itself = Is(Attribute(head), dice.pick(False, *values))
            statements += (Hold(itself, Point("T0"), before=True),)
        return Block(keyword, statements)

    definitions = []
    for value in values:
        blocks = [block("initiated", head.args) for _ in range(dice.pick(1, 1, 2))]
        blocks += [block("terminated", head.args[dice.odds(0.3) :]) for _ in range(dice.pick(0, 1, 1, 1, 2))]
        expires = dice.steps(1, 5) if dice.odds(0.45) else None
        definitions.append(State(head, None if value is True else value, tuple(blocks), expires))
    if len(head.args) == 1 and dice.odds(0.15):  # the value comes from the data
        source = Change(Attribute(Atom("v", (K,))), ANY, Var("to"))
        initiated = Block("initiated", Body(dice, [K], source, size=1).statements())
        definitions, values = (
            [State(head, Var("to"), (initiated, block("terminated", (K,))), expires)],
            ["on", "off"],
        )
    register(dice, head, values)
    return definitions


def defined(dice, name, kind):
    head = Atom(name, dice.pick((K,), (K,), (K,), ()))
    values = dice.pick([True], [True], [True], ["on", "off"])
    definitions = []
    for value in values:
        value = None if value is True else value
        if kind == "during":
            bodies = [Body(dice, head.args, size=dice.pick(1, 2, 2)) for _ in range(dice.pick(1, 1, 2))]
            definitions.append(State(head, value, tuple(Block(kind, body.statements()) for body in bodies)))
        else:
            rule = {"window": over_window, "formula": formula, "alarm": alarm}[kind](dice, head.args)
            definitions.append(State(head, value, formula=rule))
        kind = dice.pick(kind, "during", "formula")
    register(dice, head, values)
    return definitions
