"""One chronicle at work. It owns the parts below, and passes each push's new entries through them.

subscriptions -> search -> evaluator -> policy filter -> recognitions
(entries)        (choices)  (verdicts)   (cooldown, consume, merge, warmup)
"""

from typing import Any, Final

from chronicle.compiler.model import Chronicle
from chronicle.compiler.planning import order as plan
from chronicle.engine.evaluation.evaluator import Evaluator
from chronicle.engine.evaluation.policies import PolicyFilter
from chronicle.engine.matching.assembly import Parts
from chronicle.engine.matching.buffer import Buffer, Entry
from chronicle.engine.matching.greedy import GreedySearch
from chronicle.engine.matching.planner import Planner
from chronicle.engine.matching.search import Search
from chronicle.engine.persistence.snapshot import Packer, Unpacker
from chronicle.engine.results.recognition import Recognition
from chronicle.engine.routing.intake import RuleInputs

_WORK_PER_EVENT: Final = 1000
_OUTPUT_PER_EVENT: Final = 8


class Matcher:
    def __init__(self, chronicle: Chronicle, intake: RuleInputs) -> None:
        self.chronicle = chronicle
        self.intake = intake
        self.recursive = chronicle.recursive
        self.work = intake.context.budget.work
        self.output = intake.context.budget.output
        # `consume` leaves marks on a step's entries, so then two steps cannot share theirs.
        self.parts = Parts(chronicle, intake, sharing=not chronicle.consume)
        self.scope = self.parts.scope
        self.evaluator = Evaluator(self.parts)
        self.policy_filter = PolicyFilter(self.evaluator.form, intake.context) if chronicle.thinned else None
        self.greedy = plan.greedy_orders(chronicle)
        self.planner: Planner | None = None
        self.buffers: list[Buffer] = []
        # No event is in doubt. Only then may a range behind the watermark cut the search short.
        self.certain = False
        self.search = self._search(plan.best_order(chronicle), [[] for _ in chronicle.events])

    def follow(self, plans: plan.Planner | None) -> None:
        """Fix the plan, or with None let the rates choose it. Where policies cut the search, there is only one."""
        fixed = bool(self.greedy) or len(self.chronicle.events) == 1
        self.planner = Planner(self.chronicle) if plans is None and not fixed else None
        if plans is not None and not fixed:
            order = tuple(plans(self.chronicle, plan.legal_orders(self.chronicle)))
            self.search = self._search(order, self.search.entries())
            self.intake.schedule()

    def _search(self, order: plan.Order, entries: list[list[Entry]]) -> Search:
        self.scope.credit = self.work + _WORK_PER_EVENT * sum([len(some) for some in entries])
        if self.greedy and self.policy_filter is not None:
            search: Search = GreedySearch(self.parts, self.greedy, self.evaluator, self.policy_filter)
        else:
            search = Search(self.parts, order, self.evaluator)
        search.rebuild(entries)
        self.buffers = search.buffers + [watch.buffer for watch in self.parts.watches]
        return search

    def run(self, watermark: int) -> list[Recognition]:
        """Take what the subscriptions have collected, and move to the new watermark."""
        scope, evaluator, planner = self.scope, self.evaluator, self.planner
        fresh = [subscription.drain() for subscription in self.parts.events]
        if planner is not None and planner.observe(fresh, scope.work):
            stored = self.search.entries()
            if (order := planner.review(self.search.order, stored, fresh)) != self.search.order:
                self.search = self._search(order, stored)
        inputs = evaluator.timers.size
        for entries in fresh:
            inputs += len(entries)
        scope.watermark = watermark
        scope.credit = self.work + _WORK_PER_EVENT * inputs
        evaluator.quota = self.output + _OUTPUT_PER_EVENT * inputs
        self.search.store(fresh)
        self.absorb()
        if not self.recursive:
            scope.settled = watermark if self.certain else scope.settled
            # Older choices go first, so that an aggregate's window only has to slide forward.
            evaluator.settle_due(watermark)
        self.search.grow(fresh)
        if evaluator.unlinked:
            evaluator.link_choices()
        if self.recursive:
            return []
        found = self.settle(watermark)
        return found if self.policy_filter is None else self.policy_filter.thin(found, watermark)

    def absorb(self) -> None:
        watches = self.parts.watches
        if not self.evaluator.retry_on:
            for watch in watches:
                watch.absorb()
            return
        for watch, fresh in [(watch, watch.absorb()) for watch in watches]:
            self.evaluator.wake(watch, fresh)

    def settle(self, watermark: int) -> list[Recognition]:
        self.evaluator.settle_due(watermark)
        if not self.evaluator.found:
            return []
        found, self.evaluator.found = self.evaluator.found, []
        return found

    def expire(self, watermark: int, dues: list[int]) -> None:
        """Drop what no longer matters, and add to `dues` the watermarks at which there is more to do."""
        last: Buffer | None = None
        for buffer in self.buffers:
            if buffer.log:
                buffer.expire(watermark)
            if buffer.log and (last is None or buffer.due() > last.due()):
                last = buffer
        # A rule that gets events drops old entries whenever it runs. This timer is for one that gets no more.
        if last is not None and not self.intake.tidying.armed:
            self.intake.tidying.arm(last.due(), self.intake.context.tidyings)
        self._mark_awaited()
        if self.evaluator.timers.size:
            dues.append(self.evaluator.timers.first())
        if self.policy_filter is not None:
            dues += self.policy_filter.dues()
            if isinstance(self.search, GreedySearch) and (time := self.search.next_time()) is not None:
                dues.append(time + self.search.settles + 1)

    def _mark_awaited(self) -> None:
        """Say for which patterns a new entry could complete something. The others need not make the rule run."""
        steps = self.search.steps
        for step in steps:
            step.subscription.awaited = False
        for depth in range(len(steps)):
            if steps[depth].opens or steps[depth].waiting.log:
                steps[depth].subscription.leader().awaited = True
        for watch in self.parts.watches:
            watch.subscription.awaited = bool(self.evaluator.retry_on)

    def abandon(self) -> None:
        """Let go of every instance."""
        self.evaluator = Evaluator(self.parts)
        self.search = self._search(self.search.order, [[] for _ in self.chronicle.events])

    def instances(self) -> int:
        return (
            self.search.instances()
            + self.evaluator.timers.size
            + (self.policy_filter.queue.size if self.policy_filter else 0)
        )

    def held(self) -> int:
        held = (
            self.instances() + sum([buffer.held() for buffer in self.buffers]) + len(self.evaluator.retry_on)
        )
        if (policy_filter := self.policy_filter) is not None:
            held += (
                len(policy_filter.cooling.until)
                + len(policy_filter.consumed.until)
                + len(policy_filter.undecided())
            )
        return held

    def save(self, packer: Packer) -> Any:
        return {
            "events": [packer.entries(entries) for entries in self.search.entries()],
            "watches": [packer.entries(watch.buffer.entries()) for watch in self.parts.watches],
            "choices": self.evaluator.save(packer),
            "policies": self.policy_filter.save(packer) if self.policy_filter else None,
            "plan": list(self.search.order),
            "known_from": self.scope.known_from,
            "counts": [self.scope.unknown, self.scope.skipped],
        }

    def restore(self, saved: Any, unpacker: Unpacker, watermark: int) -> None:
        self.scope.watermark, self.scope.known_from = watermark, saved["known_from"]
        for watch, entries in zip(self.parts.watches, saved["watches"], strict=True):
            watch.buffer.add(unpacker.entries(entries))
        self.evaluator.restore(saved["choices"], unpacker)
        if self.policy_filter is not None and saved["policies"]:
            self.policy_filter.restore(saved["policies"], unpacker)
        order = tuple(saved["plan"])
        self.search = self._search(order, [unpacker.entries(entries) for entries in saved["events"]])
        self.scope.unknown, self.scope.skipped = saved["counts"]
