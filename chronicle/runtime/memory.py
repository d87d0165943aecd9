"""How much memory there is, and about how much an engine's state takes."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Final

from chronicle.engine import Engine, KeyedState
from chronicle.events.event import Event

MEGABYTE: Final = 1 << 20

_SIZE: Final = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])i?)?b?\s*", re.IGNORECASE)
_CONTAINER_LIMITS: Final = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_IF_UNKNOWN: Final = 8192 * MEGABYTE
# Measured on the compiled package: an entry with its place in an index, and an event apart from its text.
_BYTES_AN_ITEM: Final = 250
_BYTES_AN_EVENT: Final = 250
_BYTES_A_LETTER: Final = 3
_SAMPLED_EVERY: Final = 1000
# However little memory there is, one key may hold this much.
_LEAST_FOR_A_KEY: Final = 64 * MEGABYTE


def size_in_bytes(given: int | str | None) -> int:
    """A size such as "512MB" or "2G". None is half of what the machine or the container has."""
    if given is None:
        return _installed() // 2
    if not (found := _SIZE.fullmatch(str(given))):
        raise ValueError(f"write a size such as 512MB or 2GB, not {given!r}")
    return int(float(found[1]) * 1024 ** " kmgt".index((found[2] or " ").lower()))


def _installed() -> int:
    if sys.platform == "win32":
        return _IF_UNKNOWN
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    for file in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(file).read_text()))
    return min(limit for limit in limits if limit > 0)


def room_for_state(memory: int, fixed: int) -> int:
    """What is left of `memory` for state, after the program's `fixed` needs and a margin for the allocator."""
    return max((memory - fixed) * 2 // 3, memory // 16)


class Scales:
    """Estimates the bytes of a state from the number of its items, and from a sample of the events behind them."""

    def __init__(self) -> None:
        # How many events the state can refer to.
        self.events = 0
        self._letters = 0.0
        self._samples = 0

    def note(self, events: list[Event]) -> None:
        for event in events[-self.events % _SAMPLED_EVERY :: _SAMPLED_EVERY]:
            self._samples = min(self._samples + 1, 100)
            self._letters += (len(repr(event.record())) - self._letters) / self._samples
        self.events += len(events)

    def weigh(self, items: int) -> int:
        an_event = _BYTES_AN_EVENT + _BYTES_A_LETTER * self._letters
        return int(items * _BYTES_AN_ITEM + min(items, self.events) * an_event)


def relieve(engine: Engine, state: KeyedState | None, scales: Scales, room: int) -> None:
    """Set aside any key that needs more than all the `room`, since moving it to disk and back would not help.

    Without a `state`, this is for the engine's rules that have no key.
    """
    room, cause = max(room, _LEAST_FOR_A_KEY), "holds more events than fit in memory; narrow its windows"
    if state is None:
        sizes = {stage.rule: stage.held() for stage in engine.stages if stage.rule.key is None}
        if scales.weigh(sum(sizes.values())) > room:
            engine.put_aside([max(sizes, key=sizes.__getitem__)], None, cause)
    elif scales.weigh(state.size()) > room:
        for key, extent in state.extents().items():
            if scales.weigh(extent.size) > room:
                engine.put_aside([stage.rule for stage in state.stages], key, cause)
