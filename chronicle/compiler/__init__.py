"""Compiles rule files to the model in `model.py`, which is all that the engine reads.

`compile_files` runs the `passes` in order. A rule's fingerprint names its state in users' stores, so it must
stay the same for the same text.
"""

import gc
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from chronicle.compiler import model as m
from chronicle.compiler.passes import alternatives, lint
from chronicle.compiler.passes.declare import Declared, declare
from chronicle.compiler.passes.hierarchy import order, precedence, trace
from chronicle.compiler.passes.joins import mark_joins
from chronicle.compiler.passes.resolve import resolve
from chronicle.compiler.passes.schedule import schedule
from chronicle.compiler.passes.states import define
from chronicle.compiler.passes.tables import fit_tables
from chronicle.compiler.passes.tighten import tighten
from chronicle.compiler.planning.keyspaces import choose_keys
from chronicle.compiler.resolution.selectors import state_fields
from chronicle.compiler.rewriting import rewrite
from chronicle.compiler.rules import ANY_NAME, Rules, Tables, fingerprint
from chronicle.events.time import unit_named
from chronicle.language import syntax as s
from chronicle.language.diagnostics import Findings, in_order
from chronicle.language.parser import parse
from chronicle.language.traverse import find

__all__ = ["Rules", "Tables", "compile_files", "without_collection"]


@contextmanager
def without_collection() -> Iterator[None]:
    """Compiling makes millions of objects and frees few, so looking for garbage would take a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@without_collection()
def compile_files(
    files: Mapping[str, str],
    time_unit: str = "s",
    tables: Tables | None = None,
    *,
    fitted: bool = True,
    serials: Mapping[str, int] | None = None,
) -> Rules:
    """Compile the texts of files, by name, as one set of rules. Raises RuleError with every error found.

    If `fitted`, it is also an error that a table lacks a column which a rule looks up.
    `serials` are those of the rules that these replace, and keep the ids of results as they were.
    """
    unit, findings = unit_named(time_unit), Findings()
    written = [node for name in sorted(files) for node in parse(files[name], name, findings)]
    declarations = rewrite(written, unit, findings)
    declared = declare(declarations, unit, findings)
    chronicles = _chronicles(declarations, declared, findings)
    serials = alternatives.number(chronicles, serials or {})
    rules = sorted([*chronicles, *_states(declarations, declared, findings)], key=precedence)
    with findings:
        rules = order(rules, findings)
    findings.stop_on_errors()
    choose_keys(rules)
    trace(rules)
    for rule in rules:
        if isinstance(rule, m.State):
            lint.lint_state(rule, findings)
        for body in rule.bodies():
            lint.lint_horizon(body, findings)
    compiled = Rules(rules, declared.unit, tables or {}, in_order(findings.warnings), dict(files), serials)
    compiled.constants = _constants(written, declarations)
    compiled.declared = _declared_names([*written, *declarations], chronicles)
    fingerprint(compiled)
    if fitted:
        fit_tables(compiled)
    return compiled


def _constants(written: list[s.Node], declarations: list[s.Node]) -> dict[str, set[str]]:
    names = {node.place: node.name for node in written if isinstance(node, s.Const)}
    users = {name: set[str]() for name in names.values()}
    for node in declarations:
        for place in names.keys() & node.uses if isinstance(node, (s.Chronicle, s.State)) else ():
            users[names[place]].add(node.place.file)
    return users


def _declared_names(nodes: list[s.Node], chronicles: list[m.Chronicle]) -> dict[str, set[str]]:
    names: defaultdict[str, set[str]] = defaultdict(set)
    for node in nodes:
        names[node.place.file].add(s.declared_name(node))
        # The domains that messages name are part of the first rule's fingerprint, in whichever file that is.
        if isinstance(node, s.Message) and find(s.Name, node.conditions):
            names[node.place.file].add(ANY_NAME)
    for chronicle in chronicles:
        names[chronicle.file].update(emit.type for emit in chronicle.emits)
    return dict(names)


def _chronicles(declarations: list[s.Node], declared: Declared, findings: Findings) -> list[m.Chronicle]:
    chronicles = []
    for node in declarations:
        if isinstance(node, s.Chronicle):
            with findings:
                chronicle = _body(node, "chronicle", declared, findings)
                chronicle.text, chronicle.private = _text(node, declared), node.private
                chronicles.append(chronicle)
    return chronicles


def _states(declarations: list[s.Node], declared: Declared, findings: Findings) -> list[m.State]:
    states: dict[str, m.State] = {}
    for node in declarations:
        if isinstance(node, s.State) and node.head in declared.states.get(name := node.head.name, ()):
            with findings:
                definition = define(
                    node, declared, partial(_body, declared=declared, findings=findings, made=node.hidden)
                )
                state = states.setdefault(
                    name, m.State(node.head.place, name, state_fields(declared.states[name]), [], node.hidden)
                )
                state.definitions.append(definition)
                state.private, state.timer, state.model = node.private, node.timer, node.model
                state.text += _text(node, declared)
    return list(states.values())


def _body(
    node: s.Chronicle, kind: str, declared: Declared, findings: Findings, made: bool = False
) -> m.Chronicle:
    """The passes over one chronicle, or one block of a state. What the compiler has `made` draws no warnings."""
    own = Findings()
    chronicle = resolve(node, kind, declared, own)
    findings.warnings += own.warnings
    own.stop_on_errors()
    tighten(chronicle, declared.unit)
    schedule(chronicle)
    mark_joins(chronicle)
    if kind != "level" and not made:
        lint.lint_names(node, findings)
        lint.lint_missing(node, findings)
        lint.lint_ranges(chronicle, findings)
        lint.lint_repetition(chronicle, findings)
        lint.lint_counting(chronicle, findings)
        lint.lint_steady(chronicle, findings)
    return chronicle


def _text(node: s.Chronicle | s.State, declared: Declared) -> str:
    """A declaration's words, with those of the declarations that it used."""
    used = sorted({*(one.place.text for one in declared.used), *(place.text for place in node.uses)})
    declared.used.clear()
    return "\n".join([node.place.text, *used, ""])
