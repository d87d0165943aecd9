"""What the stages of chronicles and of states share: the weighers of their bodies, and their uncertain attributes."""

from typing import Any

from chronicle.engine.persistence.snapshot import Packer, Unpacker
from chronicle.engine.routing.derived import Change
from chronicle.engine.routing.intake import Settings
from chronicle.engine.routing.router import arguments
from chronicle.engine.scheduling.stage import Stage
from chronicle.engine.uncertain.diagram import ALL, NONE, Distribution
from chronicle.engine.uncertain.lineage import Holding, Lineage, Table
from chronicle.engine.uncertain.relaxation import Relaxation
from chronicle.engine.uncertain.weigher import Weigher
from chronicle.events.event import Event
from chronicle.events.values import canonical, printed


class Weighing:
    def __init__(self, stage: Stage, relaxations: list[Relaxation], lineage: Lineage) -> None:
        self.lineage = lineage
        self.weighers = [
            Weigher(relaxation, matcher, lineage, bool(stage.rule.reads))
            for relaxation, matcher in zip(relaxations, stage.matchers, strict=True)
        ]
        self.policies = [weigher.policies for weigher in self.weighers if weigher.policies is not None]
        self.feeds = [feed for feed in stage.intake.feeds if isinstance(feed, Settings)]
        self.attributes: Table = {}  # by feed and identity; None is the value of one that was never set

    def release(self, watermark: int) -> None:
        """Take the settings out of the engine's feeds, which would hold them for certain."""
        for number, feed in enumerate(self.feeds):
            while feed.waiting.has_before(watermark):
                self._set(number, feed, feed.waiting.pop())

    def _set(self, number: int, feed: Settings, event: Event) -> None:
        """A setting is a change from each other value that the attribute may have had."""
        readers, diagram = feed.identity, self.lineage.diagram
        args = arguments(event) or [] if readers is None else [reader.read(event) for reader in readers]
        identity, written = (number, *map(canonical, args)), feed.value.read(event)
        new, happened = canonical(written), self.lineage.of(event)
        if new is None or None in identity:
            feed._set(event)  # which only counts what it lacks
            return
        before = self.attributes.get(identity) or {None: ALL}
        after: Distribution = {}
        for value, worlds in before.items():
            diagram.add(after, value, diagram.without(worlds, happened))
        diagram.add(after, new, happened)
        self.attributes[identity] = after
        for old, worlds in before.items():
            if old != new and (changed := diagram.both(worlds, happened)) is not NONE:
                self.lineage.send_change(
                    feed.route, Change(event, args, printed(old), written), changed, after
                )

    def dues(self) -> list[int]:
        return [due for policies in self.policies for due in policies.policy_filter.dues()]

    def hold(self, holding: Holding) -> None:
        holding.events += [event for feed in self.feeds for _, event in feed.waiting.pairs()]
        holding.tables.append(self.attributes)
        for weigher in self.weighers:
            weigher.hold(holding)

    def save(self, packer: Packer, own: list[Table]) -> dict[str, Any]:
        """`own` are the stage's own tables."""
        holding = Holding()
        self.hold(holding)
        holding.tables += own
        queues = [policies.save(packer) for policies in self.policies]
        return {"lineage": self.lineage.save(holding, packer), "queues": queues}

    def restore(self, saved: dict[str, Any], unpacker: Unpacker) -> list[Table]:
        """Gives the stage's own tables."""
        tables = iter(self.lineage.restore(saved["lineage"], unpacker))
        self.attributes = next(tables)
        for policies, queue in zip(self.policies, saved["queues"], strict=True):
            policies.restore(queue, unpacker, next(tables), next(tables))
        return list(tables)
