"""Runs trackers over events, and turns a history into examples: situations with what came of them."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from operator import attrgetter
from typing import Final

from msgspec.structs import replace

from chronicle.compiler import Rules
from chronicle.engine.inspect import Outline, Situation, Subject, Tracker
from chronicle.events.decoder import Decoder
from chronicle.events.event import Batch, Event
from chronicle.events.time import FOREVER
from chronicle.forecast.situation import MOST_ORDER
from chronicle.forecast.survey import survey
from chronicle.runtime.ending import last_watermarks

# The most examples of one chronicle. If a history has more, the newest are used.
MOST_EXAMPLES: Final = 200_000
# The fields are chosen from this many events.
_SURVEYED: Final = 100_000
# How many events a tracker takes at once. It holds all their instances in memory.
_SLICE: Final = 4096
_time = attrgetter("time")

# The situations in one stretch of time, by chronicle.
Situations = dict[str, list[Situation]]
Outlines = Mapping[str, Outline | None]


class Trackers:
    """One for each name in `outlines`. Events wait here until they are behind the watermark."""

    def __init__(
        self, rules: Rules, outlines: Outlines, within: int, decoder: Decoder, training: bool = False
    ) -> None:
        self.rules = rules
        self.all = {
            name: Tracker(rules, name, within, decoder, MOST_ORDER, outline, training)
            for name, outline in outlines.items()
        }
        self.watermark = -FOREVER
        self.dated = False
        self._ahead: list[Event] = []

    def push(self, events: list[Event], watermark: int) -> Iterator[Situations]:
        ahead, events = self._ahead, sorted(events, key=_time)
        overlap = bisect_left(events, ahead[-1].time, key=_time) if ahead else 0
        for event in events[:overlap]:
            insort(ahead, event, key=_time)
        ahead += events[overlap:]
        self.dated = ahead[0].dated if ahead else self.dated
        while self.watermark < watermark:
            self.watermark = min(watermark, ahead[_SLICE].time + 1) if len(ahead) > _SLICE else watermark
            batch = Batch(ahead[: bisect_left(ahead, self.watermark, key=_time)])
            del ahead[: batch.count]
            yield {name: tracker.push(batch, self.watermark) for name, tracker in self.all.items()}

    def run(self, batches: Iterable[Batch], until: int | None) -> Iterator[Situations]:
        """A whole stream that comes in order of time. Nothing else happened before `until`."""
        latest = -FOREVER
        for batch in batches:
            latest = max(latest, batch.latest)
            yield from self.push(batch.events, latest)
        for watermark in last_watermarks(self.rules, latest, until):
            yield from self.push([], watermark)

    def skim(self, events: list[Event], watermark: int) -> None:
        """Take events whose own situations nobody wants."""
        for _ in self.push(events, watermark):
            pass

    @property
    def reach(self) -> int:
        """How much of the past bears on the situations now."""
        return max((tracker.reach for tracker in self.all.values()), default=0)

    def failures(self) -> dict[str, str]:
        return {name: tracker.failure for name, tracker in self.all.items() if tracker.failure}


@dataclass
class Dataset:
    """For each chronicle, the situations whose next `within` nanoseconds lie wholly in the stream."""

    within: int
    outlines: Outlines
    # That in which the events' dates were read.
    zone: str
    examples: dict[str, list[Situation]] = field(default_factory=dict)
    # How many situations were too near the end of the stream to use.
    unfinished: dict[str, int] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


def outlined(
    rules: Rules, names: list[str], decoder: Decoder, batches: Iterable[Batch], ignore: Collection[str] = ()
) -> tuple[Outlines, Iterable[Batch]]:
    """What to note for each name, going by the first of the batches; and all the batches again."""
    rest, first, events = iter(batches), [], list[Event]()
    while len(events) < _SURVEYED and (batch := next(rest, None)) is not None:
        first.append(batch)
        events += batch.events
    fields = survey(sorted(events, key=_time), decoder, ignore)
    return {name: replace(fields, states=Subject(rules, name).states()) for name in names}, chain(first, rest)


def read_history(
    rules: Rules,
    outlines: Outlines,
    batches: Iterable[Batch],
    within: int,
    decoder: Decoder,
    until: int | None,
) -> Dataset:
    trackers = Trackers(rules, outlines, within, decoder, training=True)
    seen: dict[str, list[Situation]] = {name: [] for name in outlines}
    for by_chronicle in trackers.run(batches, until):
        for name, situations in by_chronicle.items():
            seen[name] += situations
            if len(seen[name]) > 1.2 * MOST_EXAMPLES:
                del seen[name][:-MOST_EXAMPLES]
    zone = str(decoder.times.zone).removeprefix("UTC") or "UTC"
    history = Dataset(within, outlines, zone, failures=trackers.failures())
    for name, situations in seen.items():
        finished = bisect_left(situations, trackers.watermark - within, key=_time)
        history.unfinished[name] = sum(not one.silent for one in situations[finished:])
        history.examples[name] = situations[:finished]
        for situation in history.examples[name]:
            situation.wait = _wait(situation, trackers.all[name].recognition_times(situation.key), within)
    return history


def _wait(situation: Situation, recognitions: Sequence[int], within: int) -> int | None:
    index = bisect_right(recognitions, situation.time)
    wait = recognitions[index] - situation.time if index < len(recognitions) else None
    return wait if wait is not None and wait <= within else None
