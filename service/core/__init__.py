"""The engine made durable. Nothing here knows of HTTP beyond a refusal's status.

The results are a function of the log, and the engine's state is a function of a checkpoint and the log
after it. So one mechanism, `Replay`, serves four needs:

- recovery replays from the newest checkpoint;
- a revision replays from a checkpoint older than a late or retracted event, and announces the difference;
- a rule change warms the changed rules on the log, and hands them to a new engine;
- a backtest does the same, and hands them to nobody.

One thread, the `Writer`, owns the `Ledger`: the live engine together with the store. All else reads.
"""
