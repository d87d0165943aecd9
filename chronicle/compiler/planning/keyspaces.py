"""Gives each rule a key, and sorts the rules into keyspaces.

A rule's *key* is a variable that all its patterns share, so that no event of one value can change a result for
another. All that the engine remembers then belongs to one value: it can be stored, replayed or set aside alone.

    event(ask[user=?u], T)  noevent(reply[to=?u], (T, T + 30))   ->   the key is ?u, in `user` or `to`

Rules that read each other have keys only if all of them do. A rule that has none is treated as one key, None.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import networkx as nx

from chronicle.compiler import model as m
from chronicle.compiler.planning import keys
from chronicle.compiler.planning.keys import Keys

# By input type, or None for any type: the fields that hold an event's keys.
KeyFields = dict[str | None, frozenset[m.Field]]


@dataclass
class Keyspace:
    """Rules that find their keys in the same fields, each after those that it reads."""

    # A `stateless` rule judges each event alone, and so needs no key. `whole` rules are one key.
    kind: Literal["keyed", "whole", "stateless"]
    rules: list[m.Rule]
    # Whether an event with a list of keys would tie those keys together.
    coupled: bool = False

    @property
    def fields(self) -> KeyFields:
        routes = keys.routes({rule: rule.key for rule in self.rules}) if self.kind == "keyed" else {}
        return {type: frozenset(filter(None, fields)) for type, fields in routes.items()}


def groups(rules: list[m.Rule]) -> list[list[m.Rule]]:
    """The sets of rules that read each other, directly or not. Each keeps the order of `rules`."""
    joined = nx.utils.UnionFind(rules)
    for rule in rules:
        joined.union(rule, *rule.reads)
    found: defaultdict[m.Rule, list[m.Rule]] = defaultdict(list)
    for rule in rules:
        found[joined[rule]].append(rule)
    return list(found.values())


def choose_keys(rules: list[m.Rule]) -> None:
    """Pass: fill in the `key` of each rule and block, and the `key_position` of each pattern."""
    for group in groups(rules):
        chosen = {} if _is_stateless(group) else keys.choose(group)
        is_keyed = all(_owns_all_it_reads(rule, chosen.get(rule)) for rule in group)
        assign_keys({rule: chosen[rule] if is_keyed else None for rule in group})


def assign_keys(chosen: Keys) -> None:
    for rule, key in chosen.items():
        for body in rule.bodies():
            name = m.name_of(body.head[key]) if isinstance(key, int) else key
            body.key = (body.shortcut or body).key = name
            _mark(body.patterns(), name)
        for definition in rule.definitions if isinstance(rule, m.State) else ():
            name = m.name_of(definition.head[key]) if isinstance(key, int) else None
            for literal in (literal for terms in definition.formula for literal in terms):
                _mark([literal.enter, literal.leave], name)
        rule.key = key


def keyspaces(rules: list[m.Rule]) -> list[Keyspace]:
    """Groups with the same key fields share a keyspace, and so do all stateless rules."""
    found: dict[object, Keyspace] = {}
    name: object
    for group in groups(rules):
        if _is_stateless(group):
            space, name = Keyspace("stateless", group), "stateless"
        elif group[0].key is None:
            space, name = Keyspace("whole", group), group[0]
        else:
            space = Keyspace("keyed", group, _is_coupled(group))
            fields = {field for some in space.fields.values() for field in some}
            name = (frozenset(fields), space.coupled)
        if found.setdefault(name, space) is not space:
            found[name].rules += group
    return list(found.values())


def _mark(patterns: Iterable[m.Pattern], name: str | None) -> None:
    for pattern in patterns:
        pattern.key_position = -1 if name is None else pattern.variables.index(name)


def _is_stateless(group: list[m.Rule]) -> bool:
    rule = group[0]
    if len(group) > 1 or not isinstance(rule, m.Chronicle) or len(rule.events) > 1:
        return False
    has_past = rule.watches() or rule.thinned or any(side.source for side in rule.events[0].pattern.sides)
    return not (has_past or rule.movable)


def _owns_all_it_reads(rule: m.Rule, key: keys.Key) -> bool:
    """Every pattern must hold the key, and all patterns of one attribute must hold it in the same argument."""
    if key is None:
        return False
    positions: dict[object, int | None] = {}
    for side, field in keys.reads(rule, key):
        if field is None:
            return False
        if (
            side.hears_input
            and side.source
            and positions.setdefault(side.source, field.position) != field.position
        ):
            return False
    return True


def _is_coupled(group: list[m.Rule]) -> bool:
    for body in (body for rule in group for body in rule.bodies()):
        # The keys would compete for the event, or their choices would be one recognition.
        if body.consume or body.key not in m.names(body.head):
            return True
        # The whole list would be this rule's key, and its elements the keys of a rule that reads it.
        if len(group) > 1 and any(body.key not in event.pattern.joins for event in body.events):
            return True
    return False
