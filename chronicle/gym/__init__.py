"""The chest game as a Gymnasium environment. Importing this registers it as `chronicle/Chests-v0`."""

# ruff: noqa: E402
from chronicle.extras import need

need("gym", "gymnasium")

import gymnasium

from chronicle.gym.chests import ChestsEnv
from chronicle.gym.patterns import random_rules

__all__ = ["ChestsEnv", "random_rules"]

gymnasium.register("chronicle/Chests-v0", entry_point="chronicle.gym:ChestsEnv")
