"""Connects the patterns of a rule to what they listen to: the router, or an attribute or schedule of its own."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, Final

from chronicle.compiler.model import Attribute, Schedule
from chronicle.compiler.rules import Tables
from chronicle.engine.matching.meter import Budget
from chronicle.engine.matching.scope import OverBudget
from chronicle.engine.persistence.snapshot import Packer, Unpacker, frozen
from chronicle.engine.routing.activity import LONGEST_GAP, Activity
from chronicle.engine.routing.derived import Change, DerivedEvent, Share
from chronicle.engine.routing.lists import combinations, elements
from chronicle.engine.routing.router import EventRouter, FieldReader, Listener, Route, arguments
from chronicle.engine.routing.subscription import Side, Subscription
from chronicle.engine.scheduling.timer_queue import TimerQueue
from chronicle.engine.scheduling.timers import Inbox, Timer
from chronicle.engine.sieve.sieve import Sieve
from chronicle.events.decoder import Decoder
from chronicle.events.event import Event
from chronicle.events.time import FOREVER, LIMIT, format_time
from chronicle.events.values import canonical, printed

# A monthly report that was missed twice leaves a long gap too, and those ticks are wanted.
_TICKS_IN_A_BREAK: Final = 3


class Context:
    """What all the rules of one engine share."""

    def __init__(self, unit: int, decoder: Decoder, tables: Tables, budget: Budget) -> None:
        self.unit = unit
        self.decoder = decoder
        self.tables = tables
        self.budget = budget
        self.router = EventRouter()
        self.sieves: dict[Route, Sieve] = {}
        self.leaders: dict[object, Side] = {}  # by the shape of their pattern
        self.stages = 0  # how many there are so far
        self.ready: list[int] = []  # a heap of the ranks of those that have to run
        self.deadlines: TimerQueue[Timer] = TimerQueue()
        self.tidyings: TimerQueue[Timer] = TimerQueue()
        self.activity = Activity(LONGEST_GAP)


class OrderedFeed(Listener):
    """Makes events in order of time, behind the watermark."""

    def __init__(self) -> None:
        self.route = Route()

    def release(self, watermark: int) -> None:
        raise NotImplementedError

    def due(self) -> int | None:
        raise NotImplementedError

    def save(self, packer: Packer) -> Any:
        raise NotImplementedError

    def restore(self, saved: Any, unpacker: Unpacker) -> None:
        raise NotImplementedError


class AttributeFeed(OrderedFeed):
    """Turns the events that set an attribute into its changes. It waits for the watermark, since a setting
    that is still to come decides whether a later one changes anything.
    """

    def __init__(self, attribute: Attribute, inbox: Inbox) -> None:
        super().__init__()
        self.attribute = attribute
        self.inbox = inbox
        self.identity = (
            None if attribute.identity is None else [FieldReader(field) for field in attribute.identity]
        )
        self.value = FieldReader(attribute.value)
        self.waiting: TimerQueue[Event] = TimerQueue()
        self.values: dict[object, object] = {}
        self.lacking: dict[str, int] = {}
        self.key_position = -1  # which argument is its rule's key

    def hear(self, event: Event) -> None:
        if not self.inbox.closed:
            self.inbox.schedule()
            self.waiting.add(event.time, event)

    def release(self, watermark: int) -> None:
        while self.waiting.has_before(watermark):
            self._set(self.waiting.pop())

    def _arguments(self, event: Event) -> list[object]:
        if self.identity is None:
            return arguments(event) or []
        return [reader.read(event) for reader in self.identity]

    def key_of(self, event: Event) -> object:
        if isinstance(event, Share):
            return event.key
        args = self._arguments(event)
        return canonical(args[self.key_position]) if self.key_position < len(args) else None

    def _set(self, event: Event) -> None:
        args = self._arguments(event)
        if any([isinstance(argument, list) for argument in args]):
            for one in combinations([elements(argument) for argument in args]):
                self._change(event, list(one), True)
        else:
            self._change(event, args, False)

    def _change(self, event: Event, args: list[object], listed: bool) -> None:
        identity = tuple([canonical(argument) for argument in args])
        at = self.key_position
        if isinstance(event, Share) and at >= 0 and identity[at : at + 1] != (event.key,):
            return
        written = self.value.read(event)
        new = canonical(written)
        if new is None or None in identity:
            reader = self.value if new is None or not self.identity else self.identity[identity.index(None)]
            self.lacking[reader.name or "args"] = self.lacking.get(reader.name or "args", 0) + 1
        elif (old := self.values.get(identity)) != new:
            self.values[identity] = new
            change = Change(event, args, printed(old), written)
            change.listed = listed
            self.route.send(change)

    def due(self) -> int | None:
        return self.waiting.first() + 1 if self.waiting.size else None

    def save(self, packer: Packer) -> Any:
        return [[packer.event(event) for _, event in self.waiting.pairs()], list(self.values.items())]

    def restore(self, saved: Any, unpacker: Unpacker) -> None:
        for reference in saved[0]:
            self.hear(unpacker.events[reference])
        self.values.update({frozen(identity): frozen(value) for identity, value in saved[1]})


class TickFeed(OrderedFeed):
    """The events of a `cron` schedule, from the stream's first event on."""

    def __init__(self, schedule: Schedule, context: Context) -> None:
        super().__init__()
        if not schedule.expression.rstrip().endswith(" *"):
            context.decoder.need_year("a schedule by day of the week")
        self.schedule = schedule
        self.context = context
        self.next: int | None = None
        self.following: Iterator[int] | None = None

    def release(self, watermark: int) -> None:
        context = self.context
        if self.next is None and context.activity.earliest < watermark:
            self.start_at(context.activity.earliest)
        limit = context.activity.latest + 1 if watermark >= FOREVER else watermark
        count = 0
        while self.next is not None and self.next < limit:
            if (end := context.activity.end_of_break(self.next)) is not None and self._is_many(
                self.next, end
            ):
                self.start_at(end)
                continue
            if (count := count + 1) > 8 * context.budget.output:
                raise OverBudget("output")
            time, args = self.next, [self.schedule.expression, self.schedule.zone]
            fields = {
                "type": "cron",
                "time": format_time(time, context.unit, context.activity.dated),
                "args": args,
            }
            self.route.send(
                DerivedEvent("cron", time, time, context.activity.dated, fields, (3, time, *args))
            )
            self.next = self._after(time)

    def start_at(self, time: int) -> None:
        self.following = None
        # A calendar also ticks at the start, to say whether it is open then.
        self.next = time if self.schedule.calendar else self._after(time - 1)

    def _is_many(self, first: int, end: int) -> bool:
        """Whether too many ticks lie from the `first` up to the `end` of a break."""
        return next(islice(self.schedule.ticks_after(first), _TICKS_IN_A_BREAK - 1, None), FOREVER) < end

    def _after(self, time: int) -> int:
        if self.following is None:
            self.following = self.schedule.ticks_after(time)
        return FOREVER if time > LIMIT else next(self.following, FOREVER)

    def due(self) -> int | None:
        return -FOREVER if self.next is None else self.next + 1

    def save(self, packer: Packer) -> Any:
        return self.next

    def restore(self, saved: Any, unpacker: Unpacker) -> None:
        self.next = saved


