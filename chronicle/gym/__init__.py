"""The chest game as a Gymnasium environment. Importing this package registers it as `chronicle/Chests-v0`.

`chests` is the game, and `patterns` makes random rules for it. The streams come from `chronicle.generate`. The game
matches no events itself: a press is right exactly when the engine recognizes that chest's chronicle.
"""

# ruff: noqa: E402
from chronicle.extras import need

need("gym", "gymnasium")

import gymnasium

from chronicle.gym.chests import ChestsEnv
from chronicle.gym.patterns import random_rules

__all__ = ["ChestsEnv", "random_rules"]

gymnasium.register("chronicle/Chests-v0", entry_point="chronicle.gym:ChestsEnv")
