"""Follows each key through a plan's grammar.

This is the forward pass of a chain whose condition is a goal and a *stack*: the symbols that are still to come.
Recursion makes those too many to list in a table, so only the ones that the events allow are kept.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from heapq import nlargest
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from chronicle.compiler.beliefs import Individual, Plan
from chronicle.hidden.filters import TIE, IndependentFilter, Observation, Verdict, changes

DEEPEST = 50  # how many subplans may start before one event
MOST_STACKS = 1000
_LONGEST_PARSE = 200  # words
_NEGLIGIBLE = 1e-10

type Stack = tuple[str | int, ...]  # the top first; a subplan by its name, and a pattern by its index


class Reading(NamedTuple):
    """The parses that leave one goal with one stack."""

    chance: float
    best: float  # the probability of the likeliest of them
    words: tuple[str, ...]  # of that one
    closings: tuple[int, ...]  # how many subplans end with each symbol of the stack


def _add[K](readings: dict[K, Reading], key: K, one: Reading) -> None:
    if (other := readings.get(key)) is not None:
        one = (one if one.best > other.best else other)._replace(chance=one.chance + other.chance)
    readings[key] = one


def _pruned[K](readings: dict[K, Reading]) -> tuple[dict[K, Reading], float]:
    """The likeliest, and the probability of the rest."""
    if len(readings) <= MOST_STACKS:
        return readings, 0.0
    kept = dict(nlargest(MOST_STACKS, readings.items(), key=lambda pair: pair[1].chance))
    return kept, sum(one.chance for key, one in readings.items() if key not in kept)


class Attempt:
    """One key's way through the plan, from its first event until `within` has passed."""

    __slots__ = ("due", "exact", "held", "readings")

    def __init__(self, plan: Plan, start: int) -> None:
        self.readings: dict[tuple[str, Stack], Reading] = {
            (goal, (goal,)): Reading(share, share, (), (0,)) for goal, share in plan.goals.items() if share
        }
        self.due = None if plan.within is None else start + plan.within
        self.held = -1  # the index of the goal that holds as a state, if one does
        self.exact = True  # whether all that was pruned is negligible

    def goals(self, plan: Plan) -> dict[str, float]:
        """All are 0 if the events fit no goal."""
        chances = dict.fromkeys(plan.goals, 0.0)
        for (goal, _), reading in self.readings.items():
            chances[goal] += reading.chance
        return chances

    def parse(self) -> str:
        """The likeliest so far. Subplans that have not ended are left open."""
        words = max(self.readings.values(), key=lambda one: one.best).words
        text = "".join(word if word.endswith("(") else f"{word}, " for word in words)
        return "... " * (len(words) == _LONGEST_PARSE) + text.removesuffix(", ")


