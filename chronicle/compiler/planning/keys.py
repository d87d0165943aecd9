"""Finds a key for each rule of a group, so that a shard needs only the events that have its own keys.

A shard gives out only the results whose key it owns. Those are right if it sees every event that
they can depend on, whatever else it sees. So a pattern that holds the key gets its events by the
key's field, and any other pattern gets all of them. A rule that has no key, or that is read other
than by its key, is computed in full on every shard.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import networkx as nx

from chronicle.compiler import model as m

Key = str | int | None  # a chronicle's variable, or the position of a state's argument
Keys = dict[m.Rule, Key]
Read = tuple[m.Selector, m.Field | None]  # a side of a pattern, and the field in which it finds the key
# By input type (None for any): the fields whose values say which shards get an event. None says all shards.
Routes = dict[str | None, frozenset[m.Field | None]]


@dataclass
class _Link:
    """One side of a pattern of `reader` hears what `maker` makes."""

    reader: m.Rule
    maker: m.Rule
    matching: set[tuple[Key, Key]]  # the pairs of their keys under which that stays within a shard

    def holds(self, keys: Keys) -> bool:
        return keys[self.maker] is None or (keys[self.reader], keys[self.maker]) in self.matching


def choose(group: list[m.Rule]) -> Keys:
    """The keys that send the fewest types to every shard. `group` has each rule after those that it reads."""
    links = {rule: list(_links(rule)) for rule in group}
    first = next((rule for rule in group if candidates(rule)), group[0])
    tries = [_spread(first, key, links) for key in candidates(first)]
    return min(tries, key=lambda keys: _cost(routes(keys)), default=dict.fromkeys(group))


def routes(keys: Keys) -> Routes:
    fields: defaultdict[str | None, set[m.Field | None]] = defaultdict(set)
    for rule, key in keys.items():
        for side, field in reads(rule, key):
            if side.hears_input:
                fields[side.type].add(_input_field(side, field))
    everywhere = None in fields.get(None, ())
    return {type: frozenset([None] if everywhere or None in some else some) for type, some in fields.items()}


def candidates(rule: m.Rule) -> list[Key]:
    if isinstance(rule, m.State):
        return list(range(rule.model.independent_arguments if rule.model else len(rule.fields)))
    return [name for body in rule.bodies() for name in variables(body) if not obstacle(body, name)]


def variables(body: m.Chronicle) -> list[str]:
    """Those that its events bind, the head's first."""
    taken = [name for event in body.events for name in event.pattern.variables]
    return [name for name in dict.fromkeys([*m.names(body.head), *body.variables]) if name in taken]


def obstacle(body: m.Chronicle, name: str) -> str | None:
    """What lets one value of the variable change the results for another, if anything does."""
    for word, policy in (("cooldown", body.cooldown), ("merge", body.merge)):
        if policy and name not in m.names(policy.key):
            return f"its `{word}` is not per ?{name}"
    taken = {(side.type, _input_field(side, field)) for side, field in _taken(body, name)}
    shared = any(
        field != other_field and (one == other or None in (one, other))
        for (one, field), (other, other_field) in combinations(taken, 2)
    )
    if body.consume and (shared or any(field is None for _, field in taken)):
        return f"`consume` makes different values of ?{name} compete for an event"
    if body.consume_counted and any(m.counts(one) and name not in one.pattern.keys for one in body.watches()):
        return f"`consume counted` makes different values of ?{name} compete for an event"
    if shared and body.ambiguous and name not in m.names(body.head):
        return f"different values of ?{name} can take the same events, which is one recognition"
    return None


def _spread(first: m.Rule, key: Key, links: dict[m.Rule, list[_Link]]) -> Keys:
    """Give `first` its key, and each other rule the one that best fits its neighbours'."""
    around: defaultdict[m.Rule, list[_Link]] = defaultdict(list)
    graph: nx.Graph[m.Rule] = nx.Graph()
    graph.add_node(first)
    for link in (link for some in links.values() for link in some):
        graph.add_edge(link.reader, link.maker)
        around[link.reader].append(link)
        around[link.maker].append(link)
    keys: Keys = {first: key}
    for _, rule in nx.bfs_edges(graph, first):
        keys[rule] = min(
            candidates(rule), key=lambda key: _misfit(rule, key, keys, around[rule]), default=None
        )
    for rule in reversed(links):  # a state that reads itself is its own maker, and must be settled first
        for link in sorted(links[rule], key=lambda link: link.maker is not rule):
            if not link.holds(keys):
                keys[link.maker] = None
    return {rule: keys[rule] for rule in links}


