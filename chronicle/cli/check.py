"""`chronicle check`: compile rules, and show what the compiler made of them."""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import Annotated

from typer import Option

from chronicle.cli import pictures
from chronicle.cli.options import RuleOptions, RulesPath
from chronicle.compiler.model import Chronicle, Rule, State
from chronicle.compiler.planning.order import best_order, greedy_orders
from chronicle.compiler.planning.split import Split, split
from chronicle.events.time import format_duration


def check(
    rules: RulesPath,
    *,
    diagram: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the networks as SVG; - is standard output.")
    ] = None,
    compiling: RuleOptions,
) -> None:
    """Report errors and warnings, and show each rule's tightened network, horizon, delay, split and plan."""
    compiled = compiling.compile(rules)
    written = [*compiled.chronicles, *compiled.states]
    if diagram is not None:
        from chronicle.pictures import network

        pictures.check_destination(diagram, ".svg", "--diagram")
        pictures.save(diagram, network.diagram(written, compiled.unit))
    splits = {rule: one for one in split(compiled) for rule in one.keys}
    for rule in written if str(diagram) != "-" else ():
        print("\n".join(_describe(rule, splits[rule], compiled.unit)), end="\n\n")


def _describe(rule: Rule, split: Split, unit: int) -> Iterator[str]:
    yield f"{'state' if isinstance(rule, State) else 'chronicle'} {rule.place.text}  ({rule.place})"
    parts = _parts(rule)
    horizon = max(part.horizon for part in parts)
    yield f"  horizon {format_duration(horizon, unit)}, delay {format_duration(rule.delay, unit)}"
    if reads := sorted({read.name for part in parts for read in part.reads if not _is_hidden(read)}):
        yield f"  reads {', '.join(reads)}"
    yield f"  on Spark it {split.describe(rule, unit)}"
    for body in rule.bodies():
        if body is rule:
            yield from (f"  {line}" for line in _network_and_plan(body, unit))
        elif body.kind != "level":
            yield f"  {body.kind}, line {body.place.line}"
            yield from (f"    {line}" for line in _network_and_plan(body, unit))


def _is_hidden(rule: Rule) -> bool:
    return isinstance(rule, State) and rule.hidden


def _parts(rule: Rule) -> list[Rule]:
    """The rule, and the states that the compiler made for it."""
    parts = [rule]
    for part in parts:
        parts += [read for read in part.reads if _is_hidden(read) and read not in parts]
    return parts


def _network_and_plan(chronicle: Chronicle, unit: int) -> Iterator[str]:
    network = chronicle.network
    for one, other in combinations(network.points, 2):
        earlier, later = (
            (other, one)
            if not network.precedes(one, other) and network.precedes(other, one)
            else (one, other)
        )
        yield f"{later} - {earlier} in {network.interval(earlier, later, unit)}"
    if len(chronicle.events) > 1:
        greedy = next((order for order, _ in greedy_orders(chronicle)), None)
        events = [chronicle.events[index] for index in greedy or best_order(chronicle)]
        why = (
            "its policy cuts the search"
            if greedy
            else "declared rare"
            if events[0].rare
            else "until rates suggest another"
        )
        yield f"plan: {' -> '.join(f'{event.pattern.place.text} at {event.point}' for event in events)}  ({why})"
