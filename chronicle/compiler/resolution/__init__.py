"""The parts of the `resolve` pass: how expressions, patterns and ranges become the model.

Statements may be written in any order, so nothing here may depend on which one was resolved first.
"""
