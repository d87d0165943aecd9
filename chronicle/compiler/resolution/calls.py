"""Checks the arguments of a call."""

import ipaddress

from chronicle.compiler.resolution.selectors import check_zone
from chronicle.language import syntax as s
from chronicle.language.diagnostics import fault
from chronicle.language.functions import SIGNATURES


def argument_kinds(call: s.Operation) -> str:
    """The kind of each argument of a call."""
    signature, given = SIGNATURES[call.operator], len(call.operands)
    kinds = signature.rstrip("?+")
    least = len(kinds) - signature.endswith("?")
    if given < least or (given > len(kinds) and not signature.endswith("+")):
        count = (
            f"{least} or more"
            if "+" in signature
            else f"{least} or {least + 1}"
            if "?" in signature
            else least
        )
        raise fault(call.place, f"`{call.operator}` takes {count} argument{'s' * (count != 1)}, not {given}")
    return (kinds + kinds[-1] * given)[:given]


def check_setting(function: str, setting: s.Node) -> None:
    """A regular expression, network or time zone is a constant, so that its faults show now."""
    if not isinstance(setting, s.Constant):
        raise fault(setting.place, f"this argument of `{function}` must be a text in quotes")
    text = str(setting.value)
    if function in ("hour", "weekday"):
        check_zone(text, setting.place)
    elif function == "cidr":
        try:
            ipaddress.ip_network(text, strict=False)
        except ValueError:
            raise fault(setting.place, f"'{text}' is not a network", 'write it like "10.0.0.0/8"') from None
    else:
        _check_regex(function, text, setting)


def _check_regex(function: str, text: str, setting: s.Node) -> None:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        groups = re2.compile(text, options).groups
    except re2.error as error:
        fix = "the syntax is RE2's, which has no look-around and no back-references"
        raise fault(setting.place, f"bad regular expression: {error.args[0].decode()}", fix) from None
    if function == "extract" and not groups:
        raise fault(
            setting.place, "`extract` gives the first group, and there is none", "put the part in ( )"
        )
