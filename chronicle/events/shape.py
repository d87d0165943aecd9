"""Records that have a slot for each field. They are parsed sooner than dicts, where few of them become events."""

from chronicle.events.event import Record
from chronicle.events.fields import Path, value_below


class Shape:
    """`slots` names the attribute that holds each field. A field that a record lacks is `absent` there."""

    def __init__(self, slots: dict[str, str], absent: object) -> None:
        self.slots = slots
        self.absent = absent

    def get(self, packed: object, name: str) -> object:
        slot = self.slots.get(name)
        value = None if slot is None else getattr(packed, slot)
        return None if value is self.absent else value

    def record(self, packed: object) -> Record:
        record: Record = {}
        for name, slot in self.slots.items():
            if (value := getattr(packed, slot)) is not self.absent:
                record[name] = value
        return record


class SlotReader:
    """Reads the value at one path from the records of one shape."""

    def __init__(self, shape: Shape, path: Path) -> None:
        self._slot = shape.slots[path[0]]
        self._absent = shape.absent
        self._keys = path[1:]

    def read(self, packed: object) -> object:
        value = getattr(packed, self._slot)
        if value is self._absent:
            return None
        return value_below(value, self._keys) if len(self._keys) else value
