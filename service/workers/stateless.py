"""A keyspace whose rules judge each event alone. They remember nothing, so a late event needs no replay.

Its key is the log position at which an event arrived. A revision judges the events of such a position again.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import product

from chronicle.engine import Recognition
from chronicle.events.event import Event
from chronicle.events.watermarks import Watermarks

from ..store.output import Finding
from ..store.spaces import SpacePlan
from . import history
from .host import Host
from .revision import Difference, Outcome
from .runner import Runner, rules_of


class StatelessSpace:
    def __init__(self, host: Host, plan: SpacePlan) -> None:
        self.host = host
        self.plan = plan

    @cached_property
    def _retired(self) -> Runner:
        return Runner(self.host, self.plan, rules_of(self.host, self.plan, True))

    @cached_property
    def _live(self) -> Runner:
        return Runner(self.host, self.plan, rules_of(self.host, self.plan, False))

    def change_plan(self, plan: SpacePlan) -> None:
        if plan.retired != self.plan.retired:
            vars(self).pop("_retired", None)
            if "_live" in vars(self):
                self._live.engine.stop(set(plan.retired))
        self.plan = plan

    def push(self, on_time: list[Event], late: list[Event]) -> Iterator[Finding]:
        """Each worker judges its share of the events."""
        host = self.host
        share = slice(host.partition, None, host.partitions)
        if self.plan.live and (own := on_time[share]):
            yield from self._judge(self._live, own, host.now.position)
        for runner in self._all() if (own := late[share]) else ():
            yield from self._judge(runner, own, host.now.position)

    def _all(self) -> Iterator[Runner]:
        """Retired rules still judge late events."""
        if self.plan.live:
            yield self._live
        if self.plan.retired:
            yield self._retired

    def revise(self, keys: list[str]) -> Outcome:
        host, positions = self.host, sorted(map(int, keys))
        difference = Difference(host, self.plan.id, {str(position): position - 1 for position in positions})
        for position in positions:
            for entry, runner in product(history.entries(host, position - 1, position), self._all()):
                events = history.judged(host, entry, runner.rules.types)
                standing = [event for event in events if event.seq not in host.retracted]
                for finding in self._judge(runner, standing, position):
                    difference.add(finding, position - 1)
        return difference.outcome()

    def _judge(self, runner: Runner, events: list[Event], position: int) -> Iterator[Finding]:
        plan = self.plan
        for result in runner.push(events, Watermarks()):
            assert isinstance(result, Recognition)
            event, retirement = result.entries[0].event, plan.retired.get(result.form.chronicle.fingerprint)
            too_early = plan.since.includes(event) and result.instant < plan.announce_from[result.name]
            if not too_early and (retirement is None or retirement.checkpoint.includes(event)):
                yield self.host.finding(result, position, plan.id, str(position))
