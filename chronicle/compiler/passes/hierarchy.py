"""Pass: order the rules so that each comes after those that it reads, and measure how long each waits.

    c { event(a, T) noevent(b, (T, T + 9)) }  d { event(c, T) }   ->   c runs before d

It fills in each rule's `reads`, `horizon` and `delay`, each body's `settles`, and each pattern's `lag` and `keep`.
"""

from collections import defaultdict
from dataclasses import dataclass

import networkx as nx

from chronicle.compiler import model as m
from chronicle.compiler.network import END, START, Moment
from chronicle.compiler.planning.order import shortcut_of
from chronicle.events.time import INFINITY
from chronicle.language import syntax as s
from chronicle.language.diagnostics import Findings, fault


@dataclass
class _Product:
    """A kind of event that a rule makes."""

    rule: m.Rule
    slots: list[tuple[m.Field, s.Term]]
    emit: m.Emit | None = None


def precedence(rule: m.Rule) -> tuple[bool, bool, str]:
    """Orders rules that do not read each other. Those of one file stay as they are written."""
    return isinstance(rule, m.State), isinstance(rule, m.State) and rule.hidden, rule.file


def order(rules: list[m.Rule], findings: Findings) -> list[m.Rule]:
    products = _products(rules)
    makers = {pattern: _makers(pattern, products) for rule in rules for pattern in rule.patterns()}
    graph: nx.DiGraph[m.Rule] = nx.DiGraph()
    graph.add_nodes_from(rules)
    for rule in rules:
        own_past = _reads_of_own_past(rule)
        for pattern in rule.patterns():
            makers[pattern] = [] if pattern in own_past else makers[pattern]
            graph.add_edges_from(((product.rule, rule) for product in makers[pattern]), pattern=pattern)
    _refuse_cycles(graph)
    written = {rule: index for index, rule in enumerate(rules)}
    ordered: list[m.Rule] = list(nx.lexicographical_topological_sort(graph, key=written.__getitem__))
    for rule in ordered:
        rule.reads = list(graph.predecessors(rule))
        for pattern in rule.patterns():
            pattern.lag = max([_lag(product) for product in makers[pattern]], default=0)
        with findings:
            _measure(rule)
    return ordered


def trace(ordered: list[m.Rule]) -> None:
    """A state with `meta` shows the events behind it, which reach it through the states that it reads."""
    for rule in reversed(ordered):
        if isinstance(rule, m.State) and (
            rule.traced or any(one.meta is not None for one in rule.definitions)
        ):
            for state in (rule, *rule.reads):
                if isinstance(state, m.State):
                    state.traced = True


def _products(rules: list[m.Rule]) -> dict[str, list[_Product]]:
    products = defaultdict(list)
    for rule in rules:
        head = rule.head if isinstance(rule, m.Chronicle) else []
        products[rule.name].append(
            _Product(rule, [(m.Field(None, at), term) for at, term in enumerate(head)])
        )
        for emit in rule.emits if isinstance(rule, m.Chronicle) else ():
            products[emit.type].append(_Product(rule, emit.slots, emit))
    return products


def _makers(pattern: m.Pattern, products: dict[str, list[_Product]]) -> list[_Product]:
    heard = [side for side in pattern.sides if not side.source or getattr(side.source, "state", False)]
    return [
        one
        for side in heard
        for one in products.get(side.type or "", ())
        if not _differ(side.slots, one.slots)
    ]


def _differ(wanted: list[tuple[m.Field, s.Term]], made: list[tuple[m.Field, s.Term]]) -> bool:
    return any(
        isinstance(a, s.Constant) and isinstance(b, s.Constant) and a.value != b.value
        for one, a in wanted
        for other, b in made
        if (one.name and one.name == other.name)
        or (one.position is not None and one.position == other.position)
    )


def _reads_of_own_past(rule: m.Rule) -> list[m.Pattern]:
    """The patterns through which a state's blocks read the state itself, before their time."""
    patterns = []
    for block in rule.bodies() if isinstance(rule, m.State) else ():
        for watch in block.watches():
            if not any(side.type == rule.name for side in watch.pattern.sides):
                continue
            before = isinstance(watch, m.Hold) and watch.before
            margins = [(watch.range.last, before or not watch.range.through)]
            margins += [(watch.range.first, before)] if isinstance(watch, m.Hold) else []
            past = all(_past_time(block, moment) - short < 0 for moment, short in margins)
            if not past or block.movable or block.thinned or block.kind in ("during", "level"):
                fix = "write hold(..., before T), in a block with no policy, span or movable point"
                raise fault(watch.place, f"'{rule.name}' may read itself only before its block's time", fix)
            if any(side.type != rule.name for side in watch.pattern.sides):
                raise fault(
                    watch.place, f"'{rule.name}' may read itself only in a pattern of its own, with no `or`"
                )
            block.recursive = True
            patterns.append(watch.pattern)
    return patterns


