"""Reads a `.test` file into cases.

A word at the margin opens a section, and the indented lines below it are its body.
`test NAME` opens a case; sections above the first one are shared by all.
"""

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from chronicle.compiler import Rules
from chronicle.events.options import READING_OPTIONS
from chronicle.language.diagnostics import did_you_mean
from chronicle.loading import RULE_SUFFIXES, files_below

SUFFIX = ".test"
READING = {name.replace("_", "-"): option for name, option in READING_OPTIONS.items()}
SETTINGS = ("until", "only", "time-unit", "sigma-pipeline", *READING)
CHECKS = ("expect", "errors", "warnings")
KEYWORDS = ("test", "rules", "events", "table", *SETTINGS, *CHECKS)

QUOTED = r'"(?:\\.|[^"\\])*"'
_ITEM = re.compile(rf"(?:{QUOTED}|[^;])+")
_BEFORE_COMMENT = re.compile(r"""(?:"[^"]*"|'[^']*'|(?<=\S)#|[^#])*+""")


class ScriptError(ValueError):
    """The test itself is at fault, so it says nothing about the rules."""

    def __init__(self, path: Path, line: int, message: str, fix: str | None = None) -> None:
        super().__init__(f"{path}:{line}: error: {message}" + (f"; {fix}" if fix else ""))


@dataclass
class Section:
    path: Path
    line: int
    keyword: str
    rest: str  # of the keyword's own line
    body: list[str] = field(default_factory=list)
    repeats: list[Section] = field(default_factory=list)  # the later lines of an option that may have several

    @property
    def text(self) -> str:
        return "\n".join(self.body)

    def words(self) -> list[str]:
        """The words after the keyword. Quotes keep one together; a backslash, or a # within one, is just that."""
        lexer = shlex.shlex(_BEFORE_COMMENT.findall(self.rest)[0], posix=True)
        lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
        try:
            return list(lexer)
        except ValueError:
            raise self.fault("a quote is not closed") from None

    def word(self) -> str:
        return " ".join(self.words())

    def lines(self) -> Iterator[tuple[int, str]]:
        """The numbered lines of the body that are neither blank nor comments."""
        for number, line in enumerate(map(str.strip, self.body), self.line + 1):
            if line and not line.startswith("#"):
                yield number, line

    def items(self) -> Iterator[tuple[int, str]]:
        """The same, cut at semicolons."""
        for number, line in self.lines():
            yield from ((number, item.strip()) for item in _ITEM.findall(line) if item.strip())

    def fault(self, message: str, fix: str | None = None, line: int | None = None) -> ScriptError:
        return ScriptError(self.path, line or self.line, message, fix)


@dataclass
class Case:
    path: Path
    line: int
    name: str
    sections: dict[str, Section]  # by keyword; a table's is "table NAME"
    # The rules that were compiled last. The cases of a file share this, since most have the same rules.
    compiled: dict[object, Rules] = field(default_factory=dict)


def find_scripts(paths: Iterable[Path]) -> list[Path]:
    """The files among `paths`, with the test files below each folder, and beside each rule file."""
    found: list[Path] = []
    for path in paths:
        if path.is_dir():
            found += files_below(path, SUFFIX)
        else:
            found.append(path.with_suffix(SUFFIX) if path.suffix in RULE_SUFFIXES else path)
    return list(dict.fromkeys(found))


def read_script(path: Path) -> list[Case]:
    try:
        return parse_script(path.read_text(encoding="utf-8-sig"), path)
    except UnicodeDecodeError:
        raise ScriptError(path, 1, "this is not UTF-8 text", "save it as UTF-8") from None


def parse_script(text: str, path: Path) -> list[Case]:
    """The cases in `text`. Files that they name are looked for beside `path`."""
    shared: dict[str, Section] = {}
    cases: list[Case] = []
    compiled: dict[object, Rules] = {}
    for section in _sections(text, path):
        _check_shape(section)
        if section.keyword == "test":
            cases.append(Case(path, section.line, section.rest, dict(shared), compiled))
            continue
        sections = cases[-1].sections if cases else shared
        key = f"table {section.words()[0]}" if section.keyword == "table" else section.keyword
        if key not in sections or (cases and sections[key].line < cases[-1].line):
            sections[key] = section
        elif key in READING and READING[key].repeats:
            sections[key].repeats.append(section)
        else:
            fix = "join the two, or start another test with `test NAME`"
            raise section.fault(f"`{key}` was already given on line {sections[key].line}", fix)
    if not cases:
        raise ScriptError(path, 1, "this file has no test", "start one with a line `test NAME`")
    return cases


def _sections(text: str, path: Path) -> list[Section]:
    sections: list[Section] = []
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip() or line.startswith("#") or (not sections and line.lstrip().startswith("#")):
            if sections:
                sections[-1].body.append("")  # keeps the body's line numbers right
        elif not line[0].isspace():
            keyword, *rest = line.split(maxsplit=1)
            sections.append(Section(path, number, keyword.removesuffix(":"), "".join(rest).strip()))
        elif sections:
            sections[-1].body.append(line)
        else:
            raise ScriptError(path, number, "this line is in no section", "start with `test NAME`")
    return sections


def _check_shape(section: Section) -> None:
    keyword, body = section.keyword, next(section.lines(), None)
    if keyword not in KEYWORDS:
        otherwise = f"indent the line, or start it with one of {', '.join(KEYWORDS)}"
        raise section.fault(f"unknown section {keyword[:40]!r}", did_you_mean(keyword, KEYWORDS, otherwise))
    if (keyword == "test" and not section.rest) or (keyword in ("table", *SETTINGS) and not section.word()):
        raise section.fault(f"`{keyword}` needs {'a value' if keyword in SETTINGS else 'a name'} on its line")
    if keyword in ("test", *SETTINGS) and body:
        fix = "put it under `rules`, `events` or `expect`, or move it to the margin"
        raise section.fault(f"`{keyword}` takes no indented lines", fix, body[0])
    if keyword in CHECKS and section.word() not in (("",) if body else ("nothing", "none")):
        empty = "expect nothing" if keyword == "expect" else f"{keyword} none"
        raise section.fault(f"`{keyword}` needs indented lines below it", f"for none, write `{empty}`")
