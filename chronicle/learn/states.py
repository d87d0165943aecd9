"""Learns a state from the times at which it held.

Each start of an episode needs an initiation, and each end a termination or an expiry. Those are
learnt as chronicles are. An initiation while the state holds changes nothing, and nor does a
termination while it does not, so neither is a mistake.
"""

from collections import Counter
from itertools import pairwise

import numpy as np

from chronicle.events.time import LIMIT
from chronicle.language.diagnostics import RuleError
from chronicle.learn.alarms import learn_alarm
from chronicle.learn.columns import Integers
from chronicle.learn.drafts import ANY
from chronicle.learn.history import EventHistory
from chronicle.learn.labels import Concept, Episode
from chronicle.learn.rounding import WHOLE, roundest
from chronicle.learn.scoring import Scorer, Spans, united
from chronicle.learn.search import ShowProgress, cover
from chronicle.learn.trials import Goal, Trial
from chronicle.learn.writing import formula_text, state_text

# With this F1, no other kind of rule is tried.
SUFFICIENT = 0.98
# An alarm is easier to trust than a sequence of readings, so it is taken even if its F1 is lower by this.
ALARM_BONUS = 0.03


def learn_state(
    concept: Concept, history: EventHistory, episodes: list[Episode], progress: ShowProgress
) -> str | None:
    """An alarm, unless blocks fit better. Labels may be a little off, so their tolerance grows until they fit."""
    spans, best, fit = united(episodes), None, 0.0
    if alarm := learn_alarm(history, episodes, by_time=True):
        text = formula_text(concept, alarm.text(history.style), history.style)
        if own := fit_of(text, concept, history, episodes):
            best, fit = text, own + ALARM_BONUS
    for tolerance in _tolerances(history, episodes):
        if fit >= SUFFICIENT:
            break
        for text in _explanations(concept, history, spans, tolerance, progress):
            if (own := fit_of(text, concept, history, episodes)) > fit + 0.002:
                best, fit = text, own
    return best


def fit_of(text: str, concept: Concept, history: EventHistory, episodes: list[Episode]) -> float:
    """The recognizer's F1 for these rules; 0 if the compiler objects to them."""
    try:
        rules = history.compile(text)
    except RuleError:
        return 0.0
    scorer = Scorer(rules, {concept.name: history.style.key}, {concept.name: history.last_seen.get})
    results = None if rules.warnings else history.recognize(rules)
    first, last = int(history.times.min()), history.watermark - 1
    return scorer.scores(results or [], {concept: episodes}, first, last)[concept].f1


def _tolerances(history: EventHistory, episodes: list[Episode]) -> list[int]:
    """How far a label's start or end may lie from the event that explains it, the strictest first."""
    keys, starts, ends = history.spans(episodes)
    if not len(keys):
        return []
    after = np.minimum(history.track(ANY).after(history.tick(keys, starts)), len(history.times) - 1)
    nearest = np.minimum(abs(history.times[after] - starts), abs(history.times[after - 1] - starts))
    usual = int(np.quantile(nearest, 0.9))
    length = int(np.median(np.minimum(ends, history.watermark) - starts))
    return sorted({usual, max(usual, min(3 * usual, length // 4)), max(usual, length // 8)})


def _explanations(
    concept: Concept, history: EventHistory, spans: Spans, tolerance: int, progress: ShowProgress
) -> list[str]:
    held = [Episode(key, *span) for key, own in spans.items() for span in own]
    earliest = int(history.times.min())

    def near(one: Episode, time: int) -> Episode:
        return Episode(one.key, time - tolerance, time + tolerance)

    starts = [near(one, one.start) for one in held if one.start + tolerance >= earliest]
    if not (initiations := cover(Goal(history, starts, held, pinned=False), [], progress)):
        return []
    between = [
        Episode(key, end, start - 1)
        for key in history.key_codes
        for (_, end), (start, _) in pairwise([(0, 1 - LIMIT), *spans.get(key, []), (LIMIT - 1, 0)])
    ]
    ended = [one for one in held if one.end < history.watermark - 1]
    ages = _ages(history, initiations, ended)
    texts = []
    for expires in dict.fromkeys([None, _expiry(ages, tolerance)]):
        cut_short = [
            one for one, age in zip(ended, ages, strict=True) if not expires or age < expires - tolerance
        ]
        ends = [near(one, one.end) for one in cut_short]
        terminations = cover(Goal(history, ends, between, pinned=False), [], progress)
        blocks = [("initiated", one.draft) for one in initiations]
        blocks += [("terminated", one.draft) for one in terminations]
        texts.append(state_text(concept, blocks, expires, history.style))
    return texts


def _ages(history: EventHistory, initiations: list[Trial], ended: list[Episode]) -> list[int]:
    """How long after its latest initiation each episode ends."""
    unexcused = Goal(history, [], pinned=False)
    trials = [*filter(None, (unexcused.trial(one.draft) for one in initiations))]
    keys = np.concatenate([one.keys for one in trials])
    instants = np.concatenate([one.instants for one in trials])
    order = np.lexsort((instants, keys))
    codes = np.array([history.key_codes.get(one.key, -1) for one in ended], dtype=np.int64)
    ends = np.array([one.end for one in ended], dtype=np.int64)
    latest = order[np.searchsorted(history.tick(keys, instants)[order], history.tick(codes, ends)) - 1]
    elapsed: Integers = ends - instants[latest]
    ages: list[int] = np.where(keys[latest] == codes, elapsed.clip(0), 0).tolist()
    return ages


def _expiry(ages: list[int], tolerance: int) -> int | None:
    """An age at which many episodes end, if there is one."""
    known = np.sort([age for age in ages if age])
    if len(known) < 3:
        return None
    if not tolerance:
        age, count = Counter(known.tolist()).most_common(1)[0]
        return int(age) if count >= max(3, len(known) // 10) else None
    alike = np.searchsorted(known, known + 2 * tolerance, "right") - np.arange(len(known))
    if alike.max() < len(known) / 5:
        return None
    middle = float(np.median(known[alike.argmax() :][: alike.max()]))
    return round(roundest(max(1, middle - tolerance), middle + tolerance / 2, WHOLE))
