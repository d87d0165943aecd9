"""Decides which rules run in a push: those that have new entries, and those whose timers the watermark has reached.

Each rule is a *stage*. Stages run in the order of the hierarchy and at most once a push, so a rule sees all that
the rules below it have made. A timer that fires too early is harmless; one that is missing loses a result.
"""
