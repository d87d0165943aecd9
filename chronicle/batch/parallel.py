"""Runs groups of rules that do not read each other in several processes, and merges their results in order.

The events are read and sorted once. The other processes are forked after that, so they share the sorted rows.
Each makes events only of the types that its own rules read. A pack of rules that judge each event alone is not
split, since they share their searches: there the processes take the events in turns.
"""

import multiprocessing
import sys
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import suppress
from operator import attrgetter
from typing import Any, Final, NamedTuple

from chronicle.batch import Run, standing, ties_broken
from chronicle.batch.summary import Summary
from chronicle.compiler import Rules
from chronicle.compiler import model as m
from chronicle.compiler.planning.keyspaces import groups, keyspaces
from chronicle.engine import Result
from chronicle.events.time import FOREVER
from chronicle.readers import Stream

# With fewer events, starting a process costs more than it saves.
FEWEST_EVENTS = 100_000
# No process runs further ahead of the others than by so many results.
_MOST_HELD: Final = 50_000
# What making an event costs, where offering it to a pattern costs 1.
_COST_OF_AN_EVENT: Final = 2
# Shares that each need more than this part of all the work are not worth a process.
_WORTHWHILE: Final = 0.8
_FEWEST_IN_A_PACK: Final = 50
_PIPE_BYTES: Final = 1 << 20
_INSTANT: Final = attrgetter("instant")

type Content = Callable[[Result], Any] | None


class Relayed(NamedTuple):
    """A result that another process has found, as far as printing needs it."""

    name: str
    instant: int
    standing: tuple[Any, ...]
    content: Any

    def record(self) -> Any:
        return self.content


class Share(NamedTuple):
    rules: Rules
    # Which of each batch's events it takes.
    turn: slice = slice(None)


def shares(rules: Rules, stream: Stream, workers: int) -> list[Share]:
    """The work, dealt to about so many processes."""
    if workers < 2 or sys.platform != "linux":
        return [Share(rules)]
    alone = [rule for space in keyspaces(rules.ordered) if space.kind == "stateless" for rule in space.rules]
    if len(alone) < max(_FEWEST_IN_A_PACK, _WORTHWHILE * len(rules.ordered)):
        return [Share(some) for some in _dealt(rules, stream, workers)]
    if stream.count < FEWEST_EVENTS // 10:
        return [Share(rules)]
    pack, others = rules.only(alone), set(rules.ordered).difference(alone)
    return [Share(pack, slice(at, None, workers)) for at in range(workers)] + [
        Share(rules.only(others))
    ] * bool(others)


def _dealt(rules: Rules, stream: Stream, workers: int) -> list[Rules]:
    """By the work that their events will cause."""
    if stream.count < FEWEST_EVENTS:
        return [rules]
    counts = stream.types

    def work(some: list[m.Rule]) -> int:
        types = [
            side.type for rule in some for one in rule.patterns() for side in one.sides if side.hears_input
        ]
        sizes = {type: stream.count if type is None else counts[type] for type in types}
        return sum(map(sizes.__getitem__, types)) + _COST_OF_AN_EVENT * sum(sizes.values())

    dealt: list[list[m.Rule]] = [[] for _ in range(workers)]
    loads = [0] * workers
    for cost, group in sorted(((work(one), one) for one in groups(rules.ordered)), key=lambda pair: -pair[0]):
        lightest = loads.index(min(loads))
        dealt[lightest] += group
        loads[lightest] += cost
    if max(map(work, dealt)) > _WORTHWHILE * work(rules.ordered):
        return [rules]
    # The first share is the caller's own, and it also merges and prints, so it gets the lightest.
    return [rules.only(some) for some in sorted(filter(None, dealt), key=work)]


class ParallelRun:
    """`own` runs in this process. `summarize` says what each run has to tell at its end."""

    def __init__(
        self, own: Run, others: list[Run], summarize: Callable[[Run], Summary], content: Content
    ) -> None:
        """`content` gives what stands for the record of another process's result. With None, only its name counts."""
        import fcntl

        self._own = own
        self._summarize = summarize
        self.summaries: list[Summary] = []
        context = multiprocessing.get_context("fork")
        self._pipes = []
        # A forked process would print again what is still in the buffer.
        sys.stdout.flush()
        for run in others:
            ours, theirs = context.Pipe(duplex=False)
            # With the usual 64 kB, the sender would wait for this process at almost every batch.
            with suppress(OSError):
                fcntl.fcntl(theirs.fileno(), fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
            process = context.Process(target=_relay, args=(run, summarize, content, theirs), daemon=True)
            process.start()
            theirs.close()
            self._pipes.append(ours)

    def in_order(self) -> Iterator[list[Any]]:
        """As `Run.in_order`."""
        # For each other process, the time before which all its results have come.
        frontiers = dict.fromkeys(self._pipes, -FOREVER)
        held: list[Any] = []
        for results, frontier in self._own.with_frontiers():
            held += results
            while pipe := min(frontiers, key=frontiers.__getitem__, default=None):
                must_wait = frontier == FOREVER or len(held) > _MOST_HELD
                if frontiers[pipe] >= frontier or not (must_wait or pipe.poll()):
                    break
                found, frontiers[pipe] = _received(pipe)
                held += found
            held.sort(key=_INSTANT)
            ready = bisect_left(held, min([frontier, *frontiers.values()]), key=_INSTANT)
            yield _ordered(held[:ready])
            del held[:ready]
        lasting: list[Any] = self._own.engine.states()
        self.summaries.append(self._summarize(self._own))
        for pipe in self._pipes:
            states, summary = _received(pipe)
            lasting += states
            self.summaries.append(summary)
        yield _ordered(sorted(lasting, key=_INSTANT))


def _ordered(results: list[Any]) -> list[Any]:
    return ties_broken(results, lambda one: one.standing if isinstance(one, Relayed) else standing(one))


def _received(pipe: Any) -> Any:
    try:
        message = pipe.recv()
    except EOFError:
        raise ChildProcessError("a worker process has died; --workers 1 runs without any") from None
    if isinstance(message, Exception):
        raise message
    return message


def _relay(run: Run, summarize: Callable[[Run], Summary], content: Content, pipe: Any) -> None:
    def relayed(results: list[Result]) -> list[Relayed]:
        if content is None:
            return [Relayed(one.name, one.instant, (), {}) for one in results]
        return [Relayed(one.name, one.instant, standing(one), content(one)) for one in results]

    try:
        for results, frontier in run.with_frontiers():
            pipe.send((relayed(results), frontier))
        pipe.send((relayed([*run.engine.states()]), summarize(run)))
    except KeyboardInterrupt, BrokenPipeError:
        pass
    except Exception as error:
        pipe.send(error)
