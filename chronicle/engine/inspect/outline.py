"""What a tracker notes about each key, beside its instances. Saved forecast models hold these records."""

from msgspec import Struct

# What is noted about a number beside its latest value, in the order of `Series.add_facts`.
_TRENDS = ("change of", "recent mean of", "mean of", "trend of", "spread of")


class Source(Struct, frozen=True, omit_defaults=True):
    """A field of the key's events: of all of them, of one `type`, or of those that also have a value `where`."""

    field: str
    numeric: bool = False
    type: str | None = None
    where: tuple[str, str] | None = None

    @property
    def names(self) -> list[str]:
        where = f"[{self.where[0]}={self.where[1]}]" if self.where else ""
        name = self.field if self.type is None else f"{self.type}{where}.{self.field}"
        return [name, *(f"{trend} {name}" for trend in _TRENDS if self.numeric)]


class Outline(Struct):
    sources: list[Source] = []
    # The types of event whose last time is noted.
    types: list[str] = []
    # By name: what to call the state. A part of a formula is called by its text.
    states: dict[str, str] = {}

    @property
    def names(self) -> list[str]:
        """Of a situation's `facts`."""
        return [
            "time since the first event",
            "recent events",
            "events",
            *(name for source in self.sources for name in source.names),
            *(name for type in self.types for name in self.names_of_type(type)),
            *(name for state in self.states for name in self.names_of_state(state)),
        ]

    def names_of_type(self, type: str) -> list[str]:
        return [f"time since {type}", f"events of {type}"]

    def names_of_state(self, state: str) -> list[str]:
        return [f"state {self.states[state]}", f"time since a change of {self.states[state]}"]

    def only(self, used: set[str]) -> Outline:
        """The parts that give any of these facts."""
        return Outline(
            [source for source in self.sources if used.intersection(source.names)],
            [type for type in self.types if used.intersection(self.names_of_type(type))],
            {
                name: text
                for name, text in self.states.items()
                if used.intersection(self.names_of_state(name))
            },
        )
