"""Deals the rules and their keys, or their slices of time, to numbered shards."""

from dataclasses import dataclass
from functools import cached_property

from chronicle.compiler import Rules
from chronicle.compiler.planning.keys import Keys, Routes
from chronicle.compiler.planning.split import Split, Way, split
from chronicle.engine import Recognition, Result, StateInterval, partition_of
from chronicle.events.values import canonical
from chronicle.language.diagnostics import fault

OVERLAPS_A_SLICE = 8
# This is added to a slice's nanoseconds, so that round times do not all fall to one shard.
_UNROUND = 618_033


@dataclass
class Team:
    """The `size` shards, numbered from `first`, that run the same rules."""

    rules: Rules
    split: Split
    first: int
    size: int

    @property
    def slice(self) -> int:
        """Slices of time go to the shards in turn. Each also gets the overlap with the slices beside it."""
        return OVERLAPS_A_SLICE * (self.split.before + self.split.after) + _UNROUND

    def holder(self, value: object) -> int:
        """The shard, counted within the team, of a key. Values that join have the same one, on any machine."""
        return partition_of(canonical(value), self.size)

    def owner(self, result: Result) -> int:
        """The one shard that gives this result out. Others may have seen only part of what it depends on."""
        if self.size == 1:
            return self.first
        if self.split.way is Way.TIME:
            return self.first + result.instant // self.slice % self.size
        if isinstance(result, Recognition):
            name = self.split.keys[result.form.chronicle]
            value = result.values[result.form.slots[name]] if isinstance(name, str) else None
        else:
            assert isinstance(result, StateInterval)
            position = self._positions[result.name]
            value = result.args[position] if isinstance(position, int) else None
        return self.first + self.holder(value)

    @cached_property
    def _positions(self) -> dict[str, object]:
        """Which of each state's arguments is its key."""
        return {state.name: self.split.keys[state] for state in self.rules.states}


class ShardLayout:
    def __init__(self, rules: Rules, shards: int) -> None:
        for model in filter(None, (state.model for state in rules.models)):
            raise fault(model.place, f"'{model.name}' cannot run on Spark", "run models and plans without it")
        self.rules = rules
        self.teams: list[Team] = []
        # The team of each shard.
        self.shards: list[Team] = []
        for joined in _joined(split(rules), shards):
            size = 1 if joined.way is Way.WHOLE else shards
            self.teams.append(Team(rules.only(joined.keys), joined, len(self.shards), size))
            self.shards += [self.teams[-1]] * size

    def outline(self) -> list[object]:
        """Where everything goes, as plain data."""
        return [
            (
                team.size,
                team.slice,
                [(rule.fingerprint, team.split.keys[rule]) for rule in team.rules.ordered],
            )
            for team in self.teams
        ]


def _joined(splits: list[Split], shards: int) -> list[Split]:
    """Groups share a team where they can, since each team gets its own copy of the events."""
    teams: list[list[Split]] = []
    routes: list[Routes] = []
    for one in (one for one in splits if one.way is Way.KEY):
        fitting = next((at for at, known in enumerate(routes) if _agree(known, one.routes)), len(teams))
        if fitting == len(teams):
            teams.append([])
            routes.append({})
        teams[fitting].append(one)
        routes[fitting].update(one.routes)
    whole = [one for one in splits if one.way is Way.WHOLE]
    teams.append([one for one in splits if one.way is Way.TIME])
    teams += [whole[start::shards] for start in range(min(shards, len(whole)))]
    return [_union(team) for team in teams if team]


def _agree(known: Routes, routes: Routes) -> bool:
    return all(known.get(type, fields) == fields for type, fields in routes.items())


def _union(splits: list[Split]) -> Split:
    keys: Keys = {rule: key for one in splits for rule, key in one.keys.items()}
    routes = {type: fields for one in splits for type, fields in one.routes.items()}
    before, after = max(one.before for one in splits), max(one.after for one in splits)
    return Split(splits[0].way, keys, routes, before=before, after=after)
