"""The selection policies: `warmup`, `cooldown`, `consume` and `merge`.

Which recognitions they keep depends on which came first. So recognitions wait in a queue until no earlier one can
still be found, and are then taken in order of time, and within an instant in order of their events.
"""

from typing import Any

from chronicle.compiler.model import Chronicle, Policy
from chronicle.engine.evaluation.choices import event_key, order, pack_recognition, unpack_recognition
from chronicle.engine.matching.buffer import Entry
from chronicle.engine.persistence.snapshot import Packer, Unpacker, frozen
from chronicle.engine.results.form import ResultTemplate, Terms
from chronicle.engine.results.recognition import Recognition
from chronicle.engine.routing.intake import Context
from chronicle.engine.scheduling.timer_queue import TimerQueue


class Marks:
    """A set whose members each last until a time."""

    def __init__(self) -> None:
        self.until: dict[object, int] = {}
        self.timers: TimerQueue[object] = TimerQueue()

    def mark(self, key: object, until: int) -> None:
        self.until[key] = until
        self.timers.add(until, key)

    def remove(self, keys: list[object]) -> None:
        for key in keys:
            del self.until[key]
        if self.timers.size > 2 * len(self.until):
            self.timers.remove([key for key in self.timers.items() if key not in self.until])

    def expire(self, time: int) -> None:
        """Forget those that last until `time` at most."""
        while self.timers.has_before(time + 1):
            until = self.timers.first()
            key = self.timers.pop()
            if self.until.get(key) == until:
                del self.until[key]


class EpisodeMerger:
    """`merge` joins recognitions that are close in time into an episode: the first, stretched to cover the rest."""

    def __init__(self, policy: Policy, form: ResultTemplate) -> None:
        self.gap = policy.duration
        self.key = Terms(policy.key, form.slots, policy.if_text)
        self.delay = form.chronicle.delay
        self.open: dict[object, list[Recognition]] = {}
        self.timers: TimerQueue[Recognition] = TimerQueue()

    def add(self, recognition: Recognition) -> None:
        episodes = self.open.setdefault(self.key.of(recognition.values), [])
        recognition.merged = recognition.merged or 1
        episode = recognition
        # A long recognition can join several episodes into one.
        while episodes and episode.began <= episodes[-1].instant + self.gap:
            later, episode = episode, episodes.pop()
            episode.instant, episode.merged, later.merged = later.instant, episode.merged + later.merged, 0
            episode.began, episode.ended = min(episode.began, later.began), max(episode.ended, later.ended)
        episodes.append(episode)
        if episode is recognition:
            self.timers.add(episode.instant + self.delay, episode)

    def remove(self, episodes: list[Recognition]) -> None:
        """They must be all that their keys have."""
        self.timers.remove(episodes)
        for episode in episodes:
            self.open.pop(self.key.of(episode.values), None)

    def close(self, watermark: int) -> list[Recognition]:
        closed = []
        while self.timers.has_before(watermark):
            episode = self.timers.pop()
            if episode.merged and episode.instant + self.delay >= watermark:
                self.timers.add(episode.instant + self.delay, episode)
            elif episode.merged:
                closed.append(episode)
        for key in {self.key.of(episode.values) for episode in closed}:
            if left := [one for one in self.open.pop(key) if one.instant + self.delay >= watermark]:
                self.open[key] = left
        return closed


class PolicyRules:
    """What `warmup`, `cooldown` and `consume` mean for one chronicle. It remembers no recognition.

    Plain recognition, uncertain recognition and explanations each remember in their own way, and all ask this.
    """

    def __init__(self, chronicle: Chronicle, slots: dict[str, int], context: Context) -> None:
        policy = chronicle.cooldown
        self.context = context
        self.warmup = chronicle.warmup.duration if chronicle.warmup else None
        self.cooldown = policy.duration if policy else 0
        self.cooldown_key = Terms(policy.key, slots, policy.if_text) if policy else Terms([], slots)
        self.consume = chronicle.consume
        self.horizon = chronicle.horizon

    def in_warmup(self, time: int) -> bool:
        return self.warmup is not None and self.context.activity.age_at(time) < self.warmup

    def cooldown_end(self, kept: Recognition) -> int:
        """The first time at which its key can be recognized again."""
        return kept.instant + self.cooldown

    def consumed_until(self, kept: Recognition, entry: Entry) -> int:
        """The first time at which no recognition could take this event anyway, so that it can be forgotten."""
        return max(entry.time, kept.instant) + self.horizon + 1


