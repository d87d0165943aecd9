"""The source of chance for one scenario, and what its rules have defined so far."""

from decimal import Decimal
from random import Random

from ..terms import NamedNumber, NamedWord

FEATURES = [
    *["or", "where", "condition", "function", "absence", "occurs", "attribute", "hold", "free", "extremes"],
    *["cooldown", "consume", "merge", "warmup", "emit", "namesake", "hierarchy", "aggregate", "let"],
    *["neighbour", "interval", "interval", "optional", "duration", "cron", "table", "wildcard", "unbounded"],
    *["inertia", "during", "formula", "window", "long", "long", "cooldown", "consume"],
    *[
        "absence",
        "hold",
        "free",
        "free",
        "aggregate",
        "hierarchy",
        "hierarchy",
        "inertia",
        "formula",
        "neighbour",
    ],
]
# What alarms need. Two scenarios in five have some of these beside the others.
EXTRAS = [
    *["alarm", "alarm", "alarm", "alarm", "held", "held", "each", "time-in", "last-events", "counted"],
    *[
        "between",
        "calendar",
        "calendar",
        "library",
        "statistics",
        "const",
        "private",
        "counted",
        "last-events",
    ],
]
NEEDS = {"library": "function", "private": "hierarchy", "const": "where"}
HOUR = 3600


class Dice(Random):
    """Each scenario favours a few features, so that they meet each other far more often than by even odds."""

    def __init__(self, seed, attempt):
        super().__init__(seed)
        self.favoured = self.sample(FEATURES, self.randint(2, 5))
        if seed % 10 == 5:  # only an exact tie shows a fault at a free point's bound, so these get more tries
            self.favoured = ["free", "absence", "hold"]
        self.dense = seed % 30 == 11  # windows so full that an engine would slide them, not recount
        if self.dense:
            self.favoured += ["statistics"] * self.odds(0.5)
        elif seed % 5 in (1, 2):
            extras = [EXTRAS[seed // 5 % len(EXTRAS)], self.choice(EXTRAS)] + ["meta"] * self.odds(0.7)
            kept = [one for one in self.favoured[:1] if one != "cron" or "calendar" not in extras]
            self.favoured = kept + extras + [NEEDS[extra] for extra in extras if extra in NEEDS]
        self.seed(f"{seed} {attempt}")  # every attempt keeps the features, so the hard ones get their share
        self.listing = seed % 6 == 1  # keys are sometimes lists
        self.step = Decimal(30 if "cron" in self.favoured else self.pick(1, 1, 1, "0.1"))
        self.step = Decimal(HOUR) if "calendar" in self.favoured else self.step
        self.has_extras = not set(self.favoured).isdisjoint(EXTRAS)
        self.calendar = None
        self.events = {}  # derived types: name -> (variable or constant, kind) of each argument
        self.states = {}  # name -> (number of arguments, values)
        self.stories = []  # for each body, the (type, start, time) of events that would fit its times

    def odds(self, probability):
        return self.random() < probability

    def wants(self, feature, probability=0.6):
        return self.odds(probability if feature in self.favoured else probability / 20)

    def tries(self, extra, probability=0.8):
        return extra in self.favoured and self.odds(probability)

    def named(self, value):
        """The same value, which may be written as a `const`."""
        if not self.tries("const") or isinstance(value, bool):
            return value
        return NamedWord(value) if isinstance(value, str) else NamedNumber(value) if value > 0 else value

    def pick(self, *options):
        return self.choice(options)

    def steps(self, least, most):
        return self.named(self.randint(least, most) * self.step)
