"""A stage runs one rule. The engine runs the stages in the order of the hierarchy."""

from typing import Any

from mypy_extensions import mypyc_attr

from chronicle.compiler import model as m
from chronicle.engine.matching.matcher import Matcher
from chronicle.engine.persistence.shelves import Shelf
from chronicle.engine.persistence.snapshot import Packer, Unpacker
from chronicle.engine.results.recognition import Result
from chronicle.engine.routing.intake import AttributeFeed, Context, RuleInputs


@mypyc_attr(allow_interpreted_subclasses=True)  # for uncertain events
class Stage:
    def __init__(self, rule: m.Rule, context: Context, bodies: list[m.Chronicle] | None = None) -> None:
        """`bodies` stand in for the rule's own."""
        self.rule = rule
        self.private = rule.private
        self.context = context
        self.intake = RuleInputs(context)
        self.intake.name = rule.written_name
        self.matchers = [Matcher(body, self.intake) for body in bodies or rule.bodies()]
        self.suspended: str | None = None
        self.intake.schedule()

    def run(self, watermark: int, results: list[Result]) -> None:
        for feed in self.intake.feeds:
            feed.release(watermark)
        dues: list[int] = []
        self.work(watermark, results, dues)
        for matcher in self.matchers:
            matcher.expire(watermark, dues)
        for feed in self.intake.feeds:
            if (due := feed.due()) is not None:
                dues.append(due)
        self.intake.scheduled = False
        for due in dues:
            self.intake.deadline.arm(due, self.context.deadlines)

    def work(self, watermark: int, results: list[Result], dues: list[int]) -> None:
        """Add what can be decided to `results`, and to `dues` the watermarks at which to run again."""
        raise NotImplementedError

    def notes(self) -> list[str]:
        return []

    def shelves(self, name: str) -> list[Shelf]:
        """For what a subclass remembers beyond its matchers, feeds and values."""
        return []

    def held(self) -> int:
        return sum([matcher.held() for matcher in self.matchers])

    def size(self) -> int:
        """The same, with the values of attributes and states."""
        feeds = [feed for feed in self.intake.feeds if isinstance(feed, AttributeFeed)]
        return self.held() + sum([len(feed.values) + feed.waiting.size for feed in feeds])

    def save(self, packer: Packer) -> dict[str, Any]:
        feeds = [feed.save(packer) for feed in self.intake.feeds]
        return {"feeds": feeds, "matchers": [matcher.save(packer) for matcher in self.matchers]}

    def restore(self, saved: dict[str, Any], unpacker: Unpacker, watermark: int) -> None:
        for feed, one in zip(self.intake.feeds, saved["feeds"], strict=True):
            feed.restore(one, unpacker)
        for matcher, one in zip(self.matchers, saved["matchers"], strict=True):
            matcher.restore(one, unpacker, watermark)


class ChronicleStage(Stage):
    def work(self, watermark: int, results: list[Result], dues: list[int]) -> None:
        matcher, routes = self.matchers[0], self.context.router.made
        found = matcher.run(watermark)
        if not found:
            return
        if not self.private:
            results.extend(found)
        if (route := routes.get(self.rule.name)) is not None:
            for recognition in found:
                route.send(recognition.as_event())
        for index, emit in enumerate(matcher.chronicle.emits):
            if (route := routes.get(emit.type)) is not None:
                for recognition in found:
                    assert recognition.emit_times
                    route.send(recognition.emitted(index, recognition.emit_times[index]))
