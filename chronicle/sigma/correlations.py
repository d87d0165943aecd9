"""Translates a correlation.

The rules that it reads become the alternatives of one private chronicle, its *hits*. A hit's arguments are the
fields that the correlation needs and, last, the number of the rule. So no translation depends on another.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from math import comb
from typing import Any, Final

from sigma.correlations import (
    CorrelationConditionAND,
    CorrelationConditionNOT,
    SigmaCorrelationCondition,
    SigmaCorrelationTimespan,
    SigmaCorrelationType,
    SigmaExtendedCorrelationCondition,
    SigmaRuleReference,
)
from sigma.processing.pipeline import ProcessingPipeline

from chronicle.sigma.conditions import Condition, joined, negated, text_of
from chronicle.sigma.detections import Detections
from chronicle.sigma.faults import as_untranslatable
from chronicle.sigma.model import Rule, Untranslatable, listed
from chronicle.sigma.spelling import Variables, applied, chronicle
from chronicle.sigma.values import OPERATORS, numeral

_AGGREGATES: Final = {"value_sum": "sum", "value_avg": "avg", "value_median": "median"}
_MOST_ORDERS: Final = 100


class Correlation:
    """`helpers` are the private chronicles that `statements` read. These bind `arguments`."""

    def __init__(
        self, rule: Rule, name: str, pipeline: ProcessingPipeline, fields: Sequence[str] | None = None
    ):
        """The arguments are for `fields`, which its last event must have; by default, for its `group-by`."""
        self._rule, self._name, self._pipeline = rule, name, pipeline
        self._section = section = rule.body["correlation"]
        self._type = str(section.get("type")).lower()
        if self._type.upper() not in SigmaCorrelationType.__members__:
            known = ", ".join(SigmaCorrelationType.__members__).lower()
            raise Untranslatable(f"a correlation's `type` is one of {known}")
        if not (rule.reads and section.get("timespan")):
            raise Untranslatable("a correlation needs `rules` and a `timespan`")
        timespan = SigmaCorrelationTimespan(section["timespan"])
        self._span = timespan.spec if timespan.unit in "smhd" else f"{timespan.seconds}s"
        self._window = f"(T - {self._span}, through T)"
        self._limits = self._parse_limits()
        self._groups = list(dict.fromkeys(map(str, listed(section.get("group-by")))))
        self._measured = [str(one) for one in listed(self._limits[0].fieldref)] if self._limits else []
        if self._type.startswith("value") != bool(self._measured):
            raise Untranslatable(
                f"the condition of {self._type} {'takes no' if self._measured else 'needs a'} `field`"
            )
        self._carried = [one for one in dict.fromkeys(fields or ()) if one not in self._groups]
        self._variables = Variables()
        self._key = [self._variables[field] for field in self._groups]
        self._others = [self._variables[field] for field in self._carried]
        self.arguments = self._key if fields is None else [self._variables[field] for field in fields]
        self.cooldown = f"cooldown {self._span}"
        if self.arguments != self._key and self._key:
            self.cooldown += f" per {', '.join(self._key)}"
        self.helpers = list(self._hits())
        self.statements = self._ordered() if self._type == "temporal_ordered" else self._counted()

    def _parse_limits(self) -> list[SigmaCorrelationCondition]:
        """Two make a range, which pySigma does not take at once. A condition that is a formula has none."""
        given = self._section.get("condition")
        if self._type.startswith("temporal") and not isinstance(given, dict):
            return [] if given else [SigmaCorrelationCondition.from_dict({"gte": len(self._rule.reads)})]
        if not isinstance(given, dict) or not given.keys() & OPERATORS:
            raise Untranslatable(f"its `condition` needs one of {', '.join(OPERATORS)}")
        rest = {key: value for key, value in given.items() if key not in OPERATORS}
        return [
            SigmaCorrelationCondition.from_dict(rest | {key: given[key]}) for key in given if key in OPERATORS
        ]

    def _hits(self) -> Iterator[str]:
        """Only a temporal correlation tells its rules apart."""
        is_temporal = self._type.startswith("temporal")
        detections: dict[int, Detections] = defaultdict(lambda: Detections(self._pipeline))
        for number, (reference, read) in enumerate(self._rule.reads.items(), 1):
            fields = [self._field_in(read, one) for one in (*self._groups, *self._carried, *self._measured)]
            try:
                with as_untranslatable():
                    if "correlation" not in read.body:
                        detections[number if is_temporal else 0].add(read, fields)
                        continue
                    inner = Correlation(read, f"{self._name}.rule{number}", self._pipeline, fields)
            except Untranslatable as error:
                raise Untranslatable(f"it reads '{reference}': {error}") from None
            yield from inner.helpers
            # A resting correlation still holds, and a temporal one must see that.
            rest = [] if is_temporal else [inner.cooldown]
            yield self._alternative(number, inner.statements + rest, inner.arguments)
        for number, own in detections.items():
            for statement, arguments in own.statements():
                yield self._alternative(number, [statement], arguments)

    def _alternative(self, number: int, statements: list[str], arguments: list[str]) -> str:
        if self._type == "value_count":
            for index in range(len(arguments) - len(self._measured), len(arguments)):
                statements.append(f"let ?_{index} = lower({arguments[index]})")
                arguments[index] = f"?_{index}"
        head = applied(f"{self._name}.hit", [*arguments, str(number)])
        return f"private {chronicle(f'{head}(T)', statements)}"

    def _field_in(self, read: Rule, field: str) -> str:
        """What the field, which may be an alias, is called in the events of one rule."""
        own = {str(read.body.get("name")).lower(), str(read.body.get("id")).lower()}
        mapping = (self._section.get("aliases") or {}).get(field, {})
        return next((str(name) for reference, name in mapping.items() if reference.lower() in own), field)

    def _hit(self, number: object = "*", values: Sequence[str] = (), *, is_last: bool = False) -> str:
        """The pattern of a hit in this group."""
        others = self._others if is_last else ["*"] * len(self._others)
        measured = values or ["*"] * len(self._measured)
        return applied(f"{self._name}.hit", [*self._key, *others, *measured, str(number)])

    def _counted(self) -> list[str]:
        if not self._limits:
            formula = SigmaExtendedCorrelationCondition(self._section["condition"]).parsed
            # An absence is waited for, as in pySigma's back ends.
            has_absence = re.search(r"\bnot\b", self._section["condition"])
            window = f"(T, through T + {self._span})" if has_absence else self._window
            return [f"event( {self._hit(is_last=True)}, T )", f"({text_of(self._formula(formula, window))})"]
        own = [self._variables.fresh("value") for _ in self._measured]
        measure, is_share = self._measure(own)
        tests = [f"{measure} {OPERATORS[one.op.name.lower()]} {numeral(one.count)}" for one in self._limits]
        return [f"event( {self._hit(values=own if is_share else (), is_last=True)}, T )", *tests]

    def _measure(self, values: list[str]) -> tuple[str, bool]:
        """What the limits apply to, and whether that is the share of the last event's own value."""
        everything, measured = f"{self._hit()}, {self._window}", f"{self._hit(values=values)}, {self._window}"
        percentile = self._limits[0].percentile
        if self._type == "event_count":
            return f"count({everything})", False
        if self._type == "temporal":
            rule = self._variables.fresh("rule")
            return f"distinct({rule}, {self._hit(rule)}, {self._window})", False
        if self._type == "value_count":
            return (
                f"distinct({values[0] if len(values) == 1 else f'({", ".join(values)})'}, {measured})",
                False,
            )
        if self._type == "value_percentile" and percentile is None:
            return f"100 * count({measured}) / count({everything})", True
        if len(values) > 1:
            raise Untranslatable(f"{self._type} takes one `field`")
        if self._type == "value_percentile":
            return f"percentile({percentile}, {values[0]}, {measured})", False
        return f"{_AGGREGATES[self._type]}({values[0]}, {measured})", False

    def _formula(self, node: Any, window: str) -> Condition:
        if isinstance(node, SigmaRuleReference):
            if node.reference not in self._rule.reads:
                raise Untranslatable(f"its condition uses '{node.reference}', which is not among its `rules`")
            return f"count({self._hit(list(self._rule.reads).index(node.reference) + 1)}, {window}) > 0"
        if isinstance(node, CorrelationConditionNOT):
            return negated(self._formula(node.args[0], window))
        word = "and" if isinstance(node, CorrelationConditionAND) else "or"
        return joined(word, (self._formula(one, window) for one in node.args))

    def _ordered(self) -> list[str]:
        references = list(self._rule.reads)
        steps = [references.index(str(one)) + 1 for one in listed(self._section.get("rules"))]
        needed = self._steps_needed(len(steps))
        if needed == len(steps):
            return self._sequence(steps)
        if comb(len(steps), needed) > _MOST_ORDERS:
            raise Untranslatable(f"its condition allows more than {_MOST_ORDERS} sequences")
        head = applied(f"{self._name}.sequence", self._key + self._others)
        self.helpers += [
            f"private {chronicle(head, self._sequence(one))}" for one in combinations(steps, needed)
        ]
        return [f"event( {head}, T )"]

    def _steps_needed(self, steps: int) -> int:
        if not self._section.get("condition"):
            return steps
        match [(one.op.name.lower(), int(one.count)) for one in self._limits]:
            case [("gte" | "eq", least)] if 0 < least <= steps:
                return least
            case [("gt", below)] if 0 <= below < steps:
                return below + 1
        raise Untranslatable(
            "the condition of temporal_ordered can only say how many of its rules are enough"
        )

    def _sequence(self, steps: Sequence[int]) -> list[str]:
        """Looking back for the nearest hit of each step finds a sequence if there is any, and tries no others."""
        points = [*(f"T{number}" for number in range(1, len(steps))), "T"]
        statements = [f"event( {self._hit(steps[-1], is_last=True)}, T )"]
        for index in reversed(range(len(steps) - 1)):
            point, later = points[index : index + 2]
            pattern = f"{self._hit(steps[index])} where {point} < {later}"
            statements.append(f"previous( {pattern}, {point}, before {later} )")
        return statements + [f"T - T1 <= {self._span}"] * (len(steps) > 1)
