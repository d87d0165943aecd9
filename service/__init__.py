"""The HTTP service: one process that runs the engine over one SQLite file.

Events flow through the packages in this order:

- `web` reads requests, and hands each to the writer as a job;
- `core` runs the engine, and revises results after late events and rule changes;
- `store` holds the log of inputs, the checkpoints and the output;
- `delivery` sends the output to webhooks and event streams.

`forecasting` follows the log on the side, and `console` holds the web page. `server.py` starts the process, and
`running.py` connects the parts.

What must stay true:

- A request is answered only after its commit, so a crash loses nothing that was acknowledged.
- Only the writer's thread changes the store or touches the live engine.
- A *source* is a sender of events. Rule files and tables are *definitions*.
"""
