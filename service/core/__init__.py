"""Makes the engine durable. Nothing here knows of HTTP, apart from the status of a refusal.

The `Ledger` is the live engine together with the store. One thread, the `LedgerWriter`, owns it.

The results depend only on the log, and the engine's state only on a checkpoint and the log after it. So reading the
log again serves four needs:

- *Recovery* replays from the newest checkpoint (`ledger.py`, `replay.py`).
- A *revision* replays from a checkpoint before a late or retracted event, and announces what differs
  (`revision.py`).
- A *rebuild* runs changed rules over the log, so that they start with their open instances (`changes.py`,
  `rebuilding.py`).
- A *backtest* runs rules over the log and installs nothing (`backtest.py`).

What must stay true:

- Events are committed together with their results, or with the pending revision that will find them.
- While a revision is pending, no checkpoint is taken of the live engine and no query is answered.
- After a failed commit the ledger is thrown away and recovered from the store.
"""
