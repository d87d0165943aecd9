"""Rewrites the conveniences of the language into the plain rules that the passes and the engine know.

Constants become their values. Working hours become functions of time. Alarms, and other parts of formulas,
become *hidden* states, which the compiler names with a `#`. So do models and plans.
"""

from chronicle.compiler.rewriting.bodies import rewrite_body
from chronicle.compiler.rewriting.constants import with_constants
from chronicle.compiler.rewriting.formulas import Formulas
from chronicle.compiler.rewriting.hidden import HiddenStates
from chronicle.compiler.rewriting.models import with_models
from chronicle.compiler.rewriting.working_time import Calendars
from chronicle.language import syntax as s
from chronicle.language.diagnostics import Findings


def rewrite(written: list[s.Node], unit: int, findings: Findings) -> list[s.Node]:
    """Gives nothing if there is an error, since the rules that read the faulty one would only add false ones."""
    known = len(findings.errors)
    declarations = with_models(with_constants(written, findings), unit, findings)
    calendars = Calendars(declarations, unit, findings)
    states = {node.head.name for node in declarations if isinstance(node, s.State)} | calendars.by_name.keys()
    made: list[s.State] = []
    rewritten = []
    for node in declarations:
        with findings:
            if isinstance(node, (s.Chronicle, s.State)):
                formulas = Formulas(HiddenStates(node, made), states, unit, findings)
                node = rewrite_body(node, formulas, calendars)
            rewritten.append(node)
    for state in made:
        with findings:
            if state.timer and state.timer.calendar:
                state.timer.hours = calendars.named(state.timer.calendar).hours
            for block in (block for block in state.blocks if block.kind != "level"):
                block.body = calendars.rewrite(state, block.body)
    if len(findings.errors) > known:
        return []
    return [*rewritten, *made, *calendars.states([*rewritten, *made])]
