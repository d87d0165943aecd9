"""The meaning of uncertain events, word for word: plain recognition in every possible world."""

import json
import random
from collections import Counter, defaultdict
from itertools import product
from math import prod

import chronicle
from chronicle.engine import Engine, Recognition, Uncertainty, engine_for
from chronicle.engine.inspect import observe_probabilities
from chronicle.events.decoder import Decoder
from chronicle.events.event import Batch
from chronicle.events.time import FOREVER
from chronicle.events.values import canonical


def with_doubts(events, seed, most):
    dice = random.Random(seed)
    doubted = set(dice.sample(range(len(events)), min(most, len(events))))
    return [
        {**event, "p": dice.choice([0.1, 0.3, 0.5, 0.8, 0.95])} if at in doubted else event
        for at, event in enumerate(events)
    ]


def identity(result):
    events = sorted((entry.event.seq, entry.time) for entry in result.entries)
    return result.name, result.key(), result.instant, tuple(events)


def steps(changes):
    """For each state and value, its probability from each time at which that changes."""
    timeline = {}
    for head, by_time in changes.items():
        level = 0.0
        for time in sorted(by_time):
            level += by_time[time]
            if abs(by_time[time]) > 1e-10:
                timeline[head, time] = level
    return timeline


def enumerated(rules, events):
    """The probabilities of the recognitions, and of the states over time."""
    whole = Decoder(rules.unit).decode(events)
    doubted = [event for event in whole.events if event.get("p") is not None]
    recognitions, changes = Counter(), defaultdict(Counter)
    for world in product([True, False], repeat=len(doubted)):
        weight = prod(
            e.get("p") if there else 1 - e.get("p") for e, there in zip(doubted, world, strict=True)
        )
        absent = {event for event, there in zip(doubted, world, strict=True) if not there}
        batch = Batch(whole.events)  # the stream starts and ends at the same times in every world
        batch.events = [event for event in whole.events if event not in absent]
        for result in Engine(rules).push(batch, FOREVER):
            if isinstance(result, Recognition):
                recognitions[identity(result)] += weight
            else:
                head = result.name, canonical([*result.args, result.value])
                changes[head][result.instant] += weight if result.ended is None else -weight
    return {**recognitions, **steps(changes)}


def computed(rules, events, restarts=False, threshold=0.0):
    """The same, from the engine. With `restarts` it goes on from a snapshot after every event."""
    recognitions, changes, levels = Counter(), defaultdict(Counter), Counter()

    def observe(one):
        head = one.state, canonical([*one.args, one.value])
        changes[head][one.time] += one.probability - levels[head]
        levels[head] = one.probability

    def start(*snapshots):
        engine = engine_for(Uncertainty("p", threshold), rules, snapshots=snapshots)
        observe_probabilities(engine, observe)
        return engine

    engine, whole, results = start(), Decoder(rules.unit).decode(events), []
    for event in whole.events if restarts else []:
        results += engine.push(Batch([event]), event.time)
        engine = start(json.loads(json.dumps(engine.snapshot())))
    for result in results + engine.push(Batch() if restarts else whole, FOREVER):
        if isinstance(result, chronicle.Recognition):
            recognitions[identity(result)] += result.probability
    assert not engine.suspended
    return {**recognitions, **steps(changes)}
