"""A random stream for given rules: few keys, few instants, and values in all their spellings."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

from ..rules import Event, Lookup
from ..terms import ANY, Atom, Attribute, every
from ..values import instant

LENGTH = 14  # steps
KEYS = [["p"], ["p", "q"], ["p", "q"], ["p", "p", "q", "P"], ["p", 1, "1", 1.0, "01"], ["p", True, "TRUE", 1]]
NUMBERS = [1, 1, 2, 2, 3, 0, 4, 2.5, "2", "2.50", 0.5, -1, "NA"]
MODES = ["on", "on", "on", "off", "off", "off", 1, "1"]
# Before summer time, before winter time, before a holiday, before a weekend, and before 1970.
EVENINGS = [f"{day}T20:00Z" for day in ("2026-03-28", "2026-10-24", "2026-04-30", "2026-05-08", "1969-12-31")]


def tables(dice, rules):
    if not every(Lookup, rules):
        return {}
    names, owners = ["p", "p", "p", "q", 1, "1"], ["p", "p", "q", ""]
    rows = [(dice.choice(names), dice.choice(owners), dice.choice(NUMBERS)) for _ in range(4)]
    return {"hosts": [dict(zip(["name", "owner", "size"], row, strict=True)) for row in rows]}


def stream(dice, rules):
    atoms = every(Atom, rules)
    types = ["a" if atom.type is ANY else atom.type for atom in atoms]
    types = [
        type for type in types if type in ("a", "b", "c-d", "m", "pos", "v", "w", "g", "route", "n", "limit")
    ] or ["a"]
    wanted = {path.split(".")[0] for atom in atoms for path, _ in atom.fields} | {"args", "value", "mode"}
    wanted |= {attribute.field for attribute in every(Attribute, rules)}
    wanted |= {"start"} if any(event.since for event in every(Event, rules)) else set()
    clock, keys = Clock(dice), dice.choice(KEYS)
    timed = []
    stretch = 3 if "long" in dice.favoured else 1
    for _ in range(stretch * min(26, dice.randint(4, 10) + 3 * len(set(types)))):
        type = dice.choice(types) if dice.odds(0.93) else dice.pick("noise", rules[0].head.type)
        time = dice.steps(0, stretch * LENGTH)
        timed.append((type, time - dice.steps(0, 4), time, keys))
    for story in dice.sample(dice.stories, min(3, len(dice.stories))):
        shift = dice.steps(0, LENGTH - 4)
        timed += [(type, start + shift, time + shift, ["p"]) for type, start, time in story if type in types]
    for _ in range(80 * dice.dense):
        time = dice.steps(0, LENGTH)
        timed.append((dice.pick(*"aaaaaabbbbbb", "c-d"), time, time, ["p"] * 9 + ["q"]))
    dice.shuffle(timed)
    records = []
    for type, start, time, keys in sorted(timed, key=lambda event: event[2]):
        found = fields(dice, type, keys, clock, time) | (
            {"start": clock.spell(start)} if start < time else {}
        )
        found = {name: value for name, value in found.items() if name in wanted or type == "m"}
        if dice.odds(0.1) and (name := dice.choice([*found, "start"])) not in ("args", "start"):
            found[name] = dice.pick(None, "")
        records.append({"id": f"e{len(records)}", "type": type, "time": clock.spell(time), **found})
    return tuple(records)


def fields(dice, type, keys, clock, time):
    k, j, x = dice.choice(keys), dice.choice(keys), dice.choice(NUMBERS)
    if dice.listing and type in ("a", "b", "c-d", "m", "pos"):
        k, j = (dice.pick(key, key, [key], ["p", "q"], ["q", key, "p"]) for key in (k, j))
    match type:
        case "v":
            return {"args": [k], "value": dice.choice(MODES)}
        case "g":
            return {"value": dice.choice(MODES)}
        case "w":
            return {"k": k, "j": j, "mode": dice.choice(MODES)}
        case "n":
            return {"args": [k], "value": x}
        case "limit":
            return {"value": x}
        case "route":
            return {"args": [k], "value": j}
        case "m" if dice.odds(0.5):
            return {"k": k, "x": x}
        case "m" | "pos":
            return {"args": dice.pick(*[[k, x]] * 6, [k, None], [k, x, j] if type == "pos" else [j, x])}
        case "a" | "b" | "c-d":
            return {
                "k": k,
                **({"j": j} if dice.odds(0.8) else {}),
                "o": {"k": j},
                "x": x,
                "d": dice.pick(0.1, 0.2, 0.3, 0.7, "0.9"),
                "s": as_number(dice.steps(-1, 5)) if dice.odds(0.9) else "soon",
                "text": dice.pick("from p", "from p", "From P", "from q", "up"),
                "ip": dice.pick("10.0.0.7", "10.0.0.255", "10.0.1.7"),
                "tags": dice.pick(["red"], ["blue", "red"], ["blue"]),
                "due": clock.spell(time + dice.steps(-1, 1)),
            }
    return {"args": [k]}


def as_number(seconds):
    return int(seconds) if seconds == int(seconds) else float(seconds)


class Clock:
    """Spells the stream's times, as numbers or as dates."""

    def __init__(self, dice):
        self.dated = dice.odds(0.1)
        self.origin = dice.pick(0, 0, 0, -6 * dice.step, Decimal(1_772_351_820))
        if dice.calendar:
            self.origin = instant(dice.choice(EVENINGS))

    def spell(self, seconds):
        if not self.dated:
            return as_number(self.origin + seconds)
        since = timedelta(milliseconds=int(1000 * (self.origin + seconds)))
        return (datetime.fromtimestamp(0, UTC) + since).isoformat()
