"""The latest values of a key's fields, and their trends. Old readings fade, so a replay needs only the recent past."""

from math import exp, sqrt
from typing import Final

from chronicle.engine.inspect.outline import Outline, Source
from chronicle.engine.inspect.tracking.fields import NameReader
from chronicle.events.event import Event
from chronicle.events.values import number

_LARGEST: Final = 1e100
_NO_NUMBER: Final[list[object]] = [None] * 6


class FadingCount:
    """A count in which each event fades by a factor of e in every `span`."""

    def __init__(self, span: float, time: int) -> None:
        self.span = span
        self.time = time
        self.total = 0.0

    def at(self, time: int) -> float:
        return self.total * exp(float(self.time - time) / self.span)

    def add(self, time: int) -> float:
        """Gives the new event's share of the count."""
        self.total = self.at(time) + 1.0
        self.time = time
        return 1.0 / self.total


class Series:
    """The readings of one number."""

    def __init__(self, value: float, time: int, within: float) -> None:
        self.latest = value
        self.recent_mean = value
        self.mean = value
        self.change = 0.0
        self.variance = 0.0
        self.recent = FadingCount(within / 5.0, time)
        self.all = FadingCount(within, time)

    def add(self, value: float, time: int) -> None:
        self.change = value - self.latest
        self.latest = value
        self.recent_mean += self.recent.add(time) * (value - self.recent_mean)
        share, distance = self.all.add(time), value - self.mean
        self.mean += share * distance
        self.variance = (1.0 - share) * (self.variance + share * distance * distance)

    def add_facts(self, facts: list[object]) -> None:
        trend = self.recent_mean - self.mean
        facts.extend([self.latest, self.change, self.recent_mean, self.mean, trend, sqrt(self.variance)])


class Profile:
    """One key's values by source, each with its time, and its counts of events."""

    def __init__(self, time: int, sources: int, within: float, span: float) -> None:
        self.first = time
        self.values: list[object] = [None] * sources
        self.times = [time] * sources
        self.recent = FadingCount(within, time)
        self.all = FadingCount(span, time)
        self.types: dict[str, FadingCount] = {}


class SourceReader:
    def __init__(self, at: int, source: Source) -> None:
        self.at = at
        self.type = source.type
        self.numeric = source.numeric
        self.field = NameReader(source.field)
        self.selector = NameReader(source.where[0]) if source.where else None
        self.wanted = source.where[1] if source.where else ""

    def read(self, event: Event) -> object:
        if self.selector is not None and self.selector.read(event) != self.wanted:
            return None
        value = self.field.read(event)
        if not self.numeric:
            return None if value is None else str(value)
        value = number(value)
        return float(value) if isinstance(value, (int, float)) and -_LARGEST < value < _LARGEST else None


class Profiler:
    """Keeps profiles as an outline says. A value is forgotten when it is older than `keep`."""

    def __init__(self, outline: Outline, key_fields: set[str], within: int, memory: int, keep: int) -> None:
        self.numeric = [source.numeric for source in outline.sources]
        self.types = outline.types
        self.within = float(within)
        self.span = float(memory) / 5.0
        self.memory = memory
        self.keep = keep
        self._readers = [
            SourceReader(at, source)
            for at, source in enumerate(outline.sources)
            if source.field not in key_fields
        ]
        self._by_type: dict[str | None, list[SourceReader]] = {
            type: [reader for reader in self._readers if reader.type is None or reader.type == type]
            for type in [None, *[source.type for source in outline.sources]]
        }
        self._counted = set(outline.types)

    def new(self, time: int) -> Profile:
        return Profile(time, len(self.numeric), self.within, self.span)

    def add(self, profile: Profile, event: Event) -> None:
        time, type = event.time, event.type
        profile.recent.add(time)
        profile.all.add(time)
        if type in self._counted:
            if type not in profile.types:
                profile.types[type] = FadingCount(self.span, time)
            profile.types[type].add(time)
        for reader in self._by_type[type if type in self._by_type else None]:
            value = reader.read(event)
            if isinstance(value, float):
                old = profile.values[reader.at]
                if isinstance(old, Series) and time - profile.times[reader.at] <= self.keep:
                    series = old
                else:
                    series = Series(value, time, self.within)
                series.add(value, time)
                profile.values[reader.at], profile.times[reader.at] = series, time
            elif value is not None:
                profile.values[reader.at], profile.times[reader.at] = value, time

    def facts(self, profile: Profile, time: int) -> list[object]:
        """In the order of the outline's names, up to its states."""
        age = min(time - profile.first, self.memory)
        facts: list[object] = [age, profile.recent.at(time), profile.all.at(time)]
        for at, numeric in enumerate(self.numeric):
            value = profile.values[at] if time - profile.times[at] <= self.keep else None
            if isinstance(value, Series):
                value.add_facts(facts)
            elif numeric:
                facts.extend(_NO_NUMBER)
            else:
                facts.append(value)
        for type in self.types:
            count = profile.types.get(type)
            if count is None or time - count.time > self.memory:
                facts.extend([None, 0.0])
            else:
                facts.extend([time - count.time, count.at(time)])
        return facts
