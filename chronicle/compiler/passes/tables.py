"""Pass: refuse a table that lacks a column. No row would fit, and `not lookup` would hold for everything."""

from collections.abc import Iterator

from chronicle.compiler import model as m
from chronicle.compiler.beliefs import Model
from chronicle.compiler.rules import Rules
from chronicle.events.fields import path_of
from chronicle.language.diagnostics import Findings, did_you_mean, fault


def fit_tables(rules: Rules) -> None:
    """Raises RuleError. A table with no rows fits any rule."""
    findings = Findings()
    columns = {name: list({key: None for row in rows for key in row}) for name, rows in rules.tables.items()}
    for lookup in (one for body in rules.bodies() for one in body.lookups()):
        for name in _needed(lookup):
            with findings:
                if (known := columns.get(lookup.table)) and path_of(name, known) is None:
                    fix = did_you_mean(name, map(str, known), f"it has {', '.join(map(str, known[:12]))}")
                    raise fault(lookup.place, f"no row of the table '{lookup.table}' has a '{name}'", fix)
    for model in (state.model for state in rules.models):
        with findings:
            if isinstance(model, Model):
                model.population(rules.tables)
    findings.stop_on_errors()


def _needed(lookup: m.Lookup) -> Iterator[str]:
    for field, term in lookup.pattern.sides[0].slots:
        if field.name and not m.is_optional(term):
            yield field.name
