"""Reads the probability of an event."""

from chronicle.compiler.model import Field
from chronicle.engine.routing.router import FieldReader
from chronicle.events.error import EventError, quoted
from chronicle.events.event import Event
from chronicle.events.values import canonical, number


class Odds:
    def __init__(self, field: str) -> None:
        self.field = field
        self.reader = FieldReader(Field(field))
        # Whether any event had the field.
        self.found = False

    def of(self, event: Event) -> float:
        """1 if the field is missing. Raises EventError if it holds no probability."""
        written = self.reader.read(event)
        if isinstance(written, float) and 0.0 <= written <= 1.0:
            self.found = True
            return written
        value = canonical(written)
        if value is None:
            return 1.0
        amount = number(value)
        if not isinstance(amount, (int, float)) or not 0 <= amount <= 1:
            raise EventError(f"{self.field!r} is a probability from 0 to 1, not {quoted(written)}")
        self.found = True
        return float(amount)

    def faults(self, events: list[Event]) -> list[tuple[Event, str]]:
        """The events whose field holds no probability, each with the reason."""
        faults = []
        for event in events:
            try:
                self.of(event)
            except EventError as error:
                faults.append((event, str(error)))
        return faults
