"""One chronicle at work. It owns the parts below, and passes each push's new entries through them.

subscriptions -> search -> evaluator -> policy filter -> recognitions
(entries)        (choices)  (verdicts)   (cooldown, consume, merge, warmup)
"""

from typing import Any

from chronicle.compiler.model import Chronicle
from chronicle.compiler.planning import order as plan
from chronicle.engine.evaluation.evaluator import Evaluator
from chronicle.engine.evaluation.policies import PolicyFilter
from chronicle.engine.matching.assembly import Parts
from chronicle.engine.matching.buffer import Buffer, Entry
from chronicle.engine.matching.greedy import GreedySearch
from chronicle.engine.matching.planner import Planner
from chronicle.engine.matching.scope import UNLIMITED
from chronicle.engine.matching.search import Search
from chronicle.engine.persistence.snapshot import Packer, Unpacker
from chronicle.engine.results.recognition import Recognition
from chronicle.engine.routing.intake import RuleInputs
from chronicle.events.time import FOREVER


class Matcher:
    def __init__(self, chronicle: Chronicle, intake: RuleInputs) -> None:
        self.chronicle = chronicle
        self.intake = intake
        self.recursive = chronicle.recursive
        self.consumes_counted = chronicle.consume_counted is not None
        # `consume` leaves marks on a step's entries, so then two steps cannot share theirs.
        self.parts = Parts(chronicle, intake, sharing=not chronicle.consume)
        self.scope = self.parts.scope
        self.meter = self.parts.meter
        self.key_slot = self.parts.key_slot
        self.evaluator = Evaluator(self.parts)
        self.policy_filter = PolicyFilter(self.evaluator.form, intake.context) if chronicle.thinned else None
        self.greedy = plan.greedy_orders(chronicle)
        self.planner: Planner | None = None
        self.buffers: list[Buffer] = []
        # No event is in doubt. Only then may a range behind the watermark cut the search short.
        self.certain = False
        # For each event, the entries of keys that are being loaded.
        self.loaded: dict[int, list[Entry]] = {}
        # The keys that it has set aside since the engine last asked, each with the time and the cause.
        self.exceeded: list[tuple[object, int, str]] = []
        self.search = self._search(plan.best_order(chronicle), [[] for _ in chronicle.events])

    def follow(self, plans: plan.Planner | None) -> None:
        """Fix the plan, or with None let the rates choose it. Where policies cut the search, there is only one."""
        fixed = bool(self.greedy) or len(self.chronicle.events) == 1
        self.planner = Planner(self.chronicle, self.parts.checks) if plans is None and not fixed else None
        if plans is not None and not fixed:
            order = tuple(plans(self.chronicle, plan.legal_orders(self.chronicle)))
            self.search = self._search(order, self.search.entries())
            self.intake.schedule()

    def _search(self, order: plan.Order, entries: list[list[Entry]]) -> Search:
        if self.greedy and self.policy_filter is not None:
            search: Search = GreedySearch(self.parts, self.greedy, self.evaluator, self.policy_filter)
        else:
            search = Search(self.parts, order, self.evaluator)
        self.buffers = search.buffers + [watch.buffer for watch in self.parts.watches]
        if any(entries):
            self.search = search
            self._rebuild(entries)
        return search

    def _rebuild(self, entries: list[list[Entry]]) -> None:
        self.scope.creditor = self.meter
        self.search.rebuild(entries)
        self._close_accounts()

    def finish_loading(self) -> None:
        if self.loaded:
            entries = [self.loaded.get(index, []) for index in range(len(self.chronicle.events))]
            self.loaded = {}
            self._rebuild(entries)

    def _close_accounts(self) -> None:
        """End a stretch of metered work, and drop what is left of the keys that it has set aside."""
        self.scope.creditor, self.scope.credit = None, UNLIMITED
        if meter_exceeded := self.meter.exceeded:
            keys = {key for key, _, _ in meter_exceeded}
            self.search.drop_barred()
            self.evaluator.drop(keys)
            if (policies := self.policy_filter) is not None:
                slot = self.key_slot
                policies.queue.remove(
                    [one for one in policies.queue.items() if slot < 0 or one.values[slot] in keys]
                )
            self.exceeded += meter_exceeded
            self.meter.exceeded = []

    def drop_watched(self, key: object) -> None:
        for watch in [watch for watch in self.parts.watches if not watch.buffer.keeps_last]:
            watch.buffer.remove(watch.buffer.of_keys(watch.subscription.pattern.key_position, {key}))

    def set_aside(self, key: object, until: int) -> None:
        """For a cause that the engine knows of, and so it is not among those `exceeded`."""
        self.meter.aside[key] = max(until, self.meter.aside.get(key, until))
        self.meter.exceeded.append((key, until, ""))
        self._close_accounts()
        self.exceeded.pop()

    def run(self, watermark: int) -> list[Recognition]:
        """Take what the subscriptions have collected, and move to the new watermark."""
        scope, evaluator, planner = self.scope, self.evaluator, self.planner
        fresh = [subscription.drain() for subscription in self.parts.events]
        if planner is not None and planner.observe(fresh, scope.work):
            stored = self.search.entries()
            if (order := planner.review(self.search.order, stored, fresh)) != self.search.order:
                self.search = self._search(order, stored)
        if self.meter.aside:
            fresh = [self._unbarred(entries, at) for at, entries in enumerate(fresh)]
        scope.watermark, scope.creditor = watermark, self.meter
        self.search.store(fresh)
        self.absorb()
        if not (self.recursive or self.consumes_counted):
            scope.settled = watermark if self.certain else scope.settled
            # Older choices go first, so that an aggregate's window only has to slide forward.
            evaluator.settle_due(watermark)
        self.search.grow(fresh)
        if evaluator.unlinked:
            evaluator.link_choices()
        if self.recursive:
            self._close_accounts()
            return []
        if self.consumes_counted and self.policy_filter is not None:
            evaluator.settle_in_turn(watermark, self.policy_filter)
        found = self.settle(watermark)
        return found if self.policy_filter is None else self.policy_filter.thin(found, watermark)

    def _unbarred(self, entries: list[Entry], index: int) -> list[Entry]:
        position = self.chronicle.events[index].pattern.key_position
        return [entry for entry in entries if not self.meter.bars(entry, position)]

    def absorb(self) -> None:
        watches = self.parts.watches
        if not self.evaluator.retry_on:
            for watch in watches:
                watch.absorb()
            return
        for watch, fresh in [(watch, watch.absorb()) for watch in watches]:
            self.evaluator.wake(watch, fresh)

    def settle(self, watermark: int) -> list[Recognition]:
        self.scope.creditor = self.meter
        self.evaluator.settle_due(watermark)
        self._close_accounts()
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
        if self.meter.debts or self.meter.aside:
            self.meter.expire(watermark - self.chronicle.settles)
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
        self.scope.creditor = None
        for watch in self.parts.watches:
            watch.buffer.clear()
        self.evaluator = Evaluator(self.parts)
        self.search = self._search(self.search.order, [[] for _ in self.chronicle.events])

    def rewind(self) -> None:
        """Go back to before any watermark. It must hold nothing."""
        self.scope.watermark = self.scope.settled = -FOREVER
        if isinstance(self.search, GreedySearch):
            self.search.searched = -FOREVER - self.search.settles
        self._mark_awaited()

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
            "choices": self.evaluator.pack(self.evaluator.choices(), packer),
            "debts": self.meter.packed(),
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
        self.meter.restore(saved.get("debts", []))
        if self.policy_filter is not None and saved["policies"]:
            self.policy_filter.restore(saved["policies"], unpacker)
        order = tuple(saved["plan"])
        self.search = self._search(order, [unpacker.entries(entries) for entries in saved["events"]])
        self.scope.unknown, self.scope.skipped = saved["counts"]
