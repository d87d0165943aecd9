"""Draws a run on one time axis: a lane for each type of event, each chronicle and each state."""

from collections import Counter
from itertools import accumulate
from xml.etree.ElementTree import Element

from chronicle.engine import Recognition, Result, StateInterval
from chronicle.pictures.axis import BINS
from chronicle.pictures.markup import add, label
from chronicle.pictures.tally import Bins, RunTally

# In pixels: where the lanes start, the width of a bin, and where the lanes end.
_LEFT = 200
_BIN = 2
_RIGHT = _LEFT + BINS * _BIN
_WIDTH = _RIGHT + 80
_LANE = 26
_MOST_TYPES = 24


class Timeline:
    def __init__(self, parent: Element, tally: RunTally) -> None:
        self.svg = add(parent, "svg", role="group", aria_label="Timeline")
        self.grid = add(self.svg, "g", css="grid")
        self.tally = tally
        self.axis = tally.axis
        self.y = 22

    def draw(self, events: dict[str, Bins], states: set[str]) -> None:
        tally = self.tally
        self._heading("Events")
        common = sorted(events, key=lambda type: -events[type].total())
        for type in common[:_MOST_TYPES]:
            self._density(self._lane(type, "event", events[type].total()), events[type])
        if rest := common[_MOST_TYPES:]:
            others: Bins = Counter()
            for type in rest:
                others.update(events[type])
            self._density(self._lane(f"{len(rest):,} other types", "event", others.total()), others)
        for heading, names in (("Recognitions", tally.counts.keys() - states), ("States", states)):
            if names:
                self._heading(heading)
            for name in (name for name in tally.counts if name in names):
                (self._state if name in states else self._chronicle)(name)
        for position, text in self.axis.ticks():
            x = _LEFT + position * _BIN
            add(self.grid, "line", x1=x, x2=x, y1=20, y2=self.y + 4)
            add(self.grid, "text", text, x=x, y=13)
        self.svg.set("viewBox", f"0 0 {_WIDTH} {self.y + 8}")

    def _heading(self, text: str) -> None:
        self.y += 26
        add(self.svg, "text", text, "heading", x=0, y=self.y - 6)

    def _lane(self, name: str, kind: str, count: int) -> Element:
        lane = add(self.svg, "g", css=kind, transform=f"translate(0 {self.y})")
        self.y += _LANE
        label(lane, name, "name", 0, 17, 26)
        add(lane, "line", css="base", x1=_LEFT, x2=_RIGHT, y1=_LANE - 3, y2=_LANE - 3)
        add(lane, "text", f"{count:,}", "count", x=_WIDTH, y=17)
        return lane

    def _density(self, lane: Element, bins: Bins) -> None:
        peak = max(bins.values(), default=1)
        for at, count in sorted(bins.items()):
            height = max(3.0, (_LANE - 8) * count / peak)
            bar = add(lane, "rect", x=_LEFT + at * _BIN, y=_LANE - 3 - height, width=_BIN, height=height)
            add(bar, "title", f"{count:,} at about {self.axis.about(at)}")

    def _x(self, time: int) -> float:
        return _LEFT + self.axis.position(time) * _BIN

    def _chronicle(self, name: str) -> None:
        count, listed = self.tally.counts[name], self.tally.listed[name]
        lane = self._lane(name, "found", count)
        if count > len(listed):
            self._density(lane, self.tally.recognitions[name])
            return
        for one in listed:
            assert isinstance(one, Recognition)
            link, x = add(lane, "a", href=f"#{anchor(one)}"), self._x(one.instant)
            add(link, "title", f"{caption(one)} at {one.time}")
            left = self._x(one.began)
            add(link, "rect", css="span", x=left, y=11, width=max(0.0, x - left), height=4)
            add(link, "path", d=f"M{x:.1f} 6l7 7l-7 7l-7-7z")

    def _state(self, name: str) -> None:
        state = self.tally.states[name]
        if not (state.whole and state.lanes):
            holding = accumulate(state.turns[at] for at in range(BINS))
            self._density(
                self._lane(name, "state", self.tally.counts[name]), +Counter(dict(enumerate(holding)))
            )
            return
        for key, intervals in sorted(state.lanes.items()):
            lane = self._lane(f"{name}[{key}]" if key else name, "state", len(intervals))
            for one in intervals:
                left = self._x(one.began)
                right = _RIGHT if one.ended is None else self._x(one.ended)
                bar = add(
                    lane, "rect", css="interval", x=left, y=5, width=max(2.0, right - left), height=16, rx=3
                )
                add(
                    bar,
                    "title",
                    f"{caption(one)} from {one.start} {'on' if one.end is None else f'to {one.end}'}",
                )
                if one.value is not True and right - left > 40:
                    label(lane, str(one.value), "value", left + 5, 17, int((right - left - 8) / 7))


def anchor(result: Result) -> str:
    return f"r{result.identity()}"


def caption(result: Result) -> str:
    assert isinstance(result, (Recognition, StateInterval))
    text = result.name + (f"[{', '.join(map(str, result.args))}]" if result.args else "")
    return text + (
        f":{result.value}" if isinstance(result, StateInterval) and result.value is not True else ""
    )
