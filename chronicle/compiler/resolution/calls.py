"""Checks the arguments of a call."""

from chronicle.language import syntax as s
from chronicle.language.diagnostics import fault
from chronicle.language.functions import FUNCTIONS, OPERATIONS


def argument_kinds(call: s.Operation) -> str:
    """The kind of each argument of a call."""
    signature, given = OPERATIONS[call.operator].takes, len(call.operands)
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
    prepare = FUNCTIONS[function].setting
    assert prepare
    prepare(str(setting.value), setting.place)
