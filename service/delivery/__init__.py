"""Sends the output along routes, and to event streams.

The `Dispatcher` has a `Courier` for each route. A courier reads the output, keeps the alerts that its `Alarms` pick,
and hands them to the route's `Channel` until they are taken. `OutputFeed` tells readers when the output has grown.

What must stay true:

- Only committed output is sent, in order and at least once.
- Each receiver reads the store at its own position. Nothing is queued in memory for it, so a slow one delays only
  itself.
- A URL's path and the signing secret never reach a log, a metric or an answer.
"""
