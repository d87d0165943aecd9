"""Random patterns over the stream's types, the rules defined so far, and the variables of one body."""

from decimal import Decimal

from ..rules import Is
from ..terms import ANY, Atom, Attribute, Change, Pattern, Var, variables
from .conditions import condition

KINDS = {"k": "key", "j": "key", "o.k": "key", "x": "number", "d": "decimal"}
MODES = ("on", "off", 1)


class Variables:
    """The variables in sight, with the kind of value that each takes."""

    def __init__(self, kinds=(), names=None):
        self.kinds = dict(kinds)
        self.names = names or (f"v{n}" for n in range(1, 1000))

    def of(self, *kinds):
        return [Var(name) for name, kind in self.kinds.items() if kind in kinds]

    def new(self, kind, name=None):
        name = name or next(self.names)
        self.kinds[name] = kind
        return Var(name)

    def inner(self):
        """For a predicate whose new variables are its own."""
        return Variables(self.kinds, self.names)


def term(dice, seen, kind):
    known = seen.of(kind)
    if known and dice.odds(0.75 if kind == "key" else 0.1):
        return known[0] if dice.odds(0.7) else dice.choice(known)
    if dice.odds(0.12):
        return dice.pick(ANY, dice.named({"key": "p", "mode": "on"}.get(kind, dice.pick(1, Decimal("2.5")))))
    return seen.new(kind)


def named(dice, seen, type, paths):
    return Atom(type, fields=tuple((path, term(dice, seen, KINDS[path])) for path in paths))


def plain(dice, seen):
    paths = [dice.pick("k", "k", "k", "k", "j", "o.k")] * dice.odds(0.75) + ["x"] * dice.odds(0.4)
    return named(dice, seen, dice.pick("a", "a", "b", "b", "c-d"), paths)


def side(dice, seen):
    if dice.events and dice.odds(0.6):
        return derived(dice, seen, dice.choice(list(dice.events)))
    return change(dice, seen) if dice.states and dice.odds(0.4) else input_side(dice, seen)


def input_side(dice, seen):
    if dice.wants("attribute", 0.5):
        return change(dice, seen)
    if dice.wants("wildcard", 0.4):
        return named(dice, seen, ANY, ["k"])
    if dice.odds(0.9):
        return plain(dice, seen)
    if dice.odds(0.3):
        return named(dice, seen, "m", ["k", "x"])
    return Atom(dice.pick("m", "pos"), (term(dice, seen, "key"), term(dice, seen, "number")))


def derived(dice, seen, name):
    signature = dice.events[name]
    if dice.odds(0.15):
        return Atom(name)
    if dice.odds(0.25):
        fields = [(arg.name, kind) for arg, kind in signature[:1] if isinstance(arg, Var)]
        return Atom(name, fields=tuple((field, term(dice, seen, kind)) for field, kind in fields))
    return Atom(name, tuple(arg if kind == "constant" else term(dice, seen, kind) for arg, kind in signature))


def attribute(dice, key):
    """An attribute or a state whose identity comes from calls to `key`, and the values that it takes."""
    if dice.states and dice.odds(0.8):
        name = dice.choice(list(dice.states))
        arity, values = dice.states[name]
        return Attribute(Atom(name, tuple(key() for _ in range(arity)))), values
    match dice.randrange(7):
        case 0:
            return Attribute(Atom(dice.pick("g", "g", "v"))), MODES
        case 1 | 2:
            paths = dice.pick(["k"], ["k"], ["j", "k"])
            return Attribute(Atom("w", fields=tuple((path, key()) for path in paths)), "mode"), MODES
    return Attribute(Atom("v", (key(),))), MODES


def change(dice, seen):
    changing, values = attribute(dice, lambda: term(dice, seen, "key"))
    old, new = dice.sample(values[:2] if values is MODES else [*values, False], 2)
    old, new = (seen.new("mode") if dice.odds(0.2) else ANY if dice.odds(0.4) else end for end in (old, new))
    return Change(changing, old, new)


def fact(dice, seen, joinable):
    """What a `hold` asks. Its identity may have variables of its own; its value may bind one."""
    keys = seen.of("key")

    def key():
        return dice.choice(keys) if keys and dice.odds(0.8) else dice.pick(ANY, "p", seen.inner().new("key"))

    held, values = attribute(dice, key)
    identified = all(arg in keys or arg == "p" for arg in held.atom.args)
    if (values is MODES or identified) and dice.odds(0.3):
        return Is(held, dice.choice(joinable) if joinable and dice.odds(0.5) else seen.new("mode"))
    value = dice.choice(values[:2] if values is MODES or not identified else [*values, False])
    return Is(held, None if value is True and dice.odds(0.7) else value)


def pattern(dice, seen, first=None):
    first = first or side(dice, seen)
    sides = [first, alternative(dice, seen, first)] if dice.wants("or") else [first]
    where = condition(dice, seen) if seen.kinds and dice.wants("where") else None
    return Pattern(tuple(dict.fromkeys(sides)), where)


def alternative(dice, seen, first):
    """Another side with the same variables, which often matches the same event; or else `first`."""
    type, names = dice.pick("a", "b"), variables(first)
    if isinstance(first, Atom) and first.type in ("a", "b", "c-d"):
        other = {"k": dice.pick("k", "j"), "j": "k"}
        fields = tuple((other.get(path, path), term) for path, term in first.fields)
        return Atom(type, fields=fields) if len(dict(fields)) == len(fields) else first
    if [seen.kinds.get(name) for name in names] == ["key"]:
        return Atom(type, fields=(("k", Var(*names)),))
    return first
