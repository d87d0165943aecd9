"""An event that is kept as its line of JSON, which takes a quarter of the memory of its fields."""

from collections.abc import Callable

from mypy_extensions import mypyc_attr

from chronicle.events.event import Event, Record


@mypyc_attr(acyclic=True)
class Line(Event):
    def __init__(
        self, type: str, time: int, seq: int, dated: bool, text: bytes, parse: Callable[[bytes], Record]
    ) -> None:
        super().__init__(type, time, seq, dated)
        self.text = text
        self.parse = parse
        # None until a field is read. Whoever then has no more use for them sets this back.
        self.fields: Record | None = None

    def get(self, name: str) -> object:
        return self.record().get(name)

    def record(self) -> Record:
        fields = self.fields
        if fields is None:
            fields = self.fields = self.parse(self.text)
        return fields
