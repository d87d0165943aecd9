"""Looks inside the engine on behalf of explanations and forecasts.

There are four things to ask:

- Why did a rule match, or not? A `Recorder` runs the rules and records what one of them saw. It gives an `Analysis`
  of each body (a chronicle, or a block of a state). That finds `Attempt`s: choices of events, with a `Verdict` for
  each statement. `Evidence` has the numbers and the events behind a verdict.
- How far has each key come? A `Tracker` runs one chronicle or state, its `Subject`, and gives a
  `Situation` after each event of a key. An `Outline` says which fields and states it should note.
- How probable is a state? `observe_probabilities` reports each `StateProbability` that an engine computes.
- What does a model see? `divert_observations` hands that over, in an engine that runs for nothing else.

What must stay true:

- Looking changes no result. `Recorder` and `Tracker` run engines of their own, and an observer only listens.
- No working part leaves this package. Callers get events, results, the compiled model and plain records, and use
  nothing whose name starts with an underscore.
- Verdicts come from the engine's own checks, so they cannot disagree with a run. Callers put them in words.
- The rest of the engine never imports this package, so a plain run does not pay for loading it.
"""

from chronicle.engine.inspect.attempts.analysis import Analysis, NearMisses
from chronicle.engine.inspect.attempts.attempt import (
    Attempt,
    BrokenBound,
    Conflict,
    Endpoint,
    PointLimit,
    PolicyEffect,
    Status,
    Verdict,
    Window,
)
from chronicle.engine.inspect.attempts.evidence import AttributeValue, Bounds, Evidence
from chronicle.engine.inspect.observations import divert_observations
from chronicle.engine.inspect.outline import Outline, Source
from chronicle.engine.inspect.probabilities import StateProbability, observe_probabilities
from chronicle.engine.inspect.recorder import Recorder
from chronicle.engine.inspect.recording.terms import TermChange
from chronicle.engine.inspect.subjects import Subject
from chronicle.engine.inspect.tracking.fields import NameReader, field_names, position_of
from chronicle.engine.inspect.tracking.situation import IDLE, PAUSED, Situation
from chronicle.engine.inspect.tracking.tracker import Tracker
from chronicle.engine.inspect.values import Values, has_values
from chronicle.engine.matching.buffer import Entry
from chronicle.engine.routing.derived import Change, DerivedEvent

__all__ = [  # noqa: RUF022 (grouped by purpose)
    # What to ask.
    "Recorder",
    "Analysis",
    "Evidence",
    "Tracker",
    "observe_probabilities",
    "divert_observations",
    "has_values",
    # What a tracker follows and notes, and the fields that it could.
    "Subject",
    "Outline",
    "Source",
    "NameReader",
    "field_names",
    "position_of",
    # The records that they answer with.
    "Attempt",
    "AttributeValue",
    "Bounds",
    "NearMisses",
    "Situation",
    "IDLE",
    "PAUSED",
    "StateProbability",
    "Status",
    "TermChange",
    "Values",
    "Verdict",
    "Window",
    # What a verdict can be about, other than a statement of the model.
    "BrokenBound",
    "Conflict",
    "Endpoint",
    "PointLimit",
    "PolicyEffect",
    # An event with the values that a pattern read from it, and the two kinds of event that rules make.
    "Entry",
    "Change",
    "DerivedEvent",
]
