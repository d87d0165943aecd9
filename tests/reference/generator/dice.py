"""The source of chance for one scenario, and what its rules have defined so far."""

from decimal import Decimal
from random import Random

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


class Dice(Random):
    """Each scenario favours a few features, so that they meet each other far more often than by even odds."""

    def __init__(self, seed, attempt):
        super().__init__(seed)
        self.favoured = self.sample(FEATURES, self.randint(2, 5))
        if seed % 10 == 5:  # only an exact tie shows a fault at a free point's bound, so these get more tries
            self.favoured = ["free", "absence", "hold"]
        self.seed(f"{seed} {attempt}")  # every attempt keeps the features, so the hard ones get their share
        self.dense = seed % 30 == 11  # windows so full that an engine would slide them, not recount
        self.listing = seed % 6 == 1  # keys are sometimes lists
        self.step = Decimal(30 if "cron" in self.favoured else self.pick(1, 1, 1, "0.1"))
        self.events = {}  # derived types: name -> (variable or constant, kind) of each argument
        self.states = {}  # name -> (number of arguments, values)
        self.stories = []  # for each body, the (type, start, time) of events that would fit its times

    def odds(self, probability):
        return self.random() < probability

    def wants(self, feature, probability=0.6):
        return self.odds(probability if feature in self.favoured else probability / 20)

    def pick(self, *options):
        return self.choice(options)

    def steps(self, least, most):
        return self.randint(least, most) * self.step
