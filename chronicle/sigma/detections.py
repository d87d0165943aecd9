"""Translates detections into `event` statements with a condition."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sigma.conditions import ConditionAND, ConditionIdentifier, ConditionNOT, ConditionSelector
from sigma.modifiers import SigmaEndswithModifier, SigmaStartswithModifier
from sigma.processing.pipeline import ProcessingPipeline
from sigma.rule import SigmaDetection, SigmaDetectionItem, SigmaDetections
from sigma.types import SigmaExpansion, SigmaNull, SigmaNumber, SigmaString, SigmaType, SpecialChars

from chronicle.sigma import values
from chronicle.sigma.conditions import Condition, joined, negated, text_of
from chronicle.sigma.model import Body, Rule, Untranslatable, event_type
from chronicle.sigma.parsing import parse_filter, parse_rule
from chronicle.sigma.spelling import Variables, path


class Detections:
    """Those that read the same type and fields share a statement, so an event that matches several is one hit."""

    def __init__(self, pipeline: ProcessingPipeline) -> None:
        self._pipeline = pipeline
        self._patterns: dict[tuple[str, tuple[str, ...]], tuple[Variables, list[Condition]]] = {}

    def add(self, rule: Rule, fields: Sequence[str] = ()) -> None:
        """Its events must have the `fields`."""
        parsed = parse_rule(rule.body)
        for body in rule.filters:
            parse_filter(body).apply_on_rule(parsed)
        # The pipeline renames the fields in these searches, which no condition uses.
        searches = parsed.detection.detections
        probes = {
            f"|{field}": SigmaDetection([SigmaDetectionItem(field, [], [SigmaNull()])]) for field in fields
        }
        searches |= probes
        before = set(searches)
        self._pipeline.apply(parsed)
        renamed = tuple(_renamed(field, searches[f"|{field}"]) for field in fields)
        for probe in probes:
            del searches[probe]
        # A pipeline that adds a condition says by that which events are the log source's.
        kind = "*" if searches.keys() - before else path(event_type(parsed.logsource.to_dict()))
        variables, conditions = self._patterns.setdefault((kind, renamed), (Variables(), []))
        conditions.append(_Translator(parsed.detection, variables).condition())

    def statements(self) -> Iterator[tuple[str, list[str]]]:
        """Each with its variables for the fields."""
        for (kind, fields), (variables, conditions) in self._patterns.items():
            wanted = [variables[field] for field in fields]
            slots = [
                f"*={variable}"
                if field is None
                else f"{path(field)}={'' if field in fields else '?'}{variable}"
                for field, variable in variables.of_field.items()
            ]
            where = text_of(joined("or", conditions), "\n    ")
            yield f"event( {kind}[{', '.join(slots)}]\n    where {where}, T )", wanted


def check_filter(body: Body) -> None:
    """Raise what would keep the filter from being part of a rule."""
    section = parse_filter(body).filter
    if "rules" not in body["filter"]:
        raise Untranslatable("a filter needs `rules`: ids, names or `any`")
    for condition in section.parsed_condition:
        condition.parse()


def _renamed(field: str, probe: SigmaDetection) -> str:
    match probe.detection_items:
        case [SigmaDetectionItem(field=str(name))]:
            return name
    raise Untranslatable(f"the pipeline does not map {field} to exactly one field")


class _Translator:
    """Its methods give None for a part that a pipeline has dropped. `is_negated` counts each `not` above."""

    def __init__(self, detections: SigmaDetections, variables: Variables) -> None:
        self._detections = detections
        self._variables = variables

    def condition(self) -> Condition:
        trees = []
        for condition in self._detections.parsed_condition:
            tree: Any = condition.parse(postprocess=False)
            condition.check_condition_tree_size(tree)
            trees.append(self._node(tree, False))
        if found := _linked(None, trees):
            return found
        raise Untranslatable("the pipeline has dropped all that it tests")

    def _node(self, node: Any, is_negated: bool) -> Condition | None:
        match node:
            case ConditionNOT():
                operand = self._node(node.args[0], not is_negated)
                return operand and negated(operand)
            case ConditionIdentifier():
                if node.identifier not in self._detections.detections:
                    raise Untranslatable(f"its condition uses '{node.identifier}', which it does not define")
                return self._node(self._detections[node.identifier], is_negated)
            case ConditionSelector():
                linking, operands = node.cond_class, node.resolve_referenced_detections(self._detections)
                if not operands:
                    raise Untranslatable(
                        f"its condition uses '{node.pattern}', which fits none of its searches"
                    )
            case SigmaDetectionItem():
                return self._item(node, is_negated)
            case SigmaDetection():
                return _linked(
                    node.item_linking, [self._node(one, is_negated) for one in node.detection_items]
                )
            case _:
                linking, operands = type(node), node.args
        return _linked(linking, [self._node(one, is_negated) for one in operands])

    def _item(self, item: SigmaDetectionItem, is_negated: bool) -> Condition:
        subject = self._variables[item.field]
        wanted = item.value or [SigmaNull()]
        if item.field is None:
            wanted = [SigmaExpansion(list(_keywords(one, item))) for one in wanted]
        tests = [values.test(subject, one, self._variables) for one in wanted]
        found = joined("and" if item.value_linking is ConditionAND else "or", tests)
        if is_negated != item.negated:
            found = joined("and", [*values.guard(subject, wanted), found])
        if not item.negated:
            return found
        return joined("and", [values.exists(subject), negated(found)]) if item.field else negated(found)


def _keywords(value: SigmaType, item: SigmaDetectionItem) -> Iterator[SigmaType]:
    """A keyword may stand anywhere in a value, unless a modifier says where."""
    if isinstance(value, SigmaExpansion):
        yield from (keyword for one in value.values for keyword in _keywords(one, item))
    elif isinstance(value, SigmaNull):
        raise Untranslatable("a search is empty, or has null as a keyword")
    elif isinstance(value, (SigmaString, SigmaNumber)):
        text = value if isinstance(value, SigmaString) else SigmaString(str(value))
        anything = SpecialChars.WILDCARD_MULTI
        if SigmaStartswithModifier not in item.modifiers and not text.startswith(anything):
            text = anything + text
        if SigmaEndswithModifier not in item.modifiers and not text.endswith(anything):
            text += anything
        yield text
    else:
        yield value


def _linked(linking: type | None, operands: Iterable[Condition | None]) -> Condition | None:
    kept = [one for one in operands if one]
    return joined("and" if linking is ConditionAND else "or", kept) if kept else None
