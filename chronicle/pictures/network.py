"""Draws tightened networks: time points in order along a line, and the distance of each pair as an arc."""

from collections.abc import Sequence
from itertools import combinations
from textwrap import wrap
from xml.etree.ElementTree import Element, tostring

from chronicle.compiler import model as m
from chronicle.compiler.network import END, START, Moment
from chronicle.events.time import format_duration
from chronicle.pictures.markup import add, label, stylesheet

_MARGIN = 24
# The distance from one point to the next.
_STEP = 210
# An arc rises by this much for each point that it passes.
_RISE = 34
_LETTER = 7.3  # the width of one
_ALL_PAIRS = 5  # with more points than this, only the written pairs and the adjacent ones are drawn
_LEGEND = "solid: as written · amber: tightened · dashed: implied by the rest"


def diagram(rules: Sequence[m.Rule], unit: int) -> str:
    """One SVG document, with a panel for each chronicle and each block of a state."""
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", role="img")
    add(svg, "title", "The tightened networks")
    add(svg, "style", stylesheet("network"))
    marker = add(svg, "marker", id="arrow", viewBox="0 0 8 8", refX=7, refY=4, orient="auto")
    marker.attrib |= {"markerWidth": "9", "markerHeight": "9", "markerUnits": "userSpaceOnUse"}
    add(marker, "path", d="M0 0L8 4L0 8z")
    add(svg, "rect", css="paper", width="100%", height="100%")
    panels = [Panel(rule, body, unit) for rule in rules for body in rule.bodies() if body.kind != "level"]
    width, top = max([560, *(panel.width for panel in panels)]), 0
    for panel in panels:
        top += panel.draw(add(svg, "g", transform=f"translate(0 {top})"), width)
        add(svg, "line", css="divider", x1=_MARGIN, x2=width - _MARGIN, y1=top, y2=top)
    add(svg, "text", _LEGEND if panels else "No rule here has time points.", "aside", x=_MARGIN, y=top + 22)
    svg.attrib |= {"width": str(width), "height": str(top + 38), "viewBox": f"0 0 {width} {top + 38}"}
    return tostring(svg, encoding="unicode") + "\n"


class Panel:
    def __init__(self, rule: m.Rule, body: m.Chronicle, unit: int) -> None:
        self.rule = rule
        self.body = body
        self.unit = unit
        self.network = body.network
        self.points = self.network.in_order()
        self.x = {point: _MARGIN + _STEP * (at + 0.5) for at, point in enumerate(self.points)}
        self.width = 2 * _MARGIN + _STEP * len(self.points)

    def draw(self, group: Element, width: int) -> int:
        """Draw the panel, and return its height."""
        rule, body, letters = self.rule, self.body, int((width - 2 * _MARGIN) / _LETTER)
        title = rule.place.text + ("" if body is rule else f" · {body.kind}, line {body.place.line}")
        label(group, title, "title", _MARGIN, 30, letters * 6 // 7)
        horizon, delay = format_duration(body.horizon, self.unit), format_duration(body.delay, self.unit)
        add(group, "text", f"horizon {horizon}, delay {delay}", "aside", x=_MARGIN, y=49)
        pairs = self._pairs()
        line = 84 + _RISE * max((last - first for first, last in pairs), default=0)
        guides = add(group, "g")
        for first, last in pairs:
            self._edge(group, self.points[first], self.points[last], line - 15, _RISE * (last - first))
        top = bottom = line + 26 + max(self._point(group, point, line) for point in self.points)
        for watch in body.watches():
            self._range(group, watch, bottom + 14, width)
            bottom += 36
        for x in self.x.values() if bottom > top else ():
            add(guides, "line", css="guide", x1=x, x2=x, y1=top - 2, y2=bottom)
        return bottom + 12

    def _pairs(self) -> list[tuple[int, int]]:
        def worth(first: int, last: int) -> bool:
            one, other = self.points[first], self.points[last]
            bounded = self.network.bound(one, other) is not None or self.network.bound(other, one) is not None
            few = len(self.points) <= _ALL_PAIRS
            return bounded and (few or last == first + 1 or self._written(one, other) != (None, None))

        return [pair for pair in combinations(range(len(self.points)), 2) if worth(*pair)]

    def _written(self, one: str, other: str) -> tuple[int | None, ...]:
        """The tightest bounds that statements put on the pair itself, each way."""
        edges = [edge for edge in self.network.constraints if edge.place]
        return tuple(
            min((edge.bound for edge in edges if (edge.earlier, edge.later) == ends), default=None)
            for ends in ((one, other), (other, one))
        )

    def _edge(self, group: Element, earlier: str, later: str, y: int, rise: int) -> None:
        written = self._written(earlier, later)
        tight = self.network.bound(earlier, later), self.network.bound(later, earlier)
        kind = "implied" if written == (None, None) else "written" if written == tight else "tightened"
        edge, interval = add(group, "g", css=f"edge {kind}"), self.network.interval(earlier, later, self.unit)
        add(edge, "title", f"{later} - {earlier} in {interval} ({kind})")
        inset = 14 * _RISE / rise
        left, right = self.x[earlier] + inset, self.x[later] - inset
        pull, crest = 0.9 * rise, y - rise * 4 / 3
        add(
            edge,
            "path",
            d=f"M{left:.0f} {y}C{left + pull:.0f} {crest:.0f} {right - pull:.0f} {crest:.0f} {right:.0f} {y}",
        )
        middle, half = (left + right) / 2, len(interval) * _LETTER / 2 + 4
        add(edge, "rect", css="paper", x=middle - half, y=y - rise - 9, width=2 * half, height=18)
        add(edge, "text", interval, "middle", x=middle, y=y - rise + 4)

    def _point(self, group: Element, point: str, y: int) -> int:
        """Draw a point, and return the height of the text below it."""
        events = [event for event in self.body.events if point in (event.point, event.start)]
        node, x = add(group, "g", css="point" if events else "point free"), self.x[point]
        half = max(18.0, min(len(point), 20) * _LETTER / 2 + 10)
        add(node, "rect", x=x - half, y=y - 14, width=2 * half, height=28, rx=14)
        label(node, point, "middle", x, y + 4, 20)
        texts = ["start of " * (one.start == point) + one.pattern.place.one_line for one in events]
        lines = [line for text in texts for line in wrap(text, 27, max_lines=4, placeholder=" …")]
        for at, line in enumerate(lines):
            add(group, "text", line, "middle", x=x, y=y + 32 + 15 * at)
        return 15 * len(lines)

    def _range(self, group: Element, watch: m.Count | m.Hold | m.Aggregate, y: int, width: int) -> None:
        kind = (
            "hold" if isinstance(watch, m.Hold) else "absence" if getattr(watch, "most", 1) == 0 else "count"
        )
        left, right = sorted((self._x_of(watch.range.first), self._x_of(watch.range.last)))
        bar, text = add(group, "g", css=f"range {kind}"), watch.place.one_line
        add(bar, "rect", x=left - 4, y=y + 6, width=right - left + 8, height=8, rx=4)
        start = max(_MARGIN, min(left - 4, width - _MARGIN - len(text) * _LETTER))
        label(bar, text, "", start, y, int((width - 2 * _MARGIN) / _LETTER))

    def _x_of(self, moment: Moment) -> float:
        """A moment that is off its point is drawn a fixed distance to that side."""
        point = {START: self.points[0], END: self.points[-1]}.get(moment.point, moment.point)
        shift = moment.offset or (moment.sign if moment.variable else 0)
        return self.x[point] + 0.42 * _STEP * ((shift > 0) - (shift < 0))
