"""The time axis of a report: its bins, and round times to mark on it."""

from datetime import timedelta

from chronicle.events.time import DURATIONS, EPOCH, SECOND, format_time

BINS = 450
_MOST_TICKS = 8
_DAY = DURATIONS["d"]
_CLOCK_STEPS = [
    count * DURATIONS[name]
    for name, counts in {
        "s": (1, 2, 5, 15, 30),
        "min": (1, 2, 5, 15, 30),
        "h": (1, 2, 3, 6, 12),
        "d": (1, 2, 7, 14),
    }.items()
    for count in counts
]


class Axis:
    def __init__(self, first: int, last: int, unit: int, dated: bool) -> None:
        self.unit = unit
        self.dated = dated
        # The width of a bin, in nanoseconds.
        self.width = max(1, -(-(max(last - first, unit) + 1) // (BINS - 2)))
        self.origin = first // self.width  # the first bin, counted from time 0

    def bin(self, time: int) -> int:
        return max(0, min(BINS - 1, time // self.width - self.origin))

    def position(self, time: int) -> float:
        """The place of a time on the axis, in bins."""
        return max(0.0, min(float(BINS), (time - self.origin * self.width) / self.width))

    def formatted(self, time: int) -> str:
        return str(format_time(time, self.unit, self.dated))

    def about(self, bin: int) -> str:
        """The middle of a bin, no finer than the bin is wide."""
        grain = 10 ** (len(str(self.width)) - 1)
        return self.formatted(
            ((self.origin + bin) * self.width + self.width // 2 + grain // 2) // grain * grain
        )

    def ticks(self) -> list[tuple[float, str]]:
        first, span = self.origin * self.width, BINS * self.width
        step = self._step(-(-span // _MOST_TICKS))
        times = range(-(-first // step) * step, first + span + 1, step)
        return [(self.position(time), self._label(time, step, time == times[0])) for time in times]

    def _step(self, least: int) -> int:
        if self.dated and SECOND <= least <= _CLOCK_STEPS[-1]:
            return next(step for step in _CLOCK_STEPS if step >= least)
        base = _DAY if self.dated and least > _DAY else 1
        power: int = 10 ** (len(str(least // base)) - 1)
        return next(base * power * factor for factor in (1, 2, 5, 10) if base * power * factor >= least)

    def _label(self, time: int, step: int, first: bool) -> str:
        if not self.dated:
            return self.formatted(time)
        moment = EPOCH + timedelta(seconds=time // SECOND)
        if step >= _DAY:
            return f"{moment:%Y-%m-%d}"
        clock = self.formatted(time)[11:-1] if step < 60 * SECOND else f"{moment:%H:%M}"
        return f"{moment:%b %d} {clock}" if first or time % _DAY == 0 else clock
