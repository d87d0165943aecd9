"""The report of a run: one page, with no script and nothing to fetch."""

import json
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, tostring

from chronicle.compiler import Rules
from chronicle.engine import Recognition, Result, StateInterval
from chronicle.events.error import counted
from chronicle.events.event import Record
from chronicle.pictures.axis import Axis
from chronicle.pictures.markup import add, stylesheet
from chronicle.pictures.tally import RunTally, event_bins
from chronicle.pictures.timeline import Timeline, anchor, caption
from chronicle.readers import Stream

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_LONGEST_EVENT = 2000


class RunReport:
    """Call `add` with the results as they come, and `page` at the end."""

    def __init__(self, rules: Rules, names: Sequence[str], stream: Stream, until: int | None = None) -> None:
        self.rules = rules
        self.stream = stream
        first, last = (stream.earliest, stream.latest) if stream.count else (0, 0)
        if until is not None and stream.count:  # results may lie past the last event
            last = max(last, min(until, last + min(rules.history, max(last - first, rules.unit))))
        self.tally = RunTally(names, Axis(first, last, rules.unit, stream.dated))
        self.add = self.tally.add

    def page(self, title: str, notes: Sequence[str] = ()) -> str:
        html = Element("html", lang="en")
        head, body = add(html, "head"), add(html, "body")
        add(head, "meta", charset="utf-8")
        add(head, "meta", http_equiv="Content-Security-Policy", content=_POLICY)
        add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
        add(head, "title", title)
        add(head, "style", stylesheet("report"))
        add(body, "h1", title)
        states = {state.name for state in self.rules.states} & self.tally.counts.keys()
        add(body, "p", self._summary(states), "summary")
        for note in notes:
            add(body, "p", note, "note")
        if self.stream.count:
            events = event_bins(self.stream, self.tally.axis)
            Timeline(add(body, "section", css="timeline"), self.tally).draw(events, states)
        for name, listed in self.tally.listed.items():
            if listed:
                self._list(
                    add(body, "section"), name, listed, "interval" if name in states else "recognition"
                )
        return f"<!doctype html>\n{tostring(html, encoding='unicode', method='html')}\n"

    def _summary(self, states: set[str]) -> str:
        stream, counts, axis = self.stream, self.tally.counts, self.tally.axis
        intervals = sum(counts[name] for name in states)
        span = (
            f" from {axis.formatted(stream.earliest)} to {axis.formatted(stream.latest)}"
            if stream.count
            else ""
        )
        figures = [counted(stream.count, "event") + span, counted(counts.total() - intervals, "recognition")]
        return " · ".join(figures + [counted(intervals, "state interval")] * bool(states))

    def _list(self, section: Element, name: str, listed: list[Result], noun: str) -> None:
        count = self.tally.counts[name]
        cut = f"the first {len(listed)} of " * (count > len(listed))
        add(add(section, "h2", name), "small", cut + counted(count, noun))
        rows = add(section, "div", css="rows", tabindex=0)
        for result in listed:
            if isinstance(result, Recognition):
                _recognition(rows, result)
            elif isinstance(result, StateInterval):
                _interval(rows, result)


def _interval(rows: Element, interval: StateInterval) -> None:
    details = add(rows, "details") if interval.events else rows
    row = add(details, "summary" if interval.events else "div", css="row")
    add(row, "time", f"{interval.start} to {'the end' if interval.end is None else interval.end}")
    add(row, "code", caption(interval))
    if interval.meta:
        add(row, "span", interval.meta.get("text"))
    if interval.events:
        _events(add(details, "ul"), interval.events)


def _events(evidence: Element, events: list[Record]) -> None:
    for event in events:
        # An event that a rule made has the events behind it.
        below = event.get("events")
        if not (isinstance(below, list) and all(isinstance(one, dict) for one in below)):
            below = None
        fields = {name: value for name, value in event.items() if name != "events" or below is None}
        item = add(evidence, "li", ", ".join(_pairs(fields))[:_LONGEST_EVENT])
        if below:
            _events(add(item, "ul"), below)


def _pairs(fields: Record, prefix: str = "") -> Iterator[str]:
    for name, value in fields.items():
        if isinstance(value, dict) and value:
            yield from _pairs(value, f"{prefix}{name}.")
        else:
            is_plain = isinstance(value, str) and value.split() == [value]
            yield f"{prefix}{name}={value if is_plain else json.dumps(value, ensure_ascii=False, default=str)}"


def _recognition(rows: Element, recognition: Recognition) -> None:
    details = add(rows, "details")
    row = add(details, "summary", css="row")
    add(row, "time", recognition.time)
    add(row, "code", caption(recognition))
    add(row, "span", recognition.meta.get("text"))
    evidence = add(details, "ul", id=anchor(recognition))  # a link to it opens the details
    _events(evidence, recognition.events)
    for tally in recognition.counted:
        add(evidence, "li", f"{tally['statement']}: {counted(tally['count'], 'event')}")
