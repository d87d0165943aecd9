"""The *alarms* of one route: the intervals of states whose start it has picked, and that still hold.

A route that got a start also gets its end, even if an edit has changed the rule's `meta` in between.
"""

from collections import deque
from collections.abc import Callable
from typing import Any

from msgspec import json

from ..store import Store
from ..store.deliveries import Alarm, Deliveries
from ..store.output import Announcement
from .routes import Route

type Describe = Callable[[Announcement], Any]


class Alarms:
    """An interval holds while it has more standing starts than ends. A revision may announce those in any order."""

    def __init__(self, route: Route) -> None:
        self._key = route.key
        self._options = options = route.options
        self._names = set(options.names)
        self._is_following = bool(options.match) or options.format == "alertmanager"
        # The stored alarms are worked out again when any of this changes.
        self._selection = json.encode([options.format, options.names, options.match, options.labels]).decode()
        self._alarms: dict[str, Alarm] = {}
        # Each with the seq that caused it. The store must have exactly those up to the route's position.
        self._unsaved: deque[tuple[int, str, Alarm]] = deque()
        self._is_rebuilt = False
        # The notes of the alarms that have ceased to hold. A channel that wants them takes them out.
        self.ended: list[Any] = []

    def holding(self) -> list[Any]:
        """Their notes."""
        return [alarm.note for alarm in self._alarms.values() if alarm.starts > 0]

    def picks(self, alert: Announcement, describe: Describe) -> bool:
        """Whether the route wants the alert. Each must be shown once, in order."""
        if self._names and alert.name not in self._names:
            return False
        if not self._is_following:
            return True
        record = json.decode(alert.record)
        matches = self._options.matches(record.get("meta") or {})
        if "state" not in record:
            return matches
        id = json.encode([alert.name, record["args"], record["value"], record["start"]]).decode()
        if not (matches or id in self._alarms):
            return False
        before = self._alarms.pop(id, None) or Alarm(0, describe(alert))
        opens = (record["end"] is None) != (alert.kind == "retracted")
        after = Alarm(before.starts + (1 if opens else -1), before.note)
        if after.starts:
            self._alarms[id] = after
        if before.starts == 1 and not opens and after.note is not None:
            self.ended.append(after.note)
        self._unsaved.append((alert.seq, id, after))
        return True

    def load(self, store: Store, position: int, states: list[str], describe: Describe) -> None:
        """Become as they were at a position. If the route is new or picks otherwise, that reads the output."""
        stored = store.deliveries.alarms(self._key)
        self._unsaved.clear()
        self._is_rebuilt = store.deliveries.selection(self._key) != self._selection
        self._alarms = {} if self._is_rebuilt else stored
        if not self._is_rebuilt:
            return
        for name in states if self._is_following else ():
            for alert in store.output.of_rule(name, position):
                self.picks(alert, describe)
                self._unsaved.clear()
                self.ended.clear()
        # Ends are left over if their starts were deleted.
        self._alarms = {id: alarm for id, alarm in self._alarms.items() if alarm.starts > 0}
        self._unsaved.extend((position, id, alarm) for id, alarm in self._alarms.items())
        self.ended[:] = [alarm.note for alarm in stored.values() if alarm.starts > 0 and alarm.note]

    def saving(self, position: int) -> Callable[[Deliveries], None]:
        """The job that stores the position, and the alarms as they were there. Call `saved` after its commit."""
        changes = {id: alarm for seq, id, alarm in self._unsaved if seq <= position}
        is_rebuilt = self._is_rebuilt

        def save(store: Deliveries) -> None:
            store.set_position(self._key, position)
            if is_rebuilt:
                store.start_selection(self._key, self._selection)
            store.set_alarms(self._key, changes)

        return save

    def saved(self, position: int) -> None:
        self._is_rebuilt = False
        while self._unsaved and self._unsaved[0][0] <= position:
            self._unsaved.popleft()
