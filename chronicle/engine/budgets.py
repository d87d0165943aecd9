"""What the engine tells of a key that was set aside. `matching/meter.py` says when that happens."""

from dataclasses import dataclass
from typing import Any, Final

from chronicle.compiler import model as m
from chronicle.events.error import quoted
from chronicle.events.values import printed

ADVICE: Final = (
    "narrow its windows, join its events on a variable, or thin it with noevent, next, consume or cooldown"
)


@dataclass(frozen=True)
class SetAside:
    """The rule ignores the key's events from the time `since` until the time `until`."""

    rule: m.Rule
    key: Any
    since: int
    until: int
    cause: str

    @property
    def name(self) -> str:
        """A state that the compiler made goes by the name of the one that it serves."""
        return self.rule.written_name

    @property
    def reason(self) -> str:
        if self.rule.key is None:
            return f"it {self.cause}"
        return f"the key {quoted(printed(self.key))} {self.cause}"
