"""Tells whether a part of a rule still says the same, after an edit that may have changed other parts."""

from chronicle.compiler import model as m
from chronicle.compiler.rules import Rules, Tables, digest
from chronicle.language.syntax import Constant, Node


def meanings(rules: Rules) -> dict[m.Rule, str]:
    """A digest of what each rule rests on. Unlike a fingerprint, it leaves out `meta` and hidden states' numbers."""
    found: dict[m.Rule, str] = {}
    for rule in rules.ordered:
        own = [meaning_of(body, rules.tables) for body in rule.bodies()]
        for definition in rule.definitions if isinstance(rule, m.State) else ():
            own.append(repr((definition.expires, definition.place.one_line)))
            for terms in definition.formula:
                own.append(repr([(term.positive, _words(m.walk(term.enter))) for term in terms]))
        below = sorted(found[read] for read in rule.reads)
        found[rule] = digest(repr((rule.written_name, m.argument_names(rule), own, below)))
    return found


def meaning_of(body: m.Chronicle, tables: Tables) -> str:
    """Of its statements, with the values of the constants and the rows of the tables that they name."""
    ranges = [(one.range.first, one.range.last, one.range.count) for one in body.watches()]
    rows = [tables[lookup.table] for lookup in body.lookups()]
    return digest(repr((_words([*body.head, *body.nodes()]), ranges, rows)))


def _words(nodes: list[Node]) -> list[object]:
    patterns = [node for node in nodes if isinstance(node, m.Pattern)]
    terms = [term for pattern in patterns for side in pattern.sides for _, term in side.slots]
    return [node.value if isinstance(node, Constant) else node.place.one_line for node in [*nodes, *terms]]
