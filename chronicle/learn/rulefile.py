"""The rule file that is being written, and the one that it revises."""

import re
from dataclasses import dataclass

from chronicle.compiler import Rules
from chronicle.compiler import model as m
from chronicle.language import syntax as s
from chronicle.language.diagnostics import Findings
from chronicle.language.parser import parse
from chronicle.learn.drafts import Draft, DraftStep, Symbol, UserRule
from chronicle.learn.scoring import key_places
from chronicle.learn.summaries import HEADING, Summary, summaries_in, without_summaries
from chronicle.learn.writing import Style, chronicle_text

_OWN_COMMENT = re.compile(
    r"^// (precision \d|all \d+ rules for |not measured: |no rule was found ).*\n?", re.MULTILINE
)


@dataclass(eq=False)
class FileEntry:
    """A declaration, with the comments that its author put above it."""

    name: str | None  # None for what is neither a chronicle nor a state
    text: str
    preface: str = ""
    figures: str = ""  # a comment line, or several
    summary: Summary | None = None
    given: bool = False  # it was in the file that is being revised


class LearntFile:
    def __init__(self, text: str = "") -> None:
        self.entries: list[FileEntry] = []
        self._summaries = summaries_in(text)
        code = without_summaries(text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))
        done = 0
        for node in parse(code, "", Findings()):
            name = node.head.name if isinstance(node, (s.Chronicle, s.State)) else None
            preface = code[done : node.place.start]
            figures = "".join(line.group() for line in _OWN_COMMENT.finditer(preface)).rstrip()
            self.entries.append(
                FileEntry(name, node.place.text, _OWN_COMMENT.sub("", preface).strip(), figures, given=True)
            )
            done = node.place.end
        if ending := _OWN_COMMENT.sub("", code[done:]).strip():
            self.entries.append(FileEntry(None, ending))

    @property
    def learnt(self) -> list[str]:
        """The names that have a summary."""
        return list(dict.fromkeys(summary.name for summary in self._summaries))

    def named(self, name: str) -> list[FileEntry]:
        return [entry for entry in self.entries if entry.name == name]

    def keys_learnt(self, name: str) -> tuple[int, ...]:
        return next((summary.keys for summary in self._summaries if summary.name == name), ())

    def add(self, entry: FileEntry) -> None:
        """After the others of its name."""
        others = self.named(entry.name) if entry.name else []
        self.entries.insert(self.entries.index(others[-1]) + 1 if others else len(self.entries), entry)

    def context(self, name: str) -> str:
        """The text of the declarations that a rule of this name may read."""
        return "\n".join(entry.text for entry in self.entries if entry.name != name)

    def summary_for(self, entry: FileEntry, rules: Rules, style: Style) -> Summary | None:
        """The entry's stored summary; or, if someone has edited the rule since, a new one that keeps its text."""
        for summary in self._summaries:
            try:
                if chronicle_text(summary.name, summary.draft, style).split() == entry.text.split():
                    return summary
            except LookupError, ValueError:
                continue  # an edited summary
        rule = next((one for one in rules.chronicles if one.name == entry.name), None)
        return Summary(rule.name, draft) if rule and (draft := _as_written(entry.text, rule, style)) else None

    def text(self) -> str:
        parts = ["\n".join(filter(None, [one.preface, one.figures, one.text])) for one in self.entries]
        lines = [entry.summary.line() for entry in self.entries if entry.summary]
        return "\n\n".join(parts + (["\n".join([HEADING, *lines])] if lines else [])) + "\n"


def _as_written(text: str, rule: m.Chronicle, style: Style) -> Draft | None:
    places = key_places(rule, style.key)
    key = m.names([rule.head[place] for place in places or []])
    if places is None or len(key) != len(style.key):
        return None
    steps = tuple(DraftStep(Symbol(event.pattern.sides[0].type)) for event in rule.events)
    written = UserRule(text.removesuffix("}"), tuple(event.point for event in rule.events), tuple(key))
    return Draft(steps, delay=None, written=written)
