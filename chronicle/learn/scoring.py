"""Precision and recall of the recognizer's results against labelled episodes."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from chronicle.compiler import Rules
from chronicle.compiler import model as m
from chronicle.engine import Recognition, Result, StateInterval
from chronicle.events.error import EventError
from chronicle.events.fields import matching_name
from chronicle.events.values import canonical
from chronicle.learn.labels import OPEN, Concept, Episode, Key, Labels, key_fields

Spans = dict[Key, list[tuple[int, int]]]
LastSeen = Callable[[Key], int | None]  # the time of a key's last event


@dataclass(frozen=True)
class Score:
    """For a chronicle, the fields count recognitions and episodes. For a state, they count nanoseconds."""

    right: int
    recognized: int
    found: int
    labelled: int

    @property
    def precision(self) -> float:
        return self.right / self.recognized if self.recognized else 0.0

    @property
    def recall(self) -> float:
        return self.found / self.labelled if self.labelled else 0.0

    @property
    def f1(self) -> float:
        return self.f(1)

    def f(self, beta: float) -> float:
        weighted = beta**2 * self.precision + self.recall
        return (1 + beta**2) * self.precision * self.recall / weighted if weighted else 0.0


def score_instants(instants: Iterable[tuple[Key, int]], episodes: Sequence[Episode]) -> Score:
    """A recognition is right if it falls in an episode of its key; an episode is found if one does."""
    times = defaultdict(list)
    for key, time in sorted(instants, key=lambda instant: instant[1]):
        times[key].append(time)

    def within(key: Key, start: int, end: int) -> int:
        own = times.get(key, [])
        return bisect_right(own, end) - bisect_left(own, start)

    right = sum(within(key, *span) for key, spans in united(episodes).items() for span in spans)
    found = sum(within(one.key, one.start, one.end) > 0 for one in episodes)
    return Score(right, sum(map(len, times.values())), found, len(episodes))


def score_intervals(held: Sequence[Episode], episodes: Sequence[Episode]) -> Score:
    """Score a state by the time during which both the rules and the labels say that it holds."""
    recognized, labelled = _length(held), _length(episodes)
    both = recognized + labelled - _length([*held, *episodes])
    return Score(both, recognized, both, labelled)


def united(episodes: Iterable[Episode]) -> Spans:
    spans: Spans = defaultdict(list)
    for episode in sorted(episodes, key=lambda episode: episode.start):
        own = spans[episode.key]
        if own and episode.start <= own[-1][1]:
            own[-1] = (own[-1][0], max(own[-1][1], episode.end))
        else:
            own.append((episode.start, episode.end))
    return spans


def _length(episodes: Iterable[Episode]) -> int:
    return sum(end - start for spans in united(episodes).values() for start, end in spans)


def clipped(episodes: Iterable[Episode], first: int, last: int) -> list[Episode]:
    inside = [one for one in episodes if one.start <= last and one.end >= first]
    return [Episode(one.key, max(one.start, first), min(one.end, last)) for one in inside]


def key_places(rule: m.Rule, key: Sequence[str]) -> list[int] | None:
    """Which of a rule's arguments are the key: by field, by variable, or else all in their order."""
    fields, variables = key_fields(rule), m.argument_names(rule)
    places = []
    for field in key:
        if found := matching_name(field, fields):
            places.append(fields.index(found))
        elif found := matching_name(field, variables):
            places.append(variables.index(found))
        else:
            return list(range(len(key))) if len(fields) == len(key) else None
    return places


class Scorer:
    def __init__(self, rules: Rules, keys: Mapping[str, Sequence[str]], seen: Mapping[str, LastSeen]) -> None:
        """`keys` has the key's fields for each name, and `seen` the keys' last events for each state."""
        self.seen = seen
        self.keys = keys
        named = [rule for rule in (*rules.chronicles, *rules.states) if rule.name in keys]
        self.places = {rule: key_places(rule, keys[rule.name]) for rule in named}
        self.states = {state.name: state for state in rules.states}

    def key_of(self, result: Result) -> Key:
        rule: m.Rule
        if isinstance(result, Recognition):
            rule, args = result.form.chronicle, result.key()
        else:
            rule, args = self.states[result.name], tuple(map(canonical, result["args"]))
        if (places := self.places[rule]) is None:
            raise EventError(
                f"the labels are by {', '.join(self.keys[rule.name])}, which '{rule.name}' does not have among its "
                "arguments; name the labels' key with --key"
            )
        return tuple([args[place] for place in places])

    def scores(
        self, results: Iterable[Result], labels: Labels, first: int, last: int
    ) -> dict[Concept, Score]:
        """A score for each labelled concept. States are compared from `first` to `last`."""
        by_name = defaultdict(list)
        for result in results:
            by_name[result.name].append(result)
        return {
            concept: self._state(concept, by_name[concept.name], episodes, first, last)
            if concept.name in self.states
            else score_instants([(self.key_of(one), one.instant) for one in by_name[concept.name]], episodes)
            for concept, episodes in labels.items()
        }

    def _state(
        self, concept: Concept, results: list[Result], episodes: list[Episode], first: int, last: int
    ) -> Score:
        held = [
            Episode(self.key_of(one), one.began, OPEN if one.ended is None else one.ended)
            for one in results
            if isinstance(one, StateInterval) and concept.value == canonical(one.value)
        ]
        ends = _record_ends(self.seen[concept.name], [*held, *episodes])
        held, episodes = _closed(held, ends), _closed(episodes, ends)
        return score_intervals(clipped(held, first, last), clipped(episodes, first, last))


def _record_ends(seen: LastSeen, episodes: list[Episode]) -> dict[Key, int]:
    """The last time at which anything is known of each key: its last event, or a later start or end."""
    ends = {key: time for key in {one.key for one in episodes} if (time := seen(key)) is not None}
    for one in episodes:
        if one.key in ends:
            ends[one.key] = max(ends[one.key], one.start if one.end == OPEN else one.end)
    return ends


def _closed(episodes: list[Episode], ends: Mapping[Key, int]) -> list[Episode]:
    """End each open episode where its own key was last seen. Later events of other keys say nothing about it."""
    return [
        Episode(one.key, one.start, ends.get(one.key, OPEN)) if one.end == OPEN else one for one in episodes
    ]
