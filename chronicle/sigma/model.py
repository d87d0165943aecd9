"""Sigma rules as plain data, which can be cached and linked without pySigma."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from chronicle.readers.text import rule_text

Body = dict[str, Any]  # a YAML document


class Untranslatable(Exception):
    """Why a rule is skipped."""


class Document(Struct, eq=False):
    line: int
    title: str = ""
    kind: Literal["detection", "correlation", "filter"] = "detection"
    body: Body = {}
    fault: str = ""  # why it cannot be used


class Rule(Struct):
    """A detection or a correlation, with all that its translation depends on."""

    body: Body
    filters: list[Body] = []
    reads: dict[str, Rule] = {}  # by the id or name that the correlation uses, in its order


class Pipeline(Struct, frozen=True):
    """One of pySigma's processing pipelines: an installed one, or that of a file."""

    name: str
    text: str | None = None  # the file's


def read_pipelines(names: Iterable[str | os.PathLike[str]]) -> tuple[Pipeline, ...]:
    """A name with a suffix or a folder is a file's."""
    paths = [Path(name) for name in names]
    return tuple(
        Pipeline(str(path), rule_text(path.read_bytes()) if path.suffix or path.parent.name else None)
        for path in paths
    )


def listed(value: object) -> list[Any]:
    """Sigma lets one item stand for a list of it."""
    return value if isinstance(value, list) else [] if value is None else [value]
