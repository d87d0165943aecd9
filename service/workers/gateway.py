"""All that a worker may ask of the service. It runs in the service, on the writer's thread."""

from collections.abc import Callable
from typing import Final

from chronicle.events.time import FOREVER

from ..store import Store
from ..store.aside import Aside
from ..store.bases import Base
from ..store.cold import Holding
from ..store.journal import Mention, Page
from ..store.log import LateRow, LogEntry
from ..store.output import Finding, Standing
from .space import KEYS_AT_ONCE

# The worker does not wait for these.
WRITES: Final = frozenset(
    {
        *("add_pages", "add_bases", "remove_bases", "remove_older_bases", "add_timers", "remove_timers"),
        *("set_holding", "mark_stale", "add_aside", "replace_aside", "announce", "tangled"),
    }
)


class Gateway:
    def __init__(
        self, store: Store, rules: Callable[[int, bool], bytes], announce: Callable[[list[Finding]], object]
    ) -> None:
        self._store = store
        self._rules = rules
        self._announce = announce
        # What the service must look into when the call is over.
        self.has_marked = self.has_set_aside = False
        self.tangles: set[int] = set()

    def rules(self, space: int, with_retired: bool) -> bytes:
        """Pickled."""
        return self._rules(space, with_retired)

    def announce(self, findings: list[Finding]) -> None:
        self._announce(findings)

    def tangled(self, space: int) -> None:
        self.tangles.add(space)

    def entries(self, after: int, through: int, since: int) -> list[LogEntry]:
        return self._store.log.some_entries(after, through, since)

    def late_between(self, since: int, before: int) -> list[LateRow]:
        return self._store.log.late_between(since, before)

    def late_among(self, first_seq: int, next_seq: int) -> set[int]:
        return self._store.log.late_among(first_seq, next_seq)

    def retracted(self) -> set[int]:
        return self._store.log.retracted(-FOREVER)

    def known(self, space: int, fields: list[int], keys: list[str]) -> list[str]:
        return self._store.stale.known(space, fields, keys)

    def mentions(self, fields: list[int], keys_after: dict[int, list[str]]) -> list[Mention]:
        journal = self._store.journal
        return [one for after, keys in keys_after.items() for one in journal.mentions(fields, keys, after)]

    def pages(self, numbers: list[int]) -> list[bytes]:
        return self._store.journal.read(numbers)

    def pages_since(self, fields: list[int], since: int, before: int) -> list[tuple[int, bytes]]:
        return self._store.journal.since(fields, since, before)

    def add_pages(self, pages: list[tuple[Page, str]]) -> None:
        self._store.journal.add(pages)

    def bases(self, space: int, before: dict[str, int]) -> list[Base]:
        return self._store.bases.newest(space, before)

    def add_bases(self, space: int, bases: list[Base]) -> None:
        self._store.bases.add(space, bases)

    def remove_bases(self, space: int, after: dict[str, int], kept: list[tuple[str, int]]) -> None:
        self._store.bases.remove_after(space, after, kept)

    def remove_older_bases(self, space: int, keys: list[str], position: int) -> None:
        self._store.bases.remove_before(space, keys, position)

    def hot_keys(self, space: int) -> list[str]:
        return self._store.spaces.hot_keys(space)

    def timers(self, space: int, lane: int, after: int, through: int) -> list[tuple[int, str]]:
        """Those that are due between two times, and the next one. More than `KEYS_AT_ONCE` may be only the first."""
        return self._store.cold.timers(space, lane, after, through, KEYS_AT_ONCE + 1)

    def add_timers(self, space: int, lane: int, soonest: int, dues: str) -> None:
        self._store.cold.add_timers(space, lane, soonest, dues)

    def remove_timers(self, space: int, lane: int, through: int) -> None:
        self._store.cold.remove_timers(space, lane, through)

    def holding(self, space: int, names: list[str], until: int, limit: int) -> list[Holding]:
        return self._store.cold.holding(space, names, until, limit)

    def set_holding(self, space: int, keys: list[str], states: list[Holding]) -> None:
        self._store.cold.set_holding(space, keys, states)

    def handed(self, space: int, keys: list[str]) -> list[tuple[str, Holding]]:
        return self._store.handed.to(space, keys)

    def standing(self, space: int, keys: list[str], after: int, after_seq: int) -> list[Standing]:
        return self._store.output.standing(space, keys, after, after_seq)

    def ids_at(self, name: str, instant: int) -> set[str]:
        return self._store.output.ids_at(name, instant)

    def mark_stale(self, space: int, positions: dict[str, int]) -> None:
        self._store.stale.mark(space, positions)
        self.has_marked = True

    def add_aside(self, found: list[Aside]) -> None:
        self._store.aside.add(found)
        self.has_set_aside |= bool(found)

    def replace_aside(self, space: int, after: dict[str, int], found: list[Aside]) -> None:
        self.has_set_aside |= bool(self._store.aside.remove_after(space, after))
        self.add_aside(found)
