"""Takes events from brokers, syslog and files, and sends alerts to brokers.

A `Connector` speaks one protocol, and gives deliveries of raw messages. Its `Inlet` keeps it connected, and has each
delivery stored. `messages` turns those into what `POST /events` would have been given. `sources` makes all this from
the configuration.

What must stay true:

- A connector's position is stored in the same commit as the events before it. A broker is acknowledged only after that.
- One delivery is stored while the next is read, and no more. So a slow engine slows the reading.
- How messages were batched changes no event, and a bad message costs only itself.
- A client library is imported only when the configuration needs it.
"""
