"""Sets keys aside, so that rules are measured on events that they were not learnt from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b

from chronicle.events.event import Event
from chronicle.learn.labels import Episode, Key
from chronicle.learn.scoring import clipped

Keyed = list[tuple[Key, Event]]

# Once the learner has both this many events and this many episodes, it is given no more.
ENOUGH_EVENTS, ENOUGH_EPISODES = 150_000, 400
REMEMBERED = 64
_DIGESTS = 1 << 24
# With fewer episodes than this, none is held out.
_FEWEST = 4


@dataclass(frozen=True)
class Part:
    events: Keyed
    episodes: list[Episode]
    # Results before this time belong to the other part.
    first: int
    last: int


@dataclass(frozen=True)
class HoldoutSplit:
    learnt: Part
    unseen: Part | None
    # Describes the unseen part, for the comment above a rule.
    description: str

    def digests(self, earlier: Sequence[int]) -> tuple[int, ...]:
        """The lowest digests of the keys that were learnt from, now or `earlier`.

        A key whose digest is lower than the last of these, and is not among them, was never learnt from.
        """
        return tuple(sorted({*earlier, *map(digest, {key for key, _ in self.learnt.events})})[:REMEMBERED])


def digest(key: Key) -> int:
    return int.from_bytes(blake2b(ascii(key).encode(), digest_size=3).digest())


def split(events: Keyed, episodes: list[Episode], earlier: Sequence[int] = ()) -> HoldoutSplit:
    """Hold out about a quarter of the keys. If the episodes have too few keys, hold out the last stretch of time."""
    first, last = events[0][1].time, events[-1][1].time
    sizes, counts = Counter(key for key, _ in events), Counter(episode.key for episode in episodes)
    keys = sorted(sizes, key=digest)
    limit = earlier[-1] if len(earlier) == REMEMBERED else _DIGESTS
    unseen = _unseen([key for key in keys if digest(key) < limit and digest(key) not in earlier], counts)

    def part(own: set[Key]) -> Part:
        kept = [pair for pair in events if pair[0] in own]
        return Part(kept, [episode for episode in episodes if episode.key in own], first, last)

    if unseen and len(unseen) < len(keys):
        description = f"{len(unseen):,} key{'s' * (len(unseen) > 1)} not learnt from"
        learnt = part(_enough([key for key in reversed(keys) if key not in unseen], sizes, counts))
        return HoldoutSplit(_capped(learnt), part(unseen), description)
    whole = Part(events, episodes, first, last)
    starts = sorted(episode.start for episode in episodes)
    cut = starts[len(starts) * 3 // 4] if len(starts) >= _FEWEST else first
    if not starts or cut <= max(first, starts[0]):
        return HoldoutSplit(whole, None, "")
    cut = (cut + max((one.end for one in episodes if one.end < cut), default=cut) + 1) // 2
    later = Part(events, clipped(episodes, cut, last), cut, last)
    return HoldoutSplit(
        _capped(_until(whole, cut - 1)), later, "the last quarter of the episodes, not learnt from"
    )


def _unseen(keys: list[Key], counts: Counter[Key]) -> set[Key]:
    """Choose the keys to hold out. Low digests come first, so that every batch holds out the same keys."""
    total, held, unseen = counts.total(), 0, set[Key]()
    if 0 < total < _FEWEST:
        return unseen
    # At most this many of the keys that have episodes are held out.
    spare = max(1, len(counts) // 3)
    for key in keys:
        due = digest(key) < _DIGESTS // 4 or (counts[key] > 0 and held < 0.18 * total)
        if due and held + counts[key] <= 0.35 * total and (spare or not counts[key]):
            unseen.add(key)
            held, spare = held + counts[key], spare - (counts[key] > 0)
    labelled = [key for key in keys if 0 < counts[key] <= total / 2]
    if total and not held:
        return unseen | {min(labelled, key=counts.__getitem__)} if labelled else set()
    return unseen


def _enough(keys: list[Key], sizes: Counter[Key], counts: Counter[Key]) -> set[Key]:
    events = episodes = 0
    for taken, key in enumerate(keys):
        if events >= ENOUGH_EVENTS and episodes >= ENOUGH_EPISODES and taken >= 30:
            return set(keys[:taken])
        events, episodes = events + sizes[key], episodes + counts[key]
    return set(keys)


def _capped(part: Part) -> Part:
    if len(part.events) <= 2 * ENOUGH_EVENTS or len(part.episodes) <= ENOUGH_EPISODES:
        return part
    ends = sorted(episode.end for episode in part.episodes)
    return _until(part, min(part.last, max(ends[ENOUGH_EPISODES], part.events[ENOUGH_EVENTS][1].time)))


def _until(part: Part, last: int) -> Part:
    events = [pair for pair in part.events if pair[1].time <= last]
    return Part(events, clipped(part.episodes, part.first, last), part.first, last)
