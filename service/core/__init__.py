"""Makes recognition durable. Nothing here knows of HTTP, apart from the status of a refusal.

The `Ledger` is the store together with the workers that recognize. One thread, the `LedgerWriter`, owns it.

- `intake` logs a request's events, and announces what the workers find in them.
- `revision` has the workers replay the keys that late or retracted events have made stale.
- `changes` puts edited rules into new keyspaces (`keyspaces`), whose keys are all stale at first.
- `rewinding` moves the watermarks back for a slower source.
- `untangling` makes one key of a keyspace whose keys a list has tied together.
- `retention` deletes what none of these can need any more.
- `upgrade` gives keys to a store of an older format. `migration` gives a changed rule the old one's state.

What must stay true:

- Events are committed together with their results, or with the marks of the keys that a revision will replay.
- A query waits for the revisions that were pending when it came.
- After a failed commit, or the death of a worker, the ledger is thrown away and recovered from the store.
"""
