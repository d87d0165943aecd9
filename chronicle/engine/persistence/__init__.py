"""The engine's state as plain data: snapshots, and what a changed rule takes over from the old one.

Snapshots are in users' stores, so every later version must read them. Restoring one must change no result.
"""
