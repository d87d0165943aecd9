"""Compares the compiler's diagnostics with the `errors` and `warnings` sections."""

import re
from dataclasses import dataclass

from chronicle.language.diagnostics import Diagnostic
from chronicle.testing.pairing import pair_up
from chronicle.testing.script import Section

_PLACED = re.compile(r"lines?\s+([0-9]{1,9}(?:\s*,\s*[0-9]{1,9})*)\s*(?::\s*(.*))?")


@dataclass
class ExpectedDiagnostic:
    """An expected diagnostic: `line 3: words`, `lines 3, 4` or just `words`."""

    lines: set[int]
    words: str
    text: str

    def fits(self, found: Diagnostic) -> bool:
        return self.lines <= set(found.lines) and self.words in f"{found.message}\n{found.fix or ''}"


def differences(section: Section, found: list[Diagnostic], offset: int) -> list[str]:
    """What is missing and what is unexpected. The section counts lines from `offset`."""
    expected = [_expected(text, offset) for _, text in section.lines()]
    missing, unexpected = pair_up(expected, found, ExpectedDiagnostic.fits)
    rows = [f"missing {section.keyword.removesuffix('s')}     {message.text}" for message in missing]
    for diagnostic in unexpected:
        lines = ", ".join(str(line - offset) for line in diagnostic.lines)
        place = f"line{'s' * (len(diagnostic.lines) > 1)} {lines}"
        rows.append(f"unexpected {diagnostic.severity}  {place}: {diagnostic.message}")
        rows += [f"  {row}" for row in str(diagnostic).split("\n")[1:]]
    return rows


def _expected(text: str, offset: int) -> ExpectedDiagnostic:
    if placed := _PLACED.fullmatch(text):
        return ExpectedDiagnostic(
            {int(line) + offset for line in placed[1].split(",")}, placed[2] or "", text
        )
    return ExpectedDiagnostic(set(), text, text)
