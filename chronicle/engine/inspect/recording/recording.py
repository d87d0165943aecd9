"""Records the events that one chronicle, or one block of a state, could have used."""

from functools import cached_property

from chronicle.compiler import model as m
from chronicle.engine.evaluation.watch import Watch
from chronicle.engine.inspect.intakes import copy_feeds, passive_intake, release
from chronicle.engine.inspect.recording.used_up import UsedUp
from chronicle.engine.inspect.values import Values
from chronicle.engine.matching.assembly import Assembly, Parts
from chronicle.engine.matching.buffer import Buffer, Entry, put_in_order
from chronicle.engine.matching.matcher import Matcher
from chronicle.engine.matching.scope import Scope
from chronicle.engine.results.recognition import Recognition, Result, precedence
from chronicle.engine.routing.intake import Context
from chronicle.engine.routing.subscription import Subscription
from chronicle.events.time import FOREVER, INFINITY

# How many events of one type are kept whether they match or not. They only serve to point out near matches.
_MOST_UNMATCHED = 1_000_000

Origin = tuple[str | None, bool, m.Attribute | m.Schedule | None]


class EntryLog:
    """The entries of one pattern. Once all have come, they can be looked up by any of their values."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self._indexes: dict[tuple[int, ...], Buffer] = {}

    def by(self, positions: tuple[int, ...]) -> Buffer:
        if positions not in self._indexes:
            self._indexes[positions] = Buffer(INFINITY, list(positions))
            self._indexes[positions].add(self.entries)
        return self._indexes[positions]


class Recording:
    """`written` is the chronicle or block as compiled, and `body` its stand-in that the engine ran."""

    def __init__(
        self, written: m.Chronicle, body: m.Chronicle, context: Context, where: Values, known_from: int | None
    ) -> None:
        self.written = written
        self.body = body
        self.where = where
        self.context = context
        self.intake = passive_intake(context)
        self.parts = Parts(body, self.intake)
        self.scope = self.parts.scope
        self.scope.known_from = known_from
        self.solver = self.parts.solver()
        self.logs = [EntryLog() for _ in body.events]
        # The engine's recognitions of `body`.
        self.kept: list[Recognition] = []
        # A choice can be examined only if its events lie between these times.
        self.since, self.until = -FOREVER, FOREVER
        loose = Assembly(self.intake, Scope(0, 0))
        origins = dict.fromkeys(_origin(side) for pattern in body.patterns() for side in pattern.sides)
        self._catchalls = {origin: loose.subscription(_anything(origin, body)) for origin in origins}
        self._heard: dict[Origin, list[Entry]] = {origin: [] for origin in origins}

    def resume(self, matcher: Matcher) -> None:
        """Start from what the engine's own parts hold, once they are restored from a snapshot."""
        self.scope.known_from = matcher.scope.known_from
        copy_feeds(matcher.intake, self.intake)
        for subscription, entries in zip(self.parts.events, matcher.search.entries(), strict=True):
            subscription.fresh.extend(entries)
        for watch, theirs in zip(self.parts.watches, matcher.parts.watches, strict=True):
            watch.subscription.fresh.extend(theirs.buffer.entries())

    def take(self, results: list[Result], watermark: int, wanted: bool) -> None:
        """Collect what the last push brought; or, if it is not `wanted`, let it go."""
        release(self.intake, watermark)
        if not wanted:
            for subscription in [*self.parts.subscriptions, *self._catchalls.values()]:
                subscription.drain()
            return
        self.kept += self._own(results)
        for event, subscription, log in zip(self.body.events, self.parts.events, self.logs, strict=True):
            log.entries += self._narrowed(
                subscription, event.pattern.variables if event.anchor is None else event.pattern.keys
            )
        for watch in self.parts.watches:
            watch.subscription.fresh.extend(
                self._narrowed(watch.subscription, watch.subscription.pattern.keys)
            )
            watch.absorb()
        for origin, subscription in self._catchalls.items():
            heard = self._heard[origin]
            heard += subscription.drain()
            if len(heard) > _MOST_UNMATCHED:
                del heard[: len(heard) // 2]

    def _own(self, results: list[Result]) -> list[Recognition]:
        """The recognitions of this body. Those of other keys are kept only if a policy could need them."""
        body = self.body
        own = [
            one
            for one in results
            if one.name == body.name and isinstance(one, Recognition) and one.form.chronicle is body
        ]
        for name in self.where.keys() & body.variables if own and not body.thinned else ():
            slot, value = self.parts.slots[name], self.where[name]
            own = [one for one in own if one.values[slot] == value]
        return own

    def _narrowed(self, subscription: Subscription, keys: list[str]) -> list[Entry]:
        entries = subscription.drain()
        for name in self.where.keys() & keys & {*self.body.variables}:
            at, value = subscription.pattern.variables.index(name), self.where[name]
            entries = [entry for entry in entries if entry.values[at] == value]
        return entries

    def _all_logs(self) -> list[list[Entry]]:
        return [log.entries for log in self.logs] + [watch.buffer.log for watch in self.parts.watches]

    def size(self) -> int:
        return sum(map(len, self._all_logs())) + len(self.kept)

    def middle(self) -> int:
        longest = max(self._all_logs(), key=len)
        return longest[len(longest) // 2].time + 1 if longest else -FOREVER

    def forget(self, before: int) -> None:
        for log in self.logs:
            log.entries = [entry for entry in log.entries if entry.time >= before]
        for watch in self.parts.watches:
            watch.buffer.expire(before + watch.buffer.keep)
        cooldown = self.body.cooldown.duration if self.body.cooldown else 0
        self.kept = [one for one in self.kept if one.instant >= before - cooldown]

    def close(self, watermark: int, since: int, until: int) -> None:
        """Nothing more comes. The recording is complete from `since` up to `until`."""
        self.scope.watermark = watermark
        self.since = since + self.body.horizon if since > -FOREVER else since
        self.until = until - self.body.horizon if until < FOREVER else until
        self.kept.sort(key=lambda one: one.instant)
        for entries in [*(log.entries for log in self.logs), *self._heard.values()]:
            put_in_order(entries)
        for index, neighbour in self.parts.neighbours.items():
            neighbour.buffer = self.logs[index].by(tuple(neighbour.positions))
        if self.body.consume_counted:
            used = [UsedUp(watch, self.parts.time) for watch in self.parts.counted]
            for kept in sorted(self.kept, key=lambda one: (one.instant, precedence(one.entries))):
                for one in used:
                    one.note(kept, self.scope)

    def heard(self, side: m.Selector) -> list[Entry]:
        """Every event that was offered to a side of a pattern, whether it matched or not."""
        return self._heard[_origin(side)]

    @cached_property
    def watches(self) -> dict[m.Pattern, Watch]:
        return {watch.subscription.pattern: watch for watch in self.parts.watches}


def _origin(side: m.Selector) -> Origin:
    return side.type, side.input, side.source


def _anything(origin: Origin, body: m.Chronicle) -> m.Pattern:
    type, input, source = origin
    return m.Pattern(body.place, [m.Selector(type, [], input=input, source=source)], [])
