"""Translates Sigma rules into the rule language.

`documents` reads each file, `linking` joins the rules with their filters and correlations, and `writing` gives
each rule's text, with the help of pySigma. The first and the last step are cached, and only they import pySigma.

A file's translation says in comments which of its rules were skipped, so whoever stores the text has that too.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Final, NamedTuple

from chronicle.extras import need
from chronicle.language import syntax
from chronicle.language.diagnostics import Diagnostic, Findings, Place, RuleError
from chronicle.language.parser import LONGEST_FILE, parse
from chronicle.sigma.cache import Cache
from chronicle.sigma.linking import Collection
from chronicle.sigma.model import Document, Pipeline, Rule, Untranslatable, read_pipelines
from chronicle.sigma.spelling import one_line

__all__ = [
    "SUFFIXES",
    "Pipeline",
    "declared_names",
    "is_sigma",
    "read_pipelines",
    "refuse_if_all_skipped",
    "resembles_sigma",
    "rule_names",
    "skipped",
    "translate",
]

SUFFIXES: Final = (".yml", ".yaml")

_SKIPPED: Final = re.compile(r"^// Skipped, at line (\d+): (.*)\n", re.MULTILINE)
_NO_RULE: Final = "// The file holds no Sigma rule.\n"
_SECTION: Final = re.compile(r"""(?:logsource|detection|correlation)["']?\s*:""")
_DETAIL: Final = re.compile(r"""(?:title|condition|timespan)["']?\s*:""")
_LONGEST_COMMENT: Final = 600


class _Written(NamedTuple):
    text: str = ""
    fault: str = ""  # why there is none


def is_sigma(file: str) -> bool:
    """Whether a rule file of this name is read as Sigma."""
    return file.lower().endswith(SUFFIXES)


def resembles_sigma(text: str) -> bool:
    """Tells Sigma from the other YAML of a folder, which must load without the extra. UTF-16 gets its warning."""
    return bool(_SECTION.search(text) and _DETAIL.search(text)) or "\0" in text


def translate(
    files: Mapping[str, str], pipelines: tuple[Pipeline, ...] = (), taken: Iterable[str] = ()
) -> dict[str, str]:
    """The translation of each Sigma file among `files`. No rule gets one of the names that are `taken`.

    Raises MissingExtra, or RuleError for a bad pipeline.
    """
    sources = {name: text for name, text in sorted(files.items()) if is_sigma(name)}
    if not (sources or pipelines):
        return {}
    need("sigma", "sigma", "sigma.processing")
    with closing(Cache()) as cache:
        cache.get(_check, str, pipelines)
        documents = {name: cache.get(_read, list[Document], text) for name, text in sources.items()}
        everything = [one for own in documents.values() for one in own]
        collection = Collection(everything, {*declared_names(files), *taken})
        written = {one: _document(one, collection, cache, pipelines) for one in everything}
    private = collection.private(one for one in everything if not written[one].fault)
    return {name: _file(own, written, private) for name, own in documents.items()}


def declared_names(files: Mapping[str, str]) -> set[str]:
    """Those of the chronicles, states and calendars in the files that are not Sigma."""
    nodes = [node for name in files if not is_sigma(name) for node in parse(files[name], name, Findings())]
    calendars = {node.name for node in nodes if isinstance(node, syntax.Calendar)}
    return calendars.union(rule_names(nodes))


def rule_names(nodes: list[syntax.Node]) -> list[str]:
    return [node.head.name for node in nodes if isinstance(node, (syntax.Chronicle, syntax.State))]


def skipped(file: str, source: str, translation: str) -> list[Diagnostic]:
    """A warning for each rule of the file that could not be translated."""
    notes = _SKIPPED.findall(translation)
    starts = [0, *(found.end() for found in re.finditer("\n", source))] if notes else []
    shown = source.encode(errors="replace").decode().replace("\0", " ") if notes else ""
    warnings = []
    for line, message in notes:
        start = starts[min(int(line), len(starts)) - 1]
        warnings.append(Diagnostic("warning", Place(file, shown, start, start + 1, int(line)), message))
    return warnings


def refuse_if_all_skipped(sources: Mapping[str, str], translations: Mapping[str, str]) -> None:
    """Raise RuleError unless one of the files gave something."""
    if any(_SKIPPED.sub("", translations[name]).replace(_NO_RULE, "").strip() for name in sources):
        return
    errors = [one for name, text in sources.items() for one in skipped(name, text, translations[name])]
    nothing = "there is no Sigma rule here: no document has a `detection`, a `correlation` or a `filter`"
    for name in list(sources)[: not errors]:
        errors.append(Diagnostic("error", Place(name, "", 0, 1, 1), nothing))
    raise RuleError([replace(one, severity="error") for one in errors])


def _file(documents: list[Document], written: dict[Document, _Written], private: set[Document]) -> str:
    parts, length = [], 0
    for document in documents:
        text, fault = written[document]
        if fault:
            untitled = "a rule with no title" if document.body else "the file"
            subject = f"'{document.title}'" if document.title else untitled
            text = _skip(document, f"{subject} is skipped: {fault}")
        elif document in private:
            text = _comment(f"'{document.title}' is part of the correlations that read it.")
        if (length := length + len(text) + 1) > LONGEST_FILE - 2 * _LONGEST_COMMENT:
            parts.append(
                _skip(document, "the rest of the file is skipped, as it is too long; split the file")
            )
            break
        parts.append(text)
    return "\n".join(parts) or _NO_RULE


def _document(
    document: Document, collection: Collection, cache: Cache, pipelines: tuple[Pipeline, ...]
) -> _Written:
    if document.fault:
        return _Written(fault=document.fault)
    try:
        if document.kind == "filter":
            count = collection.count_filtered(document)
            return _Written(_comment(f"The filter '{document.title}' is part of {count} rule(s)."))
        return cache.get(
            _write, _Written, collection.linked(document), collection.name_of(document), pipelines
        )
    except Untranslatable as error:
        return _Written(fault=str(error))


def _skip(document: Document, message: str) -> str:
    return _comment(f"Skipped, at line {document.line}: {message}")


def _comment(text: str) -> str:
    return f"// {one_line(text)[:_LONGEST_COMMENT]}\n"


def _read(text: str) -> list[Document]:
    from chronicle.sigma.documents import read

    return read(text)


def _check(pipelines: tuple[Pipeline, ...]) -> str:
    from chronicle.sigma.pipelines import combined

    return combined(pipelines).name or ""


def _write(rule: Rule, name: str, pipelines: tuple[Pipeline, ...]) -> _Written:
    from chronicle.sigma.writing import write

    try:
        return _Written(write(rule, name, pipelines))
    except Untranslatable as error:
        return _Written(fault=one_line(str(error)))
