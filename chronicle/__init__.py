"""Chronicle recognizes sets of events tied by time constraints."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from chronicle.batch import recognize
    from chronicle.batch.frames import to_frame
    from chronicle.batch.timeline import state_probabilities
    from chronicle.compiler import Rules
    from chronicle.engine import Budget, Recognition, StateInterval
    from chronicle.events.error import EventError
    from chronicle.hidden import infer
    from chronicle.language.diagnostics import RuleError
    from chronicle.loading import compile, load
    from chronicle.runtime.ending import PendingWarning
    from chronicle.runtime.recognizer import LateEventWarning, Recognizer, SuspensionWarning

__all__ = [
    "Budget",
    "EventError",
    "LateEventWarning",
    "PendingWarning",
    "Recognition",
    "Recognizer",
    "RuleError",
    "Rules",
    "StateInterval",
    "SuspensionWarning",
    "compile",
    "infer",
    "load",
    "recognize",
    "state_probabilities",
    "to_frame",
]

# Names are imported when first used, so that each command starts with only what it needs.
_MODULES = {
    "batch": ["recognize"],
    "batch.frames": ["to_frame"],
    "runtime.ending": ["PendingWarning"],
    "batch.timeline": ["state_probabilities"],
    "compiler": ["Rules"],
    "engine": ["Budget", "Recognition", "StateInterval"],
    "events.error": ["EventError"],
    "hidden": ["infer"],
    "language.diagnostics": ["RuleError"],
    "loading": ["compile", "load"],
    "runtime.recognizer": ["LateEventWarning", "Recognizer", "SuspensionWarning"],
}


def __getattr__(name: str) -> object:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
