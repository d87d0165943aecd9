"""Decides complete choices of events, as soon as nothing still to come could change the verdict.

The search hands over a choice as soon as it has all its events. If the choice reads no range, or the watermark
has passed them all, it is decided at once. Otherwise it waits in a timer queue until the watermark gets there.

Two choices can use the same events in different roles. They are one recognition if they give the same arguments
and time. We link such choices, decide them together, and always report the first in rule order. So the output
does not depend on the order of arrival.

A choice with a movable time point may have to be tried several times: its verdict can come early, when an event
supplies what was missing, or at its deadline. `choices.py` has what is remembered between those attempts.
"""

from typing import Any, Final

from chronicle.compiler.model import names
from chronicle.engine.evaluation.checks import Check, Count
from chronicle.engine.evaluation.choices import (
    Choice,
    ChoiceProgress,
    distinct,
    event_key,
    linked,
    pack_recognition,
    rivals,
    unpack_recognition,
)
from chronicle.engine.evaluation.holds import Hold
from chronicle.engine.evaluation.movable import Solver
from chronicle.engine.evaluation.policies import PolicyFilter
from chronicle.engine.evaluation.watch import Watch
from chronicle.engine.matching.assembly import Parts
from chronicle.engine.matching.buffer import Entry, key_at
from chronicle.engine.matching.meter import INSTANCES, KeyOverBudget
from chronicle.engine.matching.search import ChoiceSink
from chronicle.engine.persistence.snapshot import Packer, Unpacker, thawed_values
from chronicle.engine.results.form import ResultTemplate
from chronicle.engine.results.recognition import Recognition, precedence
from chronicle.engine.scheduling.timer_queue import TimerQueue

_SHOWN: Final = 20  # of the events that were counted


