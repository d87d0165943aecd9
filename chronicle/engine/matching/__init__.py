"""Finds the *choices* of a chronicle: one entry for each of its events, within its time constraints and joins.

Each choice must be completed exactly once, under any plan and in whatever order the events arrive.
Waiting instances are never stored in a snapshot: the buffers must be enough to rebuild them.
"""
