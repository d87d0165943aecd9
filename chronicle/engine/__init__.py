"""The recognizer. `engine.py` opens with the theory, and `search.py` has the instance tree."""

from chronicle.engine.engine import Engine, Snapshot
from chronicle.engine.inspection import Report
from chronicle.engine.intake import Budget
from chronicle.engine.intervals import StateInterval
from chronicle.engine.results import Recognition, Result

__all__ = ["Budget", "Engine", "Recognition", "Report", "Result", "Snapshot", "StateInterval"]
