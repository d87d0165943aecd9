"""Tries choices of recorded events on a rule, and gives a verdict for each statement.

The engine's search stops at the first statement that fails. Here all are tried, to find the choice that fails least.
An attempt that meets every statement and policy must be one of the engine's recognitions, and the reverse.
"""
