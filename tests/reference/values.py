"""What values and times mean. Every number is a Decimal; None is missing, or unknown."""

import re
from datetime import datetime
from decimal import Decimal
from functools import lru_cache


def canonical(value):
    """Equal for two values that join."""
    return tuple(map(canonical, value)) if isinstance(value, (list, tuple)) else canonical_scalar(value)


@lru_cache(maxsize=None, typed=True)
def canonical_scalar(value):
    if value is None or value == "":
        return None
    if str(value).lower() in ("true", "false"):
        return str(value).lower()
    if isinstance(value, str) and not re.fullmatch(r"-?(0|[1-9]\d*)(\.0|\.\d*[1-9])?", value):
        return value
    return Decimal(str(value))


def joins(left, right):
    left = canonical(left)
    return left is not None and left == canonical(right)


def number(value):
    value = canonical(value)
    if isinstance(value, str) and re.fullmatch(r"-?\d+(\.\d+)?", value):
        return Decimal(value)
    return value if isinstance(value, Decimal) else None


def elements(value):
    return [item for item in value if canonical(item) is not None] if isinstance(value, list) else [value]


def text(value):
    value = str(value) if isinstance(value, float) else value
    value = value if isinstance(value, str) and value else canonical(value)
    return f"{value.normalize():f}" if isinstance(value, Decimal) else value


def instant(value):
    """Seconds since the epoch of a number or an ISO 8601 date."""
    if isinstance(value, str):
        value = datetime.fromisoformat(value).timestamp()
    return Decimal(str(value))
