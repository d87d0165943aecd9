"""What a field's value means, whichever format it came in.

Every value has one *canonical* form, and two values join when their canonical forms are equal.
Booleans become the texts "true" and "false", which keeps them apart from 1 and 0 in a dict.
"""

import math
import re
from decimal import MAX_PREC, Context, Decimal
from typing import Final

TRUE: Final = "true"
FALSE: Final = "false"

# Python refuses to convert much longer integers.
_LONGEST_NUMBER: Final = 4000
_INTEGER: Final = re.compile(r"(0|-?[1-9][0-9]*)(\.0)?")
_FRACTION: Final = re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]*[1-9]|-?[1-9](\.[0-9]*[1-9])?e[-+][0-9]{1,3}")
_NUMERAL: Final = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


def canonical(value: object) -> object:
    """The hashable form under which `value` joins, or None if it counts as missing."""
    if isinstance(value, str):
        return _canonical_text(value)
    if isinstance(value, bool):
        return TRUE if value else FALSE
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float):
        return None if math.isnan(value) else whole(value)
    if isinstance(value, (list, tuple)):
        return tuple([canonical(item) for item in value])
    if isinstance(value, dict):
        return tuple([(name, canonical(value[name])) for name in sorted(value, key=str)])
    # The missing values of pandas.
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, Decimal):
        return _canonical_text(f"{value.normalize(Context(prec=MAX_PREC)):f}") if value.is_finite() else None
    if type(value).__name__ == "datetime64":
        return None if str(value) == "NaT" else str(value)
    # NumPy's scalars and arrays.
    if hasattr(value, "tolist"):
        return canonical(value.tolist())
    return _canonical_text(str(value))


def _canonical_text(text: str) -> object:
    size = len(text)
    if size == 0:
        return None
    first = ord(text[0])
    if first > ord("9"):
        initial = first | 32
        if (size == 4 and initial == ord("t")) or (size == 5 and initial == ord("f")):
            lower = text.lower()
            return lower if lower in (TRUE, FALSE) else text
        return text
    digits = dots = 0
    # Most ids and addresses are ruled out here, before any regular expression runs.
    for index in range(size):
        letter = ord(text[index])
        if ord("0") <= letter <= ord("9"):
            digits += 1
        elif letter == ord("."):
            dots += 1
        elif letter != ord("-") and letter != ord("+") and letter != ord("e"):
            return text
    if size > _LONGEST_NUMBER or dots > 1:
        return text
    if digits == size:
        return text if first == ord("0") and size > 1 else int(text)
    if _INTEGER.fullmatch(text):
        return int(text.removesuffix(".0"))
    if _FRACTION.fullmatch(text):
        read = float(text)
        shortest = repr(read)
        if shortest == text or (Decimal(shortest) == Decimal(text) and ("e" in shortest or "e" not in text)):
            return whole(read)
    return text


def whole(value: float) -> object:
    """`value` as an int if it is one, so that 42.0 joins and prints as 42."""
    if abs(value) < 2.0**53:
        return int(value) if value == math.floor(value) else value
    return int(Decimal(repr(float(value)))) if math.isfinite(value) else value


def printed(value: object) -> object:
    """A canonical value as it stands in a record."""
    if isinstance(value, tuple):
        return [printed(item) for item in value]
    if isinstance(value, str) and value in (TRUE, FALSE):
        return value == TRUE
    return value


def cell(text: str) -> object:
    """The value of a cell of text: a number or boolean if it is written as one, None if it is empty."""
    value = _canonical_text(text)
    if isinstance(value, int) and text.endswith(".0") and len(text) < 16:
        # 10.0 stays a float, as in JSON, so that text functions see what was written.
        return float(value)
    return printed(value)


def number(value: object) -> object:
    """A canonical value read as an int or a float ("4.50" is 4.5), or None if it is neither."""
    if isinstance(value, (int, float)):
        return value
    if not isinstance(value, str) or len(value) > _LONGEST_NUMBER or not _NUMERAL.fullmatch(value):
        return None
    return int(value) if value.lstrip("+-").isdigit() else whole(float(value))
