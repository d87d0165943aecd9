"""Translates detections into `event` statements with a condition."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Final, NamedTuple

from sigma.conditions import ConditionAND, ConditionIdentifier, ConditionNOT, ConditionSelector
from sigma.modifiers import SigmaEndswithModifier, SigmaStartswithModifier
from sigma.processing.pipeline import ProcessingPipeline
from sigma.rule import SigmaDetection, SigmaDetectionItem, SigmaDetections
from sigma.types import SigmaExpansion, SigmaNull, SigmaNumber, SigmaString, SigmaType

from chronicle.sigma import values
from chronicle.sigma.conditions import Condition, joined, negated, text_of
from chronicle.sigma.model import Body, Rule, Untranslatable
from chronicle.sigma.parsing import parse_filter, parse_rule
from chronicle.sigma.sources import View, views
from chronicle.sigma.spelling import Variables, path, quoted
from chronicle.sigma.subjects import Subjects

_MOST_OVERLAPS: Final = 20


class _Form(NamedTuple):
    """Where the events of some detections are, and the fields that they must have."""

    view: View
    fields: tuple[str, ...]

    def overlaps(self, other: _Form) -> bool:
        one, two = self.view, other.view
        if one.mark and negated(one.mark) == two.mark:
            return False
        return not (one.types and two.types and set(one.types).isdisjoint(two.types))


class Detections:
    """An event that matches several of them is one hit, unless they take different values from it."""

    def __init__(self, pipeline: ProcessingPipeline) -> None:
        self._pipeline = pipeline
        self._forms: dict[_Form, list[SigmaDetections]] = defaultdict(list)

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
        used = Variables()
        _Translator(parsed.detection, Subjects(View(()), used)).condition()
        # A pipeline that adds a condition says by that which events are the log source's.
        found = [View(())] if searches.keys() - before else views(parsed.logsource.to_dict())
        # A reader's view is of use only if it brings other types, or fields that the rule needs.
        if found[0].types == found[-1].types and found[-1].fields.keys().isdisjoint(
            [*used.of_field, *renamed]
        ):
            found = [View(found[0].types)]
        for view in found:
            self._forms[_Form(view, renamed)].append(parsed.detection)

    def alternatives(self) -> Iterator[tuple[list[str], list[str]]]:
        """The statements of each, and its variables for the fields."""
        # Those of all types take precedence, so that the others can leave their hits out without asking for the type.
        forms = sorted(self._forms, key=lambda form: bool(form.view.types))
        for form in self._forms:
            earlier = [other for other in forms[: forms.index(form)] if other.overlaps(form)]
            if len(earlier) >= _MOST_OVERLAPS:
                raise Untranslatable(f"its rules read the same events in more than {_MOST_OVERLAPS} ways")
            yield self._alternative(form, earlier)

    def _alternative(self, form: _Form, earlier: list[_Form]) -> tuple[list[str], list[str]]:
        variables = Variables()
        condition, wanted = self._test(form, variables)
        repeats = []
        for other in earlier:
            hit, theirs = self._test(other, variables)
            same = [f"{a} = {b}" for a, b in zip(wanted, theirs, strict=True) if a != b]
            if other.view.types and not set(form.view.types) <= set(other.view.types):
                hit = joined(
                    "and", [f"{variables['type']} in {{{', '.join(map(quoted, other.view.types))}}}", hit]
                )
            repeats.append(negated(joined("and", [hit, *same])))
        slots = ", ".join(
            f"*={variable}"
            if field is None
            else f"{path(field)}={'' if variable in wanted else '?'}{variable}"
            for field, variable in variables.of_field.items()
        )
        sides = "\n    or ".join(f"{type}[{slots}]" for type in list(map(path, form.view.types)) or ["*"])
        where = text_of(joined("and", [condition, *repeats]), "\n    ")
        computed = {one: variables.fresh("part") for one in wanted if one not in variables.of_field.values()}
        lets = [f"let {variable} = {one}" for one, variable in computed.items()]
        return [f"event( {sides}\n    where {where}, T )", *lets], [computed.get(one, one) for one in wanted]

    def _test(self, form: _Form, variables: Variables) -> tuple[Condition, list[str]]:
        """What makes an event a hit, and the expressions for its fields."""
        subjects = Subjects(form.view, variables)
        found = joined("or", (_Translator(one, subjects).condition() for one in self._forms[form]))
        wanted = [subjects[field] for field in form.fields]
        needs = [need for one in wanted for need in one.needs]
        return joined("and", [*subjects.marks(), found, *needs]), [one.text for one in wanted]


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

    def __init__(self, detections: SigmaDetections, subjects: Subjects) -> None:
        self._detections = detections
        self._subjects = subjects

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
        subjects = self._subjects.of(item.field)
        wanted = item.value or [SigmaNull()]
        if item.field is None:
            wanted = [SigmaExpansion(list(_keywords(one, item))) for one in wanted]
        tests = [joined("or", (subject.test(one) for subject in subjects)) for one in wanted]
        found = joined("and" if item.value_linking is ConditionAND else "or", tests)
        if is_negated != item.negated:
            found = joined("and", [*subjects[0].guard(wanted), found])
        if not item.negated:
            return found
        return joined("and", [subjects[0].exists(), negated(found)]) if item.field else negated(found)


def _keywords(value: SigmaType, item: SigmaDetectionItem) -> Iterator[SigmaType]:
    """A keyword may stand anywhere in a value, unless a modifier says where."""
    if isinstance(value, SigmaExpansion):
        yield from (keyword for one in value.values for keyword in _keywords(one, item))
    elif isinstance(value, SigmaNull):
        raise Untranslatable("a search is empty, or has null as a keyword")
    elif isinstance(value, (SigmaString, SigmaNumber)):
        text = value if isinstance(value, SigmaString) else SigmaString(str(value))
        yield values.widened(
            text, SigmaStartswithModifier not in item.modifiers, SigmaEndswithModifier not in item.modifiers
        )
    else:
        yield value


def _linked(linking: type | None, operands: Iterable[Condition | None]) -> Condition | None:
    kept = [one for one in operands if one]
    return joined("and" if linking is ConditionAND else "or", kept) if kept else None
