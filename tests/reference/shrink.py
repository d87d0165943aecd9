"""Makes a failing scenario small, by deleting whatever the failure does not need."""

import json
from dataclasses import fields, is_dataclass, replace
from random import Random

from .driver import compiled
from .formulas import operands
from .terms import Op, Timer

DELETABLE = {"rules", "events", "body", "policies", "emits", "blocks", "sides", "fields"}
OPTIONAL = {"where", "expires", "per", "after", "through"}
KEPT_FIELDS = {"id", "type", "time"}


def failure(property, scenario, seeds):
    """(seed, error) for the first of `seeds` under which `property` fails."""
    for seed in seeds:
        try:
            property(scenario, Random(seed))
        except Exception as error:
            return seed, error
    return None


def is_sound(scenario):
    """A deletion may leave rules that mean nothing."""
    try:
        return bool(scenario.expected is not None and scenario.is_settled and compiled(scenario))
    except Exception:
        return False


def smaller(tree):
    if isinstance(tree, dict):
        yield from ({k: v for k, v in tree.items() if k != name} for name in tree if name not in KEPT_FIELDS)
    elif isinstance(tree, Op) and tree.op in ("and", "or"):
        yield from (tree.left, tree.right)
    elif isinstance(tree, tuple):
        for index, branch in enumerate(tree):
            yield from ((*tree[:index], less, *tree[index + 1 :]) for less in smaller(branch))
    elif is_dataclass(tree):
        yield from operands(tree) if isinstance(tree, Timer) else ()
        parts = {field.name: getattr(tree, field.name) for field in fields(tree) if field.name != "tables"}
        for name, part in parts.items():
            if name in DELETABLE:
                yield from (replace(tree, **{name: part[:n] + part[n + 1 :]}) for n in range(len(part))[::-1])
            elif name in OPTIONAL and part:
                yield replace(tree, **{name: False if part is True else None})
        for name, part in parts.items():
            yield from (replace(tree, **{name: less}) for less in smaller(part))


def shrink(property, scenario, seed, error):
    """A small scenario that fails with the same kind of error, its seed, and that error."""
    skipped, progressed = 0, False
    while True:
        for index, less in enumerate(smaller(scenario)):
            failed = index >= skipped and is_sound(less) and failure(property, less, [seed, *range(4)])
            if failed and type(failed[1]) is type(error):
                scenario, (seed, error), skipped, progressed = less, failed, index, True
                break
        else:
            if not progressed:
                return scenario, seed, error
            skipped, progressed = 0, False


def describe(scenario):
    tables = [f"tables: {json.dumps(scenario.tables)}"] if scenario.tables else []
    return "\n".join([scenario.text, *tables, *map(json.dumps, scenario.events)])
