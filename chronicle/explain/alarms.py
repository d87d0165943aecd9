"""Why an alarm is or is not raised, and how long it has to go.

The compiler has made a hidden state of each part of the alarm. This reads their intervals, and words them.
"""

from collections.abc import Callable
from dataclasses import replace

from chronicle.compiler import Rules
from chronicle.compiler import model as m
from chronicle.engine import StateInterval
from chronicle.engine.inspect import Values
from chronicle.events.time import INFINITY
from chronicle.events.values import canonical, printed
from chronicle.explain.answer import Account, Explanation, Statement
from chronicle.explain.bodies import Descend
from chronicle.explain.formulas import FormulaExplainer
from chronicle.explain.question import Question, named
from chronicle.explain.rerun import Rerun
from chronicle.explain.words.phrases import with_values
from chronicle.language import syntax as s


def timer_state(rules: Rules, state: m.State) -> m.State | None:
    """The state itself if it is a timer, or the timer that is its whole formula."""
    if state.timer:
        return state
    literals = state.literals()
    if len(state.definitions) != 1 or len(literals) != 1 or literals[0].enter.filters:
        return None
    read = [one for one in named(rules, literals[0].enter.sides[0].type or "") if isinstance(one, m.State)]
    return next((one for one in read if one.timer), None)


