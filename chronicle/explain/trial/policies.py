"""Finds which policy dropped a choice, and for the sake of which recognition that the engine kept."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from chronicle.compiler import model as m
from chronicle.engine import Recognition, precedence
from chronicle.engine.evaluation.choices import event_key
from chronicle.engine.matching.buffer import Entry
from chronicle.explain.question import Values
from chronicle.explain.trial.attempt import DROPPED, UNDECIDED, Attempt, Verdict
from chronicle.explain.trial.recording import Recording


@dataclass
class Thinning:
    """What a policy did. With no `policy`, the engine has not yet had the last word."""

    policy: str | None
    rival: Recognition | None = None
    entry: Entry | None = None


class Policies:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.body = recording.body

    @cached_property
    def takers(self) -> dict[object, Recognition]:
        """A recognition that took each event."""
        return {event_key(entry): one for one in self.recording.kept for entry in one.entries}

    @cached_property
    def _by_key(self) -> dict[tuple[object, ...], list[Recognition]]:
        series: dict[tuple[object, ...], list[Recognition]] = {}
        for one in self.recording.kept if self.body.cooldown else ():
            series.setdefault(key(self.body.cooldown, values_of(one)), []).append(one)
        return series

    def evaluator(self, attempt: Attempt) -> None:
        """Say why a choice that meets every statement is not among the engine's recognitions."""
        body, time = self.body, attempt.instant
        assert time is not None
        verdicts = []
        if body.warmup and self.recording.context.age_at(time) < body.warmup.duration:
            verdicts.append(Verdict(body.warmup.place, "failed", Thinning("warmup"), DROPPED))
        if body.cooldown:
            series = self._by_key.get(key(body.cooldown, attempt.values), [])
            before = bisect_left(
                series, _turn(time, attempt.taken), key=lambda one: _turn(one.instant, one.entries)
            )
            if before and time < series[before - 1].instant + body.cooldown.duration:
                cooling = Thinning("cooldown", series[before - 1])
                verdicts.append(Verdict(body.cooldown.place, "failed", cooling, DROPPED))
        for entry in attempt.taken if body.consume else ():
            rival = self.takers.get(event_key(entry))
            if rival is not None and _turn(rival.instant, rival.entries) < _turn(time, attempt.taken):
                verdicts.append(Verdict(body.place, "failed", Thinning("consume", rival, entry), DROPPED))
                break
        if not verdicts and time + body.settles >= self.recording.scope.watermark:
            verdicts.append(Verdict(body.place, "waiting", Thinning(None), UNDECIDED, time + body.settles))
        if not verdicts and body.cooldown and time - body.cooldown.duration < self.recording.since:
            verdicts.append(Verdict(body.cooldown.place, "failed", Thinning("cooldown"), DROPPED))
        attempt.verdicts += verdicts


def values_of(recognition: Recognition) -> Values:
    return {name: recognition.values[slot] for name, slot in recognition.form.slots.items()}


def key(policy: m.Policy | None, values: Values) -> tuple[object, ...]:
    return tuple(values.get(name) for name in m.names(policy.key if policy else []))


def _turn(instant: int, entries: list[Entry]) -> tuple[Any, ...]:
    return instant, precedence(entries)
