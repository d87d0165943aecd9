"""Generates seeded streams in which instances of chronicles are planted, among noise and near misses.

`planter` guesses the events of one instance from the compiled rule, with `times` and `values`. `stories` has the
engine check each guess; a *story* is the events of one instance or near miss. `layout` puts the stories on one time
line, and `posting` sends the stream to a service.

What must stay true:

- The same rules, settings and seed give the same stream.
- The labels are what the engine finds in the final stream, and include every planted instance.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

from chronicle.compiler import Rules
from chronicle.compiler import model as m
from chronicle.engine import Recognition
from chronicle.events.decoder import Decoder
from chronicle.events.error import EventError, quoted
from chronicle.events.event import Record
from chronicle.generate.layout import StreamLayout
from chronicle.generate.planter import Planter
from chronicle.generate.stories import StoryMaker
from chronicle.language.diagnostics import did_you_mean
from chronicle.learn.labels import label_of
from chronicle.sigma import is_sigma

__all__ = ["CannotGenerate", "Generated", "generate"]

MOST_INSTANCES = 1_000_000
MOST_NOISE = 0.99


class CannotGenerate(ValueError):
    """The settings ask for a stream that cannot be made."""


@dataclass(frozen=True)
class Generated:
    events: list[Record]  # in order of time
    # Everything that the engine finds in the events: the chronicle, start, end and key.
    labels: list[Record]
    # The same for each planted instance, as it is recognized on its own.
    planted: list[Record]


def generate(
    rules: Rules,
    count: int = 100,
    *,
    noise: float = 0.3,
    near_misses: float = 0.5,
    keys: int = 20,
    seed: int = 0,
    start: object = 0,
    only: Sequence[str] = (),
    progress: Callable[[str], None] = lambda text: None,
) -> Generated:
    """Plant `count` instances of each chronicle, and `near_misses` times as many that just fail.

    `noise` is the share of all events that belong to neither. Times are dates or numbers, as `start` is. Raises
    RuleError for a construct that cannot be planted.
    """
    chronicles = _chosen(rules, only)
    if min(count, keys) < 1 or not near_misses >= 0 or not 0 <= noise <= MOST_NOISE:
        raise CannotGenerate(
            f"count and keys start at 1, near misses at 0, and noise is from 0 to {MOST_NOISE}"
        )
    if count * len(chronicles) * (1 + near_misses) / (1 - noise) > MOST_INSTANCES:
        raise CannotGenerate(
            f"a stream may be as long as {MOST_INSTANCES:,} instances, with its near misses and noise; "
            "make several, each with its own seed and start"
        )
    try:
        first, dated = Decoder(rules.unit).times.read(start)
    except EventError:
        raise CannotGenerate(
            f"the start is a number or a date such as 2026-01-31, not {quoted(start)}"
        ) from None
    maker = StoryMaker(Planter(rules.only(chronicles), Random(seed)), dated)
    layout = StreamLayout(maker, first, keys, progress)
    for chronicle in chronicles:
        layout.plant(chronicle, count, round(count * near_misses))
    layout.add_noise(noise)
    found = [one for one in layout.settle() if not only or one.name in only]
    planted = [story.recognition for story in layout.stories if story.recognition]
    progress("")
    return Generated([maker.record(event) for event in layout.events()], _labels(found), _labels(planted))


def _chosen(rules: Rules, only: Sequence[str]) -> list[m.Chronicle]:
    names = rules.chronicle_names
    if not names:
        raise CannotGenerate(
            "the rules hold no chronicle; a state is planted only for a chronicle that reads it"
        )
    for name in only:
        if name not in names:
            fix = did_you_mean(name, names, f"there are {', '.join(names)}")
            raise CannotGenerate(f"there is no chronicle {name!r}; {fix}")
    chosen = [chronicle for chronicle in rules.chronicles if chronicle.name in (only or names)]
    # A Sigma detection's first chronicle has Sigma's own fields. A second one reads the same from a reader's.
    return [one for one in chosen if not (one.alternative and not one.private and is_sigma(one.file))]


def _labels(recognitions: list[Recognition]) -> list[Record]:
    labels = [label_of(one) for one in sorted(recognitions, key=lambda one: one.instant)]
    return list({repr(label): label for label in labels}.values())
