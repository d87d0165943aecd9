"""Which rules call for an operator's attention."""

from collections.abc import Iterable
from typing import Final

from chronicle.compiler.model import Rule, State

from .core.rulebook import meta_of

_MINOR: Final = ("informational", "info", "low")


def is_alarm(rule: Rule) -> bool:
    """A state that is written with `meta`, or a chronicle whose severity, or Sigma's level, is not minor."""
    meta = meta_of(rule)
    if meta is None or isinstance(rule, State):
        return meta is not None
    severity = meta.get("severity", meta.get("level"))
    return severity is not None and str(severity).lower() not in _MINOR


def narrowed(names: list[str], rules: Iterable[Rule], alarms: bool | None) -> list[str] | None:
    """The `names` of a query, where none means all, under its `alarms`. None if that leaves nothing."""
    if alarms is None:
        return names
    fitting = {rule.name for rule in rules if is_alarm(rule) == alarms}
    return sorted(fitting.intersection(names or fitting)) or None
