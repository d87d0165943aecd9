"""The functions that an expression may call."""

from chronicle.language.diagnostics import Place, did_you_mean, fault

# What each takes: `n` a number, `t` text, `i` an instant, `c` a constant text.
# `?` marks the last as optional, `+` as repeated.
SIGNATURES = {
    "abs": "n",
    "min": "nn+",
    "max": "nn+",
    "sqrt": "n",
    "round": "nn?",
    "distance": "nnnn",
    "haversine_km": "nnnn",
    "lower": "t",
    "contains": "tt",
    "startswith": "tt",
    "endswith": "tt",
    "cidr": "tc+",
    "matches": "tc",
    "extract": "tc",
    "time": "t",
    "hour": "ic?",
    "weekday": "ic?",
}
PREDICATES = {"contains", "startswith", "endswith", "cidr", "matches"}
GIVING_TEXT = {"lower", "extract"}
OF_TEXT = PREDICATES | GIVING_TEXT

_STATEMENTS = ["event", "noevent", "occurs", "hold", "next", "previous", "allen"]
_AGGREGATES = ["lookup", "count", "sum", "avg", "distinct", "stddev", "median", "first", "last"]
_SYNONYMS = {"mean": "avg", "average": "avg", "std": "stddev", "absent": "noevent", "regex": "matches"}


def check_function(name: str, place: Place) -> None:
    if name in _STATEMENTS:
        instead = (
            "for an absence write noevent(P, range); for either of two, P or Q; for a number, count(P, range)"
        )
        raise fault(place, f"`{name}` is a statement, and cannot be part of a condition", instead)
    if name not in SIGNATURES:
        known = [*SIGNATURES, *_STATEMENTS, *_AGGREGATES]
        fix = did_you_mean(name, known, f"the functions are {', '.join(SIGNATURES)}")
        fix = f"did you mean {_SYNONYMS[name]}?" if name in _SYNONYMS else fix
        raise fault(place, f"there is no predicate or function '{name}' here", fix)
