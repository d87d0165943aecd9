"""Buffers: entries in order of time, found by key, and dropped when they can no longer matter."""

from typing import Any, Final

from mypy_extensions import mypyc_attr

from chronicle.events.event import Event

# Up to so many entries are put into a list, or taken out, one by one. More are worth a pass over the list.
_FEW: Final = 256
SIDES: Final = 1 << 20  # more than a pattern can have


@mypyc_attr(acyclic=True)
class Entry:
    """An event that matched a pattern, with the canonical values of the pattern's variables."""

    def __init__(self, time: int, event: Event, values: tuple[object, ...], side: int) -> None:
        self.time = time
        self.start = time
        self.event = event
        self.values = values  # a tuple of plain values costs the garbage collector nothing
        self.side = side  # which side of an `or` matched
        # From 1 on, if lists let the event match in several ways. Choices may then take the same events.
        self.variant = 0
        # For `consume`: how many entries from here on are known to be used up, so that a search can jump them.
        self.skip = 0

    def copy(self) -> Entry:
        entry = Entry(self.time, self.event, self.values, self.side)
        entry.start, entry.variant = self.start, self.variant
        return entry

    def role(self) -> int:
        """Its side and its variant, as one number."""
        return self.side + self.variant * SIDES

    def value_at(self, position: int) -> object:
        """The position -1 gives None, which is the key of a rule that has no keys."""
        return None if position < 0 else self.values[position]

    def key(self, positions: list[int]) -> object:
        count = len(positions)
        if count == 1:
            return self.values[positions[0]]
        return tuple([self.values[position] for position in positions]) if count else None


NO_ENTRIES: Final[list[Entry]] = []


def key_at(values: list[object], positions: list[int]) -> object:
    """The key under which the entries that have these values are found."""
    count = len(positions)
    if count == 1:
        return values[positions[0]]
    return tuple([values[position] for position in positions]) if count else None


def first_from(entries: list[Entry], time: int) -> int:
    """The index of the first entry at or after `time`."""
    low, high = 0, len(entries)
    while low < high:
        middle = (low + high) >> 1
        if entries[middle].time < time:
            low = middle + 1
        else:
            high = middle
    return low


def follows(one: Entry, other: Entry) -> bool:
    """Whether `one` is later than `other`, by time and then by arrival."""
    if one.time != other.time:
        return one.time > other.time
    if one.event.seq >= 0 and other.event.seq >= 0:
        return one.event.seq > other.event.seq
    return one.event.order() > other.event.order()


def same_event(one: Entry, other: Entry) -> bool:
    if one.time != other.time or one.event.seq != other.event.seq:
        return False
    return one.event.seq >= 0 or one.event.order() == other.event.order()


def first_after(entries: list[Entry], entry: Entry, inclusive: bool = False) -> int:
    """The index of the first that follows `entry`, or, if `inclusive`, that `entry` does not follow."""
    low, high = 0, len(entries)
    while low < high:
        middle = (low + high) >> 1
        if not follows(entry, entries[middle]) if inclusive else follows(entries[middle], entry):
            high = middle
        else:
            low = middle + 1
    return low


def _time(entry: Entry) -> int:
    return entry.time


def _rank(entry: Entry) -> tuple[int, tuple[Any, ...]]:
    return entry.time, entry.event.order()


def _in_order(entries: list[Entry]) -> bool:
    for index in range(1, len(entries)):  # noqa: SIM110 (a loop compiles to faster code)
        if follows(entries[index - 1], entries[index]):
            return False
    return True


def put_in_order(entries: list[Entry]) -> None:
    if not _in_order(entries):
        entries.sort(key=_time)  # cheap, and enough unless ties came out of order
        if not _in_order(entries):
            entries.sort(key=_rank)


def _merge(entries: list[Entry], more: list[Entry]) -> None:
    if not entries or not follows(entries[-1], more[0]):
        entries.extend(more)
    elif len(more) < _FEW:
        for entry in more:
            entries.insert(first_after(entries, entry), entry)
    else:
        start = first_after(entries, more[0])
        tail = entries[start:] + more
        put_in_order(tail)
        entries[start:] = tail


def _remove(entries: list[Entry], doomed: list[Entry]) -> None:
    if len(doomed) > _FEW or len(entries) < _FEW or doomed is entries:
        unwanted = set(doomed)
        entries[:] = [entry for entry in entries if entry not in unwanted]
        return
    for entry in doomed:
        for at in range(first_from(entries, entry.time), first_from(entries, entry.time + 1)):
            if entries[at] is entry:
                del entries[at]
                break