class Attempts(IndependentFilter[Attempt]):
    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self.plan = plan
        self._starts = cache(self._expanded)

    def timing(self, block: int) -> Callable[[int], int]:
        return lambda time: time

    def due_of(self, individual: Individual) -> int | None:
        attempt = self.members.get(individual)
        return None if attempt is None else attempt.due

    def _expanded(self, symbol: str | int) -> tuple[dict[Stack, Reading], float]:
        """The stacks that a symbol becomes once a pattern is on top, and the probability of those that are left out."""
        done: dict[Stack, Reading] = {}
        level: dict[Stack, Reading] = {(symbol,): Reading(1.0, 1.0, (), (0,))}
        lost = 0.0
        for _ in range(DEEPEST + 1):
            deeper: dict[Stack, Reading] = {}
            for stack, one in level.items():
                if isinstance(top := stack[0], int):
                    _add(done, stack, one)
                    continue
                for share, way in self.plan.ways[top]:
                    closings = (*[0] * (len(way) - 1), one.closings[0] + 1, *one.closings[1:])
                    reading = Reading(one.chance * share, one.best * share, (*one.words, f"{top}("), closings)
                    _add(deeper, way + stack[1:], reading)
            level, dropped = _pruned(deeper)
            lost += dropped
        done, dropped = _pruned(done)
        return done, lost + dropped + sum(one.chance for one in level.values())

    def _read(self, attempt: Attempt, patterns: set[int]) -> None:
        """One event, which matches these patterns. As noise, it is any pattern with equal probability."""
        plan, readings, lost = self.plan, dict[tuple[str, Stack], Reading](), 0.0
        noise = plan.noise * len(patterns) / len(plan.patterns)
        for (goal, stack), one in attempt.readings.items():
            if noise:
                as_noise = Reading(one.chance * noise, one.best * noise, one.words, one.closings)
                _add(readings, (goal, stack), as_noise)
            starts, dropped = self._starts(stack[0]) if stack else ({}, 0.0)
            lost += one.chance * dropped
            for (top, *rest), start in starts.items():
                if isinstance(top, int) and top in patterns:
                    closings = (*start.closings[:-1], start.closings[-1] + one.closings[0], *one.closings[1:])
                    word = plan.patterns[top] + ")" * min(closings[0], _LONGEST_PARSE)
                    chance, best = one.chance * start.chance, one.best * start.best
                    words = (*one.words, *start.words, word)[-_LONGEST_PARSE:]
                    reading = Reading(chance * (1 - plan.noise), best * (1 - plan.noise), words, closings[1:])
                    _add(readings, (goal, (*rest, *stack[1:])), reading)
        readings, dropped = _pruned({key: one for key, one in readings.items() if one.chance})
        total = sum(one.chance for one in readings.values())
        best = max((one.best for one in readings.values()), default=0) or 1.0
        attempt.exact = attempt.exact and lost + dropped <= _NEGLIGIBLE * total
        attempt.readings = {
            key: Reading(one.chance / total, one.best / best, one.words, one.closings)
            for key, one in readings.items()
        }

    def next_events(self, attempt: Attempt) -> dict[str | None, float]:
        """The probability that each pattern is the plan's next, the likeliest first. None is the plan's end."""
        chances: dict[str | None, float] = defaultdict(float)
        for (_, stack), one in attempt.readings.items():
            if not stack:
                chances[None] += one.chance
                continue
            for (top, *_), start in self._starts(stack[0])[0].items():
                chances[self.plan.patterns[int(top)]] += one.chance * start.chance
        return dict(sorted(chances.items(), key=lambda pair: -pair[1]))

    def follow(self, observations: list[Observation]) -> Iterator[tuple[int, Individual, Attempt]]:
        """After each event: its time, its key, and that key's attempt."""
        ordered = sorted(observations, key=lambda one: (one[0], one[1], repr(one[3])))
        for (time, _, key), matches in groupby(ordered, itemgetter(0, 1, 3)):
            attempt = self.members.get(key)
            if attempt is None or (attempt.due is not None and attempt.due <= time):
                attempt = self.members[key] = Attempt(self.plan, time)
                self.schedule(key)
            self._read(attempt, {match[2] for match in matches})
            yield time, key, attempt

    def advance(self, observations: list[Observation], before: int) -> list[Verdict]:
        verdicts: list[Verdict] = []
        for time, some in groupby(observations, itemgetter(0)):
            self._end(time + 1, verdicts)
            for key, attempt in {key: attempt for _, key, attempt in self.follow(list(some))}.items():
                chances = [round(chance, 12) for chance in attempt.goals(self.plan).values()]
                held = chances.index(max(chances)) if max(chances) >= self.plan.threshold - TIE else -1
                verdicts += changes(time, key, [attempt.held], [held])
                attempt.held = held
        self._end(before, verdicts)
        return verdicts

    def _end(self, before: int, verdicts: list[Verdict]) -> None:
        for key in dict.fromkeys(self.take_due(before)):
            attempt = self.members.pop(key)
            verdicts += changes(attempt.due or 0, key, [attempt.held], [-1])

    def save(self, individuals: list[Individual]) -> list[Any]:
        """Without the parses, which no verdict needs."""
        attempts = zip(individuals, map(self.members.__getitem__, individuals), strict=True)
        return [
            [key, one.due, one.held, [(*case, reading.chance) for case, reading in one.readings.items()]]
            for key, one in attempts
        ]

    def restore(self, saved: Sequence[Any]) -> None:
        for key, due, held, readings in saved:
            attempt = self.members[key] = Attempt(self.plan, 0)
            attempt.due, attempt.held = due, held
            attempt.readings = {
                (goal, stack): Reading(chance, chance, (), (0,) * len(stack))
                for goal, stack, chance in readings
            }
            self.schedule(key)
