"""One run of the learner: for each name in the labels, hold out some keys, learn from the rest, and measure."""

from collections.abc import Iterable

from msgspec.structs import replace

from chronicle.compiler import Rules
from chronicle.events.values import TRUE
from chronicle.learn import holdout
from chronicle.learn.alarms import learn_alarm
from chronicle.learn.history import EventHistory, Setting, recognize
from chronicle.learn.holdout import HoldoutSplit, Keyed
from chronicle.learn.labels import Concept, Episode, Labels
from chronicle.learn.quoting import word
from chronicle.learn.revision import revised, summary_of
from chronicle.learn.rulefile import FileEntry, LearntFile
from chronicle.learn.scoring import Score, Scorer
from chronicle.learn.search import ShowProgress, cover
from chronicle.learn.states import ALARM_BONUS, SUFFICIENT, fit_of, learn_state
from chronicle.learn.trials import Goal, Trial
from chronicle.learn.writing import chronicle_text, formula_text, onset_text

_ALARM = "_alarm"


class Learner:
    def __init__(self, events: Keyed, setting: Setting, file: LearntFile, progress: ShowProgress) -> None:
        self.events, self.setting, self.file, self.progress = events, setting, file, progress
        self.scores: dict[str, Score] = {}
        self.notes: list[str] = []
        # For the first definition of each state that was measured: a line for each value.
        self._state_figures: dict[FileEntry, list[str]] = {}

    def take(self, labels: Labels) -> None:
        unlabelled = [Concept(name) for name in self.file.learnt if all(one.name != name for one in labels)]
        for concept in [*sorted(labels, key=str), *unlabelled]:
            self._learn(concept, labels.get(concept, []))
        self.progress("")

    def _learn(self, concept: Concept, episodes: list[Episode]) -> None:
        def progress(text: str) -> None:
            self.progress(f"learning {concept}: {text}")

        earlier = self.file.keys_learnt(concept.name)
        split = holdout.split(self.events, episodes, earlier)
        history = EventHistory(split.learnt.events, split.learnt.last + 1, self.setting)
        if concept.value is None:
            entries = self._chronicles(concept.name, history, split.learnt.episodes, progress)
        else:
            entries = self._state(concept, history, split.learnt.episodes, progress)
        for entry in entries:
            entry.summary = entry.summary and replace(entry.summary, keys=split.digests(earlier))
        if not entries:
            self.notes.append(f"no rule was found for {concept}")
            self.file.add(FileEntry(None, f"// no rule was found for {word(concept.name)}"))
        elif episodes:
            measure = self._measure_chronicles if concept.value is None else self._measure_state
            if score := measure(concept, entries, split, history):
                self.scores[str(concept)] = score

    def _chronicles(
        self, name: str, history: EventHistory, episodes: list[Episode], progress: ShowProgress
    ) -> list[FileEntry]:
        if self.file.named(name + _ALARM) and self.file.named(name):
            self.notes.append(f"the alarm behind {name} was kept as it is; learn it anew to change it")
            return self.file.named(name)
        goal = Goal(history, episodes)
        goal.context = self.file.context(name) if self.file.named(name) else ""
        known = [trial for entry in self.file.named(name) if (trial := self._revise(entry, goal, progress))]
        alarm, fit = ([], 0.0) if self.file.named(name) else self._alarm(name, history, episodes)
        trials = cover(goal, known, progress) if fit < SUFFICIENT else []
        if alarm and fit >= goal.score(*trials).f1:
            trials = []
            for entry in alarm:
                self.file.add(entry)
        for trial in trials:
            text = chronicle_text(name, trial.draft, goal.history.style)
            self.file.add(FileEntry(name, text, summary=summary_of(name, trial, goal)))
        return self.file.named(name)

    def _alarm(
        self, name: str, history: EventHistory, episodes: list[Episode]
    ) -> tuple[list[FileEntry], float]:
        """A private alarm and a chronicle of its starts, and how well they do. A bare limit needs no alarm."""
        alarm, style, state = learn_alarm(history, episodes, by_time=False), history.style, name + _ALARM
        is_taken = state in self.setting.names or any(symbol.type == state for symbol in history.symbols)
        if alarm is None or is_taken or not (alarm.start.duration or alarm.stop):
            return [], 0.0
        formula = "private " + formula_text(Concept(state, TRUE), alarm.text(style), style)
        entries = [FileEntry(state, formula), FileEntry(name, onset_text(name, state, style))]
        fit = fit_of("\n".join(entry.text for entry in entries), Concept(name), history, episodes)
        return (entries, fit + ALARM_BONUS) if fit else ([], 0.0)

    def _revise(self, entry: FileEntry, goal: Goal, progress: ShowProgress) -> Trial | None:
        rules = goal.history.compile(f"{entry.text}\n{goal.context}")
        summary = self.file.summary_for(entry, rules, goal.history.style)
        if not (summary and (outcome := revised(summary, goal, progress))):
            self.notes.append(f"a rule for {entry.name} was kept as it is: it cannot be revised by this key")
            entry.summary = summary
            return None
        trial, entry.summary = outcome
        if trial.draft != summary.draft:
            entry.text = chronicle_text(summary.name, trial.draft, goal.history.style)
            entry.figures = "// not measured: it was revised on a batch that has none of its episodes"
        return trial

    def _state(
        self, concept: Concept, history: EventHistory, episodes: list[Episode], progress: ShowProgress
    ) -> list[FileEntry]:
        if kept := [entry for entry in self.file.named(concept.name) if entry.given]:
            note = f"the state {concept.name} was kept as it is; learn it anew to change it"
            if note not in self.notes:
                self.notes.append(note)
            return kept
        if (text := learn_state(concept, history, episodes, progress)) is None:
            return []
        self.file.add(entry := FileEntry(concept.name, text))
        return [entry]

    def _measure_state(
        self, concept: Concept, entries: list[FileEntry], split: HoldoutSplit, history: EventHistory
    ) -> Score | None:
        """One definition of a state can end another, so those of a user are measured together."""
        first = entries[0]
        # A learnt state reads no other rule, and those may ask for a value that is still to be learnt.
        context = self.file.context(concept.name) if first.given else ""
        rules = history.compile("\n".join([context, *(entry.text for entry in entries)]))
        score = self._score(rules, concept, split)
        lines = self._state_figures.setdefault(first, [])
        lines.append(_figures(score, concept, split))
        for entry in entries:
            entry.figures = "\n".join(lines) if entry is first else ""
        return score

    def _measure_chronicles(
        self, concept: Concept, entries: list[FileEntry], split: HoldoutSplit, history: EventHistory
    ) -> Score | None:
        def score(own: Iterable[FileEntry]) -> Score | None:
            texts = [self.file.context(concept.name), *(entry.text for entry in own)]
            return self._score(history.compile("\n".join(texts)), concept, split)

        for entry in entries:
            entry.figures = _figures(own := score([entry]), concept, split)
        if len(entries) > 1 and (own := score(entries)):
            whole = f"precision {own.precision:.2f}, recall {own.recall:.2f}"
            first = entries[0]
            first.figures = f"// all {len(entries)} rules for {word(concept.name)}: {whole}\n{first.figures}"
        return own

    def _score(self, rules: Rules, concept: Concept, split: HoldoutSplit) -> Score | None:
        if (part := split.unseen) is None:
            return None
        rules = rules.only(rule for rule in rules.ordered if rule.name == concept.name)
        results = recognize(rules, [event for _, event in part.events], part.last + 1, self.setting.decoder)
        if results is None:
            return None
        results = [one for one in results if concept.value is not None or one.instant >= part.first]
        seen = {key: event.time for key, event in part.events}
        return Scorer(rules, {concept.name: self.setting.key}, {concept.name: seen.get}).scores(
            results, {concept: part.episodes}, part.first, part.last
        )[concept]


def _figures(score: Score | None, concept: Concept, split: HoldoutSplit) -> str:
    if score is None:
        reason = (
            "it was suspended on the keys set aside" if split.unseen else "too few episodes to set any aside"
        )
        return f"// not measured: {reason}"
    if concept.value is None:
        detail = f"{score.right:,} of {score.recognized:,} right, {score.found:,} of {score.labelled:,} found"
    else:
        detail = "by time held" if concept.value == TRUE else f"by time held as {word(concept.value)}"
    return f"// precision {score.precision:.2f}, recall {score.recall:.2f} on {split.description} ({detail})"