class Buffer:
    """All entries are in `log`, and with `positions` also in `index`, under their values at those positions.

    The index catches up only when it is read, so events that nothing asks about are merely stored.
    """

    def __init__(self, keep: int, positions: list[int]) -> None:
        self.keep = keep
        self.positions = positions
        self.keeps_last = False  # whether the end of a series stays in the index for good
        self.log: list[Entry] = []
        self.index: dict[object, list[Entry]] = {}
        self.unindexed: list[Entry] = []
        # Emptied series are used again, since new lists would keep the garbage collector busy.
        self.spare: list[list[Entry]] = []
        self.indexed = False  # it has been read by key at least once
        self.removals = 0  # how often entries have been taken out
        self.behind = False  # entries have come since then

    def add(self, entries: list[Entry]) -> None:
        """Take entries that are in order among themselves."""
        if entries:
            _merge(self.log, entries)
            if self.indexed:
                _merge(self.unindexed, entries)
            self.behind = True

    def get(self, key: object) -> list[Entry] | None:
        if self.behind:
            self.catch_up()
        return self.index.get(key)

    def catch_up(self) -> None:
        strays: list[Entry] = []
        for entry in self.unindexed if self.indexed else self.log:
            key = entry.key(self.positions)
            series = self.index.get(key)
            if series is None:
                series = self.spare.pop() if self.spare else []
                series.append(entry)
                self.open(key, series)
            elif follows(series[-1], entry):
                strays.append(entry)
            else:
                series.append(entry)
        self.unindexed.clear()
        self.indexed, self.behind = True, False
        if strays:
            by_key: dict[object, list[Entry]] = {}
            for entry in strays:
                by_key.setdefault(entry.key(self.positions), []).append(entry)
            for key, entries in by_key.items():
                _merge(self.index[key], entries)

    def open(self, key: object, series: list[Entry]) -> None:
        self.index[key] = series

    def due(self) -> int:
        """The watermark at which all of it has expired."""
        return self.log[-1].time + self.keep + 1

    def expire(self, watermark: int) -> None:
        """Drop old entries once half of a long log has expired, or all of a short one.

        Dropping costs a pass over the index. Doing it this seldom keeps the cost of each entry constant.
        """
        size = len(self.log)
        if size and self.log[size >> 1 if size > 32 else size - 1].time < watermark - self.keep:
            self.drop_expired(watermark)

    def drop_expired(self, watermark: int) -> None:
        cutoff = watermark - self.keep
        count = first_from(self.log, cutoff)
        self.removals += 1
        if self.indexed:
            del self.unindexed[: first_from(self.unindexed, cutoff)]
            self.sweep(count, cutoff)
        del self.log[:count]

    def sweep(self, count: int, cutoff: int) -> None:
        """Take the first `count` entries of the log out of the index."""
        kept: dict[object, list[Entry]] = {}
        for key, series in self.index.items():
            if series[0].time < cutoff:
                self.trim(key, series, first_from(series, cutoff))
            if series:
                kept[key] = series
            else:
                self.spare.append(series)
        self.index = kept
        del self.spare[len(kept) * 4 :]

    def trim(self, key: object, series: list[Entry], count: int) -> None:
        del series[:count]

    def of_keys(self, position: int, keys: set[object]) -> list[Entry]:
        """The entries that have one of `keys` at `position`. Those of one key are in order."""
        if self.indexed and self.positions == [position] and (self.keeps_last or len(keys) < len(self.log)):
            return [entry for key in keys for entry in self.get(key) or NO_ENTRIES]
        if self.keeps_last:
            return [
                entry for one in self.index.values() if one[0].value_at(position) in keys for entry in one
            ]
        return [entry for entry in self.log if entry.value_at(position) in keys]

    def remove(self, entries: list[Entry]) -> None:
        self.removals += 1
        if self.indexed:
            self.catch_up()
            by_key: dict[object, list[Entry]] = {}
            for entry in entries:
                by_key.setdefault(entry.key(self.positions), []).append(entry)
            for key, own in by_key.items():
                if (series := self.index.get(key)) is not None:
                    self.remove_from(key, series, own)
        _remove(self.log, entries)

    def clear(self) -> None:
        self.removals += 1
        self.log, self.index, self.unindexed, self.behind = [], {}, [], False

    def remove_from(self, key: object, series: list[Entry], entries: list[Entry]) -> None:
        _remove(series, entries)
        if not series:
            del self.index[key]

    def entries(self) -> list[Entry]:
        """All that must be kept in a snapshot."""
        if not self.keeps_last:
            return self.log
        entries = [entry for series in self.index.values() for entry in series]
        put_in_order(entries)
        return entries

    def held(self) -> int:
        return len(self.log) + len(self.index)
