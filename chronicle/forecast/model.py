"""A trained model, which is plain data: applying it needs no library, and loading it runs no code."""

from pathlib import Path
from typing import Annotated, Any, Final

import msgspec
from msgspec import Meta, Struct

from chronicle.engine.inspect import Outline
from chronicle.events.time_reader import zone_named
from chronicle.forecast.context_trees import ContextModel
from chronicle.forecast.rates import Probability, Rate, RuleModel
from chronicle.forecast.situation import MOST_ORDER, feature_names

# A relative wait counts this many parts of the time to the deadline.
PARTS: Final = 1_000_000
_FORMAT: Final = "chronicle-forecast-2"


class ModelError(ValueError):
    """A model cannot be read, or is not for these rules."""


class Settings(Struct, frozen=True):
    # How many of a key's events a forecast may look back on.
    order: int = 5
    # How many examples a leaf needs.
    least: int = 20
    # How many leaves a tree may have.
    leaves: int = 12
    # How strongly each leaf is drawn toward no effect.
    smoothing: float = 10.0

    def __post_init__(self) -> None:
        if not (0 <= self.order <= MOST_ORDER and self.least > 0 and self.leaves > 1 and self.smoothing > 0):
            raise ValueError(f"the order is from 0 to {MOST_ORDER}, and the other settings are above 0")


class Feature(Struct, omit_defaults=True):
    name: str
    # The values that it tells apart, unless it is a number.
    categories: list[str] | None = None


class Split(Struct, array_like=True):
    """A node of a decision tree. A leaf is just its value."""

    feature: Annotated[int, Meta(ge=0)]
    # What goes left: numbers up to this, or the categories of these indexes.
    test: float | list[int]
    missing_goes_left: bool
    # The mean value of the leaves below.
    value: float
    left: Split | float
    right: Split | float


Tree = Split | float


def nodes_of(tree: Tree) -> list[Tree]:
    nodes = [tree]
    for node in nodes:
        nodes += [node.left, node.right] if isinstance(node, Split) else []
    return nodes


class Waits(Struct):
    """How long recognitions took, in one kind of situation."""

    rate: Rate
    # Whether the waits count PARTS, and not nanoseconds.
    relative: bool
    # Whether they all ended in the window of the leading instance.
    in_window: bool
    # Whether they count from the earliest moment at which a timer could fire.
    after_timer: bool = False


class Timing(Struct):
    """The leaves of the tree are indexes into `waits`."""

    tree: Split | float
    waits: list[Waits]

    def __post_init__(self) -> None:
        leaves = [node for node in nodes_of(self.tree) if not isinstance(node, Split)]
        if not all(0 <= leaf < len(self.waits) and self.waits[int(leaf)].rate.masses for leaf in leaves):
            raise ValueError("each leaf of a timing needs its waits")


class BoostedModel(RuleModel, tag="boosted trees", kw_only=True):
    settings: Settings
    outline: Outline
    # The fingerprint of each state in the outline.
    states: dict[str, str]
    # Where the hour and the day are read.
    zone: str
    features: list[Feature]
    # Whether: the leaves add up to the log-odds.
    trees: list[Split | float]
    # When, by stage. A stage has a second timing for the times between a key's events.
    timings: dict[str, Timing]
    # For evenly spaced confidences up to 1: the share of a forecast that covered as many of the held-out waits.
    shares: list[Probability]

    def __post_init__(self) -> None:
        self.check(self.timings)
        zone_named(self.zone)
        if unknown := {feature.name for feature in self.features} - set(feature_names(self.outline)):
            raise ValueError(f"there is no feature {min(unknown)!r}")
        if self.states.keys() != self.outline.states.keys():
            raise ValueError("each state needs its fingerprint")
        if any(split.feature >= len(self.features) for split in self.splits()):
            raise ValueError("a tree asks for a feature that is not listed")

    def splits(self) -> list[Split]:
        trees = [*self.trees, *(timing.tree for timing in self.timings.values())]
        return [node for tree in trees for node in nodes_of(tree) if isinstance(node, Split)]


class PlanCounts(Struct):
    """In one context: which chronicle was recognized first, and which event came next. "" stands for none."""

    firsts: dict[str, float] = {}
    nexts: dict[str, float] = {}


class Model(Struct, tag_field="format", tag=_FORMAT):
    # How far it forecasts, in nanoseconds.
    within: Annotated[int, Meta(gt=0)]
    # By the name of a chronicle or a state.
    chronicles: dict[str, BoostedModel | ContextModel]
    # Why each of the others gets no forecast.
    reasons: dict[str, str]
    plans: dict[str, PlanCounts] = {}

    def dumps(self) -> bytes:
        return msgspec.json.encode(self)

    def save(self, path: str | Path) -> None:
        Path(path).write_bytes(self.dumps())

    @staticmethod
    def loads(text: bytes | str) -> Model:
        try:
            return msgspec.convert(_migrated(msgspec.json.decode(text, type=dict[str, Any])), Model)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise ModelError(f"this is not a forecast model: {error}") from None

    @staticmethod
    def load(path: str | Path) -> Model:
        try:
            return Model.loads(Path(path).read_bytes())
        except ModelError as error:
            raise ModelError(f"{path}: {error}") from None


def _migrated(saved: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had context trees only, so it did not name the kind of each chronicle's model."""
    if saved.get("format") != "chronicle-forecast-1":
        return saved
    old = msgspec.convert(saved.get("chronicles"), dict[str, dict[str, Any]])
    chronicles = {name: one | {"kind": "context trees"} for name, one in old.items()}
    return saved | {"format": _FORMAT, "chronicles": chronicles}