class RuleInputs(Inbox):
    """Each rule has its own feeds, so that its state stands alone when other rules change."""

    def __init__(self, context: Context) -> None:
        super().__init__(context.stages, context.ready)
        context.stages += 1
        self.context = context
        self.sampler = context.router.sampler
        self.by_origin: dict[Attribute | Schedule, OrderedFeed] = {}
        self.feeds: list[OrderedFeed] = []

    def connect(self, subscription: Subscription) -> None:
        router = self.context.router
        for side in subscription.sides:
            type, origin = side.selector.type, side.selector.source
            if isinstance(origin, Attribute) and origin.state:
                side.listen(router.changes.setdefault(origin.type, Route()))
            elif origin is not None:
                feed = self._feed(origin)
                side.listen(feed.route)
                if isinstance(feed, AttributeFeed):
                    feed.key_position = max(feed.key_position, side.key_argument())
            else:
                if side.selector.input:
                    self._listen(side, router.for_input(type))
                if type is not None and side.leader is side:
                    side.listen(router.made.setdefault(type, Route()))

    def _listen(self, side: Side, route: Route) -> None:
        subscription, sieves = side.subscription, self.context.sieves
        if subscription.demands:
            if route not in sieves:
                sieves[route] = Sieve(self.context.decoder)
                route.join(sieves[route])
            side.test_all()
            sieves[route].sides.append(side)
            return
        if subscription.shares:
            side.leader = self.context.leaders.setdefault((subscription.pattern.shape(), side.index), side)
        if side.leader is side:
            side.listen(route)
        else:
            side.leader.peers.append(side)

    def _feed(self, origin: Attribute | Schedule) -> OrderedFeed:
        if origin not in self.by_origin:
            feed = (
                AttributeFeed(origin, self)
                if isinstance(origin, Attribute)
                else TickFeed(origin, self.context)
            )
            if isinstance(origin, Attribute):
                self.context.router.for_input(origin.type).join(feed)
            self.by_origin[origin] = feed
            self.feeds.append(feed)
        return self.by_origin[origin]

    def lacking(self, subscription: Subscription) -> dict[str, int]:
        feeds = [self.by_origin.get(side.source) for side in subscription.pattern.sides if side.source]
        unset = [feed.lacking for feed in feeds if isinstance(feed, AttributeFeed)]
        return {name: count for counts in [*unset, subscription.lacking()] for name, count in counts.items()}
