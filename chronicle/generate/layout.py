"""Lays stories and noise along one time line, so that every planted instance is recognized there."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable

from chronicle.compiler import model as m
from chronicle.engine import Recognition
from chronicle.events.time import LIMIT, SECOND
from chronicle.generate.planter import PlannedEvent, cannot_plant, filler, in_order
from chronicle.generate.stories import Story, StoryMaker

_REPAIRS = 8
# The stream ends at least this long after its last story. That exceeds a service's default lateness, so the last
# deadline passes there too.
_CLOSING = 10 * SECOND


class StreamLayout:
    def __init__(self, maker: StoryMaker, start: int, keys: int, progress: Callable[[str], None]) -> None:
        self.maker, self.start, self.keys, self.progress = maker, start, keys, progress
        self.rng, self.sampler = maker.rng, maker.sampler
        self.stories: list[Story] = []
        # The noise events, each with its key, in order of time.
        self.noise: list[tuple[int, PlannedEvent]] = []
        self.last_result = start  # an alarm's timer can run out long after every story

    def plant(self, chronicle: m.Chronicle, count: int, near_misses: int) -> None:
        """The stories of one key follow each other. Those of other keys and chronicles run beside them."""
        free: dict[int, int] = {}  # for each key, when its last story ends
        makers = [self.maker.instance] * count + [self.maker.near_miss] * near_misses
        self.rng.shuffle(makers)
        # Make one instance first, so that a rule that cannot be planted is reported at once.
        self.maker.instance(chronicle, 0, self.start)
        for done, make in enumerate(makers):
            key = self.rng.randrange(self.keys) if m.names(chronicle.head) else 0
            after = free.get(key, self.start + self.maker.warmup) + self._pause(chronicle)
            if story := make(chronicle, key, after):
                self.stories.append(story)
                free[key] = story.last
                if story.last + self._pause(chronicle) > LIMIT - LIMIT // 100:
                    raise cannot_plant(chronicle, f"so many of '{chronicle.name}' before the year 2262")
            self.progress(f"planting {chronicle.name}: {done / len(makers):.0%}")

    def _pause(self, chronicle: m.Chronicle) -> int:
        scale = self.sampler.scale(chronicle)
        return _suppression(chronicle) + self.sampler.between(scale, 4 * scale)

    def add_noise(self, share: float) -> None:
        """Make `share` of all events noise. Each falls in or around a story, where it can mislead."""
        count = round(sum(len(story.events) for story in self.stories) * share / (1 - share))
        for done in range(count):
            story = self.rng.choice(self.stories)
            margin = 2 * self.sampler.scale(story.chronicle)
            time = self.sampler.between(max(self.start, story.first - margin), story.last + margin)
            self.noise.append((story.key, self.maker.noise(story.chronicle, story.key, time)))
            self.progress(f"adding noise: {done / count:.0%}")
        self.noise.sort(key=lambda pair: pair[1].time)

    def events(self) -> list[PlannedEvent]:
        """In order of time. A filler at the start begins a warm-up, and one at the end passes every deadline."""
        events = [event for story in self.stories for event in story.events]
        events += [event for _, event in self.noise]
        rules = self.maker.rules
        if self.maker.warmup:
            events.append(filler(self.start))
        if events and (
            rules.states or any(one.watches() or one.thinned or one.delay for one in rules.chronicles)
        ):
            reach = max(self.sampler.scale(one) + _suppression(one) for one in rules.chronicles)
            end = max(self._end(), self.last_result)
            events.append(filler(end + rules.delay + max(reach, _CLOSING)))
        return in_order(events)

    def _end(self) -> int:
        return max([story.last for story in self.stories] + [event.time for _, event in self.noise[-1:]])

    def settle(self) -> list[Recognition]:
        """Repair the stream until every planted instance is recognized, and return all its recognitions.

        The repairs alternate: clear the noise around each lost instance, then move the instance.
        """
        for repair in range(_REPAIRS):
            self.progress("recognizing")
            found = self.maker.recognitions(self.maker.rules, self.events())
            if not (lost := _lost(self.stories, found)):
                self.last_result = max((one.instant for one in found), default=self.start)
                return found
            if repair % 2 == 0:
                self._clear(lost)
            else:
                self._move(lost, repair)
        chronicle = lost[0].chronicle
        raise cannot_plant(chronicle, f"'{chronicle.name}' more than once: its instances spoil each other")

    def _clear(self, lost: list[Story]) -> None:
        times = [event.time for _, event in self.noise]
        cleared: set[int] = set()
        for story in lost:
            margin = _suppression(story.chronicle)
            near = range(bisect_left(times, story.first - margin), bisect_right(times, story.last + margin))
            cleared.update(at for at in near if self.noise[at][0] == story.key or not _keyed(story.chronicle))
        self.noise = [pair for at, pair in enumerate(self.noise) if at not in cleared]

    def _move(self, lost: list[Story], repair: int) -> None:
        """Move lost instances to the end of the stream. If that has failed before, also give each a new key."""
        end, gone = self._end(), set(map(id, lost))
        self.stories = [story for story in self.stories if id(story) not in gone]
        for story in lost:
            if repair > 1:
                story.key, self.keys = self.keys, self.keys + 1
            moved = self.maker.instance(story.chronicle, story.key, end + self._pause(story.chronicle))
            self.stories.append(moved)
            end = moved.last


def _suppression(chronicle: m.Chronicle) -> int:
    """How long a recognition can suppress the next, through the hierarchy."""
    own = [policy.duration for policy in (chronicle.cooldown, chronicle.merge) if policy]
    read = [_suppression(body) + body.horizon % LIMIT for rule in chronicle.reads for body in rule.bodies()]
    return max(own + read, default=0)


def _keyed(chronicle: m.Chronicle) -> bool:
    return all(set(m.names(chronicle.head)) & set(pattern.variables) for pattern in chronicle.patterns())


def _lost(stories: list[Story], found: list[Recognition]) -> list[Story]:
    spans = defaultdict(set)
    for one in found:
        spans[one.name, one.key()[:1]].add((one.began if one.merged else one.instant, one.instant))

    def is_found(planted: Recognition) -> bool:
        own, time = spans[planted.name, planted.key()[:1]], planted.instant
        return (time, time) in own or any(first <= time <= last for first, last in own)

    return [story for story in stories if story.recognition and not is_found(story.recognition)]
