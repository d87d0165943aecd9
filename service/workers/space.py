"""One keyspace at work in a worker: the keys that are in memory, and how others get there."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import batched
from typing import Final

from chronicle import Rules
from chronicle.compiler.planning.keyspaces import KeyFields
from chronicle.engine import KeyReader, Result, merged
from chronicle.events.event import Event, is_wanted
from chronicle.events.time import FOREVER
from chronicle.events.watermarks import Watermarks

from ..store.checkpoints import Checkpoint
from ..store.output import Finding
from ..store.spaces import SpacePlan
from . import replay
from .host import Host
from .keys import WHOLE, key_of, lines_of, owner_of, text_of, texts_of
from .replay import Replay
from .revision import Outcome, Revision
from .runner import Runner, lane_of, rules_of
from .timeline import Timeline

# Keys are loaded, and woken, this many at a time.
KEYS_AT_ONCE: Final = 2000


class Space:
    def __init__(self, host: Host, plan: SpacePlan) -> None:
        self.host = host
        self.plan = plan
        self.is_keyed = plan.kind == "keyed"
        self._types = None if plan.types is None else frozenset(plan.types)
        fields: KeyFields = {}
        for one in plan.fields:
            fields[one.type] = fields.get(one.type, frozenset()) | {one.field}
        self._own_keys = KeyReader(fields, host.partition, host.partitions)
        self._any_keys = KeyReader(fields)
        # The keys in memory. Each has its count for the next base; see `replay.py`.
        self.hot: dict[object, int] = {}
        self.live: Runner | None = None
        # How many events it has taken, and replayed to load keys, since the keys last left memory.
        self.pushed = self.replayed = 0
        # How many revisions are under way.
        self.revisions = 0
        self._spare: list[Runner] = []
        # For each lane, a time before which no cold key is due.
        self._quiet_until: dict[int, int] = {}
        self._stopped_at: Watermarks | None = None

    @cached_property
    def rules(self) -> Rules:
        """Those that are installed."""
        return rules_of(self.host, self.plan, False)

    @cached_property
    def all_rules(self) -> Rules:
        """With those that are retired, and whose results can still be revised."""
        return rules_of(self.host, self.plan, True) if self.plan.retired else self.rules

    @cached_property
    def _lanes(self) -> dict[int, frozenset[str] | None]:
        return {lane_of(types): types for types in self.rules.awaited.values()} if self.is_keyed else {}

    @property
    def is_tangled(self) -> bool:
        """Whether a list has tied keys together, so that they must become one."""
        return self.plan.coupled and (self._own_keys.met_list or self._any_keys.met_list)

    def owns(self, key: object) -> bool:
        return owner_of(self.plan, key, self.host.partitions) == self.host.partition

    def by_key(self, events: list[Event]) -> dict[object, list[Event]]:
        if self.is_keyed:
            return self._own_keys.by_key(events)
        if not (events and self.owns(None)):
            return {}
        types = self._types
        own = events if types is None else [event for event in events if is_wanted(event.type, types)]
        return {None: own} if own else {}

    def change_plan(self, plan: SpacePlan) -> None:
        """Some of its rules have been retired, or a rewind has moved its start."""
        if plan.retired != self.plan.retired:
            if "rules" in vars(self):
                self.rules = self.rules.only(
                    rule for rule in self.rules.ordered if rule.fingerprint in plan.live
                )
            for name in ("all_rules", "_lanes"):
                vars(self).pop(name, None)
            self._spare = []
        self.plan = plan
        if not plan.live:
            self.hot, self.live = {}, None
        for runner in filter(None, [self.live, *self._spare]):
            runner.plan = plan
        if self.live is not None:
            self.live.engine.stop(plan.keys.keys() - {rule.fingerprint for rule in self.rules.ordered})

    def mark_stale(self, events: list[Event]) -> None:
        """These are late, or were retracted."""
        timeline = Timeline(self.host.checkpoints, self.host.now)
        marks = {
            text_of(key): timeline.points[min(timeline.last, *map(timeline.first_with, own))].position
            for key, own in self.by_key(events).items()
        }
        if marks:
            self.host.store.mark_stale(self.plan.id, marks)

    def push(self, events: list[Event], watermarks: Watermarks) -> Iterator[Finding]:
        """Take events that are on time, and move the watermarks. `host.now` must still be from before both."""
        if self.plan.live and (self.is_keyed or self.owns(None)):
            by_key = self.by_key(events)
            yield from self._push(by_key, len(events), self.host.now, watermarks)

    @property
    def has_stopped(self) -> bool:
        return self._stopped_at is not None

    def go_on(self) -> Iterator[Finding]:
        """A far watermark can wake more keys than fit in memory. Then `push` stops short, and this does the rest."""
        while (reached := self._stopped_at) is not None:
            self.evict()
            now = self.host.now
            yield from self._push({}, 0, Checkpoint(now.position, reached, now.next_seq), now.watermarks)

    def _push(
        self, by_key: dict[object, list[Event]], logged: int, now: Checkpoint, watermarks: Watermarks
    ) -> Iterator[Finding]:
        woken, reached = self._woken(now.watermarks, watermarks)
        self._stopped_at = None if reached is watermarks else reached
        live, hot = self.load([*woken.union(set(by_key).difference(self.hot))], now), self.hot
        if self.is_keyed:
            for key, own in by_key.items():
                hot[key] += len(own)
        else:
            # Its replay would have to read all of the log.
            hot[None] += logged
        events = merged(by_key)
        self.pushed += len(events)
        return self._findings(live.push(events, reached))

    def _findings(self, results: list[Result]) -> Iterator[Finding]:
        host, plan, live = self.host, self.plan, self.live
        assert live is not None
        if aside := live.take_set_aside(host.now.position):
            host.store.add_aside(aside)
        for result in results:
            fingerprint = live.rule_of(result).fingerprint
            if fingerprint in plan.public and fingerprint not in plan.retired:
                yield host.finding(result, host.now.position, plan.id, text_of(live.key_of(result)))

    def _woken(self, old: Watermarks, new: Watermarks) -> tuple[set[object], Watermarks]:
        """The cold keys that are due on the way to the `new` watermarks, and how far that list is complete."""
        timers: dict[int, list[tuple[int, str]]] = {}
        for lane, types in self._lanes.items():
            if self._quiet_until.get(lane, -FOREVER) <= new.of_all(types):
                timers[lane] = self.host.store.timers(
                    self.plan.id, lane, old.of_all(types), new.of_all(types)
                )
        ends = [
            some[-1][0]
            for lane, some in timers.items()
            if len(some) > KEYS_AT_ONCE and some[-1][0] < new.of_all(self._lanes[lane])
        ]
        if ends:
            new = new.lowered_to(Watermarks.at(min(ends))).raised_to(old)
        woken = set()
        for lane, some in timers.items():
            reached = new.of_all(self._lanes[lane])
            woken.update([key_of(key) for due, key in some if due <= reached])
            beyond = reached + 1 if len(some) > KEYS_AT_ONCE else FOREVER
            self._quiet_until[lane] = next((due for due, _ in some if due > reached), beyond)
        return {key for key in woken if key not in self.hot and self.owns(key)}, new

    def due_next(self) -> Iterator[list[str]]:
        """For each lane, the cold keys with the earliest timers."""
        for lane, types in self._lanes.items():
            now = self.host.now.watermarks.of_all(types)
            yield [key for _, key in self.host.store.timers(self.plan.id, lane, now, FOREVER)]

    def load(self, keys: list[object], now: Checkpoint, *, may_write: bool = True) -> Runner:
        """Bring cold keys into memory. A keyspace that is one key always has it there."""
        if self.live is None and self.is_keyed:
            self.live = Runner(self.host, self.plan, self.rules)
            self.live.push([], now.watermarks)
        elif self.live is None:
            keys = [None]
        for some in batched(keys, KEYS_AT_ONCE, strict=False):
            self.hot.update(dict.fromkeys(some, 0))
            if known := self._known(some):
                with self.replayed_to(now, known, stores_bases=may_write and not self.revisions) as done:
                    self._adopt(done, None)
                    self.replayed += done.events
        assert self.live is not None
        return self.live

    def _known(self, keys: tuple[object, ...]) -> list[str]:
        """Those that have a past. Most keys that are not in memory are new."""
        if not self.is_keyed:
            return [WHOLE]
        host, fields, texts = self.host, self.plan.field_numbers, texts_of(keys)
        known = set(host.store.known(self.plan.id, fields, texts))
        recent = [
            one.events[field] for one in (host.filing, host.tail) for field in fields if field in one.events
        ]
        known.update(texts_of({key for some in recent for key in keys if key in some}))
        return list(known)

    def replay(
        self, last: Checkpoint, keys: list[str], *, stores_bases: bool = False, with_retired: bool = False
    ) -> Replay:
        done = Replay(
            self._scratch(with_retired), self._any_keys, dict.fromkeys(keys, last.position + 1), stores_bases
        )
        done.advance(last)
        return done

    @contextmanager
    def replayed_to(self, last: Checkpoint, keys: list[str], **options: bool) -> Iterator[Replay]:
        """The same, and its engine is used again afterwards."""
        done = self.replay(last, keys, **options)
        yield done
        self._recycle(done.runner)

    def _scratch(self, with_retired: bool) -> Runner:
        rules = self.all_rules if with_retired else self.rules
        spare = next((one for one in self._spare if one.rules is rules), None)
        if spare is None:
            return Runner(self.host, self.plan, rules)
        self._spare.remove(spare)
        return spare

    def _recycle(self, runner: Runner) -> None:
        if self.is_keyed and not runner.engine.suspended:
            runner.clear()
            runner.engine.rewind()
            self._spare = [runner, *self._spare[:1]]

    def _adopt(self, done: Replay, keys: set[object] | None) -> None:
        """Make the replay's state of some keys, or of all its keys, the live one."""
        if self.live is None or self.live.state is None or done.runner.state is None:
            self.live = done.runner
            self.change_plan(self.plan)
        else:
            if keys is not None:
                self.live.state.forget(keys)
            self.live.state.take(done.runner.state, keys)
            self.live.scales.events += done.runner.scales.events
        self.hot.update({key: done.unsaved[key] for key in (done.texts if keys is None else keys)})

    def revision(self, stale: dict[str, int]) -> Revision:
        self.revisions += 1
        return Revision(self._scratch(True), self._any_keys, stale)

    def finish(self, revision: Revision, provisional_until: Watermarks) -> Outcome:
        """The revision has reached the end of the log."""
        self.revisions -= 1
        outcome, runner = revision.outcome(), revision.runner
        if self.plan.live and self.is_keyed:
            self._note_timers(runner.leave_timers(list(revision.texts)))
            if hot := revision.texts.keys() & self.hot.keys():
                self._adopt(revision, hot)
        elif self.plan.live:
            self._adopt(revision, None)
        ahead = self.host.now.watermarks.raised_to(provisional_until)
        if outcome.unfound and ahead != self.host.now.watermarks and self.plan.live:
            if not self.is_keyed:
                runner = Runner(self.host, self.plan, runner.rules, [runner.engine.snapshot()])
            coming = set(map(self.host.id_of, runner.push([], ahead)))
            outcome = outcome._replace(
                unfound=[one for one in outcome.unfound if one.id not in coming],
                provisional=[one for one in outcome.unfound if one.id in coming],
            )
        self._recycle(runner)
        return outcome

    def _note_timers(self, firsts: dict[int, int]) -> None:
        for lane in firsts.keys() & self._quiet_until.keys():
            self._quiet_until[lane] = min(self._quiet_until[lane], firsts[lane])

    def evict(self) -> None:
        """Let all keys leave memory. Those that are still in use come back with their next event."""
        if self.live is not None and self.is_keyed and self.hot:
            self._note_timers(self.live.leave_timers(list(self.hot)))
            self.live.clear()
            self.hot = {}
        self.pushed = self.replayed = 0

    def unload(self) -> None:
        """The watermarks are about to go back, which no engine can do."""
        self.evict()
        self.hot, self.live, self._quiet_until = {}, None, {}

    def checkpoint(self, checkpoint: Checkpoint) -> bytes:
        """Store a base for each key that has had many events. Returns the keys in memory, a line each."""
        store, live = self.host.store, self.live
        heavy = {key for key, count in self.hot.items() if count >= replay.EVENTS_BETWEEN_BASES}
        if heavy and live is not None and not self.revisions:
            bases = live.bases(heavy, checkpoint)
            store.add_bases(self.plan.id, [base for _, base in bases.values()])
            self.hot.update({key: -2 * size for key, (size, _) in bases.items()})
        if self.is_keyed and self.plan.live and not self.host.partition:
            for lane, types in self._lanes.items():
                store.remove_timers(self.plan.id, lane, checkpoint.watermarks.of_all(types))
        return lines_of(self.hot)

    def restore(self, recent: set[object]) -> Iterator[None]:
        """Load what was in memory when the last worker stopped, in turns. `recent` keys have had events since."""
        host, plan = self.host, self.plan
        if not (self.is_keyed and plan.live):
            return
        texts = set(host.store.hot_keys(plan.id))
        for lane, types in self._lanes.items():
            after, through = -FOREVER, host.now.watermarks.of_all(types)
            while due := [
                one for one in host.store.timers(plan.id, lane, after, through) if one[0] <= through
            ]:
                texts.update(key for _, key in due)
                after = due[-1][0]
        keys = [key for key in recent.union(map(key_of, texts)) if self.owns(key)]
        for some in batched(keys, KEYS_AT_ONCE, strict=False):
            self.load(list(some), host.now, may_write=False)
            yield

    def settle(self, keys: list[str]) -> None:
        """Give each key a base at the oldest checkpoint, so that the events before it can be purged."""
        oldest, store = self.host.checkpoints[0], self.host.store
        for some in batched(keys, KEYS_AT_ONCE, strict=False):
            with self.replayed_to(oldest, list(some), with_retired=True) as done:
                if behind := {key for key, text in done.texts.items() if done.starts[text] < oldest.position}:
                    store.add_bases(
                        self.plan.id, [base for _, base in done.runner.bases(behind, oldest).values()]
                    )
                    store.remove_older_bases(self.plan.id, list(some), oldest.position)
