"""Tells whether two engines will give the same results from now on, whatever their pasts.

Their snapshots would differ in what changes no result: plans, counters, the order of dicts, and entries
that have expired but not yet been dropped. Where in doubt, the answer is no.
"""

from typing import Any

from chronicle.engine.engine import Engine
from chronicle.engine.persistence.snapshot import Packer
from chronicle.engine.scheduling.stage import Stage


class _Namer(Packer):
    """Gives equal events the same index."""

    def __init__(self) -> None:
        super().__init__()
        self.names: dict[str, int] = {}

    def place(self, packed: list[Any]) -> int:
        return self.names.setdefault(repr(packed), len(self.names))


def alike(one: Engine, other: Engine) -> bool:
    """Both must be plain engines for the same rules, that have just been restored and pushed."""
    namer = _Namer()
    return _beginning(one) == _beginning(other) and all(
        _essence(a, one.watermark, namer) == _essence(b, one.watermark, namer)
        for a, b in zip(one.stages, other.stages, strict=True)
    )


def _beginning(engine: Engine) -> object:
    """How long the stream has run matters only until the last `warmup` is over."""
    context, watermark = engine.context, engine.watermark
    warmups = [body.warmup.duration for rule in engine.rules.ordered for body in rule.bodies() if body.warmup]
    horizon = watermark - engine.rules.history
    age = min(context.age_at(horizon), max(warmups)) if warmups else 0
    breaks = [one for one in context.activity.breaks if one[1] > horizon]
    return watermark, context.dated, age, breaks, [last for _, last in context.activity.spans]


def _essence(stage: Stage, watermark: int, namer: Packer) -> object:
    if stage.suspended:
        return stage.suspended
    for matcher in stage.matchers:
        for buffer in matcher.buffers:
            buffer.drop_expired(watermark)
    saved = stage.save(namer)
    collections: list[Any] = saved.pop("terms", [])
    for feed in saved.pop("feeds"):
        collections += feed if isinstance(feed, list) else [[feed]]
    for body in saved.pop("matchers"):
        marks, undecided = body["policies"] or ([], [])
        collections += [*body["events"], *body["watches"], body["choices"], *marks, undecided]
        collections.append([body["known_from"]])
    return [sorted([repr(item) for item in items]) for items in [*collections, *saved.values()]]
