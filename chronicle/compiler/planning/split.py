"""Pass: find how each group of dependent rules can be spread over shards without changing a result."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from chronicle.compiler import model as m
from chronicle.compiler.network import Moment
from chronicle.compiler.planning import keys
from chronicle.compiler.planning.keys import Keys, Routes
from chronicle.compiler.planning.keyspaces import groups
from chronicle.compiler.rules import Rules
from chronicle.events.time import LIMIT, format_duration

_WIDEST_REACH = LIMIT // 32  # about nine years


class Way(Enum):
    KEY = auto()
    TIME = auto()
    WHOLE = auto()


@dataclass
class Split:
    way: Way
    keys: Keys  # every rule of the group, each after those that it reads
    routes: Routes
    why: str = ""  # what stands in the way of a better split
    before: int = 0  # by time: a result depends on events from this long before it,
    after: int = 0  # through this long after it

    def describe(self, rule: m.Rule, unit: int) -> str:
        """What becomes of one rule of the group."""
        if any(isinstance(one, m.State) and one.model for one in self.keys):
            return "cannot run: it depends on a model or a plan"
        if self.way is Way.WHOLE:
            return f"runs as one task: {self.why}"
        if self.way is Way.TIME:
            overlap = format_duration(self.before + self.after, unit)
            return f"splits by time, with an overlap of {overlap}: {self.why}"
        key = self.keys[rule]
        if key is None:
            return "runs in full on every shard: it has no key that its group shares"
        name = rule.fields[key] if isinstance(rule, m.State) and isinstance(key, int) else key
        types = [type for type in keys.routes({rule: key}) if None in self.routes[type]]
        copied = f"; every shard gets all of {', '.join(type or '*' for type in types)}" if types else ""
        return f"splits by {f'?{name}' if name else 'an argument'}{copied}"


def split(rules: Rules) -> list[Split]:
    return [_split(group) for group in groups(rules.ordered)]


def _split(group: list[m.Rule]) -> Split:
    chosen = keys.choose(group)
    routes = keys.routes(chosen)
    if any(None not in fields for fields in routes.values()):
        return Split(Way.KEY, chosen, routes)
    unkeyed: Keys = dict.fromkeys(group)
    routes, why = keys.routes(unkeyed), _why_no_key(group)
    if memory := next(_memories(group), None):
        return Split(Way.WHOLE, unkeyed, routes, f"{why}, and {memory}")
    before, after = _reach_back(group), max(rule.delay for rule in group)
    if before + after > _WIDEST_REACH:
        return Split(Way.WHOLE, unkeyed, routes, f"{why}, and its events can lie too far apart in time")
    return Split(Way.TIME, unkeyed, routes, why, before, after)


def _why_no_key(group: list[m.Rule]) -> str:
    for rule in reversed(group):
        if keys.candidates(rule):
            continue
        if isinstance(rule, m.Chronicle) and (names := keys.variables(rule)):
            return f"in '{rule.name}', {keys.obstacle(rule, names[0])}"
        return f"'{_shown(rule)}' has no variable to split by"
    return f"the patterns {'of its group ' * (len(group) > 1)}share no key"


def _memories(group: list[m.Rule]) -> Iterator[str]:
    """What carries the past forward without limit. `warmup` and `cron` need only the stream's bounds."""
    for rule in group:
        if not isinstance(rule, m.Chronicle):
            yield f"the state '{_shown(rule)}' can date from any time"
            continue
        for word in ("consume", "consume counted", "cooldown", "merge"):
            if getattr(rule, word.replace(" ", "_")):
                yield f"`{word}` makes each recognition of '{rule.name}' depend on the last"
        if any(watch.range.count for watch in rule.watches()):
            yield f"the last events that '{rule.name}' reads can date from any time"
        for side in (side for pattern in rule.patterns() for side in pattern.sides):
            if isinstance(side.source, m.Attribute):
                yield f"the value of '{side.type}' can date from any time"


def _reach_back(group: list[m.Rule]) -> int:
    """How long before its time the input events lie that a recognition, or an emitted event, depends on."""
    reach: dict[m.Rule, int] = {}
    for rule in group:
        (body,) = rule.bodies()
        firsts = [Moment(event.point) for event in body.events] + [one.range.first for one in body.watches()]
        times = [*body.time, *(emit.moment for emit in body.emits)]
        own = max(0, *(body.network.reach(first, time) for first in firsts for time in times))
        reach[rule] = own + max((reach[read] for read in rule.reads), default=0)
    return max(reach.values())


def _shown(rule: m.Rule) -> str:
    return rule.place.text if getattr(rule, "hidden", False) else rule.name
