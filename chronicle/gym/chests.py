"""Open the chests: each chronicle is a chest, whose button must be pressed just when it is recognized."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import Env, spaces
from numpy.typing import NDArray

from chronicle.compiler import Rules
from chronicle.compiler import model as m
from chronicle.engine.inspect import NameReader
from chronicle.events.event import Document, Record
from chronicle.events.values import canonical, number
from chronicle.generate import generate
from chronicle.gym.patterns import random_rules
from chronicle.language.syntax import Constant
from chronicle.runtime.recognizer import Recognizer

Observation = dict[str, Any]
Buttons = NDArray[np.int8]

_LARGEST = 1e18


class ChestsEnv(Env[Observation, Buttons]):  # type: ignore[misc]
    """A step shows one event. A right press earns 1 and opens the chest; a wrong or missed one costs 1.

    Without `rules`, the game has `chests` random patterns of `events` events, drawn from `patterns`.
    Each is planted `chances` times. The game ends when all are open, or is cut off with the stream.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": []}

    def __init__(
        self,
        rules: Rules | None = None,
        *,
        chests: int = 5,
        events: int = 8,
        patterns: int = 0,
        noise: float = 0.2,
        near_misses: float = 0.0,
        chances: int = 3,
    ) -> None:
        self.rules = rules or random_rules(chests, events, patterns)
        self.chests = self.rules.chronicle_names
        if not self.chests:
            raise ValueError("the rules have no public chronicle, so the game would have no chest")
        self._noise, self._near_misses, self._chances = noise, near_misses, chances
        self.fields = _vocabulary(self.rules)
        self.action_space = spaces.MultiBinary(len(self.chests))
        self.observation_space = spaces.Dict(
            kind=spaces.MultiDiscrete([len(values) + 1 for values in self.fields.values()]),
            numbers=spaces.Box(-_LARGEST, _LARGEST, (len(self.fields),), np.float64),
            times=spaces.Box(-_LARGEST, _LARGEST, (2,), np.float64),
            active=spaces.MultiBinary(len(self.chests)),
            open=spaces.MultiBinary(len(self.chests)),
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, Record]:
        super().reset(seed=seed)
        drawn = int(self.np_random.integers(2**62))
        made = generate(
            self.rules, self._chances, noise=self._noise, near_misses=self._near_misses, keys=1, seed=drawn
        )
        self._stream = made.events[::-1]
        self._recognizer = Recognizer(self.rules, lateness=0)
        self._active, self._open = np.zeros((2, len(self.chests)), dtype=bool)
        self._advance()
        return self._shown()

    def step(self, action: Buttons) -> tuple[Observation, float, bool, bool, Record]:
        pressed = np.asarray(action, dtype=bool).reshape(len(self.chests))
        due = self._completed & ~self._open
        reward = float((pressed & due).sum() - (pressed ^ due).sum())
        self._open |= pressed & due
        won = bool(self._open.all())
        over = not won and not self._stream
        if not (won or over):
            self._advance()
        observation, info = self._shown()
        return observation, reward, won, over, info

    def _advance(self) -> None:
        self._event = self._stream.pop()
        recognized = {result.name for result in self._recognizer.feed([self._event])}
        self._completed = np.array([name in recognized for name in self.chests])
        for at, name in enumerate(self.chests):
            self._active[at] = (
                self._active[at] or name in recognized or bool(self._recognizer.engine.instances(1, name))
            )

    def _shown(self) -> tuple[Observation, Record]:
        event = self._event
        cells = [NameReader(field).read(Document(event["type"], 0, 0, False, event)) for field in self.fields]
        codes = [
            known.index(cell) + 1 if cell in known else 0
            for cell, known in zip(cells, self.fields.values(), strict=True)
        ]
        numbers = np.array([number(cell) or 0 for cell in cells], dtype=np.float64)
        start = number(event.get("start"))
        observation = {
            "kind": np.array(codes, dtype=np.int64),
            "numbers": numbers.clip(-_LARGEST, _LARGEST),
            "times": np.array([event["time"] if start is None else start, event["time"]], dtype=np.float64),
            "active": (self._active & ~self._open).astype(np.int8),
            "open": self._open.astype(np.int8),
        }
        return observation, {"event": dict(event)}


def _vocabulary(rules: Rules) -> dict[str, list[object]]:
    """The type and each field that the rules read, with the values that they name."""
    fields: dict[str, set[object]] = {"type": set()}
    for rule in rules.ordered:
        for side in (side for pattern in rule.patterns() for side in pattern.sides if side.input):
            fields["type"].add(canonical(side.type))
            for field, term in side.slots:
                values = fields.setdefault(_name(field), set())
                values.update([term.value] if isinstance(term, Constant) else [])
    return {field: sorted(values - {None}, key=str) for field, values in fields.items()}


def _name(field: m.Field) -> str:
    return field.name or f"args.{field.position}"