def _misfit(rule: m.Rule, key: Key, keys: Keys, links: list[_Link]) -> tuple[int, int]:
    keys[rule] = key
    broken = sum(not link.holds(keys) for link in links if link.reader in keys and link.maker in keys)
    return broken, sum(field is None for _, field in reads(rule, key))


def _cost(routes: Routes) -> tuple[int, int]:
    return sum(None in fields for fields in routes.values()), sum(map(len, routes.values()))


def _links(reader: m.Rule) -> Iterator[_Link]:
    by_key = {key: dict(reads(reader, key)) for key in candidates(reader)}
    for side, _ in reads(reader, None):
        if side.source and not getattr(side.source, "state", False):
            continue
        for maker in [*reader.reads, *([reader] if isinstance(reader, m.State) else [])]:
            emits = [emit for body in maker.bodies() for emit in body.emits if emit.type == side.type]
            for emit in [*emits, *([None] if maker.name == side.type else [])]:
                carried = [(key, _carried(maker, emit, fields[side])) for key, fields in by_key.items()]
                yield _Link(reader, maker, {pair for pair in carried if pair[1] is not None})


def _carried(maker: m.Rule, emit: m.Emit | None, field: m.Field | None) -> Key:
    """Which of the maker's variables or arguments is in that field of what it makes."""
    if field is None or field.name in ("args", "old", "new", "value"):
        return None
    if emit:
        return m.name_of(dict(emit.slots).get(field))
    if isinstance(maker, m.State):
        named = field.name and maker.fields.count(field.name) == 1
        return maker.fields.index(field.name) if named else field.position
    assert isinstance(maker, m.Chronicle)
    if field.position is None:
        return field.name if field.name in m.names(maker.head) else None
    return m.name_of(maker.head[field.position]) if field.arity == len(maker.head) else None


def reads(rule: m.Rule, key: Key) -> Iterator[Read]:
    for body in rule.bodies():
        name = m.name_of(body.head[key]) if isinstance(key, int) else key
        if name is not None and (name not in variables(body) or obstacle(body, name)):
            name = None  # such as a `terminated` block that ends the state for every key
        yield from _taken(body, name)
        for watch in body.watches():
            yield from _sides(watch.pattern, name if name in watch.pattern.keys else None)
    for definition in rule.definitions if isinstance(rule, m.State) else ():
        name = m.name_of(definition.head[key]) if isinstance(key, int) else None
        for literal in (literal for terms in definition.formula for literal in terms):
            yield from (*_sides(literal.enter, name), *_sides(literal.leave, name))


def _taken(body: m.Chronicle, name: str | None) -> Iterator[Read]:
    for event in body.events:
        # A neighbour that is not given the key is the nearest event among those of all keys.
        given = event.anchor is None or name in event.pattern.keys
        yield from _sides(event.pattern, name if given else None)


def _sides(pattern: m.Pattern, name: str | None) -> list[Read]:
    fields = [_field(side, name) for side in pattern.sides]
    return list(zip(pattern.sides, [None] * len(fields) if None in fields else fields, strict=True))


def _field(side: m.Selector, name: str | None) -> m.Field | None:
    """An attribute's value cannot be a key: the next setting, with another value, would go elsewhere."""
    slots = [(field, term) for field, term in side.slots if not side.source or field.position is not None]
    return next((field for field, term in slots if name and m.name_of(term) == name), None)


def _input_field(side: m.Selector, field: m.Field | None) -> m.Field | None:
    """For a change of an attribute, the field of the event that set it."""
    if field and field.position is not None and isinstance(side.source, m.Attribute) and side.source.identity:
        return side.source.identity[field.position]
    return field
