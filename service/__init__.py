"""The HTTP service: one process that answers requests and writes one SQLite file, and workers that recognize.

Events flow through the packages in this order:

- `web` reads requests, and hands each to the writer as a job;
- `connectors` do the same with the messages of brokers, syslog and files;
- `core` logs the events, announces results, and has them revised after late events and rule changes;
- `workers` run the engines, each for a share of the keys;
- `store` holds the log of inputs, what is needed to load any key, and the output;
- `delivery` sends the output along routes, and to event streams.

`forecasting` follows the log on the side, and `console` holds the web page. `server.py` starts the process, and
`running.py` connects the parts.

What must stay true:

- A request is answered only after its commit, so a crash loses nothing that was acknowledged.
- Only the writer's thread changes the store or calls the workers.
- A *source* is a sender of events. Rule files and tables are *definitions*.
"""
