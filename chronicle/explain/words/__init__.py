"""Puts verdicts into words.

The facts come from the engine's `Evidence`, and no verdict is changed here. Events can hold any text, so whatever is
quoted from one goes through `phrases.value`, which escapes it.
"""
