"""Policies: they take recognitions in order of time, once no earlier one can still be found."""

from typing import Any

from chronicle.compiler.model import Policy
from chronicle.engine.evaluation.choices import event_key, order, pack_recognition, unpack_recognition
from chronicle.engine.persistence.snapshot import Packer, Unpacker, frozen
from chronicle.engine.results.form import Form, Terms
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

    def expire(self, time: int) -> None:
        """Forget those that last until `time` at most."""
        while self.timers.has_before(time + 1):
            until = self.timers.first()
            key = self.timers.pop()
            if self.until.get(key) == until:
                del self.until[key]


class Episodes:
    """`merge`. An episode is its first recognition, stretched."""

    def __init__(self, policy: Policy, form: Form) -> None:
        self.gap = policy.duration
        self.key = Terms(policy.key, form.slots, policy.if_text)
        self.patience = form.chronicle.delay
        self.open: dict[object, list[Recognition]] = {}
        self.timers: TimerQueue[Recognition] = TimerQueue()

    def add(self, recognition: Recognition) -> None:
        episodes = self.open.setdefault(self.key.of(recognition.values), [])
        recognition.merged = recognition.merged or 1
        episode = recognition
        while episodes and episode.began <= episodes[-1].instant + self.gap:  # a long one can bridge several
            later, episode = episode, episodes.pop()
            episode.instant, episode.merged, later.merged = later.instant, episode.merged + later.merged, 0
            episode.began, episode.ended = min(episode.began, later.began), max(episode.ended, later.ended)
        episodes.append(episode)
        if episode is recognition:
            self.timers.add(episode.instant + self.patience, episode)

    def close(self, watermark: int) -> list[Recognition]:
        closed = []
        while self.timers.has_before(watermark):
            episode = self.timers.pop()
            if episode.merged and episode.instant + self.patience >= watermark:
                self.timers.add(episode.instant + self.patience, episode)
            elif episode.merged:
                closed.append(episode)
        for key in {self.key.of(episode.values) for episode in closed}:
            if left := [one for one in self.open.pop(key) if one.instant + self.patience >= watermark]:
                self.open[key] = left
        return closed


class PolicyFilter:
    def __init__(self, form: Form, context: Context) -> None:
        chronicle = form.chronicle
        self.form = form
        self.context = context
        self.settles = chronicle.settles
        self.warmup = chronicle.warmup.duration if chronicle.warmup else None
        self.cooldown = chronicle.cooldown.duration if chronicle.cooldown else 0
        policy = chronicle.cooldown
        self.cooldown_key = Terms(policy.key, form.slots, policy.if_text) if policy else Terms([], form.slots)
        self.consume = chronicle.consume
        self.horizon = chronicle.horizon
        self.episodes = Episodes(chronicle.merge, form) if chronicle.merge else None
        self.queue: TimerQueue[Recognition] = TimerQueue()
        self.cooling = Marks()
        self.consumed = Marks()
        self.kept: list[Recognition] = []

    def cools(self, values: list[object], time: int) -> bool:
        """Whether `warmup` or `cooldown` drops a recognition with these values."""
        if self.warmup is not None and self.context.age_at(time) < self.warmup:
            return True
        return self.cooldown > 0 and time < self.cooling.until.get(self.cooldown_key.of(values), time)

    def admits(self, recognition: Recognition) -> bool:
        if self.consume:
            for entry in recognition.entries:
                if event_key(entry) in self.consumed.until:
                    return False
        return not self.cools(recognition.values, recognition.instant)

    def keep(self, recognition: Recognition) -> None:
        if self.cooldown:
            self.cooling.mark(self.cooldown_key.of(recognition.values), recognition.instant + self.cooldown)
        if self.consume:
            for entry in recognition.entries:
                self.consumed.mark(event_key(entry), max(entry.time, recognition.instant) + self.horizon + 1)
        if self.episodes is None:
            self.kept.append(recognition)
        else:
            self.episodes.add(recognition)

    def thin(self, found: list[Recognition], watermark: int) -> list[Recognition]:
        """Queue new recognitions, and give those that are kept and final."""
        for recognition in found:
            self.queue.add(recognition.instant, recognition)
        frontier = watermark - self.settles
        while self.queue.has_before(frontier):
            tied = [self.queue.pop()]
            while self.queue.has_before(tied[0].instant + 1):
                tied.append(self.queue.pop())
            if len(tied) > 1:
                tied.sort(key=order)
            for recognition in tied:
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
