"""Writes one rule's text, and has the compiler try it."""

from threading import Lock
from typing import Final

from chronicle.compiler import compile_files
from chronicle.sigma.correlations import Correlation
from chronicle.sigma.detections import Detections
from chronicle.sigma.faults import as_untranslatable
from chronicle.sigma.model import Pipeline, Rule
from chronicle.sigma.pipelines import combined
from chronicle.sigma.spelling import applied, chronicle, meta

_ONE_AT_A_TIME: Final = Lock()  # a pipeline keeps state while it is applied


def write(rule: Rule, name: str, pipelines: tuple[Pipeline, ...]) -> str:
    """Raises Untranslatable."""
    pipeline = combined(pipelines)
    with _ONE_AT_A_TIME, as_untranslatable():
        if "correlation" in rule.body:
            one = Correlation(rule, name, pipeline)
            statements = [*one.statements, one.cooldown, meta(rule.body)]
            text = "".join([*one.helpers, chronicle(applied(name, one.arguments) + "(T)", statements)])
        else:
            (detections := Detections(pipeline)).add(rule)
            [(statement, _)] = detections.statements()
            text = chronicle(applied(name, []), [statement, meta(rule.body)])
        compile_files({name: text})
    return text
