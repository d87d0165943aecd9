"""What the stages of chronicles and of states share: a matcher for each body, and their uncertain attributes."""

from typing import Any

from chronicle.engine.persistence.snapshot import Packer, Unpacker
from chronicle.engine.routing.derived import Change
from chronicle.engine.routing.intake import AttributeFeed
from chronicle.engine.routing.router import arguments
from chronicle.engine.scheduling.stage import Stage
from chronicle.engine.uncertain.diagram import ALL, NONE, Distribution
from chronicle.engine.uncertain.lineage import InUse, Lineage, Table
from chronicle.engine.uncertain.matcher import UncertainMatcher
from chronicle.engine.uncertain.relaxation import Relaxation
from chronicle.events.event import Event
from chronicle.events.values import canonical, printed


class UncertainBodies:
    def __init__(self, stage: Stage, relaxations: list[Relaxation], lineage: Lineage) -> None:
        self.lineage = lineage
        self.matchers = [
            UncertainMatcher(relaxation, plain, lineage, bool(stage.rule.reads))
            for relaxation, plain in zip(relaxations, stage.matchers, strict=True)
        ]
        self.policies = [matcher.policies for matcher in self.matchers if matcher.policies is not None]
        self.feeds = [feed for feed in stage.intake.feeds if isinstance(feed, AttributeFeed)]
        # The possible values of each attribute, by feed and identity. None means that it was never set.
        self.attributes: Table = {}

    def release(self, watermark: int) -> None:
        """Take the settings out of the engine's feeds, which would hold them for certain."""
        for number, feed in enumerate(self.feeds):
            while feed.waiting.has_before(watermark):
                self._set(number, feed, feed.waiting.pop())

    def _set(self, number: int, feed: AttributeFeed, event: Event) -> None:
        """A setting is a change from each other value that the attribute may have had."""
        readers, diagram = feed.identity, self.lineage.diagram
        args = arguments(event) or [] if readers is None else [reader.read(event) for reader in readers]
        identity, written = (number, *map(canonical, args)), feed.value.read(event)
        new, happened = canonical(written), self.lineage.of(event)
        if new is None or None in identity:
            # This sets nothing. It only counts the field that the event lacks.
            feed._set(event)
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

    def list_in_use(self, in_use: InUse) -> None:
        in_use.events += [event for feed in self.feeds for _, event in feed.waiting.pairs()]
        in_use.tables.append(self.attributes)
        for matcher in self.matchers:
            matcher.list_in_use(in_use)

    def save(self, packer: Packer, own: list[Table]) -> dict[str, Any]:
        """`own` are the stage's own tables."""
        in_use = InUse()
        self.list_in_use(in_use)
        in_use.tables += own
        queues = [policies.save(packer) for policies in self.policies]
        return {"lineage": self.lineage.save(in_use, packer), "queues": queues}

    def restore(self, saved: dict[str, Any], unpacker: Unpacker) -> list[Table]:
        """Gives the stage's own tables."""
        tables = iter(self.lineage.restore(saved["lineage"], unpacker))
        self.attributes = next(tables)
        for policies, queue in zip(self.policies, saved["queues"], strict=True):
            policies.restore(queue, unpacker, next(tables), next(tables))
        return list(tables)
