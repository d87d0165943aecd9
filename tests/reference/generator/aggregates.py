"""Random aggregates."""

from ..expressions import OVER_NUMBERS, OVER_VALUES
from ..terms import Aggregate, Atom, LastEvents
from .patterns import Variables, pattern


def aggregate(dice, seen, range, keys=None):
    """`keys`, if given, are the variables that the pattern must have."""
    function = dice.choice([*OVER_NUMBERS, *OVER_VALUES, "count", "sum"])
    function = dice.pick("percentile", "slope", "distinct") if dice.tries("statistics") else function
    inner = seen.inner()
    if isinstance(range, LastEvents):  # its `where` may read no other event
        keys = seen.of("key")[: dice.pick(0, 1, 1)] if keys is None else keys
        inner = Variables({key.name: "key" for key in keys}, seen.names)
    if function == "count" and keys is None:
        return Aggregate(function, None, pattern(dice, inner), range)
    keys = seen.of("key")[: dice.pick(0, 1, 1)] if keys is None else keys
    path = dice.pick("x", "j") if function == "distinct" else dice.pick("x", "x", "d")
    path = "x" if path == "j" and len(keys) > 1 else path
    of = None if function == "count" else inner.new({"x": "number", "j": "key", "d": "decimal"}[path])
    fields = [*zip("kj", keys, strict=False), *([(path, of)] if of else [])]
    if function == "distinct" and dice.tries("statistics"):
        fields.append(("o.k", inner.new("key")))
        of = of, fields[-1][1]
    percent = dice.pick(0, 10, 50, 75, 95, 100) if function == "percentile" else None
    atom = Atom(dice.pick("a", "b"), fields=tuple(fields))
    return Aggregate(function, of, pattern(dice, inner, atom), range, percent)
