"""Places in a rule file, and what the compiler says about them."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

_WIDEST_LINE = 160


@dataclass(eq=False)
class Place:
    """A stretch of a rule file."""

    file: str
    source: str
    start: int
    end: int
    line: int

    @property
    def column(self) -> int:
        return self.start - self.source.rfind("\n", 0, self.start)

    @property
    def text(self) -> str:
        return self.source[self.start : self.end]

    @property
    def one_line(self) -> str:
        return " ".join(self.text.split())

    def excerpt(self, caret: bool) -> str:
        """The numbered source line, cut to a readable width."""
        lead = min(self.column - 1, _WIDEST_LINE // 2)
        shown = (
            self.source[self.start - lead : self.start + _WIDEST_LINE].partition("\n")[0].replace("\t", " ")
        )
        row = f"{self.line:>3} | {shown.rstrip()}"
        if not caret:
            return row
        marks = "^" * max(1, min(self.end - self.start, len(shown.rstrip()) - lead))
        return f"{row}\n{'':>{max(3, len(str(self.line)))}} | {' ' * lead}{marks}"

    def __repr__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


@dataclass(eq=False)
class Diagnostic:
    severity: Literal["error", "warning"]
    place: Place
    message: str
    fix: str | None = None
    related: tuple[Place, ...] = ()  # other statements that share the blame

    @property
    def file(self) -> str:
        return self.place.file

    @property
    def line(self) -> int:
        return self.place.line

    @property
    def column(self) -> int:
        return self.place.column

    @property
    def lines(self) -> list[int]:
        return sorted({place.line for place in (self.place, *self.related) if place.file == self.file})

    def __str__(self) -> str:
        rows = {(place.file, place.line): place for place in (*self.related, self.place)}
        parts = [f"{self.place}: {self.severity}: {self.message}"]
        for _, place in sorted(rows.items()):
            origin = "" if place.file == self.file else f"    ({place.file})"
            parts.append(place.excerpt(caret=place is self.place) + origin)
        return "\n".join([*parts, f"  {self.fix}"] if self.fix else parts)


class RuleError(ValueError):
    """The rules do not compile. `diagnostics` has every error that was found."""

    def __init__(self, diagnostics: list[Diagnostic]) -> None:
        super().__init__(diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))


def fault(place: Place, message: str, fix: str | None = None, related: Iterable[Place] = ()) -> RuleError:
    return RuleError([Diagnostic("error", place, message, fix, tuple(related))])


class Findings:
    """Collects diagnostics. As a context it swallows a RuleError, so that the next statement is still read."""

    def __init__(self) -> None:
        self.errors: list[Diagnostic] = []
        self.warnings: list[Diagnostic] = []

    def warn(self, place: Place, message: str, fix: str | None = None) -> None:
        self.warnings.append(Diagnostic("warning", place, message, fix))

    def stop_on_errors(self) -> None:
        if self.errors:
            raise RuleError(in_order(self.errors))

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: object, trace: object) -> bool:
        if isinstance(error, RuleError):
            self.errors += error.diagnostics
        return isinstance(error, RuleError)


def in_order(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    """By position, each said once."""
    distinct = {(found.file, found.place.start, found.message): found for found in diagnostics}
    return [distinct[key] for key in sorted(distinct)]


def did_you_mean(word: str, known: Iterable[str], otherwise: str | None = None) -> str | None:
    close = closest(word, known)
    return otherwise if close is None else f"did you mean {close}?"


def closest(word: str, known: Iterable[str]) -> str | None:
    """The name that `word` is a slip for. A wrong guess misleads, so sharing some letters is not enough."""
    if not any(map(str.isalpha, word)):
        return None  # a number near another is just another number
    look, by_look = _look(word), {_look(name): name for name in sorted(known) if name != word}
    return next((by_look[name] for name in get_close_matches(look, by_look) if _is_slip(look, name)), None)


def _is_slip(word: str, name: str) -> bool:
    shorter, longer = sorted((word, name), key=len)
    if longer.startswith(shorter) and (shorter == word or len(shorter) > 3):
        return True  # user for username, or the reverse; but not minute for min
    if word[:1] != name[:1]:  # another first letter makes another word: power is not lower
        return word[1:] != name[1:] and _edits(word, name) == 1
    return _edits(word, name) <= (1 if len(longer) < 6 else 2)


def _edits(one: str, other: str) -> int:
    """How many letters must be added, dropped, replaced or swapped with the next."""
    rows = [list(range(len(other) + 1))]
    for i, letter in enumerate(one):
        row = [i + 1]
        for j, against in enumerate(other):
            cost = min(row[j] + 1, rows[i][j + 1] + 1, rows[i][j] + (letter != against))
            swapped = i and j and (letter, one[i - 1]) == (other[j - 1], against)
            row.append(min(cost, rows[i - 1][j - 1] + 1) if swapped else cost)
        rows.append(row)
    return rows[-1][-1]


def _look(word: str) -> str:
    return word.lower().replace("0", "o").replace("1", "l")
