"""Whether the fields of an event or a row fit an atom, and what they bind."""

from itertools import product

from .terms import ANY, Var
from .values import canonical, elements, joins

MESSAGES = {"m": ("k", "x")}


def read(fields, path):
    if path in fields or "." not in path:
        return fields.get(path)
    outer, inner = path.split(".", 1)
    return read(fields.get(outer) or {}, inner)


def unify(terms, values, bound):
    """`bound` with the variables of `terms` added, or None if `values` do not fit."""
    if bound is None or len(terms) != len(values):
        return None
    for term, value in zip(terms, values, strict=True):
        if isinstance(term, Var) and term.name not in bound:
            if canonical(value) is None and not term.optional:
                return None
            bound = bound | {term.name: value}
        elif term is not ANY and not joins(bound[term.name] if isinstance(term, Var) else term, value):
            return None
    return bound


def fit(atom, fields, bound):
    positions = MESSAGES.get(atom.type, ())
    if atom.args:
        return unify(atom.args, fields.get("args") or [fields.get(name) for name in positions], bound)
    fields = dict(zip(positions, fields.get("args", ()), strict=False)) | fields
    for path, term in atom.fields:
        value = read(fields, path)
        bound = None if term is ANY and canonical(value) is None else unify([term], [value], bound)
    return bound


def opened(atom, fields, bound, joined):
    """The fields once for each choice of elements from the lists that `atom` joins on or compares."""
    terms = [term for _, term in atom.fields] or atom.args

    def options(term, value):
        whole = term is ANY or (
            isinstance(term, Var) and term.name not in (*bound, *joined) and terms.count(term) == 1
        )
        return [value] if whole else elements(value)

    args = fields.get("args") or [fields.get(name) for name in MESSAGES.get(atom.type, ())]
    if atom.args and len(args) == len(terms):
        return [fields | {"args": list(one)} for one in product(*map(options, terms, args, strict=True))]
    if atom.args:
        return [fields]
    fields = dict(zip(MESSAGES.get(atom.type, ()), fields.get("args", ()), strict=False)) | fields
    paths = [path for path, _ in atom.fields]
    choices = product(*(options(term, read(fields, path)) for path, term in atom.fields))
    return [fields | dict(zip(paths, one, strict=True)) for one in choices]
