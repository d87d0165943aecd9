"""Why an alarm is or is not raised, and how long it has to go.

The compiler has made a hidden state of each part of the alarm. This reads their intervals, and words them.
"""

from dataclasses import replace

from chronicle.compiler import Rules
from chronicle.compiler import model as m
from chronicle.engine import StateInterval
from chronicle.engine.inspect import Status, Values
from chronicle.events.time import INFINITY
from chronicle.events.values import canonical
from chronicle.explain.answer import Account, Explanation, Outcome, Statement
from chronicle.explain.bodies import Descend
from chronicle.explain.formulas import FormulaExplainer
from chronicle.explain.question import named
from chronicle.explain.rerun import Rerun
from chronicle.explain.words.phrases import with_values
from chronicle.language import syntax as s

# How many keys are tried for each miss that may be shown.
_TRIED_FOR_EACH = 20


def timed_state(rules: Rules, state: m.State) -> m.State | None:
    """The state with a `for`, `until` or total: this one, or the one that is its whole formula."""
    if state.timer:
        return state
    literals = state.literals()
    if len(state.definitions) != 1 or len(literals) != 1 or literals[0].enter.filters:
        return None
    read = [one for one in named(rules, literals[0].enter.sides[0].type or "") if isinstance(one, m.State)]
    return next((one for one in read if one.timer), None)