class Evaluator(ChoiceSink):
    """Recognitions collect in `found`."""

    def __init__(self, parts: Parts) -> None:
        chronicle = parts.chronicle
        self.parts = parts
        self.scope = parts.scope
        self.form = ResultTemplate(parts)
        self.checks: list[Check] = [*parts.neighbours.values()]
        self.checks += [check for test, check in parts.checks.items() if test.waits]
        # The counts that can be tried at any time, since they need no variable that another check binds.
        bound = {name for test in chronicle.tests if test.waits for name in test.binds}
        self.plain_counts: list[Check] = [
            check
            for test, check in parts.checks.items()
            if isinstance(check, Count) and not bound and not check.watch.conditions
        ]
        self.solver = parts.solver()
        # Of the choices that are one recognition, give only the first. Uncertain events need them all.
        self.merges = True
        self.ambiguous = chronicle.ambiguous
        self.settles = chronicle.settles
        # The slots of the variables that a `hold` binds. Each of their values is tried in turn.
        self.branches = [check.slot for check in self.checks if isinstance(check, Hold) and check.slot >= 0]
        # A block that reads its own state is decided when that state has got to the block's time.
        # With `consume counted`, a choice is decided when all earlier ones have used up their events.
        in_turn = chronicle.recursive or chronicle.consume_counted is not None
        reads = [(parts.time, chronicle.settles + 1)] if in_turn else parts.reads
        self.read_time_points = [time_point for time_point, _ in reads]
        self.read_lags = [lag for _, lag in reads]
        self.at_once = not (self.ambiguous or self.branches or self.solver or in_turn)
        self.counted = parts.counted if chronicle.kind == "chronicle" else []
        self.timers: TimerQueue[Choice] = TimerQueue()
        # The choices of this push that may share their events with others, and are not linked yet.
        self.unlinked: list[Choice] = []
        # By watch and key: the choices that one more such event could satisfy before their deadline.
        self.retry_on: dict[object, dict[Choice, None]] = {}
        self.found: list[Recognition] = []
        self.meter = parts.meter
        # Where the key is an argument, choices of different keys are different recognitions.
        self.head_key_slot = parts.key_slot if chronicle.key in names(chronicle.head) else -1
        # Whether the choice at hand counts against the budget.
        self.surplus = False
        # For the attempt under way at a choice with movable points: when to try again, what is known of
        # its linked choices, and which of them this is.
        self.retry: int | None = None
        self.progress = ChoiceProgress()
        self.place = 0

    def due(self) -> int:
        """The watermark at which the choice in the scope can be decided."""
        due = self.scope.watermark
        for index in range(len(self.read_time_points)):
            time = self.read_time_points[index].at(self.scope) + self.read_lags[index]
            due = max(due, time) if index else time
        return due

    def complete(self) -> None:
        scope = self.scope
        self.surplus = scope.count_choice()
        if self.surplus:
            self.meter.charge(scope, INSTANCES, 1)
        due = self.due()
        ambiguous = self.ambiguous
        for entry in scope.entries:
            ambiguous = ambiguous or entry.variant > 0
        if self.at_once and not ambiguous and due <= scope.watermark:
            self.examine(0)
            return
        choice = Choice(scope.entries, scope.values, due)
        choice.surplus = self.surplus
        if ambiguous:
            scope.spend(10)
            self.unlinked.append(choice)
        else:
            self.timers.add(due, choice)

    def link_choices(self) -> None:
        """Link the choices that take the same events. The same batch completed them all."""
        groups: dict[object, list[Choice]] = {}
        for choice in self.unlinked:
            time = 0
            # Choices that give different times are different recognitions, and need not wait for each other.
            if self.read_time_points and self.solver is None:
                self.load(choice)
                time = self.parts.time.at(self.scope)
            events = frozenset([event_key(entry) for entry in choice.entries])
            groups.setdefault((events, time, _key(choice, self.head_key_slot)), []).append(choice)
        self.unlinked = []
        for group in groups.values():
            first = linked(group)
            if len(group) > 1:
                first.due = (min if self.solver else max)([choice.due for choice in group])
            self.timers.add(first.due, first)

    def load(self, choice: Choice) -> None:
        self.scope.entries = list(choice.entries)
        self.scope.values = list(choice.values)
        self.surplus = choice.surplus

    def settle_due(self, watermark: int) -> None:
        while self.timers.has_before(watermark + 1):
            choice = self.timers.pop()
            if choice.open:
                self._settle(choice)

    def settle_in_turn(self, watermark: int, policies: PolicyFilter) -> None:
        """For `consume counted`: in the policies' order, each that is kept takes away the events that it counted."""
        scope = self.scope
        while self.timers.has_before(watermark + 1):
            due, tied = self.timers.first(), []
            while self.timers.has_before(due + 1):
                tied.append(self.timers.pop())
            tied = [choice for choice in tied if choice.open]
            if self.solver is None:  # each of the linked choices has a turn of its own
                tied = [rival for choice in tied for rival in rivals(choice)]
                for choice in tied:
                    choice.rival = None
            if len(tied) > 1:
                tied.sort(key=_precedence)
            seen: set[object] = set()
            for choice in tied:
                self._settle(choice)
                found, self.found = self.found, []
                for one in found:
                    if len(tied) > 1:
                        twin = frozenset([event_key(entry) for entry in one.entries]), one.key(), one.instant
                        if twin in seen:
                            continue
                        seen.add(twin)
                    if policies.admits(one):
                        policies.keep(one)
                        scope.entries, scope.values = one.entries.copy(), one.values.copy()
                        for watch in self.counted:
                            watch.use_up(scope)

    def wake(self, watch: Watch, fresh: list[Entry]) -> None:
        """New events have come for a watch. Try again the choices that had too few of them."""
        keys = {(watch, entry.key(watch.key_positions)) for entry in fresh}
        for choice in {choice: None for key in keys for choice in self.retry_on.get(key, {})}:
            self._settle(choice)

    def _settle(self, choice: Choice) -> None:
        time = choice.entries[0].time
        if self.meter.exceeded and self.meter.bars_key(_key(choice, self.meter.key_slot), time):
            choice.open = False
            return
        self.scope.begin(time)
        try:
            self._decide(choice)
        except KeyOverBudget:
            self.retry = None

    def _decide(self, choice: Choice) -> None:
        before = len(self.found)
        if self.solver is not None:
            self._advance(choice, before)
        else:
            choice.open = False
            rival: Choice | None = choice
            while rival is not None:
                self.load(rival)
                self.examine(0)
                rival = rival.rival
        if len(self.found) > before + 1 and self.merges:
            self.found[before:] = distinct(self.found[before:])

    def _advance(self, choice: Choice, before: int) -> None:
        """With movable points, a verdict may have to be sought again: at a later watermark, or on a new event."""
        watermark = self.scope.watermark
        self.progress = progress = choice.progress = choice.progress or ChoiceProgress()
        self._stop_awaiting(choice, progress)
        retries = []
        for place, rival in enumerate(rivals(choice)):
            if place not in progress.closed and (retry := self._attempt(rival, place)) is not None:
                retries.append(retry)
        held = progress.held + self.found[before:]
        progress.held = [one for one in held if retries and one.instant + self.settles >= watermark]
        self.found[before:] = [one for one in held if not retries or one.instant + self.settles < watermark]
        progress.awaited = list(set(progress.awaited))
        for watch_key in progress.awaited:
            self.retry_on.setdefault(watch_key, {})[choice] = None
        choice.open = bool(retries)
        due = min(retries + [one.instant + self.settles + 1 for one in progress.held], default=choice.due)
        if due != choice.due:
            choice.due = due
            self.timers.add(due, choice)

    def _attempt(self, rival: Choice, place: int) -> int | None:
        """The watermark at which to try it again, if it is still undecided."""
        self.load(rival)
        if (due := self.due()) > self.scope.watermark:
            return due
        self.place = place
        self.examine(0)
        retry, self.retry = self.retry, None
        if retry is None:
            self.progress.closed.append(place)
        return retry

    def _stop_awaiting(self, choice: Choice, progress: ChoiceProgress) -> None:
        for watch_key in progress.awaited:
            awaiting = self.retry_on.get(watch_key, {})
            awaiting.pop(choice, None)
            if not awaiting:
                self.retry_on.pop(watch_key, None)
        progress.awaited = []

    def examine(self, first: int) -> None:
        """Try the checks from `first` on. A `hold` that binds its value may leave several ways to go on."""
        scope = self.scope
        for index in range(first, len(self.checks)):
            check = self.checks[index]
            if isinstance(check, Hold) and check.slot >= 0:
                for value in check.values(scope):
                    scope.values[check.slot] = value
                    self.examine(index + 1)
                return
            if not check.passes(scope):
                return
        if self.solver is None or self._solved(self.solver):
            self._recognize()

    def _solved(self, solver: Solver) -> bool:
        scope, progress = self.scope, self.progress
        branch = (self.place, key_at(scope.values, self.branches))
        if branch in progress.closed or not solver.solve(scope):
            return False
        if solver.due > scope.watermark:
            self.retry = solver.due if self.retry is None else min(self.retry, solver.due)
            progress.awaited += [(watch, watch.key(scope)) for watch in solver.awaited]
            return False
        progress.closed.append(branch)
        return True

    def _recognize(self) -> None:
        scope, parts = self.scope, self.parts
        if self.surplus:
            self.meter.charge_output(scope)
        entries, values = scope.entries.copy(), scope.values.copy()
        recognition = Recognition(
            self.form, entries, values, parts.time.at(scope), parts.start.at(scope), parts.end.at(scope)
        )
        if self.counted:
            recognition.tallies = [
                (watch.locate(scope), watch.found[max(watch.first, watch.last - _SHOWN) : watch.last])
                for watch in self.counted
            ]
        if parts.emit_time_points:
            recognition.emit_times = [time_point.at(scope) for time_point in parts.emit_time_points]
        self.found.append(recognition)

    def choices(self) -> list[Choice]:
        """Those that are still undecided."""
        queued = [choice for choice in self.timers.items() if choice.open]
        # Only one with movable points can be queued twice.
        return queued if self.solver is None else list({choice: None for choice in queued})

    def of_keys(self, slot: int, keys: set[object]) -> list[Choice]:
        return list({one: None for one in self.timers.items() if one.open and _key(one, slot) in keys})

    def remove(self, choices: list[Choice]) -> None:
        self.timers.remove(choices)
        for choice in choices:
            choice.open = False
            if choice.progress is not None:
                self._stop_awaiting(choice, choice.progress)

    def clear(self) -> None:
        self.timers, self.retry_on = TimerQueue(), {}

    def drop(self, keys: set[object]) -> None:
        """Give up all that it has for these keys, decided or not."""
        slot = self.meter.key_slot
        self.remove(self.of_keys(slot, keys))
        self.unlinked = [one for one in self.unlinked if _key(one, slot) not in keys]
        self.found = [one for one in self.found if slot >= 0 and one.values[slot] not in keys]

    def pack(self, choices: list[Choice], packer: Packer) -> list[Any]:
        saved = []
        for choice in choices:
            progress = choice.progress or ChoiceProgress()
            group = [[packer.entries(list(one.entries)), one.values] for one in rivals(choice)]
            saved.append(
                [choice.due, group, progress.closed, [pack_recognition(one, packer) for one in progress.held]]
            )
        return saved

    def restore(self, saved: Any, unpacker: Unpacker) -> None:
        for due, group, closed, held in saved:
            # Which events a choice with movable points waits for is not stored. Trying it at once finds them again.
            due = due if self.solver is None else self.scope.watermark
            choice = linked(
                [Choice(unpacker.entries(one), thawed_values(values), due) for one, values in group]
            )
            if closed:
                choice.progress = progress = ChoiceProgress()
                progress.closed = thawed_values(closed)
                progress.held = [unpack_recognition(one, self.form, unpacker) for one in held]
            self.timers.add(due, choice)


def _precedence(choice: Choice) -> tuple[Any, ...]:
    return min([precedence(list(one.entries)) for one in rivals(choice)])


def _key(choice: Choice, slot: int) -> object:
    return None if slot < 0 else choice.values[slot]
