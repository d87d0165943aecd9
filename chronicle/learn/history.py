"""The events to learn from, as arrays by key and time, and the recognizer run over them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chronicle.compiler import Rules
from chronicle.engine import Budget, Engine, Result, arguments
from chronicle.engine.inspect import field_names
from chronicle.events.decoder import Decoder, EventError
from chronicle.events.event import Batch, Event, is_wanted, types_of
from chronicle.events.fields import START_FIELDS
from chronicle.events.time import UNITS
from chronicle.learn.columns import MOST_FIELDS, Column, Integers, column_of
from chronicle.learn.drafts import ANY, Symbol
from chronicle.learn.labels import Episode, Key
from chronicle.learn.quoting import can_quote
from chronicle.learn.scoring import united
from chronicle.learn.variety import Variety, variety_of
from chronicle.learn.writing import Style
from chronicle.loading import compile
from chronicle.runtime.pushing import all_results, pushes

_BUDGET = Budget(work=3_000_000, instances=300_000, output=100_000)


@dataclass(frozen=True)
class Setting:
    """How to read the events, and how to write rules about them."""

    decoder: Decoder
    key: tuple[str, ...]
    names: frozenset[str]  # of the rules
    ignored: frozenset[str]
    within: int | None  # how far apart two events of a rule may be


class KeyTrack:
    """The events of one symbol. A place is an index into them."""

    def __init__(self, history: EventHistory, rows: Integers) -> None:
        self.rows = rows
        self.ticks, self.keys, self.times = history.ticks[rows], history.keys[rows], history.times[rows]

    def before(self, ticks: Integers) -> Integers:
        """The place of the last event before each tick."""
        return np.searchsorted(self.ticks, ticks) - 1

    def after(self, ticks: Integers) -> Integers:
        return np.searchsorted(self.ticks, ticks, "right")


class EventHistory:
    """A row is an index into its arrays. A tick is one integer that orders by key and then by time."""

    def __init__(self, events: Sequence[tuple[Key, Event]], watermark: int, setting: Setting) -> None:
        self.setting, self.watermark = setting, watermark
        self.in_time = [event for _, event in events]
        self.last_seen = {key: event.time for key, event in events}
        self.key_codes = {key: at for at, key in enumerate(dict.fromkeys(key for key, _ in events))}
        keys = np.array([self.key_codes[key] for key, _ in events], dtype=np.int64)
        order = np.argsort(keys, kind="stable")
        self.events = [self.in_time[at] for at in order.tolist()]
        self.keys, self.times = keys[order], np.array([one.time for one in self.events], dtype=np.int64)
        self._instants = np.unique(self.times)
        self.ticks = self.tick(self.keys, self.times)
        self.rows = np.full(max(one.seq for one in self.events) + 2, -1)  # by seq; a made event has none
        self.rows[[one.seq for one in self.events]] = np.arange(len(self.events))
        self._tracks: dict[Symbol, KeyTrack] = {}

    def tick(self, keys: Integers, times: Integers) -> Integers:
        ranks = np.searchsorted(self._instants, times) + np.searchsorted(self._instants, times, "right")
        return keys * (2 * len(self._instants) + 1) + ranks

    def spans(self, episodes: Sequence[Episode]) -> Integers:
        """The stretches that episodes of its keys cover, in order: a row of keys, one of starts and one of ends."""
        codes = self.key_codes
        spans = [(codes[key], *span) for key, own in united(episodes).items() if key in codes for span in own]
        return np.array(sorted(spans), dtype=np.int64).reshape(-1, 3).T

    @cached_property
    def gaps(self) -> Integers:
        """The times from each event to the next of its key, where those are not at one instant."""
        gaps = np.diff(self.times)
        return gaps[(np.diff(self.keys) == 0) & (gaps > 0)]

    @cached_property
    def style(self) -> Style:
        setting, arities = self.setting, dict[str | None, int]()
        for (type, arity), _ in Counter((e.type, len(arguments(e) or ())) for e in self.events).most_common():
            arities.setdefault(type, arity)
            arities.setdefault(None, arity)
        type_field = setting.decoder.type_field or "type"
        return Style(
            setting.key, setting.decoder.unit, self.events[0].dated, arities, type_field, setting.names
        )

    @cached_property
    def starts(self) -> Integers | None:
        """None if no event lasts."""
        read, written = self.setting.decoder.time, [event.written_start() for event in self.events]
        if any(name in self.setting.ignored for name in START_FIELDS) or written.count(None) == len(written):
            return None
        try:
            starts = np.array(
                [e.time if s is None else read(s) for e, s in zip(self.events, written, strict=True)]
            )
        except EventError:
            return None  # the field means something else here
        return starts if (starts <= self.times).all() and (starts < self.times).any() else None

    @cached_property
    def columns(self) -> dict[str, Column]:
        setting = self.setting
        names = list(filter(can_quote, field_names(self.events, setting.decoder)))[:MOST_FIELDS]
        usable = [name for name in names if name not in (*setting.key, *setting.ignored)]
        return {name: column for name in usable if (column := column_of(name, self.events, self.keys))}

    @cached_property
    def _types(self) -> dict[str, Integers]:
        rows: dict[str, list[int]] = {}
        for row, event in enumerate(self.events):
            for type in types_of(event.type):
                rows.setdefault(type, []).append(row)
        return {type: np.array(own) for type, own in rows.items() if can_quote(type)}

    @cached_property
    def type_symbols(self) -> list[Symbol]:
        return [Symbol(type) for type, rows in self._types.items() if len(rows) > 1]

    @cached_property
    def variety(self) -> Variety:
        types = np.zeros_like(self.keys)
        for code, rows in enumerate(self._types.values(), 1):
            types[rows] = code
        return variety_of(self.keys, self.times, types)

    @cached_property
    def symbols(self) -> list[Symbol]:
        """Each type, and each value that splits a type in a way of its own."""
        symbols = list(self.type_symbols)
        for type, rows in self._types.items():
            seen = {rows.tobytes()}
            for field, column in self.columns.items():
                codes = column.codes[rows]
                for code in np.flatnonzero(np.bincount(codes[codes >= 0]) > 2):
                    if (part := rows[codes == code].tobytes()) not in seen:
                        seen.add(part)
                        symbols.append(Symbol(type, field, column.values[code]))
        return symbols

    def track(self, symbol: Symbol) -> KeyTrack:
        if symbol not in self._tracks:
            none = np.arange(0)
            rows = np.arange(len(self.events)) if symbol == ANY else self._types.get(symbol.type or "", none)
            if symbol.field:
                column = self.columns.get(symbol.field)
                if column and symbol.value in column.values:
                    rows = rows[column.codes[rows] == column.values.index(symbol.value)]
                else:
                    rows = none
            self._tracks[symbol] = KeyTrack(self, rows)
        return self._tracks[symbol]

    def duration_of(self, count: int) -> int:
        """How long `count` events of one key usually take, or all of them where it has fewer."""
        firsts = np.searchsorted(self.keys, self.keys)
        spans = self.times - self.times[np.maximum(firsts, np.arange(len(self.keys)) - count)]
        return max(1, int(np.quantile(spans, 0.8)))

    def compile(self, text: str) -> Rules:
        return compile(text, time_unit=next(name for name in UNITS if UNITS[name] == self.style.unit))

    def recognize(self, rules: Rules) -> list[Result] | None:
        """None if the rules are too costly to run."""
        return recognize(rules, self.in_time, self.watermark, self.setting.decoder, _BUDGET)


def recognize(
    rules: Rules, events: list[Event], watermark: int, decoder: Decoder, budget: Budget | None = None
) -> list[Result] | None:
    engine, types = Engine(rules, decoder, budget), rules.types
    read = events if types is None else [event for event in events if is_wanted(event.type, types)]
    results = list(all_results(engine, pushes(rules, [Batch(read)] if read else [], [watermark])))
    return None if engine.suspensions else results
