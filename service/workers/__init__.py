"""Recognition, in worker processes. Each worker owns the keys of one partition.

The state of a key depends only on its events and the watermark. So what a worker has in memory is a cache, and one
operation, the `replay` of some keys from their bases and their events, serves every need:

- *Loading* a cold key replays it in silence.
- A *revision* replays keys that had a late or retracted event, and says which results differ.
- A new rule is a revision of all its keys.
- After a crash, the keys that were in memory are loaded again.

`pool` is the service's side, and `worker` the other. A worker runs each keyspace (`space`, `stateless`), and keeps
the newest part of the `journal`. It has no connection to the store: it asks the service for what it needs
(`gateway`), so all that it writes is part of the service's one commit.

What must stay true:

- A key that is not in memory has a timer for each deadline, and has had all its results announced unless it is stale.
- Nothing here imports Arrow or the web framework.
"""
