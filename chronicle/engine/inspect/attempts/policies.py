"""Finds which policy dropped a choice, and in favour of which recognition."""

from bisect import bisect_left
from functools import cached_property
from typing import Any

from chronicle.engine.evaluation.choices import event_key
from chronicle.engine.evaluation.policies import PolicyRules
from chronicle.engine.inspect.attempts.attempt import DROPPED, UNDECIDED, Attempt, PolicyEffect, Verdict
from chronicle.engine.inspect.recording.recording import Recording
from chronicle.engine.inspect.values import Values, values_of
from chronicle.engine.matching.buffer import Entry
from chronicle.engine.results.recognition import Recognition, precedence


class PolicyExaminer:
    """The engine's policies keep only their latest marks, so this looks back through the recorded recognitions."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.body = recording.body
        self.rules = PolicyRules(self.body, recording.parts.slots, recording.context)

    @cached_property
    def takers(self) -> dict[object, Recognition]:
        """A recognition that took each event."""
        return {event_key(entry): one for one in self.recording.kept for entry in one.entries}

    @cached_property
    def _by_key(self) -> dict[tuple[object, ...], list[Recognition]]:
        series: dict[tuple[object, ...], list[Recognition]] = {}
        for one in self.recording.kept if self.body.cooldown else ():
            series.setdefault(self._cooldown_key(values_of(one)), []).append(one)
        return series

    def _cooldown_key(self, values: Values) -> tuple[object, ...]:
        return self.rules.cooldown_key.of([values.get(name) for name in self.recording.parts.slots])

    def verdicts(self, attempt: Attempt) -> list[Verdict]:
        """Say why a choice that meets every statement is not among the engine's recognitions."""
        body, time = self.body, attempt.instant
        assert time is not None
        verdicts = []
        if body.warmup and self.rules.in_warmup(time):
            warming = PolicyEffect("warmup", age=self.recording.context.activity.age_at(time))
            verdicts.append(Verdict(body.warmup.place, "failed", warming, DROPPED))
        if body.cooldown:
            series = self._by_key.get(self._cooldown_key(attempt.values), [])
            before = bisect_left(
                series, _turn(time, attempt.taken), key=lambda one: _turn(one.instant, one.entries)
            )
            if before and time < self.rules.cooldown_end(series[before - 1]):
                cooling = PolicyEffect("cooldown", series[before - 1])
                verdicts.append(Verdict(body.cooldown.place, "failed", cooling, DROPPED))
        for entry in attempt.taken if body.consume else ():
            rival = self.takers.get(event_key(entry))
            if rival is not None and _turn(rival.instant, rival.entries) < _turn(time, attempt.taken):
                verdicts.append(
                    Verdict(body.place, "failed", PolicyEffect("consume", rival, entry.event), DROPPED)
                )
                break
        if not verdicts and time + body.settles >= self.recording.scope.watermark:
            verdicts.append(
                Verdict(body.place, "waiting", PolicyEffect(None), UNDECIDED, time + body.settles)
            )
        if not verdicts and body.cooldown and time - body.cooldown.duration < self.recording.since:
            verdicts.append(Verdict(body.cooldown.place, "failed", PolicyEffect("cooldown"), DROPPED))
        return verdicts


def _turn(instant: int, entries: list[Entry]) -> tuple[Any, ...]:
    """The order in which recognitions compete."""
    return instant, precedence(entries)
