"""What each rule of a run costs."""

import time
from collections import Counter
from collections.abc import Iterator

from chronicle.engine import Engine, Result, Stopwatch
from chronicle.events.event import Batch
from chronicle.runtime.memory import MEGABYTE, Scales

_MOST_SHOWN = 20


class Profile:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._scales = Scales()
        self._stopwatch = engine.stopwatch = Stopwatch(time.perf_counter_ns)
        self._began = time.perf_counter_ns()
        self._peaks: Counter[str] = Counter()
        self._results: Counter[str] = Counter()
        self._next_weighing = 0

    def sampled(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self._scales.note(batch.events)
            yield batch

    def note(self, results: list[Result]) -> None:
        self._results.update(result.name for result in results)
        # Weighing visits every rule, so it gets no more than a tenth of the time.
        if (now := time.perf_counter_ns()) >= self._next_weighing:
            self._peaks |= Counter(self._engine.sizes())
            self._next_weighing = now + 10 * (time.perf_counter_ns() - now)

    def lines(self) -> Iterator[str]:
        """The rules that took most time, and those that held most."""
        whole, spent = time.perf_counter_ns() - self._began, Counter(self._stopwatch.spent)
        results = self._results + Counter(interval.name for interval in self._engine.states())
        costly = [
            name for name, _ in spent.most_common(_MOST_SHOWN) + self._peaks.most_common(_MOST_SHOWN // 4)
        ]
        shown = [name for name in dict.fromkeys(costly) if spent[name] * 1000 >= whole or self._peaks[name]]
        rows = [(name, spent[name], f"{self._megabytes(name):.1f}", f"{results[name]:,}") for name in shown]
        if others := len(spent.keys() - set(shown)):
            rows.append((f"({others:,} other rules)", spent.total() - sum(row[1] for row in rows), "", ""))
        rows.append(("(shared: parsing, searching fields, printing)", max(0, whole - spent.total()), "", ""))
        width = max(len(row[0]) for row in rows)
        yield f"{'rule':{width}}  seconds  share  peak MB  results"
        for name, time_spent, megabytes, count in rows:
            times = f"{time_spent / 1e9:7.3f}  {time_spent / whole:5.0%}"
            yield f"{name:{width}}  {times}  {megabytes:>7}  {count:>7}".rstrip()

    def _megabytes(self, name: str) -> float:
        return self._scales.weigh(self._peaks[name]) / MEGABYTE