class PolicyFilter(PolicyRules):
    """Applies the policies to the recognitions of one chronicle."""

    def __init__(self, form: ResultTemplate, context: Context) -> None:
        chronicle = form.chronicle
        super().__init__(chronicle, form.slots, context)
        self.form = form
        self.settles = chronicle.settles
        self.episodes = EpisodeMerger(chronicle.merge, form) if chronicle.merge else None
        self.queue: TimerQueue[Recognition] = TimerQueue()
        self.cooling = Marks()
        self.consumed = Marks()
        self.kept: list[Recognition] = []

    def cools(self, values: list[object], time: int) -> bool:
        """Whether `warmup` or `cooldown` drops a recognition with these values."""
        if self.in_warmup(time):
            return True
        return self.cooldown > 0 and time < self.cooling.until.get(self.cooldown_key.of(values), time)

    def any_consumed(self, entries: list[Entry]) -> bool:
        if self.consume:
            for entry in entries:
                if event_key(entry) in self.consumed.until:
                    return True
        return False

    def admits(self, recognition: Recognition) -> bool:
        return not (
            self.any_consumed(recognition.entries) or self.cools(recognition.values, recognition.instant)
        )

    def keep(self, recognition: Recognition) -> None:
        if self.cooldown:
            self.cooling.mark(self.cooldown_key.of(recognition.values), self.cooldown_end(recognition))
        if self.consume:
            for entry in recognition.entries:
                self.consumed.mark(event_key(entry), self.consumed_until(recognition, entry))
        if self.episodes is None:
            self.kept.append(recognition)
        else:
            self.episodes.add(recognition)

    def pop_earliest(self) -> list[Recognition]:
        """Take the recognitions of the earliest instant from the queue, in the order in which they compete."""
        tied = [self.queue.pop()]
        while self.queue.has_before(tied[0].instant + 1):
            tied.append(self.queue.pop())
        if len(tied) > 1:
            tied.sort(key=order)
        return tied

    def thin(self, found: list[Recognition], watermark: int) -> list[Recognition]:
        """Queue new recognitions, and give those that are kept and final."""
        for recognition in found:
            self.queue.add(recognition.instant, recognition)
        frontier = watermark - self.settles
        while self.queue.has_before(frontier):
            for recognition in self.pop_earliest():
                if self.admits(recognition):
                    self.keep(recognition)
        self.cooling.expire(frontier)
        self.consumed.expire(frontier)
        kept, self.kept = self.kept, []
        return kept if self.episodes is None else self.episodes.close(watermark)

    def dues(self) -> list[int]:
        dues = [
            marks.timers.first() + self.settles
            for marks in (self.cooling, self.consumed)
            if marks.timers.size
        ]
        if self.queue.size:
            dues.append(self.queue.first() + self.settles + 1)
        if self.episodes is not None and self.episodes.timers.size:
            dues.append(self.episodes.timers.first() + 1)
        return dues

    def undecided(self) -> list[Recognition]:
        episodes = (
            [] if self.episodes is None else [one for some in self.episodes.open.values() for one in some]
        )
        return episodes + [recognition for _, recognition in self.queue.pairs()]

    def remove(self, recognitions: list[Recognition]) -> None:
        self.queue.remove(recognitions)
        if self.episodes is not None:
            self.episodes.remove([one for one in recognitions if one.merged])

    def save(self, packer: Packer) -> Any:
        marks = [list(marks.until.items()) for marks in (self.cooling, self.consumed)]
        return [marks, [pack_recognition(recognition, packer) for recognition in self.undecided()]]

    def restore(self, saved: Any, unpacker: Unpacker) -> None:
        for marks, items in zip((self.cooling, self.consumed), saved[0], strict=True):
            for key, until in items:
                marks.mark(frozen(key), until)
        for packed in saved[1]:
            recognition = unpack_recognition(packed, self.form, unpacker)
            if recognition.merged and self.episodes is not None:
                self.episodes.add(recognition)
            else:
                self.queue.add(recognition.instant, recognition)
