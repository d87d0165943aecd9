"""Learns rules from labelled history, finds frequent ones without labels, and scores any rules.

The words of this package:

- An *episode* is one labelled occurrence: a key, a start and an end. A *mistake* is a recognition outside every
  episode.
- A *draft* is a rule that is being learnt. Its *steps* are its events, and its *literals* are conditions on them.
- A *trial* is one run of a draft on the history.
- A *measure* is a quantity, such as the time between two steps, on which a literal could set limits.

`learner` makes one whole run. It writes a draft (`drafts`) as a rule (`writing`) and runs it (`trials`). The events
around its recognitions (`samples`) suggest changes (`refinements`, `loosening`), each with the best
limits on its measure (`measures`, `rounding`). `search` chooses among them by their `evidence`.
`finishing` adapts the rule to keys that it has not seen, by how much keys differ (`variety`).
Where events carry measurements (`signals`), `alarms` also offers limits with `for` and `until`.

What must stay true:

- Only the engine decides what a draft recognizes. Estimates here only choose which drafts to try.
- The scores written into a rule file are measured on data that was not learnt from (`holdout`).
- Summaries are saved in users' rule files, so their tags and the order of their fields must not change.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from chronicle.compiler import Rules
from chronicle.events.error import quoted
from chronicle.events.time import unit_named
from chronicle.extras import need
from chronicle.language.literals import duration
from chronicle.learn import inputs
from chronicle.learn.scoring import Score, Scorer
from chronicle.loading import compile

__all__ = ["Learnt", "Score", "discover", "learn", "score"]


@dataclass(frozen=True)
class Learnt:
    text: str  # a rule file
    time_unit: str
    # By name, measured on the data that was held out.
    scores: dict[str, Score] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def rules(self) -> Rules:
        return compile(self.text, time_unit=self.time_unit)


def _silent(text: str) -> None:
    pass


def _warn(text: str) -> None:
    warnings.warn(text, stacklevel=3)


def learn(
    events: Any,
    labels: Any = None,
    key: str | Sequence[str] | None = None,
    *,
    label_field: str | None = None,
    states: bool = False,
    revise: str = "",
    ignore: str | Sequence[str] = (),
    within: str | float | None = None,
    time_unit: str = "s",
    progress: Callable[[str], None] = _silent,
    **field_options: Any,
) -> Learnt:
    """Rules for each name in the `labels`, or in the events' `label_field`.

    `events` and `labels` are paths, tables or dicts. `revise` is the text of rules to start from.
    """
    need("learn", "numpy")
    from chronicle.learn.history import Setting
    from chronicle.learn.learner import Learner
    from chronicle.learn.rulefile import LearntFile
    from chronicle.readers import Stream

    existing = compile(revise, time_unit=time_unit)
    stream = Stream.of(events, existing.unit, rules=existing, **field_options)
    given = inputs.Labelled(stream, labels, label_field, key, states)
    keyed = inputs.keyed(stream, given.key, given.notes)
    given.narrow(keyed)
    names = frozenset([*existing.names, *(concept.name for concept in given.labels)])
    ignored = frozenset([*inputs.ignored(keyed, ignore, given.notes), *given.giveaways(keyed)])
    given.match(existing)
    setting = Setting(stream.decoder, given.key, names, ignored, _within(within, existing.unit))
    learner = Learner(keyed, setting, LearntFile(revise), progress)
    learner.take(given.labels)
    return Learnt(
        learner.file.text(), time_unit, learner.scores, stream.notes() + given.notes + learner.notes
    )


def discover(
    events: Any,
    key: str | Sequence[str] | None = None,
    *,
    support: int | None = None,
    most: int = 10,
    ignore: str | Sequence[str] = (),
    within: str | float | None = None,
    time_unit: str = "s",
    progress: Callable[[str], None] = _silent,
    **field_options: Any,
) -> Learnt:
    """The `most` frequent chronicles that occur at least `support` times, and more often than by chance."""
    need("learn", "numpy")
    from chronicle.learn.discovery import discovered
    from chronicle.learn.history import EventHistory, Setting
    from chronicle.readers import Stream

    if most < 1 or (support is not None and support < 2):
        raise ValueError("`most` starts at 1, and `support` at 2")
    unit = unit_named(time_unit)
    stream, notes = Stream.of(events, unit, **field_options), list[str]()
    fields = inputs.key_named(stream, key or ())
    keyed = inputs.keyed(stream, fields, notes)
    ignored = frozenset(inputs.ignored(keyed, ignore, notes))
    notes += stream.notes()
    setting = Setting(stream.decoder, fields, frozenset(), ignored, _within(within, unit))
    text = discovered(EventHistory(keyed, stream.latest + 1, setting), support, most, progress)
    return Learnt(text, time_unit, {}, notes if text else [*notes, "no chronicle is frequent enough"])


def score(
    rules: Rules,
    events: Any,
    labels: Any = None,
    key: str | Sequence[str] | None = None,
    *,
    label_field: str | None = None,
    until: object = None,
    note: Callable[[str], None] = _warn,
    **field_options: Any,
) -> dict[str, Score]:
    """Score the rules for each name in the labels. `note` is called with anything that may have lowered a score."""
    from chronicle.batch import Run, until_in
    from chronicle.learn.presence import Presence
    from chronicle.readers import Stream
    from chronicle.runtime.ending import undecided

    stream = Stream.of(events, rules.unit, rules=rules, **field_options)
    given = inputs.Labelled(stream, labels, label_field, key, rules=rules)
    run = Run(rules, stream, until_in(stream, until))
    results = run.results()
    seen = {
        state.name: Presence(stream.events(), given.keys[state.name], state, rules).last_seen
        for state in rules.states
        if state.name in given.keys
    }
    scores = Scorer(rules, given.keys, seen).scores(results, given.labels, stream.earliest, stream.latest)
    given.check(stream)
    for name in sorted(given.keys.keys() & set(rules.names) - set(rules.public_names)):
        given.notes.append(f"{quoted(name)} is private, so it has no results to score")
    for text in [*stream.notes(), *given.notes, *map(str, undecided(run.engine))]:
        note(text)
    return {str(concept): one for concept, one in scores.items()}


def _within(amount: str | float | None, unit: int) -> int | None:
    if amount is None:
        return None
    if (nanoseconds := duration(str(amount), unit)) <= 0:
        raise ValueError(f"`within` must be more than 0, not {amount!r}")
    return nanoseconds
