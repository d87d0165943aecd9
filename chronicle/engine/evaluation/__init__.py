"""Decides whether a choice of events is a recognition: conditions, ranges, movable points, and then policies.

Nothing is decided that an event still to come could change. So a choice waits until the watermark has passed
every range that it reads, and policies take recognitions in order of time.
"""
