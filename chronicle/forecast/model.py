"""A trained model, which is plain data.

Each stage of a chronicle has a *context tree*. A node asks one question about a situation, such as which event
came third last, and has children only for the answers that made a difference in history: so the order varies
from branch to branch. Each node holds a hazard for each bin of waiting time and each of three phases: before
the leading instance's window, in it, and after it. A forecast picks, bin by bin, the hazard of the phase that
the network puts that bin in. So a window that is closing leaves fewer and fewer bins to the high hazard.
"""

from bisect import bisect_left, bisect_right
from pathlib import Path
from typing import Annotated, Any, Final

import msgspec
from msgspec import Meta, Struct

from chronicle.engine.inspect import Situation
from chronicle.forecast.situation import DURATIONS, MOST_ORDER, QUESTIONS, SYMBOLS

ANY_STAGE: Final = "any"
Probability = Annotated[float, Meta(ge=0, le=1)]


class ModelError(ValueError):
    """A model cannot be read, or is not for these rules."""


class Settings(Struct, frozen=True):
    # How many of a key's events a forecast may look back on.
    order: int = 5
    # How many examples a context needs.
    least: int = 20
    # How much better than chance a question must sort the examples.
    penalty: float = 5.0
    # How many recognitions a context borrows from the one that it refines.
    smoothing: float = 2.0

    def __post_init__(self) -> None:
        if not (
            0 <= self.order <= MOST_ORDER and self.least > 0 and self.penalty >= 0 and self.smoothing > 0
        ):
            raise ValueError(f"the order is from 0 to {MOST_ORDER}, and the other settings are above 0")


class TreeNode(Struct, omit_defaults=True):
    # By phase, and then by bin.
    hazards: list[list[Probability]]
    question: Annotated[int, Meta(ge=-1, lt=len(QUESTIONS))] = -1
    # For a question about a duration, the answer is whether it is above this.
    cut: int = 0
    # If it is set, the question is whether this is among the last `cut` events.
    symbol: str = ""
    children: dict[str, TreeNode] = {}


class Tree(Struct):
    """Bin `i` has the waits up to `edges[i]`, of which history saw none below `firsts[i]`."""

    firsts: list[int]
    edges: list[int]
    root: TreeNode

    def __post_init__(self) -> None:
        nodes = [self.root]
        for node in nodes:
            nodes += node.children.values()
            if [len(self.firsts), *map(len, node.hazards)] != [len(self.edges)] * 4:
                raise ValueError("a tree needs a hazard for each phase and bin")

    def context(self, answers: tuple[Any, ...]) -> TreeNode:
        node = self.root
        while node.children:
            answer = answers[node.question]
            if node.symbol:
                answer = node.symbol in answers[SYMBOLS : SYMBOLS + node.cut]
            elif node.question in DURATIONS:
                answer = answer > node.cut
            child = node.children.get(str(answer))
            if child is None:
                break
            node = child
        return node

    def window(self, opens: int, closes: int) -> tuple[int, int]:
        """The first bin that the window reaches, and the first after it."""
        first = bisect_left(self.edges, opens)
        return first, max(
            bisect_right(self.firsts, closes), min(first + (opens == closes), len(self.edges)), first
        )


class Rate(Struct):
    """A baseline: how often a recognition came in time, and the waits that it took."""

    probability: Probability
    masses: list[float]
    firsts: list[int]
    edges: list[int]


class ChronicleModel(Struct):
    fingerprint: str
    examples: int
    settings: Settings
    # By stage. A stage has a second tree for the times between a key's events.
    trees: dict[str, Tree]
    # By stage.
    rates: dict[str, Rate]
    # Contexts fit their own history too well. So a forecast is drawn toward that of its tree's root by these shares.
    doubt_whether: Probability = 0.0
    doubt_when: Probability = 0.0
    # For evenly spaced confidences up to 1: the share of a forecast that covered as many of the held-out waits.
    shares: list[Probability] = []

    def __post_init__(self) -> None:
        if ANY_STAGE not in self.trees or ANY_STAGE not in self.rates:
            raise ValueError(f"a chronicle needs a tree and a rate for the stage {ANY_STAGE!r}")


class PlanCounts(Struct):
    """In one context: which chronicle was recognized first, and which event came next. "" stands for none."""

    firsts: dict[str, float] = {}
    nexts: dict[str, float] = {}


class Model(Struct, tag_field="format", tag="chronicle-forecast-1"):
    # How far it forecasts, in nanoseconds.
    within: Annotated[int, Meta(gt=0)]
    chronicles: dict[str, ChronicleModel]
    # Why each of the other chronicles gets no forecast.
    reasons: dict[str, str]
    plans: dict[str, PlanCounts] = {}

    def dumps(self) -> bytes:
        return msgspec.json.encode(self)

    def save(self, path: str | Path) -> None:
        Path(path).write_bytes(self.dumps())

    @staticmethod
    def loads(text: bytes | str) -> Model:
        try:
            return msgspec.json.decode(text, type=Model)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise ModelError(f"this is not a forecast model: {error}") from None

    @staticmethod
    def load(path: str | Path) -> Model:
        try:
            return Model.loads(Path(path).read_bytes())
        except ModelError as error:
            raise ModelError(f"{path}: {error}") from None


def tree_name(situation: Situation) -> str:
    return f"{situation.stage} silent" if situation.silent else situation.stage
