"""Compiles an edited set of files, and takes from the earlier set all rules that the edit cannot have changed.

Files bear on each other only through names. So two are *tied* if one declares a name and the other has that word
anywhere in its text. The edited files are compiled together with all that are tied to them, directly or not.
"""

import heapq
import re
from collections.abc import Mapping
from copy import copy
from operator import attrgetter

from networkx.utils import UnionFind

from chronicle.compiler import compile_files, without_collection
from chronicle.compiler import model as m
from chronicle.compiler.passes import alternatives
from chronicle.compiler.passes.hierarchy import precedence
from chronicle.compiler.passes.tables import fit_tables
from chronicle.compiler.rules import ANY_NAME, Rules, Tables, table_digest, tables_of
from chronicle.language.diagnostics import in_order

_WORD = re.compile(r"\w+")


@without_collection()
def recompile(
    earlier: Rules,
    files: Mapping[str, str],
    time_unit: str = "s",
    tables: Tables | None = None,
    *,
    fitted: bool = True,
    serials: Mapping[str, int] | None = None,
) -> Rules:
    """What `compile_files` would give. `earlier` must have the same time unit."""
    tables, serials = tables or {}, serials or {}
    edited = _edited(earlier, files, tables) | _renumbered(earlier, serials)
    # A rule that loses a reader may get another key, so what an edit has removed counts too.
    both = {**files, **{name: f"{earlier.files.get(name, '')}\n{files.get(name, '')}" for name in edited}}
    redone = _tied(edited, both, earlier.declared)
    while True:
        texts = {name: text for name, text in files.items() if name in redone}
        part = compile_files(texts, time_unit, tables, fitted=False, serials=serials)
        # Only now is it known which names the edit has brought.
        is_new = any(names - earlier.declared.get(file, set()) for file, names in part.declared.items())
        if not is_new or (more := _tied(redone, files, part.declared)) <= redone:
            break
        redone = _tied(more, files, earlier.declared)
    rules = _merged(earlier, redone, part, files)
    rules.serials = _number(rules.chronicles, serials)
    if fitted:
        fit_tables(rules)
    return rules


def _edited(earlier: Rules, files: Mapping[str, str], tables: Tables) -> set[str]:
    """The files that were added, changed or removed, and those that look into a table that was."""
    edited = {name for name in {*files, *earlier.files} if files.get(name) != earlier.files.get(name)}
    if changed := {name for name, old in earlier.table_digests.items() if table_digest(tables, name) != old}:
        edited.update(rule.file for rule in earlier.ordered if changed & tables_of(rule))
    return edited


def _renumbered(earlier: Rules, serials: Mapping[str, int]) -> set[str]:
    """The files whose chronicles get other serials. The earlier rules may be running, so they must not change."""
    copies = {chronicle: copy(chronicle) for chronicle in earlier.chronicles}
    _number(list(copies.values()), serials)
    return {chronicle.file for chronicle, new in copies.items() if new.serial != chronicle.serial}


def _number(chronicles: list[m.Chronicle], serials: Mapping[str, int]) -> dict[str, int]:
    return alternatives.number(sorted(chronicles, key=attrgetter("alternative")), serials)


def _tied(some: set[str], files: Mapping[str, str], declared: Mapping[str, set[str]]) -> set[str]:
    """`some` files, with all that the `declared` names tie to them."""
    if not some:
        return some
    ties: UnionFind[str] = UnionFind()
    ties.union(*some)
    declaring: dict[str, str] = {}
    for file, names in declared.items():
        for name in names:
            # A quoted name can be several words, or none. Then any file may mean it.
            word = max(_WORD.findall(name), key=len, default=ANY_NAME)
            ties.union(file, declaring.setdefault(word, file))
    for file, text in files.items():
        ties.union(file, *(declaring[word] for word in declaring.keys() & [ANY_NAME, *_WORD.findall(text)]))
    root = ties[min(some)]
    return {file for file in [*ties] if ties[file] == root}


def _merged(earlier: Rules, redone: set[str], part: Rules, files: Mapping[str, str]) -> Rules:
    kept = [rule for rule in earlier.ordered if rule.file not in redone]
    warnings = [warning for warning in earlier.warnings if warning.file not in redone]
    declared = {file: names for file, names in earlier.declared.items() if file not in redone}
    names = set[str]().union(*declared.values())
    needed = set[str]().union(*map(tables_of, kept)) if earlier.table_digests else ()
    return Rules(
        list(heapq.merge(kept, part.ordered, key=precedence)),
        part.unit,
        part.tables,
        in_order(warnings + part.warnings),
        dict(files),
        constants={name: users for name, users in earlier.constants.items() if name in names}
        | dict(part.constants),
        declared=declared | dict(part.declared),
        table_digests={name: earlier.table_digests[name] for name in needed} | dict(part.table_digests),
    )
