"""A key as the store has it, which is JSON text."""

from collections.abc import Iterable
from typing import Final

from msgspec import json

from chronicle.engine import frozen, partition_of

from ..store.spaces import SpacePlan

# The one key of rules that have no keys.
WHOLE: Final = "null"

_ENCODER: Final = json.Encoder()


def texts_of(keys: Iterable[object]) -> list[str]:
    return lines_of(keys).decode().split("\n")[:-1]


def lines_of(keys: Iterable[object]) -> bytes:
    return _ENCODER.encode_lines(keys)


def text_of(key: object) -> str:
    return _ENCODER.encode(key).decode()


def key_of(text: str) -> object:
    return frozen(json.decode(text))


def owner_of(plan: SpacePlan, key: object, workers: int) -> int:
    """Keyspaces that are one key go to the workers in turn."""
    return plan.id % workers if plan.kind == "whole" else partition_of(key, workers)
