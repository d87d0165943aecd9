"""Numbers and durations as a rule spells them."""

import re
from decimal import Decimal

from chronicle.events.time import DURATIONS, LIMIT
from chronicle.events.values import canonical
from chronicle.language.diagnostics import Place, RuleError, fault
from chronicle.language.syntax import Constant, Duration, Number

_NUMBER = re.compile(r"-?([0-9]{1,400}(\.[0-9]{0,400})?|\.[0-9]{1,400})([eE][-+]?[0-9]{1,2})?")
_PART = re.compile(r"([0-9]{1,30}(?:\.[0-9]{1,30})?|\.[0-9]{1,30})(min|ms|us|ns|[dhms])")
_PADDED = re.compile(r"-?0[0-9]")


def quantity(text: str, place: Place) -> Number | Duration:
    """A numeral in an expression or a policy."""
    if _NUMBER.fullmatch(text):
        return Number(place, Decimal(text))
    if _PART.sub("", text):
        fix = "durations look like 250ms, 30s, 5min, 2h, 7d or 1h30m; any other text goes in quotes"
        raise fault(place, f"'{text}' is neither a number nor a duration", fix)
    parts = [
        Decimal(amount) * DURATIONS["min" if unit == "m" else unit] for amount, unit in _PART.findall(text)
    ]
    return Duration(place, nanoseconds(sum(parts, Decimal()), place))


def duration(text: str, unit: int) -> int:
    """Nanoseconds for a duration in an option. Raises ValueError."""
    try:
        amount = quantity(text.strip() or "?", Place("", text, 0, len(text), 1))
    except RuleError:
        raise ValueError(f"'{text}' is not a duration such as 30, 250ms, 5min or 1h30m") from None
    return amount.nanoseconds if isinstance(amount, Duration) else round(amount.value * unit)


def constant(text: str, place: Place) -> Constant:
    """A numeral as a field's value, where 007 and 10.0.0.7 are text."""
    if not _NUMBER.fullmatch(text) or _PADDED.match(text):
        return Constant(place, canonical(text))
    return Constant(place, plain(Decimal(text)))


def unquoted(written: str) -> str:
    """The text between quotes, where a doubled quote is one. A bare word is itself."""
    quote = written[:1]
    return written[1:-1].replace(quote * 2, quote) if quote in ("'", '"') else written


def plain(value: Decimal) -> int | float:
    return int(value) if value.is_finite() and value == value.to_integral_value() else float(value)


def nanoseconds(amount: Decimal, place: Place) -> int:
    if abs(amount) >= 2 * LIMIT:
        raise fault(
            place, "this duration is longer than the 584 years that times can span", "write oo for no limit"
        )
    return round(amount)
