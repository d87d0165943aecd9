"""Random conditions and arithmetic over the variables in sight."""

from decimal import Decimal

from ..expressions import COMPARISONS
from ..terms import Call, In, Not, Op

HALF = Decimal("0.5")


def condition(dice, seen, depth=1):
    if depth and dice.odds(0.3):
        left, right = condition(dice, seen, 0), condition(dice, seen, 0)
        return dice.pick(
            Not(left), Op(left, "or", right), Op(left, "and", right), Not(Op(left, "and", right))
        )
    numbers, labels = seen.of("number"), seen.of("key", "mode", "optional")
    if numbers and (not labels or dice.odds(0.6)):
        left = arithmetic(dice, numbers) if dice.odds(0.4) else numbers[-1]
        return Op(
            left, dice.choice(COMPARISONS), dice.pick(*numbers[:-1], *map(dice.named, (1, 2, 5 * HALF)))
        )
    if not labels:
        return Op(1, "<", 2)
    label = dice.choice(labels)
    if dice.odds(0.3):
        return In(label, ("p", "on", True), negated=dice.odds(0.5), domain=dice.pick(None, "Usual"))
    others = [other for other in labels if other != label]
    usual = dice.named("on" if label in seen.of("mode") else "p")
    return Op(label, dice.pick("=", "!=", "!="), dice.pick(*others, usual, usual, 1))


def arithmetic(dice, numbers):
    """Halves and small integers, on which floating point and decimals agree."""
    x, y = dice.choice(numbers), dice.pick(*numbers, 1, 2)
    if dice.tries("library"):
        rough = Call(dice.pick("exp", "log"), (x,))
        return Call(dice.pick("floor", "ceil"), (dice.pick(Op(x, "/", 2), rough, rough),))
    if dice.odds(0.6):
        return dice.pick(*(Op(x, op, y) for op in "+-*/"), Op(Call("abs", (x,)), "%", 2))
    return dice.pick(
        Call("abs", (Op(x, "-", y),)),
        Call(dice.pick("min", "max"), (x, y)),
        Call("sqrt", (Op(x, "-", 1),)),
        Call("round", (Op(x, "/", 7),)),
        Call("distance", (x, 0, y, 2)),
        Call("round", (Op(Call("haversine_km", (x, 0, y, 1)), "/", 100),)),
    )


def about_field(dice, field, variable, point):
    """A condition on the variable that holds one of the stream's special fields."""
    match field:
        case "tags" | "text" if dice.tries("library", 0.9):
            return dice.pick(
                Op(Call("length", (variable,)), dice.pick("=", "<"), 2 if field == "tags" else 6),
                Call("like", (variable, *dice.sample(["FROM ?", "*p", "?e*", "from", "b*u*", "*"], 2))),
                Call(dice.pick("contains", "startswith", "endswith", "matches"), (variable, "q", "u", "red")),
                Op(Op(Call("minute", (point, "Asia/Kolkata")), "%", 4), dice.pick("=", "!="), 2),
                Op(Call("date", (point, "Europe/London")), dice.pick("=", "!="), "1970-01-01"),
            )
        case "tags":
            return In("red", variable, negated=dice.odds(0.3))
        case "ip":
            return Call("cidr", (variable, "10.0.0.0/24"))
        case "due":
            return Op(point, dice.pick("<", "<=", ">"), Call("time", (variable,)))
    return dice.pick(
        Op(Call("lower", (variable,)), "=", "from p"),
        Call(dice.pick("contains", "startswith", "endswith"), (variable, dice.pick("p", "from"))),
        Call("matches", (variable, r"^from \w$")),
        Op(Call("extract", (variable, r"from (\S+)")), "!=", "q"),
        Op(variable, "<", "from q"),
        Op(
            Call(dice.pick("hour", "weekday"), (point, "Europe/Paris")), dice.pick("=", "!="), dice.pick(1, 4)
        ),
    )
