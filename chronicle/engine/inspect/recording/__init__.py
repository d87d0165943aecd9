"""Keeps what one rule's patterns matched during a run, which the engine itself forgets as soon as it can.

A recording subscribes to the same events as the rule, but has its own buffers and checks. It never feeds the rule.
"""