class AlarmExplainer:
    def __init__(self, timed: m.State, rerun: Rerun, descend: Descend) -> None:
        self.timed = timed
        self.question = rerun.question
        self.history = rerun.history
        self.rules = rerun.history.rules
        self.phrases = rerun.phrases
        self.descend = descend
        self.last_decided = min(INFINITY, rerun.engine.watermark - rerun.rules[0].delay - 1)
        self._reruns: dict[str, Rerun] = {}

    def reword(self, explanation: Explanation) -> None:
        """Give each account the alarm's own reasons, in the place of those of the blocks behind it."""
        at, timed = self.question.at, self.timed
        time = self.last_decided if at is None else min(at, self.last_decided)
        for account in explanation.results:
            values = {name: canonical(one) for name, one in account.bindings.items()}
            interval = next(
                (one for one in self._intervals(timed, values) if one.start == account.start), None
            )
            if interval is not None:
                is_within = at is not None and _covers(interval, at)
                times = [time] if is_within else [interval.began, interval.ended]
                account.statements = [
                    row for then in times if then is not None for row in self._rows(timed, values, then)
                ]
        explanation.misses = [self._miss(values, time) for values in self._unraised(time)]
        # Of an alarm that has come and gone, only a timer that is still running is news.
        if at is None and explanation.results:
            explanation.misses = [one for one in explanation.misses if one.outcome == "pending"]
        explanation.reasons = []

    def _unraised(self, time: int) -> list[Values]:
        """The keys asked about that are not raised then. Those whose condition began last come first."""
        condition, limit = self.timed, self.question.limit
        while (inner := timed_state(self.rules, condition)) and inner.timer:
            condition = self._state(inner.timer.operands[0])
        where = self._where(self.timed)
        begun = [one for one in self._intervals(condition, where) if one.began <= time]
        begun.sort(key=lambda one: (_covers(one, time), one.began), reverse=True)
        names = [str(name) for name in condition.fields]
        found = [dict(zip(names, map(canonical, one.args), strict=True)) for one in begun]
        distinct = list({repr(values): values for values in found}.values()) or [where]
        tried = distinct[: _TRIED_FOR_EACH * limit]
        return [values for values in tried if not self._current(self.timed, values, time)][:limit]

    def _miss(self, values: Values, time: int) -> Account:
        rows, at = self._rows(self.timed, values, time), self.question.at
        # A total that is paused is still pending.
        unmet = [row for row in rows if row.status in ("failed", "waiting")] or rows
        cause = unmet[-1] if unmet[-1].status == "waiting" else unmet[0]
        is_pending = cause.status == "waiting"
        when = "in the end" if at is None else f"at {self.phrases.time(time)}"
        summary = (
            f"{'Pending' if is_pending else 'Not raised'} {when}{with_values(values, 'for')}: {cause.detail}"
        )
        outcome: Outcome = "pending" if is_pending else "missed"
        return Account.of(self.timed.place, outcome, summary, values, rows, time=self.phrases.formatted(at))

    def _state(self, side: s.Side) -> m.State:
        [state] = named(self.rules, ".".join(side.path or ()))
        assert isinstance(state, m.State)
        return state

    def _where(self, state: m.State) -> Values:
        return {name: value for name, value in self.question.where.items() if name in state.fields}

    def _rerun(self, state: m.State) -> Rerun:
        if state.name not in self._reruns:
            question = replace(self.question, name=state.name, where=self._where(state))
            self._reruns[state.name] = Rerun(self.history, question)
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
        timed = timed_state(self.rules, state)
        if timed is None or timed.timer is None:
            rows = FormulaExplainer(state, self._rerun(state), self.descend).standing(values, time)
            return rows or [self._plain(state, values, time)]
        timer = timed.timer
        operands = [self._state(side) for side in timer.operands]
        rows = self._rows(operands[0], values, time)
        if not isinstance(timer.duration, s.Duration):
            return self._latch(timed, timer, rows, values, time)
        needed = timer.duration.nanoseconds
        if timer.kind == "for":
            status, detail = self._lasting(needed, operands[0], values, time)
        else:
            status, detail = self._total(timer, needed, operands, values, time)
        rows = [row for at, row in enumerate(rows) if row not in rows[:at]]
        return [*rows, _timer_row(timer, status, detail)]

    def _plain(self, state: m.State, values: Values, time: int) -> Statement:
        place, last = state.definitions[0].place, self._last(state, values, time)
        if last is not None and _covers(last, time):
            return Statement(
                place.line, place.one_line, "met", f"`{place.one_line}` has held since {last.start}"
            )
        fate = f"stopped holding at {last.end}" if last else "has not held"
        return Statement(place.line, place.one_line, "failed", f"`{place.one_line}` {fate}")

    def _lasting(self, needed: int, condition: m.State, values: Values, time: int) -> tuple[Status, str]:
        """How a plain `for` stands."""
        last, duration = self._last(condition, values, time), self.phrases.duration
        if last is None:
            return "untried", ""
        if last.ended is not None and last.ended <= time:
            lasted = duration(last.ended - last.began)
            return "failed", f"it last held for {lasted}, from {last.start} to {last.end}"
        due = self.phrases.time(last.began + needed)
        if last.began + needed <= time:
            return "met", f"it had held that long at {due}"
        left = duration(_round(last.began + needed - time))
        return "waiting", f"it has held since {last.start}, and has {left} to go, until {due}"

    def _total(
        self, timer: s.Timer, needed: int, operands: list[m.State], values: Values, time: int
    ) -> tuple[Status, str]:
        """How `F for D in total while G` stands. The operands are F and G."""
        duration = self.phrases.duration
        if (stretch := self._current(operands[1], values, time)) is None:
            return "failed", self._plain(operands[1], values, time).detail
        runs = [one for one in self._intervals(operands[0], values) if stretch.began <= one.began <= time]
        if time >= INFINITY and runs and runs[-1].ended is None:
            return "met", f"it has held since {runs[-1].start}, and nothing ends it"
        spans = [(one.began, time if one.ended is None else min(time, one.ended)) for one in runs]
        spent = sum(timer.hours.worked(*span) if timer.hours else span[1] - span[0] for span in spans)
        so_far = f"it has held for {duration(_round(spent))} in total since {stretch.start}"
        if spent >= needed:
            return "met", so_far
        is_running = runs and _covers(runs[-1], time) and (not timer.hours or timer.hours.is_open(time))
        clock = f"and the clock is {'running' if is_running else 'paused'}"
        return "waiting", f"{so_far}; it has {duration(_round(needed - spent))} to go, {clock}"

    def _latch(
        self, state: m.State, timer: s.Timer, rows: list[Statement], values: Values, time: int
    ) -> list[Statement]:
        """How a state stands that one operand raises and the other clears. `rows` are those of the first."""
        stop, last = self._state(timer.operands[1]), self._last(state, values, time)
        if last is not None and _covers(last, time):
            if last.began == time:
                return [*rows, _timer_row(timer, "met", f"raised at {last.start}")]
            clearing = self._rows(stop, values, time)
            cause = next((row for row in clearing if row.status != "met"), clearing[-1])
            return [_timer_row(timer, "met", f"raised at {last.start}, and not yet cleared: {cause.detail}")]
        is_ending = bool(self._current(stop, values, time)) == (timer.kind == "until")
        if not is_ending or not (last or all(row.status == "met" for row in rows)):
            return rows
        cleared = f"cleared at {last.end}" if last else "this holds, and so keeps it from being raised"
        reasons = "; ".join(row.detail for row in self._rows(stop, values, time) if row.detail)
        if last is not None and last.ended == time:
            return [_timer_row(timer, "met", f"{cleared}: {reasons}")]
        return [*rows, _timer_row(timer, "failed", f"{cleared}: {reasons}")]


def _covers(interval: StateInterval, time: int) -> bool:
    return interval.began <= time and (interval.ended is None or time < interval.ended)


def _timer_row(timer: s.Timer, status: Status, detail: str) -> Statement:
    """Its text is the timer's, from `for` or `until` on."""
    place, first = timer.place, timer.operands[0].place
    words = " ".join(place.source[first.end : place.end].lstrip(") \t\n").split())
    return Statement(place.line, words, status, detail)


def _round(duration: int) -> int:
    """Drops the odd nanosecond that comes of measuring to the last decided instant, just before the watermark."""
    return (duration + 1) // 1000 * 1000 if duration % 1000 in (1, 999) else duration
