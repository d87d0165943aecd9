"""Has pySigma parse a detection. Where pySigma allows less than the specification, this makes up for it."""

import re
from typing import Any, Final

from sigma.filters import SigmaFilter
from sigma.modifiers import SigmaWindowsDashModifier, modifier_mapping
from sigma.policy import SigmaPolicy
from sigma.policy.regex_engine import RegexEngine
from sigma.rule import SigmaDetections, SigmaLogSource, SigmaRule
from sigma.types import SigmaCasedString, SigmaExpansion, SigmaRegularExpression, SigmaString

from chronicle.language.functions import compiled_regex
from chronicle.sigma.model import Body, Untranslatable
from chronicle.sigma.values import regex_of

_DASHES: Final = "[-/\u2013\u2014\u2015]"
_OF_TEXT: Final = {"contains", "startswith", "endswith", "cased", "re", "base64", "base64offset", "windash"}
_WINDASH: Final = "chronicle_windash"


class _QuietRE2(RegexEngine):
    """pySigma's own lets RE2 print its errors."""

    @property
    def error(self) -> type[Exception]:
        return re.error

    def compile(self, pattern: str, flags: int = 0) -> Any:
        try:
            return compiled_regex(pattern)
        except ValueError as error:
            raise Untranslatable(f"RE2 cannot read the regular expression: {error}") from None


class _Windash(SigmaWindowsDashModifier):
    """Spells out the variants of a few dashes, as pySigma does. For more it gives a regular expression."""

    def modify(self, val: SigmaString) -> SigmaExpansion:
        pieces = [self.dash_pattern.split(part) if isinstance(part, str) else [] for part in val.s]
        if sum(len(own[1:]) for own in pieces) <= self.max_expanded_dashes or val.contains_placeholder():
            return super().modify(val)
        marked = val.map_str_parts(lambda part: self.dash_pattern.sub("\ue000", part))
        flags = "(?s)" if isinstance(val, SigmaCasedString) else "(?is)"
        return SigmaExpansion([SigmaRegularExpression(flags + regex_of(marked).replace("\ue000", _DASHES))])


modifier_mapping[_WINDASH] = _Windash
_POLICY: Final = SigmaPolicy(regex_engine=_QuietRE2())


def parse_rule(body: Body) -> SigmaRule:
    """A fault in what only describes the rule, such as a date or an id that is no UUID, does not count."""
    logsource = SigmaLogSource.from_dict(_section(body, "logsource"))
    detections = SigmaDetections.from_dict(_searches(_section(body, "detection")), policy=_POLICY)
    described = {key: value for key, value in body.items() if key not in ("logsource", "detection")}
    details, _ = SigmaRule.from_dict_common_params(described, collect_errors=True)
    return SigmaRule(logsource=logsource, detection=detections, **details)


def parse_filter(body: Body) -> SigmaFilter:
    """It applies to any rule of its log source: linking has chosen the rules."""
    section = _searches(_section(body, "filter")) | {"rules": "any"}
    logsource: Any = {key: value for key, value in _section(body, "logsource").items() if key != "definition"}
    return SigmaFilter.from_dict({"title": "", "logsource": logsource, "filter": section}, policy=_POLICY)


def _section(body: Body, key: str) -> Body:
    if not isinstance(section := body.get(key), dict):
        raise Untranslatable(f"it needs a `{key}`, which is a map")
    return section


def _searches(section: Body) -> Body:
    return {name: _search(search) for name, search in section.items()}


def _search(search: object) -> object:
    if isinstance(search, list):
        return [_search(one) for one in search]
    return dict(_item(key, value) for key, value in search.items()) if isinstance(search, dict) else search


def _item(key: str, value: object) -> tuple[str, object]:
    """A number is text for the modifiers that need text. `windash` goes last, when the wildcards are in place."""
    field, *modifiers = key.split("|")
    if _OF_TEXT.intersection(modifiers):
        value = [_as_text(one) for one in value] if isinstance(value, list) else _as_text(value)
    if "windash" in modifiers and not re.search(r"\|(base64|wide|utf16|fieldref)", key):
        modifiers = [*(one for one in modifiers if one != "windash"), _WINDASH]
    return "|".join([field, *modifiers]), value


def _as_text(value: object) -> object:
    return str(value).lower() if isinstance(value, (int, float)) else value
