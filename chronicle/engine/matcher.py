"""One chronicle at work: from the entries of its sources, through search, judge and policies, to recognitions."""

from typing import Any, Final

from chronicle.compiler import plan
from chronicle.compiler.model import Chronicle
from chronicle.engine.assembly import Parts
from chronicle.engine.buffer import Buffer, Entry
from chronicle.engine.greedy import GreedySearch
from chronicle.engine.intake import Intake
from chronicle.engine.judge import Judge
from chronicle.engine.planner import Planner
from chronicle.engine.policies import Thinner
from chronicle.engine.results import Recognition
from chronicle.engine.search import Search
from chronicle.engine.snapshot import Packer, Unpacker

_WORK_PER_EVENT: Final = 1000
_OUTPUT_PER_EVENT: Final = 8


class Matcher:
    def __init__(self, chronicle: Chronicle, intake: Intake) -> None:
        self.chronicle = chronicle
        self.intake = intake
        self.recursive = chronicle.recursive
        self.work = intake.context.budget.work
        self.output = intake.context.budget.output
        self.parts = Parts(chronicle, intake, sharing=not chronicle.consume)  # it marks entries for one step
        self.scope = self.parts.scope
        self.judge = Judge(self.parts)
        self.thinner = Thinner(self.judge.form, intake.context) if chronicle.thinned else None
        self.greedy = plan.greedy_orders(chronicle)
        self.planner: Planner | None = None
        self.buffers: list[Buffer] = []
        self.certain = False  # no event is in doubt, so a range behind the watermark may cut the search
        self.search = self._search(plan.best_order(chronicle), [[] for _ in chronicle.events])

    def follow(self, plans: plan.Planner | None) -> None:
        """Fix the plan, or with None let the rates choose it. Where policies cut the search, there is only one."""
        fixed = bool(self.greedy) or len(self.chronicle.events) == 1
        self.planner = Planner(self.chronicle) if plans is None and not fixed else None
        if plans is not None and not fixed:
            order = tuple(plans(self.chronicle, plan.legal_orders(self.chronicle)))
            self.search = self._search(order, self.search.entries())
            self.intake.stir()

    def _search(self, order: plan.Order, entries: list[list[Entry]]) -> Search:
        self.scope.credit = self.work + _WORK_PER_EVENT * sum([len(some) for some in entries])
        if self.greedy and self.thinner is not None:
            search: Search = GreedySearch(self.parts, self.greedy, self.judge, self.thinner)
        else:
            search = Search(self.parts, order, self.judge)
        search.rebuild(entries)
        self.buffers = search.buffers + [watch.buffer for watch in self.parts.watches]
        return search

    def run(self, watermark: int) -> list[Recognition]:
        """Take what the sources have collected, and move to the new watermark."""
        scope, judge, planner = self.scope, self.judge, self.planner
        fresh = [source.drain() for source in self.parts.events]
        if planner is not None and planner.observe(fresh, scope.work):
            stored = self.search.entries()
            if (order := planner.review(self.search.order, stored, fresh)) != self.search.order:
                self.search = self._search(order, stored)
        inputs = judge.agenda.size
        for entries in fresh:
            inputs += len(entries)
        scope.watermark = watermark
        scope.credit = self.work + _WORK_PER_EVENT * inputs
        judge.quota = self.output + _OUTPUT_PER_EVENT * inputs
        self.search.store(fresh)
        self.absorb()
        if not self.recursive:
            scope.settled = watermark if self.certain else scope.settled
            judge.settle_due(watermark)  # older choices first, so that tallies slide one way
        self.search.grow(fresh)
        if judge.born:
            judge.enrol()
        if self.recursive:
            return []
        found = self.settle(watermark)
        return found if self.thinner is None else self.thinner.thin(found, watermark)

    def absorb(self) -> None:
        watches = self.parts.watches
        if not self.judge.hopeful:
            for watch in watches:
                watch.absorb()
            return
        for watch, fresh in [(watch, watch.absorb()) for watch in watches]:
            self.judge.wake(watch, fresh)

    def settle(self, watermark: int) -> list[Recognition]:
        self.judge.settle_due(watermark)
        if not self.judge.found:
            return []
        found, self.judge.found = self.judge.found, []
        return found

    def expire(self, watermark: int, dues: list[int]) -> None:
        """Drop what no longer matters, and add to `dues` the watermarks at which there is more to do."""
        last: Buffer | None = None
        for buffer in self.buffers:
            if buffer.log:
                buffer.expire(watermark)
            if buffer.log and (last is None or buffer.due() > last.due()):
                last = buffer
        # Until then it expires entries when it runs anyway.
        if last is not None and not self.intake.tidying.armed:
            self.intake.tidying.arm(last.due(), self.intake.context.tidyings)
        self._mark_awaited()
        if self.judge.agenda.size:
            dues.append(self.judge.agenda.first())
        if self.thinner is not None:
            dues += self.thinner.dues()
            if isinstance(self.search, GreedySearch) and (time := self.search.next_time()) is not None:
                dues.append(time + self.search.settles + 1)

    def _mark_awaited(self) -> None:
        steps = self.search.steps
        for step in steps:
            step.source.awaited = False
        for depth in range(len(steps)):
            if steps[depth].opens or steps[depth].waiting.log:
                steps[depth].source.leader().awaited = True
        for watch in self.parts.watches:
            watch.source.awaited = bool(self.judge.hopeful)

    def abandon(self) -> None:
        """Let go of every instance."""
        self.judge = Judge(self.parts)
        self.search = self._search(self.search.order, [[] for _ in self.chronicle.events])

    def instances(self) -> int:
        return (
            self.search.instances()
            + self.judge.agenda.size
            + (self.thinner.queue.size if self.thinner else 0)
        )

    def held(self) -> int:
        held = self.instances() + sum([buffer.held() for buffer in self.buffers]) + len(self.judge.hopeful)
        if (thinner := self.thinner) is not None:
            held += len(thinner.cooling.until) + len(thinner.consumed.until) + len(thinner.undecided())
        return held

    def save(self, packer: Packer) -> Any:
        return {
            "events": [packer.entries(entries) for entries in self.search.entries()],
            "watches": [packer.entries(watch.buffer.entries()) for watch in self.parts.watches],
            "choices": self.judge.save(packer),
            "policies": self.thinner.save(packer) if self.thinner else None,
            "plan": list(self.search.order),
            "known_from": self.scope.known_from,
            "counts": [self.scope.unknown, self.scope.skipped],
        }

    def restore(self, saved: Any, unpacker: Unpacker, watermark: int) -> None:
        self.scope.watermark, self.scope.known_from = watermark, saved["known_from"]
        for watch, entries in zip(self.parts.watches, saved["watches"], strict=True):
            watch.buffer.add(unpacker.entries(entries))
        self.judge.restore(saved["choices"], unpacker)
        if self.thinner is not None and saved["policies"]:
            self.thinner.restore(saved["policies"], unpacker)
        order = tuple(saved["plan"])
        self.search = self._search(order, [unpacker.entries(entries) for entries in saved["events"]])
        self.scope.unknown, self.scope.skipped = saved["counts"]
