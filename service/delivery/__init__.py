"""Sends the output to webhooks and event streams.

A `Courier` serves one webhook, and `OutputFeed` tells readers when the output has grown.

What must stay true:

- Only committed output is sent, in order and at least once.
- Each receiver reads the store at its own position. Nothing is queued in memory for it, so a slow one delays only
  itself.
- A URL's path and the signing secret never reach a log, a metric or an answer.
"""
