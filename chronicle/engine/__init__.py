"""The recognizer. It has no I/O, no clock and no threads, and its results depend only on the rules and the events.

Code outside this package imports only this module, to run rules, and `chronicle.engine.inspect`, to ask why they
did what they did. The rest is private, and an event passes through it in this order:

    routing -> scheduling -> matching -> evaluation -> states -> results

`persistence` turns all that into plain data, and `uncertain` does it for events that may not have happened.
Read `engine.py` first.
"""

from chronicle.engine.budgets import SetAside
from chronicle.engine.engine import Engine, Snapshot, restore_activity
from chronicle.engine.instances import Report
from chronicle.engine.matching.meter import Budget
from chronicle.engine.persistence import migration
from chronicle.engine.persistence.keyed import KeyedState, KeyState
from chronicle.engine.persistence.snapshot import frozen
from chronicle.engine.results.identity import format_2_identities
from chronicle.engine.results.intervals import StateInterval, open_interval
from chronicle.engine.results.recognition import Recognition, Result, precedence
from chronicle.engine.routing.activity import LONGEST_GAP, Activity
from chronicle.engine.routing.keys import KeyReader, add_by_key, merged, partition_of
from chronicle.engine.routing.lists import elements
from chronicle.engine.routing.router import FieldReader, arguments
from chronicle.engine.routing.subscription import spellings
from chronicle.engine.scheduling.stopwatch import Stopwatch
from chronicle.engine.uncertain import Uncertainty, engine_for
from chronicle.engine.uncertain.odds import Odds
from chronicle.engine.uncertain.refusals import refuse_inexact

__all__ = [
    "LONGEST_GAP",
    "Activity",
    "Budget",
    "Engine",
    "FieldReader",
    "KeyReader",
    "KeyState",
    "KeyedState",
    "Odds",
    "Recognition",
    "Report",
    "Result",
    "SetAside",
    "Snapshot",
    "StateInterval",
    "Stopwatch",
    "Uncertainty",
    "add_by_key",
    "arguments",
    "elements",
    "engine_for",
    "format_2_identities",
    "frozen",
    "merged",
    "migration",
    "open_interval",
    "partition_of",
    "precedence",
    "refuse_inexact",
    "restore_activity",
    "spellings",
]
