"""The test that a field has one of Sigma's values."""

import re
from decimal import Decimal
from typing import Final

from sigma import types as t

from chronicle.language.functions import compiled_regex
from chronicle.sigma.conditions import Call, Condition, Not, joined
from chronicle.sigma.model import Untranslatable
from chronicle.sigma.spelling import UNWRITABLE, Variables, quoted

OPERATORS: Final = {"lt": "<", "lte": "<=", "gt": ">", "gte": ">=", "eq": "=", "neq": "!="}

_ANY, _ONE = t.SpecialChars.WILDCARD_MULTI, t.SpecialChars.WILDCARD_SINGLE
# By whether anything may come before the text, and after it.
_SEARCHES: Final = {(True, True): "contains", (False, True): "startswith", (True, False): "endswith"}
_TIME_PARTS: Final = {
    "MINUTE": "minute(time({}))",
    "HOUR": "hour(time({}))",
    "DAY": r'extract(date(time({})), "(\d+)$")',
    "WEEK": "week(time({}))",
    "MONTH": r'extract(date(time({})), "-(\d+)-")',
    "YEAR": r'extract(date(time({})), "^(\d+)")',
}
_REGEX_TOKEN: Final = re.compile(
    r"\\Q.*?(?:\\E|\Z)|\\.|\[\^?+\]?+(?:\[:\w+:\]|\\.|[^]])*+(?:\]|\Z)|\$", re.DOTALL
)
_NUMBER: Final = r'"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"'


def test(subject: str, value: t.SigmaType, variables: Variables) -> Condition:
    match value:
        case t.SigmaExpansion():
            return joined("or", (test(subject, one, variables) for one in value.values))
        case t.SigmaString():
            return _text(subject, value)
        case t.SigmaTimestampPart():
            return _comparison(subject, "=", value)
        case t.SigmaCompareExpression():
            return _comparison(subject, OPERATORS[value.op.name.lower()], value.number)
        case t.SigmaNumber() | t.SigmaBool():
            return Call("like", subject, (quoted(str(value).lower()),))
        case t.SigmaNull():
            return Not(exists(subject))
        case t.SigmaExists():
            return exists(subject) if value else Not(exists(subject))
        case t.SigmaRegularExpression():
            _refuse_placeholders(value.regexp)
            flags = "".join(sorted(value.sigma_to_re_flag[flag] for flag in value.flags))
            found = _matches(subject, flags, regex := _as_in_pcre(value.regexp.to_plain_regex()))
            return joined("or", [found, _empty(subject)]) if compiled_regex(regex).search("") else found
        case t.SigmaCIDRExpression():
            return Call("cidr", subject, (quoted(str(value.network)),))
        case t.SigmaFieldReference():
            sides = [one if value.cased else f"lower({one})" for one in (subject, variables[value.field])]
            search = _SEARCHES.get((value.ends_with, value.starts_with))
            return f"{search}({', '.join(sides)})" if search else " = ".join(sides)
    raise Untranslatable("a pipeline gave it a value that is written for another back end")


def exists(subject: str) -> Condition:
    """To Sigma, empty text is a value."""
    return joined("or", [f"exists({subject})", _empty(subject)])


def _empty(subject: str) -> str:
    return f"empty({subject})"


def guard(subject: str, values: list[t.SigmaType]) -> list[Condition]:
    """What must hold for the tests to have an answer. Without one, `not` would not make them true."""
    if all(isinstance(one, t.SigmaCIDRExpression) for one in values):
        return [f"is_address({subject})"]
    if all(isinstance(one, t.SigmaCompareExpression) and type(one.number) is t.SigmaNumber for one in values):
        return [Call("matches", subject, (_NUMBER,))]
    return []


def numeral(number: float) -> str:
    return format(Decimal(str(number)), "f")


def regex_of(value: t.SigmaString) -> str:
    """A regular expression for the same whole texts."""
    wildcards: dict[object, str] = {_ANY: ".*", _ONE: "."}
    body = (
        re.sub(r"[][\\.*+?^$(){}|]", r"\\\g<0>", p) if isinstance(p, str) else wildcards[p] for p in value.s
    )
    return rf"^{''.join(body)}\z"


def _comparison(subject: str, operator: str, value: t.SigmaNumber) -> str:
    if isinstance(value, t.SigmaTimestampPart):
        subject = _TIME_PARTS[value.timestamp_part.name].format(subject)
    return f"{subject} {operator} {numeral(value.number)}"


def _text(subject: str, value: t.SigmaString) -> Condition:
    _refuse_placeholders(value)
    parts = [part for part in value.s if part]
    if not parts:
        return _empty(subject)
    if all(part is _ANY for part in parts):
        return exists(subject)
    is_cased = isinstance(value, t.SigmaCasedString)
    if not any(isinstance(part, str) and UNWRITABLE.search(part) for part in parts):
        if not is_cased:
            return Call("like", subject, (quoted("".join(map(_glob, parts))),))
        before, after = parts[0] is _ANY, parts[-1] is _ANY
        match parts[before : len(parts) - after]:
            case [str(text)] if before or after:
                return Call(_SEARCHES[before, after], subject, (quoted(text),))
    return _matches(subject, "s" if is_cased else "is", regex_of(value))


def _glob(part: object) -> str:
    if isinstance(part, str):
        return re.sub(r"[*?[]", r"[\g<0>]", part)
    return "*" if part is _ANY else "?"


def _matches(subject: str, flags: str, regex: str) -> Call:
    written = UNWRITABLE.sub(lambda found: f"\\x{{{ord(found[0]):x}}}", regex)
    return Call("matches", subject, (quoted(f"(?{flags}){written}" if flags else written),))


def _as_in_pcre(regex: str) -> str:
    """There, `$` also matches before a line break that ends the text."""
    return _REGEX_TOKEN.sub(lambda found: r"(?:\n?$)" if found[0] == "$" else found[0], regex)


def _refuse_placeholders(value: t.SigmaString) -> None:
    for part in value.s:
        if isinstance(part, t.Placeholder):
            raise Untranslatable(f"no pipeline gives values for the placeholder %{part.name}%")