def _refuse_cycles(graph: nx.DiGraph[m.Rule]) -> None:
    if nx.is_directed_acyclic_graph(graph):
        return
    edges = [edge[:2] for edge in reversed(nx.find_cycle(graph))]
    places = [graph.edges[edge]["pattern"].place for edge in edges]
    names = [maker.name for maker, _ in edges if maker.name == maker.written_name]
    cycle = " -> ".join([names[-1], *names])
    fix = "a rule cannot wait for itself; if it should read input events of that type, give the rule another name"
    raise fault(places[0], f"these rules read each other in a cycle: {cycle}", fix, places)


def _lag(product: _Product) -> int:
    rule, emit = product.rule, product.emit
    if not emit or not isinstance(rule, m.Chronicle):
        return rule.delay
    return max(0, _needed(rule, emit.moment))


def _reads(chronicle: m.Chronicle) -> list[tuple[Moment, int]]:
    """Each moment up to which the chronicle must know a pattern's events, with that pattern's lag."""
    reads = [(Moment(event.point), event.pattern.lag) for event in chronicle.events]
    reads += [
        (Moment(chronicle.events[one.anchor].point), one.pattern.lag)
        for one in chronicle.events
        if one.anchor is not None
    ]
    for watch in chronicle.watches():
        ends = [watch.range.first, watch.range.last] if isinstance(watch, m.Hold) else [watch.range.last]
        reads += [(end, watch.pattern.lag) for end in ends]
    return reads


def _past_time(chronicle: m.Chronicle, moment: Moment) -> int:
    """How far `moment` can lie after the recognition's time."""
    return min(chronicle.network.reach(time, moment) for time in chronicle.time)


def _needed(chronicle: m.Chronicle, moment: Moment) -> int:
    """How far the watermark can be past `moment` while a choice of events is still undecided."""
    reads = _reads(chronicle)
    if chronicle.thinned or chronicle.recursive:
        reads += [(time, chronicle.settles) for time in chronicle.time]
    return min(INFINITY, max(chronicle.network.reach(moment, read) + lag for read, lag in reads))


def _measure(rule: m.Rule) -> None:
    for body in rule.bodies():
        body.settles = min(INFINITY, max(0, *(_past_time(body, read) + lag for read, lag in _reads(body))))
        body.delay = body.settles + _span_wait(body)
        _refuse_endless_waits(body, isinstance(rule, m.State))
    literals = rule.literals() if isinstance(rule, m.State) else []
    delay = max([body.delay for body in rule.bodies()] + [literal.enter.lag for literal in literals])
    for body in rule.bodies():
        if body.recursive:  # its state decides it, when all blocks have had their say
            body.settles = delay
        _measure_horizon(body)
        if (shortcut := shortcut_of(body)) is not None:
            _measure_horizon(shortcut)  # it shares the patterns, and needs their events a little longer
            body.shortcut, body.horizon = shortcut, shortcut.horizon
    rule.delay = delay
    rule.horizon = max([body.horizon for body in rule.bodies()], default=0)


def _span_wait(chronicle: m.Chronicle) -> int:
    """`merge` and `during` must also wait for recognitions that have started and not yet ended."""
    if not chronicle.merge and chronicle.kind != "during":
        return 0
    span = max(0, *(chronicle.network.reach(Moment(START), time) for time in [*chronicle.time, Moment(END)]))
    if chronicle.merge and chronicle.emits:
        fix = f"emit from a chronicle that reads '{chronicle.name}'"
        raise fault(chronicle.emits[0].place, "`emit` cannot be combined with `merge`", fix)
    if span >= INFINITY:
        word, place = ("merge", chronicle.merge.place) if chronicle.merge else ("during", chronicle.place)
        raise fault(place, f"`{word}` needs a bounded span", "add a bound such as: end - start <= 1h")
    return span + (chronicle.merge.duration if chronicle.merge else 0)


def _measure_horizon(chronicle: m.Chronicle) -> None:
    for event in chronicle.events:
        event.pattern.keep = max(0, _needed(chronicle, Moment(event.point)))
        if event.anchor is not None:
            event.pattern.keep = max(
                event.pattern.keep, _needed(chronicle, Moment(chronicle.events[event.anchor].point))
            )
    for watch in chronicle.watches():
        watch.pattern.keep = max(0, _needed(chronicle, watch.range.first))
    chronicle.horizon = max(pattern.keep for pattern in chronicle.patterns())


def _refuse_endless_waits(chronicle: m.Chronicle, in_state: bool) -> None:
    waiting = [watch.pattern for watch in chronicle.watches()]
    waiting += [event.pattern for event in chronicle.events if event.anchor is not None]
    for pattern in waiting:
        if pattern.lag >= INFINITY:
            problem = (
                f"this would wait for ever: {pattern.place.text} can be decided any time after it happens"
            )
            raise fault(pattern.place, problem, "bound the time constraints of the rule that makes it")
    if chronicle.settles >= INFINITY and (in_state or chronicle.thinned):
        problem = f"{'a state' if in_state else 'a policy'} goes in order of time, and would wait for ever"
        raise fault(
            chronicle.place, problem, "bound how long after its time the events of this rule can come"
        )
