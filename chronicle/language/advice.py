"""Words a syntax error: what was found, and what was probably meant."""

import re

from lark import Token

from chronicle.language.diagnostics import Place, RuleError, did_you_mean, fault

_DECLARATIONS = ["chronicle", "state", "domain", "message", "attribute", "const", "calendar", "model", "plan"]
_FOUND = re.compile(r"\?{0,2}\w+|/\*|&&|\|\||[<>!=]=|.", re.DOTALL)
_WORDS = {"NAME": "a name", "NUMERAL": "a number", "VARIABLE": "a ?variable", "COMPARE": "a comparison"}
_WORDS |= {"COMMA": "','", "RPAR": "')'", "RSQB": "']'", "RBRACE": "'}'", "LBRACE": "'{'", "LPAR": "'('"}
_WORDS |= {"EQUAL": "'='", "_RECOGNIZED": "recognized", "BLOCK": "initiated, terminated, during, expires"}
_FORMS = {
    "_EVENT": "event(type[field=?x], T)",
    "_NOEVENT": "noevent(type[field=?x], (T0, T1))",
    "_OCCURS": "occurs(3, oo, type[field=?x], (T0, T1))",
    "_HOLD": "hold(attribute[?x]:value, (T0, T1))",
    "NEIGHBOUR": "next(type[field=?x], T1, after T0), or previous(..., before T0)",
    "COUNT": "count(type[field=?x], (T0, T1))",
    "AGGREGATE": "sum(?x, type[field=?x], (T0, T1))",
    "_ALLEN": "allen((S1, E1) overlaps (S2, E2))",
    "_LOOKUP": "lookup(table[column=?x])",
    "POLICY": "cooldown 10min, or cooldown 10min per ?x",
    "_WEIGHT": "weight 1.5 : a[?x] and previous b[?x] -> c[?x]",
    "_SEEN": "seen name[?x] = type[field=?x], or = hold(state[?x])",
    "_GOAL": "goal name 0.3 = subplan, type[field=?x]",
    "_LET": "let ?x = expression",
}
_SPACED_DURATION = re.compile(r"[0-9] +(ms|s|secs?|seconds?|m|mins?|minutes?|h|hours?|d|days?)\b")
_STATEMENTS = ["consume", "cooldown", "merge", "warmup", "timepoint", "variable", "let"]


def unexpected(place: Place, accepted: set[str], pending: list[Token], opening: Place | None) -> RuleError:
    """`pending` are the tokens of the constructs that the parser is inside, and `opening` their last bracket."""
    word = _FOUND.match(place.source, place.start)
    found = word.group() if word else ""
    place.end = place.start + len(found)
    if found == "/*":
        return fault(place, "this comment is never closed", "end it with */")
    if found in ('"', "'") and found not in place.source[place.end :].partition("\n")[0]:
        return fault(place, "this text is never closed", f"end it with {found} on the same line")
    inside = opening.text if opening else ""
    forms = [f"the form is {_FORMS[token.type]}" for token in pending if token.type in _FORMS]
    fix = _habit(found, inside, place) or _top_level(found, accepted) or next(reversed(forms), None)
    related = [opening] if opening and inside != "{" else []
    return fault(place, f"unexpected {found!r}", fix or expected(accepted), related)


def _habit(found: str, inside: str, place: Place) -> str | None:
    """Advice for what comes from other languages, or from a word processor."""
    if inside == "[" and found in ("!=", "<", ">", "<=", ">=", "=="):
        return f"bind the field and compare after the brackets: type[field=?x] where ?x {found} 1"
    if inside == "[" and found == ":" and place.source[place.end : place.end + 1] == " ":
        return "write field=value"
    if found in ("&&", "||", "!"):
        return "write and, or, not"
    if found in "\u201c\u201d\u2018\u2019\u201e\u00ab\u00bb":
        return 'use straight quotes, as in "text"'
    if plain := {
        "\u2264": "<=",
        "\u2265": ">=",
        "\u2260": "!=",
        "\u2013": "-",
        "\u2212": "-",
        "\u221e": "oo",
    }.get(found):
        return f"write {plain}"
    if found in ("@", "$") or (
        found in ("-", ":", "/") and place.source[place.start - 1].isalnum() and inside != "{"
    ):
        return f'a name or value that holds {found!r} goes in quotes, as in "door-open"'
    if _SPACED_DURATION.match(place.source, max(0, place.start - 2)):
        return "write a duration without a space, as in 30s, 5min, 2h or 7d"
    if found in ("and", "or", "until", "for") and inside != "{" and _has_timer(place):
        return "put each `for` or `until` that is a part of more in parentheses, as in (A for 5min) and B"
    if found == "const":
        return "write const NAME = VALUE"
    if found in ("in", "while") and _has_timer(place):
        return "a total is written: A for 8h in total while B"
    return None


def _has_timer(place: Place) -> bool:
    return not {"for", "until"}.isdisjoint(place.source[: place.start].rpartition("state ")[2].split())


def _top_level(found: str, accepted: set[str]) -> str | None:
    in_formula = "_AND" in accepted or "_ALL" in accepted
    if found == "where" and "_CHRONICLE" in accepted:
        return "a formula compares the attribute itself, as in reading[room=?room].co2 > 1000"
    if "_CHRONICLE" not in accepted or not found[:1].isalpha():
        return None
    usual = "expected and, or, or a declaration" if in_formula else f"a file holds {', '.join(_DECLARATIONS)}"
    return did_you_mean(found, _DECLARATIONS, usual)


def expected(accepted: set[str]) -> str | None:
    words = [word for terminal, word in _WORDS.items() if terminal in accepted]
    if "_EVENT" in accepted and "RBRACE" in accepted:
        return "expected a statement, or the '}' that ends the rule"
    return "expected " + " or ".join(filter(None, [", ".join(words[:-1]), words[-1]])) if words else None


def for_stray(place: Place) -> str:
    """Advice for something that parses as an expression, where a statement or a condition should be."""
    word = re.split(r"\W", place.text)[0]
    if _SPACED_DURATION.match(place.source, max(0, place.start - 2)):
        return "write a duration without a space, as in 30s, 5min, 2h or 7d"
    if word.lower() in ("and", "or", "not", "in", "where") and not word.islower():
        return f"write {word.lower()} in lower case"
    if word in ("cooldown", "merge", "warmup"):
        return f"`{word}` takes a duration, as in {word} 10min"
    known = {
        "where": "`where` goes inside the predicate, after the pattern; a condition can also stand alone",
        "within": "write end - start <= 5min",
    }
    return (
        known.get(word) or did_you_mean(word, _STATEMENTS) or "a condition compares, as in ?x > 3 or T0 < T1"
    )
