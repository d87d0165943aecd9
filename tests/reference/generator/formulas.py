"""Random formulas: terms, conditions on attributes, and timers."""

from ..expressions import COMPARISONS, ORDERS
from ..rules import All, For, Is, Lookup, Total, Until
from ..terms import ANY, Atom, Attribute, Call, In, KeyCount, Last, LastEvents, Not, Op, Pattern, Var, Working
from .aggregates import aggregate
from .patterns import MODES, Variables

K, J = Var("k"), Var("j")
HIGH = Var("high")


def over_window(dice, keys):
    window = LastEvents(dice.randint(1, 3)) if dice.tries("last-events") else Last(dice.steps(1, 6))
    over = aggregate(dice, Variables({key.name: "key" for key in keys}), window, keys)
    compared = Op(over, dice.pick(">", ">=", ">=", "<", "="), dice.pick(1, 2, 2, 3))
    if keys and dice.odds(0.25):
        return Op(compared, dice.pick("and", "or"), about(dice, K))
    return compared


def formula(dice, keys):
    if keys and dice.odds(0.35):
        member = Is(Attribute(Atom("route", (J,))), K)
        return dice.pick(All(member, about(dice, J)), Op(member, "and", dice.pick(Not, same)(about(dice, J))))
    return combination(dice, K, depth=2)


def same(term):
    return term


def combination(dice, key, depth):
    if depth == 0 or dice.odds(0.25):
        return about(dice, key)
    left, right = combination(dice, key, depth - 1), combination(dice, key, depth - 1)
    return dice.pick(
        Op(left, "or", right),
        Op(left, "and", right),
        Op(left, "and", Not(right)),
        Op(Not(about(dice, dice.pick(key, ANY))), "and", left),
    )


def about(dice, key):
    """A term of a formula that has the variable `key`."""
    states = [(name, arity, values) for name, (arity, values) in dice.states.items() if arity]
    if states and dice.odds(0.6):
        name, arity, values = dice.choice(states)
        value = dice.choice(values)
        return Is(Attribute(Atom(name, (key, ANY)[:arity])), None if value is True else value)
    named = Attribute(Atom("w", fields=(("k", key),)), "mode")
    return Is(dice.pick(named, Attribute(Atom("v", (key,)))), dice.choice(MODES[:2]))


def level(dice, key):
    return dice.pick(*[Attribute(Atom("n", (key,)))] * 3, Attribute(Atom("a", fields=(("k", key),)), "x"))


def threshold(dice, key):
    """A condition on attributes that has the variable `key`."""
    reading, shared = level(dice, key), Attribute(Atom("limit"))
    mode = Attribute(Atom("v", (key,)))
    if dice.odds(0.25):
        return dice.pick(
            Op(Call("abs", (Op(reading, "-", shared),)), "<", 2),
            Op(mode, "!=", "off"),
            In(mode, ("p", "on", True), negated=dice.odds(0.5)),
            Call("like", (mode, "O*F")),
            Op(Op(reading, "*", 2), ">", level(dice, "p")),
        )
    if dice.odds(0.3):
        return Op(reading, dice.choice(list(ORDERS)), shared)
    return Op(reading, dice.pick(*COMPARISONS, *ORDERS), dice.named(dice.pick(1, 2)))


def against(dice, key, limit):
    """A condition that compares with a variable of the chronicle."""
    reading = level(dice, key)
    one, other = (Op(reading, dice.choice(COMPARISONS), bound) for bound in (limit, 2))
    return dice.pick(one, one, Op(one, "or", other), Op(one, "and", situation(dice, key)))


def situation(dice, key):
    """Anything without a timer that has the variable `key`."""
    one = threshold(dice, key) if dice.odds(0.6) else about(dice, key)
    if dice.calendar and dice.odds(0.4):
        return Op(one, "and", dice.pick(Not, same)(Is(Attribute(dice.calendar.head))))
    if dice.odds(0.7):
        return one
    other = threshold(dice, key) if dice.odds(0.5) else about(dice, key)
    return dice.pick(Op(one, "and", other), Op(one, "or", other), Op(one, "and", Not(other)))


def alarm(dice, keys, depth=2):
    if keys and dice.tries("calendar", 0.4):
        return For(situation(dice, K), Working(dice.steps(1, 3), dice.calendar))
    if keys and dice.odds(0.15):
        row = Lookup(Pattern((Atom("hosts", fields=(("name", K), ("size", HIGH))),)))
        above = Op(row, "and", Op(level(dice, K), ">=", HIGH))
        return dice.pick(
            above, For(above, dice.steps(1, 3)), Until(above, Op(Op(level(dice, K), "+", 1), "<", HIGH))
        )
    if not keys and dice.odds(0.4):  # for some key
        return dice.pick(
            For(situation(dice, K), dice.steps(1, 3)), Until(situation(dice, K), situation(dice, K))
        )
    return timed(dice, keys, dice.randint(0, depth))


def timed(dice, keys, depth):
    if depth == 0:
        return untimed(dice, keys)
    inner, other = timed(dice, keys, depth - 1), timed(dice, keys, dice.randrange(depth))
    match dice.pick("for", "for", "until", "until", "total", "total", "beside"):
        case "for":
            seconds = dice.steps(1, 4)
            return For(inner, Working(seconds, dice.calendar) if dice.tries("calendar", 0.5) else seconds)
        case "until":
            return Until(
                inner,
                dice.pick(
                    other,
                    other,
                    other,
                    Not(situation(dice, K if keys else ANY)),
                    Is(Attribute(Atom("g")), "off"),
                ),
            )
        case "total":
            shared = Is(Attribute(dice.calendar.head)) if dice.calendar else Is(Attribute(Atom("g")), "on")
            inner, other = dice.pick(
                (inner, other),
                (inner, other),
                (shared, other),
                (Not(situation(dice, K if keys else ANY)), other),
                (inner, Is(Attribute(Atom("g")), "on")),
            )
            return Total(inner, dice.steps(1, 3), other)
    lasting = For(inner, dice.steps(1, 3))
    return dice.pick(Op(other, "and", lasting), Op(other, "or", lasting), Op(other, "and", Not(lasting)))


def untimed(dice, keys):
    key = K if keys else ANY
    if dice.odds(0.6):
        return situation(dice, key)
    members = Is(Attribute(Atom("route", (dice.pick(ANY, Var("member")),))), K) if keys else about(dice, ANY)
    value = Var(f"value{dice.randrange(1000)}")
    return dice.pick(
        *[Op(KeyCount(members), dice.pick(">=", ">=", "<", "="), dice.pick(1, 2))] * 2,
        Op(Is(level(dice, key), value), "and", Op(value, ">", 1)),
        over_window(dice, keys),
        formula(dice, keys) if keys else combination(dice, ANY, 1),
    )