class AlarmExplainer:
    def __init__(self, rerun: Rerun, run: Callable[[Question], Rerun], descend: Descend) -> None:
        self.question = rerun.question
        self.rules = rerun.history.rules
        self.phrases = rerun.phrases
        self.run = run
        self.descend = descend
        self.decided = min(INFINITY, rerun.engine.watermark - rerun.rules[0].delay - 1)
        self._reruns: dict[str, Rerun] = {}

    def reword(self, explanation: Explanation, timer: m.State) -> None:
        """Give each account the alarm's own reasons, in the place of those of the blocks behind it."""
        at = self.question.at
        for account in explanation.results:
            values = {name: canonical(one) for name, one in account.bindings.items()}
            interval = next(
                (one for one in self._intervals(timer, values) if one.start == account.start), None
            )
            if interval is not None:
                is_within = at is not None and _covers(interval, at)
                times = [min(at or 0, self.decided)] if is_within else [interval.began, interval.ended]
                account.statements = [
                    row for time in times if time is not None for row in self._rows(timer, values, time)
                ]
        time = self.decided if at is None else min(at, self.decided)
        explanation.misses = [self._miss(timer, values, time) for values in self._unraised(timer, time)]
        # An alarm that has come and gone needs no excuse.
        if at is None and explanation.results:
            explanation.misses = [one for one in explanation.misses if one.outcome == "pending"]
        explanation.reasons = []

    def _unraised(self, timer: m.State, time: int) -> list[Values]:
        """The keys asked about that are not raised then, those whose condition began last first."""
        base = timer
        while (inner := timer_state(self.rules, base)) and inner.timer:
            base = self._state(inner.timer.operands[0])
        where = {name: value for name, value in self.question.where.items() if name in timer.fields}
        begun = [one for one in self._intervals(base, where) if one.began <= time]
        begun.sort(key=lambda one: (_covers(one, time), one.began), reverse=True)
        found = [dict(zip(map(str, base.fields), map(canonical, one.args), strict=True)) for one in begun]
        distinct = list({repr(values): values for values in found}.values()) or [where]
        raised = [self._current(timer, values, time) for values in distinct[: 20 * self.question.limit]]
        return [values for values, one in zip(distinct, raised, strict=False) if not one][
            : self.question.limit
        ]

    def _miss(self, timer: m.State, values: Values, time: int) -> Account:
        rows, place = self._rows(timer, values, time), timer.place
        # A total that is paused is still pending.
        unmet = [row for row in rows if row.status in ("failed", "waiting")] or rows
        cause = unmet[-1] if unmet[-1].status == "waiting" else unmet[0]
        is_pending = cause.status == "waiting"
        when = "in the end" if self.question.at is None else f"at {self.phrases.time(time)}"
        summary = (
            f"{'Pending' if is_pending else 'Not raised'} {when}{with_values(values, 'for')}: {cause.detail}"
        )
        bindings = {name: printed(one) for name, one in values.items()}
        shown = self.phrases.formatted(self.question.at)
        return Account(
            "pending" if is_pending else "missed",
            summary,
            place.file,
            place.line,
            bindings,
            None,
            shown,
            rows,
        )

    def _state(self, side: s.Side) -> m.State:
        [state] = named(self.rules, ".".join(side.path or ()))
        assert isinstance(state, m.State)
        return state

    def _rerun(self, state: m.State) -> Rerun:
        if state.name not in self._reruns:
            where = {name: value for name, value in self.question.where.items() if name in state.fields}
            self._reruns[state.name] = self.run(replace(self.question, name=state.name, where=where))
        return self._reruns[state.name]

    def _intervals(self, state: m.State, values: Values) -> list[StateInterval]:
        asked = [(at, values[name]) for at, name in enumerate(state.fields) if name in values]
        found = [one for one in self._rerun(state).results if isinstance(one, StateInterval)]
        return [one for one in found if all(canonical(one.args[at]) == value for at, value in asked)]

    def _current(self, state: m.State, values: Values, time: int) -> StateInterval | None:
        return next((one for one in self._intervals(state, values) if _covers(one, time)), None)

    def _last(self, state: m.State, values: Values, time: int) -> StateInterval | None:
        begun = [one for one in self._intervals(state, values) if one.began <= time]
        return max(begun, key=lambda one: one.began, default=None)

    def _rows(self, state: m.State, values: Values, time: int) -> list[Statement]:
        """How a part of the alarm stands at a time."""
        timed = timer_state(self.rules, state)
        if timed is None or timed.timer is None:
            rows = FormulaExplainer(state, self._rerun(state), self.descend).standing(values, time)
            return rows or [self._plain(state, values, time)]
        timer = timed.timer
        operands = [self._state(side) for side in timer.operands]
        rows = self._rows(operands[0], values, time)
        if not isinstance(timer.duration, s.Duration):
            return self._latch(timed, timer, rows, values, time)
        word = self._lasting if timer.kind == "for" else self._total
        rows = [row for at, row in enumerate(rows) if row not in rows[:at]]
        return [*rows, word(timer, timer.duration.nanoseconds, operands, values, time)]

    def _plain(self, state: m.State, values: Values, time: int) -> Statement:
        place, last = state.definitions[0].place, self._last(state, values, time)
        if last is not None and _covers(last, time):
            return Statement(
                place.line, place.one_line, "met", f"`{place.one_line}` has held since {last.start}"
            )
        fate = f"stopped holding at {last.end}" if last else "has not held"
        return Statement(place.line, place.one_line, "failed", f"`{place.one_line}` {fate}")

    def _lasting(
        self, timer: s.Timer, needed: int, operands: list[m.State], values: Values, time: int
    ) -> Statement:
        words, duration = _own_words(timer), self.phrases.duration
        last = self._last(operands[0], values, time)
        if last is None:
            return Statement(timer.place.line, words, "untried")
        if last.ended is not None and last.ended <= time:
            lasted = f"it last held for {duration(last.ended - last.began)}, from {last.start} to {last.end}"
            return Statement(timer.place.line, words, "failed", lasted)
        due = self.phrases.time(last.began + needed)
        if last.began + needed <= time:
            return Statement(timer.place.line, words, "met", f"it had held that long at {due}")
        left = duration(_round(last.began + needed - time))
        return Statement(
            timer.place.line,
            words,
            "waiting",
            f"it has held since {last.start}, and has {left} to go, until {due}",
        )

    def _total(
        self, timer: s.Timer, needed: int, operands: list[m.State], values: Values, time: int
    ) -> Statement:
        words, duration = _own_words(timer), self.phrases.duration
        if (stretch := self._current(operands[1], values, time)) is None:
            return Statement(timer.place.line, words, "failed", self._plain(operands[1], values, time).detail)
        runs = [one for one in self._intervals(operands[0], values) if stretch.began <= one.began <= time]
        spans = [(one.began, min(time, time if one.ended is None else one.ended)) for one in runs]
        spent = sum(timer.hours.worked(*span) if timer.hours else span[1] - span[0] for span in spans)
        so_far = f"it has held for {duration(_round(spent))} in total since {stretch.start}"
        if spent >= needed:
            return Statement(timer.place.line, words, "met", so_far)
        is_running = runs and _covers(runs[-1], time) and (not timer.hours or timer.hours.is_open(time))
        clock = f"and the clock is {'running' if is_running else 'paused'}"
        return Statement(
            timer.place.line,
            words,
            "waiting",
            f"{so_far}; it has {duration(_round(needed - spent))} to go, {clock}",
        )

    def _latch(
        self, state: m.State, timer: s.Timer, rows: list[Statement], values: Values, time: int
    ) -> list[Statement]:
        words, line, stop = _own_words(timer), timer.place.line, self._state(timer.operands[1])
        last = self._last(state, values, time)
        is_ending = bool(self._current(stop, values, time)) == (timer.kind == "until")
        if last is not None and _covers(last, time):
            if last.began == time:
                return [*rows, Statement(line, words, "met", f"raised at {last.start}")]
            clearing = self._rows(stop, values, time)
            cause = next((row for row in clearing if row.status != "met"), clearing[-1])
            return [
                Statement(line, words, "met", f"raised at {last.start}, and not yet cleared: {cause.detail}")
            ]
        has_ended_now = last is not None and last.ended == time
        if not is_ending or not (last or all(row.status == "met" for row in rows)):
            return rows
        cleared = f"cleared at {last.end}" if last else "this holds, and so keeps it from being raised"
        reasons = "; ".join(row.detail for row in self._rows(stop, values, time) if row.detail)
        if has_ended_now:
            return [Statement(line, words, "met", f"{cleared}: {reasons}")]
        return [*rows, Statement(line, words, "failed", f"{cleared}: {reasons}")]


def _covers(interval: StateInterval, time: int) -> bool:
    return interval.began <= time and (interval.ended is None or time < interval.ended)


def _own_words(timer: s.Timer) -> str:
    """From `for` or `until` on."""
    place, first = timer.place, timer.operands[0].place
    return " ".join(place.source[first.end : place.end].lstrip(") \t\n").split())


def _round(duration: int) -> int:
    """The last decided instant is a nanosecond short of the time that a reader has in mind."""
    return (duration + 1) // 1000 * 1000 if duration % 1000 in (1, 999) else duration
