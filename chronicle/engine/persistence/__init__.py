"""The engine's state as plain data.

- `snapshot` packs the state of a whole engine.
- `keyed` saves, forgets and loads single keys. It reaches their items through `shelves` and `value_shelves`.
- `migration` says what a changed rule takes over from the old one.

Snapshots and saved keys are in users' stores, so every later version must read them. Restoring either must change
no result.
"""
