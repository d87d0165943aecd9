"""How one key of one chronicle stands at one time. A forecast is made from this alone."""

from typing import Any, Final

# The canonical values of those arguments that an instance has from its first event on.
Key = tuple[object, ...]
# The stages of a standing subject while none of its timers runs.
IDLE: Final = "idle"
PAUSED: Final = "paused"


class Situation:
    """A key that has an open instance. Of its instances, the one with the most events is the *leading* one.

    `answers` holds these, with durations in nanoseconds. Saved models refer to them by position.

    0. which stages have an open instance, as a bit for each
    1. whether the key was recognized since the leading instance got its last event
    2. the time left until the leading instance's deadline
    3. the time since the leading instance's last event
    4. the time since the key's last recognition
    5. the time between the key's last two events; or, in silence, since the last
    6. and on: the symbols of the key's events, the latest first
    """

    def __init__(
        self,
        key: Key,
        args: list[Any],
        time: int,
        stage: str,
        silent: bool,
        opens: int,
        answers: tuple[Any, ...],
    ) -> None:
        self.key = key
        self.args = args
        self.time = time
        # Which alternative the leading instance belongs to, and how many events it has.
        self.stage = stage
        # The key has no event at this time: only the clock has run.
        self.silent = silent
        # How long until the leading instance's window opens.
        self.opens = opens
        self.answers = answers
        # Whatever events come, its timers let no recognition come sooner than this.
        self.earliest = 0
        # What the tracker's `Outline` asks for, in the order of its names.
        self.facts: list[object] = []
        # In training, the type of the key's next event, once that has come.
        self.next: str | None = None
        # Left for the trainer to fill in: how long the key's next recognition took, if it came in time.
        self.wait: int | None = None

    @property
    def has_instance(self) -> bool:
        """A standing subject, such as a state, has none."""
        return bool(self.answers[0])

    @property
    def closes(self) -> int:
        """How long until the leading instance's window closes."""
        left: int = self.answers[2]
        return left
