"""Reads the YAML documents of a Sigma file."""

import copy
import re
from collections.abc import Iterator
from typing import Any, ClassVar, Final

import yaml
from msgspec import json
from sigma.collection import deep_dict_update
from sigma.rule.base import SigmaYAMLLoader

from chronicle.language.parser import LONGEST_FILE
from chronicle.sigma.detections import check_filter
from chronicle.sigma.faults import as_untranslatable
from chronicle.sigma.model import Body, Document, Untranslatable
from chronicle.sigma.spelling import one_line

_DEEPEST: Final = 50
_TOO_LONG: Final = f"a Sigma file may hold {LONGEST_FILE:,} characters, with all that it repeats written out"
_TAG: Final = "tag:yaml.org,2002:"


class _Loader(SigmaYAMLLoader):
    """As in YAML 1.2, `no`, `12:30` and `2026-01-01` are text. So is `007`."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [
            (f"{_TAG}null", re.compile(r"(~|null|Null|NULL|)\Z")),
            (f"{_TAG}bool", re.compile(r"(true|True|TRUE|false|False|FALSE)\Z")),
            (f"{_TAG}int", re.compile(r"(0|-?[1-9][0-9]{0,17}|0x[0-9a-fA-F]{1,15})\Z")),
            (f"{_TAG}float", re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]+\Z")),
            (f"{_TAG}merge", re.compile(r"<<\Z")),
        ]
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """pySigma's check for repeated keys knows no merges."""
        if any(key.tag == f"{_TAG}merge" for key, _ in node.value):
            return yaml.CSafeLoader.construct_mapping(self, node, deep)
        return super().construct_mapping(node, deep)


def read(text: str) -> list[Document]:
    """Those that are Sigma, or that cannot be read."""
    if foreign := re.search("[\0\ud800-\udfff]", text):
        return [Document(text.count("\n", 0, foreign.start()) + 1, fault="the file is not UTF-8 text")]
    try:
        with as_untranslatable():
            _check_size(text)
            return [_document(line, body) for line, body in _with_actions(_bodies(text))]
    except Untranslatable as error:
        mark = getattr(error.__cause__, "problem_mark", None)
        return [Document(mark.line + 1 if mark else 1, fault=one_line(str(error)))]


def _check_size(text: str) -> None:
    """Aliases can make a small text huge, and deep nesting overflows the parser's stack."""
    if len(text) > LONGEST_FILE:
        raise Untranslatable(_TOO_LONG)
    size = 0
    anchors: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise Untranslatable(f"the anchor '{event.anchor}' holds itself")
            size += anchors.get(event.anchor, 0)
        elif isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = len(event.value) + 1
            size += anchors[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            anchors[anchor] = size - start
        if len(opened) > _DEEPEST:
            raise Untranslatable(f"the YAML is nested more than {_DEEPEST} deep")
        if size > LONGEST_FILE:
            raise Untranslatable(_TOO_LONG)


def _bodies(text: str) -> Iterator[tuple[int, Body]]:
    """Each with its first line. A list of rules counts as several documents."""
    loader: Any = _Loader(text)
    while loader.check_node():
        root = loader.get_node()
        for node in root.value if isinstance(root, yaml.SequenceNode) else [root]:
            body = loader.construct_document(node)
            if isinstance(body, dict):
                yield node.start_mark.line + 1, json.decode(json.encode(body))


def _with_actions(bodies: Iterator[tuple[int, Body]]) -> Iterator[tuple[int, Body]]:
    """In Sigma 1, a document could give parts to those after it, or repeat the one before."""
    shared: Body = {}
    previous: Body = {}
    size = 0
    for line, body in bodies:
        action = body.pop("action", None)
        if action in ("global", "reset"):
            shared = previous = body if action == "global" else {}
            continue
        previous = deep_dict_update(copy.deepcopy(previous if action == "repeat" else shared), body)
        size += len(json.encode(previous))
        if size > 2 * LONGEST_FILE:
            raise Untranslatable(_TOO_LONG)
        if previous.keys() & {"detection", "logsource", "correlation"} or previous.keys() >= {
            "title",
            "filter",
        }:
            yield line, previous


def _document(line: int, body: Body) -> Document:
    document = Document(line, one_line(str(body.get("title") or body.get("name") or "")), body=body)
    if "correlation" in body:
        document.kind = "correlation"
        document.fault = "" if isinstance(body["correlation"], dict) else "`correlation` must be a map"
    elif "filter" in body and "detection" not in body:
        document.kind = "filter"
        try:
            with as_untranslatable():
                check_filter(body)
        except Untranslatable as error:
            document.fault = one_line(str(error))
    return document
